//! Probes: operators that are fed only one entity's events, with the watermarks of the replay.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Instant;

use corrflow_dataflows::runtime::{
    Operator, Placement, ScopeOptions, ScopeSet, Status, Timeline, Version, worker_config,
};
use corrflow_dataflows::{
    Citation, Collection, Confidence, Content, Declaration, Duration, Event, Finding, Identity, Module, Pane, Setup,
    Tick, Windows, in_order, reduce_in_place,
};
use timely::communication::Allocator;
use timely::worker::Worker;

pub(super) struct Probe {
    /// It is never dropped: the process ends soon, and tearing a dataflow down takes time.
    running: ManuallyDrop<(Worker, ScopeSet)>,
    /// Versions of the ticks that have been fed, and not yet reached.
    pub ahead: VecDeque<Version>,
    /// The last version of each finding that is not retracted.
    pub current: BTreeMap<Identity, Version>,
}

impl Probe {
    pub fn new(operator: Arc<dyn Operator>, options: ScopeOptions) -> Self {
        let mut worker = Worker::new(worker_config(), Allocator::Thread(Default::default()), Some(Instant::now()));
        let mut scopes = ScopeSet::new(Placement::even(1));
        scopes.install(&mut worker, operator, options, 0);
        Self { running: ManuallyDrop::new((worker, scopes)), ahead: VecDeque::new(), current: BTreeMap::new() }
    }

    /// Feeds the events of some ticks. The versions that they cause join `ahead`.
    pub fn feed(&mut self, events: &[(Tick, &[u8])], timeline: &Timeline) {
        let (worker, scopes) = &mut *self.running;
        scopes[0].feed(events, timeline);
        scopes.end_ticks(0, timeline);
        worker.step_while(|| !scopes.is_computed());
        self.ahead.extend(scopes[0].revise(timeline));
    }

    /// Brings `current` to the end of `tick`.
    pub fn reach(&mut self, tick: Tick) {
        for version in self.ahead.drain(..self.ahead.partition_point(|version| version.tick <= tick)) {
            match version.status {
                Status::Retracted => self.current.remove(&version.identity),
                _ => self.current.insert(version.identity.clone(), version),
            };
        }
    }
}

/// The probes of one scope. Comparing what they find shows which test a window fails.
pub(super) struct Probes {
    /// The scope's own operator, which the governor and the end of the input leave alone.
    pub exact: Probe,
    /// With no tests at all, so that it finds every window.
    pub open: Probe,
    /// With the tests of its roles alone.
    pub unscored: Probe,
    /// With `having` alone.
    pub having: Probe,
    /// An [`EventLister`], if the scope is a sequence or a `first_seen`, or has a rolling window.
    pub events: Option<Probe>,
}

impl Probes {
    /// The probe that finds every correlation that the scope can have. Bursts move when a test is left out.
    pub fn widest(&self, declaration: &Declaration) -> &Probe {
        if declaration.windows.rolling_width().is_some() { &self.exact } else { &self.open }
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut Probe> {
        [&mut self.exact, &mut self.open, &mut self.unscored, &mut self.having].into_iter().chain(&mut self.events)
    }
}

/// An operator that only lists the events of each instant, so that attempts and hits can be traced through them.
///
/// It gets the events as any operator does, with their context filled in and their roles decided. An event is too late
/// for it exactly when it is too late for a sequence.
pub(super) struct EventLister;

impl Module for EventLister {
    type Settings = ();
    type RoleSettings = ();
    type Summary = Vec<Event>;

    fn configure((): (), _: Vec<(String, ())>, _: &mut Setup) -> Self {
        Self
    }

    fn declare(&self) -> Declaration {
        let mut declaration = Declaration::new(Windows::Session(Duration::from_micros(1)));
        declaration.values.push("digest".to_owned());
        declaration
    }

    fn summarize(&self, events: &[Event]) -> Vec<Event> {
        events.to_vec()
    }

    fn merge(&self, summaries: &[&Vec<Event>]) -> Vec<Event> {
        in_order(summaries.iter().copied())
    }

    fn correlate<'scope>(
        self: Arc<Self>,
        panes: Collection<'scope, (Pane, Arc<Vec<Event>>)>,
    ) -> Collection<'scope, Finding> {
        reduce_in_place(panes, "EventLister", move |Pane { window, entity }, summaries| {
            let events = in_order(summaries.iter().map(|it| &***it));
            // Without a digest, a change to a column that evidence does not show would make no new version.
            let mut digest = DefaultHasher::new();
            format!("{events:?}").hash(&mut digest);
            let content = Content {
                end: window.end,
                confidence: Confidence::CERTAIN,
                counts: Default::default(),
                values: vec![Some(digest.finish().into())],
                evidence: events.into_iter().map(|event| Citation { event, role: 0 }).collect(),
            };
            let identity = Identity::new(entity.clone(), window.start);
            Some(Finding { identity, due: window.end, content: Arc::new(content), replaces: Vec::new() })
        })
    }
}
