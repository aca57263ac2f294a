//! What is read from a record where that depends on the role that it plays, or on which of a role's alternatives it
//! fits. These are looked at only for a record that plays a role.

use corrflow_connectors::Row;
use corrflow_dataflows::Roles;
use corrflow_dataflows::condition::Condition;

use super::{RowFields, Slots};

/// One way to play a role.
#[derive(Clone)]
pub(crate) struct Alternative {
    pub role: usize,
    /// Its `where`, if the role has another alternative on the same source.
    pub condition: Option<Condition>,
}

impl Alternative {
    /// Whether a record that plays `roles` plays one in this way.
    pub fn fits(&self, row: &Row<'_>, roles: Roles) -> bool {
        let holds = |condition: &Condition| condition.holds(&RowFields(row, |_, _: &str| ()));
        roles.contains(self.role) && self.condition.as_ref().is_none_or(holds)
    }
}

impl PartialEq for Alternative {
    fn eq(&self, other: &Self) -> bool {
        self.role == other.role
            && self.condition.as_ref().map(Condition::text) == other.condition.as_ref().map(Condition::text)
    }
}

/// The fields that name the entity of the records that fit an alternative.
#[derive(Clone, PartialEq)]
pub(crate) struct RoleKey {
    pub alternative: Alternative,
    pub slots: Slots,
    /// Whether null parts are left empty, as long as one part is not null.
    pub is_partial: bool,
}
