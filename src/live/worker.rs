//! A worker's loop in a live run: agree on a tick, write it down in a manifest, and compute it.
//!
//! A live tick ends at whatever the leader's clock says, so the engine counts in ticks of a microsecond and skips all
//! but the last. Ticks are cut every `tick`, sooner when input presses, and not at all when nothing would change.

use std::sync::mpsc::SyncSender;
use std::time::{Duration as Elapsed, Instant};

use corrflow_dataflows::runtime::{Mark, PartitionId, Placement, SHARDS, Watermarks};
use corrflow_dataflows::{Duration, INFINITY, MINUS_INFINITY, Time};
use serde::{Deserialize, Serialize};

use super::committer::Delivery;
use super::intake::{Intake, Stock, Taken};
use super::manifest::{Added, Gap, Manifest, SourceTick};
use super::steward::Steward;
use super::{Job, audit, logs};
use crate::checkpoint::{Recovery, Schedule};
use crate::engine::{Channel, Crew, DedupClock, Engine, PartitionStanding, Regime, Round, Standing};
use crate::error::{Error, Result};
use crate::governor::{Lag, Orders};
use crate::health::{Pulse, Share, Vitals, now};
use crate::input::{Cursor, Run};
use crate::log::{self, Event, Level};
use crate::output::{Output, publish_watermark};
use crate::plan::Content;
use crate::signals;

pub(super) const POLL: Elapsed = Elapsed::from_millis(4);
/// Workers meet at least this often, to hear of signals and of input that presses.
const LONGEST_WAIT: Time = 100_000;
/// Ticks in which only time passes are at least this far apart.
const QUIET_TICK: Time = 1_000_000;
const SURVEY_EVERY: Elapsed = Elapsed::from_secs(1);

/// What only the first worker has.
pub(super) struct Leader {
    pub standing: Standing,
    /// The number of the checkpoint's last tick, and the manifests after it.
    pub number: u64,
    pub manifests: Vec<Manifest>,
    pub recovery: Recovery,
    pub schedule: Option<Schedule>,
    pub deliveries: SyncSender<Delivery>,
    pub steward: Steward,
    pub pulse: Pulse,
}

#[derive(Clone, Serialize, Deserialize)]
struct Offer {
    stock: Stock,
    lags: Vec<(PartitionId, Lag)>,
    gaps: Vec<Gap>,
    wants_to_stop: bool,
    wants_checkpoint: bool,
    /// The rest counts only from the leader.
    now: Time,
    added: Vec<Added>,
    orders: Option<Orders>,
    skips: bool,
}

pub(super) struct Runner<'a> {
    pub job: &'a Job,
    pub leader: Option<Leader>,
    pub intake: Intake,
    engine: Engine,
    pub standing: Standing,
    /// Of the last tick, and of the last tick in a checkpoint.
    number: u64,
    saved: u64,
    durable: bool,
    offers: Channel<Offer>,
    takings: Channel<Taken>,
    outputs: Channel<(Output, Share)>,
    /// When the next tick is due by the leader's clock, and how long to collect input before asking again.
    due: Time,
    wait: Elapsed,
    surveyed: Option<Instant>,
    outage: Option<String>,
    /// Of all workers, when they last met.
    lag: Lag,
}

pub(super) fn work(mut crew: Crew<'_>, job: &Job, mut leader: Option<Leader>) -> Result<()> {
    let start = leader.as_ref().map(|leader| (leader.standing.clone(), leader.number, leader.schedule.is_some()));
    let (standing, number, durable) = crew.channel().announce(&mut crew, start).ok_or(Error::Abandoned)?;
    let partitions = crew.channel().announce(&mut crew, job.canonical_partitions.filter(|_| leader.is_some()));
    let placement = Placement::beside_partitions(partitions.unwrap_or(SHARDS), crew.size());
    let mut engine = Engine::new(
        &job.plan,
        &mut crew,
        (standing.clocks(&job.plan, Duration::from_micros(1)), standing.governance.clone()),
        placement,
        durable,
    );
    engine.restore(&mut crew, leader.iter_mut().flat_map(|leader| &mut leader.recovery), standing.begun)?;
    let mut intake = Intake::new(job)?;
    for (id, partition) in
        standing.partitions().filter(|(id, it)| logs::reader(&job.plan, *id, &it.log, crew.size()) == crew.index())
    {
        intake.open(id, partition, standing.next)?;
    }
    let (offers, takings, outputs) = (crew.channel(), crew.channel(), crew.channel());
    let (due, wait, surveyed, outage) = (MINUS_INFINITY, Elapsed::ZERO, None, None);
    let mut runner = Runner {
        job,
        leader,
        intake,
        engine,
        standing,
        number,
        saved: number,
        durable,
        offers,
        takings,
        outputs,
        due,
        wait,
        surveyed,
        outage,
        lag: Lag::default(),
    };
    runner.recover(&mut crew)?;
    runner.leader.iter_mut().for_each(|leader| leader.steward.resume_at(&runner.engine.governor.state));
    // The first round fixes where `start = "latest"` is, so whatever is written after the message is read.
    let mut goes_on = runner.round(&mut crew)?;
    if runner.leader.is_some() && !job.rebuilds {
        let message = format_args!("{}: running; SIGTERM or Ctrl-C stops it", job.plan.name);
        log::limited(Level::Info, Event::named("running"), message);
    }
    while goes_on {
        goes_on = runner.round(&mut crew)?;
    }
    runner.deliver(Delivery::Stopped)?;
    // A peer may still wait for this worker's last word on the dataflows' progress.
    crew.channel().share(&mut crew, ());
    Ok(())
}

