//! The leader's thread that puts a replay's rounds in order and writes them out.

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::worker::Job;
use crate::cli::Account;
use crate::engine::Snapshot;
use crate::error::Result;
use crate::output::{Counts, Folder, Line, Output, Stdout, Stream, in_order};
use crate::text::grouped;

/// A shorter replay shows no progress.
const PATIENCE: Duration = Duration::from_millis(700);
/// How many `dlq` records are shown when there is no folder for them.
const UNKEPT_SHOWN: usize = 3;

pub(super) enum Delivery {
    Round(Vec<Output>),
    Checkpoint(Snapshot),
    Finished,
}

pub(super) enum Destination {
    Folder(Folder),
    Stdout(Stdout),
}

pub(super) struct Writer {
    pub job: Arc<Job>,
    pub destination: Destination,
    pub account: Account,
}

impl Writer {
    pub fn run(mut self, deliveries: Receiver<Delivery>) -> Result<Account> {
        let (started, bar) = (Instant::now(), progress_bar());
        for delivery in deliveries {
            match delivery {
                Delivery::Round(outputs) => {
                    outputs.iter().for_each(|output| self.account.counts.add(&output.counts));
                    bar.suspend(|| self.write(&in_order(&outputs)))?;
                    if started.elapsed() > PATIENCE {
                        self.show_progress(&bar);
                    }
                }
                Delivery::Checkpoint(_) => {}
                Delivery::Finished => {
                    if let Destination::Folder(folder) = &self.destination {
                        folder.write_summary(&self.account.counts)?;
                    }
                }
            }
        }
        bar.finish_and_clear();
        self.account.notes = self.job.shelf.notes(&self.job.plan);
        Ok(self.account)
    }

    fn write(&mut self, lines: &[Line<'_>]) -> Result<()> {
        match &mut self.destination {
            Destination::Folder(folder) => folder.write(lines),
            Destination::Stdout(stdout) => {
                let set_aside = lines.iter().filter(|line| !matches!(line.stream, Stream::Correlation(_)));
                let shown = set_aside.take(UNKEPT_SHOWN - self.account.unkept.len()).map(|line| {
                    format!("{}: {}", line.stream.name(&self.job.plan), String::from_utf8_lossy(line.text))
                });
                self.account.unkept.extend(shown.collect::<Vec<_>>());
                stdout.write(lines)
            }
        }
    }

    fn show_progress(&self, bar: &ProgressBar) {
        let (Counts { scopes, .. }, (read, size)) = (&self.account.counts, self.job.shelf.progress());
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
