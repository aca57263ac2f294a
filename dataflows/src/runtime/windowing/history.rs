//! History: adds to each published pane one summary of the same entity's earlier windows.
//!
//! What [`Module::recall`] keeps of a final window is merged into one of a few *spans*, so an entity's past takes the
//! same room whatever the horizon. A span counts for a pane if its first window starts within the horizon.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use foldhash::HashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::PaneJoin;
use super::parts::Part;
use super::publisher::{Phase, Publisher};
use crate::event::{Duration, Key, Time};
use crate::module::{Module, Pane};
use crate::runtime::options::ScopeOptions;
use crate::runtime::state::{
    RowKind, RowState, SPAN_BYTES, Spillable, StateError, StateMap, Store, Timers, Usage, decode, encode,
};
use crate::window::Window;

/// How many spans a horizon is cut into. It is part of the stored format, and of the results.
const SPANS: i64 = 16;

/// Some consecutive windows of one entity. It is stored in checkpoints.
#[derive(Clone, Serialize, Deserialize)]
struct Span<S> {
    /// The start of the first.
    start: Time,
    recalled: Arc<S>,
}

/// A window that is not final.
#[derive(Serialize, Deserialize)]
struct Open<S> {
    recalled: Option<Arc<S>>,
    /// The summary of the past that its pane has in the dataflow, or `None` until that is computed.
    given: Option<Option<Arc<S>>>,
}

#[derive(Serialize, Deserialize)]
struct Entity<S> {
    spans: Vec<Span<S>>,
    open: BTreeMap<Window, Open<S>>,
    /// The spans as of one open window, so that a newer window need not merge all the open ones again.
    resume: Option<(Window, Vec<Span<S>>)>,
    sweep: Option<Time>,
    row: RowState,
}

impl<S> Entity<S> {
    fn new(spans: Vec<Span<S>>, row: RowState) -> Self {
        Self { spans, open: BTreeMap::new(), resume: None, sweep: None, row }
    }
}

impl<S: Serialize + DeserializeOwned> Spillable for Entity<S> {
    const HEAP_BYTES: usize = 12 * size_of::<(Window, Open<S>)>() + 2 * size_of::<S>();

    fn row(&self) -> RowState {
        self.row
    }
}

/// The lengths of the horizon and of a span.
#[derive(Clone, Copy)]
struct Reach {
    horizon: Time,
    span: Time,
}

impl Reach {
    /// Adds the window from `start`, which is later than all in `spans`.
    fn extend<M: Module>(self, spans: &mut Vec<Span<M::Summary>>, start: Time, recalled: Arc<M::Summary>, module: &M) {
        match spans.last_mut().filter(|last| last.start.div_euclid(self.span) == start.div_euclid(self.span)) {
            Some(last) => last.recalled = Arc::new(module.merge(&[&last.recalled, &recalled])),
            None => spans.push(Span { start, recalled }),
        }
    }

    /// Drops the spans that count for no window from `start` on.
    fn forget<S>(self, spans: &mut Vec<Span<S>>, start: Time) {
        spans.retain(|span| span.start + self.horizon >= start);
    }
}

pub(super) struct History<M: Module> {
    reach: Reach,
    entities: StateMap<Key, Entity<M::Summary>>,
    /// The published panes.
    open: BTreeSet<Pane>,
    sweeps: Timers<Key>,
    span_count: usize,
    /// What each span counts for in the state budget.
    span_bytes: u64,
}

impl<M: Module> History<M> {
    pub fn new(horizon: Duration, width: Duration, options: &ScopeOptions) -> Self {
        let windows_in_span = ((horizon.micros() / width.micros() + SPANS - 1) / SPANS).max(1);
        let (entities, open, sweeps) = (options.new_map(), BTreeSet::new(), options.new_timers());
        let reach = Reach { horizon: horizon.micros(), span: windows_in_span * width.micros() };
        Self { reach, entities, open, sweeps, span_count: 0, span_bytes: SPAN_BYTES * options.evidence.len() as u64 }
    }

    /// Takes note of what a pane holds now.
    fn recall(&mut self, pane: &Pane, publisher: &mut Publisher<M>) {
        let fresh = || Entity::new(Vec::new(), RowState::default());
        let open = &mut self.entities.get_or_insert(pane.entity.clone(), fresh).open;
        let Some(parts) = publisher.parts(pane) else {
            self.open.remove(pane);
            let given = open.remove(&pane.window).and_then(|open| open.given.flatten());
            return given.into_iter().for_each(|past| publisher.send(pane.clone(), past, Phase::Output, -1));
        };
        let recalled =
            publisher.module.recall(pane.window, &Part::merged(parts, &*publisher.module).summary).map(Arc::new);
        open.entry(pane.window).or_insert(Open { recalled: None, given: None }).recalled = recalled;
        self.open.insert(pane.clone());
    }