impl Runner<'_> {
    /// Meets the other workers once, with a tick and a checkpoint if they are due. Says whether to go on.
    fn round(&mut self, crew: &mut Crew<'_>) -> Result<bool> {
        let deadline = Instant::now() + self.wait;
        loop {
            self.intake.fill_all(now())?;
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() || self.intake.is_full() {
                break;
            }
            crew.worker.step_or_park(Some(left.min(POLL)));
        }
        if crate::faults::is_set("slow") {
            std::thread::sleep(Elapsed::from_millis(100));
        }
        let offer = self.offer(crew)?;
        let offers = self.offers.share(crew, offer);
        self.lag = Lag::of_all(offers.iter().map(|offer| offer.stock.lag));
        let (heard, Offer { now, added, .. }) = (Instant::now(), &offers[0]);
        let (stops, is_pressing) =
            (offers.iter().any(|it| it.wants_to_stop), offers.iter().any(|it| it.stock.is_pressing));
        let is_caught_up = |offer: &Offer| offer.stock.limits.iter().all(|limit| *limit == INFINITY);
        let stops = stops || self.job.rebuilds && !is_pressing && added.is_empty() && offers.iter().all(is_caught_up);
        // A clock that is set back must not make ticks wait for it.
        let length = self.job.plan.tick;
        if *now >= self.due
            || *now < self.due.saturating_sub(length.micros())
            || stops
            || is_pressing
            || !added.is_empty()
            || offers[0].orders.is_some()
        {
            self.due = length.clock_of(length.tick_of(*now));
            self.tick(crew, &offers, (*now).max(self.engine.watermarks.next + 1), stops)?;
        }
        let wait = if is_pressing { POLL } else { Duration::from_micros((self.due - now).min(LONGEST_WAIT)).into() };
        self.wait = wait.saturating_sub(heard.elapsed());
        // The ticks before a gap may rest on input that is gone too, so recovery must not need them.
        let has_gaps = offers.iter().any(|offer| !offer.gaps.is_empty());
        let is_wanted = offers.iter().any(|offer| offer.wants_checkpoint);
        if self.durable && (is_wanted || stops || has_gaps) && self.saved < self.number {
            self.checkpoint(crew)?;
        }
        if offers[0].skips {
            self.intake.skip(&mut self.standing);
        }
        if let Some(leader) = &self.leader {
            leader.pulse.beat(offers.iter().flat_map(|offer| offer.lags.iter().copied()), self.outage.clone());
        }
        Ok(!stops)
    }

    fn offer(&mut self, crew: &Crew<'_>) -> Result<Offer> {
        let (added, reached) = (self.survey()?, self.reached());
        let (orders, skips) = self.leader.as_mut().map(|leader| leader.steward.orders(self.lag)).unwrap_or_default();
        let schedule = self.leader.as_mut().and_then(|leader| leader.schedule.as_mut());
        Ok(Offer {
            orders,
            skips,
            wants_checkpoint: schedule.is_some_and(|schedule| schedule.is_due(reached)) || self.engine.must_save(crew),
            stock: self.intake.stock(),
            lags: self.intake.lags(),
            gaps: std::mem::take(&mut self.intake.gaps),
            wants_to_stop: signals::stop_requested(),
            now: now(),
            added,
        })
    }

    /// How far the input has come in event time.
    fn reached(&self) -> Time {
        self.engine.watermarks.scopes.iter().map(|scope| scope.watermark).max().unwrap_or(MINUS_INFINITY)
    }

    /// The leader looks for new partitions, and tells of outages.
    fn survey(&mut self) -> Result<Vec<Added>> {
        let mut added = Vec::new();
        if self.leader.is_none() || self.surveyed.is_some_and(|at| at.elapsed() < SURVEY_EVERY) {
            return Ok(added);
        }
        self.surveyed = Some(Instant::now());
        let outage = self.intake.logs.iter().find_map(|log| log.outage());
        match (std::mem::replace(&mut self.outage, outage), &self.outage) {
            (None, Some(outage)) => {
                log::limited(Level::Warning, Event::named("outage"), format_args!("{outage}; still trying"))
            }
            (Some(_), None) => log::limited(Level::Info, Event::named("resolved"), "Kafka answers again."),
            _ => {}
        }
        for (source, (log, standing)) in (0..).zip(self.intake.logs.iter_mut().zip(&self.standing.sources)) {
            let found = (standing.partitions.len() as u32..).zip(log.discover(&standing.partitions)?);
            added.extend(found.map(|(partition, (log, position))| Added {
                id: PartitionId { source, partition },
                log,
                position,
            }));
            let may_be_empty = matches!(
                self.job.plan.sources[source as usize].content,
                Content::Correlations(_) | Content::Feedback(_)
            );
            if standing.partitions.is_empty() && !may_be_empty && added.last().is_none_or(|it| it.id.source != source) {
                let name = &self.job.plan.sources[source as usize].name;
                return Err(Error::Failed(format!("source `{name}` has no file to read; check its `path`")));
            }
        }
        Ok(added)
    }

    fn tick(&mut self, crew: &mut Crew<'_>, offers: &[Offer], clock: Time, is_last: bool) -> Result<()> {
        let (mut runs, added) = (Vec::new(), offers[0].added.clone());
        let gaps: Vec<_> = offers.iter().flat_map(|offer| offer.gaps.clone()).collect();
        // A new partition may hold what the others have passed, so its tick takes nothing.
        let holds = Stock {
            limits: vec![MINUS_INFINITY; self.standing.sources.len()],
            is_pressing: false,
            lag: Lag::default(),
        };
        let stocks: Vec<_> = offers.iter().map(|offer| &offer.stock).chain(added.first().map(|_| &holds)).collect();
        let taken = self.intake.take(&stocks, clock, &mut runs);
        let taken = self.takings.share(crew, taken);
        let mut sources = vec![SourceTick { read_until: INFINITY, declared_idle: true }; self.standing.sources.len()];
        let newcomers = added.iter().map(|added| (added.id.source, MINUS_INFINITY, false));
        for (source, read_until, is_idle) in
            taken.iter().flat_map(|taken| taken.reports.iter().copied()).chain(newcomers)
        {
            let source = &mut sources[source as usize];
            *source = SourceTick {
                read_until: source.read_until.min(read_until),
                declared_idle: source.declared_idle && is_idle,
            };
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
            orders: offers[0].orders.clone(),
        };
        let has_input = manifest.moves.iter().any(|it| it.records > 0)
            || !manifest.added.is_empty()
            || !manifest.gaps.is_empty()
            || manifest.orders.is_some();
        let may_be_quiet = is_last || clock - self.engine.watermarks.next >= QUIET_TICK;
        if !(has_input || may_be_quiet && (taken.iter().any(|it| it.has_moved) || self.time_matters(&manifest))) {
            return Ok(());
        }
        self.deliver(Delivery::Manifest(manifest.clone()))?;
        self.admit(crew, &manifest)?;
        self.compute(crew, &manifest, runs, taken.into_iter().flat_map(|taken| taken.marks).collect())
    }

    /// Whether a tick without records would move a watermark.
    fn time_matters(&self, manifest: &Manifest) -> bool {
        let (before, mut after) = (&self.engine.watermarks, self.engine.watermarks.clone());
        let marks = prepare(&mut after, manifest);
        after.advance(&marks, manifest.clock);
        let published =
            (0..after.sources.len()).filter(|source| !self.job.plan.sources[*source].published().is_empty());
        before.scopes.iter().zip(&after.scopes).any(|(before, after)| before.watermark != after.watermark)
            || published
                .into_iter()
                .any(|it| before.sources[it].relay(before.next) != after.sources[it].relay(after.next))
    }

    /// Starts reading the manifest's new partitions, and moves those with gaps. Neither has records in this tick.
    pub fn admit(&mut self, crew: &Crew<'_>, manifest: &Manifest) -> Result<()> {
        for Added { id, log, position } in &manifest.added {
            let clock = logs::first_clock(log, manifest.clock);
            let partition = PartitionStanding { log: log.clone(), cursor: Cursor::at(*position), clock };
            self.engine.watermarks.sources[id.source as usize].partitions.push(clock);
            if logs::reader(&self.job.plan, *id, log, crew.size()) == crew.index() {
                self.intake.open(*id, &partition, manifest.clock)?;
            }
            self.standing.sources[id.source as usize].partitions.push(partition);
        }
        for Gap { id, log, position, .. } in &manifest.gaps {
            self.standing.partition(*id).log.clone_from(log);
            self.reopen(*id, *position)?;
        }
        Ok(())
    }

    /// Moves a partition, if this worker reads it.
    pub fn reopen(&mut self, id: PartitionId, position: u64) -> Result<()> {
        let Some(partition) = self.intake.partitions.get(&id) else { return Ok(()) };
        let cursor = Cursor {
            position,
            first: partition.backlog.cursor.first.filter(|_| position > 0),
            ..partition.backlog.cursor
        };
        let clock = self.engine.watermarks.sources[id.source as usize].partitions[id.partition as usize];
        let standing = PartitionStanding { log: self.standing.partition(id).log.clone(), cursor, clock };
        self.intake.open(id, &standing, self.engine.watermarks.next)
    }

    /// Runs a tick, for the first time or again. `marks` are those of all workers' records.
    pub fn compute(
        &mut self,
        crew: &mut Crew<'_>,
        manifest: &Manifest,
        runs: Vec<Run>,
        mut marks: Vec<Mark>,
    ) -> Result<()> {
        let plan = &self.job.plan;
        let relays =
            |clocks: &Watermarks| clocks.sources.iter().map(|source| source.relay(clocks.next)).collect::<Vec<_>>();
        let relayed = relays(&self.engine.watermarks);
        marks.extend(prepare(&mut self.engine.watermarks, manifest));
        for (standing, tick) in self.standing.sources.iter_mut().zip(&manifest.sources) {
            standing.read_until = standing.read_until.max(tick.read_until);
        }
        for moved in manifest.moves.iter().filter(|moved| manifest.gaps.iter().all(|gap| gap.id != moved.id)) {
            self.intake.partitions.entry(moved.id).and_modify(|partition| partition.logged = moved.position);
        }
        let dedup_clock = DedupClock::Sources(self.standing.sources.iter().map(|source| source.read_until).collect());
        let regime = Regime::Live(
            manifest.orders.clone(),
            manifest.gaps.iter().map(|gap| (gap.id, gap.reason.cause())).collect(),
        );
        let mut output = self.engine.run(crew, Round { runs, marks, until: manifest.clock, dedup_clock }, &regime)?;
        (self.number, self.standing.begun) = (manifest.number, true);
        if self.leader.is_some() {
            manifest.gaps.iter().for_each(|gap| audit::write_gap(plan, gap, manifest.clock, &mut output.lines));
            let relays = (0..).zip(&plan.sources).zip(relayed.into_iter().zip(relays(&self.engine.watermarks)));
            for ((number, source), (_, relay)) in
                relays.filter(|((_, it), (old, new))| old != new && !it.published().is_empty())
            {
                publish_watermark(source, number, manifest.clock - 1, relay, &mut output.lines);
            }
        }
        let share = Share::of(&self.engine, self.intake.cursors().into_iter().map(|(id, it)| (id, it.records)));
        let Some(gathered) = self.outputs.gather(crew, (output, share)) else { return Ok(()) };
        let (outputs, vitals) = Vitals::gather(&self.engine, gathered);
        // No tick is due before recovery is over.
        let (began, names) = ((self.due > MINUS_INFINITY).then_some(manifest.clock), Some(logs::names(&self.standing)));
        self.deliver(Delivery::Output(manifest.number, outputs, Vitals { began, names, ..vitals }))
    }

    pub fn share_marks(&mut self, crew: &mut Crew<'_>, marks: Vec<Mark>) -> Vec<Mark> {
        self.engine.share_marks(crew, marks)
    }

    fn checkpoint(&mut self, crew: &mut Crew<'_>) -> Result<()> {
        self.saved = self.number;
        let Some(snapshot) = self.engine.save(crew, self.intake.cursors(), &self.standing)? else { return Ok(()) };
        let reached = self.reached();
        self.leader.iter_mut().flat_map(|leader| &mut leader.schedule).for_each(|schedule| schedule.taken(reached));
        self.deliver(Delivery::Checkpoint(self.number, snapshot))
    }

    pub fn deliver(&self, delivery: Delivery) -> Result<()> {
        self.leader.as_ref().map_or(Ok(()), |leader| leader.deliveries.send(delivery).map_err(|_| Error::Abandoned))
    }
}

/// Sets the clocks to the manifest's tick, and gives the marks that carry what it says of silence.
fn prepare(clocks: &mut Watermarks, manifest: &Manifest) -> Vec<Mark> {
    clocks.next = manifest.clock - 1;
    clocks.sources.iter_mut().zip(&manifest.sources).for_each(|(clock, tick)| clock.declared_idle = tick.declared_idle);
    let mark = |id, alive_at| Mark { tick: clocks.next, id, newest: MINUS_INFINITY, alive_at, ended: false };
    manifest.moves.iter().map(|moved| mark(moved.id, moved.alive_at)).collect()
}
