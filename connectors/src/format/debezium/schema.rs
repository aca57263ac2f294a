//! What the wrapper's schema says of a row's columns.

use std::collections::HashMap;

use serde_json::Value;

use super::decimal::DecimalEncoding;

const MAX_SCHEMAS: usize = 16;
/// The types of times without a zone, which Debezium counts as if they were in UTC.
const WALL_CLOCKS: [&str; 4] = [
    "io.debezium.time.Timestamp",
    "io.debezium.time.MicroTimestamp",
    "io.debezium.time.NanoTimestamp",
    "org.apache.kafka.connect.data.Timestamp",
];

#[derive(Clone, Copy, Debug)]
pub(super) struct Column {
    pub decimal: Option<DecimalEncoding>,
    pub is_wall_clock: bool,
}

/// The columns of the schemas seen lately. Every record repeats its schema, which is too long to parse each time.
#[derive(Debug, Default)]
pub(super) struct Schemas(Vec<(String, HashMap<String, Column>)>);

impl Schemas {
    pub(super) fn columns(&mut self, schema: &str) -> &HashMap<String, Column> {
        let index = self.0.iter().position(|(known, _)| known == schema).unwrap_or_else(|| {
            self.0.truncate(MAX_SCHEMAS - 1);
            self.0.insert(0, (schema.to_owned(), columns(schema)));
            0
        });
        &self.0[index].1
    }
}

pub(super) fn fields(parent: &Value) -> impl Iterator<Item = &Value> {
    parent["fields"].as_array().into_iter().flatten()
}

fn columns(schema: &str) -> HashMap<String, Column> {
    let schema = serde_json::from_str(schema).unwrap_or(Value::Null);
    let rows = fields(&schema).filter(|part| part["field"] == "before" || part["field"] == "after");
    let column = |column: &Value| {
        let is_wall_clock = column["name"].as_str().is_some_and(|name| WALL_CLOCKS.contains(&name));
        Some((column["field"].as_str()?.to_owned(), Column { decimal: DecimalEncoding::of(column), is_wall_clock }))
    };
    rows.flat_map(fields).filter_map(column).collect()
}
