//! Takes a trace through the engine: on any workers, in rounds cut anywhere, and across restarts.

use std::rc::Rc;
use std::slice;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use corrflow_dataflows::runtime::{
    Placement, ScopeOptions, ScopeSet, Spill, Timeline, Version, Watermarks, worker_config,
};
use fastrand::Rng;
use timely::CommunicationConfig;
use timely::worker::Worker;

use super::store::{MemoryDisk, MemoryStore};
use super::{Outcome, Scope, Trace, pick};

/// How long a worker waits for the others, one of which may have panicked.
const PATIENCE: Duration = Duration::from_secs(60);

/// A place in a trace: after so many whole ticks, and so many updates of the next.
type Cut = (usize, usize);

/// What one process does before it stops.
#[derive(Clone, Debug)]
struct Leg {
    workers: usize,
    /// Where each round ends, and whether the state is saved there.
    rounds: Vec<(Cut, bool)>,
}

/// How a trace is run. No output may depend on it.
#[derive(Clone, Debug)]
pub struct Plan {
    pub shortcuts: bool,
    /// Whether records between workers go through their serde form.
    pub serialized: bool,
    /// The bytes of state that stay in memory, if the rest is spilled.
    pub allowance: Option<usize>,
    legs: Vec<Leg>,
}

impl Plan {
    /// One run from start to end.
    pub fn straight(rng: &mut Rng, trace: &Trace) -> Self {
        let rounds = cuts(rng, trace).into_iter().map(|cut| (cut, false)).collect();
        Self {
            shortcuts: true,
            serialized: rng.u8(..4) == 0,
            legs: vec![Leg { workers: rng.usize(1..=3), rounds }],
            allowance: allowance(rng),
        }
    }

    /// A run that saves often, and after some saves starts again on another number of workers.
    pub fn interrupted(rng: &mut Rng, trace: &Trace) -> Self {
        let mut legs = vec![Leg { workers: rng.usize(1..=3), rounds: Vec::new() }];
        let cuts = cuts(rng, trace);
        for &(ticks, updates) in &cuts {
            let saves = ticks == trace.ticks.len() || (ticks == 0 || updates == 0) && rng.u8(..4) > 0;
            let leg = legs.last_mut().unwrap();
            leg.rounds.push(((ticks, updates), saves));
            if saves && rng.usize(..cuts.len()) < 6 {
                let workers = (leg.workers + rng.usize(..2)) % 3 + 1;
                legs.push(Leg { workers, rounds: Vec::new() });
            }
        }
        Self { shortcuts: rng.u8(..8) > 0, serialized: false, legs, allowance: allowance(rng) }
    }
}

fn allowance(rng: &mut Rng) -> Option<usize> {
    pick(rng, &[None, None, Some(0), Some(600), Some(6_000)])
}

fn cuts(rng: &mut Rng, trace: &Trace) -> Vec<Cut> {
    let (between, inside) = (pick(rng, &[0.05, 0.3, 1.0]), pick(rng, &[0.0, 0.2]));
    let mut cuts = Vec::new();
    for (index, input) in trace.ticks.iter().enumerate() {
        if rng.f64() < between {
            cuts.push((index, 0));
        }
        if rng.f64() < inside {
            cuts.push((index, rng.usize(..=input.updates.len())));
        }
    }
    cuts.push((trace.ticks.len(), 0));
    cuts
}

/// Runs `logic` on each of so many workers.
pub fn on_workers<T: Send + 'static>(
    workers: usize,
    serialized: bool,
    logic: impl Fn(&mut Worker) -> T + Send + Sync + 'static,
) -> Vec<T> {
    let communication = match workers {
        _ if serialized => CommunicationConfig::ProcessBinary(workers),
        1 => CommunicationConfig::Thread,
        _ => CommunicationConfig::Process(workers),
    };
    let guards = timely::execute(timely::Config { communication, worker: worker_config() }, logic).unwrap();
    guards.join().into_iter().map(|result| result.expect("a worker panicked")).collect()
}

/// Runs a round of the only scope as the engine does, so that it is left alone unless it is active.
pub fn run_round(
    worker: &mut Worker,
    scopes: &mut ScopeSet,
    events: &[(i64, &[u8])],
    timeline: &Rc<Timeline>,
) -> Vec<Version> {
    if !events.is_empty() || !scopes.active(0, slice::from_ref(timeline)).is_empty() {
        scopes[0].feed(events, timeline);
    }
    finish_round(worker, scopes, timeline)
}

/// Waits for a round that was fed, and gives its versions.
fn finish_round(worker: &mut Worker, scopes: &mut ScopeSet, timeline: &Rc<Timeline>) -> Vec<Version> {
    let began = Instant::now();
    scopes.end_ticks(0, timeline);
    while !scopes.is_computed() {
        assert!(worker.peers() == 1 || began.elapsed() < PATIENCE, "the round does not end");
        worker.step_or_park(Some(Duration::from_millis(50)));
    }
    if scopes.active(0, slice::from_ref(timeline)).is_empty() {
        return Vec::new();
    }
    let versions = scopes[0].revise(timeline);
    scopes.rest(0, timeline);
    versions
}

