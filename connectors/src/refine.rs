//! A second step of decoding, for layouts whose slots are not simply fields of the record.
//!
//! The decoders pick out the *inputs*. This makes the layout's row of them: it opens a Debezium envelope, and then
//! computes the derived fields. Other layouts have no [`Refinery`], and do not come here.

use crate::debezium::{self, Change, Details, Envelope, Image, Opened, Origin, Schemas};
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
    old_rows: bool,
    /// Each slot has a cell of its own.
    slots: Vec<Slot>,
}

/// What one thread keeps from record to record.
#[derive(Debug)]
pub(crate) struct Workspace {
    cells: Cells,
    schemas: Schemas,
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
                old_rows: layout.old_rows,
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
        let cells = |second| {
            let details = self.envelope.as_ref().map(|_| Details::new(self.slots.len(), second));
            Cells { details, ..Cells::new(self.slots.len()) }
        };
        Workspace { cells: cells(Some(cells(None))), schemas: Schemas::default(), text: String::new() }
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
        let Workspace { cells, schemas, text } = space;
        let Some(envelope) = &self.envelope else {
            cells.inherit(input.cells);
            for (from, &slot) in self.input_slots.iter().enumerate() {
                cells.values[slot] = input.cell(from);
            }
            self.derive(input.record, cells, text);
            return Ok(self.row(input.record, cells));
        };
        let opened = envelope.open(&input)?;
        let mut read = |image, cells: &mut Cells| {
            cells.reset(Kind::Missing);
            cells.change = Some(opened.change);
            cells.inherit(input.cells);
            envelope.fill(&input, (opened, image), &self.input_slots, schemas, cells)?;
            if opened.change != Change::Tombstone {
                self.mend_time(input.record, opened, cells);
                self.derive(input.record, cells, text);
                // The time may itself be derived.
                self.mend_time(input.record, opened, cells);
            }
            Ok::<_, Flaw>(())
        };
        read(Image::Usual, cells)?;
        if let Some(details) = &mut cells.details {
            let second =
                opened.second.filter(|image| *image != Image::Old || self.old_rows).zip(details.second.as_mut());
            details.has_second = second.is_some_and(|(image, cells)| read(image, cells).is_ok());
            details.changed_at = opened.changed_at;
        }
        Ok(self.row(input.record, cells))
    }

    fn derive(&self, record: &str, cells: &mut Cells, text: &mut String) {
        let mut non_numbers = Vec::new();
        for DerivedField { slot, formula } in &self.derived {
            text.clear();
            let row = self.row(record, cells);
            let computed = formula.compute(&row, text, &mut non_numbers);
            // What only chooses among fields, as `coalesce` does, is what it chose.
            let chosen = match computed {
                Computed::SameAs(other) => Some(other),
                _ if row.change().is_none() => None,
                _ => self.input_slots.iter().copied().find(|input| row.text(*input) == Some(text.as_str())),
            };
            let origin = chosen.map_or(Origin::Column, |slot| row.origin(slot));
            cells.values[*slot] = match computed {
                Computed::SameAs(other) if row.has(other) => row.cell(other),
                Computed::Null | Computed::SameAs(_) => Cell::NULL,
                Computed::Text => cells.rewrite(|out| out.push_str(text)),
                Computed::Literal => cells.rewrite_literal(|out| out.push_str(text)),
                Computed::List => cells.rewrite_list(|out| out.push_str(text)),
            };
            cells.details.iter_mut().for_each(|details| details.origins[*slot] = origin);
        }
        cells.non_numbers = non_numbers;
    }

    /// Gives a snapshot row whose time is 0 the time at which it was read.
    fn mend_time(&self, record: &str, opened: Opened<'_>, cells: &mut Cells) {
        if let (Some((slot, parser)), Some(millis)) = (&self.time, opened.read_at)
            && self.row(record, cells).text(*slot) == Some("0")
        {
            cells.values[*slot] = cells.rewrite_literal(|out| parser.write_millis(millis, out));
            cells.details.iter_mut().for_each(|details| details.origins[*slot] = Origin::Envelope);
        }
    }

    fn row<'a>(&'a self, record: &'a str, cells: &'a Cells) -> Row<'a> {
        Row { record, cells, slots: &self.slots }
    }
}
