//! Renders the records that are set aside, each with its reason and its text.

use base64::Engine;
use corrflow_connectors::write_json_string;
use corrflow_dataflows::Time;

use super::{Lines, Stream, field, write_event_id, write_instant, write_number};
use crate::input::{Reason, Record, Run};
use crate::plan::{Plan, Scope, Source};

/// A record that cannot be used.
pub(crate) struct SetAside<'a> {
    pub plan: &'a Plan,
    pub run: &'a Run,
    /// Its index in the run's block.
    pub index: usize,
}

impl SetAside<'_> {
    #[cold]
    pub fn quarantined(&self, reason: Reason, lines: &mut Lines) {
        self.push(Stream::Ingest, None, lines, |out| {
            field("reason", out, |out| write_json_string(reason.name(), out));
            let message = match self.run.block.complaint(self.index).filter(|_| reason != Reason::FutureTime) {
                Some(complaint) => complaint,
                None => &format!(
                    "its time is more than {} after its arrival; check the producer's clock and `time_zone`, or raise \
                     `max_future`",
                    self.source().max_future
                ),
            };
            field("message", out, |out| write_json_string(message, out));
        });
    }

    #[cold]
    pub fn unresolved(&self, scope: &Scope, lines: &mut Lines) {
        self.push(Stream::Resolution, Some(scope), lines, |out| self.write_event(out));
    }

    #[cold]
    pub fn late(&self, scope: &Scope, watermark: Time, lines: &mut Lines) {
        self.push(Stream::Late, Some(scope), lines, |out| {
            self.write_event(out);
            field("watermark", out, |out| write_instant(watermark, out));
        });
    }

    fn source(&self) -> &Source {
        &self.plan.sources[self.run.id.source as usize]
    }

    fn partition(&self) -> u32 {
        self.run.block.first_partition(self.index, self.run.id.partition)
    }

    fn record(&self) -> &Record {
        &self.run.block.records()[self.index]
    }

    fn write_event(&self, out: &mut Vec<u8>) {
        let record = self.record();
        let id = str::from_utf8(self.run.block.bytes(&record.id)).ok().filter(|id| !id.is_empty());
        field("id", out, |out| write_event_id(id, self.partition(), record.offset, out));
        field("time", out, |out| write_instant(record.time, out));
    }

    fn push(&self, stream: Stream, scope: Option<&Scope>, lines: &mut Lines, write_details: impl FnOnce(&mut Vec<u8>)) {
        let (Run { tick, id, block, .. }, offset) = (self.run, self.record().offset);
        let scope = scope.map(|scope| scope.name.as_str());
        let after = block.position_after(self.index);
        let place = [&id.source.to_be_bytes()[..], &id.partition.to_be_bytes(), &after.to_be_bytes()].concat();
        let (key, text) = block.original(self.index);
        lines.push(*tick, stream, &[&place, scope.unwrap_or_default().as_bytes()], key.as_deref(), |out| {
            out.extend_from_slice(b"{\"pipeline\":");
            write_json_string(&self.plan.name, out);
            scope.iter().for_each(|scope| field("scope", out, |out| write_json_string(scope, out)));
            field("source", out, |out| write_json_string(&self.source().name, out));
            field("partition", out, |out| write_number(self.partition(), out));
            field("offset", out, |out| write_number(offset, out));
            write_details(out);
            write_raw(text, out);
            out.push(b'}');
        });
    }
}

/// Bytes that are not text are kept exactly, beside a readable rendering.
fn write_raw(raw: &[u8], out: &mut Vec<u8>) {
    let text = String::from_utf8_lossy(raw);
    field("raw", out, |out| write_json_string(&text, out));
    if text.as_bytes() != raw {
        field("raw_base64", out, |out| write_json_string(&base64::prelude::BASE64_STANDARD.encode(raw), out));
    }
}
