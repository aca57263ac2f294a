//! Follows log files that grow and are rotated. A partition is a log's name, such as `app.log`, and its records are
//! those of the files that have had that name, one after another.
//!
//! The leader surveys the folders (`tracker`, `survey`). What it finds goes through a manifest into each partition's
//! [`FileHistory`](crate::engine::input::FileHistory), and the partition's `follower` reads the current file of that
//! history. Names and inodes are reused, so both recognise a file by its `content`, and search for it with a `finder`.

mod content;
mod finder;
mod follower;
mod names;
mod survey;
mod tracker;
mod upgrade;

use std::collections::HashMap;
use std::ops::Range;

use corrflow_dataflows::Time;

pub(crate) use content::FileStamp;
pub(crate) use follower::bookmark_after;

use super::{Polled, ReadProgress, SourceReader};
use crate::base::error::{Error, Result};
use crate::engine::input::{Cursor, Extractor, FileChange, FileIdentity};
use crate::engine::{PartitionProgress, SourceState};
use crate::plan::{Content, Source};
use finder::Finder;
pub(crate) use follower::Follower;
use tracker::Tracker;

pub(crate) struct FollowedFiles {
    source: String,
    may_be_absent: bool,
    /// A table's files are read whole by the leader. They are followed only to recover what format 1 had read.
    is_table: bool,
    is_aliases: bool,
    extractor: Extractor,
    finder: Finder,
    followers: HashMap<u32, Follower>,
    tracker: Tracker,
    /// The logs that the last survey found.
    discovered: Vec<String>,
}

impl FollowedFiles {
    pub fn new(source: &Source, extractor: Extractor) -> Self {
        Self {
            source: source.name.clone(),
            may_be_absent: source.may_be_absent(),
            is_table: source.is_table_in_files(),
            is_aliases: matches!(source.content, Content::Aliases(..)),
            extractor,
            finder: Finder::new(source.patterns.clone(), &source.layout),
            followers: HashMap::new(),
            tracker: Tracker::default(),
            discovered: Vec::new(),
        }
    }

    pub fn is_due(&self) -> bool {
        !self.is_table && self.tracker.is_due()
    }

    pub fn is_table(&self) -> bool {
        self.is_table
    }

    /// See [`upgrade::identify`].
    pub fn identify(&mut self, log: &str, range: Range<u64>, records: u64, clock: Time) -> Option<FileIdentity> {
        upgrade::identify(&mut self.finder, log, range, records, clock)
    }

    /// Looks at what has become of the files, by partition. `discover` then gives the partitions that this adds.
    pub fn survey(&mut self, source_state: &SourceState) -> Result<Vec<(u32, FileChange)>> {
        if source_state.partitions.is_empty() && !self.may_be_absent {
            let found = self.finder.patterns.find(true);
            let found = found.map_err(|fault| Error::Usage(format!("source `{}`: {fault}", self.source)))?;
            let first = found.first().filter(|_| self.is_table);
            self.discovered.extend(first.map(|file| self.finder.patterns.name(file)));
        }
        if !self.is_due() {
            return Ok(Vec::new());
        }
        let result = self.tracker.look(&mut self.finder, source_state)?;
        self.discovered = result.logs;
        Ok(result.changes)
    }
}

impl SourceReader for FollowedFiles {
    fn open(&mut self, partition: u32, log: &str, _: &Cursor) -> Result<()> {
        let follower = || Follower::new(log.to_owned(), self.finder.patterns.path(log), self.is_aliases);
        self.followers.entry(partition).or_insert_with(follower).restart();
        Ok(())
    }

    fn poll(&mut self, partition: u32, max_bytes: usize) -> Result<Polled> {
        let Some(follower) = self.followers.get_mut(&partition) else { return Ok(Polled::Nothing) };
        if self.is_table && !follower.is_recovering() {
            follower.note_caught_up(std::time::Instant::now());
            return Ok(Polled::Nothing);
        }
        follower.poll(&mut self.finder, &self.extractor, max_bytes)
    }

    fn progress(&mut self, partition: u32) -> ReadProgress {
        self.followers.get(&partition).map(|follower| follower.progress).unwrap_or_default()
    }

    fn discover(&mut self, _: &[PartitionProgress]) -> Result<Vec<(String, u64)>> {
        Ok(self.discovered.drain(..).map(|name| (name, 0)).collect())
    }

    fn files(&mut self) -> Option<&mut FollowedFiles> {
        Some(self)
    }

    fn follower(&mut self, partition: u32) -> Option<&mut Follower> {
        self.followers.get_mut(&partition)
    }
}
