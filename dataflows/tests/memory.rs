//! State returns to nothing after a million keys that never come back, while the input goes on, and does not
//! grow with a burst that never ends.
//!
//! Unoptimized, that is slow, so such a build passes a million through the first kind of window and a tenth through
//! the others; `--release` passes a million through each.
//! The heap is counted for the whole process, so this binary has one test.

mod harness;

use std::alloc::System;
use std::rc::Rc;
use std::sync::Arc;

use cap::Cap;
use corrflow_dataflows::condition::Condition;
use corrflow_dataflows::runtime::{
    Broadcast, DeferredCondition, Emit, Lookup, LookupColumn, Onsets, Placement, Pool, PoolMember, PoolPacker,
    PoolView, ScopeOptions, ScopeSet, SideInputs, Sign, Status, Timeline, WatermarkPair, push_event, push_text,
};
use corrflow_dataflows::{
    CoOccurrence, Deviation, Duration, FirstSeen, MINUS_INFINITY, Place, Position, Reading, Roles, Sequence, Setup,
    SingleEvent, Tick, Time,
};
use harness::{Record, Scope, on_workers, run_round};
use serde_json::{Value, json};
use timely::worker::Worker;

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

const HOUR: Time = 3_600_000_000;
const MILLION: i64 = 1_000_000;
const KEYS_PER_TICK: i64 = 2_000;
/// One key in this many becomes a correlation, and every other one of those is retracted a tick later.
const ONE_IN: i64 = 32;

/// One worker's scope, with ticks of an hour and a watermark that follows the clock.
struct Run<'a> {
    worker: &'a mut Worker,
    scope: &'a Scope,
    scopes: ScopeSet,
    /// Keys that are equal modulo this are events of one entity, a microsecond apart.
    entities: i64,
    tick: Tick,
    watermark: Time,
    finals: i64,
    retractions: i64,
}

impl<'a> Run<'a> {
    fn new(worker: &'a mut Worker, scope: &'a Scope, emit: Emit, entities: i64) -> Self {
        let rules = ScopeOptions { durable: true, ..scope.rules(emit, 3 * HOUR) };
        let mut scopes = ScopeSet::new(Placement::even(1));
        scopes.install(worker, Arc::clone(&scope.operator), rules, 0);
        Self { worker, scope, scopes, entities, tick: 0, watermark: MINUS_INFINITY, finals: 0, retractions: 0 }
    }

    /// Ends a tick with these events, each a key, its tick and a role.
    fn tick(&mut self, events: impl Iterator<Item = (i64, Tick, usize)>) {
        let position = Position { time: 0, source: 0, tie: Default::default(), partition: 0, offset: 0 };
        let fields = [("card", "k".to_owned())].into();
        let mut record = Record { position, entity: String::new(), roles: Roles::default(), id: None, fields };
        let mut packed = Vec::new();
        for (key, tick, role) in events {
            let time = tick * HOUR + key / self.entities;
            record.position = Position { time, source: role as u8, offset: key as u64, ..position };
            record.fields.insert("key", key.to_string());
            (record.entity, record.roles) = ((key % self.entities).to_string(), Roles::default().with(role));
            self.scope.pack(Sign::Add, &record, &mut packed);
        }
        let before = Timeline::new(Duration::from_micros(HOUR), self.tick, WatermarkPair::both(self.watermark));
        let timeline = before.followed_by((self.tick + 1) * HOUR).into();
        let events = [(self.tick, &packed[..])];
        for version in run_round(self.worker, &mut self.scopes, &events[..packed.len().min(1)], &timeline) {
            self.finals += i64::from(version.status == Status::Final);
            self.retractions += i64::from(version.status == Status::Retracted);
        }
        self.scopes[0].take_onsets();
        (self.tick, self.watermark) = (self.tick + 1, timeline.settled.last());
    }
}

