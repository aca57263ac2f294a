//! Windows of one width that overlap: sliding ones, and those around the events of the first role.
//!
//! Each entity has a track of its events. A window is summed up from the track once, when it could be emitted, so an
//! event that is on time costs nothing for the many windows that hold it. A late one is added to each.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::track::{LEAF_BYTES, Track};
use super::{Gate, Outlet, Slices};
use crate::event::{Event, Key};
use crate::module::{Module, Pane};
use crate::packed::{Packed, Sign};
use crate::runtime::spill::{Spillable, Table};
use crate::runtime::timers::Timers;
use crate::runtime::{Rules, WARMED};
use crate::time::{Duration, INFINITY, MINUS_INFINITY, Time};
use crate::windows::{Window, first_sliding};

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Sliding { width: Duration, every: Duration },
    Around { before: Duration, after: Duration },
}

impl Shape {
    fn width(self) -> Time {
        match self {
            Self::Sliding { width, .. } => width.micros(),
            Self::Around { before, after } => before.micros() + after.micros(),
        }
    }

    /// The first window of `track` that ends after `time`.
    fn next<S>(self, track: &Track<S>, time: Time) -> Option<Window> {
        // No event is as early or late as these, and the arithmetic below cannot overflow between them.
        let time = time.clamp(Time::MIN / 2, Time::MAX / 2);
        match self {
            Self::Sliding { width, every } => {
                let window = first_sliding(time, width, every);
                let first = track.first_from(window.start, None)?;
                Some(if first < window.end { window } else { first_sliding(first, width, every) })
            }
            Self::Around { before, after } => {
                let anchor = track.first_from(time + 1 - after.micros(), Some(0))?;
                Some(Window { start: anchor - before.micros(), end: anchor + after.micros() })
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Entity<S> {
    track: Track<S>,
    /// When its next window could be emitted.
    ripens: Option<Time>,
    /// When its oldest events can go.
    sweep: Option<Time>,
}

impl<S> Spillable for Entity<S> {
    const HEAP_BYTES: usize = LEAF_BYTES;

    fn probe(&self) -> Time {
        self.track.probe()
    }
}

pub(super) struct Overlapping<S> {
    shape: Shape,
    slices: Slices,
    entities: Table<Key, Entity<S>>,
    /// The tick's events that may be in windows that could already be emitted.
    late: Vec<(Key, Event)>,
    /// The windows that the tick's withdrawals may have changed or removed. They are summed up afresh, last.
    spoiled: BTreeSet<Pane>,
    /// By the end of the window.
    ripening: Timers<Key>,
    /// By the time that must be settled.
    sweeps: Timers<Key>,
    /// Every candidate window that ends by this is published or final.
    ripe_until: Time,
}

impl<S> Overlapping<S> {
    pub fn new(shape: Shape, slices: Slices, rules: &Rules) -> Self {
        let (entities, ripening, sweeps) = (Table::new(rules), Timers::spilling(rules), Timers::spilling(rules));
        let (late, spoiled) = Default::default();
        Self { shape, slices, entities, late, spoiled, ripening, sweeps, ripe_until: MINUS_INFINITY }
    }
}

impl<M: Module> Gate<M> for Overlapping<M::Summary> {
    fn warm<'a>(&self, names: impl Iterator<Item = &'a str>) {
        self.entities.warm(names);
    }

    fn offer(&mut self, event: Packed<'_>, outlet: &Outlet<M>) {
        let (name, time) = (event.entity_text(), event.time());
        let fresh = || Entity { track: Track::default(), ripens: None, sweep: None };
        let entity = self.entities.get_or_insert(name.into(), fresh);
        self.sweeps.arm(&mut entity.sweep, self.slices.passed_at(time), || name.into());
        if event.sign() == Sign::Withdraw {
            let last_end = self.ripe_until.min(time + self.shape.width());
            let windows = std::iter::successors(self.shape.next(&entity.track, time), |it| {
                self.shape.next(&entity.track, it.end)
            });
            let holding = windows.take_while(|window| window.end <= last_end);
            self.spoiled.extend(holding.map(|window| Pane { window, entity: name.into() }));
            entity.track.remove(event.position());
            return;
        }
        entity.track.insert(event.unpack());
        if time < self.ripe_until {
            self.late.push((name.into(), event.unpack()));
        }
        // An entity that has a timer is a candidate already, and only windows that end after `time` are new.
        if entity.ripens.is_none_or(|end| time < end)
            && outlet.is_candidate(entity.track.tally())
            && let Some(window) = self.shape.next(&entity.track, self.ripe_until)
        {
            self.ripening.arm(&mut entity.ripens, window.end, || name.into());
        }
    }

    fn end_tick(&mut self, outlet: &mut Outlet<M>) {
        self.add_late_events(outlet);
        for pane in std::mem::take(&mut self.spoiled) {
            outlet.retract(&pane);
            let Some(entity) = self.entities.get_mut(&pane.entity) else { continue };
            if self.shape.next(&entity.track, pane.window.end - 1) == Some(pane.window) {
                publish(&mut entity.track, &pane, outlet);
            }
        }
        let ripe_before = std::mem::replace(&mut self.ripe_until, outlet.ripe_until());
        while let Some(mut names) = self.ripening.pop(self.ripe_until) {
            // All that follows sorts panes too, and these stay in order from one window to the next.
            names.sort();
            for names in names.chunks(WARMED) {
                self.entities.warm(names.iter().map(Key::as_str));
                names.iter().for_each(|name| self.ripen(name.clone(), ripe_before, outlet));
            }
        }
        self.sweep(outlet.settled());
    }

    fn next_ripening(&self) -> Option<Time> {
        self.ripening.next()
    }

    fn next_sweep(&self) -> Option<Time> {
        self.sweeps.next()
    }

    fn each_group(&self, visit: &mut dyn FnMut(&str, &[Event])) {
        self.entities.each(|name, entity| visit(name, &entity.track.events()));
    }

    fn slice_of(&self, time: Time) -> Option<Window> {
        Some(self.slices.of(time))
    }

    fn horizon(&self, settled: Time) -> Time {
        self.slices.horizon(settled)
    }
}

impl<S> Overlapping<S> {
    /// Brings the windows that were ripe before this tick up to date.
    fn add_late_events<M: Module<Summary = S>>(&mut self, outlet: &mut Outlet<M>) {
        let mut late = std::mem::take(&mut self.late);
        late.sort();
        for same_entity in late.chunk_by(|a, b| a.0 == b.0) {
            let name = &same_entity[0].0;
            let Some(Entity { track, .. }) = self.entities.get_mut(name) else { continue };
            // Many windows ask for ranges of these too.
            let mut added = Track::default();
            same_entity.iter().for_each(|(_, event)| added.insert(event.clone()));
            let mut done = MINUS_INFINITY;
            for time in same_entity.iter().map(|(_, event)| event.time()) {
                let last_end = self.ripe_until.min(time + self.shape.width());
                while let Some(window) = self.shape.next(track, done.max(time)).filter(|it| it.end <= last_end) {
                    done = window.end;
                    let pane = Pane { window, entity: name.clone() };
                    match outlet.parts(&pane) {
                        Some(_) => add(&mut added, &pane, outlet),
                        None => publish(track, &pane, outlet),
                    }
                }
            }
        }
    }

    fn ripen<M: Module<Summary = S>>(&mut self, name: Key, mut done: Time, outlet: &mut Outlet<M>) {
        let Some(entity) = self.entities.get_mut(&name) else { return };
        if entity.ripens.take_if(|end| *end <= self.ripe_until).is_none() || !outlet.is_candidate(entity.track.tally())
        {
            return;
        }
        while let Some(window) = self.shape.next(&entity.track, done) {
            if window.end > self.ripe_until {
                return self.ripening.arm(&mut entity.ripens, window.end, || name);
            }
            publish(&mut entity.track, &Pane { window, entity: name.clone() }, outlet);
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
                entity.track.remove_before(horizon);
                match entity.track.first_from(MINUS_INFINITY, None).filter(|_| horizon < INFINITY) {
                    Some(oldest) => self.sweeps.arm(&mut entity.sweep, self.slices.passed_at(oldest), || name),
                    None => drop(self.entities.remove(name)),
                }
            }
        }
        self.entities.trim();
    }
}

/// Shows the dataflow a pane that it does not hold, if the pane is a candidate.
fn publish<M: Module>(track: &mut Track<M::Summary>, pane: &Pane, outlet: &mut Outlet<M>) {
    if outlet.is_candidate(track.tally_in(pane.window)) {
        add(track, pane, outlet);
    }
}

/// Adds to a pane those of a track's events that are in its window.
fn add<M: Module>(track: &mut Track<M::Summary>, pane: &Pane, outlet: &mut Outlet<M>) {
    if outlet.rules.shortcuts {
        let part = track.summarize(pane.window, &*outlet.module);
        outlet.add(pane, part);
    } else {
        let mut events = Vec::new();
        track.events_in(pane.window, &mut events);
        outlet.add_events(pane, &events);
    }
}
