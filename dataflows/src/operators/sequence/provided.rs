//! `provided`: a condition on an event and on those that an attempt took before it.

use crate::condition::{Condition, ConditionError, Expression, Side};
use crate::event::{Column, Event};
use crate::module::{Join, Place, Progress, Reading, Setup, Slot, attempt_fields};

#[derive(Debug)]
pub(super) struct Provided {
    condition: Condition,
    /// What each name in it reads.
    slots: Vec<Slot>,
    /// The parts that `AND` joins in it, with the sides of those that are an `=`.
    parts: Vec<Option<[Side; 2]>>,
}

impl Provided {
    /// Compiles the `provided` of `role`. `roles` names all of the scope's.
    pub fn configure(text: &str, role: usize, roles: &[&str], setup: &mut Setup) -> Option<Self> {
        let (place, mut names, mut slots) = (Place::role(role, "provided"), Vec::new(), Vec::new());
        let definitions = setup.definitions();
        let compiled = Condition::compile_with(text, &definitions, &mut |name| {
            let (earlier, field) = if setup.is_context(name) { (None, name) } else { split(name, roles)? };
            names.push(name.to_owned());
            slots.push((earlier, setup.column(earlier.unwrap_or(role), Reading::Text(field.into()), place.clone())));
            Ok(slots.len() - 1)
        });
        let condition = compiled.map_err(|error| setup.fault(place, error.message, error.help)).ok()?;
        let columns: Vec<_> = slots.iter().map(|(earlier, column)| (earlier.unwrap_or(role), *column)).collect();
        setup.note_uses(&condition, &columns);
        Some(Self { condition, slots, parts: Expression::equalities(text, &definitions, &names) })
    }

    pub fn holds(&self, progress: &Progress, event: &Event) -> bool {
        self.condition.holds(&attempt_fields(&self.slots, Some(progress), Some(event)))
    }

    /// The roles and columns that it reads of earlier events.
    pub fn back_references(&self) -> impl Iterator<Item = (usize, Column)> {
        self.slots.iter().filter_map(|(role, column)| Some(((*role)?, *column)))
    }

    /// The equalities in it that compare the event with earlier ones, if there are any.
    pub fn join(&self) -> Option<Join> {
        let (mut own, mut earlier) = (Vec::new(), Vec::new());
        let reads_only = |slots: &[usize], is_earlier: bool| {
            !slots.is_empty() && slots.iter().all(|slot| self.slots[*slot].0.is_some() == is_earlier)
        };
        let count = self.parts.len();
        for mut sides in self.parts.iter().flatten().cloned() {
            sides.sort_by_key(|(_, slots)| reads_only(slots, true));
            let [(left, left_slots), (right, right_slots)] = sides;
            if reads_only(&left_slots, false) && reads_only(&right_slots, true) {
                own.push(left);
                earlier.push(right);
            }
        }
        (!own.is_empty()).then(|| Join { slots: self.slots.clone(), is_whole: own.len() == count, own, earlier })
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
