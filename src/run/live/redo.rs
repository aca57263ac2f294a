//! Recovery: takes the very records that the manifests after the checkpoint name, so that those ticks can run again.

use std::collections::BTreeMap;

use corrflow_dataflows::MINUS_INFINITY;
use corrflow_dataflows::runtime::{PartitionId, ProgressMark};

use super::reader::{LiveReader, POLL};
use crate::base::error::{Error, Result};
use crate::base::signals;
use crate::cluster::{Channel, WorkerGroup};
use crate::engine::input::Slice;
use crate::io::sources::LossReason;
use crate::run::committer::Message;
use crate::run::worker::Worker;
use crate::state::commit_log::{Advance, Gap, Manifest};

/// Records that were taken again, and the marks for them that a manifest of format 1 lacks.
type Records = (Vec<Slice>, Vec<ProgressMark>);

pub(super) struct Redo {
    /// Only the leader has any.
    manifests: std::vec::IntoIter<Manifest>,
    announcements: Channel<Option<Manifest>>,
    losses: Channel<bool>,
    /// The partitions whose records are gone, each with the position from which they are.
    lost_from: BTreeMap<PartitionId, u64>,
}

impl Redo {
    pub fn new(manifests: Vec<Manifest>, group: &mut WorkerGroup<'_>) -> Self {
        let (announcements, losses) = (group.channel(), group.channel());
        Self { manifests: manifests.into_iter(), announcements, losses, lost_from: BTreeMap::new() }
    }

    /// The next manifest, with this worker's records for it.
    pub fn next_tick(
        &mut self,
        worker: &mut Worker,
        reader: &mut LiveReader,
        group: &mut WorkerGroup<'_>,
    ) -> Result<Option<(Manifest, Records)>> {
        let Some(manifest) = self.announcements.announce(group, self.manifests.next()) else {
            return self.report_losses(worker, reader).map(|()| None);
        };
        reader.apply_partition_changes(worker, group, &manifest)?;
        let (mut slices, mut marks) = (Vec::new(), Vec::new());
        for advance @ Advance { id, position, .. } in manifest.advances_without_gaps() {
            reader.identify_file(&mut worker.run_state, &manifest, advance)?;
            let Some(from) = reader.partitions.get(id).map(|it| it.backlog.cursor.position) else { continue };
            if !self.lost_from.contains_key(id) {
                match take_again(reader, group, &manifest, advance)? {
                    Ok((own_slices, own_marks)) => {
                        slices.extend(own_slices);
                        marks.extend(own_marks);
                    }
                    Err(loss) => {
                        let (source, partition) = (&worker.plan.sources[id.source as usize].name, id.partition);
                        reader.require_consent(&format!(
                            "recovery needs the records of source `{source}`, partition {partition}, before position \
                             {position} again, but {loss}"
                        ))?;
                        self.lost_from.insert(*id, from);
                    }
                }
            }
            reader.read_until(*id, None);
            reader.partitions.entry(*id).and_modify(|it| it.backlog.cursor.position = *position);
        }
        if self.losses.share(group, !self.lost_from.is_empty()).contains(&true) {
            worker.send(Message::InputMissing)?;
        }
        Ok(Some((manifest, (slices, worker.engine.share_marks(group, marks)))))
    }

    /// Has the first new tick record a gap for each partition whose records were gone.
    fn report_losses(&mut self, worker: &mut Worker, reader: &mut LiveReader) -> Result<()> {
        for (id, from) in std::mem::take(&mut self.lost_from) {
            let position = reader.partitions[&id].backlog.cursor.position;
            let log = worker.run_state.partition(id).log.clone();
            reader.gaps.push(Gap { id, reason: LossReason::Recovery, from, to: Some(position), log, position });
            reader.seek(worker, id, position)?;
        }
        Ok(())
    }
}

/// The records of an advance, or else why they are not all there.
fn take_again(
    reader: &mut LiveReader,
    group: &mut WorkerGroup<'_>,
    manifest: &Manifest,
    advance: &Advance,
) -> Result<Result<Records, String>> {
    let (id, mut wanted, mut slices, mut marks) = (advance.id, advance.records as usize, Vec::new(), Vec::new());
    reader.read_until(id, Some(advance.position));
    while let Some(partition) = reader.partitions.get_mut(&id) {
        let count = partition.backlog.len().min(wanted);
        if partition.backlog.cursor.position > advance.position {
            return Ok(Err("the log holds other records there now".to_owned()));
        } else if wanted == 0 {
            break;
        } else if count > 0 {
            let newest = partition.take(count, manifest.clock, &mut slices);
            let mark = ProgressMark { tick: manifest.clock - 1, id, newest, alive_at: MINUS_INFINITY, ended: false };
            marks.extend((!manifest.has_watermarks).then_some(mark));
            wanted -= count;
        } else if let Some(loss) = reader.fill(id, manifest.clock)? {
            return Ok(Err(loss.message));
        } else if let Some(partition) = reader.partitions.get(&id).filter(|it| it.backlog.len() == 0) {
            if !partition.progress.behind {
                return Ok(Err("the log ends before them".to_owned()));
            } else if signals::stop_requested() {
                return Err(Error::failed("stopped while recovering; the same command starts that again"));
            }
            group.worker.step_or_park(Some(POLL));
        }
    }
    Ok(Ok((slices, marks)))
}
