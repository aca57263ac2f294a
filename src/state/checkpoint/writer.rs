//! The thread that owns the checkpoint database. It reads the loaded checkpoint out to the workers and then writes new
//! ones, so that neither the workers nor the output ever wait for a disk or a bucket.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};

use corrflow_connectors::state::{CheckpointId, Database};
use corrflow_dataflows::runtime::RecordTimes;

use super::header::Header;
use super::keys::{self, Key};
use super::restore::Restored;
use super::schedule::Schedule;
use super::store::{CheckpointRef, CheckpointStore, Loaded};
use crate::base::error::{Error, Result};
use crate::base::faults;
use crate::cluster::Supervisor;
use crate::engine::{ByOwner, StateOwner, StoreOp, StoredPiece};
use crate::io::sinks::PendingSync;
use crate::plan::Plan;

/// A checkpoint goes to the workers in batches of about this size.
const BATCH_BYTES: usize = 4 << 20;
/// With two checkpoints, a damaged one still leaves a way to go on.
const RETAINED: usize = 2;

/// The pieces of the loaded checkpoint, on their way to the workers.
pub(crate) type StoredBatches = Receiver<Result<ByOwner<StoredPiece>>>;

/// A checkpoint that is to be written.
pub(crate) struct NewCheckpoint {
    pub number: u64,
    pub header: Header,
    pub changes: ByOwner<StoreOp>,
    /// See [`CheckpointRef::ledger_position`].
    pub ledger_position: u64,
    /// Makes the output durable first, if the header holds the sinks' positions.
    pub sync: Option<PendingSync>,
}

enum Request {
    Save(Box<NewCheckpoint>),
    Prune(Vec<CheckpointId>),
}

/// The handle of the thread, which ends when this is dropped. The [`Schedule`] keeps at most two saves waiting.
pub(crate) struct CheckpointWriter {
    store: Arc<CheckpointStore>,
    requests: Sender<Request>,
    saved: Receiver<CheckpointRef>,
    pending: usize,
    retained: Vec<CheckpointRef>,
}

impl CheckpointWriter {
    pub fn start(
        supervisor: &mut Supervisor,
        plan: &Arc<Plan>,
        Loaded { retained, mut database, store, .. }: Loaded,
        restored: &Restored,
    ) -> Result<(Self, StoredBatches, Schedule)> {
        restored.dropped.iter().try_for_each(|prefix| database.delete_prefix(prefix))?;
        let ((requests, requested), (report, saved), (batches, stored)) = (channel(), channel(), sync_channel(1));
        let writing = Arc::new(AtomicBool::new(false));
        let schedule = Schedule::new(plan, Arc::clone(&writing));
        let mut copy = WorkingCopy { database, segments: HashMap::new(), next_segment: 0 };
        let store = Arc::new(store);
        let writer = Self { store: Arc::clone(&store), requests, saved, pending: 0, retained };
        supervisor.spawn("checkpoints", move || {
            // The workers must hear of a failure: the mere end of the batches would mean that they have everything.
            if let Err(error) = copy.read_out(&batches) {
                return batches.send(Err(error)).map_err(|_| Error::Abandoned);
            }
            drop(batches);
            requested.into_iter().try_for_each(|request| match request {
                Request::Prune(keep) => Ok(store.folder.prune(&keep)?),
                Request::Save(checkpoint) => {
                    let saved = copy.save(*checkpoint)?;
                    writing.store(false, Ordering::Release);
                    report.send(saved).map_err(|_| Error::Abandoned)
                }
            })
        })?;
        Ok((writer, stored, schedule))
    }

    /// Fails if another instance has taken the state folder over.
    pub fn check_not_fenced(&self) -> Result<()> {
        self.store.check_not_fenced()
    }

    pub fn save(&mut self, checkpoint: NewCheckpoint) -> Result<()> {
        self.pending += 1;
        self.requests.send(Request::Save(Box::new(checkpoint))).map_err(|_| Error::Abandoned)
    }

    /// Adds the next checkpoint that has become durable to the retained ones, and says whether there was one.
    /// With `wait`, it waits for a checkpoint that is being written.
    pub fn collect_saved(&mut self, wait: bool) -> Result<bool> {
        let saved = match wait && self.pending > 0 {
            true => Some(self.saved.recv().map_err(|_| Error::Abandoned)?),
            false => self.saved.try_recv().ok(),
        };
        let Some(saved) = saved else { return Ok(false) };
        self.pending -= 1;
        self.retained.insert(0, saved);
        self.retained.truncate(RETAINED);
        Ok(true)
    }

