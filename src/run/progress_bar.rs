//! A replay's progress bar on standard error. It is drawn only on a terminal, and is cleared when it is dropped.

use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::base::log;
use crate::base::text::grouped;
use crate::io::sources::Prefetcher;
use crate::record::Counts;

/// A shorter replay shows no bar.
const SHOWN_AFTER: Duration = Duration::from_millis(700);

pub(super) struct ProgressBar {
    bar: indicatif::ProgressBar,
    prefetcher: Arc<Prefetcher>,
}

impl ProgressBar {
    pub fn new(prefetcher: Arc<Prefetcher>) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {msg}, {eta} left");
        let bar = indicatif::ProgressBar::hidden().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        Self { bar: bar.with_finish(ProgressFinish::AndClear), prefetcher }
    }

    pub fn update(&self, counts: &Counts) {
        if self.bar.elapsed() < SHOWN_AFTER || log::is_json() {
            return;
        }
        if self.bar.length().is_none() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        let (read, size) = self.prefetcher.progress();
        self.bar.set_length(size);
        self.bar.set_position(read);
        self.bar.set_message(format!("{} read, {} emitted", grouped(counts.read()), grouped(counts.emitted())));
    }

    /// Keeps the bar out of the way of output to the same terminal.
    pub fn hide_during<T>(&self, work: impl FnOnce() -> T) -> T {
        self.bar.suspend(work)
    }
}
