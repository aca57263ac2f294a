//! Counts the values that a rule needed as numbers and could not read as such.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One such value. For a row of a table, it is stored in manifests.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NonNumber {
    pub slot: usize,
    pub kind: NonNumberKind,
    /// The start of the value, made safe to print.
    pub text: String,
}

/// The kind that makes the best example comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum NonNumberKind {
    /// It can be read as two numbers, as `1,234` can.
    Ambiguous,
    Other,
    /// It is only compared with another field, and the author may mean that to be done as text.
    Ranked,
}

/// A count and an example for each field.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct NonNumbers(BTreeMap<String, (u64, Example)>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Example {
    kind: NonNumberKind,
    /// Its record's partition and offset.
    place: (u32, u64),
    text: String,
}

/// A field that is used as a number, and held something else.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct NonNumberReport {
    /// The field's name.
    pub field: String,
    /// How many records had such a value.
    pub records: u64,
    /// The start of one of the values.
    pub example: String,
    /// The partition of that value's record.
    pub partition: u32,
    /// Its offset.
    pub offset: u64,
}

impl NonNumbers {
    pub fn note(&mut self, field: &str, found: &NonNumber, place: (u32, u64)) {
        match self.0.get_mut(field) {
            Some((count, least)) if (least.kind, least.place) < (found.kind, place) => *count += 1,
            _ => self.merge(field, 1, &Example { kind: found.kind, place, text: found.text.clone() }),
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        other.0.iter().for_each(|(field, (count, example))| self.merge(field, *count, example));
    }

    fn merge(&mut self, field: &str, count: u64, example: &Example) {
        let (total, least) = self.0.entry(field.to_owned()).or_insert_with(|| (0, example.clone()));
        *total += count;
        if example < least {
            least.clone_from(example);
        }
    }

    /// Each field's report, with the kind of its example.
    pub fn iter(&self) -> impl Iterator<Item = (NonNumberKind, NonNumberReport)> {
        self.0.iter().map(|(field, (records, Example { kind, place: (partition, offset), text }))| {
            let (field, example) = (field.clone(), text.clone());
            (*kind, NonNumberReport { field, records: *records, example, partition: *partition, offset: *offset })
        })
    }

    pub fn reports(&self) -> Vec<NonNumberReport> {
        self.iter().map(|(_, report)| report).collect()
    }
}
