//! The window buffer for overlapping windows of one width, such as sliding ones.
//!
//! Each entity has a tree of its events. A window is summarized from the tree once, when it is ready, so an event that
//! is on time costs nothing for the many windows that hold it. A late one is added to each.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::WindowBuffer;
use super::event_tree::{EventTree, LEAF_BYTES};
use super::publisher::Publisher;
use super::retention::Slices;
use crate::event::{Event, INFINITY, Key, MINUS_INFINITY, PackedEvent, Sign, Time};
use crate::module::{Module, Pane};
use crate::runtime::options::ScopeOptions;
use crate::runtime::state::{PREFETCH_BATCH, Spillable, StateMap, Timers};
use crate::window::{Window, Windows};

/// The first window that ends after `time`, of the entity whose events are in `tree`.
fn next_window<S>(windows: &Windows, tree: &EventTree<S>, time: Time) -> Option<Window> {
    windows.next_window(time, &|from, role| tree.first_from(from, role))
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Entity<S> {
    tree: EventTree<S>,
    /// When its next window is ready.
    ready_at: Option<Time>,
    /// When its oldest events can go.
    sweep: Option<Time>,
}

impl<S> Spillable for Entity<S> {
    const HEAP_BYTES: usize = LEAF_BYTES;

    fn probe(&self) -> Time {
        self.tree.probe()
    }
}

pub(super) struct Overlapping<M: Module> {
    windows: Windows,
    width: Time,
    slices: Slices,
    entities: StateMap<Key, Entity<M::Summary>>,
    /// The tick's events that may be in windows that are already ready.
    late: Vec<(Key, Event)>,
    /// The panes that the tick's withdrawals may have changed or removed. They are summarized again at its end.
    invalidated: BTreeSet<Pane>,
    /// By the end of the window.
    ready_timers: Timers<Key>,
    /// By the time that must be settled.
    sweeps: Timers<Key>,
    /// Every candidate window that ends by this is published or final.
    ready_until: Time,
}

impl<M: Module> Overlapping<M> {
    pub fn new(windows: Windows, slices: Slices, options: &ScopeOptions) -> Self {
        let (entities, ready_timers, sweeps) = (options.new_map(), options.new_timers(), options.new_timers());
        let (width, (late, invalidated)) = (windows.width().unwrap_or_default().micros(), Default::default());
        Self { windows, width, slices, entities, late, invalidated, ready_timers, sweeps, ready_until: MINUS_INFINITY }
    }
}

impl<M: Module> WindowBuffer<M> for Overlapping<M> {
    fn prefetch<'a>(&self, names: impl Iterator<Item = &'a str>) {
        self.entities.prefetch(names);
    }

    fn offer(&mut self, event: PackedEvent<'_>, publisher: &Publisher<M>) {
        let (name, time) = (event.entity_text(), event.time());
        let fresh = || Entity { tree: EventTree::default(), ready_at: None, sweep: None };
        let entity = self.entities.get_or_insert(name.into(), fresh);
        self.sweeps.arm(&mut entity.sweep, self.slices.passed_at(time), || name.into());
        if event.sign() == Sign::Withdraw {
            let last_end = self.ready_until.min(time + self.width);
            let next = |time| next_window(&self.windows, &entity.tree, time);
            let holding = std::iter::successors(next(time), |it| next(it.end)).take_while(|it| it.end <= last_end);
            self.invalidated.extend(holding.map(|window| Pane { window, entity: name.into() }));
            entity.tree.remove(event.position());
            return;
        }
        entity.tree.insert(event.unpack());
        if time < self.ready_until {
            self.late.push((name.into(), event.unpack()));
        }
        // An entity that has a timer is a candidate already, and only windows that end after `time` are new.
        if entity.ready_at.is_none_or(|end| time < end)
            && publisher.is_candidate(entity.tree.tally())
            && let Some(window) = next_window(&self.windows, &entity.tree, self.ready_until)
        {
            self.ready_timers.arm(&mut entity.ready_at, window.end, || name.into());
        }
    }

    fn end_tick(&mut self, publisher: &mut Publisher<M>) {
        self.add_late_events(publisher);
        for pane in std::mem::take(&mut self.invalidated) {
            publisher.retract(&pane);
            let Some(entity) = self.entities.get_mut(&pane.entity) else { continue };
            if next_window(&self.windows, &entity.tree, pane.window.end - 1) == Some(pane.window) {
                publish(&mut entity.tree, &pane, publisher);
            }
        }
        let ready_before = std::mem::replace(&mut self.ready_until, publisher.ready_until());
        while let Some(mut names) = self.ready_timers.pop(self.ready_until) {
            // Later steps sort panes too, and are faster on input that is already in order.
            names.sort();
            for names in names.chunks(PREFETCH_BATCH) {
                self.entities.prefetch(names.iter().map(Key::as_str));
                names.iter().for_each(|name| self.publish_ready(name.clone(), ready_before, publisher));
            }
        }
        self.sweep(publisher.settled());
    }

    fn next_ready(&self) -> Option<Time> {
        self.ready_timers.next()
    }

    fn next_sweep(&self) -> Option<Time> {
        self.sweeps.next()
    }

    fn each_group(&mut self, _: &Publisher<M>, visit: &mut dyn FnMut(&str, &[Event])) {
        self.entities.each(|name, entity| visit(name, &entity.tree.events()));
    }
}

