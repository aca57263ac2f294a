//! Splits conditions into leaves, and finds which of those a condition cannot do without.
//!
//! SQL has more to it than its truth: it reports values that are not numbers, and nulls that keep it from holding. So
//! its covers also have leaves that fire for those, wherever evaluation would come upon them.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::atoms::Atom;
use super::{Formula, Id, Leaf, Rest};
use crate::condition::detection::{FieldTest, Node, Subject, ValueTest};
use crate::condition::reads::FieldUse;
use crate::condition::tree::{Check, Computed, Numeric, Test, Text};
use crate::condition::{Comparison, Condition};

/// Leaves of which one must fire.
pub(super) type Cover = Vec<Id>;

/// What must fire for a condition to be a candidate.
pub(super) enum Need {
    All(Vec<Need>),
    Any(Vec<Need>),
    Cover(Cover),
}

const NOTHING: Need = Need::All(Vec::new());

/// The distinct fields, atoms and leaves of all conditions.
#[derive(Default)]
pub(super) struct Leaves {
    pub leaves: Vec<Leaf>,
    /// Each field's atoms.
    pub fields: Vec<(Subject, BTreeMap<Atom, Id>)>,
    /// As in [`ConditionIndex::atoms`](super::ConditionIndex).
    pub atoms: Vec<Vec<(Id, bool)>>,
    field_ids: HashMap<Subject, Id>,
    /// By their slots and their text.
    of_detections: HashMap<(Vec<usize>, Box<str>), Id>,
    of_sql: BTreeMap<(usize, Vec<Atom>), Id>,
    /// By the address of a list, which the index's conditions keep alive.
    of_lists: HashMap<(SqlSubject, usize), Option<Id>>,
}

/// A field, or `lower` of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SqlSubject {
    slot: usize,
    is_lowered: bool,
}

/// What a part of an SQL condition must know of the whole.
#[derive(Clone)]
struct Surroundings {
    unknown_slot: usize,
    /// Whether a test that is null must fire, as well as one that is true.
    minds_null: bool,
    /// The fields that may have been read as numbers before this part is evaluated.
    numbers: Vec<usize>,
}

impl Leaves {
    pub fn formula(&mut self, node: &Node) -> Formula {
        match node {
            Node::All(parts) => Formula::All(parts.iter().map(|part| self.formula(part)).collect()),
            Node::Any(parts) => Formula::Any(parts.iter().map(|part| self.formula(part)).collect()),
            Node::Not(part) => Formula::Not(self.formula(part).into()),
            Node::Selection(_, part) => self.formula(part),
            Node::Test(test) => Formula::Leaf(self.detection_leaf(test)),
        }
    }

    /// What it takes for a formula to be as `wanted`.
    pub fn need_of_formula(&self, formula: &Formula, wanted: bool) -> Need {
        let each = |parts: &[Formula]| parts.iter().map(|part| self.need_of_formula(part, wanted)).collect();
        let has_atoms = |leaf: Id| self.leaves[leaf as usize].rest.as_ref().is_none_or(|rest| rest.always.is_empty());
        match (formula, wanted) {
            (Formula::All(parts), true) | (Formula::Any(parts), false) => Need::All(each(parts)),
            (Formula::Any(parts), true) | (Formula::All(parts), false) => Need::Any(each(parts)),
            (Formula::Not(part), _) => self.need_of_formula(part, !wanted),
            (Formula::Leaf(leaf), true) if has_atoms(*leaf) => Need::Cover(vec![*leaf]),
            (Formula::Leaf(_), _) => NOTHING,
        }
    }

    fn detection_leaf(&mut self, test: &Arc<FieldTest>) -> Id {
        let key = (test.slots().collect(), test.text.clone());
        if let Some(leaf) = self.of_detections.get(&key) {
            return *leaf;
        }
        let (mut atoms, mut if_fired, mut always) = (Vec::new(), Vec::new(), Vec::new());
        for (at, value) in test.values.iter().enumerate() {
            let found = match value {
                ValueTest::Text(pattern) => Atom::of_pattern(pattern).map(|(atom, decides)| (vec![atom], decides)),
                ValueTest::Regex(regex) => Atom::of_regex(regex.as_str()).map(|atoms| (atoms, false)),
                ValueTest::Network(network) => Some((vec![Atom::InNetwork(*network)], true)),
                _ => None,
            };
            match found {
                Some((own, decides)) => {
                    if_fired.extend((!decides).then_some(at));
                    atoms.extend(own.into_iter().map(|atom| (atom, decides)));
                }
                None => always.push(at),
            }
        }
        let is_decided = if_fired.is_empty() && always.is_empty();
        let rest = (!is_decided).then(|| Box::new(Rest { test: Arc::clone(test), if_fired, always }));
        let leaf = self.add_leaf(test.subject, atoms, rest);
        self.leaves[leaf as usize].is_evaluated = true;
        self.of_detections.insert(key, leaf);
        leaf
    }

