//! An index of conditions, which finds the few that can hold for a record without looking at the others.
//!
//! - An *atom* is the simplest thing that can be true of a field, such as that it ends with some text. One scan of a
//!   field finds all its atoms that are true, and these *fire*.
//! - A *leaf* is one test of a field in a condition. It fires when one of its atoms does.
//! - A *cover* is a set of leaves of which one must fire. A condition has one or more *branches*, each a list of
//!   covers, and can only hold if every cover of some branch has fired.
//! - A cover that many branches share and that needs only a lookup, such as a kind of event, is a *gate*. Branches with
//!   the same gates form a *group*. Of its other covers, a branch keeps the one least likely to fire as its *trigger*.
//!
//! A search scans the fields of the gates, then those of the triggers in the groups whose gates have all fired. The
//! conditions whose triggers fire there are the candidates. `needs` finds the covers, `build` chooses among them, and
//! `field` scans.

mod atoms;
mod build;
mod field;
mod needs;
mod search;
mod substrings;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use search::{Candidate, Search};

use super::Condition;
use super::detection::FieldTest;

/// Conditions on the records of one source. It does not change, so threads can share it.
///
/// A condition that is no [`Candidate`] for a record does not hold. Evaluating it would not have called
/// [`Fields::not_a_number`](super::Fields::not_a_number), read an unknown field or found an
/// [`Exclusion`](super::Exclusion) either, unless the field of its [`Condition::leading_equality`] is null in a record
/// without lists.
#[derive(Debug, Default)]
pub struct ConditionIndex {
    /// Each distinct condition. A detection comes with its formula.
    conditions: Vec<(Condition, Option<Formula>)>,
    fields: Vec<field::FieldIndex>,
    /// For each atom, its leaves, and whether it makes them true and not merely possible.
    atoms: Vec<Vec<(Id, bool)>>,
    leaves: Vec<Leaf>,
    /// For each gate, the groups of which it is the rarest.
    gates: Vec<Vec<Id>>,
    gate_fields: Vec<Id>,
    /// The first has no gates.
    groups: Vec<Group>,
}

/// A position in one of the index's lists.
type Id = u32;

/// A detection in terms of leaves, so that all detections share what is known of those.
#[derive(Debug)]
enum Formula {
    All(Vec<Formula>),
    Any(Vec<Formula>),
    Not(Box<Formula>),
    Leaf(Id),
}

#[derive(Debug, Default)]
struct Leaf {
    field: Id,
    /// The gates that it is in.
    gates: Vec<Id>,
    /// The conditions that have it in a trigger, by group.
    triggers: Vec<(Id, Vec<Id>)>,
    /// Whether it is in a formula. If not, it matters only for its gates and triggers.
    is_evaluated: bool,
    /// For the leaf of a detection that its atoms do not always decide.
    rest: Option<Box<Rest>>,
}

/// The values of a test that must be tried one by one, by their positions in it.
#[derive(Debug)]
struct Rest {
    test: Arc<FieldTest>,
    /// Those that are possible only if the leaf has fired.
    if_fired: Vec<usize>,
    /// Those that have no atoms.
    always: Vec<usize>,
}

#[derive(Debug, Default)]
struct Group {
    gates: Vec<Id>,
    /// Those of its triggers.
    fields: Vec<Id>,
    /// The conditions that have no trigger.
    untriggered: Vec<Id>,
}

impl ConditionIndex {
    /// Indexes conditions whose slots are those of one layout. Nothing is known of the field in `unknown_slot`.
    ///
    /// Also gives the number of each condition, which is the same for those that are the same.
    pub fn new<'a>(conditions: impl IntoIterator<Item = &'a Condition>, unknown_slot: usize) -> (Self, Vec<usize>) {
        let mut builder = build::Builder::default();
        let numbers = conditions.into_iter().map(|condition| builder.add(condition, unknown_slot)).collect();
        (builder.finish(), numbers)
    }

    /// The condition with this number.
    pub fn condition(&self, number: usize) -> &Condition {
        &self.conditions[number].0
    }
}