/// The bytes that a scope holds at its fullest, and after each wave.
///
/// The keys come in two waves. Timely and differential keep buffers for reuse, which the first wave fills, so what the
/// second adds is a leak.
fn held(scope: Scope, emit: Emit, total: i64, expected: i64) -> (usize, [usize; 2]) {
    let wave = total / 2;
    // A wave and the quiet after it, in whole days so that both waves meet the windows alike.
    let wave_ticks = (wave / KEYS_PER_TICK / 24 + 3) * 24;
    let measure = move |worker: &mut Worker| {
        let mut run = Run::new(worker, &scope, emit, i64::MAX);
        run.tick(std::iter::empty());
        let (empty, mut fullest) = (HEAP.allocated(), 0);
        let left = [0, wave].map(|first| {
            let keys_before = |step: i64| first + (step * KEYS_PER_TICK).clamp(0, wave);
            for step in 0..wave_ticks {
                let (tick, keys) = (run.tick, |step| keys_before(step)..keys_before(step + 1));
                let opening = keys(step).map(|key| (key, tick, 0));
                let matching = keys(step).filter(|key| key % ONE_IN == 0).map(|key| (key, tick, 1));
                let spoiling = keys(step - 1).filter(|key| key % (2 * ONE_IN) == 0).map(|key| (key, tick - 1, 2));
                run.tick(opening.chain(matching).chain(spoiling));
                fullest = fullest.max(HEAP.allocated());
            }
            HEAP.allocated().saturating_sub(empty)
        });
        assert!(run.finals >= expected, "{} correlations", run.finals);
        assert!(run.retractions >= expected, "{} retractions", run.retractions);
        (fullest - empty, left)
    };
    on_workers(1, false, measure).remove(0)
}

/// The most bytes that a scope holds in the first eighth of one entity's long burst, and in the rest.
fn held_by_burst() -> [usize; 2] {
    let values = json!({ "greatest": "max($r0.key)", "total": "sum($r0.key)" });
    let settings = json!({ "window": { "rolling": "2h" }, "values": values, "having": "total > 0" });
    let mut scope = Scope::new::<CoOccurrence>(settings, vec![json!({ "min": 10 }), json!({ "distinct": "card" })]);
    scope.onsets = Onsets::AtEveryHit;
    let measure = move |worker: &mut Worker| {
        let (mut run, empty) = (Run::new(worker, &scope, Emit::OnClose, 1), HEAP.allocated());
        let fullest = [0..25, 25..200].map(|ticks| {
            let held = ticks.map(|tick| {
                run.tick((tick * 200..(tick + 1) * 200).map(|key| (key, tick, key as usize % 2)));
                HEAP.allocated().saturating_sub(empty)
            });
            held.max().unwrap()
        });
        assert_eq!(run.finals, 0);
        (0..6).for_each(|_| run.tick(std::iter::empty()));
        assert_eq!((run.finals, run.retractions), (1, 0));
        fullest
    };
    on_workers(1, false, measure).remove(0)
}

fn co_occurrence(window: Value, distinct: bool, sides: impl FnOnce(&mut Setup) -> SideInputs) -> Scope {
    let roles = vec![json!({}), json!({ "distinct": distinct.then_some("card") }), json!({ "max": 0 })];
    Scope::with_sides::<CoOccurrence>(json!({ "window": window }), roles, sides)
}

/// Each key's second role is broadcast, or is an update of the context that its other events read.
fn with_side(is_broadcast: bool) -> Scope {
    let roles = vec![json!({}), json!({ "min": u8::from(is_broadcast) }), json!({ "max": 0 })];
    Scope::with_sides::<CoOccurrence>(json!({ "window": { "tumbling": "1h" } }), roles, |setup| {
        let column = setup.column(0, Reading::Text("key".into()), Place::role(0, "where"));
        let [first, second] = [0, 1].map(|role| Roles::default().with(role));
        if is_broadcast {
            return SideInputs {
                broadcasts: vec![Broadcast { source: 1, roles: second, matches: column }],
                ..SideInputs::default()
            };
        }
        let condition = Condition::compile("known", &mut |_| Ok(0)).unwrap();
        SideInputs {
            broadcasts: Vec::new(),
            lookups: vec![Lookup {
                source: 1,
                matches: None,
                ttl: Some(Duration::from_micros(9 * HOUR)),
                events: None,
            }],
            fills: vec![LookupColumn { column, roles: first, lookup: 0, field: None }],
            deferred: vec![DeferredCondition {
                role: 0,
                condition,
                columns: vec![column],
                names: vec!["known".into()],
            }],
        }
    })
}