    pub fn need_of_sql(&mut self, condition: &Condition, unknown_slot: usize) -> Need {
        let mut around = Surroundings { unknown_slot, minds_null: true, numbers: Vec::new() };
        // Where no null is reported, it is enough to know that the condition is not true.
        if let Some(numbers) = numbers_in(&condition.test, unknown_slot).filter(|_| !condition.can_exclude) {
            around = Surroundings { minds_null: false, numbers, ..around };
        }
        let need = self.need_of_test(&condition.test, &around);
        let mut reads_unknown = false;
        condition.test.reads(&mut |slot, _| reads_unknown |= slot == unknown_slot);
        match (condition.leading_equality(), need) {
            (Some((slot, text, false)), Need::All(mut parts)) if !reads_unknown => {
                let atoms = [Atom::Equal(text.into()), Atom::NullAmongLists];
                parts[0] = Need::Cover(atoms.map(|atom| self.sql_leaf(slot, vec![atom])).into());
                Need::All(parts)
            }
            (_, need) => need,
        }
    }

    fn need_of_test(&mut self, test: &Test, around: &Surroundings) -> Need {
        match test {
            Test::Any(parts) => Need::Any(parts.iter().map(|part| self.need_of_test(part, around)).collect()),
            Test::All(parts) => {
                let (mut around, mut needs) = (around.clone(), Vec::new());
                for part in parts {
                    needs.push(self.need_of_test(part, &around));
                    // A later part that is false does not keep this one from being evaluated.
                    let Some(numbers) = numbers_in(part, around.unknown_slot) else { break };
                    around.numbers.extend(numbers);
                    around.numbers.sort_unstable();
                    around.numbers.dedup();
                }
                Need::All(needs)
            }
            _ => {
                let Some((slot, leaf)) = self.leaf_of_test(test).filter(|it| it.0 != around.unknown_slot) else {
                    return NOTHING;
                };
                let own_number = matches!(test, Test::Numbers(..) | Test::InNumbers(..)).then_some(slot);
                let mut cover = vec![leaf];
                for slot in around.numbers.iter().copied().chain(own_number) {
                    cover.push(self.sql_leaf(slot, vec![Atom::NotNumber]));
                }
                if around.minds_null && matches!(test, Test::Check(check) if matches!(**check, Check::InNetwork(..))) {
                    cover.push(self.sql_leaf(slot, vec![Atom::NotAddress]));
                }
                cover.extend(around.minds_null.then(|| self.sql_leaf(slot, vec![Atom::Null])));
                Need::Cover(cover)
            }
        }
    }

    /// A test's field and its leaf. A long list that many conditions name is taken apart only once for each field.
    fn leaf_of_test(&mut self, test: &Test) -> Option<(usize, Id)> {
        let (subject, list) = subject_of(test)?;
        if let Some(known) = list.and_then(|list| self.of_lists.get(&(subject, list))) {
            return Some((subject.slot, (*known)?));
        }
        let leaf = atoms_of(test, subject.is_lowered).map(|atoms| self.sql_leaf(subject.slot, atoms));
        self.of_lists.extend(list.map(|list| ((subject, list), leaf)));
        Some((subject.slot, leaf?))
    }

    fn sql_leaf(&mut self, slot: usize, atoms: Vec<Atom>) -> Id {
        let key = (slot, atoms);
        if let Some(leaf) = self.of_sql.get(&key) {
            return *leaf;
        }
        let leaf = self.add_leaf(Subject::Field(slot), key.1.iter().map(|atom| (atom.clone(), false)).collect(), None);
        self.of_sql.insert(key, leaf);
        leaf
    }

