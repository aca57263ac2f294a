//! The thread that owns the database. It reads the checkpoint out to the workers, then writes new ones, so that
//! neither the workers nor the output ever wait for a disk or a bucket.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};

use corrflow_connectors::state::{CheckpointId, Database};
use corrflow_dataflows::runtime::RecordTimes;

use super::keys::{self, Key};
use super::{Carried, Header, Recovery, Schedule, State};
use crate::base::error::{Error, Result};
use crate::base::faults;
use crate::cluster::Supervisor;
use crate::engine::{StateOwner, StoreOp, StoredPiece};
use crate::plan::Plan;

/// A checkpoint goes to the workers in batches of about this size.
const BATCH_BYTES: usize = 4 << 20;

enum Request {
    /// The files are synced first, as the header counts on their lengths.
    Save {
        number: u64,
        header: Box<Header>,
        changes: Vec<(StateOwner, StoreOp)>,
        files: Vec<File>,
    },
    Prune(Vec<CheckpointId>),
}

/// The way to the thread, which ends when this is dropped. [`Schedule`] keeps at most two saves waiting.
pub(crate) struct CheckpointWriter {
    requests: Sender<Request>,
    saved: Receiver<CheckpointId>,
    pending: usize,
}

impl CheckpointWriter {
    pub fn start(
        supervisor: &mut Supervisor,
        plan: &Arc<Plan>,
        state: &Arc<State>,
        mut database: Database,
        carried: &Carried,
    ) -> Result<(Self, Recovery, Schedule)> {
        carried.dropped.iter().try_for_each(|prefix| database.delete_prefix(prefix))?;
        let ((requests, requested), (report, saved), (batches, recovery)) = (channel(), channel(), sync_channel(1));
        let writing = Arc::new(AtomicBool::new(false));
        let schedule = Schedule::new(plan, Arc::clone(&writing));
        let mut archive = Archive { plan: Arc::clone(plan), database, segments: HashMap::new(), next_segment: 0 };
        let state = Arc::clone(state);
        supervisor.spawn("checkpoint_writer", move || {
            // The workers must hear of a failure: the mere end of the batches would mean that they have everything.
            if let Err(error) = archive.read_out(&batches) {
                return batches.send(Err(error)).map_or(Err(Error::Abandoned), |()| Ok(()));
            }
            drop(batches);
            requested.into_iter().try_for_each(|request| match request {
                Request::Prune(keep) => Ok(state.folder.prune(&keep)?),
                Request::Save { number, header, changes, files } => {
                    let id = archive.save(number, &header, changes, &files)?;
                    writing.store(false, Ordering::Release);
                    report.send(id).map_err(|_| Error::Abandoned)
                }
            })
        })?;
        Ok((Self { requests, saved, pending: 0 }, Box::new(recovery.into_iter()), schedule))
    }

    pub fn save(
        &mut self,
        number: u64,
        header: Header,
        changes: Vec<(StateOwner, StoreOp)>,
        files: Vec<File>,
    ) -> Result<()> {
        self.pending += 1;
        self.requests
            .send(Request::Save { number, header: header.into(), changes, files })
            .map_err(|_| Error::Abandoned)
    }

    /// The next checkpoint that has become durable. With `wait`, it is `None` only if none is being written.
    pub fn saved(&mut self, wait: bool) -> Result<Option<CheckpointId>> {
        let saved = match wait && self.pending > 0 {
            true => Some(self.saved.recv().map_err(|_| Error::Abandoned)?),
            false => self.saved.try_recv().ok(),
        };
        self.pending -= usize::from(saved.is_some());
        Ok(saved)
    }

    /// Removes all checkpoints but these. A checkpoint that is still being written would go too, so this waits for a
    /// later call if there is one.
    pub fn prune(&self, keep: Vec<CheckpointId>) -> Result<()> {
        if self.pending > 0 {
            return Ok(());
        }
        self.requests.send(Request::Prune(keep)).map_err(|_| Error::Abandoned)
    }
}

struct Archive {
    plan: Arc<Plan>,
    database: Database,
    segments: HashMap<StateOwner, Vec<(u64, RecordTimes)>>,
    next_segment: u64,
}

impl Archive {
    fn read_out(&mut self, batches: &SyncSender<Result<Vec<StoredPiece>>>) -> Result<()> {
        let (mut batch, mut bytes, owners) = (Vec::new(), 0, keys::owners(&self.plan));
        for pair in self.database.scan() {
            let (key, value) = pair?;
            bytes += key.len() + value.len();
            let unknown =
                || Error::failed("the checkpoint holds state that its header does not name; use an earlier one");
            batch.push(match Key::read(&owners, &key).ok_or_else(unknown)? {
                (owner, Key::Row(key)) => StoredPiece::Row(owner, key.to_vec().into(), value.into_vec().into()),
                (owner, Key::Segment(number, newest)) => {
                    self.segments.entry(owner).or_default().push((number, newest));
                    self.next_segment = self.next_segment.max(number + 1);
                    StoredPiece::Segment(owner, value.into_vec().into())
                }
            });
            if bytes >= BATCH_BYTES {
                bytes = 0;
                batches.send(Ok(std::mem::take(&mut batch))).map_err(|_| Error::Abandoned)?;
            }
        }
        batches.send(Ok(batch)).map_err(|_| Error::Abandoned)
    }

    fn save(
        &mut self,
        number: u64,
        header: &Header,
        changes: Vec<(StateOwner, StoreOp)>,
        files: &[File],
    ) -> Result<CheckpointId> {
        changes.into_iter().try_for_each(|(owner, change)| self.apply(owner, change))?;
        if header.replay.as_ref().is_some_and(|replay| replay.sealed) {
            keys::owners(&self.plan).keys().try_for_each(|prefix| self.database.delete_prefix(prefix))?;
        }
        files.iter().try_for_each(File::sync_all).map_err(|cause| Error::writing("the output", &cause))?;
        faults::crash_at("before-checkpoint");
        let id = self.database.checkpoint(number, &header.to_bytes()?)?;
        faults::crash_at("after-checkpoint");
        Ok(id)
    }

    fn apply(&mut self, owner: StateOwner, change: StoreOp) -> Result<()> {
        let (database, key) = (&mut self.database, |key: Key<'_>| key.write(&self.plan, owner));
        match change {
            StoreOp::Put(row, value) => database.put(&key(Key::Row(&row)), &value)?,
            StoreOp::Delete(row) => database.delete(&key(Key::Row(&row)))?,
            StoreOp::Append(newest, segment) => {
                database.put(&key(Key::Segment(self.next_segment, newest)), &segment)?;
                self.segments.entry(owner).or_default().push((self.next_segment, newest));
                self.next_segment += 1;
            }
            StoreOp::Expire(horizon) => {
                let segments = self.segments.entry(owner).or_default();
                for (number, newest) in segments.extract_if(.., |(_, newest)| horizon.has_passed(*newest)) {
                    database.delete(&key(Key::Segment(number, newest)))?;
                }
            }
        }
        Ok(())
    }
}
