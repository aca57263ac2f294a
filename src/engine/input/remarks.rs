//! What a record shows that keeps it from no output, and yet can make a result wrong: text where a number is needed,
//! and a null that is all that keeps it from a role.

use std::cell::{Ref, RefCell};
use std::ops::Range;

use corrflow_connectors::{Row, TimeParser};
use corrflow_dataflows::condition::{Condition, Exclusion, Fields};
use corrflow_dataflows::number::Number;
use corrflow_dataflows::{ColumnUses, Roles};

use super::block::Decoded;
use crate::base::text::printable;
use crate::plan::RowFields;
use crate::record::{NonNumber, NonNumberKind};

const SHOWN_CHARS: usize = 40;

pub(crate) enum Remark {
    NonNumber(NonNumber),
    /// From this role of a scope, or of a pool.
    Excluded {
        lane: u32,
        role: usize,
        cause: Exclusion,
    },
}

/// Each with the index of its record, in that order. Conditions add to them while they read the record.
#[derive(Default)]
pub(crate) struct Remarks(RefCell<Vec<(usize, Remark)>>);

impl Remarks {
    /// Those on the records in `range`.
    pub fn on(&self, range: Range<usize>) -> Ref<'_, [(usize, Remark)]> {
        Ref::map(self.0.borrow(), |all| {
            let [start, end] = [range.start, range.end].map(|bound| all.partition_point(|(index, _)| *index < bound));
            &all[start..end]
        })
    }

    /// A record counts once for a field, however many scopes read that.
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

/// The record that is being decoded, and where remarks on it go.
#[derive(Clone, Copy)]
pub(super) struct Noting<'a> {
    pub row: &'a Row<'a>,
    pub decoded: &'a Decoded,
}

impl<'a> Noting<'a> {
    #[inline(always)]
    pub fn fields(self) -> impl Fields + 'a {
        RowFields(self.row, move |slot, text: &str| self.note(slot, text, NonNumberKind::Other))
    }

    /// Whether the `where` of a role holds. That of a context has no lane and role.
    #[inline(always)]
    pub fn plays(self, condition: &Condition, role: Option<(u32, usize)>) -> bool {
        condition.evaluate(&self.fields()).unwrap_or_else(|| {
            role.into_iter().for_each(|(lane, role)| self.note_exclusion(condition, lane, role));
            false
        })
    }

    #[inline(never)]
    fn note_exclusion(self, condition: &Condition, lane: u32, role: usize) {
        if let Some(cause) = condition.exclusion(&self.fields()) {
            self.decoded
                .remarks
                .0
                .borrow_mut()
                .push((self.decoded.records.len(), Remark::Excluded { lane, role, cause }));
        }
    }

    /// Looks at a field that an event with these `roles` carries to where it may be read as a number.
    #[inline]
    pub fn check_column(self, slot: usize, uses: &ColumnUses, roles: Roles) {
        if uses.as_number.meets(roles) {
            self.check(slot, NonNumberKind::Other);
        } else if uses.ranked.meets(roles) {
            self.check(slot, NonNumberKind::Ranked);
        }
    }

    #[inline(never)]
    fn check(self, slot: usize, kind: NonNumberKind) {
        let tell = |slot, text: &str| {
            if kind != NonNumberKind::Ranked || !is_time(text) {
                self.note(slot, text, kind);
            }
        };
        match self.row.items(slot) {
            Some(items) => items
                .filter(|it| !it.text.is_empty() && Number::read(it.text).is_none())
                .for_each(|it| tell(slot, it.text)),
            None => _ = RowFields(self.row, tell).number(slot),
        }
    }

    #[cold]
    fn note(self, slot: usize, text: &str, kind: NonNumberKind) {
        let kind = if Number::readings(text).is_some() { NonNumberKind::Ambiguous } else { kind };
        let found = NonNumber { slot, kind, text: printable(text, SHOWN_CHARS) };
        self.decoded.remarks.add_non_number(self.decoded.records.len(), found);
    }
}

/// Times, and times of day, are ranked as text on purpose.
fn is_time(text: &str) -> bool {
    text.starts_with(|sign: char| sign.is_ascii_digit()) && text.contains(':')
        || TimeParser::default().parse(text).is_some()
}
