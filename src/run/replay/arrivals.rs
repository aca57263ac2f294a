//! Gives each record of a replay its arrival time, which decides its tick. It is the largest arrival so far in the
//! record's file, so the clock never goes back. An outlier does not move it.

use std::collections::VecDeque;

use corrflow_dataflows::Time;

use crate::base::error::{Error, Result};
use crate::engine::input::{Block, Effect, NEIGHBOURS, OutlierRule, Record, TimeResolver, UNKNOWN};
use crate::plan::{Content, Source};

pub(super) struct Arrivals {
    /// `None` where the source has an `arrival` key. A collector wrote that, so a producer's wrong clock cannot affect
    /// it.
    outliers: Option<OutlierRule>,
    /// The arrival of the last record given.
    pub latest: Time,
    /// For a topic, whose timestamps need not follow its events' times: the newest event time that was no outlier.
    newest: Option<Time>,
    /// How many records have been given an arrival.
    records: u64,
    /// Blocks that were read in order to judge a jump.
    ahead: VecDeque<Block>,
    is_read: bool,
    /// Whether each record should say when it arrived.
    is_stamped: bool,
}

/// A replay has no clock to date records by, so one that lacks a setting stops and asks for it.
pub(super) fn with_resolved_times(
    mut block: Option<Block>,
    time_resolver: &mut TimeResolver,
    source: &Source,
) -> Result<Option<Block>> {
    match block.as_mut().and_then(|block| time_resolver.resolve(block, source, None)) {
        Some(error) => Err(Error::Usage(format!("source `{}`: {error}", source.name))),
        None => Ok(block),
    }
}

fn has_outliers(source: &Source) -> bool {
    source.arrival.is_none() || source.topic.is_some()
}

/// Lowers the [first](Arrivals::first) arrival of a file that lies so far ahead of the source's other files that it may
/// hold only outliers.
pub(super) fn hold_back_far_files<'a>(source: &Source, firsts: impl Iterator<Item = &'a mut Time>) {
    let mut firsts: Vec<_> = firsts.filter(|_| has_outliers(source)).collect();
    firsts.sort();
    let sorted: Vec<_> = firsts.iter().map(|first| **first).collect();
    firsts.into_iter().for_each(|first| *first = OutlierRule::starting_level(*first, &sorted));
}

impl Arrivals {
    pub fn new(source: &Source, latest: Time, records: u64) -> Self {
        let outliers = has_outliers(source).then(|| OutlierRule::new(source.max_skew, source.max_future));
        let newest = source.topic.as_ref().map(|_| UNKNOWN);
        let is_stamped = outliers.is_none() && !matches!(source.content, Content::Feedback(_));
        Self { outliers, latest, newest, records, ahead: VecDeque::new(), is_read: false, is_stamped }
    }

    /// The next block that `read` gives, with its arrivals set.
    pub fn next(&mut self, mut read: impl FnMut() -> Result<Option<Block>>) -> Result<Option<Block>> {
        if self.ahead.is_empty() {
            self.read_more(&mut read)?;
        }
        let Some(mut block) = self.ahead.pop_front() else { return Ok(None) };
        let plain = self.take_until_jump(&mut block.decoded.records);
        let outliers = self.find(&block, plain, self.latest, |record| record.arrival, &mut read)?;
        let mut outliers = outliers.into_iter().peekable();
        for (index, record) in block.decoded.records.iter_mut().enumerate().skip(plain) {
            if record.arrival == UNKNOWN && self.is_stamped && matches!(record.effect, Effect::Set | Effect::Snapshot) {
                block.decoded.unstamped.push(index);
            }
            if outliers.next_if_eq(&index).is_none() {
                self.latest = self.latest.max(record.arrival);
            }
            record.arrival = self.latest;
        }
        if let Some(newest) = self.newest {
            block.decoded.outliers = self.find(&block, 0, newest, |record| record.time, &mut read)?;
            let others = block.records().iter().enumerate().filter(|(index, _)| !block.is_outlier(*index));
            self.newest = Some(others.fold(newest, |newest, (_, record)| newest.max(record.time)));
        }
        self.records += block.records().len() as u64;
        Ok(Some(block))
    }

    /// The fast path: gives arrivals to the records before the first that jumps or has none, and returns their number.
    fn take_until_jump(&mut self, records: &mut [Record]) -> usize {
        let (outliers, mut latest, count) = (self.outliers, self.latest, records.len());
        let jump = records.iter_mut().position(|record| {
            if record.arrival == UNKNOWN || outliers.is_some_and(|it| it.is_jump(latest, record.arrival)) {
                return true;
            }
            latest = latest.max(record.arrival);
            record.arrival = latest;
            false
        });
        self.latest = latest;
        jump.unwrap_or(count)
    }

    /// The indices, from `from` on, of the records whose `time_of` is an outlier. `level` is the newest time before
    /// them.
    fn find(
        &mut self,
        block: &Block,
        from: usize,
        mut level: Time,
        time_of: impl Fn(&Record) -> Time,
        read: &mut impl FnMut() -> Result<Option<Block>>,
    ) -> Result<Vec<usize>> {
        let (mut found, mut times) = (Vec::new(), Vec::new());
        let Some(outliers) = self.outliers else { return Ok(found) };
        for (index, time) in block.records().iter().map(&time_of).enumerate().skip(from) {
            if outliers.is_jump(level, time) {
                if times.is_empty() {
                    times.extend(block.records().iter().chain(self.look_ahead(read)?).map(&time_of));
                }
                // Counted in records, readable or not, so that it makes no difference where blocks are cut.
                let after = times[index + 1..].iter().take(NEIGHBOURS);
                let (count, before) = (after.len(), self.records + index as u64);
                let after: Vec<_> = after.copied().filter(|time| *time != UNKNOWN).collect();
                if outliers.decide(level, time, &after).is_outlier()
                    || outliers.ends_too_far(level, time, before, count)
                {
                    found.push(index);
                    continue;
                }
            }
            level = level.max(time);
        }
        Ok(found)
    }

    /// The first arrival in a file, which is also that of the records above it.
    pub fn first(source: &Source, mut read: impl FnMut() -> Result<Option<Block>>) -> Result<Option<Time>> {
        let (mut arrivals, mut time_resolver) = (Self::new(source, UNKNOWN, 0), TimeResolver::default());
        while let Some(block) = arrivals.next(|| with_resolved_times(read()?, &mut time_resolver, source))? {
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

    /// The records after the current block, as many as it takes to judge a jump.
    fn look_ahead(
        &mut self,
        read: &mut impl FnMut() -> Result<Option<Block>>,
    ) -> Result<impl Iterator<Item = &Record>> {
        let mut records: usize = self.ahead.iter().map(|block| block.records().len()).sum();
        while records < NEIGHBOURS && !self.is_read {
            records += self.read_more(read)?;
        }
        Ok(self.ahead.iter().flat_map(Block::records).take(NEIGHBOURS))
    }
}
