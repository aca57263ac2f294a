//! The values that Debezium writes where the database told it nothing.

use crate::row::Row;

const PLACEHOLDER: &str = "__debezium_unavailable_value";
/// The placeholder in a binary column, in base64 and in hex.
const AS_BYTES: [&str; 2] =
    ["X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==", "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565"];
/// The placeholder in an array of UUIDs.
const AS_UUID: &str = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";
/// The connectors whose deletes always have the whole row.
const WHOLE_ROWS: [&str; 7] = ["mysql", "mariadb", "sqlserver", "oracle", "db2", "informix", "vitess"];

/// Whether the slot holds the placeholder of a large column that has not changed, in the form of the column's type.
pub(super) fn is_placeholder(record: &Row<'_>, slot: usize) -> bool {
    let is_text = |text: &str| text == PLACEHOLDER || AS_BYTES.contains(&text);
    // An `hstore` is an object, or that as a string. An array of integers has the placeholder's bytes.
    let is_nested = |json: &str| {
        let is_near = json.len() < 512 && json.starts_with(['[', '{']);
        match is_near.then(|| serde_json::from_str(json).ok()).flatten() {
            Some(serde_json::Value::Object(map)) => map.len() == 1 && map.contains_key(PLACEHOLDER),
            Some(serde_json::Value::Array(items)) => match &items[..] {
                [only] => only.as_str().is_some_and(|text| is_text(text) || text == AS_UUID),
                items => items.iter().map(|it| it.as_u64()).eq(PLACEHOLDER.bytes().map(|byte| Some(byte.into()))),
            },
            _ => false,
        }
    };
    record.string(slot).is_some_and(is_text) || record.string(slot).or(record.nested(slot)).is_some_and(is_nested)
}

/// Whether this connector's deletes may have only the key. PostgreSQL's do, under its default replica identity.
pub(super) fn invents_values(connector: Option<&str>) -> bool {
    connector.is_none_or(|name| !WHOLE_ROWS.contains(&name))
}

/// Whether it is a type's zero, which such a delete has in each `NOT NULL` column. Empty text is null in any case.
pub(super) fn is_zero(text: &str) -> bool {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    whole == "0" && fraction.bytes().all(|digit| digit == b'0')
        || matches!(text, "false" | "AA==" | "1970-01-01T00:00:00Z" | "1970-01-01T00:00:00.000000Z")
}
