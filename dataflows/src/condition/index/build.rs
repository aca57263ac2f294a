//! Chooses the gates and triggers of all conditions.
//!
//! Nothing is known of the records, so what many conditions test for is taken to be common in them. A bad choice costs
//! time, and changes no result.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::atoms::Atom;
use super::field::FieldIndex;
use super::needs::{Cover, Leaves, Need};
use super::{ConditionIndex, Formula, Group, Id, Leaf};
use crate::condition::Condition;
use crate::condition::detection::Subject;
use crate::condition::tree::Test;

/// Multiplying out `AND` over `OR` stops at so many branches.
const MOST_BRANCHES: usize = 16;
/// A cover that so many conditions have can be a gate.
const GATE_USES: usize = 8;
/// A trigger that searches the whole record is the last resort.
const KEYWORD_COST: u64 = 1 << 32;

/// Covers that must all fire.
type Branch = Vec<Cover>;

#[derive(Default)]
pub(super) struct Builder {
    leaves: Leaves,
    conditions: Vec<(Condition, Option<Formula>)>,
    needs: Vec<Need>,
    /// By whether they are detections, their text and their slots.
    numbers: HashMap<(bool, Arc<str>, Vec<usize>), usize>,
}

/// What is guessed of each leaf.
struct Estimates {
    cost: Vec<u64>,
    is_lookup: Vec<bool>,
    is_bound: Vec<bool>,
}

impl Builder {
    pub fn add(&mut self, condition: &Condition, unknown_slot: usize) -> usize {
        let mut slots = Vec::new();
        condition.test.reads(&mut |slot, _| slots.push(slot));
        *self.numbers.entry((condition.is_detection(), condition.text.clone(), slots)).or_insert_with(|| {
            let formula =
                if let Test::Detection(root) = &condition.test { Some(self.leaves.formula(root)) } else { None };
            self.needs.push(match &formula {
                Some(formula) => self.leaves.need_of_formula(formula, true),
                None => self.leaves.need_of_sql(condition, unknown_slot),
            });
            self.conditions.push((condition.clone(), formula));
            self.conditions.len() - 1
        })
    }

    pub fn finish(self) -> ConditionIndex {
        let estimates = Estimates::new(&self.leaves, &self.needs);
        let mut branches: Vec<_> = self.needs.iter().map(|need| estimates.branches(need)).collect();
        branches.iter_mut().flatten().for_each(|branch| estimates.drop_spare_bounds(branch));
        let Leaves { leaves, fields, atoms, .. } = self.leaves;
        let mut index = ConditionIndex { conditions: self.conditions, atoms, leaves, ..Default::default() };
        let gates = index.add_gates(&branches, &estimates);
        let (mut groups, mut triggers) = (HashMap::default(), BTreeMap::<(Id, Id), Vec<Id>>::new());
        index.group(Vec::new(), &mut groups);
        for (condition, branch) in (0..).zip(&branches).flat_map(|(at, own)| own.iter().map(move |it| (at, it))) {
            let group = index.group(branch.iter().filter_map(|cover| gates.get(cover).copied()).collect(), &mut groups);
            let Group { fields, untriggered, .. } = &mut index.groups[group as usize];
            let trigger = estimates.cheapest(branch.iter().filter(|cover| !gates.contains_key(cover)));
            untriggered.extend(trigger.is_none().then_some(condition));
            for leaf in trigger.into_iter().flatten() {
                fields.push(index.leaves[*leaf as usize].field);
                triggers.entry((*leaf, group)).or_default().push(condition);
            }
        }
        for ((leaf, group), conditions) in triggers {
            index.leaves[leaf as usize].triggers.push((group, distinct(conditions)));
        }
        for Group { fields, untriggered, .. } in &mut index.groups {
            [fields, untriggered].into_iter().for_each(|ids| *ids = distinct(std::mem::take(ids)));
        }
        let matters = |leaf: &Leaf| leaf.is_evaluated || !leaf.gates.is_empty() || !leaf.triggers.is_empty();
        index.atoms.iter_mut().for_each(|own| own.retain(|(leaf, _)| matters(&index.leaves[*leaf as usize])));
        for (subject, mut atoms) in fields {
            atoms.retain(|_, id| !index.atoms[*id as usize].is_empty());
            index.fields.push(FieldIndex::new(subject, atoms));
        }
        index
    }
}

