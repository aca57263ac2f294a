//! A file as a stream of bytes: decompressed, without a byte-order mark, and transcoded to UTF-8.
//!
//! Positions count the bytes of this stream, and checkpoints store them. Single-byte encodings are therefore not
//! transcoded here but record by record, so that positions stay valid when such an `encoding` is added to a pipeline.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::error::FileError;
use super::evtx::{self, EvtxLines};
use super::rewrite::RewriteCheck;

type Reader = Box<dyn Read + Send>;

/// Enough bytes to tell every magic number and byte-order mark below.
const MAGIC_BYTES: u64 = 6;
const HOLE: [u8; MAGIC_BYTES as usize] = [0; MAGIC_BYTES as usize];

/// Whether the file is named as one in gzip or zstd. How a file is read depends on its first bytes alone.
pub fn has_compressed_name(path: &Path) -> bool {
    path.extension().is_some_and(|own| ["gz", "zst", "zstd"].iter().any(|it| own.eq_ignore_ascii_case(it)))
}

pub(crate) struct ByteStream {
    path: PathBuf,
    file: Arc<File>,
    /// Whether more may be written to the file.
    pub is_followed: bool,
    /// Whether damaged compressed data is the end of the stream, and no error.
    pub ends_at_damage: bool,
    /// What was wrong with that data.
    pub damage: Option<String>,
    /// How many bytes have been read from the file, directly or through a decompressor.
    taken: Arc<AtomicU64>,
    content: Content,
    /// The file's encoding, unless it has a byte-order mark.
    declared: &'static Encoding,
    /// The encoding of the bytes that are handed out.
    encoding: &'static Encoding,
    is_compressed: bool,
    is_evtx: bool,
    rewrite_check: RewriteCheck,
}

enum Content {
    /// The file's first bytes, which are too few to tell.
    Unknown(Vec<u8>),
    /// The file's own bytes, after `mark` bytes that are left out. A seek can go straight to a position.
    Plain { mark: u64 },
    /// Decompressed or transcoded bytes, or those of a pipe. They can only be read in order.
    Decoded { stream: Reader, position: u64 },
}

impl ByteStream {
    pub fn open(path: &Path, declared: &'static Encoding, is_followed: bool) -> Result<Self, FileError> {
        let file = File::open(path).map_err(|cause| FileError::Io { path: path.to_owned(), cause })?;
        Ok(Self::new(file, path, declared, is_followed))
    }

    /// `path` is only for messages.
    pub fn new(file: File, path: &Path, declared: &'static Encoding, is_followed: bool) -> Self {
        let (taken, content, rewrite_check) = (Arc::default(), Content::Unknown(Vec::new()), RewriteCheck::default());
        let (path, file) = (path.to_owned(), file.into());
        let (encoding, is_compressed, is_evtx) = (UTF_8, false, false);
        Self {
            path,
            file,
            is_followed,
            ends_at_damage: false,
            damage: None,
            taken,
            content,
            declared,
            encoding,
            is_compressed,
            is_evtx,
            rewrite_check,
        }
    }

    /// The encoding of the stream. `None` while that depends on first bytes that have not been written yet.
    pub fn encoding(&mut self) -> Result<Option<&'static Encoding>, FileError> {
        self.identify()?;
        Ok((self.declared == UTF_8 || !matches!(self.content, Content::Unknown(_))).then_some(self.encoding))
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

