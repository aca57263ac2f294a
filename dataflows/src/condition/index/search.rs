//! Finds the candidates for one record.

use super::{ConditionIndex, Formula, Id, Rest};
use crate::condition::Fields;
use crate::condition::detection::ValueTest;

/// A condition that can hold for a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Candidate {
    /// As [`ConditionIndex::new`] gave it.
    pub number: usize,
    /// True of a detection, which the index evaluates. SQL is left to the caller.
    pub is_known_to_hold: bool,
}

/// What a search needs besides its index. It is reused, so that a record costs no allocation.
#[derive(Debug)]
pub struct Search {
    /// The number of the current record, by which marks of earlier ones are told apart without being cleared.
    record: u64,
    scanned_fields: Marks,
    fired_atoms: Marks,
    fired_gates: Marks,
    open_groups: Marks,
    seen_conditions: Marks,
    leaves: Vec<(u64, LeafState)>,
    fired_leaves: Vec<Id>,
    /// Gates, groups and then conditions that are still to be looked at.
    waiting: [Vec<Id>; 3],
    candidates: Vec<Candidate>,
    folded: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum LeafState {
    Possible,
    Known(bool),
}

/// For each item of a list, the last record for which it was marked.
#[derive(Debug)]
struct Marks(Vec<u64>);

impl Marks {
    /// Returns whether the mark is new.
    #[inline]
    fn set(&mut self, id: Id, record: u64) -> bool {
        std::mem::replace(&mut self.0[id as usize], record) != record
    }

    #[inline]
    fn has(&self, id: Id, record: u64) -> bool {
        self.0[id as usize] == record
    }
}

impl Search {
    /// It must be used with this index only.
    pub fn new(index: &ConditionIndex) -> Self {
        let marks = |len| Marks(vec![0; len]);
        Self {
            record: 0,
            scanned_fields: marks(index.fields.len()),
            fired_atoms: marks(index.atoms.len()),
            fired_gates: marks(index.gates.len()),
            open_groups: marks(index.groups.len()),
            seen_conditions: marks(index.conditions.len()),
            leaves: vec![(0, LeafState::Possible); index.leaves.len()],
            fired_leaves: Vec::new(),
            waiting: Default::default(),
            candidates: Vec::new(),
            folded: Vec::new(),
        }
    }

    /// The conditions that can hold for a record, each once and in no particular order.
    pub fn candidates(&mut self, index: &ConditionIndex, fields: &impl Fields) -> &[Candidate] {
        self.record += 1;
        self.fired_leaves.clear();
        self.candidates.clear();
        let (record, [mut gates, mut groups, mut conditions]) = (self.record, std::mem::take(&mut self.waiting));
        index.gate_fields.iter().for_each(|field| self.scan(index, *field, fields));
        for leaf in &self.fired_leaves {
            gates.extend(index.leaves[*leaf as usize].gates.iter().filter(|gate| self.fired_gates.set(**gate, record)));
        }
        let is_open = |id: &&Id| index.groups[**id as usize].gates.iter().all(|it| self.fired_gates.has(*it, record));
        groups.push(0);
        gates.drain(..).for_each(|gate| groups.extend(index.gates[gate as usize].iter().filter(is_open)));
        for id in groups.drain(..) {
            let group = &index.groups[id as usize];
            self.open_groups.set(id, record);
            group.fields.iter().for_each(|field| self.scan(index, *field, fields));
            conditions.extend_from_slice(&group.untriggered);
        }
        for (group, triggered) in self.fired_leaves.iter().flat_map(|leaf| &index.leaves[*leaf as usize].triggers) {
            if self.open_groups.has(*group, record) {
                conditions.extend_from_slice(triggered);
            }
        }
        for id in conditions.drain(..) {
            let formula = index.conditions[id as usize].1.as_ref();
            if self.seen_conditions.set(id, record) && formula.is_none_or(|it| self.holds(index, it, fields)) {
                self.candidates.push(Candidate { number: id as usize, is_known_to_hold: formula.is_some() });
            }
        }
        self.waiting = [gates, groups, conditions];
        &self.candidates
    }

    /// Fires the field's atoms, unless that has been done.
    fn scan(&mut self, index: &ConditionIndex, field: Id, fields: &impl Fields) {
        let Self { record, scanned_fields, fired_atoms, leaves, fired_leaves, folded, .. } = self;
        if !scanned_fields.set(field, *record) {
            return;
        }
        index.fields[field as usize].scan(fields, folded, |atom| {
            if !fired_atoms.set(atom, *record) {
                return;
            }
            for &(leaf, decides) in &index.atoms[atom as usize] {
                let state = &mut leaves[leaf as usize];
                if state.0 != *record {
                    *state = (*record, LeafState::Possible);
                    fired_leaves.push(leaf);
                }
                if decides {
                    state.1 = LeafState::Known(true);
                }
            }
        });
    }

    fn holds(&mut self, index: &ConditionIndex, formula: &Formula, fields: &impl Fields) -> bool {
        let id = match formula {
            Formula::All(parts) => return parts.iter().all(|part| self.holds(index, part, fields)),
            Formula::Any(parts) => return parts.iter().any(|part| self.holds(index, part, fields)),
            Formula::Not(part) => return !self.holds(index, part, fields),
            Formula::Leaf(id) => *id as usize,
        };
        let leaf = &index.leaves[id];
        self.scan(index, leaf.field, fields);
        let has_fired = match self.leaves[id] {
            (record, LeafState::Known(holds)) if record == self.record => return holds,
            (record, _) => record == self.record,
        };
        let holds = leaf.rest.as_ref().is_some_and(|rest| rest.holds(has_fired, fields));
        self.leaves[id] = (self.record, LeafState::Known(holds));
        holds
    }
}

impl Rest {
    fn holds(&self, has_fired: bool, fields: &dyn Fields) -> bool {
        let possible = if has_fired { &self.if_fired[..] } else { &[] };
        let values = possible.iter().chain(&self.always).map(|at| &self.test.values[*at]);
        possible.len() + self.always.len() > 0 && ValueTest::any_holds(values, self.test.subject, fields)
    }
}
