//! Finds the wanted fields in a change's envelope.
//!
//! The scanner looks for each name in every place where it may be, in its one pass. Which of those places counts is
//! decided afterwards, because `op` comes last in the record.

use super::placeholder;
use super::schema::Schemas;
use crate::format::DecodeError;
use crate::format::json::Names;
use crate::row::{Cell, Cells, Change, Kind, Origin, Row};

const NOT_A_CHANGE: DecodeError = DecodeError::Invalid(
    "not a Debezium change: it has no `op` of c, u, d, r, t or m; for rows without their envelope, set \
     format = \"json\"",
);
const NO_CHANGED_ROW: DecodeError = DecodeError::Invalid(
    "the change has no object as `after`; for MongoDB, flatten it with ExtractNewDocumentState and read JSON",
);

/// Which row of a change is read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Image {
    /// The new row, or the old one of a delete.
    Main,
    Old,
    OldWithoutZeros,
}

/// What a change's envelope says.
#[derive(Clone, Copy)]
pub(super) struct ChangeInfo<'a> {
    pub change: Change,
    /// For a snapshot row, the time in milliseconds at which it was read.
    pub read_at: Option<&'a str>,
    pub changed_at: Option<i64>,
    /// The image that is wanted besides the main one.
    pub second: Option<Image>,
    /// The slot of its first path, which depends on whether it is wrapped in `payload`.
    base: usize,
}

/// The paths that are read from every record. The constants below are their indices.
const FIXED: [&str; 11] = [
    "ts_ms",
    "ts_us",
    "ts_ns",
    "source.ts_ms",
    "source.ts_us",
    "source.ts_ns",
    "op",
    "after",
    "before",
    "source.snapshot",
    "source.connector",
];
const TS_MS: usize = 0;
const SOURCE_TS_MS: usize = 3;
const SOURCE_TS_US: usize = 4;
const OP: usize = 6;
const AFTER: usize = 7;
const BEFORE: usize = 8;
const SNAPSHOT: usize = 9;
const CONNECTOR: usize = 10;
/// The end of the year 9000.
const LAST_MICROS: i64 = 221_876_928_000_000_000;

/// Where the wanted fields lie in a change.
///
/// The decoded row has a slot for each path, then one for each path below `payload`, then `payload` and `schema`.
#[derive(Debug)]
pub(super) struct Envelope {
    /// Each is a field's name, with `before` or `after` if it is a column of that row.
    paths: Vec<(Option<&'static str>, String)>,
    /// For each wanted field, the index of its path in the old row and in the new one.
    places: Vec<[usize; 2]>,
}

impl Envelope {
    pub fn new<'a>(fields: impl IntoIterator<Item = &'a String>) -> Self {
        let mut paths: Vec<_> = FIXED.map(|name| (None, name.to_owned())).into();
        let mut place = |parent, name: &str| {
            paths.iter().position(|known| known.0 == parent && known.1 == name).unwrap_or_else(|| {
                paths.push((parent, name.to_owned()));
                paths.len() - 1
            })
        };
        let places = fields.into_iter().map(|name| match (name.as_str(), name.split_once('.')) {
            ("op" | "ts_ms" | "ts_us" | "ts_ns" | "source", _) | (_, Some(("source", _))) => [place(None, name); 2],
            (_, Some(("before", column))) => [place(Some("before"), column); 2],
            (_, Some(("after", column))) => [place(Some("after"), column); 2],
            (_, Some(("row", column))) | (column, _) => [place(Some("before"), column), place(Some("after"), column)],
        });
        Self { places: places.collect(), paths }
    }

    pub fn names(&self) -> Names {
        let mut names = Names::new(&[]);
        for wrapper in [None, Some("payload")] {
            self.paths.iter().for_each(|(parent, name)| names.want(wrapper.into_iter().chain(*parent), name));
        }
        names.want([], "payload");
        names.want([], "schema");
        names
    }