    /// Whether the file is EVTX, and the stream therefore has [its lines](evtx).
    pub fn is_evtx(&mut self) -> Result<bool, FileError> {
        self.identify().map(|()| self.is_evtx)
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

    /// Reads until `buffer` has `len` bytes. Returns false if the stream has fewer for now.
    pub fn fill(&mut self, buffer: &mut Vec<u8>, len: usize) -> Result<bool, FileError> {
        self.identify()?;
        let (held, wanted) = (buffer.len(), len.saturating_sub(buffer.len()));
        // A request may be far larger than the file, so beyond this the buffer grows only as it is filled.
        buffer.reserve_exact(wanted.min(1 << 24));
        let read = match &mut self.content {
            Content::Unknown(_) => Ok(0),
            Content::Plain { .. } => (&*self.file).take(wanted as u64).read_to_end(buffer).inspect(|&read| {
                self.taken.fetch_add(read as u64, Ordering::Relaxed);
            }),
            Content::Decoded { stream, position } => {
                let mut outcome = until_blocked(stream.take(wanted as u64).read_to_end(buffer));
                if self.ends_at_damage
                    && let Err(cause) = std::mem::replace(&mut outcome, Ok(()))
                {
                    (self.damage, *stream) = (Some(cause.to_string()), Box::new(io::empty()));
                }
                *position += (buffer.len() - held) as u64;
                outcome.map(|()| buffer.len() - held)
            }
        };
        let is_full = read.map_err(|cause| self.failed(cause))? == wanted;
        let is_watched = self.is_followed && !self.is_compressed && wanted > 0 && self.size().is_some();
        if !is_full && self.size().is_some_and(|size| size < self.consumed())
            || is_watched && !self.rewrite_check.still_hold(&self.file, self.taken.load(Ordering::Relaxed))
        {
            buffer.truncate(held);
            return Err(self.truncated(self.consumed()));
        }
        Ok(is_full)
    }

    /// A stream that cannot seek is read up to `target`, from its start if need be.
    pub fn seek(&mut self, target: u64) -> Result<(), FileError> {
        if matches!(self.content, Content::Decoded { position, .. } if position > target) {
            self.seek_file(0).map_err(|cause| self.failed(cause))?;
            self.content = Content::Unknown(Vec::new());
        }
        self.identify()?;
        let size = self.size();
        let reached = match &mut self.content {
            Content::Unknown(_) => Ok(target == 0),
            &mut Content::Plain { mark } => match target.checked_add(mark).filter(|&offset| Some(offset) <= size) {
                Some(offset) => self.seek_file(offset).map(|()| true),
                None => Ok(false),
            },
            Content::Decoded { stream, position } => {
                let mut rest = stream.take(target.saturating_sub(*position));
                let outcome = until_blocked(io::copy(&mut rest, &mut io::sink()));
                *position = target.max(*position) - rest.limit();
                outcome.map(|()| *position == target)
            }
        };
        if reached.map_err(|cause| self.failed(cause))? { Ok(()) } else { Err(self.truncated(target)) }
    }

    fn seek_file(&self, offset: u64) -> io::Result<()> {
        self.taken.store(offset, Ordering::Relaxed);
        (&*self.file).seek(SeekFrom::Start(offset)).map(drop)
    }

    /// Tells the compression and the encoding from the file's first bytes, once there are enough of them.
    fn identify(&mut self) -> Result<(), FileError> {
        let Content::Unknown(first) = &mut self.content else { return Ok(()) };
        let mut first = std::mem::take(first);
        let mut disk = Counted { file: self.file.clone(), taken: self.taken.clone() };
        read_magic(&mut disk, &mut first).map_err(|cause| self.failed(cause))?;
        // A writer that does not append leaves a hole before what it writes to a file that was truncated.
        let mut hole = 0;
        if self.is_followed && first == HOLE && self.size().is_some() {
            hole = self.skip_hole().map_err(|cause| self.failed(cause))?;
            first.clear();
            read_magic(&mut disk, &mut first).map_err(|cause| self.failed(cause))?;
        }
        // A short start may be half a magic number, unless it has a line end.
        if self.is_followed && first.len() < MAGIC_BYTES as usize && !first.contains(&b'\n') {
            if hole > 0 {
                self.seek_file(0).map_err(|cause| self.failed(cause))?;
                first.clear();
            }
            self.content = Content::Unknown(first);
            return Ok(());
        }
        let whole = Cursor::new(first.clone()).chain(disk);
        let (mut stream, is_compressed): (Reader, _) = match first[..] {
            [0x1f, 0x8b, ..] => (Box::new(MultiGzDecoder::new(whole)), true),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                (Box::new(zstd::Decoder::new(whole).map_err(|cause| self.failed(cause))?), true)
            }
            _ => (Box::new(whole), false),
        };
        self.is_compressed = is_compressed;
        if self.is_followed {
            self.rewrite_check = RewriteCheck::new(&self.file, hole);
        }
        first.clear();
        read_magic(&mut stream, &mut first).map_err(|cause| self.failed(cause))?;
        if self.is_followed && first == HOLE {
            let mut rest = BufReader::new(stream);
            first.clear();
            skip_zeros(&mut rest)
                .and_then(|_| read_magic(&mut rest, &mut first))
                .map_err(|cause| self.failed(cause))?;
            stream = Box::new(rest);
        }
        if first == evtx::MAGIC {
            if self.is_followed {
                return Err(
                    self.unsupported("an EVTX file cannot be followed; read it with `corrflow replay` or `scan`")
                );
            }
            let stream = Box::new(EvtxLines::new(Cursor::new(first).chain(stream)));
            (self.is_evtx, self.content) = (true, Content::Decoded { stream, position: 0 });
            return Ok(());
        }
        let grows = self.is_followed && !is_compressed;
        let (encoding, mark) = Encoding::for_bom(&first).unwrap_or((self.declared, 0));
        if let Some(reason) = refusal(&first, encoding) {
            return Err(self.unsupported(reason));
        }
        let text = Cursor::new(first.split_off(mark)).chain(stream);
        let is_transcoded = encoding != UTF_8 && !encoding.is_single_byte();
        self.encoding = if is_transcoded { UTF_8 } else { encoding };
        self.content = if is_transcoded {
            let decoder = DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(Growing { text, grows });
            Content::Decoded { stream: Box::new(BufReader::new(decoder)), position: 0 }
        } else if is_compressed || self.size().is_none() {
            Content::Decoded { stream: Box::new(text), position: 0 }
        } else {
            self.seek_file(hole + mark as u64).map_err(|cause| self.failed(cause))?;
            Content::Plain { mark: hole + mark as u64 }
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

fn read_magic(stream: &mut impl Read, first: &mut Vec<u8>) -> io::Result<usize> {
    stream.take(MAGIC_BYTES - first.len() as u64).read_to_end(first)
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

/// Why a file that starts with these bytes cannot be read.
fn refusal(first: &[u8], encoding: &'static Encoding) -> Option<&'static str> {
    Some(match first {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            "it is UTF-32, which `encoding` does not take; save it as UTF-8"
        }
        [b'P', b'K', 3, 4, ..] => "it is a zip archive or a workbook; unpack it, or save the sheet as CSV",
        [0xd0, 0xcf, 0x11, 0xe0, ..] => "it is a workbook; save the sheet as CSV",
        [b'P', b'A', b'R', b'1', 0x15, ..] => "it is a Parquet file; export it as CSV or JSON lines",
        [0xfd, b'7', b'z', b'X', b'Z', 0] | [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A'] => {
            "it is compressed with xz or bzip2; unpack it, or use gzip or zstd"
        }
        [4, 0x22, 0x4d, 0x18, ..] | [0x89, b'L', b'Z', b'O', ..] | [0x1f, 0x9d, ..] => {
            "it is compressed with lz4, lzop or compress; unpack it, or use gzip or zstd"
        }
        [1..=0xff, 0, 1..=0xff, 0, ..] | [0, 1..=0xff, 0, 1..=0xff, ..] if encoding.is_ascii_compatible() => {
            "it is not UTF-8 text, as every other byte is zero; set `encoding` to \"utf-16le\" or \"utf-16be\""
        }
        _ => return None,
    })
}

/// Reports the current end of a growing file as `WouldBlock`. That end may be inside a character, which the transcoder
/// would replace if it took the file to be finished.
struct Growing<R> {
    text: R,
    grows: bool,
}

impl<R: Read> Read for Growing<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self.text.read(out)? {
            0 if self.grows => Err(io::ErrorKind::WouldBlock.into()),
            read => Ok(read),
        }
    }
}

/// Treats the `WouldBlock` of [`Growing`] as the end of the stream.
fn until_blocked<T>(outcome: io::Result<T>) -> io::Result<()> {
    outcome.map(drop).or_else(|error| if error.kind() == io::ErrorKind::WouldBlock { Ok(()) } else { Err(error) })
}

/// Counts the bytes that are read from a file.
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