impl ConditionIndex {
    /// Returns each gate by its cover. Rarer gates have lower numbers.
    fn add_gates<'a>(&mut self, branches: &'a [Vec<Branch>], estimates: &Estimates) -> HashMap<&'a Cover, Id> {
        let mut uses = BTreeMap::<&Cover, usize>::new();
        for cover in branches.iter().flat_map(|own| distinct(own.iter().flatten().collect())) {
            *uses.entry(cover).or_default() += 1;
        }
        let is_lookup = |cover: &Cover| cover.iter().all(|leaf| estimates.is_lookup[*leaf as usize]);
        let mut covers: Vec<_> =
            uses.into_iter().filter(|(cover, uses)| *uses >= GATE_USES && is_lookup(cover)).collect();
        covers.sort_by_key(|(_, uses)| *uses);
        for (gate, (cover, _)) in (0..).zip(&covers) {
            cover.iter().for_each(|leaf| self.leaves[*leaf as usize].gates.push(gate));
        }
        self.gates = vec![Vec::new(); covers.len()];
        self.gate_fields = distinct(self.leaves.iter().filter(|it| !it.gates.is_empty()).map(|it| it.field).collect());
        covers.into_iter().map(|(cover, _)| cover).zip(0..).collect()
    }

    /// The group with these gates, which is added if it is new.
    fn group(&mut self, gates: Vec<Id>, known: &mut HashMap<Vec<Id>, Id>) -> Id {
        *known.entry(distinct(gates)).or_insert_with_key(|gates| {
            let group = self.groups.len() as Id;
            gates.first().into_iter().for_each(|rarest| self.gates[*rarest as usize].push(group));
            self.groups.push(Group { gates: gates.clone(), ..Group::default() });
            group
        })
    }
}

impl Estimates {
    fn new(leaves: &Leaves, needs: &[Need]) -> Self {
        let (mut uses, mut waiting) = (vec![0_u64; leaves.leaves.len()], needs.iter().collect::<Vec<_>>());
        while let Some(need) = waiting.pop() {
            match need {
                Need::All(parts) | Need::Any(parts) => waiting.extend(parts),
                Need::Cover(cover) => cover.iter().for_each(|leaf| uses[*leaf as usize] += 1),
            }
        }
        let mut estimates =
            Self { cost: vec![0; uses.len()], is_lookup: vec![true; uses.len()], is_bound: vec![false; uses.len()] };
        for (subject, atoms) in &leaves.fields {
            let is_keyword = *subject == Subject::EveryValue;
            for (atom, id) in atoms {
                let is_bound = matches!(atom, Atom::AtLeast(_) | Atom::AtMost(_));
                let users = || leaves.atoms[*id as usize].iter().map(|(leaf, _)| *leaf as usize);
                let cost = atom.likelihood() * users().map(|leaf| uses[leaf]).sum::<u64>();
                for leaf in users() {
                    estimates.cost[leaf] += cost + if is_keyword { KEYWORD_COST } else { 0 };
                    estimates.is_lookup[leaf] &= !is_keyword && !is_bound && !atom.is_substring();
                    estimates.is_bound[leaf] |= is_bound;
                }
            }
        }
        estimates
    }

    /// A number passes about half of all bounds, so a bound is a trigger only where there is nothing else.
    fn drop_spare_bounds(&self, branch: &mut Branch) {
        let has_no_bound = |cover: &Cover| !cover.iter().any(|leaf| self.is_bound[*leaf as usize]);
        if branch.iter().any(has_no_bound) {
            branch.retain(has_no_bound);
        }
    }

    fn cheapest<'a>(&self, covers: impl Iterator<Item = &'a Cover>) -> Option<&'a Cover> {
        covers.min_by_key(|cover| cover.iter().map(|leaf| self.cost[*leaf as usize]).sum::<u64>())
    }

    fn branches(&self, need: &Need) -> Vec<Branch> {
        match need {
            Need::Cover(cover) => vec![vec![distinct(cover.clone())]],
            Need::Any(parts) => {
                let all: Vec<_> = parts.iter().flat_map(|part| self.branches(part)).collect();
                if all.iter().any(Vec::is_empty) { vec![Vec::new()] } else { all }
            }
            Need::All(parts) => parts.iter().fold(vec![Vec::new()], |mut all, part| {
                let mut own = self.branches(part);
                if own.len() > 1 && all.len() * own.len() > MOST_BRANCHES {
                    let leaves = own.iter().filter_map(|branch| self.cheapest(branch.iter())).flatten();
                    own = vec![vec![distinct(leaves.copied().collect())]];
                }
                if let [only] = &own[..] {
                    all.iter_mut().for_each(|branch| branch.extend_from_slice(only));
                    return all;
                }
                all.iter().flat_map(|before| own.iter().map(move |branch| [&before[..], branch].concat())).collect()
            }),
        }
    }
}

fn distinct<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items.dedup();
    items
}
