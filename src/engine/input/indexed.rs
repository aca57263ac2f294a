//! Matches a record against many inputs, through the index of their conditions.
//!
//! It gives the same matches, in the same order, and the same remarks as trying each input in turn.

use std::cell::LazyCell;

use corrflow_dataflows::condition::{Candidate, Condition, Exclusion, Search};
use corrflow_dataflows::{Key, Roles};

use super::block::{Decoded, Effect, Target};
use super::checked_row::CheckedRow;
use super::matching::{Consumer, Incoming, Scratch, may_hold, push_match};
use super::remarks::Remark;
use crate::base::threads::lock;
use crate::plan::{Consumers, IndexedRole, Plan, RoleIndex, RowFields};

pub(super) struct IndexedMatcher<'a> {
    plan: &'a Plan,
    consumers: &'a Consumers,
    index: &'a RoleIndex,
    /// It is taken at the first record, and given back at the end.
    search: Option<Search>,
    /// Consumers, each with some roles that the record plays there.
    played: Vec<(u32, Roles)>,
}

impl<'a> IndexedMatcher<'a> {
    /// `None` if the consumers have no index.
    pub fn new(plan: &'a Plan, consumers: &'a Consumers) -> Option<Self> {
        Some(Self { plan, consumers, index: consumers.index(plan)?, search: None, played: Vec::new() })
    }

    /// See [`BlockBuilder::match_inputs`](super::builder::BlockBuilder::match_inputs).
    #[inline(never)]
    pub fn match_inputs(
        &mut self,
        record: Incoming<'_>,
        (effect, class): (Effect, Option<&Key>),
        scratch: &mut Scratch,
        to: &mut Decoded,
    ) {
        let (plan, inputs, index, row) = (self.plan, &self.consumers.inputs, self.index, record.row);
        let consumer = |at: u32| Consumer::new(plan, inputs[at as usize]);
        let is_for = |it: Consumer<'_>| class.is_none_or(|class| it.input.class == *class);
        let is_removal = |it: Consumer<'_>| effect == Effect::Delete && it.input.revises;
        let is_tried = |at: u32| is_for(consumer(at)) && !is_removal(consumer(at));

        let checked = CheckedRow { row, decoded: to };
        if !row.non_numbers().is_empty() && (0..inputs.len() as u32).any(is_tried) {
            checked.note_derivations();
        }
        let spare = || lock(&index.spare_searches).pop().unwrap_or_else(|| Search::new(&index.conditions));
        let search = self.search.get_or_insert_with(spare);
        self.played.clone_from(&index.always);
        for &Candidate { number, is_known_to_hold } in
            search.candidates(&index.conditions, &RowFields(row, |_, _: &str| ()))
        {
            let condition = index.conditions.condition(number);
            let outcome = LazyCell::new(|| if is_known_to_hold { Ok(()) } else { evaluate(checked, condition) });
            let is_possible = LazyCell::new(|| may_hold(row, condition));
            for &IndexedRole { consumer: at, role, is_deferred } in &index.roles[number] {
                if !is_tried(at) {
                    continue;
                } else if is_deferred && *is_possible || !is_deferred && outcome.is_ok() {
                    self.played.push((at, Roles::default().with(role)));
                } else if !is_deferred
                    && let Err(Some(cause)) = &*outcome
                    && !consumer(at).input.usage.is_rows()
                {
                    let remark = Remark::Excluded { lane: consumer(at).scope, role, cause: cause.clone() };
                    checked.decoded.remarks.add(checked.decoded.records.len(), remark);
                }
            }
        }
        self.played.sort_unstable();
        for own in self.played.chunk_by(|one, other| one.0 == other.0) {
            let consumer = consumer(own[0].0);
            let roles = own.iter().fold(Roles::default(), |all, (_, roles)| all.union(*roles));
            match is_for(consumer) {
                true if is_removal(consumer) => to.matches.push(consumer.without_role(Target::Nowhere)),
                true => push_match(record, consumer, roles, &plan.classes, scratch, to),
                false => {}
            }
        }
    }
}

impl Drop for IndexedMatcher<'_> {
    fn drop(&mut self) {
        lock(&self.index.spare_searches).extend(self.search.take());
    }
}

/// If the condition does not hold, the error has any nulls that are to blame.
fn evaluate(checked: CheckedRow<'_>, condition: &Condition) -> Result<(), Option<Exclusion>> {
    let (row, fields) = (checked.row, checked.fields());
    // A record without the field that a condition starts with is of another kind, and no null is to blame.
    if condition.leading_equality().is_some_and(|(slot, ..)| !row.has_lists() && row.bytes(slot).is_none()) {
        return Err(None);
    }
    match condition.evaluate(&fields) {
        Some(holds) => holds.then_some(()).ok_or(None),
        None => Err(condition.exclusion(&fields)),
    }
}