    /// Updates the past of each of an entity's panes. Nothing before the window `changed` has changed.
    fn refresh(&mut self, name: Key, changed: Window, publisher: &mut Publisher<M>) {
        let Some(entity) = self.entities.get_mut(&name) else { return };
        entity.resume.take_if(|(window, _)| changed < *window);
        let is_stale = |window: &Window, open: &Open<M::Summary>| *window > changed || open.given.is_none();
        if entity.open.is_empty() {
            return self.sweeps.arm(&mut entity.sweep, changed.start, || name);
        } else if !entity.open.range(changed..).any(|(window, open)| is_stale(window, open)) {
            return;
        }
        let (from, mut spans) = match entity.resume.take() {
            Some((window, spans)) => (Bound::Included(window), spans),
            None => (Bound::Unbounded, entity.spans.clone()),
        };
        let last = entity.open.keys().next_back().copied();
        for (window, open) in entity.open.range_mut((from, Bound::Unbounded)) {
            entity.resume = (Some(*window) == last).then(|| (*window, spans.clone()));
            self.reach.forget(&mut spans, window.start);
            if is_stale(window, open) {
                let recalled: Vec<_> = spans.iter().map(|span| &*span.recalled).collect();
                let past = (!recalled.is_empty()).then(|| Arc::new(publisher.module.merge(&recalled)));
                let before = open.given.replace(past.clone()).flatten();
                if before != past {
                    for (past, diff) in [(before, -1), (past, 1)].into_iter().filter_map(|(it, by)| Some((it?, by))) {
                        publisher.send(Pane { window: *window, entity: name.clone() }, past, Phase::Output, diff);
                    }
                }
            }
            if let Some(recalled) = &open.recalled {
                self.reach.extend(&mut spans, window.start, Arc::clone(recalled), &*publisher.module);
            }
        }
    }

    /// Moves a final window into its entity's spans.
    fn fold(&mut self, pane: Pane, publisher: &mut Publisher<M>) {
        let Some(entity) = self.entities.get_mut(&pane.entity) else { return };
        let Some(Open { recalled, given }) = entity.open.remove(&pane.window) else { return };
        entity.resume.take_if(|(window, _)| *window <= pane.window);
        self.span_count -= entity.spans.len();
        self.reach.forget(&mut entity.spans, pane.window.start);
        if let Some(recalled) = recalled {
            self.reach.extend(&mut entity.spans, pane.window.start, recalled, &*publisher.module);
            entity.row.changed = true;
        }
        self.span_count += entity.spans.len();
        let expires = entity.spans.first().map_or(pane.window.start, |first| first.start + self.reach.horizon);
        self.sweeps.arm(&mut entity.sweep, expires, || pane.entity.clone());
        given.flatten().into_iter().for_each(|past| publisher.send(pane.clone(), past, Phase::Expiry, -1));
    }
}

impl<M: Module> PaneJoin<M> for History<M> {
    fn end_tick(&mut self, touched: BTreeSet<Pane>, publisher: &mut Publisher<M>) {
        let mut changed = HashMap::default();
        for pane in touched {
            self.recall(&pane, publisher);
            changed.entry(pane.entity).or_insert(pane.window);
        }
        changed.into_iter().for_each(|(name, window)| self.refresh(name, window, publisher));
        while self.open.first().is_some_and(|pane| pane.window.end <= publisher.settled()) {
            self.open.pop_first().into_iter().for_each(|pane| self.fold(pane, publisher));
        }
    }

    fn sweep(&mut self, horizon: Time) {
        while let Some(names) = self.sweeps.pop(horizon.saturating_sub(1)) {
            for name in names {
                let Some(entity) = self.entities.get_mut(&name) else { continue };
                if entity.sweep.take_if(|at| *at < horizon).is_none() {
                    continue;
                }
                self.span_count -= entity.spans.len();
                self.reach.forget(&mut entity.spans, horizon);
                self.span_count += entity.spans.len();
                entity.row.changed = true;
                if let Some(first) = entity.spans.first() {
                    self.sweeps.arm(&mut entity.sweep, first.start + self.reach.horizon, || name);
                } else if entity.open.is_empty() {
                    self.entities.remove(name);
                }
            }
        }
        self.entities.trim();
    }

    fn usage(&self) -> Usage {
        Usage { baselines: self.span_count as u64 * self.span_bytes, ..Usage::default() }
    }

    fn save(&mut self, store: &mut dyn Store) -> Result<(), StateError> {
        self.entities.save(|name, entity| {
            let Some(entity) = entity else { return RowKind::Folded.key(name).map(|key| store.delete(key)) };
            store.put(RowKind::Folded.key(name)?, encode(&entity.spans)?);
            entity.row = RowState::SAVED;
            Ok(())
        })
    }

    fn restore(&mut self, name: Key, row: &[u8]) -> Result<(), StateError> {
        let mut entity = Entity::new(decode(row)?, RowState::SAVED);
        self.span_count += entity.spans.len();
        let expires = entity.spans.first().map_or(Time::MIN, |first| first.start + self.reach.horizon);
        self.sweeps.arm(&mut entity.sweep, expires, || name.clone());
        self.entities.get_or_insert(name, || entity);
        Ok(())
    }
}
