//! Fills the places of a statement or an action.

use std::collections::HashMap;

use serde_json::value::RawValue;

use crate::plan::{Piece, Template};
use crate::record::{CitedCorrelation, Evidence, Verbatim, plain_json};

/// The most that one place can add. Its text comes from producers, and an insight must stay small enough to deliver.
const MAX_PLACE_CHARS: usize = 200;

/// What the places are filled from.
pub(super) struct TemplateValues<'a> {
    pub subject: &'a str,
    pub count: u64,
    pub confidence: f64,
    /// The most confident correlation of each scope, if it has one.
    pub strongest: Vec<Option<&'a CitedCorrelation>>,
}

impl TemplateValues<'_> {
    /// What fills a place is never read as a template again.
    pub fn fill(&self, template: &Template) -> String {
        let fill = |piece: &Piece| {
            let filling = match piece {
                Piece::Text(text) => return text.clone(),
                Piece::Subject => self.subject.to_owned(),
                Piece::Count => self.count.to_string(),
                Piece::Confidence => self.confidence.to_string(),
                Piece::Field(scope, path) => {
                    let path: Vec<_> = path.iter().map(String::as_str).collect();
                    self.strongest[*scope].and_then(|it| correlation_field(it, &path)).unwrap_or_else(|| "?".to_owned())
                }
            };
            filling.chars().take(MAX_PLACE_CHARS).collect()
        };
        template.pieces().iter().map(fill).collect()
    }
}

/// `None` for what is missing or null. An object or a list is shown as JSON.
fn correlation_field(correlation: &CitedCorrelation, path: &[&str]) -> Option<String> {
    Some(match path {
        ["id"] => correlation.id.clone(),
        ["confidence"] => correlation.confidence.to_string(),
        ["counts", role @ ..] => correlation.counts.get(&role.join("."))?.to_string(),
        ["values", name @ ..] => correlation.values.get(&name.join("."))?.0.as_ref()?.to_string(),
        ["window"] => plain_json(&correlation.window),
        ["window", "start"] => correlation.window.start?.to_string(),
        ["window", "end"] => correlation.window.end?.to_string(),
        ["evidence"] => plain_json(&correlation.evidence),
        ["evidence", role, rest @ ..] => event_field(correlation.evidence.iter().find(|it| it.role == *role)?, rest)?,
        _ => return None,
    })
}

fn event_field(event: &Evidence, path: &[&str]) -> Option<String> {
    Some(match path {
        [] => plain_json(event),
        ["role"] => event.role.clone(),
        ["source"] => event.source.clone(),
        ["id"] => event.id.clone(),
        ["time"] => event.time.to_string(),
        ["fields"] => plain_json(event.fields.as_ref()?),
        ["fields", rest @ ..] => {
            let field = |name: &str| event.fields.as_ref()?.get(name).map(|Verbatim(json)| json.as_str());
            let json = in_object(field, rest).filter(|json| *json != "null")?;
            serde_json::from_str(json).unwrap_or_else(|_| json.to_owned())
        }
        _ => return None,
    })
}

/// A name can have dots, so the whole path is tried as one name first.
fn in_object<'a>(field: impl Fn(&str) -> Option<&'a str>, path: &[&str]) -> Option<&'a str> {
    let (step, rest) = path.split_first()?;
    field(&path.join(".")).or_else(|| in_json(field(step)?, rest))
}

/// Follows a path into a field of an event. If the event is itself a correlation, a step into its evidence is a role.
fn in_json<'a>(json: &'a str, path: &[&str]) -> Option<&'a str> {
    let Some((step, rest)) = path.split_first() else { return Some(json) };
    if let Ok(events) = serde_json::from_str::<Vec<&RawValue>>(json) {
        let role = serde_json::to_string(step).ok()?;
        let plays = |event: &&str| in_json(event, &["role"]) == Some(&role);
        return in_json(events.into_iter().map(RawValue::get).find(plays)?, rest);
    }
    let fields: HashMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    in_object(|name| fields.get(name).map(|field| field.get()), path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_are_filled_once() {
        let correlation = r#"{"scope":"big","id":"a","version":1,"status":"final","confidence":1,"window":{},"counts":{},
            "values":{"total":7.5},"evidence":[{"role":"pay","source":"s","id":"e","time":"2026-03-02T10:00:00Z",
            "fields":{"to.name":"{count}","card":{"id":12345678901234567890123}}}]}"#;
        let correlation = serde_json::from_str(correlation).unwrap();
        let values = TemplateValues {
            subject: "{subject}",
            count: 2,
            confidence: 0.5,
            strongest: vec![Some(&correlation), None],
        };
        let fill = |text| {
            let scopes = [("big", vec!["values.total".to_owned()]), ("odd", Vec::new())];
            values.fill(&Template::parse(text, &scopes).unwrap())
        };
        let filled = fill("{{{subject}}} {big.values.total} {big.evidence.pay.fields.to.name} {odd.id} { count }");
        assert_eq!(filled, "{{subject}} 7.5 {count} ? 2");
        let filled =
            fill("{big.evidence.pay.fields.card.id} {big.evidence.pay.time} {big.window.end} {big.confidence}");
        assert_eq!(filled, "12345678901234567890123 2026-03-02T10:00:00Z ? 1");
    }
}
