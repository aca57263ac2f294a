//! What a run puts out: lines of JSON in a fixed order, counts, and the places that they are written to.

mod canonical;
mod correlation;
mod counts;
mod dlq;
mod entry;
mod example;
mod lines;
mod original;
mod outcomes;
mod remarks;
mod retry;
mod roles;
mod suspects;

use corrflow_dataflows::Offset;
use serde::{Deserialize, Serialize};

pub(crate) use canonical::{CANONICAL_FORMAT, EARLIEST, publish_watermark, write_head};
pub(crate) use correlation::{CorrelationWriter, Emitted, sortable, status_name};
pub(crate) use counts::{Counts, ScopeCounts, Silence, SourceCounts, round_up};
pub(crate) use dlq::{Reason, SetAside};
pub(crate) use entry::DlqEntry;
pub(crate) use example::Example;
pub(crate) use lines::{Line, Lines, Stream};
pub(crate) use original::Original;
pub(crate) use remarks::{ExclusionReport, NonNumber, NonNumberKind, NonNumberReport};
pub(crate) use retry::{RETRY_LOG, Retry, retry_file, retry_topic, takes_retries};
pub(crate) use roles::RoleCounts;

/// One worker's output of one round.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Output {
    pub lines: Lines,
    pub counts: Counts,
}

impl Output {
    pub fn new(plan: &crate::plan::Plan) -> Self {
        Self { lines: Lines::default(), counts: Counts::new(plan) }
    }
}

/// All workers' lines of a round, in an order that does not depend on who made them.
pub(crate) fn in_order(outputs: &[Output]) -> Vec<Line<'_>> {
    let mut lines: Vec<_> = outputs.iter().flat_map(|output| output.lines.iter()).collect();
    lines.sort_by_key(|line| (line.tick, line.stream, line.order, line.key));
    lines
}

pub(crate) fn write_number(number: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// A time as a JSON string, or null for an infinity.
pub(crate) fn write_instant(time: corrflow_dataflows::Time, out: &mut Vec<u8>) {
    if matches!(time, corrflow_dataflows::MINUS_INFINITY | corrflow_dataflows::INFINITY) {
        return out.extend_from_slice(b"null");
    }
    out.push(b'"');
    corrflow_connectors::write_time(time, out);
    out.push(b'"');
}

/// The same as a value.
pub(crate) fn instant(time: corrflow_dataflows::Time) -> serde_json::Value {
    let mut text = Vec::new();
    write_instant(time, &mut text);
    serde_json::from_slice(&text).unwrap_or_default()
}

/// An event's id as a JSON string: its `event_id`, else where it was read.
fn write_event_id(id: Option<&str>, partition: u32, offset: u64, out: &mut Vec<u8>) {
    if let Some(id) = id {
        return corrflow_connectors::write_json_string(id, out);
    }
    out.push(b'"');
    write_number(partition, out);
    out.push(b':');
    let Offset { offset, item } = Offset::of(offset);
    write_number(offset, out);
    if let Some(item) = item {
        out.push(b'.');
        write_number(item, out);
    }
    out.push(b'"');
}

/// The field `offset` and, for an event of a batch, `item`.
pub(crate) fn write_offset(Offset { offset, item }: Offset, out: &mut Vec<u8>) {
    field("offset", out, |out| write_number(offset, out));
    item.into_iter().for_each(|item| field("item", out, |out| write_number(item, out)));
}

/// A comma, then a name that needs no escapes, then what `write` appends.
pub(crate) fn field(name: &str, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    [",\"", name, "\":"].iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
    write(out);
}
