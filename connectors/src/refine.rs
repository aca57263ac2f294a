//! A second step of decoding, for layouts whose slots are not simply fields of the record.
//!
//! The decoders pick out the *inputs*. This makes the layout's row of them: it opens a Debezium envelope, and then
//! computes the derived fields. Other layouts have no [`Refinery`], and do not come here.

use crate::debezium::{self, Change, Decimals, Envelope};
use crate::json::Names;
use crate::malformed::Flaw;
use crate::row::{Cell, Cells, Kind, Slot};
use crate::{Computed, DerivedField, Format, Layout, Row, TimeParser};

#[derive(Debug)]
pub(crate) struct Refinery {
    /// The names of the fields that are not derived, and their slots.
    inputs: Vec<String>,
    input_slots: Vec<usize>,
    envelope: Option<Envelope>,
    derived: Vec<DerivedField>,
    time: Option<(usize, TimeParser)>,
    /// Each slot has a cell of its own.
    slots: Vec<Slot>,
}

/// What one thread keeps from record to record.
#[derive(Debug)]
pub(crate) struct Workspace {
    cells: Cells,
    decimals: Decimals,
    text: String,
}

impl Refinery {
    pub fn of(layout: &Layout) -> Option<Self> {
        let is_debezium = layout.format == Format::Debezium;
        (is_debezium || !layout.derived.is_empty()).then(|| {
            let all = 0..layout.fields.len();
            let input_slots: Vec<_> =
                all.clone().filter(|&slot| layout.derived.iter().all(|field| field.slot != slot)).collect();
            let inputs: Vec<_> = input_slots.iter().map(|&slot| layout.fields[slot].clone()).collect();
            Self {
                envelope: is_debezium.then(|| Envelope::new(&inputs)),
                inputs,
                input_slots,
                derived: layout.derived.clone(),
                time: layout.time.clone(),
                slots: all.map(|cell| Slot { cell, fallback: cell }).collect(),
            }
        })
    }

    pub fn inputs(&self) -> &[String] {
        &self.inputs
    }

    /// What a JSON decoder must pick out.
    pub fn names(&self) -> Names {
        self.envelope.as_ref().map_or_else(|| Names::new(&self.inputs), Envelope::names)
    }

    pub fn workspace(&self) -> Workspace {
        Workspace { cells: Cells::new(self.slots.len()), decimals: Decimals::default(), text: String::new() }
    }

    /// The layout's row, from what a decoder made of the record `raw`.
    pub fn refine<'a>(
        &'a self,
        raw: &[u8],
        decoded: Result<Row<'a>, Flaw>,
        space: &'a mut Workspace,
    ) -> Result<Row<'a>, Flaw> {
        space.cells.reset(Kind::Missing);
        let input = match decoded {
            Err(Flaw::NotAnObject) if self.envelope.is_some() && debezium::is_bare_tombstone(raw) => {
                space.cells.change = Some(Change::Tombstone);
                return Ok(self.row("", &space.cells));
            }
            decoded => decoded?,
        };
        space.cells.rewritten.push_str(&input.cells.rewritten);
        let mut snapshot_millis = None;
        if let Some(envelope) = &self.envelope {
            snapshot_millis = envelope.open(&input, &self.input_slots, &mut space.decimals, &mut space.cells)?;
        } else {
            for (from, &slot) in self.input_slots.iter().enumerate() {
                space.cells.values[slot] = input.cell(from);
            }
        }
        if space.cells.change != Some(Change::Tombstone) {
            self.mend_time(input.record, snapshot_millis, &mut space.cells);
            self.derive(input.record, space);
            // The time may itself be derived.
            self.mend_time(input.record, snapshot_millis, &mut space.cells);
        }
        Ok(self.row(input.record, &space.cells))
    }

    fn derive(&self, record: &str, Workspace { cells, text, .. }: &mut Workspace) {
        const NULL: Cell = Cell { kind: Kind::Null, start: 0, end: 0 };
        for DerivedField { slot, formula } in &self.derived {
            text.clear();
            let row = self.row(record, cells);
            cells.values[*slot] = match formula.compute(&row, text) {
                Computed::SameAs(other) if row.has(other) => row.cell(other),
                Computed::Null | Computed::SameAs(_) => NULL,
                Computed::Text => cells.rewrite(|out| out.push_str(text)),
                Computed::Literal => cells.rewrite_literal(|out| out.push_str(text)),
            };
        }
    }

    /// Gives a snapshot row whose time is 0 the time at which it was read.
    fn mend_time(&self, record: &str, snapshot_millis: Option<&str>, cells: &mut Cells) {
        if let (Some((slot, parser)), Some(millis)) = (&self.time, snapshot_millis)
            && self.row(record, cells).text(*slot) == Some("0")
        {
            cells.values[*slot] = cells.rewrite_literal(|out| parser.write_millis(millis, out));
        }
    }

    fn row<'a>(&'a self, record: &'a str, cells: &'a Cells) -> Row<'a> {
        Row { record, cells, slots: &self.slots }
    }
}
