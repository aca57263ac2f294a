//! Counts of values that are no numbers, and of events that a null alone kept from a role.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// That of a table's row is stored in manifests.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NonNumber {
    pub slot: usize,
    pub kind: NonNumberKind,
    /// Its start, safe to show.
    pub text: String,
}

/// The most telling comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum NonNumberKind {
    /// It can mean two numbers.
    Ambiguous,
    Other,
    /// It is only ranked against another field, which may be meant to be done as text.
    Ranked,
}

/// By field.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct NonNumbers(BTreeMap<String, (u64, Example)>);

/// The least is kept, which is the same one for any number of workers.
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
    pub field: String,
    /// How many records had such a value.
    pub records: u64,
    /// One of the values, and where its record is.
    pub example: String,
    pub partition: u32,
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

    /// Each with the kind of its example.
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

/// By role and field: the events that any test excluded, and those that a negated one did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Exclusions(BTreeMap<String, BTreeMap<String, [u64; 2]>>);

/// Events that would have played a role but for a null.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ExclusionReport {
    pub role: String,
    /// The field whose test was null.
    pub field: String,
    pub events: u64,
    /// For how many of them that test is negated, as in `user <> 'backup'`.
    pub by_exception: u64,
}

impl Exclusions {
    pub fn note(&mut self, role: &str, field: &str, is_by_exception: bool, events: u64) {
        self.merge(role, field, [events, if is_by_exception { events } else { 0 }]);
    }

    pub(super) fn add(&mut self, other: &Self) {
        other.reports().iter().for_each(|it| self.merge(&it.role, &it.field, [it.events, it.by_exception]));
    }

    fn merge(&mut self, role: &str, field: &str, counts: [u64; 2]) {
        match self.0.get_mut(role).and_then(|fields| fields.get_mut(field)) {
            Some(totals) => *totals = [totals[0] + counts[0], totals[1] + counts[1]],
            None => _ = self.0.entry(role.to_owned()).or_default().insert(field.to_owned(), counts),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn reports(&self) -> Vec<ExclusionReport> {
        let all =
            self.0.iter().flat_map(|(role, fields)| fields.iter().map(move |(field, counts)| (role, field, *counts)));
        all.map(|(role, field, [events, by_exception])| ExclusionReport {
            role: role.clone(),
            field: field.clone(),
            events,
            by_exception,
        })
        .collect()
    }
}
