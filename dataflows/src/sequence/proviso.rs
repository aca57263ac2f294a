//! `provided`: a condition on an event and on those that an attempt took before it.

use crate::condition::{Condition, ConditionError, Fields};
use crate::event::{Column, Event};
use crate::pattern::Progress;
use crate::setup::{Place, Reading, Setup};

#[derive(Debug)]
pub(super) struct Proviso {
    condition: Condition,
    /// For each name: the role whose last event it reads, or `None` for the event itself, and the column.
    slots: Vec<(Option<usize>, Column)>,
}

impl Proviso {
    /// Compiles the `provided` of `role`. `roles` names all of the scope's.
    pub fn configure(text: &str, role: usize, roles: &[&str], setup: &mut Setup) -> Option<Self> {
        let (place, mut slots) = (Place::role(role, "provided"), Vec::new());
        let compiled = Condition::compile(text, &mut |name| {
            let (earlier, field) = if setup.is_context(name) { (None, name) } else { split(name, roles)? };
            slots.push((earlier, setup.column(earlier.unwrap_or(role), Reading::Text(field.into()), place.clone())));
            Ok(slots.len() - 1)
        });
        let condition = compiled.map_err(|error| setup.fault(place, error.message, error.help)).ok()?;
        Some(Self { condition, slots })
    }

    pub fn holds(&self, progress: &Progress, event: &Event) -> bool {
        self.condition.holds(&View { slots: &self.slots, progress, event })
    }
}

/// Reads `FIELD` or `$ROLE.FIELD`.
fn split<'a>(name: &'a str, roles: &[&str]) -> Result<(Option<usize>, &'a str), ConditionError> {
    let Some(reference) = name.strip_prefix('$') else { return Ok((None, name)) };
    let (role, field) = reference.split_once('.').unwrap_or((reference, ""));
    let Some(index) = roles.iter().position(|other| *other == role) else {
        let help = format!("its roles are {}", roles.join(", "));
        return Err(ConditionError::new(format!("the scope has no role `{role}`"), help));
    };
    if field.is_empty() {
        return Err(ConditionError::new(format!("`{name}` names no field"), format!("write ${role}.FIELD")));
    }
    Ok((Some(index), field))
}

/// An event and an attempt's earlier ones, as the fields of a proviso.
struct View<'a> {
    slots: &'a [(Option<usize>, Column)],
    progress: &'a Progress,
    event: &'a Event,
}

impl Fields for View<'_> {
    fn text(&self, slot: usize) -> Option<&str> {
        let (earlier, column) = self.slots[slot];
        earlier.map_or(Some(self.event), |role| self.progress.last(role))?.get(column)
    }
}
