//! Reads the records that `corrflow dlq replay` has fed in again, as one more partition of their source.
//!
//! That partition is added once the deployment's retry log holds anything, and it never holds back a watermark. Its
//! records keep the partition and offset that they had.

mod file;

use std::collections::HashSet;
use std::sync::Arc;

pub(crate) use file::RetryFile;

use super::log_names::{AFTER_RETRIES, RETRIES, own_log, own_number};
use super::{DataLoss, FollowedFiles, Follower, Polled, ReadProgress, SourceReader};
use crate::base::error::Result;
use crate::engine::PartitionProgress;
use crate::engine::input::{Cursor, Extractor, Spellings, decode_retries};
use crate::plan::Plan;
use crate::record::{Retry, takes_retries};

pub(crate) enum Fetched {
    /// Each record with the position after it.
    Records(Vec<(u64, Vec<u8>)>),
    Lost(DataLoss),
}

/// Reads a retry log as it grows.
pub(crate) trait RetryReader {
    /// The position of the log's end, or 0 if there is no log. Unless it may `wait`, the answer can be a few seconds
    /// old.
    fn end(&mut self, wait: bool) -> u64;
    fn seek(&mut self, position: u64) -> Result<()>;
    fn fetch(&mut self, max_bytes: usize) -> Result<Fetched>;
    fn progress(&mut self) -> ReadProgress;
}

pub(crate) struct WithRetries {
    plan: Arc<Plan>,
    source: usize,
    extractor: Extractor,
    own: Box<dyn SourceReader>,
    retry_log: Box<dyn RetryReader>,
    /// Among this worker's partitions: the number of the retry log, and those that come after it.
    retries: Option<u32>,
    later: HashSet<u32>,
    has_looked: bool,
}

impl WithRetries {
    pub fn new(
        plan: &Arc<Plan>,
        spellings: &Spellings,
        source: usize,
        own: Box<dyn SourceReader>,
        retry_log: Box<dyn RetryReader>,
    ) -> Self {
        let (extractor, later) = (Extractor::for_retries(plan, source).sharing(spellings), HashSet::new());
        Self { plan: Arc::clone(plan), source, extractor, own, retry_log, retries: None, later, has_looked: false }
    }

    fn poll_retries(&mut self, max_bytes: usize) -> Result<Polled> {
        loop {
            let records = match self.retry_log.fetch(max_bytes)? {
                Fetched::Lost(lost) => return Ok(Polled::Lost(DataLoss { log: RETRIES.to_owned(), ..lost })),
                Fetched::Records(records) if records.is_empty() => return Ok(Polled::Nothing),
                Fetched::Records(records) => records,
            };
            let mut own = Vec::new();
            for (after, text) in records {
                let retry = Retry::read(&text)?.filter(|retry| retry.source == self.plan.sources[self.source].name);
                own.extend(retry.map(|retry| (after, retry)));
            }
            if !own.is_empty() {
                return Ok(Polled::Records(decode_retries(&self.plan, &self.extractor, own)));
            }
        }
    }
}

impl SourceReader for WithRetries {
    fn open(&mut self, partition: u32, log: &str, cursor: &Cursor) -> Result<()> {
        if log == RETRIES {
            self.retries = Some(partition);
            return self.retry_log.seek(cursor.position);
        }
        self.later.extend(log.starts_with(AFTER_RETRIES).then_some(partition));
        self.own.open(own_number(partition, log), own_log(log), cursor)
    }

    fn poll(&mut self, partition: u32, max_bytes: usize) -> Result<Polled> {
        if self.retries == Some(partition) {
            return self.poll_retries(max_bytes);
        } else if !self.later.contains(&partition) {
            return self.own.poll(partition, max_bytes);
        }
        let mut polled = self.own.poll(partition - 1, max_bytes)?;
        match &mut polled {
            Polled::Records(block) => block.decoded.origins = vec![partition - 1; block.records().len()],
            Polled::Lost(lost) => lost.log.insert_str(0, AFTER_RETRIES),
            Polled::Nothing => {}
        }
        Ok(polled)
    }

    fn progress(&mut self, partition: u32) -> ReadProgress {
        if self.retries == Some(partition) {
            return self.retry_log.progress();
        }
        self.own.progress(partition - u32::from(self.later.contains(&partition)))
    }

    fn discover(&mut self, known: &[PartitionProgress]) -> Result<Vec<(String, u64)>> {
        if known.iter().any(|partition| partition.log == RETRIES) {
            let plain = |it: &PartitionProgress| PartitionProgress { log: own_log(&it.log).to_owned(), ..*it };
            let own: Vec<_> = known.iter().filter(|partition| partition.log != RETRIES).map(plain).collect();
            let found = self.own.discover(&own)?.into_iter();
            return Ok(found.map(|(log, position)| (format!("{AFTER_RETRIES}{log}"), position)).collect());
        }
        let mut found = self.own.discover(known)?;
        if takes_retries(&self.plan.sources[self.source]) && !(known.is_empty() && found.is_empty()) {
            let is_first_look = !std::mem::replace(&mut self.has_looked, true);
            let end = self.retry_log.end(is_first_look || known.is_empty());
            // A source that is read from its start meets the raw records themselves, so it must skip their copies.
            found.extend((end > 0).then(|| (RETRIES.to_owned(), if known.is_empty() { end } else { 0 })));
        }
        Ok(found)
    }

    fn files(&mut self) -> Option<&mut FollowedFiles> {
        self.own.files()
    }

    fn follower(&mut self, partition: u32) -> Option<&mut Follower> {
        let own = partition - u32::from(self.later.contains(&partition));
        self.own.follower(own).filter(|_| self.retries != Some(partition))
    }

    fn outage(&self) -> Option<String> {
        self.own.outage()
    }
}
