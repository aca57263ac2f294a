//! Counts the events that would have played a role if a field had not been null. Authors of rules often overlook that.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// By role and field: all the events that were excluded, and those that a negated test excluded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Exclusions(BTreeMap<String, BTreeMap<String, [u64; 2]>>);

/// Events that would have played a role but for a null.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ExclusionReport {
    /// The role's name.
    pub role: String,
    /// The field whose test was null.
    pub field: String,
    /// The number of events.
    pub events: u64,
    /// The number of those for which the test is negated, as in `user <> 'backup'`.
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
        let mut reports = Vec::new();
        for (role, fields) in &self.0 {
            for (field, &[events, by_exception]) in fields {
                reports.push(ExclusionReport { role: role.clone(), field: field.clone(), events, by_exception });
            }
        }
        reports
    }
}