/// The most that a pool holds of an endless common role, half of whose keys stay and half never come back. One scope
/// keeps its events for a year, but reads only a rare role of the others.
fn held_by_pool(worker: &mut Worker) -> usize {
    const SCOPES: usize = 100;
    let (mut scopes, mut members, mut options) = (ScopeSet::new(Placement::even(1)), Vec::new(), None);
    for number in 0..SCOPES {
        let (width, shared) = if number == 0 { ("365d", [1, 2]) } else { ("3h", [0, number]) };
        let scope = co_occurrence(json!({ "before": width }), false, |_| SideInputs::default());
        let rules = options.insert(ScopeOptions { durable: true, ..scope.rules(Emit::OnClose, HOUR) });
        scopes.install(worker, Arc::clone(&scope.operator), rules.clone(), 0);
        let roles = (0..2).map(|own| (shared[own], Roles::default().with(own))).collect();
        let view = PoolView { number, roles, sources: vec![0], columns: vec![Vec::new()] };
        members.push(PoolMember { scope: number, view });
    }
    let (mut pool, mut packer) = (Pool::new(&members, &options.unwrap(), &scopes), PoolPacker::default());
    let (empty, mut fullest) = (HEAP.allocated(), 0);
    for tick in 0..100 {
        let mut packed = Vec::new();
        for key in 0..KEYS_PER_TICK {
            let (offset, mut body) = (tick * KEYS_PER_TICK + key, Vec::new());
            push_text(&mut body, if key % 2 == 0 { key % 100 } else { offset }.to_string().as_bytes());
            push_text(&mut body, &[0]);
            packer.clear();
            packer.add([0].into_iter(), &[], &body);
            let position = Position {
                time: tick * HOUR + key,
                source: 0,
                tie: Default::default(),
                partition: 0,
                offset: offset as u64,
            };
            push_event(&mut packed, Sign::Add, position, Roles::default(), packer.finish(&body));
        }
        let before = Timeline::new(Duration::from_micros(HOUR), tick, WatermarkPair::both(tick * HOUR));
        let timeline = Rc::new(before.followed_by((tick + 1) * HOUR));
        pool.feed(&[(tick, &packed)], &vec![timeline; SCOPES], &mut scopes);
        fullest = fullest.max(HEAP.allocated());
    }
    fullest - empty
}

#[test]
fn state_does_not_grow_with_the_input() {
    let plain = |window| co_occurrence(window, false, |_| SideInputs::default());
    let steps = vec![json!({}), json!({}), json!({ "absent": true })];
    let baseline = json!({ "window": { "tumbling": "1h" }, "horizon": "5h", "warm_up": 1 });
    let firsts = json!({ "horizon": "5h", "learning": "1h" });
    let cases = [
        ("tumbling", co_occurrence(json!({ "tumbling": "1h" }), true, |_| SideInputs::default()), Emit::OnClose),
        ("days", plain(json!({ "tumbling": "1d", "zone": "Europe/Paris" })), Emit::Early),
        ("sliding", plain(json!({ "sliding": "3h", "every": "2h" })), Emit::Early),
        ("session", plain(json!({ "session": "1h" })), Emit::OnClose),
        ("rolling", plain(json!({ "rolling": "1h" })), Emit::OnClose),
        ("around", plain(json!({ "before": "1h", "after": "1h" })), Emit::OnClose),
        ("sequence", Scope::new::<Sequence>(json!({ "within": "1h" }), steps), Emit::OnClose),
        ("broadcast", with_side(true), Emit::OnClose),
        ("context", with_side(false), Emit::OnClose),
        ("deviation", Scope::new::<Deviation>(baseline, vec![json!({}); 3]), Emit::OnClose),
        ("first_seen", Scope::new::<FirstSeen>(firsts, vec![json!({ "value": "key" }); 3]), Emit::OnClose),
        ("single_event", Scope::of_fixed_events::<SingleEvent>(json!({}), vec![json!({}); 3]), Emit::OnClose),
    ];
    for (index, (name, scope, emit)) in cases.into_iter().enumerate() {
        let keys = if index > 0 && cfg!(debug_assertions) { MILLION / 10 } else { MILLION };
        // No key stays long enough to depart from a baseline or to end its learning, but each is remembered. Nothing
        // retracts a single event.
        let expected = if matches!(name, "deviation" | "first_seen" | "single_event") { 0 } else { keys / ONE_IN / 2 };
        let (fullest, [first, second]) = held(scope, emit, keys, expected);
        println!("{name}: {fullest} bytes at most, {first} and {second} left");
        assert!(second < 1 << 20 && second < first + (128 << 10), "{name} leaves {first}, then {second} bytes");
        assert!(fullest < 48 << 20, "{name} held {fullest} bytes, far more than its open windows need");
    }
    let [early, later] = held_by_burst();
    println!("a long burst: {early} bytes at most early on, {later} later");
    assert!(later < early + early / 4, "a burst held {early} bytes, and {later} once it was eight times as long");
    // The open windows have the events of five ticks.
    let pooled = on_workers(1, false, held_by_pool).remove(0);
    assert!(pooled < 5 * KEYS_PER_TICK as usize * 400, "a pool held {pooled} bytes");
}
