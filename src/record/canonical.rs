//! The records of a canonical topic, which one deployment writes and another reads: events and watermarks.
//!
//! The types are generic in their text `T`, so that a writer can borrow it and a reader can keep short text inline.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use corrflow_connectors::write_json_string;
use corrflow_dataflows::runtime::RelayedWatermark;
use corrflow_dataflows::{Key, MINUS_INFINITY, Tick, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::fields::{Instant, write_instant};
use super::json::{OutputRecord, Verbatim, present, write_field, write_number, write_plain};
use super::lines::{Lines, Stream};
use crate::plan::Plan;

/// The version of canonical records. Later releases read all earlier ones.
pub(crate) const CANONICAL_FORMAT: u32 = 1;

/// The start of the year 1000. No event is earlier, and a record without a time is given this one.
pub(crate) const EARLIEST: Time = -30_610_224_000_000_000;

/// Where an event's own fields begin. Nothing before them can look like this: a quote within a string is escaped, and
/// an identifier that is called `data` has a string for its value.
const DATA: &[u8] = b",\"data\":{";

/// A record that one deployment passes to another. Only corrflow may write to these topics.
#[derive(JsonSchema)]
#[serde(untagged)]
#[allow(clippy::large_enum_variant, reason = "nearly all records are events")]
pub(crate) enum Canonical<T> {
    Event(CanonicalEvent<T>),
    Watermark(Watermark),
}

/// An event is written once for each entity class of its source.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(bound(
    serialize = "T: Serialize + AsRef<str>",
    deserialize = "T: Deserialize<'de> + From<Box<str>> + Default"
))]
#[schemars(bound = "T: JsonSchema")]
pub(crate) struct CanonicalEvent<T> {
    /// The version of this format.
    #[schemars(range(min = 1))]
    pub format: u32,
    /// The kind of record.
    pub kind: EventKind,
    /// The pipeline's name.
    #[serde(default)]
    #[schemars(!default)]
    pub pipeline: T,
    /// The source that the raw record came from.
    pub source: T,
    /// The raw record's partition.
    pub partition: u32,
    /// Its offset.
    pub offset: u64,
    /// For an event of a batch in Kafka, its index in the batch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<u16>,
    /// Its Kafka key, or null if it has none. It is absent if the key is not UTF-8.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schemars(!default)]
    pub key: Option<Option<T>>,
    /// Its Kafka key in base64, if that is not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_base64: Option<T>,
    /// When it arrived.
    pub arrival: Instant,
    /// Its event time.
    pub time: Instant,
    /// Its `event_id`.
    pub id: Option<T>,
    /// The entity class.
    pub class: T,
    /// The key of its entity in that class, as it was known when the event was written.
    pub entity: Option<T>,
    /// If the key is a list, all its items. `entity` is then the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entities: Option<Vec<T>>,
    /// For a class with aliases, the identifiers as the raw record has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<std::collections::BTreeMap<String, String>>")]
    pub identifiers: Option<Verbatim<T>>,
    /// For such a class, what resolved the identifiers, or null if nothing did.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schemars(!default)]
    pub rule: Option<Option<Resolution<T>>>,
    /// The raw record, or a CSV row or a line of a log as an object. It comes last.
    #[serde(default)]
    #[schemars(!default, with = "Map<String, Value>")]
    pub data: Verbatim<T>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub(crate) enum EventKind {
    Event,
}

/// How an event's identifiers led to its entity.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Resolution<T> {
    pub by: ResolutionMethod,
    /// The kind of identifier that was used.
    pub identifier: T,
    /// The `[aliases.NAME]` table that linked it, if one did.
    pub aliases: Option<T>,
}

/// What an identifier is to its entity.
#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ResolutionMethod {
    /// It is the entity's key.
    Direct,
    /// An alias links it to the entity.
    Alias,
    /// Nothing links it, so it stands for an entity of its own.
    OwnKey,
}

