//! Recovery: runs the ticks after the checkpoint again, with the very records that their manifests name.

use std::collections::BTreeMap;

use corrflow_dataflows::MINUS_INFINITY;
use corrflow_dataflows::runtime::{PartitionId, ProgressMark};

use super::committer::Delivery;
use super::manifest::{Gap, Loss, Manifest, Move};
use super::worker::{POLL, Runner};
use crate::base::error::{Error, Result};
use crate::base::signals;
use crate::cluster::WorkerGroup;
use crate::engine::input::Slice;

impl Runner<'_> {
    pub fn redo(&mut self, group: &mut WorkerGroup<'_>) -> Result<()> {
        let mut manifests =
            self.leader.as_mut().map(|it| std::mem::take(&mut it.manifests)).unwrap_or_default().into_iter();
        let (mut announcements, mut damage) = (group.channel(), group.channel());
        // The partitions whose records are gone, and from where.
        let mut broken = BTreeMap::new();
        while let Some(manifest) = announcements.announce(group, manifests.next()) {
            self.admit(group, &manifest)?;
            let (mut slices, mut marks) = (Vec::new(), Vec::new());
            for moved in manifest.moves_without_gaps() {
                self.identify_file(&manifest, moved)?;
                let Some(from) = self.intake.partitions.get(&moved.id).map(|it| it.backlog.cursor.position) else {
                    continue;
                };
                if !broken.contains_key(&moved.id)
                    && !self.take_again(group, &manifest, moved, &mut slices, &mut marks)?
                {
                    broken.insert(moved.id, from);
                }
                self.intake.read_until(moved.id, None);
                self.intake.partitions.entry(moved.id).and_modify(|it| it.backlog.cursor.position = moved.position);
            }
            if damage.share(group, !broken.is_empty()).contains(&true) {
                self.deliver(Delivery::Inexact)?;
            }
            let marks = self.engine.share_marks(group, marks);
            self.compute(group, &manifest, slices, marks)?;
        }
        broken.into_iter().try_for_each(|(id, from)| self.note_unrecovered(id, from))
    }

    /// Takes the records that a move names. Says whether they were all there; if not, it gives none.
    fn take_again(
        &mut self,
        group: &mut WorkerGroup<'_>,
        manifest: &Manifest,
        moved: &Move,
        slices: &mut Vec<Slice>,
        marks: &mut Vec<ProgressMark>,
    ) -> Result<bool> {
        let (id, mut wanted) = (moved.id, moved.records as usize);
        let (first_slice, first_mark) = (slices.len(), marks.len());
        self.intake.read_until(id, Some(moved.position));
        let loss = loop {
            let partition = &self.intake.partitions[&id];
            let (waiting, position) = (partition.backlog.len(), partition.backlog.cursor.position);
            if position > moved.position {
                break "the log holds other records there now".to_owned();
            } else if wanted == 0 {
                return Ok(true);
            } else if waiting > 0 {
                let newest = self.intake.take_again(id, waiting.min(wanted), manifest.clock, slices);
                let mark =
                    ProgressMark { tick: manifest.clock - 1, id, newest, alive_at: MINUS_INFINITY, ended: false };
                marks.extend((!manifest.has_watermarks).then_some(mark));
                wanted -= waiting.min(wanted);
            } else if let Some(lost) = self.intake.fill(id, manifest.clock)? {
                break lost.message;
            } else if let Some(partition) = self.intake.partitions.get(&id)
                && partition.backlog.len() == 0
            {
                if !partition.headway.behind {
                    break "the log ends before them".to_owned();
                } else if signals::stop_requested() {
                    return Err(Error::failed("stopped while recovering; the same command starts that again"));
                }
                group.worker.step_or_park(Some(POLL));
            }
        };
        let source = &self.job.plan.sources[id.source as usize].name;
        let place =
            format!("the records of source `{source}`, partition {}, before position {}", id.partition, moved.position);
        self.intake.consent(&format!("recovery needs {place} again, but {loss}"))?;
        slices.truncate(first_slice);
        marks.truncate(first_mark);
        Ok(false)
    }

    fn note_unrecovered(&mut self, id: PartitionId, from: u64) -> Result<()> {
        let (position, log) =
            (self.intake.partitions[&id].backlog.cursor.position, self.run_state.partition(id).log.clone());
        self.intake.gaps.push(Gap { id, reason: Loss::Recovery, from, to: Some(position), log, position });
        self.reopen(id, position)
    }
}
