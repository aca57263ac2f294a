//! Follows the feedback on one worker's insights. It sends a notice to each consumer that acted on a version that no
//! longer holds, and counts the outcomes.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use corrflow_dataflows::runtime::{Placement, Status, Store, Timers};
use corrflow_dataflows::{Duration, Tick, Time};

use super::burst::Revision;
use super::history::{InsightHistory, Outcome, Reaction};
use super::{owns, read_row, save_row};
use crate::base::error::Result;
use crate::engine::forward::ForwardedRecord;
use crate::plan::Plan;
use crate::record::{Feedback, Instant, Notice, NoticeReason, Output, SetAside, Stream};

/// Starts the stored key of feedback whose tick has not ended. No insight's id starts with it.
const WAITING: char = '~';

pub(crate) struct FeedbackTracker {
    plan: Arc<Plan>,
    /// The position in the plan of the source of feedback.
    source: usize,
    /// For how long after its last version an insight takes feedback.
    retain: Time,
    /// By the insight's id.
    histories: HashMap<String, InsightHistory>,
    expiries: Timers<String>,
    /// Until the first round, the insights that were open at the checkpoint.
    restored: Vec<String>,
    /// Feedback whose tick has not ended.
    waiting: Vec<ForwardedRecord>,
    /// The keys under which the last checkpoint stored such feedback.
    stored_waiting: Vec<String>,
    /// The histories that have changed since the last checkpoint, or `None` if there are no checkpoints.
    unsaved: Option<BTreeSet<String>>,
}

impl FeedbackTracker {
    pub fn new(plan: &Arc<Plan>, source: usize, retain: Duration, durable: bool) -> Self {
        let (histories, expiries, restored, waiting, stored_waiting) = Default::default();
        let (plan, retain, unsaved) = (Arc::clone(plan), retain.micros(), durable.then(BTreeSet::new));
        Self { plan, source, retain, histories, expiries, restored, waiting, stored_waiting, unsaved }
    }

    /// An insight that `--reset-scope` dropped never gets a last version. Its `retain` runs from `clock` instead.
    pub(super) fn end_those_reset(&mut self, is_open: impl Fn(&str) -> bool, clock: Time) {
        for id in std::mem::take(&mut self.restored).iter().filter(|id| !is_open(id)) {
            self.set_end(id, Some(clock));
        }
    }

    /// Starts the insight's `retain` at `clock`. `None` says that the insight is open.
    fn set_end(&mut self, id: &str, clock: Option<Time>) {
        let until = clock.map(|clock| clock.saturating_add(self.retain));
        self.histories.get_mut(id).into_iter().for_each(|history| history.until = until);
        until.into_iter().for_each(|until| self.expiries.set(until, id.to_owned()));
        self.mark_unsaved(id);
    }

    /// Runs the `ticks`. In each, the new versions are taken before the feedback.
    pub(super) fn run(
        &mut self,
        revisions: Vec<Revision>,
        feedback: Vec<ForwardedRecord>,
        ticks: Range<Tick>,
        length: Duration,
        output: &mut Output,
    ) {
        self.waiting.extend(feedback);
        if ticks.is_empty() {
            return;
        }
        self.waiting.sort_by_key(|record| (record.original.tick, record.original.log, record.original.after));
        let later = self.waiting.split_off(self.waiting.partition_point(|record| record.original.tick < ticks.end));
        let (feedback, mut revisions) = (std::mem::replace(&mut self.waiting, later), revisions.into_iter().peekable());
        for mut record in feedback {
            let tick = record.original.tick.max(ticks.start);
            record.original.tick = tick;
            while let Some(version) = revisions.next_if(|version| version.tick <= tick) {
                self.add_version(version, length, output);
            }
            self.expire(length.clock_of(tick));
            self.add_feedback(&record, length.clock_of(tick), output);
        }
        revisions.for_each(|version| self.add_version(version, length, output));
        self.expire(length.clock_of(ticks.end - 1));
    }

    fn mark_unsaved(&mut self, id: &str) {
        self.unsaved.iter_mut().for_each(|unsaved| _ = unsaved.insert(id.to_owned()));
    }

    fn expire(&mut self, clock: Time) {
        while let Some(ids) = self.expiries.pop(clock) {
            for id in ids {
                if self.histories.get(&id).is_some_and(|history| history.until.is_some_and(|until| until <= clock)) {
                    self.histories.remove(&id);
                    self.mark_unsaved(&id);
                }
            }
        }
    }

