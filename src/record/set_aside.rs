//! Puts an input record that cannot be used into the `dlq` output for its kind of fault.

use corrflow_dataflows::{Offset, Time};

use super::dlq::{Deployment, Origin, QuarantineReason, Quarantined, RawText, TooLate, Unresolved};
use super::fields::{Instant, event_id};
use super::json::OutputRecord;
use super::lines::{Lines, Stream};
use super::original::Original;
use crate::plan::{Plan, Scope, Source};

/// An input record that is about to be set aside.
pub(crate) struct SetAside<'a> {
    pub plan: &'a Plan,
    pub original: &'a Original<'a>,
}

impl SetAside<'_> {
    /// `error` is what the decoder found wrong. It knows nothing of a time in the future.
    #[cold]
    pub fn quarantined(&self, reason: QuarantineReason, error: Option<&str>, lines: &mut Lines) {
        let message = match error.filter(|_| reason != QuarantineReason::FutureTime) {
            Some(error) => error.to_owned(),
            None => format!(
                "its time is more than {} after its arrival; check the producer's clock and `time_zone`, or raise \
                 `max_future`",
                self.source().max_future
            ),
        };
        let (deployment, origin, text) = self.common_fields();
        self.push(Stream::Ingest, "", &Quarantined { deployment, origin, reason, message, text }, lines);
    }

    /// For an alias or feedback that could be read, but cannot be applied.
    #[cold]
    pub fn refused(&self, reason: &str, message: &str, lines: &mut Lines) {
        let (deployment, origin, text) = self.common_fields();
        let (reason, message) = (reason.to_owned(), Some(message.to_owned()));
        let record = Unresolved { deployment, scope: None, origin, id: None, time: None, reason, message, text };
        self.push(Stream::Resolution, "", &record, lines);
    }

    /// For an event that has no entity in `scope`.
    #[cold]
    pub fn unresolved(&self, scope: &Scope, reason: &str, lines: &mut Lines) {
        let (deployment, origin, text) = self.common_fields();
        let record = Unresolved {
            deployment,
            scope: Some(scope.name.clone()),
            origin,
            id: Some(self.event_id()),
            time: Instant::finite(self.original.time),
            reason: reason.to_owned(),
            message: None,
            text,
        };
        self.push(Stream::Resolution, &scope.name, &record, lines);
    }

    /// For an event that is too late for `scope`. [`TooLate`] explains the times.
    #[cold]
    pub fn late(
        &self,
        scope: &Scope,
        watermark: Time,
        applies_from: Option<Time>,
        replaces: Option<Time>,
        lines: &mut Lines,
    ) {
        let (deployment, origin, text) = self.common_fields();
        let record = TooLate {
            deployment,
            scope: scope.name.clone(),
            origin,
            id: self.event_id(),
            time: Instant(self.original.time),
            watermark: Instant::finite(watermark),
            applies_from: applies_from.map(Instant::finite),
            replaces_time: replaces.map(Instant),
            text,
        };
        self.push(Stream::Late, &scope.name, &record, lines);
    }

    fn source(&self) -> &Source {
        &self.plan.sources[self.original.source as usize]
    }

    fn event_id(&self) -> String {
        event_id(self.original.id.as_deref(), self.original.partition, Offset::of(self.original.offset))
    }

    fn common_fields(&self) -> (Deployment, Origin, RawText) {
        let generation = Some(self.plan.generation()).filter(|generation| *generation > 1);
        let Offset { offset, item } = self.source().offset(self.original.offset);
        (
            Deployment { pipeline: self.plan.name.clone(), generation },
            Origin { source: self.source().name.clone(), partition: self.original.partition, offset, item },
            RawText::new(&self.original.text),
        )
    }

    /// Within a tick, records are sorted as the input is, then by the use of a table, and then by scope.
    fn push(&self, stream: Stream, scope: &str, record: &impl OutputRecord, lines: &mut Lines) {
        let Original { tick, log, source, after, offset, key, .. } = self.original;
        let item = self.source().offset(*offset).item.unwrap_or(0).to_be_bytes();
        let order = [&log.source.to_be_bytes()[..], &log.partition.to_be_bytes(), &after.to_be_bytes(), &item];
        lines.push(*tick, stream, &[&order.concat(), &source.to_be_bytes(), scope.as_bytes()], key.as_deref(), record);
    }
}