    pub fn read<'a>(&self, record: &'a Row<'_>) -> Result<ChangeInfo<'a>, DecodeError> {
        let payload = 2 * self.paths.len();
        let is_wrapped = !record.has(OP);
        let base = if is_wrapped { self.paths.len() } else { 0 };
        let change = match record.text(base + OP) {
            None if is_wrapped && record.cell(payload).kind == Kind::Null => Change::Tombstone,
            Some("c") if record.text(base + SNAPSHOT).is_none_or(|snapshot| snapshot == "false") => Change::Create,
            Some("c" | "r") => Change::Snapshot,
            Some("u") => Change::Update,
            Some("d") => Change::Delete,
            Some("t") => Change::Truncate,
            Some("m") => Change::Message,
            _ => return Err(NOT_A_CHANGE),
        };
        let has = |row| record.nested(base + row).is_some_and(|row| row.starts_with('{'));
        if change.has_row() && change != Change::Delete && !has(AFTER) {
            return Err(NO_CHANGED_ROW);
        }
        let is_millis = |text: &&str| text.bytes().all(|byte| byte.is_ascii_digit()) && !text.starts_with('0');
        let read_at = record.text(base + TS_MS).filter(|text| change == Change::Snapshot && is_millis(text));
        let micros = |(place, unit): (usize, i64)| record.text(base + place)?.parse::<i64>().ok()?.checked_mul(unit);
        let mut times = [(SOURCE_TS_US, 1), (SOURCE_TS_MS, 1000), (TS_MS, 1000)].into_iter().filter_map(micros);
        let changed_at = times.find(|time| (1..LAST_MICROS).contains(time));
        let second = match change {
            Change::Update if has(BEFORE) => Some(Image::Old),
            Change::Delete if placeholder::invents_values(record.text(base + CONNECTOR)) => {
                Some(Image::OldWithoutZeros)
            }
            _ => None,
        };
        Ok(ChangeInfo { change, read_at, changed_at, second, base })
    }

    /// Fills the cells of the wanted fields, whose slots are `slots`, from one image of the change.
    pub fn fill(
        &self,
        record: &Row<'_>,
        (ChangeInfo { change, read_at, base, .. }, image): (ChangeInfo<'_>, Image),
        slots: &[usize],
        schemas: &mut Schemas,
        cells: &mut Cells,
    ) -> Result<(), DecodeError> {
        let columns = record.nested(2 * self.paths.len() + 1).map(|schema| schemas.columns(schema));
        for (places, &slot) in self.places.iter().zip(slots) {
            let mut place = places[usize::from(change != Change::Delete && image == Image::Main)];
            // A snapshot has 0 as its source's times, so the envelope's own are used.
            if (SOURCE_TS_MS..OP).contains(&place) && read_at.is_some() && record.text(base + place) == Some("0") {
                place -= SOURCE_TS_MS;
            }
            let ((parent, name), place) = (&self.paths[place], base + place);
            let column = parent.and(columns).and_then(|columns| columns.get(name));
            let origin = match parent {
                None => Origin::Envelope,
                _ if record.string(place).is_none() && column.is_none_or(|it| it.is_wall_clock) => Origin::WallClock,
                _ => Origin::Column,
            };
            cells.set_origin(slot, origin);
            if parent.is_some() && placeholder::is_placeholder(record, place) {
                cells.set_origin(slot, Origin::Unchanged);
                cells.values[slot] = Cell::NULL;
                continue;
            }
            let decimal = column.and_then(|it| it.decimal).map(|it| it.read(record, place)).transpose()?.flatten();
            let is_zero = || decimal.as_deref().or(record.text(place)).is_some_and(placeholder::is_zero);
            cells.values[slot] = match &decimal {
                _ if image == Image::OldWithoutZeros && parent.is_some() && is_zero() => Cell::NULL,
                Some(decimal) => cells.rewrite_literal(|out| out.push_str(decimal)),
                None => record.cell(place),
            };
        }
        Ok(())
    }
}
