//! The commit log of a live run: each tick's [`Manifest`], and how far the output is complete.
//!
//! A tick's manifest is committed first, while the tick is being computed. Its output follows in a later commit,
//! together with a progress record that says so. After a crash, a tick's output is therefore either known to be
//! committed, or it is computed again from the manifest, identically. Checkpoints only shorten that work.

mod entry;
mod manifest;
pub(crate) mod table_edit;

use std::collections::HashMap;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

pub(crate) use manifest::{Advance, Gap, Manifest, NewPartition, SourceTick};

use super::checkpoint::CheckpointRef;
use crate::base::error::{Error, Result};
use crate::base::faults;
use crate::io::ledger::Ledger;
use crate::io::sinks::Positions;
use crate::plan::Plan;
use crate::record::Line;
use entry::{LedgerEntry, Progress};

const RELEASE: &str = env!("CARGO_PKG_VERSION");
/// A run with no input commits this often all the same, because only a commit tells it that it has been fenced.
const LONGEST_QUIET: Duration = Duration::from_secs(5);

/// The digest of each tick's output, by the tick's number.
type Digests = HashMap<u64, String>;

pub(crate) struct CommitLog {
    ledger: Box<dyn Ledger>,
    /// Whether nothing had ever been committed when the log was opened.
    pub is_new: bool,
    /// What the next commit will say, with all positions.
    progress: Progress,
    /// Whether the ledger keeps a record with all positions for as long as it keeps the next one.
    has_all_positions: bool,
    /// What the ticks that are run again must give. `None` if their output cannot be compared.
    expected: Option<Digests>,
    /// The numbers of the last tick whose manifest was appended, whose manifest was committed, and that was computed.
    appended: u64,
    committed: u64,
    computed: u64,
    has_uncommitted: bool,
    last_commit: Instant,
}

impl CommitLog {
    /// Finds the last progress record. The instance that ran before must have been fenced, so that none can follow.
    pub fn open(mut ledger: Box<dyn Ledger>) -> Result<Self> {
        let last = last_progress(&mut *ledger)?;
        Ok(Self {
            ledger,
            is_new: last.is_none(),
            progress: Progress { release: RELEASE.to_owned(), digests: Vec::new(), ..last.unwrap_or_default() },
            has_all_positions: false,
            expected: None,
            appended: 0,
            committed: 0,
            computed: 0,
            has_uncommitted: false,
            last_commit: Instant::now(),
        })
    }

    /// What messages call it.
    pub fn name(&self) -> String {
        self.ledger.name()
    }

    /// The checkpoints that the last commit points to, the newest first.
    pub fn checkpoints(&self) -> &[CheckpointRef] {
        &self.progress.checkpoints
    }

    /// Where the sinks stood at the last commit.
    pub fn positions(&self) -> &Positions {
        &self.progress.positions
    }

    /// The manifests of the ticks after `checkpoint`, which must now be run again. `state` is named in messages.
    pub fn resume(&mut self, plan: &Plan, state: &Path, checkpoint: Option<&CheckpointRef>) -> Result<Vec<Manifest>> {
        let (number, position) = checkpoint.map_or((0, 0), |it| (it.id.number(), it.ledger_position));
        self.progress.rules = plan.rules_hash();
        let entries = parse(&self.name(), &self.ledger.read_from(position)?)?;
        let (manifests, digests) = ticks_after(entries, number, &self.progress.rules);
        check(plan, state, &self.name(), &manifests, number..self.progress.done_through)?;
        let last = number + manifests.len() as u64;
        (self.appended, self.committed, self.computed, self.expected) = (last, last, number, digests);
        Ok(manifests)
    }

    /// Adds a manifest to the next commit.
    pub fn append(&mut self, manifest: Manifest) -> Result<()> {
        (self.appended, self.has_uncommitted) = (manifest.number, true);
        self.ledger.append(&LedgerEntry::Manifest(manifest).into_bytes()?)?;
        faults::crash_at("manifest-sent");
        Ok(())
    }

