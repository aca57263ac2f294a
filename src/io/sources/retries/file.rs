//! The retry log of a run that writes to a folder: a file that is only ever appended to.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::Instant;

use super::{Fetched, RetryReader};
use crate::base::error::{Error, Result};
use crate::io::sources::{DataLoss, LossReason, ReadProgress};

pub(crate) struct RetryFile {
    path: PathBuf,
    position: u64,
    progress: ReadProgress,
}

impl RetryFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, position: 0, progress: ReadProgress::default() }
    }

    fn whole_lines(&mut self, max_bytes: usize) -> io::Result<Vec<(u64, Vec<u8>)>> {
        let (mut file, mut lines) = (BufReader::new(File::open(&self.path)?), Vec::new());
        let enough = file.seek(SeekFrom::Start(self.position))? + max_bytes as u64;
        while self.position < enough {
            let mut line = Vec::new();
            file.read_until(b'\n', &mut line)?;
            if !line.ends_with(b"\n") {
                break;
            }
            self.position += line.len() as u64;
            lines.push((self.position, line));
        }
        // Recovery will need them again, and their writer may not have synced them yet.
        if !lines.is_empty() {
            file.get_ref().sync_data()?;
        }
        Ok(lines)
    }
}

impl RetryReader for RetryFile {
    fn end(&mut self, _: bool) -> u64 {
        self.path.metadata().map_or(0, |metadata| metadata.len())
    }

    fn seek(&mut self, position: u64) -> Result<()> {
        (self.position, self.progress) = (position, ReadProgress { behind: true, ..ReadProgress::default() });
        Ok(())
    }

    fn fetch(&mut self, max_bytes: usize) -> Result<Fetched> {
        let (now, end) = (Instant::now(), self.end(true));
        let lines = if end > self.position { self.whole_lines(max_bytes) } else { Ok(Vec::new()) };
        let lines = lines.map_err(|cause| Error::Failed(format!("cannot read {:?}: {cause}", self.path)))?;
        (self.progress.behind, self.progress.position) = (!lines.is_empty(), Some(self.position));
        if lines.is_empty() {
            self.progress.caught_up_at = Some(now);
        }
        if end < self.position && lines.is_empty() {
            let message = format!("{:?} was cut short or removed after {} bytes were read", self.path, self.position);
            let loss = DataLoss { reason: LossReason::Replaced, message, log: String::new(), position: end };
            return Ok(Fetched::Lost(loss));
        }
        Ok(Fetched::Records(lines))
    }

    fn progress(&mut self) -> ReadProgress {
        self.progress
    }
}
