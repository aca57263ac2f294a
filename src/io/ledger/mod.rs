//! A ledger is the append-only storage under a live run's commit log: files in the output folder, or a Kafka topic.

mod files;

pub(crate) use files::FileLedger;

use crate::base::error::Result;

/// A sequence of entries that are committed in groups. Positions grow along it, but need not count entries.
pub(crate) trait Ledger: Send {
    /// What messages call it.
    fn name(&self) -> String;
    /// The committed entries from `position` on, as far as they are still kept.
    fn read_from(&mut self, position: u64) -> Result<Vec<Vec<u8>>>;
    /// A position at or before all entries that are appended from now on.
    fn end(&mut self) -> Result<u64>;
    /// Adds an entry to the next commit. It must hold no tab or line break, which compact JSON never does.
    fn append(&mut self, entry: &[u8]) -> Result<()>;
    /// Makes the appended entries durable, all or none.
    fn commit(&mut self) -> Result<()>;
    /// Frees the space of the entries before `position`, now or soon.
    fn trim(&mut self, position: u64) -> Result<()>;
    /// Waits for any work that it does in the background.
    fn close(self: Box<Self>) {}
}
