//! Remarks on records that are accepted and yet can make a result wrong. The diagnoses are made from them.

use std::cell::{Ref, RefCell};
use std::ops::Range;

use corrflow_dataflows::condition::Exclusion;

use crate::record::NonNumber;

pub(crate) enum Remark {
    /// A field is needed as a number, and is none.
    NonNumber(NonNumber),
    /// Only a null kept the record from this role of a scope or a pool.
    Excluded { lane: u32, role: usize, cause: Exclusion },
}

/// A block's remarks, each with its record's index and in that order. Conditions add to them through a shared
/// reference.
#[derive(Default)]
pub(crate) struct Remarks(RefCell<Vec<(usize, Remark)>>);

impl Remarks {
    /// The remarks on the records in `range`.
    pub fn on(&self, range: Range<usize>) -> Ref<'_, [(usize, Remark)]> {
        Ref::map(self.0.borrow(), |all| {
            let [start, end] = [range.start, range.end].map(|bound| all.partition_point(|(index, _)| *index < bound));
            &all[start..end]
        })
    }

    pub fn add(&self, index: usize, remark: Remark) {
        self.0.borrow_mut().push((index, remark));
    }

    /// Keeps one remark for each field of a record, however many scopes read the field.
    pub fn add_non_number(&self, index: usize, new: NonNumber) {
        let mut all = self.0.borrow_mut();
        let mut own = all.iter_mut().rev().take_while(|(other, _)| *other == index);
        match own.find(|(_, it)| matches!(it, Remark::NonNumber(known) if known.slot == new.slot)) {
            Some((_, Remark::NonNumber(known))) if (new.kind, &new.text) < (known.kind, &known.text) => *known = new,
            Some(_) => {}
            None => all.push((index, Remark::NonNumber(new))),
        }
    }
}
