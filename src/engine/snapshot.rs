//! Saving the workers' state at the end of a round, and taking it up again on any number of workers.

use corrflow_dataflows::runtime::{Horizon, Newest, PartitionId, Store, Watermarks};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::duplicates::owner_of_id;
use super::{Channel, Crew, Engine, Standing};
use crate::error::Result;
use crate::input::Cursor;
use crate::output::{Counts, Output};

/// Whose state something is, by position in the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Owner {
    Source(usize),
    Scope(usize),
}

/// A call to a [`Store`], on its way to the leader.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Change {
    Append(Newest, ByteBuf),
    Expire(Horizon),
    Put(ByteBuf, ByteBuf),
    Delete(ByteBuf),
}

/// A piece of a checkpoint, on its way to all workers. An owner's rows come before its segments.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Stored {
    Row(Owner, ByteBuf, ByteBuf),
    Segment(Owner, ByteBuf),
}

/// All that changed since the last checkpoint.
pub(crate) struct Snapshot {
    pub standing: Standing,
    pub changes: Vec<(Owner, Change)>,
}

/// One worker's part of a snapshot.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Share {
    cursors: Vec<(PartitionId, Cursor)>,
    changes: Vec<(Owner, Change)>,
}

struct Collector<'a>(Owner, &'a mut Vec<(Owner, Change)>);

impl Store for Collector<'_> {
    fn append(&mut self, newest: Newest, segment: Vec<u8>) {
        self.1.push((self.0, Change::Append(newest, segment.into())));
    }

    fn expire(&mut self, horizon: Horizon) {
        self.1.push((self.0, Change::Expire(horizon)));
    }

    fn put(&mut self, key: Vec<u8>, value: Vec<u8>) {
        self.1.push((self.0, Change::Put(key.into(), value.into())));
    }

    fn delete(&mut self, key: Vec<u8>) {
        self.1.push((self.0, Change::Delete(key.into())));
    }
}

impl Engine {
    /// Gathers a snapshot at the leader. `cursors` are those of the partitions that this worker reads.
    /// `standing` supplies all but the cursors and the clocks.
    pub fn save(
        &mut self,
        crew: &mut Crew<'_>,
        cursors: Vec<(PartitionId, Cursor)>,
        standing: &Standing,
    ) -> Result<Option<Snapshot>> {
        let mut changes = Vec::new();
        for (index, source) in self.duplicates.sources.iter_mut().enumerate() {
            if let Some((dedup, horizon)) = source {
                dedup.save(*horizon, &mut Collector(Owner::Source(index), &mut changes));
            }
        }
        for (index, (flow, clock)) in self.flows.iter_mut().zip(&self.watermarks.scopes).enumerate() {
            flow.save(clock.watermark, &mut Collector(Owner::Scope(index), &mut changes))?;
        }
        let Some(shares) = self.shares.gather(crew, Share { cursors, changes }) else { return Ok(None) };
        let mut standing = standing.clone();
        standing.set_clocks(&self.watermarks);
        shares
            .iter()
            .flat_map(|share| &share.cursors)
            .for_each(|(id, cursor)| standing.partition(*id).cursor = *cursor);
        Ok(Some(Snapshot { standing, changes: shares.into_iter().flat_map(|share| share.changes).collect() }))
    }

    /// Takes up a checkpoint, which the leader reads from `batches`, and computes again the findings that it implies.
    pub fn restore(
        &mut self,
        crew: &mut Crew<'_>,
        mut batches: impl Iterator<Item = Result<Vec<Stored>>>,
        begun: bool,
    ) -> Result<()> {
        let mut channel: Channel<Option<Vec<Stored>>> = crew.channel();
        let worker = crew.index();
        while let Some(batch) = channel.announce(crew, batches.next().transpose()?) {
            for stored in batch {
                match stored {
                    Stored::Row(Owner::Scope(scope), key, value) => self.flows[scope].restore_row(&key, &value)?,
                    Stored::Segment(Owner::Scope(scope), segment) => self.flows[scope].restore_segment(&segment),
                    Stored::Segment(Owner::Source(source), segment) => {
                        let owns = |id: &[u8]| owner_of_id(&self.plan.sources[source], id, &self.placement) == worker;
                        self.duplicates.sources[source].iter_mut().for_each(|(dedup, _)| dedup.restore(&segment, owns));
                    }
                    Stored::Row(Owner::Source(_), ..) => {}
                }
            }
        }
        if begun {
            let Watermarks { tick, next, scopes, .. } = &self.watermarks;
            let resumed =
                self.flows.iter_mut().zip(scopes).map(|(flow, scope)| flow.resume(*tick, next - 1, scope.watermark));
            let timelines: Vec<_> = resumed.collect();
            let mut output = Output { lines: Default::default(), counts: Counts::new(&self.plan) };
            self.finish(crew, &timelines, &mut output);
            debug_assert!(output.lines.is_empty(), "every version up to the checkpoint had been emitted");
        }
        Ok(())
    }
}
