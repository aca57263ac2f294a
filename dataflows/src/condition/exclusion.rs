//! Finds the null fields that are the only reason why a condition does not hold, so that a run can report them.

use smallvec::SmallVec;

use super::Fields;
use super::tree::{Check, Comparison, Test};

/// A record that a condition leaves out for no other reason than a null.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Exclusion {
    slots: SmallVec<[usize; 2]>,
    /// Whether those tests are negated, as in `user <> 'backup'`, which most people expect to be true of no user.
    /// Otherwise there is one field, and all else that `AND` joins to its tests is true.
    pub is_by_exception: bool,
}

impl Exclusion {
    /// The fields whose tests were null, each once.
    pub fn slots(&self) -> &[usize] {
        &self.slots
    }

    pub(super) fn is_possible(test: &Test) -> bool {
        matches!(test, Test::All(_)) || has_negation(test)
    }

    pub(super) fn of(test: &Test, fields: &impl Fields) -> Option<Self> {
        let mut slots = SmallVec::new();
        let is_by_exception = passes(test, true, fields, &mut slots);
        if !is_by_exception {
            let Test::All(tests) = test else { return None };
            if !tests.iter().any(|test| test.decide(fields) == Some(true)) {
                return None;
            }
            blame(test, fields, &mut slots);
        }
        (slots.len() == 1 || is_by_exception && !slots.is_empty()).then_some(Self { slots, is_by_exception })
    }
}

/// Whether `test` would give `wanted` if a test of a null were false. If so, the nulls that this rests on are blamed.
fn passes(test: &Test, wanted: bool, fields: &impl Fields, slots: &mut SmallVec<[usize; 2]>) -> bool {
    let before = slots.len();
    let does = match test {
        Test::Not(inner) => passes(inner, !wanted, fields, slots),
        Test::All(tests) | Test::Any(tests) if matches!(test, Test::All(_)) == wanted => {
            tests.iter().all(|test| passes(test, wanted, fields, slots))
        }
        Test::All(tests) | Test::Any(tests) => tests.iter().any(|test| passes(test, wanted, fields, slots)),
        _ => test.decide(fields).map(|truth| truth == wanted).unwrap_or_else(|| {
            blame_leaf(test, fields, slots);
            is_inequality(test) == wanted
        }),
    };
    if !does {
        slots.truncate(before);
    }
    does
}

/// Blames every test whose null makes this one null.
fn blame(test: &Test, fields: &impl Fields, slots: &mut SmallVec<[usize; 2]>) {
    match test {
        _ if test.decide(fields).is_some() => {}
        Test::Not(inner) => blame(inner, fields, slots),
        Test::All(tests) | Test::Any(tests) => tests.iter().for_each(|test| blame(test, fields, slots)),
        _ => blame_leaf(test, fields, slots),
    }
}

/// Where no field is null, a function or the reading of a number gave null, and all are blamed.
fn blame_leaf(test: &Test, fields: &impl Fields, slots: &mut SmallVec<[usize; 2]>) {
    let mut has_null = false;
    test.reads(&mut |slot, _| has_null |= fields.text(slot).is_none());
    test.reads(&mut |slot, _| {
        if (!has_null || fields.text(slot).is_none()) && !slots.contains(&slot) {
            slots.push(slot);
        }
    });
}

fn has_negation(test: &Test) -> bool {
    match test {
        Test::Not(_) => true,
        Test::All(tests) | Test::Any(tests) => tests.iter().any(has_negation),
        _ => is_inequality(test),
    }
}

pub(super) fn is_inequality(test: &Test) -> bool {
    match test {
        Test::Texts(sign, ..) | Test::Numbers(sign, ..) | Test::Fields(sign, ..) => *sign == Comparison::NotEqual,
        Test::Check(check) => {
            matches!(**check, Check::Texts(Comparison::NotEqual, ..) | Check::Values(Comparison::NotEqual, ..))
        }
        _ => false,
    }
}
