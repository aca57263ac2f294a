//! Who acted on which version of an insight, who has been told of a change, and how the insights turned out.
//!
//! Consecutive versions with the same substance form a *claim*. A consumer that acted on a claim gets one notice, as
//! soon as both its report and a later claim are there, whichever comes first.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use corrflow_dataflows::runtime::{Placement, Status, Store, Timers};
use corrflow_dataflows::{Duration, MINUS_INFINITY, Tick, Time};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::burst::Issued;
use super::report::{Report, Word};
use super::{instant, owns, read_row, save_row};
use crate::engine::Parcel;
use crate::error::Result;
use crate::output::{Output, SetAside, Stream, status_name};
use crate::plan::Plan;

const MAX_CONSUMERS: usize = 100;
/// The key of the rows of reports whose tick has not ended starts so. No id does.
const WAITING: char = '~';

/// It is stored in checkpoints.
#[derive(Serialize, Deserialize)]
struct Claim {
    from_version: u64,
    substance: String,
    /// Empty for a retraction.
    basis: Vec<(String, f64)>,
}

/// It is stored in checkpoints.
#[derive(Default, Serialize, Deserialize)]
struct Consumer {
    /// For each claim that it acted on: the version, and whether it has been told.
    acted: BTreeMap<usize, (u64, bool)>,
    /// The claim that it last judged, and whether that was right.
    outcome: Option<(usize, bool)>,
}

/// It is stored in checkpoints.
#[derive(Serialize, Deserialize)]
struct Entry {
    insight: String,
    entity: String,
    version: u64,
    status: Status,
    claims: Vec<Claim>,
    consumers: BTreeMap<String, Consumer>,
    /// The clock at which it is forgotten, if its last version is final or a retraction.
    until: Option<Time>,
}

pub(crate) struct Ledger {
    plan: Arc<Plan>,
    source: usize,
    retain: Time,
    entries: HashMap<String, Entry>,
    expiries: Timers<String>,
    /// Reports of a tick that has not ended, and the keys under which some are stored.
    waiting: Vec<Parcel>,
    stored_waiting: Vec<String>,
    unsaved: Option<BTreeSet<String>>,
}

impl Ledger {
    pub fn new(plan: &Arc<Plan>, source: usize, retain: Duration, durable: bool) -> Self {
        let (entries, expiries, waiting, stored_waiting) = Default::default();
        let (plan, retain, unsaved) = (Arc::clone(plan), retain.micros(), durable.then(BTreeSet::new));
        Self { plan, source, retain, entries, expiries, waiting, stored_waiting, unsaved }
    }

    /// Ends the `ticks`. In each, the versions come before the reports.
    pub(super) fn run(
        &mut self,
        issued: Vec<Issued>,
        reports: Vec<Parcel>,
        ticks: Range<Tick>,
        length: Duration,
        output: &mut Output,
    ) {
        self.waiting.extend(reports);
        if ticks.is_empty() {
            return;
        }
        self.waiting.sort_by_key(|report| (report.original.tick, report.original.log, report.original.after));
        let later = self.waiting.split_off(self.waiting.partition_point(|report| report.original.tick < ticks.end));
        let (reports, mut issued) = (std::mem::replace(&mut self.waiting, later), issued.into_iter().peekable());
        for mut report in reports {
            let tick = report.original.tick.max(ticks.start);
            report.original.tick = tick;
            while let Some(version) = issued.next_if(|version| version.tick <= tick) {
                self.note(version, length, output);
            }
            self.expire(length.clock_of(tick));
            self.hear(&report, length.clock_of(tick), output);
        }
        issued.for_each(|version| self.note(version, length, output));
        self.expire(length.clock_of(ticks.end - 1));
    }

    fn touch(&mut self, id: &str) {
        self.unsaved.iter_mut().for_each(|unsaved| _ = unsaved.insert(id.to_owned()));
    }

    fn expire(&mut self, clock: Time) {
        while let Some(ids) = self.expiries.pop(clock) {
            for id in ids {
                if self.entries.get(&id).is_some_and(|entry| entry.until.is_some_and(|until| until <= clock)) {
                    self.entries.remove(&id);
                    self.touch(&id);
                }
            }
        }
    }

    fn note(&mut self, version: Issued, length: Duration, output: &mut Output) {
        let (tick, id, status, clock) = (version.tick, &version.id, version.status, length.clock_of(version.tick));
        self.expire(clock);
        self.touch(id);
        let entry = self.entries.entry(id.clone()).or_insert_with(|| Entry {
            insight: self.plan.insights[version.insight].name.clone(),
            entity: version.entity,
            version: 0,
            status: status,
            claims: Vec::new(),
            consumers: BTreeMap::new(),
            until: None,
        });
        let is_retraction = status == Status::Retracted;
        let (substance, basis) = if is_retraction { Default::default() } else { (version.substance, version.basis) };
        if entry.claims.last().is_none_or(|last| last.substance != substance) {
            entry.claims.push(Claim { from_version: version.version, substance, basis });
        }
        (entry.version, entry.status) = (version.version, status);
        entry.until = (is_retraction || status == Status::Final).then(|| clock.saturating_add(self.retain));
        entry.until.into_iter().for_each(|until| self.expiries.set(until, id.clone()));
        entry.notify(id, self.source, (tick, clock), output);
    }

