//! How many events have played each role of a scope.

use corrflow_dataflows::Roles;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RoleCounts {
    /// By position of the role. The list ends with the last role that has had an event.
    admitted: Vec<u64>,
    /// The same for events that had no entity, came too late or were shed.
    set_aside: Vec<u64>,
    /// Whether the scope had events under a release that did not count them by role.
    pub is_partial: bool,
}

impl RoleCounts {
    #[inline]
    pub fn admit(&mut self, roles: Roles, events: u64) {
        roles.iter().for_each(|role| *entry(&mut self.admitted, role) += events);
    }

    pub fn set_aside(&mut self, roles: Roles) {
        roles.iter().for_each(|role| *entry(&mut self.set_aside, role) += 1);
    }

    pub fn admitted(&self, role: usize) -> u64 {
        self.admitted.get(role).copied().unwrap_or(0)
    }

    pub fn matched(&self, role: usize) -> u64 {
        self.admitted(role) + self.set_aside.get(role).copied().unwrap_or(0)
    }

    pub(super) fn add(&mut self, other: &Self) {
        for (totals, counts) in [(&mut self.admitted, &other.admitted), (&mut self.set_aside, &other.set_aside)] {
            counts.iter().enumerate().for_each(|(role, count)| *entry(totals, role) += count);
        }
    }
}

#[inline]
fn entry(counts: &mut Vec<u64>, role: usize) -> &mut u64 {
    if role >= counts.len() {
        counts.resize(role + 1, 0);
    }
    &mut counts[role]
}
