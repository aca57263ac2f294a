//! A record that is too large for the broker. It would fail again at every restart, so it is shortened, and `dlq.output`
//! says so. A correlation loses its evidence's fields, then its evidence; a `dlq` record loses the end of its text.

use serde_json::{Value, json};

use crate::record::{Line, Stream};

/// Of the record, in the notice.
const SHOWN_CHARS: usize = 100;

type Shortened<'a> = Option<(Option<&'a [u8]>, Vec<u8>)>;

/// The key and value to send in its place, if it can be made to fit, and the notice.
pub(super) fn handle<'a>(pipeline: &str, topic: &str, line: &Line<'a>, limit: usize) -> (Shortened<'a>, Vec<u8>) {
    let mut record: Value = serde_json::from_slice(line.text).unwrap_or_default();
    let is_dlq = matches!(line.stream, Stream::Ingest | Stream::Resolution | Stream::Late | Stream::Shed);
    let key = line.key.filter(|key| !is_dlq || key.len() < limit / 4);
    let room = limit.saturating_sub(key.map_or(0, <[u8]>::len));
    let mut notice =
        json!({ "pipeline": pipeline, "reason": "too_large", "topic": topic, "bytes": line.text.len() - 1 });
    for name in ["scope", "id", "version", "source", "partition", "offset"] {
        match record.get(name) {
            Some(Value::String(text)) => notice[name] = text.chars().take(SHOWN_CHARS).collect::<String>().into(),
            Some(number) => notice[name] = number.clone(),
            None => {}
        }
    }
    let mut shortened = None;
    while shortened.is_none() && shorten(&mut record) {
        record["truncated"] = true.into();
        shortened = Some(record.to_string().into_bytes()).filter(|value| value.len() <= room).map(|value| (key, value));
    }
    notice["action"] = if shortened.is_some() { "truncated" } else { "dropped" }.into();
    (shortened, notice.to_string().into_bytes())
}

/// Says whether there was anything left to cut.
fn shorten(record: &mut Value) -> bool {
    let Some(record) = record.as_object_mut() else { return false };
    if let Some(Value::Array(evidence)) = record.get_mut("evidence") {
        let fields =
            evidence.iter_mut().filter_map(|citation| citation.as_object_mut()?.shift_remove("fields")).count();
        let had_any = !evidence.is_empty();
        evidence.truncate(if fields > 0 { usize::MAX } else { evidence.len() / 2 });
        return had_any;
    }
    if record.shift_remove("raw_base64").is_some() {
        return true;
    }
    let texts = record.values_mut().filter_map(|value| if let Value::String(text) = value { Some(text) } else { None });
    let Some(longest) = texts.max_by_key(|text| text.len()).filter(|text| text.len() > SHOWN_CHARS) else {
        return false;
    };
    *longest = longest.chars().take(longest.chars().count() / 2).collect();
    // Half a canonical event would be a wrong one.
    record.contains_key("raw")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn handled(stream: Stream, record: &Value) -> (Option<Value>, Value) {
        let text = format!("{record}\n");
        let line = Line { tick: 0, stream, order: &[], key: Some(b"c-1"), text: text.as_bytes() };
        let (shortened, notice) = handle("p", "t", &line, 1000);
        assert!(notice.len() < 1000 && shortened.iter().all(|(_, value)| value.len() <= 997));
        (shortened.map(|(_, value)| serde_json::from_slice(&value).unwrap()), serde_json::from_slice(&notice).unwrap())
    }

    #[test]
    fn a_correlation_keeps_its_version_and_as_much_evidence_as_fits() {
        let evidence = vec![json!({ "id": "e".repeat(50), "fields": { "note": "x".repeat(2000) } }); 40];
        let (shortened, notice) =
            handled(Stream::Correlation(0), &json!({ "id": "a", "version": 3, "evidence": evidence }));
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
        let (shortened, _) = handled(Stream::Ingest, &json!({ "offset": 7, "raw": "é".repeat(5000) }));
        assert_eq!(shortened.unwrap()["raw"], "é".repeat(312));
        let (shortened, notice) =
            handled(Stream::Canonical(0), &json!({ "offset": 7, "entity": "x".repeat(5000), "data": {} }));
        assert_eq!((shortened, &notice["action"], &notice["offset"]), (None, &json!("dropped"), &json!(7)));
    }
}