    fn hear(&mut self, Parcel { original, matches, .. }: &Parcel, clock: Time, output: &mut Output) {
        let Some(report) = matches.first().and_then(|(_, body)| serde_json::from_slice::<Report>(body).ok()) else {
            return;
        };
        let Report { insight: id, version, consumer: name, report: word } = report;
        let mut refuse = |reason, message: &str| {
            output.counts.sources[self.source].refused += 1;
            SetAside { plan: &self.plan, original }.refused(reason, message, &mut output.lines);
        };
        let Some(entry) = self.entries.get_mut(&id).filter(|entry| version <= entry.version) else {
            return refuse(
                "unknown_insight",
                "there is no such version yet, or no longer; see `retain` under [feedback]",
            );
        };
        let claim = entry.claims.partition_point(|claim| claim.from_version <= version).saturating_sub(1);
        if entry.claims[claim].basis.is_empty() {
            return refuse("retracted_version", "this version is a retraction; report on the one that it withdrew");
        } else if entry.consumers.len() >= MAX_CONSUMERS && !entry.consumers.contains_key(&name) {
            return refuse("too_many_consumers", &format!("an insight takes reports from {MAX_CONSUMERS} consumers"));
        }
        let consumer = entry.consumers.entry(name).or_default();
        if word == Word::Acted {
            consumer.acted.entry(claim).or_insert((version, false));
        } else {
            let verdict = (claim, word == Word::Right);
            let changes =
                consumer.outcome.replace(verdict).map(|before| (before, -1)).into_iter().chain([(verdict, 1)]);
            for ((claim, is_right), by) in changes {
                for (scope, confidence) in &entry.claims[claim].basis {
                    let scope = self.plan.scopes.iter().position(|it| it.name == *scope);
                    scope.into_iter().for_each(|it| output.counts.scopes[it].outcomes.add(*confidence, is_right, by));
                }
            }
        }
        entry.notify(&id, self.source, (original.tick, clock), output);
        self.touch(&id);
    }

    pub fn save(&mut self, store: &mut dyn Store) -> Result<()> {
        for id in self.unsaved.as_mut().map(std::mem::take).unwrap_or_default() {
            save_row(id.clone(), self.entries.get(&id), store)?;
        }
        self.stored_waiting.drain(..).for_each(|key| store.delete(key.into_bytes()));
        for report in &self.waiting {
            let key = format!("{WAITING}{}:{}", report.original.log.partition, report.original.after);
            self.stored_waiting.push(key.clone());
            save_row(key, Some(report), store)?;
        }
        Ok(())
    }

    pub fn restore(&mut self, key: &[u8], row: &[u8], placement: &Placement, worker: usize) -> Result<()> {
        let key = String::from_utf8_lossy(key).into_owned();
        if key.starts_with(WAITING) {
            let report: Parcel = read_row(row)?;
            if placement.worker(report.shard) == worker {
                self.waiting.push(report);
                self.stored_waiting.push(key);
            }
        } else if owns(&key, placement, worker) {
            let entry: Entry = read_row(row)?;
            self.expiries.set(entry.until.unwrap_or(MINUS_INFINITY), key.clone());
            self.entries.insert(key, entry);
        }
        Ok(())
    }
}

impl Entry {
    /// Tells those who acted on an earlier claim than the last, and have not been told.
    fn notify(&mut self, id: &str, source: usize, (tick, clock): (Tick, Time), output: &mut Output) {
        for (name, consumer) in &mut self.consumers {
            for (acted_on, is_told) in consumer.acted.range_mut(..self.claims.len() - 1).map(|(_, acted)| acted) {
                if std::mem::replace(is_told, true) {
                    continue;
                }
                let notice = json!({
                    "consumer": name,
                    "insight": id,
                    "name": self.insight,
                    "entity": self.entity,
                    "acted_on": *acted_on,
                    "reason": if self.status == Status::Retracted { "retracted" } else { "superseded" },
                    "version": self.version,
                    "status": status_name(self.status),
                    "emitted_at": instant(clock),
                });
                output.counts.sources[source].notices += 1;
                let write = |out: &mut Vec<u8>| out.extend_from_slice(notice.to_string().as_bytes());
                output.lines.push(
                    tick,
                    Stream::Notice,
                    &[id.as_bytes(), &acted_on.to_be_bytes()],
                    Some(name.as_bytes()),
                    write,
                );
            }
        }
    }
}