    fn add_leaf(&mut self, subject: Subject, atoms: Vec<(Atom, bool)>, rest: Option<Box<Rest>>) -> Id {
        let leaf = self.leaves.len() as Id;
        let field = *self.field_ids.entry(subject).or_insert_with(|| {
            self.fields.push((subject, BTreeMap::new()));
            self.fields.len() as Id - 1
        });
        for (atom, decides) in atoms {
            let id = *self.fields[field as usize].1.entry(atom).or_insert_with(|| {
                self.atoms.push(Vec::new());
                self.atoms.len() as Id - 1
            });
            self.atoms[id as usize].push((leaf, decides));
        }
        self.leaves.push(Leaf { field, rest, ..Leaf::default() });
        leaf
    }
}

/// The fields that a test reads as numbers. `None` if their values do not tell whether it leaves a trace.
fn numbers_in(test: &Test, unknown_slot: usize) -> Option<Vec<usize>> {
    let (mut numbers, mut is_known) = (Vec::new(), true);
    test.reads(&mut |slot, usage| {
        is_known &= slot != unknown_slot && usage != FieldUse::ComputedNumber;
        numbers.extend(matches!(usage, FieldUse::Number(_)).then_some(slot));
    });
    numbers.sort_unstable();
    numbers.dedup();
    is_known.then_some(numbers)
}

/// What a test of a kind that can have atoms looks at, and the address of its list if it has one.
fn subject_of(test: &Test) -> Option<(SqlSubject, Option<usize>)> {
    let plain = |slot: &usize| SqlSubject { slot: *slot, is_lowered: false };
    let computed = |text: &Computed| match text {
        Computed::Plain(Text::Field(slot)) => Some(plain(slot)),
        Computed::Lower(inner) => match **inner {
            Computed::Plain(Text::Field(slot)) => Some(SqlSubject { slot, is_lowered: true }),
            _ => None,
        },
        _ => None,
    };
    Some(match test {
        Test::FieldEquals(slot, _) | Test::Numbers(_, Numeric::Field(slot), _) | Test::Like(Text::Field(slot), _) => {
            (plain(slot), None)
        }
        Test::InTexts(Text::Field(slot), list) => (plain(slot), Some(Arc::as_ptr(list).addr())),
        Test::InNumbers(Numeric::Field(slot), list) => (plain(slot), Some(Arc::as_ptr(list).addr())),
        Test::Check(check) => match &**check {
            Check::Texts(_, text, _) | Check::Like(text, _) => (computed(text)?, None),
            Check::In(text, list) => (computed(text)?, Some(Arc::as_ptr(list).addr())),
            Check::InNetwork(text, networks, others) if others.is_empty() => {
                (computed(text)?, Some(Arc::as_ptr(networks.shared()).addr()))
            }
            Check::LikeAny(text, patterns) => (computed(text)?, Some(Arc::as_ptr(patterns).addr())),
            _ => return None,
        },
        _ => return None,
    })
}

/// Atoms of which one is true of a test's field if the test is.
fn atoms_of(test: &Test, is_lowered: bool) -> Option<Vec<Atom>> {
    let of_pattern = |pattern| Some(Atom::of_pattern(pattern)?.0);
    let atoms = match test {
        Test::FieldEquals(_, text) => vec![Atom::Equal(text.clone())],
        Test::InTexts(_, texts) => texts.iter().cloned().map(Atom::Equal).collect(),
        Test::Numbers(comparison, _, Numeric::Constant(Some(number))) => vec![match comparison {
            Comparison::Equal => Atom::Number(number.clone()),
            Comparison::Greater | Comparison::AtLeast => Atom::AtLeast(number.clone()),
            Comparison::Less | Comparison::AtMost => Atom::AtMost(number.clone()),
            Comparison::NotEqual => return None,
        }],
        Test::InNumbers(_, numbers) => numbers.iter().cloned().map(Atom::Number).collect(),
        Test::Like(_, pattern) => vec![of_pattern(pattern)?],
        Test::Check(check) => match &**check {
            Check::Texts(Comparison::Equal, _, Computed::Plain(Text::Constant(text))) => {
                vec![Atom::Equal(text.clone())]
            }
            Check::In(_, texts) => texts.iter().cloned().map(Atom::Equal).collect(),
            Check::Like(_, pattern) => vec![of_pattern(pattern)?],
            Check::InNetwork(_, networks, _) => networks.shared().iter().copied().map(Atom::InNetwork).collect(),
            Check::LikeAny(_, patterns) => patterns.patterns().map(of_pattern).collect::<Option<_>>()?,
            _ => return None,
        },
        _ => return None,
    };
    if is_lowered { atoms.into_iter().map(Atom::before_lower).collect() } else { Some(atoms) }
}
