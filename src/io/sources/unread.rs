//! A use of a table that another use reads for. It has no partitions.

use super::{Polled, ReadProgress, SourceReader};
use crate::base::error::Result;
use crate::engine::PartitionProgress;
use crate::engine::input::Cursor;

pub(crate) struct Unread;

impl SourceReader for Unread {
    fn open(&mut self, _: u32, _: &str, _: &Cursor) -> Result<()> {
        Ok(())
    }

    fn poll(&mut self, _: u32, _: usize) -> Result<Polled> {
        Ok(Polled::Nothing)
    }

    fn progress(&mut self, _: u32) -> ReadProgress {
        ReadProgress::default()
    }

    fn discover(&mut self, _: &[PartitionProgress]) -> Result<Vec<(String, u64)>> {
        Ok(Vec::new())
    }
}
