//! The leader's thread that puts a replay's rounds in order and writes them out.

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::Stretch;
use super::worker::Job;
use crate::base::error::Result;
use crate::base::faults;
use crate::base::text::grouped;
use crate::engine::Snapshot;
use crate::io::sinks::{Folder, Lengths, Stdout};
use crate::record::{Counts, Line, Output, in_order};
use crate::run::Account;
use crate::run::health::{Observer, Phase, RoundStats};

/// A shorter replay shows no progress.
const PATIENCE: Duration = Duration::from_millis(700);

pub(super) enum Delivery {
    Round(Vec<Output>, RoundStats),
    Checkpoint(Snapshot),
    /// With the time that the input spanned.
    Finished(corrflow_dataflows::Duration),
}

/// What `--state` adds to a replay.
pub(super) trait Checkpoints: Send {
    fn save(&mut self, snapshot: Snapshot, counts: &Counts, folder: &mut Folder) -> Result<()>;
    /// Tidies up after the checkpoints that are done; with `wait`, after all.
    fn tend(&mut self, wait: bool) -> Result<()>;
    /// Records that the replay has finished, and writes its summary.
    fn seal(&mut self, counts: &Counts, folder: &mut Folder) -> Result<()>;
}

pub(super) enum Destination {
    Folder(Folder),
    Stdout(Stdout),
    Nowhere,
}

impl Destination {
    fn lengths(&self) -> Lengths {
        if let Self::Folder(folder) = self { folder.lengths() } else { Lengths::new() }
    }
}

pub(super) struct Writer {
    pub job: Arc<Job>,
    pub destination: Destination,
    pub checkpoints: Option<Box<dyn Checkpoints>>,
    pub account: Account,
    /// `None` if the replay has finished already.
    pub observer: Option<Observer>,
    pub stretch: Option<Arc<Stretch>>,
}

impl Writer {
    pub fn run(mut self, deliveries: Receiver<Delivery>) -> Result<Account> {
        let (started, bar) = (Instant::now(), progress_bar());
        for delivery in deliveries {
            self.checkpoints.iter_mut().try_for_each(|checkpoints| checkpoints.tend(false))?;
            match delivery {
                Delivery::Round(mut outputs, stats) => {
                    for counts in
                        outputs.iter_mut().filter(|_| self.stretch.is_some()).flat_map(|it| &mut it.counts.scopes)
                    {
                        counts.versions = [0; 4];
                    }
                    outputs.iter().for_each(|output| self.account.counts.add(&output.counts));
                    let mut lines = in_order(&outputs);
                    self.stretch.iter().for_each(|stretch| stretch.select(&mut lines, &mut self.account.counts));
                    bar.suspend(|| self.write(&lines))?;
                    faults::crash_at("after-output");
                    if let Some((pace, began)) = self.job.pace.as_ref().zip(stats.began) {
                        pace.written(stats.records.values().sum(), began);
                    }
                    if let Some(observer) = &mut self.observer {
                        observer.observe(stats, &outputs, &lines, &mut self.account.counts);
                        observer.committed(&self.account.counts, || self.destination.lengths());
                    }
                    if started.elapsed() > PATIENCE && !crate::base::log::is_json() {
                        self.show_progress(&bar);
                    }
                }
                Delivery::Checkpoint(snapshot) => {
                    if let (Some(checkpoints), Destination::Folder(folder)) =
                        (&mut self.checkpoints, &mut self.destination)
                    {
                        checkpoints.save(snapshot, &self.account.counts, folder)?;
                        self.account.checkpoints += 1;
                    }
                }
                Delivery::Finished(span) => {
                    self.account.span = span;
                    self.finish()?;
                }
            }
        }
        self.checkpoints.iter_mut().try_for_each(|checkpoints| checkpoints.tend(true))?;
        self.conclude(Phase::Stopped)?;
        bar.finish_and_clear();
        self.account.notes = self.job.prefetcher.notes(&self.job.plan);
        Ok(self.account)
    }

    /// Does nothing the second time.
    fn conclude(&mut self, phase: Phase) -> Result<()> {
        if let Some(mut observer) = self.observer.take() {
            self.account.diagnoses = observer.conclude(phase, &self.account.counts, &self.destination.lengths())?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.conclude(Phase::Finished)?;
        self.account.is_cut_short = false;
        match (&mut self.destination, &mut self.checkpoints) {
            (Destination::Folder(folder), Some(checkpoints)) => checkpoints.seal(&self.account.counts, folder),
            (Destination::Folder(folder), None) => folder.write_summary(&self.account.counts),
            (Destination::Stdout(_) | Destination::Nowhere, _) => Ok(()),
        }
    }

    fn write(&mut self, lines: &[Line<'_>]) -> Result<()> {
        match &mut self.destination {
            Destination::Folder(folder) => folder.write(lines),
            Destination::Nowhere => Ok(()),
            Destination::Stdout(stdout) => {
                self.account.note_unkept(&self.job.plan, lines);
                stdout.write(lines)
            }
        }
    }

    fn show_progress(&self, bar: &ProgressBar) {
        let (Counts { scopes, .. }, (read, size)) = (&self.account.counts, self.job.prefetcher.progress());
        if bar.length().is_none() {
            bar.set_draw_target(indicatif::ProgressDrawTarget::stderr());
        }
        bar.set_length(size);
        bar.set_position(read);
        let emitted = scopes.iter().map(|scope| scope.emitted()).sum();
        bar.set_message(format!("{} read, {} emitted", grouped(self.account.counts.read()), grouped(emitted)));
    }
}

/// It stays hidden until it is given a length, and for good unless standard error is a terminal.
fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {msg}, {eta} left");
    ProgressBar::hidden().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}
