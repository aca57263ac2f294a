//! The `[sources.NAME.derive]` tables: fields that are computed as each record is decoded.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::ControlFlow;
use std::sync::Arc;

use corrflow_connectors::{Computed, Formula, Item, ListWriter, Row};
use corrflow_dataflows::condition::{self, ConditionError, Expression, Value};

use super::decode::decode;
use super::fields::Fields;
use super::node::Node;
use super::report::Report;
use crate::plan::RowFields;

const MAX_DERIVED: usize = 256;
/// Of the items of a derived list.
const MAX_LIST_BYTES: usize = 4 << 20;

/// Must come before anything else asks `fields` for a slot, so that a derived field shadows an input of its name.
pub(super) fn read(table: &Node, fields: &mut Fields, report: &mut Report) {
    if !table.is_table() {
        // This fails, with the usual message.
        decode::<BTreeMap<String, String>>(table, report);
        return;
    }
    let entries = table.children();
    if entries.len() > MAX_DERIVED {
        report.error(&table.at, format!("a source may derive at most {MAX_DERIVED} fields"), "remove those not in use");
        return;
    }
    for (index, entry) in entries.iter().enumerate() {
        if entry.name.is_empty() {
            report.error(&entry.at_name(), "a field name is empty", "write it like total = \"price * quantity\"");
        }
        let expression = compile(entry, &entries[index + 1..], fields, report);
        fields.derive(&entry.name, expression.map(|expression| Arc::new(Derivation(expression)) as _));
    }
}

fn compile(entry: &Node, below: &[Node], fields: &mut Fields, report: &mut Report) -> Option<Expression> {
    let text = decode::<String>(entry, report).intact()?;
    let compiled = Expression::compile(&text, &mut |name| {
        // Reading the input instead would make the order of keys count, which fingerprints do not see.
        if below.iter().any(|other| other.name == name) {
            let help =
                format!("move it above `{}`; to read the input of that name, rename the derived one", entry.name);
            return Err(ConditionError::new(format!("`{name}` is derived further down"), help));
        }
        Ok(fields.slot_in_condition(name, &entry.at))
    });
    let expression = compiled.map_err(|error| report.error(&entry.at, error.message, error.help)).ok()?;
    if let Some(warning) = expression.warning() {
        report.warn(&entry.at, &warning.message, &warning.help);
    }
    Some(expression)
}

#[derive(Debug)]
struct Derivation(Expression);

impl Derivation {
    /// The list of its values, if it has one for each item of a list.
    #[cold]
    fn map_lists(&self, fields: &impl condition::Fields, out: &mut String) -> Option<Computed> {
        let (mut list, mut bytes) = (ListWriter::default(), 0);
        let is_whole = self.0.each_value(fields, |value, address| {
            let (text, is_literal) = match value {
                Value::Text(text) => (text, false),
                Value::Number(number) if number.is_finite() => (number.to_string().into(), true),
                _ => return ControlFlow::Continue(()),
            };
            list.push(Item { text: &text, is_literal, address });
            bytes += text.len();
            if bytes > MAX_LIST_BYTES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        if !is_whole || bytes > MAX_LIST_BYTES || list.is_empty() {
            return Some(Computed::Null);
        }
        list.finish(out);
        Some(Computed::List)
    }
}

impl Formula for Derivation {
    fn compute(&self, row: &Row<'_>, out: &mut String, non_numbers: &mut Vec<(usize, String)>) -> Computed {
        if let Some(slot) = self.0.as_field() {
            return Computed::SameAs(slot);
        }
        let noted = RefCell::new(non_numbers);
        let fields = RowFields(row, |slot, text: &str| noted.borrow_mut().push((slot, text.to_owned())));
        if row.has_lists()
            && let Some(computed) = self.map_lists(&fields, out)
        {
            return computed;
        }
        let written = match self.0.evaluate(&fields) {
            Value::Text(text) => out.write_str(&text).map(|()| Computed::Text),
            Value::Number(number) if number.is_finite() => write!(out, "{number}").map(|()| Computed::Literal),
            Value::Truth(truth) => write!(out, "{truth}").map(|()| Computed::Literal),
            Value::Null if self.0.is_empty_text(&fields) => Ok(Computed::Text),
            Value::Null | Value::Number(_) => Ok(Computed::Null),
        };
        written.unwrap_or(Computed::Null)
    }
}
