//! One file of an output folder.
//!
//! Its length is its position. Whatever a crashed run wrote beyond the committed length is what recovery is about to
//! write again, so it is compared and kept, and a reader never sees a line twice.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use corrflow_connectors::private;

use crate::record::CorrelationLine;

/// A way to reach a file. A run can have more files than it may hold open, so the others are opened for each use.
#[derive(Clone)]
pub(super) struct Handle {
    pub path: PathBuf,
    open: Option<Arc<File>>,
}

impl Handle {
    pub fn file(&self) -> io::Result<Arc<File>> {
        let reopen = || File::options().read(true).append(true).open(&self.path).map(Arc::new);
        self.open.clone().map_or_else(reopen, Ok)
    }
}

pub(super) struct OutFile {
    pub handle: Handle,
    /// What comes after the first `flushed` bytes.
    pending: Vec<u8>,
    flushed: u64,
    /// How many bytes an earlier run wrote beyond `flushed`.
    ahead: u64,
}

impl OutFile {
    pub fn create(path: PathBuf, is_private: bool) -> io::Result<Self> {
        let mut options = if is_private { private::file() } else { File::options() };
        options.write(true).create_new(true).open(&path)?;
        Ok(Self::existing(path, 0, 0))
    }

    /// Goes on from `length`, in a file that has `found` bytes.
    pub fn existing(path: PathBuf, length: u64, found: u64) -> Self {
        Self { handle: Handle { path, open: None }, pending: Vec::new(), flushed: length, ahead: found - length }
    }

    pub fn length(&self) -> u64 {
        self.flushed + self.pending.len() as u64
    }

    pub fn pending_bytes(&self) -> usize {
        self.pending.len()
    }

    pub fn is_open(&self) -> bool {
        self.handle.open.is_some()
    }

    pub fn keep_open(&mut self) -> io::Result<()> {
        self.handle.open = Some(self.handle.file()?);
        Ok(())
    }

    #[inline]
    pub fn push(&mut self, text: &[u8]) {
        self.pending.extend_from_slice(text);
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        // After a failure nothing is left to write, so that no later attempt repeats a part of it.
        let mut text = std::mem::take(&mut self.pending);
        let file = self.handle.file()?;
        if !self.is_open() && file.metadata()?.len() != self.flushed + self.ahead {
            return Err(io::Error::other("another program has changed or replaced it"));
        }
        if self.ahead > 0 {
            text.drain(..self.keep_whole_lines(&file, &text)?);
        }
        let mut earlier = vec![0; self.ahead.min(text.len() as u64) as usize];
        file.read_exact_at(&mut earlier, self.flushed)?;
        let same = earlier.iter().zip(&text).take_while(|(old, new)| old == new).count();
        (self.flushed, self.ahead) = (self.flushed + same as u64, self.ahead - same as u64);
        if same < earlier.len() {
            self.drop_what_is_ahead()?;
        }
        (&*file).write_all(&text[same..])?;
        self.flushed += (text.len() - same) as u64;
        if self.is_open() {
            text.clear();
            self.pending = text;
        }
        Ok(())
    }

    /// Passes over the lines that are ahead as far as `text` repeats them, and returns how much of it that was. A version
    /// that was written before its scope's title or tags were changed keeps the old ones.
    fn keep_whole_lines(&mut self, mut file: &File, text: &[u8]) -> io::Result<usize> {
        file.seek(SeekFrom::Start(self.flushed))?;
        let (mut ahead, mut old, mut kept) = (BufReader::new(file), Vec::new(), 0);
        for new in text.split_inclusive(|byte| *byte == b'\n') {
            old.clear();
            let length = ahead.read_until(b'\n', &mut old)? as u64;
            if length > self.ahead || old != new && !CorrelationLine(&old).is_same_but_for_rule(CorrelationLine(new)) {
                break;
            }
            (self.flushed, self.ahead, kept) = (self.flushed + length, self.ahead - length, kept + new.len());
        }
        Ok(kept)
    }

    /// Says whether there was anything.
    pub fn drop_what_is_ahead(&mut self) -> io::Result<bool> {
        let has_any = std::mem::take(&mut self.ahead) > 0;
        if has_any {
            self.handle.file()?.set_len(self.flushed)?;
        }
        Ok(has_any)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_crash_left_is_kept_as_far_as_it_is_written_again() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out.jsonl");
        for (left, is_open) in [("a\nb\nc", true), ("a\nb\nc\nd\n", false), ("a\nb\nX\nlonger\n", false), ("a\n", true)]
        {
            std::fs::write(&path, left).unwrap();
            let mut file = OutFile::existing(path.clone(), 2, left.len() as u64);
            is_open.then(|| file.keep_open().unwrap());
            for line in ["b\n", "c\n", "d\n"] {
                file.push(line.as_bytes());
                file.flush().unwrap();
            }
            assert_eq!((std::fs::read_to_string(&path).unwrap().as_str(), file.length()), ("a\nb\nc\nd\n", 8));
        }
    }
}
