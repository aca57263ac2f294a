//! A record that was set aside, shortened so that a diagnosis can show it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::text::printable;

const SHOWN_CHARS: usize = 200;
const MOST_FIELDS: usize = 64;

/// Examples are stored in checkpoints.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Example {
    pub raw: String,
    pub message: String,
    /// The paths of its values, if it is JSON.
    pub fields: Vec<String>,
}

impl Example {
    pub fn of(record: &str) -> Self {
        let mut fields = Vec::new();
        list_fields("", &serde_json::from_str(record).unwrap_or_default(), &mut fields);
        Self { raw: printable(record, SHOWN_CHARS), message: String::new(), fields }
    }
}

fn list_fields(prefix: &str, value: &Value, fields: &mut Vec<String>) {
    for (name, value) in value.as_object().into_iter().flatten() {
        match value {
            _ if fields.len() == MOST_FIELDS => return,
            Value::Object(_) => list_fields(&format!("{prefix}{name}."), value, fields),
            _ => fields.push(printable(&format!("{prefix}{name}"), 80)),
        }
    }
}
