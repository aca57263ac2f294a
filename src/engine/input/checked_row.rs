//! A row as conditions read it, which leaves a [`Remark`] whenever a value is not what the pipeline expects.

use corrflow_connectors::{Row, TimeParser};
use corrflow_dataflows::condition::{Condition, Fields};
use corrflow_dataflows::number::Number;
use corrflow_dataflows::{ColumnUses, Roles};

use super::block::Decoded;
use super::remarks::Remark;
use crate::base::text::printable;
use crate::plan::RowFields;
use crate::record::{NonNumber, NonNumberKind};

const SHOWN_CHARS: usize = 40;

/// The row of the record that will be pushed to `decoded` next.
#[derive(Clone, Copy)]
pub(super) struct CheckedRow<'a> {
    pub row: &'a Row<'a>,
    pub decoded: &'a Decoded,
}

impl<'a> CheckedRow<'a> {
    #[inline(always)]
    pub fn fields(self) -> impl Fields + 'a {
        RowFields(self.row, move |slot, text: &str| self.note(slot, text, NonNumberKind::Other))
    }

    /// Notes the values that derived fields needed as numbers, and that are none.
    #[inline(always)]
    pub fn note_derivations(self) {
        self.row.non_numbers().iter().for_each(|(slot, text)| self.note(*slot, text, NonNumberKind::Other));
    }

    /// Whether a `where` holds. If only a null keeps it from holding, that is noted for the lane and `role`, if given.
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
            self.decoded.remarks.add(self.decoded.records.len(), Remark::Excluded { lane, role, cause });
        }
    }

    /// Checks a field that the scope will later read as a number, if it does so for one of these `roles`.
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

/// Times, and times of day, are meant to be compared as text, so they get no remark.
fn is_time(text: &str) -> bool {
    text.starts_with(|sign: char| sign.is_ascii_digit()) && text.contains(':')
        || TimeParser::default().parse(text).is_some()
}