    /// The checkpoints that a restart may use, the newest first.
    pub fn retained(&self) -> &[CheckpointRef] {
        &self.retained
    }

    /// The checkpoint that no recovery will go back beyond. Until there are enough, one may go back to the very start.
    pub fn oldest_needed(&self) -> Option<&CheckpointRef> {
        self.retained.get(RETAINED - 1)
    }

    /// Removes all but the retained checkpoints. One that is still being written would go too, so then it does nothing.
    pub fn prune(&self) -> Result<()> {
        if self.pending > 0 {
            return Ok(());
        }
        let keep = self.retained.iter().map(|checkpoint| checkpoint.id.clone()).collect();
        self.requests.send(Request::Prune(keep)).map_err(|_| Error::Abandoned)
    }
}

/// The database that the next checkpoint is made from, with an index of its segments so that they can expire.
struct WorkingCopy {
    database: Database,
    segments: HashMap<StateOwner, Vec<(u64, RecordTimes)>>,
    next_segment: u64,
}

impl WorkingCopy {
    fn read_out(&mut self, batches: &SyncSender<Result<ByOwner<StoredPiece>>>) -> Result<()> {
        let (mut batch, mut bytes) = (ByOwner::new(), 0);
        for pair in self.database.scan() {
            let (key, value) = pair?;
            bytes += key.len() + value.len();
            let (owner, key) = Key::read(&key).ok_or_else(StateOwner::unknown)?;
            let piece = match key {
                Key::Row(key) => StoredPiece::Row(key.to_vec().into(), value.into_vec().into()),
                Key::Segment(number, newest) => {
                    self.segments.entry(owner.clone()).or_default().push((number, newest));
                    self.next_segment = self.next_segment.max(number + 1);
                    StoredPiece::Segment(value.into_vec().into())
                }
            };
            match batch.last_mut() {
                Some((last, pieces)) if *last == owner => pieces.push(piece),
                _ => batch.push((owner, vec![piece])),
            }
            if bytes >= BATCH_BYTES {
                bytes = 0;
                batches.send(Ok(std::mem::take(&mut batch))).map_err(|_| Error::Abandoned)?;
            }
        }
        batches.send(Ok(batch)).map_err(|_| Error::Abandoned)
    }

    fn save(&mut self, checkpoint: NewCheckpoint) -> Result<CheckpointRef> {
        let NewCheckpoint { number, header, changes, ledger_position, sync } = checkpoint;
        for (owner, own) in changes {
            own.into_iter().try_for_each(|change| self.apply(&owner, change))?;
        }
        if header.replay.as_ref().is_some_and(|replay| replay.sealed) {
            keys::KINDS.into_iter().try_for_each(|kind| self.database.delete_prefix(&[kind]))?;
        }
        sync.map_or(Ok(()), |finish| finish())?;
        faults::crash_at("before-checkpoint");
        let id = self.database.checkpoint(number, &header.to_bytes()?)?;
        faults::crash_at("after-checkpoint");
        Ok(CheckpointRef { id, ledger_position })
    }

    fn apply(&mut self, owner: &StateOwner, change: StoreOp) -> Result<()> {
        let (database, key) = (&mut self.database, |key: Key<'_>| key.write(owner));
        match change {
            StoreOp::Put(row, value) => database.put(&key(Key::Row(&row)), &value)?,
            StoreOp::Delete(row) => database.delete(&key(Key::Row(&row)))?,
            StoreOp::Append(newest, segment) => {
                database.put(&key(Key::Segment(self.next_segment, newest)), &segment)?;
                self.segments.entry(owner.clone()).or_default().push((self.next_segment, newest));
                self.next_segment += 1;
            }
            StoreOp::Expire(horizon) => {
                let segments = self.segments.entry(owner.clone()).or_default();
                for (number, newest) in segments.extract_if(.., |(_, newest)| horizon.has_passed(*newest)) {
                    database.delete(&key(Key::Segment(number, newest)))?;
                }
            }
        }
        Ok(())
    }
}
