//! Renders the records that are set aside, each with its reason and its text.

use base64::Engine;
use corrflow_connectors::write_json_string;
use corrflow_dataflows::Time;

use super::{Lines, Original, Stream, field, write_event_id, write_instant, write_number, write_offset};
use crate::plan::{Plan, Scope, Source};

/// Why a record is quarantined, in the order of the checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    Malformed,
    BadTime,
    FutureTime,
    MissingId,
}

impl Reason {
    pub const ALL: [Self; 4] = [Self::Malformed, Self::BadTime, Self::FutureTime, Self::MissingId];

    pub fn name(self) -> &'static str {
        ["malformed", "bad_time", "future_time", "missing_id"][self as usize]
    }
}

/// A record that cannot be used.
pub(crate) struct SetAside<'a> {
    pub plan: &'a Plan,
    pub original: &'a Original<'a>,
}

impl SetAside<'_> {
    #[cold]
    pub fn quarantined(&self, reason: Reason, complaint: Option<&str>, lines: &mut Lines) {
        let message = match complaint.filter(|_| reason != Reason::FutureTime) {
            Some(complaint) => complaint,
            None => &format!(
                "its time is more than {} after its arrival; check the producer's clock and `time_zone`, or raise \
                 `max_future`",
                self.source().max_future
            ),
        };
        self.push(Stream::Ingest, None, lines, |out| write_reason(reason.name(), message, out));
    }

    /// An alias or a report that could be read, and cannot be applied.
    #[cold]
    pub fn refused(&self, reason: &str, message: &str, lines: &mut Lines) {
        self.push(Stream::Resolution, None, lines, |out| write_reason(reason, message, out));
    }

    #[cold]
    pub fn unresolved(&self, scope: &Scope, reason: &str, lines: &mut Lines) {
        self.push(Stream::Resolution, Some(scope), lines, |out| {
            self.write_event(out);
            field("reason", out, |out| write_json_string(reason, out));
        });
    }

    /// An update of context `applies_from` a later time than its own. A change can be too late for the event that it
    /// `replaces`, which is at that time.
    #[cold]
    pub fn late(
        &self,
        scope: &Scope,
        watermark: Time,
        applies_from: Option<Time>,
        replaces: Option<Time>,
        lines: &mut Lines,
    ) {
        self.push(Stream::Late, Some(scope), lines, |out| {
            self.write_event(out);
            let times = [("watermark", Some(watermark)), ("applies_from", applies_from), ("replaces_time", replaces)];
            for (name, time) in times.into_iter().filter_map(|(name, time)| Some((name, time?))) {
                field(name, out, |out| write_instant(time, out));
            }
        });
    }

    fn source(&self) -> &Source {
        &self.plan.sources[self.original.log.source as usize]
    }

    fn write_event(&self, out: &mut Vec<u8>) {
        let Original { id, partition, offset, time, .. } = self.original;
        field("id", out, |out| write_event_id(id.as_deref(), *partition, *offset, out));
        field("time", out, |out| write_instant(*time, out));
    }

    fn push(&self, stream: Stream, scope: Option<&Scope>, lines: &mut Lines, write_details: impl FnOnce(&mut Vec<u8>)) {
        let Original { tick, log, after, partition, offset, key, text, .. } = self.original;
        let scope = scope.map(|scope| scope.name.as_str());
        let offset = self.source().offset(*offset);
        let item = offset.item.unwrap_or(0).to_be_bytes();
        let place = [&log.source.to_be_bytes()[..], &log.partition.to_be_bytes(), &after.to_be_bytes(), &item].concat();
        lines.push(*tick, stream, &[&place, scope.unwrap_or_default().as_bytes()], key.as_deref(), |out| {
            out.extend_from_slice(b"{\"pipeline\":");
            write_json_string(&self.plan.name, out);
            if self.plan.generation() > 1 {
                field("generation", out, |out| write_number(self.plan.generation(), out));
            }
            scope.iter().for_each(|scope| field("scope", out, |out| write_json_string(scope, out)));
            field("source", out, |out| write_json_string(&self.source().name, out));
            field("partition", out, |out| write_number(*partition, out));
            write_offset(offset, out);
            write_details(out);
            write_raw(text, out);
            out.push(b'}');
        });
    }
}

fn write_reason(reason: &str, message: &str, out: &mut Vec<u8>) {
    field("reason", out, |out| write_json_string(reason, out));
    field("message", out, |out| write_json_string(message, out));
}

/// Bytes that are not text are kept exactly, beside a readable rendering.
fn write_raw(raw: &[u8], out: &mut Vec<u8>) {
    let text = String::from_utf8_lossy(raw);
    field("raw", out, |out| write_json_string(&text, out));
    if text.as_bytes() != raw {
        field("raw_base64", out, |out| write_json_string(&base64::prelude::BASE64_STANDARD.encode(raw), out));
    }
}
