//! Sinks take a run's output. They know nothing of ticks, manifests or checkpoints.
//!
//! The committer writes each round's records to every sink. Before it records that output as done, it syncs the sinks
//! and stores their positions, and a restart opens them at those positions. A sink whose writes are not part of the
//! ledger's transaction is therefore given the records after its position again, identical and in the same order.

mod existing;
mod folder;
mod lock;
mod out_file;
mod stdout;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use existing::{DESCRIPTIONS, REPORT, UNFINISHED};
pub(crate) use folder::Folder;
pub(crate) use lock::FolderLock;
pub(crate) use table::Table;

use crate::base::error::Result;
use crate::plan::Plan;
use crate::record::{Counts, Encoding, Line};
use stdout::Stdout;

/// How far sinks have written, under names that each sink chooses. A folder gives the length of each file.
pub(crate) type Positions = BTreeMap<String, u64>;

/// The slow half of a sync, which another thread may finish while the sink takes more output.
pub(crate) type PendingSync = Box<dyn FnOnce() -> Result<()> + Send>;

pub(crate) trait Sink: Send {
    /// The form in which it wants correlations, if JSON will not do.
    fn encoding(&self) -> Option<Encoding> {
        None
    }

    /// Takes the records of one round, in their final order.
    fn write(&mut self, lines: &[Line<'_>]) -> Result<()>;

    /// Lets readers see all that was written. A live run asks for that at every tick, and a replay now and then.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Makes all that was written durable, at the latest when the returned work has been done.
    fn sync(&mut self) -> Result<Option<PendingSync>> {
        Ok(None)
    }

    /// How far it has written.
    fn positions(&self) -> Positions {
        Positions::new()
    }

    /// Removes whatever an earlier run wrote beyond its positions, when this run will not write that again.
    fn truncate(&mut self) -> Result<()> {
        Ok(())
    }

    /// Takes the run's totals, at the end of a replay and at each checkpoint of a live run.
    fn summarize(&mut self, _counts: &Counts) -> Result<()> {
        Ok(())
    }
}

/// Where the command line sends the output. The run already has the sole right to write there.
pub(crate) enum Destination {
    Folder(FolderLock),
    /// Opened together with the ledger, whose producer it shares.
    Topics(Box<dyn Sink>),
    /// A command's own.
    Given(Box<dyn Sink>),
    Stdout,
    Nowhere,
}

/// All the sinks of a run.
pub(crate) struct Sinks {
    all: Vec<Box<dyn Sink>>,
    /// Whether the `dlq` records go nowhere although someone reads the output, who must then be told of them.
    pub drops_dlq: bool,
}

impl Sinks {
    /// `positions` are those that the last commit stored. A new kind of sink is added to `all` here.
    pub fn open(plan: &Arc<Plan>, destination: Destination, positions: &Positions) -> Result<Self> {
        let drops_dlq = matches!(destination, Destination::Stdout);
        let mut all: Vec<Box<dyn Sink>> = Vec::new();
        match destination {
            Destination::Folder(lock) => all.push(Box::new(Folder::open(lock, plan, positions)?)),
            Destination::Topics(sink) | Destination::Given(sink) => all.push(sink),
            Destination::Stdout => all.push(Box::new(Stdout::new(plan))),
            Destination::Nowhere => {}
        }
        Ok(Self { all, drops_dlq })
    }

    /// A line has room for one encoding beside its JSON.
    pub fn encoding(&self) -> Option<Encoding> {
        self.all.iter().find_map(|sink| sink.encoding())
    }

    pub fn write(&mut self, lines: &[Line<'_>]) -> Result<()> {
        self.all.iter_mut().try_for_each(|sink| sink.write(lines))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.all.iter_mut().try_for_each(|sink| sink.flush())
    }

    pub fn sync(&mut self) -> Result<PendingSync> {
        let pending = self.all.iter_mut().map(|sink| sink.sync()).collect::<Result<Vec<_>>>()?;
        Ok(Box::new(|| pending.into_iter().flatten().try_for_each(|finish| finish())))
    }

    pub fn positions(&self) -> Positions {
        self.all.iter().flat_map(|sink| sink.positions()).collect()
    }

    pub fn truncate(&mut self) -> Result<()> {
        self.all.iter_mut().try_for_each(|sink| sink.truncate())
    }

    pub fn summarize(&mut self, counts: &Counts) -> Result<()> {
        self.all.iter_mut().try_for_each(|sink| sink.summarize(counts))
    }
}
