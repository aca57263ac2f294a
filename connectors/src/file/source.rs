//! A file's text as a stream of bytes: decompressed, without a byte-order mark, and UTF-8 if it was UTF-16.
//!
//! All of that is told from the first bytes, not from the name. Positions count bytes of this text.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::read::MultiGzDecoder;

use super::FileError;
use super::rewrite::Samples;
use super::utf16::Utf16;
use super::zstd::Zstd;

type Stream = Box<dyn Read + Send>;

/// Enough bytes to tell every mark below.
const MARK_BYTES: u64 = 6;
const HOLE: [u8; MARK_BYTES as usize] = [0; MARK_BYTES as usize];

pub(super) struct Source {
    path: PathBuf,
    file: Arc<File>,
    grows: bool,
    /// Bytes taken from the file, by this or by a decoder.
    taken: Arc<AtomicU64>,
    text: Text,
    is_compressed: bool,
    /// Of a file that grows.
    samples: Samples,
}

enum Text {
    /// Too little of the file was seen to tell.
    Unknown(Vec<u8>),
    /// The file's own bytes after a mark of this length, so positions can be sought directly.
    Plain {
        mark: u64,
    },
    Decoded {
        stream: Stream,
        position: u64,
    },
}

impl Source {
    pub fn open(path: &Path, grows: bool) -> Result<Self, FileError> {
        let file = File::open(path).map_err(|cause| FileError::Io { path: path.to_owned(), cause })?;
        Ok(Self::new(file, path, grows))
    }

    /// `path` is only for messages.
    pub fn new(file: File, path: &Path, grows: bool) -> Self {
        let (taken, text, samples) = (Arc::default(), Text::Unknown(Vec::new()), Samples::default());
        Self { path: path.to_owned(), file: file.into(), grows, taken, text, is_compressed: false, samples }
    }

    pub fn path(&self) -> PathBuf {
        self.path.clone()
    }

    /// `None` for a pipe.
    pub fn size(&self) -> Option<u64> {
        self.file.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len())
    }

    pub fn metadata(&self) -> Result<Metadata, FileError> {
        self.file.metadata().map_err(|cause| self.failed(cause))
    }

    pub fn is_compressed(&self) -> bool {
        self.is_compressed
    }

    /// The size on disk, or the size that a gzip file's trailer states, modulo 2³².
    pub fn length(&self) -> u32 {
        let (size, mut magic, mut trailer) = (self.size().unwrap_or(0), [0; 2], [0; 4]);
        let is_gzip = self.is_compressed && self.file.read_exact_at(&mut magic, 0).is_ok() && magic == [0x1f, 0x8b];
        let is_stated = is_gzip && self.file.read_exact_at(&mut trailer, size.saturating_sub(4)).is_ok();
        if is_stated { u32::from_le_bytes(trailer) } else { size as u32 }
    }

    pub fn consumed(&self) -> u64 {
        self.taken.load(Ordering::Relaxed)
    }

    /// Reads until `buffer` has `len` bytes. False if the text ends before that, for now.
    pub fn fill(&mut self, buffer: &mut Vec<u8>, len: usize) -> Result<bool, FileError> {
        self.identify()?;
        let (held, wanted) = (buffer.len(), len.saturating_sub(buffer.len()));
        // A huge request is met by growing, as far as there is text.
        buffer.reserve_exact(wanted.min(1 << 24));
        let read = match &mut self.text {
            Text::Unknown(_) => Ok(0),
            Text::Plain { .. } => (&*self.file).take(wanted as u64).read_to_end(buffer).inspect(|&read| {
                self.taken.fetch_add(read as u64, Ordering::Relaxed);
            }),
            Text::Decoded { stream, position } => {
                stream.take(wanted as u64).read_to_end(buffer).inspect(|&read| *position += read as u64)
            }
        };
        let is_full = read.map_err(|cause| self.failed(cause))? == wanted;
        let is_watched = self.grows && !self.is_compressed && wanted > 0 && self.size().is_some();
        if !is_full && self.size().is_some_and(|size| size < self.consumed())
            || is_watched && !self.samples.still_hold(&self.file, self.taken.load(Ordering::Relaxed))
        {
            buffer.truncate(held);
            return Err(self.truncated(self.consumed()));
        }
        Ok(is_full)
    }

    /// Decoded text is read up to `target`, from its start if need be.
    pub fn seek(&mut self, target: u64) -> Result<(), FileError> {
        if matches!(self.text, Text::Decoded { position, .. } if position > target) {
            self.seek_file(0).map_err(|cause| self.failed(cause))?;
            self.text = Text::Unknown(Vec::new());
        }
        self.identify()?;
        let size = self.size();
        let reached = match &mut self.text {
            Text::Unknown(_) => Ok(target == 0),
            &mut Text::Plain { mark } => match target.checked_add(mark).filter(|&offset| Some(offset) <= size) {
                Some(offset) => self.seek_file(offset).map(|()| true),
                None => Ok(false),
            },
            Text::Decoded { stream, position } => {
                io::copy(&mut stream.take(target.saturating_sub(*position)), &mut io::sink()).map(|skipped| {
                    *position += skipped;
                    *position == target
                })
            }
        };
        if reached.map_err(|cause| self.failed(cause))? { Ok(()) } else { Err(self.truncated(target)) }
    }

    fn seek_file(&self, offset: u64) -> io::Result<()> {
        self.taken.store(offset, Ordering::Relaxed);
        (&*self.file).seek(SeekFrom::Start(offset)).map(drop)
    }

    fn identify(&mut self) -> Result<(), FileError> {
        let Text::Unknown(first) = &mut self.text else { return Ok(()) };
        let mut first = std::mem::take(first);
        let mut disk = Counted { file: self.file.clone(), taken: self.taken.clone() };
        read_mark(&mut disk, &mut first).map_err(|cause| self.failed(cause))?;
        // A writer that does not append leaves a hole before what it writes to a file that was truncated.
        let mut hole = 0;
        if self.grows && first == HOLE && self.size().is_some() {
            hole = self.skip_hole().map_err(|cause| self.failed(cause))?;
            first.clear();
            read_mark(&mut disk, &mut first).map_err(|cause| self.failed(cause))?;
        }
        // A line end among the first bytes shows that no mark is still being written.
        if self.grows && first.len() < MARK_BYTES as usize && !first.contains(&b'\n') {
            if hole > 0 {
                self.seek_file(0).map_err(|cause| self.failed(cause))?;
                first.clear();
            }
            self.text = Text::Unknown(first);
            return Ok(());
        }
        let whole = Cursor::new(first.clone()).chain(disk);
        let (mut stream, is_compressed): (Stream, _) = match first[..] {
            [0x1f, 0x8b, ..] => (Box::new(MultiGzDecoder::new(whole)), true),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                (Box::new(Zstd::new(BufReader::new(whole))), true)
            }
            _ => (Box::new(whole), false),
        };
        self.is_compressed = is_compressed;
        if self.grows {
            self.samples = Samples::from(&self.file, hole);
        }
        first.clear();
        read_mark(&mut stream, &mut first).map_err(|cause| self.failed(cause))?;
        if self.grows && first == HOLE {
            let mut rest = BufReader::new(stream);
            first.clear();
            skip_zeros(&mut rest).and_then(|_| read_mark(&mut rest, &mut first)).map_err(|cause| self.failed(cause))?;
            stream = Box::new(rest);
        }
        let grows = self.grows && !is_compressed;
        let (mark, unit) = encoding(&first).map_err(|reason| self.unsupported(reason))?;
        let text = Cursor::new(first.split_off(mark)).chain(stream);
        self.text = match unit {
            Some(unit) => Text::Decoded { stream: Box::new(Utf16::new(text, unit, grows)), position: 0 },
            None if is_compressed || self.size().is_none() => Text::Decoded { stream: Box::new(text), position: 0 },
            None => {
                self.seek_file(hole + mark as u64).map_err(|cause| self.failed(cause))?;
                Text::Plain { mark: hole + mark as u64 }
            }
        };
        Ok(())
    }

    /// Goes to the first byte that is not zero, and gives its offset.
    fn skip_hole(&self) -> io::Result<u64> {
        let data = rustix::fs::seek(&*self.file, rustix::fs::SeekFrom::Data(0)).unwrap_or(0);
        self.seek_file(data)?;
        let end = data + skip_zeros(&mut BufReader::new(&*self.file))?;
        self.seek_file(end).map(|()| end)
    }

    fn failed(&self, cause: io::Error) -> FileError {
        FileError::Io { path: self.path(), cause }
    }

    pub fn truncated(&self, position: u64) -> FileError {
        FileError::Truncated { path: self.path(), position }
    }

    pub fn unsupported(&self, reason: &'static str) -> FileError {
        FileError::Unsupported { path: self.path(), reason }
    }
}

