//! A pattern of a user's own, which counts what it is asked: a busy entity costs work in proportion to its events.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use corrflow_dataflows::runtime::{Emit, Sign, Status};
use corrflow_dataflows::{
    Collection, Confidence, Content, Course, Declaration, Duration, Event, Finding, Identity, Module, Move, Overlap,
    Pane, Pattern, Position, Progress, Roles, Setup,
};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::harness::{Plan, Record, Scope, Trace, run};

static QUESTIONS: AtomicU64 = AtomicU64::new(0);

/// The role of the event at a time.
type RoleAt = fn(i64) -> i64;

/// One event of each of three roles, in order.
#[derive(Debug)]
struct Triple;

impl Pattern for Triple {
    fn awaits(&self, progress: &Progress) -> Roles {
        QUESTIONS.fetch_add(1, Ordering::Relaxed);
        (progress.taken() as usize..3).take(1).collect()
    }

    fn judge(&self, progress: &Progress, _: &Event) -> Move {
        Move::Take(progress.taken() as usize)
    }

    fn is_complete(&self, progress: &Progress) -> bool {
        progress.taken() == 3
    }

    fn overlap(&self) -> Overlap {
        Overlap::Disjoint
    }

    fn most_passed(&self) -> u32 {
        0
    }
}

impl Module for Triple {
    type Settings = IgnoredAny;
    type RoleSettings = IgnoredAny;
    type Summary = Vec<Event>;

    fn configure(_: IgnoredAny, _: Vec<(String, IgnoredAny)>, _: &mut Setup) -> Self {
        Self
    }

    fn declare(&self) -> Declaration {
        Declaration::following(Arc::new(Self), Duration::from_secs(1))
    }

    fn summarize(&self, events: &[Event]) -> Vec<Event> {
        events.to_vec()
    }

    fn merge(&self, _: &[&Vec<Event>]) -> Vec<Event> {
        unreachable!("a match has one summary")
    }

    fn correlate<'scope>(
        self: Arc<Self>,
        panes: Collection<'scope, (Pane, Arc<Vec<Event>>)>,
    ) -> Collection<'scope, Finding> {
        panes.flat_map(|(Pane { window, entity }, events)| {
            let due = Course::of(&Self, &events, window.end)?.due;
            let (counts, values, evidence) = Default::default();
            let content = Content { end: window.end, confidence: Confidence::CERTAIN, counts, values, evidence };
            let identity = Identity { start: window.start, subject: entity, first_event: Some(events[0].position) };
            Some(Finding { identity, due, content: Arc::new(content), replaces: Vec::new() })
        })
    }
}

const EVENTS: i64 = 12_000;

/// Runs ticks of event times, each with the watermark at its end. Gives the matches and the questions per event.
fn cost(role_at: RoleAt, emit: Emit, ticks: impl Iterator<Item = (Vec<i64>, i64)>) -> (i64, u64) {
    static ALONE: Mutex<()> = Mutex::new(());
    let event = |time: i64| {
        let position = Position { time, source: 0, tie: Default::default(), partition: 0, offset: time as u64 };
        let roles = Roles::default().with(role_at(time) as usize);
        (Sign::Add, Record { position, entity: "busy".into(), roles, id: None, fields: Default::default() })
    };
    let script = ticks.map(|(times, watermark)| (times.into_iter().map(event).collect(), watermark));
    let trace = Arc::new(Trace::scripted(emit, EVENTS, script.collect()));
    let mut plan = Plan::straight(&mut fastrand::Rng::with_seed(1), &trace);
    plan.allowance = None;
    let _alone = ALONE.lock();
    QUESTIONS.store(0, Ordering::Relaxed);
    let outcome = run(&Scope::new::<Triple>(json!({}), vec![json!({}); 3]), &trace, &plan);
    let matches = outcome.lines.iter().filter(|line| line.status == Status::Final).count();
    (matches as i64, QUESTIONS.load(Ordering::Relaxed) / EVENTS as u64)
}

/// Roles in three blocks give one match, while thousands of attempts stay open.
fn in_blocks(time: i64) -> i64 {
    time * 3 / EVENTS
}

#[test]
fn a_busy_entity_costs_a_bounded_amount_per_event() {
    const PER_TICK: i64 = 60;
    let layouts: [(RoleAt, i64); 2] = [(|time| time % 3, EVENTS / 3), (in_blocks, 1)];
    for (role_at, expected) in layouts {
        // One event of each tick belongs far back, among attempts that have passed it.
        let arriving = |tick: i64| {
            let on_time = tick * PER_TICK..(tick + 1) * PER_TICK - 1;
            let late = (tick * 7 % (EVENTS / PER_TICK) + 1) * PER_TICK - 1;
            (on_time.chain([late]).collect(), tick * PER_TICK)
        };
        let (matches, per_event) = cost(role_at, Emit::Early, (0..EVENTS / PER_TICK).map(arriving));
        assert_eq!(matches, expected);
        assert!(per_event < 50, "{per_event} questions per event");
    }
}

#[test]
fn events_in_reverse_cost_no_more_until_a_version_depends_on_them() {
    // Each tick has an earlier next step for every open attempt.
    let times: Vec<_> = (0..EVENTS / 3).chain((EVENTS / 3..EVENTS).rev()).collect();
    for (emit, watermark) in [(Emit::OnClose, EVENTS / 3), (Emit::Final, EVENTS)] {
        let (matches, per_event) = cost(in_blocks, emit, times.chunks(20).map(|tick| (tick.to_vec(), watermark)));
        assert_eq!(matches, 1);
        assert!(per_event < 10, "{per_event} questions per event under {emit:?}");
    }
}
