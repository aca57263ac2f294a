//! The parts of rules that other scopes read, such as `rule.severity`.
//!
//! They decide what those scopes find, and yet may change at any restart. So a live run keeps them in its manifests.

use serde_json::{Map, Value};

use super::{Content, Scope, Source};

/// A JSON object that has those parts for each source that reads any, by its name. It is empty text if there is none.
pub(crate) fn rules_read(sources: &[Source], scopes: &[Scope]) -> String {
    let of_source = |source: &Source| {
        let Content::Correlations(scope) = source.content else { return None };
        let fields = source.layout.fields.iter();
        let read: Vec<_> = fields.filter(|field| field.split('.').next() == Some("rule")).collect();
        let rule = scopes[scope].rule.as_deref().filter(|_| !read.is_empty())?;
        let Ok(Value::Object(mut parts)) = serde_json::to_value(rule) else { return None };
        parts.retain(|part, _| read.iter().any(|field| field.split_once('.').is_none_or(|(_, it)| it == part)));
        Some((source.name.clone(), Value::Object(parts)))
    };
    let all: Map<_, _> = sources.iter().filter_map(of_source).collect();
    if all.is_empty() { String::new() } else { Value::Object(all).to_string() }
}
