//! One live tick: writing it down in a manifest, and turning a manifest into a round.
//!
//! A new tick and one that is run again after a crash both go through [`apply`], so they cannot differ.

use std::sync::Arc;

use corrflow_dataflows::runtime::{Idleness, ProgressMark, RelayedWatermark, Watermarks};
use corrflow_dataflows::{MINUS_INFINITY, Time};
use serde::{Deserialize, Serialize};

use super::reader::{FileChanges, LiveReader, PartitionsTaken};
use super::{audit, tables};
use crate::engine::governor::Policy;
use crate::engine::input::{FileChange, Slice};
use crate::engine::{DedupClock, GovernorMode, Round, RunState};
use crate::io::sources::log_names;
use crate::plan::Plan;
use crate::record::publish_watermark;
use crate::run::worker::{Annotate, Cut, Worker};
use crate::state::commit_log::table_edit::TableEdit;
use crate::state::commit_log::{Advance, Gap, Manifest, NewPartition, SourceTick};

/// Ticks in which only time passes are at least this far apart.
const QUIET_TICK: Time = 1_000_000;

/// What the leader has found out or decided since the last tick.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Changes {
    pub added: Vec<NewPartition>,
    pub files: FileChanges,
    pub policy: Option<Policy>,
}

impl Changes {
    /// Whether there is a new partition or a new file.
    pub fn adds_input(&self) -> bool {
        let is_new = |(_, change): &(_, FileChange)| matches!(change, FileChange::Started(_) | FileChange::Added(_));
        !self.added.is_empty() || self.files.iter().any(is_new)
    }
}

/// What one worker has taken for a tick.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Taken {
    pub partitions: PartitionsTaken,
    pub files: FileChanges,
    /// Only the leader has any.
    pub tables: Vec<TableEdit>,
}

/// Puts together what all workers have taken. Each of them makes the same manifest.
pub(super) fn manifest(
    Worker { plan, run_state, .. }: &Worker,
    (number, clock): (u64, Time),
    changes: &Changes,
    gaps: Vec<Gap>,
    taken: &[Taken],
) -> Manifest {
    let mut sources = vec![SourceTick::NO_PARTITIONS; plan.sources.len()];
    let unread = changes.added.iter().map(|added| (added.id.source, SourceTick::UNREAD));
    for (source, tick) in taken.iter().flat_map(|taken| taken.partitions.sources.iter().copied()).chain(unread) {
        sources[source as usize] = sources[source as usize].and(tick);
    }
    let mut advances: Vec<_> = taken.iter().flat_map(|taken| taken.partitions.advances.clone()).collect();
    advances.sort_by_key(|advance| advance.id);
    Manifest {
        number,
        clock,
        pipeline: plan.fingerprint.clone(),
        added: changes.added.clone(),
        gaps,
        advances,
        sources: sources
            .into_iter()
            .enumerate()
            .filter(|(source, _)| run_state.is_read(*source))
            .map(|it| it.1)
            .collect(),
        policy: changes.policy.clone(),
        has_watermarks: true,
        files: taken.iter().flat_map(|taken| &taken.files).chain(&changes.files).cloned().collect(),
        tables: taken[0].tables.clone(),
        rules_read: (plan.rules_read != run_state.rules_read).then(|| plan.rules_read.clone()),
        shares_tables: true,
    }
}

/// Whether a tick has input or, now and then, moves a position or a watermark without any.
pub(super) fn is_worthwhile(worker: &Worker, manifest: &Manifest, taken: &[Taken], is_last: bool) -> bool {
    let before = &worker.engine.watermarks;
    let moves_a_watermark = || {
        let mut after = before.clone();
        let marks = set_clocks(&worker.plan, &worker.run_state, &mut after, manifest);
        after.advance(&marks, manifest.clock);
        before.scopes.iter().zip(after.scopes.iter()).any(|(before, after)| before.reached != after.reached)
            || published(&worker.plan, before) != published(&worker.plan, &after)
    };
    let may_be_quiet = is_last || manifest.clock - before.next >= QUIET_TICK;
    manifest.has_input() || may_be_quiet && (taken.iter().any(|it| it.partitions.has_moved) || moves_a_watermark())
}

