//! One live tick: taking its records, writing it down in a manifest, and computing it.

use corrflow_dataflows::runtime::{Idleness, PartitionId, ProgressMark, Watermarks};
use corrflow_dataflows::{MINUS_INFINITY, Time};

use super::committer::Delivery;
use super::intake::{Stock, Taken};
use super::manifest::{Added, Gap, Manifest, Move, SourceTick};
use super::partition::Partition;
use super::worker::{Offer, Runner};
use super::{audit, logs};
use crate::base::error::Result;
use crate::cluster::WorkerGroup;
use crate::engine::governor::Lag;
use crate::engine::input::{Cursor, FileChange, Slice};
use crate::engine::{DedupClock, GovernorMode, PartitionProgress, Round};
use crate::plan::Plan;
use crate::record::publish_watermark;
use crate::run::health::{RoundStats, WorkerStats};

/// Ticks in which only time passes are at least this far apart.
const QUIET_TICK: Time = 1_000_000;

impl Runner<'_> {
    /// Cuts the tick that ends at `clock` and runs it, unless it would change nothing. The first offer is the leader's.
    pub fn tick(&mut self, group: &mut WorkerGroup<'_>, offers: &[Offer], clock: Time, is_last: bool) -> Result<()> {
        let (mut slices, added) = (Vec::new(), offers[0].added.clone());
        let gaps: Vec<_> = offers.iter().flat_map(|offer| offer.gaps.clone()).collect();
        // A new partition or file may hold what the others have passed, so its tick takes nothing.
        let is_new = |(_, change): &(_, FileChange)| matches!(change, FileChange::Started(_) | FileChange::Added(_));
        let has_news = !added.is_empty() || offers[0].files.iter().any(is_new);
        let standstill = Stock {
            limits: vec![MINUS_INFINITY; self.run_state.sources.len()],
            is_pressing: false,
            lag: Lag::default(),
        };
        let stocks: Vec<_> = offers.iter().map(|offer| &offer.stock).chain(has_news.then_some(&standstill)).collect();
        let tables = self.take_table_edits(&stocks);
        self.intake.partitions.values_mut().filter(|_| is_last).for_each(Partition::conclude);
        let taken = self.intake.take(&stocks, &self.engine.watermarks, clock, &mut slices);
        let taken = self.takings.share(group, Taken { tables, ..taken });
        let mut sources = vec![SourceTick::NO_PARTITIONS; self.run_state.sources.len()];
        let unread = SourceTick { read_until: MINUS_INFINITY, declared_idle: false, declared_settled: None };
        let newcomers = added.iter().map(|added| (added.id.source, unread));
        for (source, report) in taken.iter().flat_map(|taken| taken.reports.iter().copied()).chain(newcomers) {
            sources[source as usize] = sources[source as usize].and(report);
        }
        let mut moves: Vec<_> = taken.iter().flat_map(|taken| taken.moves.clone()).collect();
        moves.sort_by_key(|it| it.id);
        let pipeline = self.job.plan.fingerprint.clone();
        let manifest = Manifest {
            number: self.number + 1,
            clock,
            pipeline,
            added,
            gaps,
            moves,
            sources,
            policy: offers[0].policy.clone(),
            has_watermarks: true,
            files: taken.iter().flat_map(|taken| &taken.files).chain(&offers[0].files).cloned().collect(),
            tables: taken[0].tables.clone(),
        };
        let has_input = manifest.moves.iter().any(|it| it.records > 0 || it.newest.is_some())
            || !manifest.added.is_empty()
            || !manifest.gaps.is_empty()
            || !manifest.files.is_empty()
            || !manifest.tables.is_empty()
            || manifest.policy.is_some();
        let may_be_quiet = is_last || clock - self.engine.watermarks.next >= QUIET_TICK;
        if !(has_input || may_be_quiet && (taken.iter().any(|it| it.has_moved) || self.time_matters(&manifest))) {
            return Ok(());
        }
        self.deliver(Delivery::Manifest(manifest.clone()))?;
        self.admit(group, &manifest)?;
        self.compute(group, &manifest, slices, Vec::new())
    }

    /// Whether a tick without records would move a watermark.
    fn time_matters(&self, manifest: &Manifest) -> bool {
        let (before, mut after) = (&self.engine.watermarks, self.engine.watermarks.clone());
        let marks = prepare(&self.job.plan, &mut after, manifest);
        after.advance(&marks, manifest.clock);
        let mut published =
            (0..after.sources.len()).filter(|source| !self.job.plan.sources[*source].published().is_empty());
        before.scopes.iter().zip(&after.scopes).any(|(before, after)| before.reached != after.reached)
            || published.any(|it| before.sources[it].relay(before.next) != after.sources[it].relay(after.next))
    }

    /// Starts reading the manifest's new partitions, and moves those with gaps. Neither has records in this tick.
    pub fn admit(&mut self, group: &WorkerGroup<'_>, manifest: &Manifest) -> Result<()> {
        for Added { id, log, position } in &manifest.added {
            let clock = logs::first_clock(log, manifest.clock);
            let partition = PartitionProgress { log: log.clone(), cursor: Cursor::at(*position), clock };
            self.engine.watermarks.sources[id.source as usize].partitions.push(clock);
            if logs::reader(&self.job.plan, *id, log, group.size()) == group.index() {
                self.intake.open(*id, &partition, manifest.clock)?;
            }
            self.run_state.sources[id.source as usize].partitions.push(partition);
        }
        for Gap { id, log, position, .. } in &manifest.gaps {
            self.run_state.partition(*id).log.clone_from(log);
            self.reopen(*id, *position)?;
        }
        Ok(())
    }

    /// Moves a partition, if this worker reads it.
    pub fn reopen(&mut self, id: PartitionId, position: u64) -> Result<()> {
        let Some(partition) = self.intake.partitions.get(&id) else { return Ok(()) };
        let cursor = Cursor {
            position,
            last_time: None,
            first: partition.backlog.cursor.first.filter(|_| position > 0),
            ..partition.backlog.cursor
        };
        let clock = self.engine.watermarks.sources[id.source as usize].partitions[id.partition as usize];
        let progress = PartitionProgress { log: self.run_state.partition(id).log.clone(), cursor, clock };
        self.intake.open(id, &progress, self.engine.watermarks.next)
    }

    /// Runs a tick, for the first time or again. `marks` are those that the manifest does not hold.
    pub fn compute(
        &mut self,
        group: &mut WorkerGroup<'_>,
        manifest: &Manifest,
        mut slices: Vec<Slice>,
        mut marks: Vec<ProgressMark>,
    ) -> Result<()> {
        let plan = &self.job.plan;
        let relays =
            |clocks: &Watermarks| clocks.sources.iter().map(|source| source.relay(clocks.next)).collect::<Vec<_>>();
        let relayed = relays(&self.engine.watermarks);
        marks.extend(prepare(plan, &mut self.engine.watermarks, manifest));
        for (source_state, tick) in self.run_state.sources.iter_mut().zip(&manifest.sources) {
            source_state.read_until = source_state.read_until.max(tick.read_until);
        }
        for moved in manifest.moves_without_gaps() {
            self.intake.partitions.entry(moved.id).and_modify(|partition| partition.logged = moved.position);
        }
        self.apply_file_changes(manifest);
        self.apply_table_edits(manifest, &mut slices);
        let dedup_clock = DedupClock::Sources(self.run_state.sources.iter().map(|source| source.read_until).collect());
        let governor_mode = GovernorMode::Live(
            manifest.policy.clone(),
            manifest.gaps.iter().map(|gap| (gap.id, gap.reason.cause())).collect(),
        );
        let follows_format_1 = !manifest.has_watermarks;
        if std::mem::replace(&mut self.run_state.follows_format_1, follows_format_1) != follows_format_1 {
            self.engine.follow_format_1(follows_format_1);
        }
        let mut output =
            self.engine.run(group, Round { slices, marks, until: manifest.clock, dedup_clock }, &governor_mode)?;
        (self.number, self.run_state.begun) = (manifest.number, true);
        if self.leader.is_some() {
            manifest.gaps.iter().for_each(|gap| audit::write_gap(plan, gap, manifest.clock, &mut output.lines));
            let relays = (0..).zip(&plan.sources).zip(relayed.into_iter().zip(relays(&self.engine.watermarks)));
            for ((number, _), (_, relay)) in
                relays.filter(|((_, it), (old, new))| old != new && !it.published().is_empty())
            {
                publish_watermark(plan, number, manifest.clock - 1, relay, &mut output.lines);
            }
        }
        let stats = WorkerStats::of(&self.engine, self.intake.cursors().into_iter().map(|(id, it)| (id, it.records)));
        let Some(gathered) = self.outputs.gather(group, (output, stats)) else { return Ok(()) };
        let (outputs, stats) = RoundStats::gather(&self.engine, gathered);
        // No tick is due before recovery is over.
        let (began, names) =
            ((self.due > MINUS_INFINITY).then_some(manifest.clock), Some(logs::names(&self.run_state)));
        self.deliver(Delivery::Output(manifest.number, outputs, RoundStats { began, names, ..stats }))
    }
}

/// Sets the clocks to the manifest's tick, and gives the marks that carry what it says of watermarks and silence.
fn prepare(plan: &Plan, clocks: &mut Watermarks, manifest: &Manifest) -> Vec<ProgressMark> {
    clocks.next = manifest.clock - 1;
    for ((clock, tick), source) in clocks.sources.iter_mut().zip(&manifest.sources).zip(&plan.sources) {
        (clock.declared_idle, clock.declared_settled) = (tick.declared_idle, tick.declared_settled);
        let as_in_format_1 = |it| Idleness { idle_timeout: it, max_silence: it, of_whole_source: true };
        clock.idleness =
            if manifest.has_watermarks { source.idleness } else { source.idle_timeout().map(as_in_format_1) };
    }
    let mark = |&Move { id, alive_at, newest, .. }: &Move| ProgressMark {
        tick: clocks.next,
        id,
        newest: newest.unwrap_or(MINUS_INFINITY),
        alive_at,
        ended: false,
    };
    manifest.moves.iter().map(mark).collect()
}
