//! Builds the tables of a pipeline in code. Each node points at the rule that it was made for.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value as Json;

use crate::config::keys::ROLE;
use crate::config::sigma::inputs::Binding;
use crate::config::toml::{Location, Node, Value};

pub(super) struct Table(pub Node);

impl Table {
    pub fn new(name: &str, at: &Location) -> Self {
        Self(node(name, at, Value::Table(Vec::new())))
    }

    /// A role or an alternative, for the records that one binding of a rule picks. `names` are those that the role is
    /// read by, each with the field of Sigma that it stands for.
    pub fn of_binding<'a>(
        binding: &Binding<'_>,
        names: impl Iterator<Item = (&'a str, &'a str)>,
        at: &Location,
    ) -> Self {
        let rename = names.map(|(name, field)| (name, binding.field(field))).filter(|(name, own)| name != own);
        let mut table = Self::new("", at).with(ROLE.source.name(), &binding.input.name);
        table.0.set(ROLE.r#where.name(), Value::Detection(binding.condition.clone()));
        table.with(ROLE.rename.name(), BTreeMap::from_iter(rename))
    }

    /// A role that each of these tables is a way to play.
    pub fn role(name: &str, mut alternatives: Vec<Self>, at: &Location) -> Self {
        let first = if alternatives.is_empty() { Self::new("", at) } else { alternatives.remove(0) };
        first.with(ROLE.role.name(), name).with_tables(ROLE.or.name(), alternatives)
    }

    /// Sets a key, unless the value is null or empty.
    pub fn with(mut self, key: &str, value: impl Serialize) -> Self {
        if let Some(value) = serde_json::to_value(value).ok().and_then(|json| converted(key, json, &self.0.at)) {
            self.0.set(key, value);
        }
        self
    }

    pub fn with_tables(mut self, key: &str, tables: Vec<Self>) -> Self {
        if !tables.is_empty() {
            self.0.set(key, Value::List(tables.into_iter().map(|table| table.0).collect()));
        }
        self
    }
}

fn node(name: &str, at: &Location, value: Value) -> Node {
    Node { name: name.to_owned(), name_span: at.span.clone(), at: at.clone(), value }
}

fn converted(name: &str, json: Json, at: &Location) -> Option<Value> {
    let child = |name: &str, json| Some(node(name, at, converted(name, json, at)?));
    let filled = |children: Vec<Node>| Some(children).filter(|children| !children.is_empty());
    match json {
        Json::Null => None,
        Json::Bool(truth) => Some(Value::Boolean(truth)),
        Json::Number(number) => number.as_i64().map(Value::Integer),
        Json::String(text) => Some(Value::Text(text)),
        Json::Array(items) => filled(items.into_iter().filter_map(|it| child(name, it)).collect()).map(Value::List),
        Json::Object(entries) => {
            filled(entries.into_iter().filter_map(|(name, it)| child(&name, it)).collect()).map(Value::Table)
        }
    }
}
