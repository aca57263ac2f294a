//! Shortens a record that is too large for its topic. Sent whole, it would fail again at every restart.
//!
//! Only the sink knows the limit, and the record may have been made in another process. So in this rare case the
//! record is read back from its JSON.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::correlation::Correlation;
use super::dlq::{Quarantined, RawText, TooLate, Unresolved};
use super::insight::InsightVersion;
use super::json::{OutputRecord, present};
use super::lines::{Line, Stream};

/// Text of this length is short enough: a notice quotes no more, and a `dlq` record is cut no further.
const SHORT_TEXT: usize = 100;

/// Says that a record was too large for its Kafka topic. A correlation then loses the fields of its evidence, then
/// evidence, and last its `rule`. An insight loses evidence, and a `dlq` record the end of its text. Any other record is
/// dropped.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Oversize {
    /// The pipeline's name.
    pub pipeline: String,
    /// Always `too_large`.
    pub reason: String,
    /// The topic that the record was meant for.
    topic: String,
    /// The size of the whole record.
    bytes: u64,
    #[serde(flatten)]
    pub record: RecordName,
    action: Remedy,
}

impl OutputRecord for Oversize {}

/// The fields by which the large record can be found, as far as it has them.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct RecordName {
    /// The record's `scope`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// The first 100 characters of its `id`, or null if that is null.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    id: Option<Option<String>>,
    /// Its `version`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    version: Option<u64>,
    /// Its `source`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// Its `partition`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition: Option<u32>,
    /// Its `offset`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
}

/// What was done with the record.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Remedy {
    /// It was sent shorter, with `"truncated":true`.
    Truncated,
    /// It could not be made to fit.
    Dropped,
}

/// A Kafka key and value.
type Shortened<'a> = (Option<&'a [u8]>, Vec<u8>);

/// Returns what to send in place of `line`, if it can be made to fit `limit`, and the value for `dlq.output`.
#[cfg_attr(not(any(test, feature = "kafka")), expect(dead_code, reason = "only Kafka needs it"))]
pub(crate) fn fit_to_limit<'a>(
    pipeline: &str,
    topic: &str,
    line: &Line<'a>,
    limit: usize,
) -> (Option<Shortened<'a>>, Vec<u8>) {
    // The key of a `dlq` record is a producer's, and can itself be what is too large.
    let key = line.key.filter(|key| !line.stream.is_dlq() || key.len() < limit / 4);
    let room = limit.saturating_sub(key.map_or(0, <[u8]>::len));
    let value = match line.stream {
        Stream::Correlation(_) => shorten(line, room, cut_correlation),
        Stream::Insight => shorten(line, room, |it: &mut InsightVersion| {
            it.truncated = Some(true);
            halve(&mut it.evidence)
        }),
        Stream::Ingest => shorten(line, room, |it: &mut Quarantined| cut_text([&mut it.message], &mut it.text)),
        Stream::Resolution => {
            shorten(line, room, |it: &mut Unresolved| cut_text(it.id.iter_mut().chain(&mut it.message), &mut it.text))
        }
        Stream::Late => shorten(line, room, |it: &mut TooLate| cut_text([&mut it.id], &mut it.text)),
        // Half a canonical event would be a wrong one, and the other records have nothing to spare.
        _ => None,
    };
    let mut record: RecordName = serde_json::from_slice(line.text).unwrap_or_default();
    for text in record.id.iter_mut().flatten().chain(&mut record.scope).chain(&mut record.source) {
        *text = text.chars().take(SHORT_TEXT).collect();
    }
    let notice = Oversize {
        pipeline: pipeline.to_owned(),
        reason: "too_large".to_owned(),
        topic: topic.to_owned(),
        bytes: line.text.len() as u64 - 1,
        record,
        action: if value.is_some() { Remedy::Truncated } else { Remedy::Dropped },
    };
    (value.map(|value| (key, value)), notice.to_json())
}

/// Applies `cut` until the record fits in `room`. `cut` says whether there was anything left to cut.
fn shorten<R: OutputRecord + DeserializeOwned>(
    line: &Line<'_>,
    room: usize,
    cut: fn(&mut R) -> bool,
) -> Option<Vec<u8>> {
    let mut record = line.read()?;
    std::iter::from_fn(|| cut(&mut record).then(|| record.to_json())).find(|json| json.len() <= room)
}

fn cut_correlation(correlation: &mut Correlation) -> bool {
    correlation.truncated = Some(true);
    let with_fields = correlation.evidence.iter_mut().filter_map(|event| event.fields.take()).count();
    with_fields > 0 || halve(&mut correlation.evidence) || correlation.rule.take().is_some()
}

fn halve<T>(items: &mut Vec<T>) -> bool {
    let had_any = !items.is_empty();
    items.truncate(items.len() / 2);
    had_any
}

/// Drops the exact bytes, or else halves the longest of the record's text and the `others`.
fn cut_text<'a>(others: impl IntoIterator<Item = &'a mut String>, text: &'a mut RawText) -> bool {
    text.truncated = Some(true);
    if text.raw_base64.take().is_some() {
        return true;
    }
    let longest = others.into_iter().chain([&mut text.raw]).max_by_key(|text| text.len());
    let Some(longest) = longest.filter(|text| text.len() > SHORT_TEXT) else { return false };
    *longest = longest.chars().take(longest.chars().count() / 2).collect();
    true
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn fitted(stream: Stream, record: &Value) -> (Option<Value>, Value) {
        let text = format!("{record}\n");
        let line = Line { tick: 0, stream, order: &[], key: Some(b"c-1"), text: text.as_bytes(), encoded: &[] };
        let (shortened, notice) = fit_to_limit("p", "t", &line, 1000);
        assert!(notice.len() < 1000 && shortened.iter().all(|(_, value)| value.len() <= 997));
        (shortened.map(|(_, value)| serde_json::from_slice(&value).unwrap()), serde_json::from_slice(&notice).unwrap())
    }

    #[test]
    fn a_correlation_keeps_its_version_and_as_much_evidence_as_fits() {
        let time = "2026-03-02T10:00:00Z";
        let event =
            json!({ "role": "r", "source": "s", "id": "e", "time": time, "fields": { "note": "x".repeat(2000) } });
        let correlation = json!({
            "id": "a", "version": 3, "status": "final", "scope": "s", "entity": "c-1", "window": {}, "confidence": 1,
            "counts": {}, "values": {}, "emitted_at": time, "evidence": vec![event; 40],
        });
        let (shortened, notice) = fitted(Stream::Correlation(0), &correlation);
        let shortened = shortened.unwrap();
        assert_eq!((&shortened["version"], &shortened["truncated"]), (&json!(3), &json!(true)));
        assert_eq!(shortened["evidence"].as_array().unwrap().len(), 10);
        assert_eq!(
            (&notice["action"], &notice["id"], &notice["version"]),
            (&json!("truncated"), &json!("a"), &json!(3))
        );
    }

    #[test]
    fn a_dlq_record_is_cut_and_a_canonical_event_is_not() {
        let quarantined = json!({
            "pipeline": "p", "source": "s", "partition": 0, "offset": 7, "reason": "malformed", "message": "m",
            "raw": "é".repeat(5000),
        });
        assert_eq!(fitted(Stream::Ingest, &quarantined).0.unwrap()["raw"], "é".repeat(312));
        let (shortened, notice) =
            fitted(Stream::Canonical(0), &json!({ "offset": 7, "entity": "x".repeat(5000), "data": {} }));
        assert_eq!((shortened, &notice["action"], &notice["offset"]), (None, &json!("dropped"), &json!(7)));
    }
}
