//! Gathers the correlations of one `[insights.NAME]` table into bursts, and closes each when nothing can join it.
//!
//! A correlation joins its entity's burst if it is due within `suppress` of that burst's, and else opens one. It stays
//! in that burst through its revisions.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use corrflow_dataflows::runtime::{Placement, Store, Timeline, Timers, shard_of};
use corrflow_dataflows::{Duration, INFINITY, Tick, Time};

use super::burst::{Burst, Revision};
use super::members::Member;
use super::{owns, read_row, save_row};
use crate::base::error::Result;
use crate::engine::flows::Emitted;
use crate::plan::{Insight, Plan};
use crate::record::Correlation;

pub(crate) struct Bursts {
    plan: Arc<Plan>,
    /// A position in the plan.
    insight: usize,
    /// By the insight's id.
    open: HashMap<String, Burst>,
    /// The entity, `opened` and id of each open burst, to find the one nearest to a time.
    by_entity: BTreeSet<(String, Time, String)>,
    /// The id of each correlation's burst, by the correlation's id.
    by_member: HashMap<String, String>,
    /// When each burst can close: all the scopes must be final up to that time.
    closings: Timers<String>,
    /// The bursts that have changed since the last checkpoint, or `None` if there are no checkpoints.
    unsaved: Option<BTreeSet<String>>,
}

/// The time by which a correlation joins a burst, or `None` for a retraction. A global window is never due, so it goes
/// by its last evidence.
fn time_of(Emitted { version, .. }: &Emitted) -> Option<Time> {
    let last_cited = || version.content.evidence.last().map_or(0, |citation| citation.event.time());
    version.due.map(|due| if due == INFINITY { last_cited() } else { due })
}

impl Bursts {
    pub fn new(plan: &Arc<Plan>, insight: usize, durable: bool) -> Self {
        let (open, by_entity, by_member, closings) = Default::default();
        let unsaved = durable.then(BTreeSet::new);
        Self { plan: Arc::clone(plan), insight, open, by_entity, by_member, closings, unsaved }
    }

    fn rule(&self) -> &Insight {
        &self.plan.insights[self.insight]
    }

    pub(super) fn is_open(&self, id: &str) -> bool {
        self.open.contains_key(id)
    }

    /// Runs each tick in which a correlation was emitted or a burst can close. Ticks have the given `length`.
    pub(super) fn run(&mut self, emitted: &[Emitted], timelines: &[Rc<Timeline>], length: Duration) -> Vec<Revision> {
        let (plan, mut revisions) = (Arc::clone(&self.plan), Vec::new());
        let rule = &plan.insights[self.insight];
        // A scope is final up to its settled watermark less its allowed lateness.
        let scopes =
            || rule.scopes.iter().map(|it| (&timelines[*it].settled, plan.scopes[*it].allowed_lateness.micros()));
        let first_tick_final_to = |time: Time| {
            scopes().try_fold(Tick::MIN, |tick, (settled, lateness)| {
                Some(tick.max(settled.first_reaching(time.saturating_add(lateness))?))
            })
        };
        let final_at = |tick: Tick| {
            let times = scopes().map(|(settled, lateness)| match settled.at(tick) {
                INFINITY => INFINITY,
                watermark => watermark.saturating_sub(lateness),
            });
            times.min().unwrap_or(INFINITY)
        };

        let place = |it: &Emitted| rule.scopes.iter().position(|scope| *scope == it.scope && !it.is_later_hit);
        // Events that name no entity have nothing to do with one another.
        let named = emitted.iter().filter(|emitted| !emitted.version.identity.subject.is_empty());
        let mut own: Vec<_> = named.filter_map(|emitted| Some((place(emitted)?, emitted))).collect();
        // Sorted by time, the many correlations of a batch's one tick form the same bursts as they would over many
        // ticks.
        own.sort_by_key(|(scope, emitted)| (emitted.version.tick, time_of(emitted), *scope, &emitted.id));
        let mut own = own.into_iter().peekable();
        loop {
            let next_closing = self.closings.next().and_then(first_tick_final_to);
            let next_version = own.peek().map(|(_, emitted)| emitted.version.tick);
            let Some(tick) = next_closing.into_iter().chain(next_version).min() else { return revisions };
            let (mut changed, final_to, clock) = (BTreeSet::new(), final_at(tick), length.clock_of(tick));
            while let Some((scope, emitted)) = own.next_if(|(_, emitted)| emitted.version.tick == tick) {
                changed.extend(self.apply(scope, emitted, clock));
            }
            while let Some(ids) = self.closings.pop(final_to) {
                changed.extend(ids);
            }
            revisions.extend(changed.into_iter().filter_map(|id| self.revise(id, final_to, (tick, clock))));
        }
    }

