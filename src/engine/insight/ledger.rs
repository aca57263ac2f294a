//! Who acted on which version of an insight, who has been told of a change, and how the insights turned out.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use corrflow_dataflows::runtime::{Placement, Status, Store, Timers};
use corrflow_dataflows::{Duration, Tick, Time};
use serde_json::json;

use super::burst::Issued;
use super::entry::{Entry, Heard, Verdict};
use super::report::Report;
use super::{instant, owns, read_row, save_row};
use crate::base::error::Result;
use crate::engine::ForwardedRecord;
use crate::plan::Plan;
use crate::record::{Output, SetAside, Stream, status_name};

/// The key of the rows of reports whose tick has not ended starts so. No id does.
const WAITING: char = '~';

pub(crate) struct Ledger {
    plan: Arc<Plan>,
    source: usize,
    retain: Time,
    entries: HashMap<String, Entry>,
    expiries: Timers<String>,
    /// The entries that a checkpoint had as open, until the first round.
    restored: Vec<String>,
    /// Reports of a tick that has not ended, and the keys under which some are stored.
    waiting: Vec<ForwardedRecord>,
    stored_waiting: Vec<String>,
    unsaved: Option<BTreeSet<String>>,
}

impl Ledger {
    pub fn new(plan: &Arc<Plan>, source: usize, retain: Duration, durable: bool) -> Self {
        let (entries, expiries, restored, waiting, stored_waiting) = Default::default();
        let (plan, retain, unsaved) = (Arc::clone(plan), retain.micros(), durable.then(BTreeSet::new));
        Self { plan, source, retain, entries, expiries, restored, waiting, stored_waiting, unsaved }
    }

    /// An insight that was reset has no last version, so its `retain` runs from the first `clock` after that.
    pub(super) fn end_orphans(&mut self, is_open: impl Fn(&str) -> bool, clock: Time) {
        std::mem::take(&mut self.restored).iter().filter(|id| !is_open(id)).for_each(|id| self.end(id, Some(clock)));
    }

    /// `None` opens it again.
    fn end(&mut self, id: &str, clock: Option<Time>) {
        let until = clock.map(|clock| clock.saturating_add(self.retain));
        self.entries.get_mut(id).into_iter().for_each(|entry| entry.until = until);
        until.into_iter().for_each(|until| self.expiries.set(until, id.to_owned()));
        self.touch(id);
    }

    /// Ends the `ticks`. In each, the versions come before the reports.
    pub(super) fn run(
        &mut self,
        issued: Vec<Issued>,
        reports: Vec<ForwardedRecord>,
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
        let (id, tick, clock) = (version.id.clone(), version.tick, length.clock_of(version.tick));
        let is_last = matches!(version.status, Status::Retracted | Status::Final);
        self.expire(clock);
        let new = || Entry::new(self.plan.insights[version.insight].name.clone(), &version);
        for (consumer, acted_on) in self.entries.entry(id.clone()).or_insert_with(new).note(version) {
            self.notify(&id, &consumer, acted_on, (tick, clock), output);
        }
        self.end(&id, is_last.then_some(clock));
    }

    fn hear(&mut self, ForwardedRecord { original, matches, .. }: &ForwardedRecord, clock: Time, output: &mut Output) {
        let Some(report) = matches.first().and_then(|(_, body)| serde_json::from_slice::<Report>(body).ok()) else {
            return;
        };
        let Report { insight: id, version, consumer, .. } = &report;
        match self.entries.get_mut(id).map_or_else(Heard::unknown, |entry| entry.hear(&report)) {
            Heard::Refused(reason, message) => {
                output.counts.sources[self.source].refused += 1;
                return SetAside { plan: &self.plan, original }.refused(reason, &message, &mut output.lines);
            }
            Heard::Outdated => self.notify(id, consumer, *version, (original.tick, clock), output),
            Heard::Judged(before, now) => {
                before.iter().for_each(|before| self.tally(before, -1, output));
                self.tally(&now, 1, output);
            }
            Heard::Nothing => {}
        }
        self.touch(id);
    }

    fn tally(&self, Verdict { basis, is_right }: &Verdict, by: i64, output: &mut Output) {
        for (name, confidence) in basis {
            let scope = self.plan.scopes.iter().position(|scope| scope.name == *name);
            scope.into_iter().for_each(|it| output.counts.scopes[it].outcomes.add(*confidence, *is_right, by));
        }
    }

    fn notify(&self, id: &str, consumer: &str, acted_on: u64, (tick, clock): (Tick, Time), output: &mut Output) {
        let Some(entry) = self.entries.get(id) else { return };
        let notice = json!({
            "pipeline": self.plan.name,
            "consumer": consumer,
            "insight": id,
            "name": entry.insight,
            "entity": entry.entity,
            "acted_on": acted_on,
            "reason": if entry.status == Status::Retracted { "retracted" } else { "superseded" },
            "version": entry.version,
            "status": status_name(entry.status),
            "emitted_at": instant(clock),
        });
        output.counts.sources[self.source].notices += 1;
        let write = |out: &mut Vec<u8>| out.extend_from_slice(notice.to_string().as_bytes());
        let order = [id.as_bytes(), &acted_on.to_be_bytes()];
        output.lines.push(tick, Stream::Notice, &order, Some(consumer.as_bytes()), write);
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
            let report: ForwardedRecord = read_row(row)?;
            if placement.worker(report.shard) == worker {
                self.waiting.push(report);
                self.stored_waiting.push(key);
            }
        } else if owns(&key, placement, worker) {
            let entry: Entry = read_row(row)?;
            match entry.until {
                Some(until) => self.expiries.set(until, key.clone()),
                None => self.restored.push(key.clone()),
            }
            self.entries.insert(key, entry);
        }
        Ok(())
    }
}
