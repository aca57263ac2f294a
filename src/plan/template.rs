//! The text of a statement or an action, with places such as `{subject}` and `{takeover.values.total}`.

use std::collections::HashMap;

use serde_json::value::RawValue;

/// The fields of a correlation that a place can start with.
const FIELDS: [&str; 6] = ["confidence", "counts", "values", "window", "evidence", "id"];
/// What one place can add. Its text comes from records, and an insight must stay small enough to be delivered.
const MAX_PLACE_CHARS: usize = 200;

#[derive(Debug, PartialEq)]
enum Piece {
    Text(String),
    Subject,
    Count,
    Confidence,
    /// A position among the insight's scopes, and a path into that scope's correlation.
    Field(usize, Vec<String>),
}

#[derive(Debug)]
pub(crate) struct Template(Vec<Piece>);

/// What the places are filled from.
pub(crate) struct TemplateValues<'a> {
    pub subject: &'a str,
    pub count: u64,
    pub confidence: f64,
    /// The JSON of each scope's most confident correlation, if it has one.
    pub strongest: Vec<Option<&'a str>>,
}

impl Template {
    /// `scopes` has each scope's name and the paths below `counts` and `values` that it has.
    /// An error is a message and its help.
    pub fn parse(mut text: &str, scopes: &[(&str, Vec<String>)]) -> Result<Self, (String, String)> {
        let mut pieces = Vec::new();
        while let Some(at) = text.find(['{', '}']) {
            let (brace, rest) = text[at..].split_at(1);
            pieces.push(Piece::Text(text[..at].to_owned()));
            text = match (rest.strip_prefix(brace), rest.split_once('}')) {
                (Some(rest), _) => {
                    pieces.push(Piece::Text(brace.to_owned()));
                    rest
                }
                (None, Some((name, rest))) if brace == "{" => {
                    pieces.push(place(name.trim(), scopes)?);
                    rest
                }
                _ => {
                    return Err((
                        format!("a {brace} stands alone"),
                        format!("write {brace}{brace} for the brace itself"),
                    ));
                }
            };
        }
        pieces.push(Piece::Text(text.to_owned()));
        Ok(Self(pieces))
    }

    /// Nothing that fills a place is read as a template again.
    pub fn fill(&self, values: &TemplateValues<'_>) -> String {
        let fill = |piece: &Piece| {
            let filling = match piece {
                Piece::Text(text) => return text.clone(),
                Piece::Subject => values.subject.to_owned(),
                Piece::Count => values.count.to_string(),
                Piece::Confidence => values.confidence.to_string(),
                Piece::Field(scope, path) => match values.strongest[*scope].and_then(|record| follow(record, path)) {
                    None | Some("null") => "?".to_owned(),
                    Some(json) => serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()),
                },
            };
            filling.chars().take(MAX_PLACE_CHARS).collect()
        };
        self.0.iter().map(fill).collect()
    }
}

fn place(name: &str, scopes: &[(&str, Vec<String>)]) -> Result<Piece, (String, String)> {
    let (head, path) = match name.split_once('.') {
        None if name == "subject" => return Ok(Piece::Subject),
        None if name == "count" => return Ok(Piece::Count),
        None if name == "confidence" => return Ok(Piece::Confidence),
        split => split.unwrap_or((name, "")),
    };
    let unknown = |help: String| (format!("there is nothing called {{{name}}}"), help);
    let Some(scope) = scopes.iter().position(|(scope, _)| *scope == head) else {
        let names: Vec<_> = scopes.iter().map(|(scope, _)| *scope).collect();
        return Err(unknown(format!(
            "write {{subject}}, {{count}}, {{confidence}} or {{SCOPE.FIELD}} for {}",
            names.join(", ")
        )));
    };
    let known = &scopes[scope].1;
    match path.split('.').next().unwrap_or_default() {
        "counts" | "values" if !known.iter().any(|it| it == path) => {
            Err(unknown(format!("the scope has {}", known.join(", "))))
        }
        field if !FIELDS.contains(&field) => Err(unknown(format!("a correlation has {}", FIELDS.join(", ")))),
        _ => Ok(Piece::Field(scope, path.split('.').map(str::to_owned).collect())),
    }
}

/// In the evidence a step is a role, and means its first event. The rest of a path is tried as one name first.
fn follow<'a>(json: &'a str, path: &[String]) -> Option<&'a str> {
    let Some((step, rest)) = path.split_first() else { return Some(json) };
    if let Ok(events) = serde_json::from_str::<Vec<&RawValue>>(json) {
        let role = serde_json::to_string(step).ok()?;
        let plays = |event: &&str| follow(event, &["role".to_owned()]) == Some(&role);
        return follow(events.into_iter().map(RawValue::get).find(plays)?, rest);
    }
    let fields: HashMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    fields.get(&path.join(".")).map(|field| field.get()).or_else(|| follow(fields.get(step)?.get(), rest))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(text: &str) -> Result<Template, (String, String)> {
        Template::parse(text, &[("big", vec!["values.total".to_owned()]), ("odd", Vec::new())])
    }

    #[test]
    fn places_are_filled_once() {
        let record =
            json!({ "values": { "total": 7.5 }, "evidence": [{ "role": "pay", "fields": { "to.name": "{count}" } }] });
        let record = record.to_string();
        let values =
            TemplateValues { subject: "{subject}", count: 2, confidence: 0.5, strongest: vec![Some(&record), None] };
        let template = parse("{{{subject}}} {big.values.total} {big.evidence.pay.fields.to.name} {odd.id} { count }");
        assert_eq!(template.unwrap().fill(&values), "{{subject}} 7.5 {count} ? 2");
    }

    #[test]
    fn any_text_is_a_template_or_an_error() {
        let (mut rng, parts) =
            (fastrand::Rng::with_seed(1), ["{", "}", "big", ".", "values", "total", "é", "subject", " "]);
        let mut random = || (0..rng.usize(..9)).map(|_| parts[rng.usize(..parts.len())]).collect::<String>();
        let accepted = (0..20_000).filter(|_| parse(&random()).is_ok()).count();
        assert!((1_000..19_000).contains(&accepted), "{accepted}");
        assert!(["{", "a}", "{}", "{big}", "{big.values.totl}", "{bog.id}"].iter().all(|text| parse(text).is_err()));
    }
}