    /// Puts a version into its burst, or takes a retracted correlation out. Returns the id of that burst.
    fn apply(&mut self, scope: usize, emitted: &Emitted, clock: Time) -> Option<String> {
        let Some(time) = time_of(emitted) else {
            let id = self.by_member.remove(&emitted.id)?;
            self.open.get_mut(&id)?.members.remove(&emitted.id);
            return Some(id);
        };
        let id =
            self.by_member.get(&emitted.id).cloned().or_else(|| self.near(&emitted.version.identity.subject, time));
        let id = id.unwrap_or_else(|| self.begin(emitted, time));
        let (suppress, burst) = (self.rule().suppress.micros(), self.open.get_mut(&id)?);
        if time > burst.last {
            self.closings.set(time.saturating_add(suppress), id.clone());
        }
        let record = Correlation::new(&self.plan, &self.plan.scopes[emitted.scope], &emitted.version, clock);
        let (status, confidence) = (record.status, record.confidence);
        burst.set(Member { id: emitted.id.clone(), scope, time, status, confidence, record: Arc::new(record.into()) });
        self.by_member.insert(emitted.id.clone(), id.clone());
        Some(id)
    }

    /// The entity's open burst that is within `suppress` of `time`.
    fn near(&self, entity: &str, time: Time) -> Option<String> {
        let (suppress, from) = (self.rule().suppress.micros(), (entity.to_owned(), time + 1, String::new()));
        let neighbours =
            self.by_entity.range(..&from).next_back().into_iter().chain(self.by_entity.range(&from..).next());
        let reaches =
            |burst: &Burst| burst.entity == entity && (burst.first - suppress..=burst.last + suppress).contains(&time);
        neighbours.map(|(.., id)| id).find(|id| self.open.get(*id).is_some_and(reaches)).cloned()
    }

    /// Opens a burst and returns its id. That is a hash of the version, which opens no other burst.
    fn begin(&mut self, Emitted { id, version, .. }: &Emitted, time: Time) -> String {
        let hash = blake3::hash(format!("{}\0{id}@{}", self.rule().name, version.number).as_bytes());
        let entity = &version.identity.subject;
        let id = format!("{:03x}{}", shard_of(entity.as_bytes()), &hash.to_hex()[..29]);
        self.insert(id.clone(), Burst::new(entity.to_string(), time));
        id
    }

    fn insert(&mut self, id: String, burst: Burst) {
        self.closings.set(burst.last.saturating_add(self.rule().suppress.micros()), id.clone());
        self.by_entity.insert((burst.entity.clone(), burst.opened, id.clone()));
        self.by_member.extend(burst.members.ids().map(|member| (member.clone(), id.clone())));
        self.open.insert(id, burst);
    }

    fn revise(&mut self, id: String, final_to: Time, now: (Tick, Time)) -> Option<Revision> {
        let (suppress, burst) = (self.rule().suppress.micros(), self.open.get_mut(&id)?);
        let is_closed = burst.last.saturating_add(suppress) <= final_to && burst.members.are_all_final();
        let mut gone = burst.fold();
        let revision = burst.revise(&self.plan, self.insight, &id, is_closed, now);
        if is_closed && let Some(burst) = self.open.remove(&id) {
            self.by_entity.remove(&(burst.entity, burst.opened, id.clone()));
            gone.extend(burst.members.ids().cloned());
        }
        gone.iter().for_each(|member| _ = self.by_member.remove(member));
        self.unsaved.iter_mut().for_each(|unsaved| _ = unsaved.insert(id.clone()));
        revision
    }

    pub fn save(&mut self, store: &mut dyn Store) -> Result<()> {
        let unsaved = self.unsaved.as_mut().map(std::mem::take).unwrap_or_default();
        unsaved.into_iter().try_for_each(|id| save_row(id.clone(), self.open.get(&id), store))
    }

    pub fn restore(&mut self, id: &[u8], row: &[u8], placement: &Placement, worker: usize) -> Result<()> {
        let id = String::from_utf8_lossy(id).into_owned();
        if owns(&id, placement, worker) {
            self.insert(id, read_row(row)?);
        }
        Ok(())
    }
}
