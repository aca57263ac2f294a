//! Insights: what the correlations about one entity come to, said so that someone can act on it, and who did.
//!
//! All correlations about an entity are emitted by one worker, and an insight's id names that worker's shard. So
//! insights need no exchange, and a report on one finds its way by the id alone.

mod burst;
mod bursts;
mod entry;
mod ledger;
mod members;
mod report;

use std::sync::Arc;

use corrflow_dataflows::Duration;
use corrflow_dataflows::runtime::{Placement, Store, Timeline};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use report::{Report, Word};

use crate::base::error::{Error, Result};
use crate::engine::ForwardedRecord;
use crate::plan::Plan;
use crate::record::{Emitted, Output, Stream, instant};
use bursts::Bursts;
use ledger::Ledger;

/// One worker's insights.
pub(crate) struct Insights {
    plan: Arc<Plan>,
    pub bursts: Vec<Bursts>,
    /// `None` without `[feedback]`.
    pub ledger: Option<Ledger>,
}

impl Insights {
    pub fn new(plan: &Arc<Plan>, durable: bool) -> Self {
        let bursts = (0..plan.insights.len()).map(|index| Bursts::new(plan, index, durable)).collect();
        let ledger = plan.feedback().map(|(source, retain)| Ledger::new(plan, source, retain, durable));
        Self { plan: Arc::clone(plan), bursts, ledger }
    }

    /// Ends the ticks of the timelines. `reports` are sorted, and may be of a later tick.
    pub fn run(
        &mut self,
        emitted: &[Emitted],
        reports: Vec<ForwardedRecord>,
        timelines: &[Timeline],
        tick: Duration,
        output: &mut Output,
    ) {
        if let Some((ledger, timeline)) = self.ledger.as_mut().zip(timelines.first()) {
            ledger.end_orphans(|id| self.bursts.iter().any(|it| it.is_open(id)), tick.clock_of(timeline.ticks().start));
        }
        let mut issued: Vec<_> = self.bursts.iter_mut().flat_map(|it| it.run(emitted, timelines, tick)).collect();
        issued.sort_by_key(|version| version.tick);
        for version in &issued {
            output.counts.insights[version.insight][version.status as usize] += 1;
            let opened = crate::record::sortable(version.opened);
            let order = [self.plan.insights[version.insight].name.as_bytes(), b"\0", &opened, version.id.as_bytes()];
            let write = |out: &mut Vec<u8>| out.extend_from_slice(version.text.as_bytes());
            output.lines.push(version.tick, Stream::Insight, &order, Some(version.entity.as_bytes()), write);
        }
        if let Some((ledger, timeline)) = self.ledger.as_mut().zip(timelines.first()) {
            ledger.run(issued, reports, timeline.ticks(), tick, output);
        }
    }
}

/// The shard that an insight's id starts with.
fn shard_of_id(id: &str) -> Option<u16> {
    let shard = u16::from_str_radix(id.get(..3)?, 16).ok();
    shard.filter(|shard| u32::from(*shard) < corrflow_dataflows::runtime::SHARDS)
}

fn owns(id: &str, placement: &Placement, worker: usize) -> bool {
    shard_of_id(id).is_some_and(|shard| placement.worker(shard) == worker)
}

/// Insights and the ledger are stored as JSON rows, each under its insight's id.
fn save_row(id: String, row: Option<&impl Serialize>, store: &mut dyn Store) -> Result<()> {
    match row {
        Some(row) => store.put(id.into_bytes(), serde_json::to_vec(row).map_err(Error::failed)?),
        None => store.delete(id.into_bytes()),
    }
    Ok(())
}

fn read_row<T: DeserializeOwned>(row: &[u8]) -> Result<T> {
    serde_json::from_slice(row).map_err(|cause| Error::Failed(format!("a stored insight cannot be read: {cause}")))
}
