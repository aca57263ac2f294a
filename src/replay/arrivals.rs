//! Gives each record of a replay its arrival: the largest so far in its file, outliers aside.

use std::collections::VecDeque;

use corrflow_dataflows::Time;

use crate::error::Result;
use crate::input::{Block, NEIGHBOURS, Outliers, UNKNOWN};
use crate::plan::Source;

pub(super) struct Arrivals {
    /// `None` where the source has an `arrival` key, which is not the producer's word.
    outliers: Option<Outliers>,
    /// The arrival of the last record given.
    pub latest: Time,
    /// How many have been given.
    records: u64,
    /// Blocks that were read in order to judge a jump.
    ahead: VecDeque<Block>,
    is_read: bool,
}

impl Arrivals {
    pub fn new(source: &Source, latest: Time, records: u64) -> Self {
        let is_recorded = source.arrival.is_some() && source.topic.is_none();
        let outliers = (!is_recorded).then(|| Outliers::new(source.max_skew, source.max_future));
        Self { outliers, latest, records, ahead: VecDeque::new(), is_read: false }
    }

    /// The next block, of those that `read` gives.
    pub fn next(&mut self, mut read: impl FnMut() -> Result<Option<Block>>) -> Result<Option<Block>> {
        if self.ahead.is_empty() {
            self.read_more(&mut read)?;
        }
        let Some(mut block) = self.ahead.pop_front() else { return Ok(None) };
        let (records, mut times) = (&mut block.decoded.records, Vec::new());
        for index in 0..records.len() {
            let time = records[index].arrival;
            let mut is_outlier = false;
            if let Some(outliers) = self.outliers.filter(|it| it.is_jump(self.latest, time)) {
                if times.is_empty() {
                    times.extend(records.iter().map(|record| record.arrival));
                    times.extend(self.look_ahead(&mut read)?);
                }
                // Counted in records, readable or not, so that it makes no difference where blocks are cut.
                let after = times[index + 1..].iter().take(NEIGHBOURS);
                let (count, before) = (after.len(), self.records + index as u64);
                let after: Vec<_> = after.copied().filter(|time| *time != UNKNOWN).collect();
                is_outlier = outliers.judge(self.latest, time, &after).is_outlier()
                    || outliers.ends_too_far(self.latest, time, before, count);
            }
            if !is_outlier {
                self.latest = self.latest.max(time);
            }
            records[index].arrival = self.latest;
        }
        self.records += records.len() as u64;
        Ok(Some(block))
    }

    /// The first arrival in a file, which is also that of the records above it.
    pub fn first(source: &Source, mut read: impl FnMut() -> Result<Option<Block>>) -> Result<Option<Time>> {
        let mut arrivals = Self::new(source, UNKNOWN, 0);
        while let Some(block) = arrivals.next(&mut read)? {
            if let Some(first) = block.records().iter().find(|record| record.arrival != UNKNOWN) {
                return Ok(Some(first.arrival));
            }
        }
        Ok(None)
    }

    fn read_more(&mut self, read: &mut impl FnMut() -> Result<Option<Block>>) -> Result<usize> {
        let block = if self.is_read { None } else { read()? };
        let records = block.as_ref().map_or(0, |block| block.records().len());
        self.is_read = block.is_none();
        self.ahead.extend(block);
        Ok(records)
    }

    /// The times of the records after the current block, as far as they can be its neighbours.
    fn look_ahead(&mut self, read: &mut impl FnMut() -> Result<Option<Block>>) -> Result<impl Iterator<Item = Time>> {
        let mut records: usize = self.ahead.iter().map(|block| block.records().len()).sum();
        while records < NEIGHBOURS && !self.is_read {
            records += self.read_more(read)?;
        }
        Ok(self.ahead.iter().flat_map(Block::records).map(|record| record.arrival).take(NEIGHBOURS))
    }
}
