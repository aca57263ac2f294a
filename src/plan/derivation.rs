//! A derived field: an expression that a decoder computes from each record's other fields.

use std::cell::RefCell;
use std::fmt::Write;
use std::ops::ControlFlow;

use corrflow_connectors::{Computed, Formula, Item, ListWriter, Row};
use corrflow_dataflows::condition::{self, Expression, Value};

use super::RowFields;

/// A derived list whose items are longer than this in all is null.
const MAX_LIST_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub(crate) struct Derivation(pub Expression);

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