    /// Takes the output of the next tick, and says whether it is new. If it is not, it must be what was committed.
    pub fn is_new_output(&mut self, lines: &[Line<'_>]) -> Result<bool> {
        self.computed += 1;
        let (number, is_new) = (self.computed, self.computed > self.progress.done_through);
        if !is_new && self.expected.as_ref().is_some_and(|expected| expected.get(&number) != digest(lines).as_ref()) {
            return Err(Error::Failed(format!(
                "tick {number} gives other output now than was committed for it, so its input or the program has \
                 changed; put back what was there, and stop that run with SIGTERM before you change anything"
            )));
        }
        Ok(is_new)
    }

    /// Notes that the sinks have the new output of the tick that was computed last.
    pub fn mark_done(&mut self, lines: &[Line<'_>]) {
        if let Some(digest) = digest(lines) {
            faults::crash_at("output-sent");
            self.progress.digests.push((self.computed, digest));
            self.has_uncommitted = true;
        }
        self.progress.done_through = self.computed;
    }

    /// Stops comparing output, because recovery goes on without some of its input.
    pub fn expect_other_output(&mut self) {
        self.expected = None;
    }

    /// The number of the tick that was computed last.
    pub fn last_tick(&self) -> u64 {
        self.computed
    }

    /// Whether the manifest of that tick still waits for a commit.
    pub fn is_manifest_pending(&self) -> bool {
        self.committed < self.computed
    }

    pub fn is_commit_due(&self) -> bool {
        self.has_uncommitted || self.last_commit.elapsed() > LONGEST_QUIET
    }

    /// Commits what was appended, with a progress record. The sinks must have been synced up to `positions`.
    pub fn commit(&mut self, positions: Positions, checkpoints: &[CheckpointRef]) -> Result<()> {
        // Thousands of files may have a position, of which a tick moves few.
        let mut moved = positions;
        moved.retain(|name, position| self.progress.positions.get(name) != Some(position));
        // The positions of removed scopes stay, in case the scopes come back.
        self.progress.positions.extend(moved.clone());
        self.progress.checkpoints = checkpoints.to_vec();
        let is_incremental =
            std::mem::replace(&mut self.has_all_positions, true) && !self.progress.positions.is_empty();
        let record = Progress {
            done_through: self.progress.done_through,
            release: RELEASE.to_owned(),
            rules: self.progress.rules.clone(),
            digests: self.progress.digests.clone(),
            checkpoints: checkpoints.to_vec(),
            positions: if is_incremental { moved } else { self.progress.positions.clone() },
            is_incremental,
        };
        self.ledger.append(&LedgerEntry::Progress(record).into_bytes()?)?;
        self.ledger.commit()?;
        faults::crash_at(if self.progress.digests.is_empty() { "manifest-committed" } else { "output-committed" });
        self.progress.digests.clear();
        (self.committed, self.has_uncommitted, self.last_commit) = (self.appended, false, Instant::now());
        Ok(())
    }

    /// A position at or before all that is appended from now on. What is before it may be trimmed one day.
    pub fn end(&mut self) -> Result<u64> {
        self.has_all_positions = false;
        self.ledger.end()
    }

    /// Drops the entries that no recovery from `oldest` or a later checkpoint needs.
    pub fn trim(&mut self, oldest: &CheckpointRef) -> Result<()> {
        self.ledger.trim(oldest.ledger_position)
    }

    pub fn close(self) {
        self.ledger.close();
    }
}

/// Refuses a ledger that a run with no checkpoint cannot go on from. Unlike [`CommitLog::open`], it needs no fencing.
pub(crate) fn check_without_checkpoint(plan: &Plan, state: &Path, ledger: &str, entries: &[Vec<u8>]) -> Result<()> {
    let entries = parse(ledger, entries)?;
    let done = entries.iter().filter_map(|entry| match entry {
        LedgerEntry::Progress(progress) => Some(progress.done_through),
        LedgerEntry::Manifest(_) => None,
    });
    let done_through = done.max().unwrap_or(0);
    check(plan, state, ledger, &ticks_after(entries, 0, "").0, 0..done_through)
}

fn parse(ledger: &str, entries: &[Vec<u8>]) -> Result<Vec<LedgerEntry>> {
    entries.iter().map(|entry| LedgerEntry::read(ledger, entry)).collect()
}

/// The last progress record, with all positions. Every commit ends on one, but any number of aborted entries may follow,
/// so it looks ever further back.
fn last_progress(ledger: &mut dyn Ledger) -> Result<Option<Progress>> {
    let (end, mut back) = (ledger.end()?, 1u64);
    loop {
        back = back.saturating_mul(16);
        let mut last = None::<Progress>;
        for entry in ledger.read_from(end.saturating_sub(back))?.iter().rev() {
            let LedgerEntry::Progress(progress) = LedgerEntry::read(&ledger.name(), entry)? else { continue };
            let known = &mut last.get_or_insert_with(|| progress.clone()).positions;
            progress.positions.into_iter().for_each(|(name, position)| _ = known.entry(name).or_insert(position));
            if !progress.is_incremental {
                return Ok(last);
            }
        }
        if back >= end {
            let damaged = || format!("{} has lost its first records; restore it from a backup", ledger.name());
            return last.map_or(Ok(None), |_| Err(Error::Failed(damaged())));
        }
    }
}

/// The manifests after tick `number`, and the digests of their output if this release computed them all, and under
/// these `rules`. Otherwise the same versions may have other bytes now.
fn ticks_after(entries: Vec<LedgerEntry>, number: u64, rules: &str) -> (Vec<Manifest>, Option<Digests>) {
    let (mut manifests, mut known) = (Vec::new(), Some(Digests::new()));
    for entry in entries {
        match entry {
            LedgerEntry::Manifest(manifest) => manifests.extend((manifest.number > number).then_some(manifest)),
            LedgerEntry::Progress(Progress { release, rules: then, digests, .. }) => {
                known.take_if(|_| release != RELEASE || then != rules);
                known.iter_mut().for_each(|known| known.extend(digests.iter().cloned()));
            }
        }
    }
    (manifests, known)
}

/// Refuses manifests that have holes or are another pipeline's. `ticks` go from the checkpoint's to the last one done.
fn check(plan: &Plan, state: &Path, ledger: &str, manifests: &[Manifest], ticks: Range<u64>) -> Result<()> {
    let last = ticks.start + manifests.len() as u64;
    let namesake = match ticks.start {
        0 => format!(". If {ledger} is another pipeline's, give this one another `name`, or another --out"),
        _ => String::new(),
    };
    if !manifests.iter().map(|manifest| manifest.number).eq(ticks.start + 1..=last) || last < ticks.end {
        return Err(Error::Failed(format!(
            "{state:?} holds no whole checkpoint that {ledger} can be continued from; restore the folder, or give the \
             --state and --state-remote that this pipeline ran with. To start over, which emits everything again, remove \
             both the folder and the ledger{namesake}"
        )));
    }
    if manifests.iter().any(|manifest| manifest.pipeline != plan.fingerprint) {
        return Err(Error::Usage(format!(
            "the pipeline has changed, and its last run did not stop at a checkpoint; run the earlier pipeline once more, \
             stop it with SIGTERM, and then make the change{namesake}"
        )));
    }
    Ok(())
}

/// `None` for a tick with no output.
fn digest(lines: &[Line<'_>]) -> Option<String> {
    lines.first()?;
    let mut hasher = blake3::Hasher::new();
    // The hash is much faster on long input than on single lines.
    let mut buffered = BufWriter::with_capacity(1 << 16, &mut hasher);
    lines.iter().for_each(|line| drop(buffered.write_all(line.text)));
    drop(buffered);
    Some(hasher.finalize().to_hex()[..32].to_owned())
}