/// When one of a source's watermarks or its idleness changes, this is written to every partition, after the events of
/// the tick and in their transaction.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Watermark {
    /// The version of this format.
    #[schemars(range(min = 1))]
    format: u32,
    /// The kind of record.
    kind: WatermarkKind,
    /// The pipeline's name.
    #[serde(default)]
    pipeline: String,
    /// The source's name.
    source: String,
    /// The source's watermark, or null while it has none.
    watermark: Option<Instant>,
    /// Whether the source is idle for that watermark.
    idle: bool,
    /// Its settled watermark, or null while it has none.
    settled: Option<Instant>,
    /// Whether it is idle for that one. Release 0.1.0 writes neither this field nor `settled`.
    settled_idle: Option<bool>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum WatermarkKind {
    Watermark,
}

impl Canonical<Key> {
    /// Reads a record. An event's `data` is left empty and returned beside it, since the source's decoder is going to
    /// read that anyway. For a watermark those bytes are empty.
    pub fn read(value: &[u8]) -> serde_json::Result<(Self, &[u8])> {
        let Some(at) = memchr::memmem::find(value, DATA) else {
            return Ok((Self::Watermark(serde_json::from_slice(value)?), &[]));
        };
        let event = serde_json::from_slice(&[&value[..at], b"}"].concat())?;
        let data = value[at + DATA.len() - 1..].trim_ascii_end();
        Ok((Self::Event(event), data.strip_suffix(b"}").unwrap_or(data)))
    }

    pub fn format(&self) -> u32 {
        let (Self::Event(CanonicalEvent { format, .. }) | Self::Watermark(Watermark { format, .. })) = self;
        *format
    }
}

impl CanonicalEvent<Key> {
    /// The raw record's Kafka key.
    pub fn raw_key(&self) -> Option<Vec<u8>> {
        let binary = self.key_base64.as_ref().and_then(|key| BASE64_STANDARD.decode(key).ok());
        binary.or_else(|| Some(self.key.as_ref()?.as_ref()?.as_bytes().to_vec()))
    }
}

/// Written by hand, because there is one for each event, and serde would scan `data` once more.
impl OutputRecord for CanonicalEvent<&str> {
    fn write_json(&self, out: &mut Vec<u8>) {
        let text = |name, text: Option<&str>, out: &mut Vec<u8>| {
            write_field(name, out, |out| match text {
                Some(text) => write_json_string(text, out),
                None => out.extend_from_slice(b"null"),
            });
        };
        out.extend_from_slice(b"{\"format\":");
        write_number(self.format, out);
        out.extend_from_slice(b",\"kind\":\"event\"");
        text("pipeline", Some(self.pipeline), out);
        text("source", Some(self.source), out);
        write_field("partition", out, |out| write_number(self.partition, out));
        write_field("offset", out, |out| write_number(self.offset, out));
        if let Some(item) = self.item {
            write_field("item", out, |out| write_number(item, out));
        }
        match self.key {
            Some(key) => text("key", key, out),
            None => text("key_base64", self.key_base64, out),
        }
        write_field("arrival", out, |out| write_instant(self.arrival.0, out));
        write_field("time", out, |out| write_instant(self.time.0, out));
        text("id", self.id, out);
        text("class", Some(self.class), out);
        text("entity", self.entity, out);
        if let Some(entities) = &self.entities {
            write_field("entities", out, |out| _ = serde_json::to_writer(out, entities));
        }
        if let Some((Verbatim(identifiers), rule)) = self.identifiers.as_ref().zip(self.rule.as_ref()) {
            write_field("identifiers", out, |out| out.extend_from_slice(identifiers.as_bytes()));
            write_field("rule", out, |out| write_plain(rule, out));
        }
        write_field("data", out, |out| out.extend_from_slice(self.data.0.as_bytes()));
        out.push(b'}');
    }
}

impl OutputRecord for Watermark {}

impl Watermark {
    pub fn relay(&self) -> RelayedWatermark {
        RelayedWatermark { watermark: self.watermark.map_or(MINUS_INFINITY, |time| time.0), idle: self.idle }
    }

