//! Debezium's change records, with or without Kafka Connect's `{schema, payload}` wrapper.
//!
//! A change is decoded as JSON, and its row is then taken out of the envelope.

mod decimal;
mod envelope;
mod key;
mod placeholder;
mod schema;

use corrflow_times::TimeParser;
use envelope::{ChangeInfo, Envelope, Image};
pub use key::RecordKey;
use schema::Schemas;

use super::json::{self, Json};
use super::transform::{Formulas, Transform};
use super::{Codec, DecodeError, Decoded, Decoder, Layout, Opened, RecordKind};
use crate::row::{Cells, Change, ChangeDetails, Kind, Origin, Row};
use crate::stream::ReadBuffer;

pub(super) struct Debezium;

impl Codec for Debezium {
    fn name(&self) -> &'static str {
        "debezium"
    }

    fn description(&self) -> &'static str {
        "One Debezium change a record, as JSON. The fields are those of the row that changed."
    }

    fn to_json(&self, record: &[u8], layout: &Layout, out: &mut Vec<u8>) -> Result<bool, DecodeError> {
        Json.to_json(record, layout, out)
    }

    fn decoder(&self, layout: &Layout) -> Box<dyn Decoder> {
        json::decoder(layout, Envelope::new(&layout.fields).names())
    }

    fn open(&self, input: &mut ReadBuffer, layout: &Layout, _: Option<&str>) -> Opened {
        json::open(input, layout, Envelope::new(&layout.fields).names())
    }

    fn transform(&self, layout: &Layout) -> Option<Box<dyn Transform>> {
        let slots = layout.fields.len();
        let cells = |second| Cells { details: Some(ChangeDetails::new(slots, second)), ..Cells::new(slots) };
        let images = ImageReader {
            envelope: Envelope::new(layout.read_slots().map(|slot| &layout.fields[slot])),
            schemas: Schemas::default(),
            formulas: Formulas::new(layout),
            time: layout.time.clone(),
        };
        Some(Box::new(ExtractRow { images, wants_old_rows: layout.old_rows, cells: cells(Some(cells(None))) }))
    }

    fn record_kind(&self) -> RecordKind {
        RecordKind::Change
    }
}

struct ExtractRow {
    images: ImageReader,
    wants_old_rows: bool,
    cells: Cells,
}

impl Transform for ExtractRow {
    fn apply<'a>(&'a mut self, record: &[u8], decoded: Decoded<'a>) -> Decoded<'a> {
        let Self { images, wants_old_rows, cells } = self;
        // A tombstone is a message without a value, which a console consumer prints as `null`.
        if matches!(decoded, Err(DecodeError::NotAnObject)) && matches!(record.trim_ascii(), b"" | b"null") {
            cells.reset(Kind::Missing);
            cells.change = Some(Change::Tombstone);
            return Ok(images.formulas.row("", cells));
        }
        let decoded = decoded?;
        let info = images.envelope.read(&decoded)?;
        images.read(&decoded, info, Image::Main, cells)?;
        if let Some(details) = &mut cells.details {
            let second = info.second.filter(|image| *image != Image::Old || *wants_old_rows);
            let second = second.zip(details.second.as_mut());
            details.has_second = second.is_some_and(|(image, cells)| images.read(&decoded, info, image, cells).is_ok());
            details.changed_at = info.changed_at;
        }
        Ok(images.formulas.row(decoded.record, cells))
    }
}

/// Reads the new or the old row of a change into the layout's slots.
struct ImageReader {
    envelope: Envelope,
    schemas: Schemas,
    formulas: Formulas,
    time: Option<(usize, TimeParser)>,
}

impl ImageReader {
    fn read(
        &mut self,
        decoded: &Row<'_>,
        info: ChangeInfo<'_>,
        image: Image,
        cells: &mut Cells,
    ) -> Result<(), DecodeError> {
        cells.reset(Kind::Missing);
        cells.change = Some(info.change);
        cells.inherit(decoded.cells);
        self.envelope.fill(decoded, (info, image), &self.formulas.read_slots, &mut self.schemas, cells)?;
        if info.change != Change::Tombstone {
            // Formulas may read the time, and the time may itself be derived, so it is filled in before and after.
            self.fill_snapshot_time(decoded.record, info, cells);
            self.formulas.compute(decoded.record, cells);
            self.fill_snapshot_time(decoded.record, info, cells);
        }
        Ok(())
    }

    /// Gives a snapshot row whose time is 0 the time at which it was read.
    fn fill_snapshot_time(&self, record: &str, info: ChangeInfo<'_>, cells: &mut Cells) {
        if let (Some((slot, parser)), Some(millis)) = (&self.time, info.read_at)
            && self.formulas.row(record, cells).text(*slot) == Some("0")
        {
            cells.values[*slot] = cells.rewrite_literal(|out| parser.write_millis(millis, out));
            cells.set_origin(*slot, Origin::Envelope);
        }
    }
}
