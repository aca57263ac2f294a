//! What a pool keeps of one entity: its events, and how far each scope has got its copy of them.

use serde::{Deserialize, Serialize};

use super::candidates::{CandidateTests, Census};
use super::event::PooledEvent;
use super::layout::Layout;
use crate::event::{MINUS_INFINITY, PackedEvent, Time, earliest, push_number, split_number};
use crate::runtime::state::Spillable;

/// A scope that has been handed some of the entity's events.
#[derive(Serialize, Deserialize)]
struct Served {
    scope: usize,
    /// It has those of its events that start before this byte.
    handed: usize,
    /// It gets every event before this time, candidate or not, as it has events that the pool does not know.
    pinned_until: Time,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Entity {
    /// In the order of arrival. Each is the number of its layout, and the packed event.
    events: Vec<u8>,
    census: Census,
    /// Sorted by scope.
    served: Vec<Served>,
    /// The latest of any scope.
    pinned_until: Time,
    /// When it is swept next, and how many events the last sweep left.
    pub sweep: Option<Time>,
    kept: u32,
}

impl Spillable for Entity {
    const HEAP_BYTES: usize = 0;

    fn probe(&self) -> Time {
        self.events.last().copied().unwrap_or(0).into()
    }
}

impl Entity {
    pub fn new() -> Self {
        let (events, census, served, sweep, kept) = Default::default();
        Self { events, census, served, pinned_until: MINUS_INFINITY, sweep, kept }
    }

    /// Adds an event that counts under `roles`. Returns whether to sweep when that expires, if no sweep comes sooner.
    /// A sweep reads all events, so it is not brought forward until their number has doubled.
    #[inline]
    pub fn push(&mut self, layout: usize, event: PackedEvent<'_>, roles: &[usize], tests: &CandidateTests) -> bool {
        self.events.reserve(1 + event.bytes.len());
        push_number(&mut self.events, layout as u64);
        self.events.extend_from_slice(event.bytes);
        self.census.add(event.time(), roles, tests);
        self.census.events() / 2 >= self.kept
    }

    /// Adds the scopes to `due` that need the entity's events, now that it has one at `time` in these `roles`.
    #[inline]
    pub fn find_due(
        &mut self,
        (time, roles): (Time, &[usize]),
        (layouts, tests): (&[Layout], &CandidateTests),
        due: &mut Vec<usize>,
    ) {
        let all = || events_in(&self.events).map(|(at, it)| (it.packed.time(), layouts[at].counted_roles(it)));
        tests.find_passed(&mut self.census, all, (time, roles), due);
        if time < self.pinned_until {
            due.extend(self.served.iter().filter(|it| time < it.pinned_until).map(|it| it.scope));
        }
    }

    /// The events, each with the number of its layout.
    pub fn events(&self) -> impl Iterator<Item = (usize, PooledEvent<'_>)> {
        events_in(&self.events)
    }

    /// Appends the events from `horizon` on that a scope has not been handed, as the scope packs them.
    pub fn copy_unhanded(&self, scope: usize, horizon: Time, layouts: &[Layout], out: &mut Vec<u8>) {
        let from = self.served.binary_search_by_key(&scope, |it| it.scope).map_or(0, |at| self.served[at].handed);
        for (layout, event) in events_in(&self.events[from..]).filter(|(_, event)| event.packed.time() >= horizon) {
            layouts[layout].view(scope).into_iter().for_each(|view| view.push_event(event, out));
        }
    }

    /// The same, and notes that the scope has them.
    pub fn hand(&mut self, scope: usize, horizon: Time, layouts: &[Layout], out: &mut Vec<u8>) {
        self.copy_unhanded(scope, horizon, layouts, out);
        self.served(scope).handed = self.events.len();
    }

    /// Makes every event before `until` due to the scope.
    pub fn pin(&mut self, scope: usize, until: Time) {
        self.pinned_until = self.pinned_until.max(until);
        let served = self.served(scope);
        served.pinned_until = served.pinned_until.max(until);
    }

    fn served(&mut self, scope: usize) -> &mut Served {
        let at = self.served.binary_search_by_key(&scope, |it| it.scope).unwrap_or_else(|at| {
            self.served.insert(at, Served { scope, handed: 0, pinned_until: MINUS_INFINITY });
            at
        });
        &mut self.served[at]
    }

    /// Drops what has expired at this settled watermark. No scope needs an event for longer than `life`. Returns when
    /// half of what is left will have expired, or `None` if nothing is left.
    pub fn sweep(&mut self, settled: Time, life: Time, layouts: &[Layout], tests: &CandidateTests) -> Option<Time> {
        let (old, mut rest) = (std::mem::take(&mut self.events), 0);
        let (mut expiries, mut moves) = (Vec::new(), Vec::new());
        self.census = Census::default();
        self.events.reserve_exact(old.len());
        while let Some((layout, event, after)) = split_event(&old[rest..]) {
            moves.extend((!self.served.is_empty()).then_some((rest, self.events.len())));
            if let Some(expiry) = layouts[layout].shared_until(event).filter(|expiry| settled < *expiry) {
                self.push(layout, event.packed, &layouts[layout].counted_roles(event), tests);
                expiries.push(expiry);
            }
            rest = old.len() - after.len();
        }
        let is_pinned = |until: Time| until > MINUS_INFINITY && settled < until.saturating_add(life);
        self.served.retain_mut(|served| {
            let next = moves.get(moves.partition_point(|(from, _)| *from < served.handed));
            served.handed = next.map_or(self.events.len(), |(_, to)| *to);
            served.handed > 0 || is_pinned(served.pinned_until)
        });
        self.kept = self.census.events();
        let middle = expiries.len() / 2;
        let expiry = (!expiries.is_empty()).then(|| *expiries.select_nth_unstable(middle).1);
        earliest([expiry, is_pinned(self.pinned_until).then(|| self.pinned_until.saturating_add(life))])
    }
}

#[inline]
fn split_event(bytes: &[u8]) -> Option<(usize, PooledEvent<'_>, &[u8])> {
    let (layout, rest) = split_number(bytes)?;
    let event = PackedEvent::first(rest)?;
    Some((layout as usize, PooledEvent::new(event), &rest[event.bytes.len()..]))
}

fn events_in(mut bytes: &[u8]) -> impl Iterator<Item = (usize, PooledEvent<'_>)> {
    std::iter::from_fn(move || {
        let (layout, event, rest) = split_event(bytes)?;
        bytes = rest;
        Some((layout, event))
    })
}
