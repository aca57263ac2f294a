//! An EVTX file as lines of text: one JSON object for each event, and one sentence for each part that is damaged.
//!
//! The file is a header and then chunks of a fixed size, each of which stands alone. So it is read in order and one
//! chunk at a time, even from a decompressor. The header's count of chunks and the checksums are not used, because
//! they are out of date in a log that was copied while Windows had it open.

use std::error::Error;
use std::io::{self, Cursor, Read, Write};
use std::sync::Arc;

use ::evtx::{EvtxChunkData, ParserSettings};

/// The start of the file's signature.
pub(super) const MAGIC: &[u8] = b"ElfFil";
const HEADER_BYTES: u64 = 4096;
const CHUNK_BYTES: usize = 1 << 16;
/// Where a chunk's header has the offset of the first byte after its records.
const FREE_SPACE_AT: usize = 48;

pub(super) struct EvtxLines<R> {
    file: R,
    /// How many of the file's bytes have been read.
    position: u64,
    /// The lines of the last chunk.
    lines: Cursor<Vec<u8>>,
    settings: Arc<ParserSettings>,
}

impl<R: Read> EvtxLines<R> {
    pub fn new(file: R) -> Self {
        Self { file, position: 0, lines: Cursor::default(), settings: ParserSettings::new().indent(false).into() }
    }

    /// The lines of the next part of the file, or `None` at its end.
    fn next_lines(&mut self) -> io::Result<Option<Vec<u8>>> {
        let (start, mut bytes, mut lines) = (self.position, Vec::with_capacity(CHUNK_BYTES), Vec::new());
        let size = if start == 0 { HEADER_BYTES } else { CHUNK_BYTES as u64 };
        let read = self.file.by_ref().take(size).read_to_end(&mut bytes)? as u64;
        self.position += read;
        if read == 0 {
            return Ok(None);
        } else if start == 0 {
            if read < size {
                writeln!(lines, "the file ends at byte {read}, inside its header")?;
            }
        } else if bytes.iter().any(|byte| *byte != 0) {
            // Windows makes room for chunks ahead of time, and fills it with zeros.
            let used = bytes.get(FREE_SPACE_AT..).and_then(<[u8]>::first_chunk).map(|it| u32::from_le_bytes(*it));
            bytes.resize(CHUNK_BYTES, 0);
            if let Err(error) = self.write_events(bytes, start, &mut lines) {
                write_fault(start, &*error, &mut lines)?;
            } else if read < size && used.is_none_or(|used| read < used.into()) {
                writeln!(lines, "the file ends at byte {}, inside the chunk at byte {start}", self.position)?;
            }
        }
        Ok(Some(lines))
    }

    fn write_events(&self, chunk: Vec<u8>, start: u64, lines: &mut Vec<u8>) -> Result<(), Box<dyn Error>> {
        let mut chunk = EvtxChunkData::new(chunk, false)?;
        for event in chunk.parse(Arc::clone(&self.settings))?.iter() {
            match event.and_then(|event| event.into_json_bytes()) {
                Ok(event) => lines.extend(event.data.into_iter().chain(*b"\n")),
                Err(error) => write_fault(start, &error, lines)?,
            }
        }
        Ok(())
    }
}

/// The error and its causes, on one line. Some causes go on with a dump of the bytes, which is left out.
fn write_fault(chunk: u64, error: &dyn Error, lines: &mut Vec<u8>) -> io::Result<()> {
    write!(lines, "in the chunk at byte {chunk}")?;
    let mut cause = Some(error);
    while let Some(error) = cause {
        write!(lines, ": {}", error.to_string().split(['\n', '\r']).next().unwrap_or_default())?;
        cause = error.source();
    }
    writeln!(lines)
}

impl<R: Read> Read for EvtxLines<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.lines.position() == self.lines.get_ref().len() as u64 {
            let Some(lines) = self.next_lines()? else { break };
            self.lines = Cursor::new(lines);
        }
        self.lines.read(out)
    }
}
