//! Renders the records of a canonical topic: each event once for each entity class, and the source's watermark.

use base64::Engine;
use corrflow_connectors::write_json_string;
use corrflow_dataflows::{MINUS_INFINITY, Tick, Time};

use super::{Lines, Stream, field, write_instant, write_number};
use crate::input::{CANONICAL_FORMAT, Run};
use crate::plan::Source;

/// The start of the year 1000. No event is earlier, so an earlier watermark says nothing.
const EARLIEST: Time = -30_610_224_000_000_000;

pub(crate) fn publish_event(source: &Source, run: &Run, index: usize, lines: &mut Lines) {
    let (block, classes) = (&run.block, source.published());
    let record = &block.records()[index];
    let text = |range| str::from_utf8(block.bytes(range)).ok().filter(|text| !text.is_empty());
    for (number, (class, _)) in classes.iter().enumerate() {
        let entity = text(&block.decoded.entities[index * classes.len() + number]);
        let order = [&run.id.partition.to_be_bytes()[..], &record.offset.to_be_bytes(), &(number as u32).to_be_bytes()];
        lines.push(run.tick, Stream::Canonical(run.id.source), &order, entity.map(str::as_bytes), |out| {
            write_head("event", source, out);
            field("partition", out, |out| write_number(run.id.partition, out));
            field("offset", out, |out| write_number(record.offset, out));
            write_key(block.key(index), out);
            field("arrival", out, |out| write_instant(record.arrival_or(run.clock), out));
            field("time", out, |out| write_instant(record.time, out));
            field("id", out, |out| write_optional(text(&record.id), out));
            field("class", out, |out| write_json_string(class, out));
            field("entity", out, |out| write_optional(entity, out));
            field("data", out, |out| block.write_object(index, out));
            out.push(b'}');
        });
    }
}

pub(crate) fn publish_watermark(
    source: &Source,
    number: u32,
    tick: Tick,
    (watermark, idle): (Time, bool),
    lines: &mut Lines,
) {
    lines.push(tick, Stream::Watermark(number), &[], None, |out| {
        write_head("watermark", source, out);
        field("watermark", out, |out| {
            write_instant(if watermark < EARLIEST { MINUS_INFINITY } else { watermark }, out)
        });
        out.extend_from_slice(if idle { b",\"idle\":true}" } else { b",\"idle\":false}" });
    });
}

fn write_head(kind: &str, source: &Source, out: &mut Vec<u8>) {
    out.extend_from_slice(b"{\"format\":");
    write_number(CANONICAL_FORMAT, out);
    field("kind", out, |out| write_json_string(kind, out));
    field("source", out, |out| write_json_string(&source.name, out));
}

/// The deployment that correlates needs the raw record's key for its `dlq` records.
fn write_key(key: Option<&[u8]>, out: &mut Vec<u8>) {
    match key.filter(|key| str::from_utf8(key).is_err()) {
        Some(binary) => {
            field("key_base64", out, |out| write_json_string(&base64::prelude::BASE64_STANDARD.encode(binary), out));
        }
        None => field("key", out, |out| write_optional(key.and_then(|key| str::from_utf8(key).ok()), out)),
    }
}

fn write_optional(text: Option<&str>, out: &mut Vec<u8>) {
    match text {
        Some(text) => write_json_string(text, out),
        None => out.extend_from_slice(b"null"),
    }
}
