//! The leader's thread that puts each round's output in order, writes it to the sinks, and makes it durable.
//!
//! A live run commits through its [`CommitLog`], about once a tick. A replay needs no log, because its ticks follow
//! from its files: each of its checkpoints holds the sinks' positions, and that is its commit.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use corrflow_dataflows::runtime::Status;

use super::account::Account;
use super::health::{Observer, Phase, RoundStats};
use super::pacer::Pacer;
use super::progress_bar::ProgressBar;
use super::time_range::TimeRange;
use crate::base::error::{Error, Result};
use crate::base::faults;
use crate::engine::{RunState, Snapshot};
use crate::io::sinks::Sinks;
use crate::plan::Plan;
use crate::record::{Line, Output, in_order};
use crate::state::checkpoint::{CheckpointWriter, Header, NewCheckpoint, SavedReplay};
use crate::state::commit_log::{CommitLog, Manifest};

/// The longest wait for a message, after which the lease and the checkpoints are looked at.
const LONGEST_WAIT: Duration = Duration::from_millis(50);
/// Messages that have queued up share a commit, but so few that it holds little more than one tick.
const MESSAGES_PER_COMMIT: usize = 3;

/// What the leader tells the committer.
pub(super) enum Message {
    /// A live tick has been cut, and is being computed.
    Manifest(Manifest),
    /// What all workers made of a round. If that comes in parts, only the first has figures.
    Output(Vec<Output>, Option<RoundStats>),
    Checkpoint(Snapshot),
    /// Recovery goes on without some of its input, so it will not give the output that was committed.
    InputMissing,
    Stopped,
    /// A replay has come to the end of its files, after so much of their clock.
    Finished(RunState, corrflow_dataflows::Duration),
}

/// What only a replay does with its output.
pub(super) struct ReplayOutput {
    pub batch: bool,
    pub range: Option<Arc<TimeRange>>,
    pub pacer: Option<Arc<Pacer>>,
    pub progress_bar: ProgressBar,
}

pub(super) struct Committer {
    pub plan: Arc<Plan>,
    pub sinks: Sinks,
    pub log: Option<CommitLog>,
    pub checkpoints: Option<CheckpointWriter>,
    pub account: Account,
    pub observer: Observer,
    pub replay: Option<ReplayOutput>,
    /// Whether anything has been counted since a live run last wrote its summary.
    pub has_new_counts: bool,
}

impl Committer {
    pub fn run(mut self, inbox: &Receiver<Message>) -> Result<Account> {
        loop {
            let first = match inbox.recv_timeout(LONGEST_WAIT) {
                Err(RecvTimeoutError::Disconnected) => return Err(Error::Abandoned),
                first => first.ok(),
            };
            self.check_not_fenced()?;
            for message in first.into_iter().chain(inbox.try_iter()).take(MESSAGES_PER_COMMIT) {
                match message {
                    Message::Manifest(manifest) => self.log.as_mut().map_or(Ok(()), |log| log.append(manifest))?,
                    Message::Output(outputs, stats) => self.take_output(outputs, stats)?,
                    Message::Checkpoint(snapshot) => {
                        self.save(snapshot, false)?;
                        self.account.checkpoints += 1;
                    }
                    Message::InputMissing => self.log.iter_mut().for_each(CommitLog::expect_other_output),
                    Message::Stopped => return self.stop(),
                    Message::Finished(run_state, span) => return self.finish(run_state, span),
                }
            }
            self.adopt_checkpoints(false)?;
            self.commit_if(CommitLog::is_commit_due)?;
            if self.observer.committed() {
                // The report tells a console how much of each file it can read.
                self.sinks.flush()?;
                self.observer.publish(&self.account.counts, &self.sinks.positions());
            }
        }
    }

    fn check_not_fenced(&self) -> Result<()> {
        self.checkpoints.iter().try_for_each(CheckpointWriter::check_not_fenced)
    }

    fn take_output(&mut self, mut outputs: Vec<Output>, stats: Option<RoundStats>) -> Result<()> {
        let range = self.replay.as_ref().and_then(|replay| replay.range.clone());
        let mut kept: Vec<_> = outputs.iter_mut().flat_map(|output| std::mem::take(&mut output.kept)).collect();
        if let Some(range) = &range {
            // The range counts the versions that it keeps.
            outputs.iter_mut().flat_map(|it| it.counts.scopes.iter_mut()).for_each(|(_, it)| it.versions = [0; 4]);
            kept.retain(|it| range.keeps(it.version.status == Status::Final, it.window()));
        }
        self.account.counts.add_to_totals(&self.plan, outputs.iter().map(|output| &output.counts));
        self.has_new_counts |= outputs.iter().any(|output| !output.counts.is_empty());
        let mut lines = in_order(&outputs);
        range.iter().for_each(|range| range.select(&mut lines, &mut self.account.counts));
        if self.log.as_mut().map_or(Ok(true), |log| log.is_new_output(&lines))? {
            self.write(&lines)?;
            self.log.iter_mut().for_each(|log| log.mark_done(&lines));
            faults::crash_at("after-output");
        }
        if let Some(ReplayOutput { pacer, progress_bar, .. }) = &self.replay {
            if let Some((pacer, stats)) = pacer.as_ref().zip(stats.as_ref())
                && let Some(began) = stats.began
            {
                pacer.written(stats.records.values().sum(), began);
            }
            progress_bar.update(&self.account.counts);
        }
        self.observer.keep(kept);
        self.observer.observe(stats, &outputs, &lines, &mut self.account.counts);
        Ok(())
    }