/// Brings the worker's state up to a manifest, and gives the round to compute. `marks` are those that it does not hold.
pub(super) fn apply(
    worker: &mut Worker,
    reader: &mut LiveReader,
    manifest: Manifest,
    mut slices: Vec<Slice>,
    mut marks: Vec<ProgressMark>,
) -> Cut {
    let plan = Arc::clone(&worker.plan);
    let published_before = published(&plan, &worker.engine.watermarks);
    marks.extend(set_clocks(&plan, &worker.run_state, &mut worker.engine.watermarks, &manifest));
    for (source, tick) in source_ticks(&worker.run_state, &manifest) {
        let read_until = &mut worker.run_state.sources[source].read_until;
        *read_until = tick.read_until.max(*read_until);
    }
    for advance in manifest.advances_without_gaps() {
        reader.partitions.entry(advance.id).and_modify(|partition| partition.logged = advance.position);
    }
    reader.apply_file_changes(&mut worker.run_state, &manifest);
    // Rotation may remove a closed file at any time, so recovery must soon cease to need it.
    if manifest.files.iter().any(|(_, change)| matches!(change, FileChange::Closed { .. })) {
        worker.schedule.iter_mut().for_each(|schedule| schedule.bring_forward());
    }
    tables::apply_edits(&plan, &mut worker.run_state, reader, &manifest, &mut slices);
    if let Some(rules) = &manifest.rules_read {
        worker.run_state.rules_read.clone_from(rules);
        worker.engine.set_rules_read(rules);
    }
    worker.follow_format_1(!manifest.has_watermarks);

    let Manifest { clock, gaps, policy, .. } = manifest;
    let dedup_clock = DedupClock::Sources(worker.run_state.sources.iter().map(|source| source.read_until).collect());
    let governor_mode = GovernorMode::Live(policy, gaps.iter().map(|gap| (gap.id, gap.reason.cause())).collect());
    let uses = if gaps.is_empty() { Vec::new() } else { worker.run_state.uses.clone() };
    let annotate: Annotate = match worker.is_leader() {
        false => Box::new(|_, _| {}),
        true => Box::new(move |engine, output| {
            gaps.iter().for_each(|gap| audit::write_gap(&plan, &uses, gap, clock, &mut output.lines));
            let changed = published(&plan, &engine.watermarks).into_iter().filter(|it| !published_before.contains(it));
            changed.for_each(|(source, it)| publish_watermark(&plan, source, clock - 1, it, &mut output.lines));
        }),
    };
    let names = worker.is_leader().then(|| log_names::names(&worker.run_state));
    Cut { round: Round { slices, marks, until: clock, dedup_clock }, governor_mode, annotate, began: None, names }
}

/// Each source that writes a canonical topic, with the watermarks that it passes on there.
fn published(plan: &Plan, clocks: &Watermarks) -> Vec<(u32, [RelayedWatermark; 2])> {
    let sources = (0..).zip(&plan.sources).filter(|(_, source)| !source.published().is_empty());
    sources.map(|(index, _)| (index, clocks.sources[index as usize].relay(clocks.next))).collect()
}

/// What the manifest says of each source that is read, with the source's position.
fn source_ticks(run_state: &RunState, manifest: &Manifest) -> Vec<(usize, SourceTick)> {
    let read = (0..run_state.sources.len()).filter(|source| run_state.is_read(*source));
    read.zip(manifest.sources.iter().copied()).collect()
}

/// Sets the clocks to the manifest's tick, and gives the marks that carry what it says of watermarks and silence.
fn set_clocks(plan: &Plan, run_state: &RunState, clocks: &mut Watermarks, manifest: &Manifest) -> Vec<ProgressMark> {
    clocks.next = manifest.clock - 1;
    for (source, tick) in source_ticks(run_state, manifest) {
        let (clock, source) = (&mut clocks.sources[source], &plan.sources[source]);
        (clock.declared_idle, clock.declared_settled) = (tick.declared_idle, tick.declared_settled);
        let as_in_format_1 = |it| Idleness { idle_timeout: it, max_silence: it, of_whole_source: true };
        clock.idleness =
            if manifest.has_watermarks { source.idleness } else { source.idle_timeout().map(as_in_format_1) };
    }
    let mark = |&Advance { id, alive_at, newest, .. }: &Advance| ProgressMark {
        tick: clocks.next,
        id,
        newest: newest.unwrap_or(MINUS_INFINITY),
        alive_at,
        ended: false,
    };
    manifest.advances.iter().map(mark).collect()
}
