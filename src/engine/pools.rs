//! The pools on one worker, and the layouts under which checkpoints hold their events.
//!
//! Stored events are never rewritten. After a change of the pipeline they stay under their old layout until they
//! expire, and each of its scopes reads them in the pool that it is in now.

use std::rc::Rc;

use corrflow_dataflows::runtime::{Horizon, Pool, PoolMember, ScopeOptions, ScopeSet, Store, Timeline};
use corrflow_dataflows::{INFINITY, Time};
use serde::{Deserialize, Serialize};

use super::exchange::{self, Events};
use crate::plan::{Plan, ScopeIndex};

/// The layout of some of a checkpoint's events, with those of its scopes that still keep their state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredLayout {
    /// The name of their owner in the checkpoint.
    pub number: u32,
    /// In the order of the plan.
    pub members: Vec<PoolMember>,
}

struct Layout {
    stored: StoredLayout,
    /// Each pool that has one of its scopes, with that pool's number for the layout.
    readers: Vec<(usize, usize)>,
    /// Whether the checkpoint has events of it. If not, an old layout is forgotten.
    has_events: bool,
}

pub(super) struct Pools {
    /// Those of the plan. One more follows if scopes that are in none have events in a stored layout.
    pools: Vec<Pool>,
    of_scope: Vec<Option<usize>>,
    /// One for each of the plan's pools, and then the old ones.
    layouts: Vec<Layout>,
    /// The lane of each of the plan's pools.
    lanes: Vec<usize>,
}

impl Pools {
    /// `options` gives those of a scope.
    pub fn new<'a>(
        plan: &Plan,
        stored: &[StoredLayout],
        options: impl Fn(ScopeIndex) -> &'a ScopeOptions,
        scopes: &ScopeSet,
    ) -> Self {
        let (mut pools, mut layouts, mut old) = (Vec::new(), Vec::new(), stored.to_vec());
        let mut unused = stored.iter().map(|layout| layout.number + 1).max().unwrap_or(0)..;
        for (index, planned) in plan.pools.all.iter().enumerate() {
            pools.push(Pool::new(&planned.members, options(planned.members[0].scope), scopes));
            let same = old.iter().position(|layout| layout.members == planned.members).map(|at| old.swap_remove(at));
            let number = same.map(|layout| layout.number).or_else(|| unused.next()).unwrap_or_default();
            let stored = StoredLayout { number, members: planned.members.clone() };
            layouts.push(Layout { stored, readers: vec![(index, 0)], has_events: true });
        }
        let mut of_scope = plan.pools.by_scope(plan.scopes.len());
        for stored in old {
            let mut members = stored.members.clone();
            for PoolMember { scope, .. } in &members {
                if *of_scope[*scope].get_or_insert(plan.pools.all.len()) == pools.len() {
                    pools.push(Pool::new(&[], options(*scope), scopes));
                }
            }
            members.sort_by_key(|member| of_scope[member.scope]);
            let by_pool = members.chunk_by(|one, other| of_scope[one.scope] == of_scope[other.scope]);
            let readers = by_pool.filter_map(|members| {
                let pool = of_scope[members[0].scope]?;
                Some((pool, pools[pool].add_layout(members.to_vec(), scopes)))
            });
            layouts.push(Layout { stored, readers: readers.collect(), has_events: false });
        }
        Self { pools, of_scope, layouts, lanes: plan.pools.all.iter().map(|pool| pool.lane).collect() }
    }

    /// The pool that a scope is in, if any.
    pub fn of(&mut self, scope: ScopeIndex) -> Option<&mut Pool> {
        self.pools.get_mut((*self.of_scope.get(scope)?)?)
    }

    /// Feeds the pools. This must come before their scopes are fed.
    pub fn feed(&mut self, events: &[Vec<Events>], timelines: &[Rc<Timeline>], scopes: &mut ScopeSet) {
        for own in events.iter().flatten() {
            if let Some((pool, timeline)) = self.of(own.lane).zip(timelines.get(own.lane)) {
                pool.pin(own.lane, own.bytes(), timeline.settled.at(timeline.ticks().start - 1), scopes);
            }
        }
        for (index, pool) in self.pools.iter_mut().enumerate() {
            let events = self.lanes.get(index).map(|lane| exchange::by_tick(events, *lane));
            pool.feed(&events.unwrap_or_default(), timelines, scopes);
        }
    }

    /// Visits parts of the sizes of the events that pools hold for scopes. `settled` gives a scope's settled watermark.
    pub fn each_size(
        &self,
        settled: impl Fn(ScopeIndex) -> Time,
        scopes: &ScopeSet,
        mut visit: impl FnMut(ScopeIndex, i64),
    ) {
        self.pools.iter().for_each(|pool| pool.each_size(&settled, scopes, &mut visit));
    }

    pub fn unsaved_bytes(&self) -> usize {
        self.pools.iter().map(Pool::unsaved_bytes).sum()
    }

    /// The layouts that the next checkpoint needs.
    pub fn layouts(&self) -> Vec<StoredLayout> {
        self.layouts.iter().filter(|layout| layout.has_events).map(|layout| layout.stored.clone()).collect()
    }

    /// Writes the changes of each layout to `store`, and then calls `saved` with its number.
    pub fn save<S: Store>(
        &mut self,
        settled: impl Fn(ScopeIndex) -> Time,
        store: &mut S,
        mut saved: impl FnMut(u32, &mut S),
    ) {
        for (index, Layout { stored, .. }) in self.layouts.iter().enumerate() {
            if index < self.lanes.len() {
                self.pools[index].save(&settled, store);
            } else {
                let time = stored.members.iter().map(|member| settled(member.scope)).min().unwrap_or(INFINITY);
                store.expire(Horizon { time, arrival: INFINITY });
            }
            saved(stored.number, store);
        }
    }

    /// The position of the layout with this number.
    pub fn position(&self, number: u32) -> Option<usize> {
        self.layouts.iter().position(|layout| layout.stored.number == number)
    }

    /// Restores this worker's share of a segment of the layout at `position`.
    pub fn restore(
        &mut self,
        position: usize,
        segment: &[u8],
        settled: impl Fn(ScopeIndex) -> Time,
        scopes: &ScopeSet,
    ) {
        self.layouts[position].has_events = true;
        for &(pool, layout) in &self.layouts[position].readers {
            self.pools[pool].restore_segment(layout, segment, &settled, scopes);
        }
    }

    /// Call it when all state has been restored.
    pub fn finish_restoring(&mut self, settled: impl Fn(ScopeIndex) -> Time, scopes: &mut ScopeSet) {
        self.pools.iter_mut().for_each(|pool| pool.finish_restoring(&settled, scopes));
    }
}
