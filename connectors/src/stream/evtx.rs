//! An EVTX file as lines of text: one JSON object for each event, and one sentence for each part that is damaged.
//!
//! The file is a header and then chunks of a fixed size, each of which stands alone. So it is read in order and one
//! chunk at a time, even from a decompressor. In a log that was copied while Windows had it open, the checksums are
//! out of date and the header counts too few chunks. So reading goes on to the file's end, and checks no sums.

use std::error::Error;
use std::io::{self, Cursor, Read, Write};
use std::sync::Arc;

use ::evtx::{EvtxChunkData, ParserSettings};

/// The start of the file's signature.
pub(super) const MAGIC: &[u8] = b"ElfFil";
const HEADER_BYTES: u64 = 4096;
const CHUNK_BYTES: u64 = 1 << 16;
/// Where the file's header has the number of chunks.
const CHUNK_COUNT_AT: usize = 42;

pub(super) struct EvtxLines<R> {
    file: R,
    /// How many of the file's bytes have been read.
    position: u64,
    /// The file's length by its header, or 0 once its end has been reached.
    stated_length: u64,
    /// Where the chunks of zeros start, if the last one was such.
    zeros_from: Option<u64>,
    /// The lines of the last chunk.
    lines: Cursor<Vec<u8>>,
    settings: Arc<ParserSettings>,
}

impl<R: Read> EvtxLines<R> {
    pub fn new(file: R) -> Self {
        let (lines, settings) = (Cursor::default(), ParserSettings::new().indent(false).into());
        Self { file, position: 0, stated_length: HEADER_BYTES, zeros_from: None, lines, settings }
    }

    /// The lines of the next part of the file, or `None` at its end.
    fn next_lines(&mut self) -> io::Result<Option<Vec<u8>>> {
        let (start, mut bytes, mut lines) = (self.position, Vec::new(), Vec::new());
        let size = if start == 0 { HEADER_BYTES } else { CHUNK_BYTES };
        bytes.reserve_exact(size as usize);
        self.position += self.file.by_ref().take(size).read_to_end(&mut bytes)? as u64;
        if bytes.is_empty() {
            if start >= std::mem::take(&mut self.stated_length) {
                return Ok(None);
            }
            writeln!(lines, "the file ends at byte {start}, and its header says that it is longer")?;
        } else if start == 0 {
            let chunks = bytes.get(CHUNK_COUNT_AT..).and_then(<[u8]>::first_chunk).map(|it| u16::from_le_bytes(*it));
            self.stated_length += u64::from(chunks.unwrap_or(0)) * CHUNK_BYTES;
        } else if bytes.iter().all(|byte| *byte == 0) {
            // Windows makes room for chunks ahead of time, but only at the end.
            self.zeros_from.get_or_insert(start);
        } else {
            if let Some(zeros) = self.zeros_from.take() {
                writeln!(lines, "from the chunk at byte {zeros} to byte {start}, there are only zeros")?;
            }
            bytes.resize(CHUNK_BYTES as usize, 0);
            if let Err(error) = self.write_events(bytes, start, &mut lines) {
                write_fault(start, &*error, &mut lines)?;
            }
        }
        Ok(Some(lines))
    }

    fn write_events(&self, chunk: Vec<u8>, start: u64, lines: &mut Vec<u8>) -> Result<(), Box<dyn Error>> {
        let (mut chunk, mut found) = (EvtxChunkData::new(chunk, false)?, 0);
        for event in chunk.parse(Arc::clone(&self.settings))?.iter() {
            found += 1;
            match event.and_then(|event| event.into_json_bytes()) {
                Ok(event) => lines.extend(event.data.into_iter().chain(*b"\n")),
                Err(error) => write_fault(start, &error, lines)?,
            }
        }
        // The numbers of a chunk that has never had an event give no such count.
        let stated = chunk.header.last_event_record_number.wrapping_sub(chunk.header.first_event_record_number);
        match stated.checked_add(1).filter(|stated| chunk.header.last_event_record_number > 0 && *stated < CHUNK_BYTES)
        {
            Some(stated) if found < stated => Err(format!("only {found} of its {stated} events are there").into()),
            _ => Ok(()),
        }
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
