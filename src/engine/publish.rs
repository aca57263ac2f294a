//! Turns an event into its records of a canonical topic: one for each entity class.

use base64::Engine;
use corrflow_connectors::write_json_string;
use corrflow_dataflows::Offset;
use corrflow_dataflows::runtime::{Aliases, Resolved, ResolvedBy, each_value, is_list};

use super::input::Slice;
use crate::plan::{Class, Plan, Subject};
use crate::record::{Lines, Stream, field, write_head, write_instant, write_number, write_offset};

/// `aliases` are those of the plan's classes.
pub(crate) fn publish_event(plan: &Plan, aliases: &[Aliases], slice: &Slice, index: usize, lines: &mut Lines) {
    let (block, source) = (&slice.block, &plan.sources[slice.id.source as usize]);
    let (record, classes) = (&block.records()[index], source.published());
    let text = |range| str::from_utf8(block.bytes(range)).ok().filter(|text| !text.is_empty());
    for (number, (class, subject)) in classes.iter().enumerate() {
        let [key, as_written] = &block.decoded.entities[index * classes.len() + number];
        let resolution = match subject {
            Subject::Identifiers(wanted) => {
                let resolved = (!key.is_empty()).then(|| aliases[wanted.class].resolve(block.bytes(key)));
                Some((
                    &plan.classes[wanted.class],
                    resolved.filter(|it| !wanted.quarantines || it.basis != ResolvedBy::Unresolved),
                ))
            }
            _ => None,
        };
        let entity = resolution
            .as_ref()
            .map_or_else(|| each_value(block.bytes(key)).next(), |(_, it)| it.as_ref().map(|it| it.key.as_str()));
        let offset = Offset::of(record.offset);
        let place = [offset.offset, offset.item.unwrap_or(0).into(), number as u64].map(u64::to_be_bytes);
        let order = [&slice.id.partition.to_be_bytes()[..], place.as_flattened()];
        lines.push(slice.tick, Stream::Canonical(slice.id.source), &order, entity.map(str::as_bytes), |out| {
            write_head("event", plan, source, out);
            field("partition", out, |out| write_number(block.first_partition(index, slice.id.partition), out));
            write_offset(offset, out);
            write_key(block.key(index), out);
            field("arrival", out, |out| write_instant(record.arrival_or(slice.clock), out));
            field("time", out, |out| write_instant(record.time, out));
            field("id", out, |out| write_optional(text(&record.id), out));
            field("class", out, |out| write_json_string(class, out));
            field("entity", out, |out| write_optional(entity, out));
            if resolution.is_none() && is_list(block.bytes(key)) {
                let all = serde_json::json!(each_value(block.bytes(key)).collect::<Vec<_>>());
                field("entities", out, |out| out.extend(all.to_string().bytes()));
            }
            if let Some((class, resolved)) = &resolution {
                field("identifiers", out, |out| out.extend_from_slice(block.bytes(as_written)));
                field("rule", out, |out| write_rule(class, resolved.as_ref(), out));
            }
            field("data", out, |out| block.write_object(index, out));
            out.push(b'}');
        });
    }
}

fn write_rule(class: &Class, resolved: Option<&Resolved>, out: &mut Vec<u8>) {
    let Some(Resolved { kind, basis, .. }) = resolved else { return out.extend_from_slice(b"null") };
    let (by, alias) = match basis {
        ResolvedBy::Direct => ("direct", None),
        ResolvedBy::Alias(rule) => ("alias", class.rules.get(usize::from(*rule)).map(String::as_str)),
        ResolvedBy::Unresolved => ("own_key", None),
    };
    out.extend_from_slice(b"{\"by\":");
    write_json_string(by, out);
    field("identifier", out, |out| write_json_string(&class.kinds[usize::from(*kind)].0, out));
    field("aliases", out, |out| write_optional(alias, out));
    out.push(b'}');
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
