//! A record for tests: a JSON object, whose fields `a`, `b` and so on have the slots 0, 1 and so on.

use std::cell::RefCell;

use serde_json::Value;

use super::{ConditionError, Fields, Item};

pub(super) fn slot_of(name: &str) -> Result<usize, ConditionError> {
    Ok(usize::from(name.as_bytes()[0] - b'a'))
}

pub(super) struct Record {
    /// By slot: the value, its JSON, and the texts in it.
    fields: Vec<Option<(Value, String, Vec<String>)>>,
    values: Vec<String>,
    /// What [`Fields::not_a_number`] was told.
    pub non_numbers: RefCell<Vec<(usize, String)>>,
}

fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(members) => members.values().flat_map(texts).collect(),
        literal => vec![literal.to_string()],
    }
}

impl Record {
    pub fn new(object: &Value) -> Self {
        let field = |name: char| object.get(name.to_string()).map(|it| (it.clone(), it.to_string(), texts(it)));
        Self { fields: ('a'..='h').map(field).collect(), values: texts(object), non_numbers: RefCell::default() }
    }

    fn value(&self, slot: usize) -> Option<&Value> {
        Some(&self.fields.get(slot)?.as_ref()?.0)
    }

    fn texts(&self, slot: usize) -> &[String] {
        match self.fields.get(slot) {
            Some(Some((value, _, texts))) if !value.is_object() => texts,
            _ => &[],
        }
    }
}

impl Fields for Record {
    fn text(&self, slot: usize) -> Option<&str> {
        if let [text] = self.texts(slot) { Some(text.as_str()).filter(|it| !it.is_empty()) } else { None }
    }

    fn is_empty_text(&self, slot: usize) -> bool {
        self.texts(slot).iter().any(String::is_empty)
    }

    fn not_a_number(&self, slot: usize, text: &str) {
        self.non_numbers.borrow_mut().push((slot, text.to_owned()));
    }

    fn is_filled(&self, slot: usize) -> bool {
        self.json(slot).is_some_and(|json| json.len() > 2)
    }

    fn has_lists(&self) -> bool {
        self.fields.iter().flatten().any(|(value, ..)| value.is_array())
    }

    fn items(&self, slot: usize) -> Option<Vec<Item<'_>>> {
        let items = self.texts(slot).iter().map(|text| Item { text, is_literal: false, address: "" });
        self.value(slot)?.is_array().then(|| items.collect())
    }

    fn has(&self, slot: usize) -> bool {
        self.value(slot).is_some()
    }

    fn json(&self, slot: usize) -> Option<&str> {
        let (value, json, _) = self.fields.get(slot)?.as_ref()?;
        (value.is_array() || value.is_object()).then_some(json.as_str())
    }

    fn each_value(&self, visit: &mut dyn FnMut(&str)) {
        self.values.iter().for_each(|text| visit(text));
    }
}
