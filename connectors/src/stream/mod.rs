//! A file's bytes, decompressed and buffered, before any format has looked at them.

mod bytes;
mod error;
mod evtx;
mod rewrite;

pub(crate) use bytes::ByteStream;
pub use bytes::has_compressed_name;
pub use error::FileError;

/// How much of a file's start a format looks at to tell how the file is written.
pub(crate) const HEAD_BYTES: usize = 1 << 16;

/// A stream, and the bytes that have been read from it but not consumed yet.
pub(crate) struct ReadBuffer {
    pub stream: ByteStream,
    pub pending: Vec<u8>,
    /// The position of the first pending byte.
    pub position: u64,
}

impl ReadBuffer {
    /// Reads until `len` bytes are pending. Returns false if the stream has fewer for now.
    pub fn fill(&mut self, len: usize) -> Result<bool, FileError> {
        self.stream.fill(&mut self.pending, len)
    }

    /// Whether more may be written to the file. A compressed file is finished, even if it is followed.
    pub fn grows(&self) -> bool {
        self.stream.is_followed && !self.stream.is_compressed()
    }

    /// The position after the pending bytes.
    pub fn end(&self) -> u64 {
        self.position + self.pending.len() as u64
    }

    /// Consumes the first `len` pending bytes and returns them. Usually only the short rest has to be copied.
    pub fn take(&mut self, len: usize) -> Vec<u8> {
        self.position += len as u64;
        if len < self.pending.capacity() / 2 {
            // A small chunk should not hold on to a large buffer.
            return self.pending.drain(..len).collect();
        }
        let rest = self.pending.split_off(len);
        std::mem::replace(&mut self.pending, rest)
    }

    pub fn discard(&mut self, len: usize) {
        self.position += len as u64;
        self.pending.drain(..len);
    }

    pub fn seek(&mut self, position: u64) -> Result<(), FileError> {
        if (self.position..=self.end()).contains(&position) {
            self.discard((position - self.position) as usize);
        } else {
            self.stream.seek(position)?;
            self.pending.clear();
            self.position = position;
        }
        Ok(())
    }
}
