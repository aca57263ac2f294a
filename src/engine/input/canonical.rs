//! Opens the records of a canonical topic, which `output::canonical` writes and `docs/reference/outputs.md` describes.

use std::sync::LazyLock;

use base64::Engine;
use corrflow_connectors::TimeParser;
use corrflow_dataflows::runtime::RelayedWatermark;
use corrflow_dataflows::{Key, MINUS_INFINITY, Time};
use serde::{Deserialize, Deserializer, de::Error};

use crate::record::CANONICAL_FORMAT;

/// The event's own fields come last, so the head can be read without them. Inside a JSON string a quote is escaped,
/// and a kind of identifier that is called `data` has a string for its value.
const DATA: &[u8] = b",\"data\":{";

pub(super) enum Envelope<'a> {
    /// The head, and the event's own fields as a JSON object.
    Event(EventHead, &'a [u8]),
    Watermark {
        time: Time,
        idle: bool,
        /// A deployment of release 0.1.0 does not tell it.
        settled: Option<RelayedWatermark>,
    },
}

#[derive(Deserialize)]
pub(super) struct EventHead {
    format: u32,
    pub partition: u32,
    pub offset: u64,
    pub item: Option<u16>,
    #[serde(deserialize_with = "time")]
    pub arrival: Time,
    #[serde(deserialize_with = "time")]
    pub time: Time,
    pub id: Option<Key>,
    pub class: Key,
    pub entity: Option<Key>,
    /// All of them, if it has several.
    pub entities: Option<Vec<Key>>,
}

#[derive(Deserialize)]
struct Watermark {
    format: u32,
    watermark: Option<String>,
    idle: bool,
    settled: Option<String>,
    settled_idle: Option<bool>,
}

fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
    parse(<&str>::deserialize(deserializer)?).ok_or_else(|| D::Error::custom("a time cannot be read"))
}

fn parse(text: &str) -> Option<Time> {
    static PARSER: LazyLock<Option<TimeParser>> =
        LazyLock::new(|| TimeParser::new("auto", jiff::tz::TimeZone::UTC).ok());
    PARSER.as_ref()?.parse(text)
}

/// An error is the message for `dlq.ingest`.
pub(super) fn open(value: &[u8]) -> Result<Envelope<'_>, String> {
    let foreign = |cause| format!("not a canonical record ({cause}); only corrflow may write to this topic");
    let (format, envelope) = match split(value) {
        Some((head, data)) => {
            let head: EventHead = serde_json::from_slice(&head).map_err(foreign)?;
            (head.format, Envelope::Event(head, data))
        }
        None => {
            let Watermark { format, watermark, idle, settled, settled_idle } =
                serde_json::from_slice(value).map_err(foreign)?;
            let time = |text: Option<String>| text.as_deref().and_then(parse).unwrap_or(MINUS_INFINITY);
            let settled = settled_idle.map(|idle| RelayedWatermark { watermark: time(settled), idle });
            (format, Envelope::Watermark { time: time(watermark), idle, settled })
        }
    };
    match format {
        ..=CANONICAL_FORMAT => Ok(envelope),
        _ => Err(format!("the record has canonical format {format}; read it with the newer corrflow that wrote it")),
    }
}

/// The Kafka key and the fields that an event had where it was first read.
pub(super) fn original(value: &[u8]) -> Option<(Option<Vec<u8>>, &[u8])> {
    #[derive(Deserialize)]
    struct Keyed {
        key: Option<String>,
        key_base64: Option<String>,
    }
    let (head, data) = split(value)?;
    let Keyed { key, key_base64 } = serde_json::from_slice(&head).ok()?;
    let binary = key_base64.and_then(|key| base64::prelude::BASE64_STANDARD.decode(key).ok());
    Some((binary.or(key.map(String::into_bytes)), data))
}

/// An event's head and its own fields, each as a JSON object.
fn split(value: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let at = memchr::memmem::find(value, DATA)?;
    let data = value[at + DATA.len() - 1..].trim_ascii_end();
    Some(([&value[..at], b"}"].concat(), data.strip_suffix(b"}").unwrap_or(data)))
}
