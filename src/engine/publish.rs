//! Turns an event into its records of a canonical topic: one for each entity class.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use corrflow_dataflows::Offset;
use corrflow_dataflows::runtime::{Aliases, Resolved, ResolvedBy, each_value, is_list};

use super::input::Slice;
use crate::plan::{Class, Plan, Subject};
use crate::record::{
    CANONICAL_FORMAT, CanonicalEvent, EventKind, Instant, Lines, Resolution, ResolutionMethod, Stream, Verbatim,
};

#[derive(Default)]
pub(super) struct Publisher {
    /// The current event as a JSON object. It is kept so that an event costs no allocation.
    data: Vec<u8>,
}

impl Publisher {
    /// Publishes the record at `index` of the slice's block. `aliases` are those of the plan's classes.
    pub fn publish(&mut self, plan: &Plan, aliases: &[Aliases], slice: &Slice, index: usize, lines: &mut Lines) {
        let (block, source) = (&slice.block, &plan.sources[slice.id.source as usize]);
        let (record, classes) = (&block.records()[index], source.published());
        let text = |range| str::from_utf8(block.bytes(range)).unwrap_or_default();
        let Offset { offset, item } = Offset::of(record.offset);
        // The deployment that correlates needs the raw record's key for its `dlq` records.
        let key = block.key(index).map(str::from_utf8).transpose().ok();
        let key_base64 = block.key(index).filter(|_| key.is_none()).map(|binary| BASE64_STANDARD.encode(binary));
        self.data.clear();
        block.write_object(index, &mut self.data);
        let data = str::from_utf8(&self.data).map_or_else(|_| String::from_utf8_lossy(&self.data), Into::into);

        for (number, (class, subject)) in classes.iter().enumerate() {
            let [packed, as_written] = &block.decoded.entities[index * classes.len() + number];
            let packed = block.bytes(packed);
            let resolved;
            let (entity, rule) = match subject {
                Subject::Identifiers(wanted) => {
                    resolved = (!packed.is_empty()).then(|| aliases[wanted.class].resolve(packed));
                    let kept = resolved.as_ref().filter(|it| !wanted.quarantines || it.basis != ResolvedBy::Unresolved);
                    (kept.map(|it| it.key.as_str()), Some(kept.map(|it| resolution(&plan.classes[wanted.class], it))))
                }
                _ => (each_value(packed).next(), None),
            };
            let event = CanonicalEvent {
                format: CANONICAL_FORMAT,
                kind: EventKind::Event,
                pipeline: plan.name.as_str(),
                source: &source.name,
                partition: block.first_partition(index, slice.id.partition),
                offset,
                item,
                key,
                key_base64: key_base64.as_deref(),
                arrival: Instant(record.arrival_or(slice.clock)),
                time: Instant(record.time),
                id: Some(text(&record.id)).filter(|id| !id.is_empty()),
                class,
                entity,
                entities: (rule.is_none() && is_list(packed)).then(|| each_value(packed).collect()),
                identifiers: rule.is_some().then(|| Verbatim(text(as_written))),
                rule,
                data: Verbatim(&data),
            };
            let place = [offset, item.unwrap_or(0).into(), number as u64].map(u64::to_be_bytes);
            let order = [&slice.id.partition.to_be_bytes()[..], place.as_flattened()];
            lines.push(slice.tick, Stream::Canonical(slice.id.source), &order, entity.map(str::as_bytes), &event);
        }
    }
}

fn resolution<'a>(class: &'a Class, Resolved { kind, basis, .. }: &Resolved) -> Resolution<&'a str> {
    let (by, aliases) = match basis {
        ResolvedBy::Direct => (ResolutionMethod::Direct, None),
        ResolvedBy::Alias(rule) => (ResolutionMethod::Alias, class.rules.get(usize::from(*rule)).map(String::as_str)),
        ResolvedBy::Unresolved => (ResolutionMethod::OwnKey, None),
    };
    Resolution { by, identifier: &class.kinds[usize::from(*kind)].0, aliases }
}
