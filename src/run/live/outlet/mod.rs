//! Where a live run's output goes, together with the ledger that says how far it is complete.

mod files;
mod ledger;
#[cfg(feature = "kafka")]
mod ownership;
mod preview;
#[cfg(feature = "kafka")]
mod topics;
#[cfg(feature = "kafka")]
mod trimmer;

pub(super) use files::Files;
pub(super) use preview::Preview;
#[cfg(feature = "kafka")]
pub(super) use topics::Topics;

use super::manifest::{Entry, Progress};
use crate::base::error::Result;
use crate::io::sinks::Lengths;
use crate::record::{Counts, Line};
use crate::run::Account;

pub(super) trait Outlet: Send {
    /// For messages.
    fn ledger_name(&self) -> String;
    /// The last progress that was committed. It is asked for once, before anything is written.
    fn last_progress(&mut self) -> Result<Option<Progress>>;
    /// The committed entries from this position on, as far as they are kept.
    fn read_from(&mut self, position: u64) -> Result<Vec<Entry>>;
    /// A position that nothing logged from now on lies before.
    fn ledger_position(&mut self) -> Result<u64>;
    fn forget_before(&mut self, position: u64) -> Result<()>;
    /// Adds to the ledger, with the next commit.
    fn log(&mut self, entry: Entry) -> Result<()>;
    /// Adds a tick's output, with the next commit.
    fn write(&mut self, lines: &[Line<'_>], account: &mut Account) -> Result<()>;
    /// Makes all that durable, and `progress` only with it or after it.
    fn commit(&mut self, progress: Progress) -> Result<()>;
    /// Of its files, if it has any.
    fn lengths(&self) -> Lengths {
        Lengths::new()
    }
    fn summarize(&mut self, _counts: &Counts) -> Result<()> {
        Ok(())
    }
    /// Waits for what it does in the background.
    fn close(self: Box<Self>) {}
}
