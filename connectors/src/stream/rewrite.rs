//! Notices that a followed file was truncated and written again. Its size does not tell, as it may have grown back.

use std::fs::File;
use std::os::unix::fs::FileExt;

const SAMPLE_BYTES: u64 = 256;

/// Samples of the file's first bytes and of the last that were read, each with its offset.
#[derive(Default)]
pub(super) struct RewriteCheck([(u64, Vec<u8>); 2]);

impl RewriteCheck {
    /// `start` is where the file's text starts.
    pub fn new(file: &File, start: u64) -> Self {
        Self([sample(file, start, SAMPLE_BYTES), (start, Vec::new())])
    }

    /// Call it after reading up to `end`. If the file still has the samples, what was read continues what came before.
    pub fn still_hold(&mut self, file: &File, end: u64) -> bool {
        let last = sample(file, end.saturating_sub(SAMPLE_BYTES), end.min(SAMPLE_BYTES));
        let holds = self.0.iter().all(|(offset, bytes)| sample(file, *offset, bytes.len() as u64).1 == *bytes);
        if holds {
            self.0[1] = last;
        }
        holds
    }
}

fn sample(file: &File, offset: u64, len: u64) -> (u64, Vec<u8>) {
    let mut bytes = vec![0; len as usize];
    let read = file.read_at(&mut bytes, offset).unwrap_or(0);
    bytes.truncate(read);
    (offset, bytes)
}