impl<M: Module> Overlapping<M> {
    /// Brings the windows that were ready before this tick up to date.
    fn add_late_events(&mut self, publisher: &mut Publisher<M>) {
        let mut late = std::mem::take(&mut self.late);
        late.sort();
        for same_entity in late.chunk_by(|a, b| a.0 == b.0) {
            let name = &same_entity[0].0;
            let Some(Entity { tree, .. }) = self.entities.get_mut(name) else { continue };
            // Many windows ask for ranges of these too.
            let mut added = EventTree::default();
            same_entity.iter().for_each(|(_, event)| added.insert(event.clone()));
            let mut done = MINUS_INFINITY;
            for time in same_entity.iter().map(|(_, event)| event.time()) {
                let last_end = self.ready_until.min(time + self.width);
                while let Some(window) =
                    next_window(&self.windows, tree, done.max(time)).filter(|it| it.end <= last_end)
                {
                    done = window.end;
                    let pane = Pane { window, entity: name.clone() };
                    match publisher.parts(&pane) {
                        Some(_) => publisher.add_from(&mut added, &pane),
                        None => publish(tree, &pane, publisher),
                    }
                }
            }
        }
    }

    fn publish_ready(&mut self, name: Key, mut done: Time, publisher: &mut Publisher<M>) {
        let Some(entity) = self.entities.get_mut(&name) else { return };
        if entity.ready_at.take_if(|end| *end <= self.ready_until).is_none()
            || !publisher.is_candidate(entity.tree.tally())
        {
            return;
        }
        while let Some(window) = next_window(&self.windows, &entity.tree, done) {
            if window.end > self.ready_until {
                return self.ready_timers.arm(&mut entity.ready_at, window.end, || name);
            }
            publish(&mut entity.tree, &Pane { window, entity: name.clone() }, publisher);
            done = window.end;
        }
    }

    fn sweep(&mut self, settled: Time) {
        let horizon = self.slices.horizon(settled);
        while let Some(names) = self.sweeps.pop(settled) {
            for name in names {
                let Some(entity) = self.entities.get_mut(&name) else { continue };
                if entity.sweep.take_if(|at| *at <= settled).is_none() {
                    continue;
                }
                entity.tree.remove_before(horizon);
                match entity.tree.first_from(MINUS_INFINITY, None).filter(|_| horizon < INFINITY) {
                    Some(oldest) => self.sweeps.arm(&mut entity.sweep, self.slices.passed_at(oldest), || name),
                    None => drop(self.entities.remove(name)),
                }
            }
        }
        self.entities.trim();
    }
}

/// Publishes a pane that the dataflow does not hold yet, if it is a candidate.
fn publish<M: Module>(tree: &mut EventTree<M::Summary>, pane: &Pane, publisher: &mut Publisher<M>) {
    if publisher.is_candidate(tree.tally_in(pane.window)) {
        publisher.add_from(tree, pane);
    }
}