/// What the engine emits for `trace`. Whatever was saved must be gone once the input has ended.
pub fn run(scope: &Scope, trace: &Arc<Trace>, plan: &Plan) -> Outcome {
    let durable = plan.legs.iter().flat_map(|leg| &leg.rounds).any(|(_, saves)| *saves);
    let rules = ScopeOptions { shortcuts: plan.shortcuts, durable, ..scope.rules(trace.emit, trace.lateness) };
    let store = Arc::new(Mutex::new(MemoryStore::default()));
    let (mut outcome, mut clocks, mut from) = (Outcome::default(), trace.clocks.clone(), (0, 0));
    for leg in &plan.legs {
        let disk = MemoryDisk::default();
        let process = Process {
            scope: scope.clone(),
            trace: Arc::clone(trace),
            rules: ScopeOptions { spill: plan.allowance.map(Spill::new), ..rules.clone() },
            disk: disk.clone(),
            placement: Placement::even(leg.workers),
            leg: leg.clone(),
            checkpoint: store.lock().unwrap().clone(),
            store: Arc::clone(&store),
            clocks: clocks.clone(),
            from,
        };
        for (share, reached) in on_workers(leg.workers, plan.serialized, move |worker| process.work(worker)) {
            outcome.lines.extend(share.lines);
            outcome.onsets.extend(share.onsets);
            outcome.undecided += share.undecided;
            clocks = reached;
        }
        assert!(disk.is_empty(), "spilled state outlives its owner");
        from = leg.rounds.last().map_or(from, |(cut, _)| *cut);
    }
    let store = store.lock().unwrap();
    assert_eq!((store.rows.len(), store.segments.len()), (0, 0), "rows and segments outlive the input");
    for lines in [&mut outcome.lines, &mut outcome.onsets] {
        lines.sort_by(|a, b| (a.tick, &a.identity).cmp(&(b.tick, &b.identity)));
    }
    outcome
}

/// What the workers of one leg share.
struct Process {
    scope: Scope,
    trace: Arc<Trace>,
    rules: ScopeOptions,
    disk: MemoryDisk,
    placement: Placement,
    leg: Leg,
    checkpoint: MemoryStore,
    store: Arc<Mutex<MemoryStore>>,
    clocks: Watermarks,
    from: Cut,
}

impl Process {
    fn work(&self, worker: &mut Worker) -> (Outcome, Watermarks) {
        // In every other leg, memory gets short only on the way.
        let spills_from = Some(self.leg.rounds.len()).filter(|rounds| rounds % 2 == 1).map(|rounds| rounds / 3);
        let start_spilling = |round: Option<usize>| {
            let due = self.rules.spill.iter().filter(|_| round == spills_from);
            due.for_each(|spill| spill.start(Box::new(self.disk.clone())));
        };
        start_spilling(None);
        let mut scopes = self.restore(worker);
        let (mut clocks, mut from, mut versions) = (self.clocks.clone(), self.from, Vec::new());
        for (round, &(to, saves)) in self.leg.rounds.iter().enumerate() {
            start_spilling(Some(round));
            let ended = &self.trace.ticks[from.0..to.0];
            let marks: Vec<_> = ended.iter().flat_map(|input| input.marks.iter().copied()).collect();
            let timeline = clocks.advance(&marks, clocks.next + ended.len() as i64).remove(0);
            let packed = self.pack(worker.index(), from, to);
            let events: Vec<_> = packed.iter().map(|(tick, bytes)| (*tick, &bytes[..])).collect();
            versions.extend(run_round(worker, &mut scopes, &events, &timeline));
            if saves {
                scopes[0].save(timeline.settled.last(), &mut *self.store.lock().unwrap()).unwrap();
            }
            from = to;
        }
        assert!(versions.is_sorted_by(|a, b| (a.tick, &a.identity) < (b.tick, &b.identity)));
        let read = |versions: Vec<Version>| versions.into_iter().map(|version| self.scope.read(version)).collect();
        let (lines, onsets) = (read(versions), read(scopes[0].take_onsets()));
        (Outcome { lines, onsets, undecided: scopes[0].take_undecided() }, clocks)
    }

    fn restore(&self, worker: &mut Worker) -> ScopeSet {
        let mut scopes = ScopeSet::new(self.placement.clone());
        scopes.install(worker, Arc::clone(&self.scope.operator), self.rules.clone(), 0);
        let flow = &mut scopes[0];
        self.checkpoint.rows.iter().for_each(|(key, value)| flow.restore_row(key, value).unwrap());
        self.checkpoint.segments.iter().for_each(|(_, segment)| flow.restore_segment(segment));
        if self.from.0 > 0 {
            let timeline = flow.resume(self.clocks.tick, self.clocks.next - 1, self.clocks.scopes[0].reached);
            assert_eq!(finish_round(worker, &mut scopes, &timeline), [], "resuming emits nothing");
        }
        scopes
    }

    /// One worker's updates between two cuts, by tick.
    fn pack(&self, worker: usize, from: Cut, to: Cut) -> Vec<(i64, Vec<u8>)> {
        let mut packed = Vec::new();
        for (index, input) in self.trace.ticks.iter().enumerate().take(to.0 + 1).skip(from.0) {
            let mut bytes = Vec::new();
            for (place, (sign, record)) in input.updates.iter().enumerate() {
                let is_here = self.placement.owner(record.entity.as_bytes()) == worker
                    || self.scope.sides.is_everywhere(record.position.source);
                if (from..to).contains(&(index, place)) && is_here {
                    self.scope.pack(*sign, record, &mut bytes);
                }
            }
            packed.extend((!bytes.is_empty()).then_some((input.tick, bytes)));
        }
        packed
    }
}
