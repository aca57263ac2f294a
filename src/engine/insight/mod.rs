//! Insights: what the correlations about one entity come to, and feedback from the consumers that act on them.
//!
//! All correlations about an entity are emitted by one worker, and an insight's id names that worker's shard. So
//! insights need no exchange between workers, and feedback finds its insight by the id alone.

mod burst;
mod bursts;
mod feedback;
mod history;
mod members;
mod template;

use std::rc::Rc;
use std::sync::Arc;

use corrflow_dataflows::Duration;
use corrflow_dataflows::runtime::{Placement, Store, Timeline};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::flows::Emitted;
use super::forward::ForwardedRecord;
use crate::base::error::{Error, Result};
use crate::plan::Plan;
use crate::record::{Output, Stream, shard_of_insight, sortable};
use burst::Revision;
use bursts::Bursts;
use feedback::FeedbackTracker;

/// One worker's insights.
pub(crate) struct Insights {
    /// One for each `[insights.NAME]` table.
    pub bursts: Vec<Bursts>,
    /// `None` without `[feedback]`.
    pub feedback: Option<FeedbackTracker>,
}

impl Insights {
    /// If they are `durable`, they keep track of what the next checkpoint has to store.
    pub fn new(plan: &Arc<Plan>, durable: bool) -> Self {
        Self {
            bursts: (0..plan.insights.len()).map(|index| Bursts::new(plan, index, durable)).collect(),
            feedback: plan.feedback().map(|(source, retain)| FeedbackTracker::new(plan, source, retain, durable)),
        }
    }

    /// Runs the ticks of the timelines. Feedback from a later tick is kept until that has ended.
    pub fn run(
        &mut self,
        emitted: &[Emitted],
        feedback: Vec<ForwardedRecord>,
        timelines: &[Rc<Timeline>],
        tick: Duration,
        output: &mut Output,
    ) {
        if let Some((tracker, timeline)) = self.feedback.as_mut().zip(timelines.first()) {
            let is_open = |id: &str| self.bursts.iter().any(|bursts| bursts.is_open(id));
            tracker.end_those_reset(is_open, tick.clock_of(timeline.ticks().start));
        }
        let mut revisions: Vec<_> = self.bursts.iter_mut().flat_map(|it| it.run(emitted, timelines, tick)).collect();
        revisions.sort_by_key(|revision| revision.tick);
        for Revision { tick, insight, opened, record, .. } in &revisions {
            output.counts.insights[*insight][record.status as usize] += 1;
            let order = [record.insight.as_bytes(), b"\0", &sortable(*opened), record.id.as_bytes()];
            output.lines.push(*tick, Stream::Insight, &order, Some(record.subject.entity.as_bytes()), record);
        }
        if let Some((tracker, timeline)) = self.feedback.as_mut().zip(timelines.first()) {
            tracker.run(revisions, feedback, timeline.ticks(), tick, output);
        }
    }
}

/// Checkpoints store insights as rows of JSON, each under its insight's id. `None` deletes the row.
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

/// Whether the insight with this id belongs to `worker`.
fn owns(id: &str, placement: &Placement, worker: usize) -> bool {
    shard_of_insight(id).is_some_and(|shard| placement.worker(shard) == worker)
}