    fn add_version(&mut self, revision: Revision, length: Duration, output: &mut Output) {
        let (id, tick, clock) = (revision.record.id.clone(), revision.tick, length.clock_of(revision.tick));
        let is_last = matches!(revision.record.status, Status::Retracted | Status::Final);
        self.expire(clock);
        let history = self.histories.entry(id.clone()).or_insert_with(|| InsightHistory::new(&revision.record));
        for (consumer, acted_on) in history.add_version(revision) {
            self.notify(&id, &consumer, acted_on, (tick, clock), output);
        }
        self.set_end(&id, is_last.then_some(clock));
    }

    fn add_feedback(&mut self, record: &ForwardedRecord, clock: Time, output: &mut Output) {
        let unpacked = record.matches.first().and_then(|(_, body)| serde_json::from_slice::<Feedback>(body).ok());
        let Some(feedback) = unpacked else { return };
        let (id, original) = (&feedback.insight, &record.original);
        match self.histories.get_mut(id).map_or_else(Reaction::unknown, |history| history.add_feedback(&feedback)) {
            Reaction::Refuse(reason, message) => {
                output.counts.sources[self.source].refused += 1;
                return SetAside { plan: &self.plan, original }.refused(reason, &message, &mut output.lines);
            }
            Reaction::Notify => self.notify(id, &feedback.consumer, feedback.version, (original.tick, clock), output),
            Reaction::Count { earlier, new } => {
                earlier.iter().for_each(|earlier| self.count(earlier, -1, output));
                self.count(&new, 1, output);
            }
            Reaction::Nothing => {}
        }
        self.mark_unsaved(id);
    }

    fn count(&self, Outcome { basis, is_right }: &Outcome, by: i64, output: &mut Output) {
        for (name, confidence) in basis {
            let scope = self.plan.scopes.iter().position(|scope| scope.name == *name);
            scope.into_iter().for_each(|it| output.counts.scopes[it].outcomes.add(*confidence, *is_right, by));
        }
    }

    fn notify(&self, id: &str, consumer: &str, acted_on: u64, (tick, clock): (Tick, Time), output: &mut Output) {
        let Some(history) = self.histories.get(id) else { return };
        let is_retracted = history.status == Status::Retracted;
        let notice = Notice {
            pipeline: self.plan.name.clone(),
            consumer: consumer.to_owned(),
            insight: id.to_owned(),
            name: history.insight.clone(),
            entity: history.entity.clone(),
            acted_on,
            reason: if is_retracted { NoticeReason::Retracted } else { NoticeReason::Superseded },
            version: history.version,
            status: history.status,
            emitted_at: Instant(clock),
        };
        output.counts.sources[self.source].notices += 1;
        let order = [id.as_bytes(), &acted_on.to_be_bytes()];
        output.lines.push(tick, Stream::Notice, &order, Some(consumer.as_bytes()), &notice);
    }

    pub fn save(&mut self, store: &mut dyn Store) -> Result<()> {
        for id in self.unsaved.as_mut().map(std::mem::take).unwrap_or_default() {
            save_row(id.clone(), self.histories.get(&id), store)?;
        }
        self.stored_waiting.drain(..).for_each(|key| store.delete(key.into_bytes()));
        for record in &self.waiting {
            let key = format!("{WAITING}{}:{}", record.original.log.partition, record.original.after);
            self.stored_waiting.push(key.clone());
            save_row(key, Some(record), store)?;
        }
        Ok(())
    }

    pub fn restore(&mut self, key: &[u8], row: &[u8], placement: &Placement, worker: usize) -> Result<()> {
        let key = String::from_utf8_lossy(key).into_owned();
        if key.starts_with(WAITING) {
            let record: ForwardedRecord = read_row(row)?;
            if placement.worker(record.shard) == worker {
                self.waiting.push(record);
                self.stored_waiting.push(key);
            }
        } else if owns(&key, placement, worker) {
            let history: InsightHistory = read_row(row)?;
            match history.until {
                Some(until) => self.expiries.set(until, key.clone()),
                None => self.restored.push(key.clone()),
            }
            self.histories.insert(key, history);
        }
        Ok(())
    }
}