    fn write(&mut self, lines: &[Line<'_>]) -> Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        // A sink may show output at once, so the tick must be one that recovery would cut the same way.
        self.commit_if(CommitLog::is_manifest_pending)?;
        if self.sinks.drops_dlq {
            self.account.note_unkept(&self.plan, lines);
        }
        match &self.replay {
            Some(replay) => replay.progress_bar.hide_during(|| self.sinks.write(lines)),
            None => self.sinks.write(lines).and_then(|()| self.sinks.flush()),
        }
    }

    /// The sinks are synced first, so that a progress record never speaks of output that could still be lost.
    fn commit_if(&mut self, is_due: fn(&CommitLog) -> bool) -> Result<()> {
        let Some(log) = self.log.as_mut().filter(|log| is_due(log)) else { return Ok(()) };
        self.sinks.sync()?()?;
        log.commit(self.sinks.positions(), self.checkpoints.as_ref().map_or(&[], CheckpointWriter::retained))
    }

    /// A checkpoint that `is_last` marks a replay as finished, and holds no state.
    fn save(&mut self, Snapshot { run_state, changes }: Snapshot, is_last: bool) -> Result<()> {
        // Recovery refuses a checkpoint beside an empty ledger, so the first one must not overtake its manifest.
        self.commit_if(CommitLog::is_manifest_pending)?;
        let Some(checkpoints) = &mut self.checkpoints else { return Ok(()) };
        let replay = self.replay.as_ref().map(|replay| SavedReplay {
            picks: self.plan.picks.clone(),
            tick_micros: self.plan.tick.micros(),
            batch: replay.batch,
            positions: self.sinks.positions(),
            sealed: is_last,
        });
        let header = Header::new(&self.plan, run_state, &self.account.counts, replay);
        let (number, ledger_position, sync) = match &mut self.log {
            Some(log) => (log.last_tick(), log.end()?, None),
            None => (self.account.counts.read(), 0, Some(self.sinks.sync()?)),
        };
        checkpoints.save(NewCheckpoint { number, header, changes, ledger_position, sync })
    }

    /// Takes up the checkpoints that have become durable. With `wait`, it waits for those that are being written.
    fn adopt_checkpoints(&mut self, wait: bool) -> Result<()> {
        while self.checkpoints.as_mut().map_or(Ok(false), |checkpoints| checkpoints.collect_saved(wait))? {
            // In a live run a checkpoint counts once a commit points to it. Only then may older ones go.
            self.commit_if(|_| true)?;
            faults::crash_at("pointer-committed");
            self.checkpoints.iter().try_for_each(CheckpointWriter::prune)?;
            if let Some((log, checkpoints)) = self.log.as_mut().zip(self.checkpoints.as_ref()) {
                checkpoints.oldest_needed().into_iter().try_for_each(|oldest| log.trim(oldest))?;
                // The summary of thousands of scopes is large, and an idle run has nothing to add to it.
                if std::mem::take(&mut self.has_new_counts) {
                    self.sinks.summarize(&self.account.counts)?;
                }
            }
        }
        Ok(())
    }

    fn stop(mut self) -> Result<Account> {
        self.commit_if(|_| true)?;
        self.adopt_checkpoints(true)?;
        // A replay's summary says that it has finished.
        self.account.is_cut_short = self.replay.is_some();
        if self.replay.is_none() {
            self.sinks.summarize(&self.account.counts)?;
        }
        self.report(Phase::Stopped)?;
        self.log.into_iter().for_each(CommitLog::close);
        Ok(self.account)
    }

    fn finish(mut self, run_state: RunState, span: corrflow_dataflows::Duration) -> Result<Account> {
        self.account.span = span;
        self.report(Phase::Finished)?;
        self.sinks.truncate()?;
        self.save(Snapshot { run_state, changes: Vec::new() }, true)?;
        self.check_not_fenced()?;
        self.adopt_checkpoints(true)?;
        self.sinks.summarize(&self.account.counts)?;
        Ok(self.account)
    }

    fn report(&mut self, phase: Phase) -> Result<()> {
        self.sinks.flush()?;
        self.account.diagnoses = self.observer.conclude(phase, &self.account.counts, &self.sinks.positions())?;
        Ok(())
    }
}
