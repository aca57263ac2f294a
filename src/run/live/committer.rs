//! The leader's thread that makes ticks durable and visible.
//!
//! A tick's manifest is committed first, while the tick is being computed. Its output follows in a later commit,
//! together with the record that says so. After a crash, then, output is either committed and known to be, or will be
//! computed again from the manifest, identically. Checkpoints only shorten that work.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::manifest::{Entry, Manifest, Pointer, Progress};
use super::outlet::Outlet;
use crate::base::error::{Error, Result};
use crate::base::faults;
use crate::engine::Snapshot;
use crate::plan::Plan;
use crate::record::{Line, Output, in_order};
use crate::run::Account;
use crate::run::health::{Observer, Phase, RoundStats};
use crate::state::checkpoint::{CheckpointWriter, Header, State};

pub(super) const RELEASE: &str = env!("CARGO_PKG_VERSION");
/// The longest wait for a delivery, after which the lease and the checkpoints are looked at.
const LOOK_AROUND: Duration = Duration::from_millis(50);
/// A quiet run commits this often all the same, to learn that it has been fenced.
const LONGEST_QUIET: Duration = Duration::from_secs(5);
const CHECKPOINTS_KEPT: usize = 2;

pub(super) enum Delivery {
    Manifest(Manifest),
    /// Of the tick with this number.
    Output(u64, Vec<Output>, RoundStats),
    Checkpoint(u64, Snapshot),
    /// Recovery goes on without some input, so it will not give the output that was committed.
    Inexact,
    Stopped,
}

pub(super) struct Committer {
    plan: Arc<Plan>,
    outlet: Box<dyn Outlet>,
    durable: Option<(Arc<State>, CheckpointWriter)>,
    account: Account,
    observer: Observer,
    /// As it will be after the next commit.
    progress: Progress,
    /// The digests of the committed ticks that are run again; `None` if they cannot be compared.
    expected: Option<HashMap<u64, String>>,
    /// The ticks up to this were committed by an earlier run.
    resumed_after: u64,
    /// The last manifest that was written, and the last that was committed.
    logged: u64,
    committed: u64,
    /// Whether a manifest or output waits for a commit.
    has_news: bool,
    last_commit: Instant,
    /// The ledger positions of the checkpoints that are being written.
    positions: VecDeque<u64>,
}

/// What the ledger said at the start.
#[derive(Default)]
pub(super) struct Resumed {
    pub progress: Progress,
    pub digests: Option<HashMap<u64, String>>,
    pub last_manifest: u64,
}

impl Committer {
    pub fn new(
        plan: &Arc<Plan>,
        outlet: Box<dyn Outlet>,
        durable: Option<(Arc<State>, CheckpointWriter)>,
        account: Account,
        observer: Observer,
        resumed: Resumed,
    ) -> Self {
        let Resumed { progress, digests, last_manifest } = resumed;
        Self {
            plan: Arc::clone(plan),
            resumed_after: progress.done_through,
            progress: Progress { release: RELEASE.to_owned(), digests: Vec::new(), ..progress },
            expected: digests,
            logged: last_manifest,
            committed: last_manifest,
            has_news: false,
            last_commit: Instant::now(),
            positions: VecDeque::new(),
            outlet,
            durable,
            account,
            observer,
        }
    }

    pub fn run(mut self, deliveries: &Receiver<Delivery>) -> Result<Account> {
        loop {
            let first = match deliveries.recv_timeout(LOOK_AROUND) {
                Err(RecvTimeoutError::Disconnected) => return Err(Error::Abandoned),
                first => first.ok(),
            };
            self.durable.iter().try_for_each(|(state, _)| state.check_not_fenced())?;
            // What has queued up goes into one commit, but no more than a tick's output and the next manifest.
            for delivery in first.into_iter().chain(deliveries.try_iter()).take(3) {
                match delivery {
                    Delivery::Manifest(manifest) => self.log(manifest)?,
                    Delivery::Output(number, outputs, stats) => self.write(number, &outputs, stats)?,
                    Delivery::Checkpoint(number, snapshot) => self.save(number, snapshot)?,
                    Delivery::Inexact => self.expected = None,
                    Delivery::Stopped => return self.stop(),
                }
            }
            self.adopt_checkpoints(false)?;
            if self.has_news || self.last_commit.elapsed() > LONGEST_QUIET {
                self.commit()?;
            }
            self.observer.committed(&self.account.counts, || self.outlet.lengths());
        }
    }

