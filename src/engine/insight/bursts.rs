//! Gathers the correlations of one `[insights.NAME]` table into bursts, and closes each when nothing can join it.
//!
//! A correlation joins its entity's burst if it is due within `suppress` of that burst's, and else opens one. It stays
//! in that burst through its revisions.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use corrflow_dataflows::runtime::{Placement, Store, Timeline, Timers, shard_of};
use corrflow_dataflows::{Duration, INFINITY, Tick, Time};
use serde::Deserialize;

use super::burst::{Burst, Issued};
use super::members::Member;
use super::{owns, read_row, save_row};
use crate::base::error::Result;
use crate::plan::{Insight, Plan};
use crate::record::Emitted;

pub(crate) struct Bursts {
    plan: Arc<Plan>,
    /// A position in the plan.
    insight: usize,
    /// By the insight's id.
    open: HashMap<String, Burst>,
    /// Each one's entity, `opened` and id.
    by_entity: BTreeSet<(String, Time, String)>,
    /// The burst of each correlation.
    by_member: HashMap<String, String>,
    /// By the time up to which all the scopes must be final.
    closings: Timers<String>,
    unsaved: Option<BTreeSet<String>>,
}

#[derive(Deserialize)]
struct Scored {
    confidence: f64,
}

/// `None` for a retraction. A global window is never due, so its last evidence stands in.
fn time_of(version: &Emitted) -> Option<Time> {
    version.due.map(|due| if due == INFINITY { version.last_cited } else { due })
}

impl Bursts {
    pub fn new(plan: &Arc<Plan>, insight: usize, durable: bool) -> Self {
        let (open, by_entity, by_member, closings) = Default::default();
        Self {
            plan: Arc::clone(plan),
            insight,
            open,
            by_entity,
            by_member,
            closings,
            unsaved: durable.then(BTreeSet::new),
        }
    }

    fn rule(&self) -> &Insight {
        &self.plan.insights[self.insight]
    }

    pub(super) fn is_open(&self, id: &str) -> bool {
        self.open.contains_key(id)
    }

    pub(super) fn run(&mut self, emitted: &[Emitted], timelines: &[Timeline], length: Duration) -> Vec<Issued> {
        let (plan, mut issued) = (Arc::clone(&self.plan), Vec::new());
        let rule = &plan.insights[self.insight];
        let clocks =
            || rule.scopes.iter().map(|it| (&timelines[*it].settled, plan.scopes[*it].allowed_lateness.micros()));
        let place = |version: &Emitted| rule.scopes.iter().position(|scope| *scope == version.scope);
        let mut emitted: Vec<_> = emitted.iter().filter_map(|version| Some((place(version)?, version))).collect();
        // By time, so that a tick with many correlations, as in a batch, chains them as many ticks would.
        emitted.sort_by_key(|(scope, version)| (version.tick, time_of(version), *scope, &version.id));
        let mut emitted = emitted.into_iter().peekable();
        loop {
            let reached = |at: Time| {
                clocks().try_fold(Tick::MIN, |last, (it, by)| Some(last.max(it.first_reaching(at.saturating_add(by))?)))
            };
            let woken = self.closings.next().and_then(reached);
            let Some(tick) = woken.into_iter().chain(emitted.peek().map(|(_, version)| version.tick)).min() else {
                break;
            };
            let mut touched = BTreeSet::new();
            while let Some((scope, version)) = emitted.next_if(|(_, version)| version.tick == tick) {
                touched.extend(self.take(scope, version));
            }
            let settled = clocks()
                .map(|(it, by)| if it.at(tick) == INFINITY { INFINITY } else { it.at(tick).saturating_sub(by) });
            let settled = settled.min().unwrap_or(INFINITY);
            while let Some(ids) = self.closings.pop(settled) {
                touched.extend(ids);
            }
            issued.extend(touched.into_iter().filter_map(|id| self.revise(id, settled, (tick, length.clock_of(tick)))));
        }
        issued
    }

    /// Gives the id of the burst that changed.
    fn take(&mut self, scope: usize, version: &Emitted) -> Option<String> {
        let Some(time) = time_of(version) else {
            let id = self.by_member.remove(&version.id)?;
            self.open.get_mut(&id)?.members.remove(&version.id);
            return Some(id);
        };
        let id = self.by_member.get(&version.id).cloned().or_else(|| self.near(&version.subject, time));
        let id = id.unwrap_or_else(|| self.begin(version, time));
        let (suppress, burst) = (self.rule().suppress.micros(), self.open.get_mut(&id)?);
        if time > burst.last {
            self.closings.set(time.saturating_add(suppress), id.clone());
        }
        let (record, status) = (String::from_utf8_lossy(&version.text).into_owned(), version.status);
        let confidence = serde_json::from_str(&record).map_or(0.0, |Scored { confidence }| confidence);
        burst.set(Member { id: version.id.clone(), scope, time, status, confidence, record });
        self.by_member.insert(version.id.clone(), id.clone());
        Some(id)
    }

    fn near(&self, entity: &str, time: Time) -> Option<String> {
        let (suppress, from) = (self.rule().suppress.micros(), (entity.to_owned(), time + 1, String::new()));
        let neighbours =
            self.by_entity.range(..&from).next_back().into_iter().chain(self.by_entity.range(&from..).next());
        let reaches =
            |burst: &Burst| burst.entity == entity && (burst.first - suppress..=burst.last + suppress).contains(&time);
        neighbours.map(|(.., id)| id).find(|id| self.open.get(*id).is_some_and(reaches)).cloned()
    }

    /// A correlation's version opens a burst once, so no two insights share an id.
    fn begin(&mut self, version: &Emitted, time: Time) -> String {
        let hash = blake3::hash(format!("{}\0{}@{}", self.rule().name, version.id, version.number).as_bytes());
        let id = format!("{:03x}{}", shard_of(version.subject.as_bytes()), &hash.to_hex()[..29]);
        self.insert(id.clone(), Burst::new(version.subject.to_string(), time));
        id
    }

    fn insert(&mut self, id: String, burst: Burst) {
        self.closings.set(burst.last.saturating_add(self.rule().suppress.micros()), id.clone());
        self.by_entity.insert((burst.entity.clone(), burst.opened, id.clone()));
        self.by_member.extend(burst.members.ids().map(|member| (member.clone(), id.clone())));
        self.open.insert(id, burst);
    }

    fn revise(&mut self, id: String, settled: Time, now: (Tick, Time)) -> Option<Issued> {
        let (suppress, burst) = (self.rule().suppress.micros(), self.open.get_mut(&id)?);
        let is_closed = burst.last.saturating_add(suppress) <= settled && burst.members.are_all_final();
        let mut gone = burst.fold();
        let issued = burst.revise(&self.plan, self.insight, &id, is_closed, now);
        if is_closed && let Some(burst) = self.open.remove(&id) {
            self.by_entity.remove(&(burst.entity, burst.opened, id.clone()));
            gone.extend(burst.members.ids().cloned());
        }
        gone.iter().for_each(|member| _ = self.by_member.remove(member));
        self.unsaved.iter_mut().for_each(|unsaved| _ = unsaved.insert(id.clone()));
        issued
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
