//! Renders the records of a canonical topic: each event once for each entity class, and the source's watermark.

use corrflow_connectors::write_json_string;
use corrflow_dataflows::runtime::RelayedWatermark;
use corrflow_dataflows::{MINUS_INFINITY, Tick, Time};

use super::{Lines, Stream, field, write_instant, write_number};
use crate::plan::{Plan, Source};

/// The version of canonical records. Later releases read all earlier ones.
pub(crate) const CANONICAL_FORMAT: u32 = 1;

/// The start of the year 1000, before which no event is. A record without a time has this one.
pub(crate) const EARLIEST: Time = -30_610_224_000_000_000;

pub(crate) fn publish_watermark(
    plan: &Plan,
    number: u32,
    tick: Tick,
    [watermark, settled]: [RelayedWatermark; 2],
    lines: &mut Lines,
) {
    lines.push(tick, Stream::Watermark(number), &[], None, |out| {
        write_head("watermark", plan, &plan.sources[number as usize], out);
        for (RelayedWatermark { watermark, idle }, names) in
            [(watermark, ["watermark", "idle"]), (settled, ["settled", "settled_idle"])]
        {
            let time = if watermark < EARLIEST { MINUS_INFINITY } else { watermark };
            field(names[0], out, |out| write_instant(time, out));
            field(names[1], out, |out| out.extend_from_slice(if idle { b"true" } else { b"false" }));
        }
        out.push(b'}');
    });
}

pub(crate) fn write_head(kind: &str, plan: &Plan, source: &Source, out: &mut Vec<u8>) {
    out.extend_from_slice(b"{\"format\":");
    write_number(CANONICAL_FORMAT, out);
    field("kind", out, |out| write_json_string(kind, out));
    field("pipeline", out, |out| write_json_string(&plan.name, out));
    field("source", out, |out| write_json_string(&source.name, out));
}