    /// `None` in a record of release 0.1.0.
    pub fn settled_relay(&self) -> Option<RelayedWatermark> {
        Some(RelayedWatermark {
            watermark: self.settled.map_or(MINUS_INFINITY, |time| time.0),
            idle: self.settled_idle?,
        })
    }
}

/// Writes the two watermarks of the source at this position in the plan.
pub(crate) fn publish_watermark(
    plan: &Plan,
    source: u32,
    tick: Tick,
    [plain, settled]: [RelayedWatermark; 2],
    lines: &mut Lines,
) {
    let time = |relay: RelayedWatermark| Instant::finite(relay.watermark).filter(|time| time.0 >= EARLIEST);
    let record = Watermark {
        format: CANONICAL_FORMAT,
        kind: WatermarkKind::Watermark,
        pipeline: plan.name.clone(),
        source: plan.sources[source as usize].name.clone(),
        watermark: time(plain),
        idle: plain.idle,
        settled: time(settled),
        settled_idle: Some(settled.idle),
    };
    lines.push(tick, Stream::Watermark(source), &[], None, &record);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_of_format_1_open() {
        let fixture = include_str!("../../tests/fixtures/format-1/canonical.jsonl");
        let records: Vec<_> = fixture.lines().map(|line| Canonical::read(line.as_bytes()).unwrap()).collect();
        let [(Canonical::Event(event), data), (Canonical::Watermark(watermark), _)] = &records[..] else { panic!() };
        assert_eq!((event.partition, event.offset, event.id.as_deref()), (3, 41, Some("p-1")));
        assert_eq!((event.class.as_str(), event.entity.as_deref()), ("customer", Some("c-17")));
        let (time, relay) = (event.time.0, watermark.relay());
        assert_eq!(
            (time, event.arrival.0 - time, time - relay.watermark),
            (1_772_445_597_500_000, 5_500_000, 5_000_000)
        );
        assert!(!relay.idle && watermark.settled_relay().is_none());
        assert_eq!(*data, br#"{"amount":620,"note":",\"data\":"}"#);
    }

    #[test]
    fn a_watermark_that_is_not_settled_opens() {
        let (record, _) = Canonical::read(include_bytes!("../../tests/fixtures/format-2/canonical.jsonl")).unwrap();
        let Canonical::Watermark(record) = record else { panic!() };
        let (plain, settled) = (record.relay(), record.settled_relay().unwrap());
        assert_eq!((plain.watermark, plain.watermark - settled.watermark), (1_772_445_600_000_000, 60_000_000));
        assert!(plain.idle && !settled.idle);
    }

    #[test]
    fn an_event_written_by_hand_is_its_serde_form() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let [has_text_key, has_aliases] = [random.bool(), random.bool()];
            let mut text = || random.choice([None, Some("a"), Some("\"é\n\u{1b}")]).flatten();
            let event = CanonicalEvent {
                format: CANONICAL_FORMAT,
                kind: EventKind::Event,
                pipeline: "p",
                source: "s",
                partition: 1,
                offset: 2,
                item: text().map(|_| 3),
                key: has_text_key.then(&mut text),
                key_base64: (!has_text_key).then_some("/w=="),
                arrival: Instant(1_772_445_597_500_000),
                time: Instant(EARLIEST),
                id: text(),
                class: "c",
                entity: text(),
                entities: text().map(|item| vec![item, "b"]),
                identifiers: has_aliases.then_some(Verbatim(r#"{"card":"1"}"#)),
                rule: has_aliases.then(|| {
                    text().map(|identifier| Resolution { by: ResolutionMethod::Alias, identifier, aliases: text() })
                }),
                data: Verbatim(r#"{"n": 1.50}"#),
            };
            assert_eq!(String::from_utf8(event.to_json()).unwrap(), serde_json::to_string(&event).unwrap());
        }
    }
}