    fn log(&mut self, manifest: Manifest) -> Result<()> {
        (self.logged, self.has_news) = (manifest.number, true);
        self.outlet.log(Entry::Manifest(manifest))?;
        faults::crash_at("manifest-sent");
        Ok(())
    }

    fn write(&mut self, number: u64, outputs: &[Output], stats: RoundStats) -> Result<()> {
        outputs.iter().for_each(|output| self.account.counts.add(&output.counts));
        let lines = in_order(outputs);
        self.observer.observe(stats, outputs, &lines, &mut self.account.counts);
        let digest = (!lines.is_empty()).then(|| digest(&lines));
        if number <= self.resumed_after {
            return match &self.expected {
                Some(expected) if expected.get(&number) != digest.as_ref() => Err(Error::Failed(format!(
                    "tick {number} gives other output now than was committed for it, so its input or the program has \
                     changed; put back what was there, and stop that run with SIGTERM before you change anything"
                ))),
                _ => Ok(()),
            };
        }
        if let Some(digest) = digest {
            if self.committed < number {
                self.commit()?;
            }
            self.outlet.write(&lines, &mut self.account)?;
            faults::crash_at("output-sent");
            self.progress.digests.push((number, digest));
            self.has_news = true;
        }
        self.progress.done_through = number;
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        let has_output = !self.progress.digests.is_empty();
        self.outlet.commit(self.progress.clone())?;
        faults::crash_at(if has_output { "output-committed" } else { "manifest-committed" });
        self.progress.digests.clear();
        (self.committed, self.has_news, self.last_commit) = (self.logged, false, Instant::now());
        Ok(())
    }

    fn save(&mut self, number: u64, Snapshot { run_state, changes }: Snapshot) -> Result<()> {
        // Recovery refuses a checkpoint beside an empty ledger, so the first must not overtake its manifest.
        if self.committed < number {
            self.commit()?;
        }
        let Some((_, checkpoint_writer)) = &mut self.durable else { return Ok(()) };
        self.account.checkpoints += 1;
        self.positions.push_back(self.outlet.ledger_position()?);
        checkpoint_writer.save(number, Header::new(&self.plan, run_state, &self.account.counts), changes, Vec::new())
    }

    /// A checkpoint counts once a committed progress record points to it. Only then does the one before last go.
    fn adopt_checkpoints(&mut self, wait: bool) -> Result<()> {
        while let Some(id) =
            self.durable.as_mut().map(|(_, checkpoint_writer)| checkpoint_writer.saved(wait)).transpose()?.flatten()
        {
            let ledger_position = self.positions.pop_front().unwrap_or(0);
            self.progress.checkpoints.insert(0, Pointer { id, ledger_position });
            self.progress.checkpoints.truncate(CHECKPOINTS_KEPT);
            self.commit()?;
            faults::crash_at("pointer-committed");
            let kept = &self.progress.checkpoints;
            self.durable.iter().try_for_each(|(_, checkpoint_writer)| {
                checkpoint_writer.prune(kept.iter().map(|it| it.id.clone()).collect())
            })?;
            if let Some(oldest) = kept.get(CHECKPOINTS_KEPT - 1) {
                self.outlet.forget_before(oldest.ledger_position)?;
            }
            self.outlet.summarize(&self.account.counts)?;
        }
        Ok(())
    }

    fn stop(mut self) -> Result<Account> {
        self.commit()?;
        self.adopt_checkpoints(true)?;
        self.outlet.summarize(&self.account.counts)?;
        self.account.diagnoses =
            self.observer.conclude(Phase::Stopped, &self.account.counts, &self.outlet.lengths())?;
        self.outlet.close();
        Ok(self.account)
    }
}

fn digest(lines: &[Line<'_>]) -> String {
    let mut hasher = blake3::Hasher::new();
    // The hash is much faster on long input than on single lines.
    let mut buffered = std::io::BufWriter::with_capacity(1 << 16, &mut hasher);
    lines.iter().for_each(|line| drop(std::io::Write::write_all(&mut buffered, line.text)));
    drop(buffered);
    hasher.finalize().to_hex()[..32].to_owned()
}