fn read_mark(stream: &mut impl Read, first: &mut Vec<u8>) -> io::Result<usize> {
    stream.take(MARK_BYTES - first.len() as u64).read_to_end(first)
}

fn skip_zeros(stream: &mut impl BufRead) -> io::Result<u64> {
    let mut skipped = 0;
    loop {
        let zeros = stream.fill_buf()?.iter().take_while(|byte| **byte == 0).count();
        if zeros == 0 {
            return Ok(skipped);
        }
        stream.consume(zeros);
        skipped += zeros as u64;
    }
}

type Utf16Unit = fn([u8; 2]) -> u16;

/// The length of the byte-order mark and, for UTF-16, how to read a code unit. Or why this is no text to read.
fn encoding(first: &[u8]) -> Result<(usize, Option<Utf16Unit>), &'static str> {
    match first {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Err("it is UTF-32; save it as UTF-8"),
        [b'P', b'K', 3, 4, ..] => Err("it is a zip archive or a workbook; unpack it, or save the sheet as CSV"),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => Err("it is a workbook; save the sheet as CSV"),
        [b'P', b'A', b'R', b'1', 0x15, ..] => Err("it is a Parquet file; export it as CSV or JSON lines"),
        [0xfd, b'7', b'z', b'X', b'Z', 0] | [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A'] => {
            Err("it is compressed with xz or bzip2; unpack it, or use gzip or zstd")
        }
        [4, 0x22, 0x4d, 0x18, ..] | [0x89, b'L', b'Z', b'O', ..] | [0x1f, 0x9d, ..] => {
            Err("it is compressed with lz4, lzop or compress; unpack it, or use gzip or zstd")
        }
        [0xef, 0xbb, 0xbf, ..] => Ok((3, None)),
        [0xff, 0xfe, ..] => Ok((2, Some(u16::from_le_bytes))),
        [0xfe, 0xff, ..] => Ok((2, Some(u16::from_be_bytes))),
        [1..=0x7f, 0, 1..=0x7f, 0, ..] => Ok((0, Some(u16::from_le_bytes))),
        [0, 1..=0x7f, 0, 1..=0x7f, ..] => Ok((0, Some(u16::from_be_bytes))),
        _ => Ok((0, None)),
    }
}

struct Counted {
    file: Arc<File>,
    taken: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read(out)?;
        self.taken.fetch_add(read as u64, Ordering::Relaxed);
        Ok(read)
    }
}
