//! Debezium's change records, with or without Kafka Connect's `{schema, payload}` wrapper.
//!
//! Each wanted name is looked for in every place where it may be, in the scanner's one pass. Which of the places
//! counts is decided afterwards, since `op` comes last.

mod absent;
mod decimal;
mod key;
mod schema;

pub use key::RecordKey;
pub(crate) use schema::Schemas;

use crate::Row;
use crate::json::Names;
use crate::malformed::Flaw;
use crate::row::{Cell, Cells, Kind};

/// What a Debezium record says has happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// A row was inserted.
    Create,
    /// A row was updated. The fields are the new row's.
    Update,
    /// A row was deleted. The fields are the old row's, as far as the database tells them.
    Delete,
    /// A snapshot read a row, perhaps not for the first time. Its `op` is `r`, or in older releases `c`.
    Snapshot,
    /// The table was emptied. Only the envelope's fields are there.
    Truncate,
    /// A message was written to the database's log. Only the envelope's fields are there.
    Message,
    /// The null that follows a delete, so that Kafka may drop the key. It has no field at all, not even a time.
    Tombstone,
}

impl Change {
    /// Whether it is about one row of a table.
    pub fn has_row(self) -> bool {
        matches!(self, Self::Create | Self::Update | Self::Delete | Self::Snapshot)
    }
}

/// Where in a change a field comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The envelope.
    Envelope,
    /// The row, or a formula.
    Column,
    /// A number in the row that, if it is a time, counts as if the database's clocks showed UTC, as a `DATETIME` does.
    WallClock,
    /// The placeholder of a column that has not changed. It reads as null.
    Unchanged,
}

/// What a change has besides its fields.
#[derive(Debug)]
pub(crate) struct Details {
    pub changed_at: Option<i64>,
    /// By slot.
    pub origins: Vec<Origin>,
    /// For an update, the old row. For a delete, its row without what may be invented.
    pub second: Option<Cells>,
    pub has_second: bool,
}

impl Details {
    pub fn new(slots: usize, second: Option<Cells>) -> Box<Self> {
        Box::new(Self { changed_at: None, origins: vec![Origin::Column; slots], second, has_second: false })
    }
}

/// Which row of a change is read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Image {
    /// The new one, or that of a delete.
    Usual,
    Old,
    OldWithoutZeros,
}

/// A change whose envelope has been read.
#[derive(Clone, Copy)]
pub(crate) struct Opened<'a> {
    pub change: Change,
    /// For a snapshot row, the time in milliseconds at which it was read.
    pub read_at: Option<&'a str>,
    pub changed_at: Option<i64>,
    /// The other row that it has.
    pub second: Option<Image>,
    /// Its first slot.
    base: usize,
}

/// The names that every record is searched for, and their places among the paths.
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
pub(crate) struct Envelope {
    /// The envelope's key that holds it, if any, and a field's name.
    paths: Vec<(Option<&'static str>, String)>,
    /// For each input, its path in a delete and in any other change.
    places: Vec<[usize; 2]>,
}

impl Envelope {
    pub fn new(inputs: &[String]) -> Self {
        let mut paths: Vec<_> = FIXED.map(|name| (None, name.to_owned())).into();
        let mut place = |parent, name: &str| {
            paths.iter().position(|known| known.0 == parent && known.1 == name).unwrap_or_else(|| {
                paths.push((parent, name.to_owned()));
                paths.len() - 1
            })
        };
        let places = inputs.iter().map(|name| match (name.as_str(), name.split_once('.')) {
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

    /// Reads the envelope.
    pub fn open<'a>(&self, record: &'a Row<'_>) -> Result<Opened<'a>, Flaw> {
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
            _ => return Err(Flaw::NotAChange),
        };
        let has = |row| record.nested(base + row).is_some_and(|row| row.starts_with('{'));
        if change.has_row() && change != Change::Delete && !has(AFTER) {
            return Err(Flaw::NoChangedRow);
        }
        let is_millis = |text: &&str| text.bytes().all(|byte| byte.is_ascii_digit()) && !text.starts_with('0');
        let read_at = record.text(base + TS_MS).filter(|text| change == Change::Snapshot && is_millis(text));
        let changed_at =
            [(SOURCE_TS_US, 1), (SOURCE_TS_MS, 1000), (TS_MS, 1000)].into_iter().find_map(|(place, unit)| {
                record
                    .text(base + place)?
                    .parse::<i64>()
                    .ok()?
                    .checked_mul(unit)
                    .filter(|it| (1..LAST_MICROS).contains(it))
            });
        let second = match change {
            Change::Update if has(BEFORE) => Some(Image::Old),
            Change::Delete if absent::invents_values(record.text(base + CONNECTOR)) => Some(Image::OldWithoutZeros),
            _ => None,
        };
        Ok(Opened { change, read_at, changed_at, second, base })
    }

    /// Fills the cells of the inputs' `slots`.
    pub fn fill(
        &self,
        record: &Row<'_>,
        (Opened { change, read_at, base, .. }, image): (Opened<'_>, Image),
        slots: &[usize],
        schemas: &mut Schemas,
        cells: &mut Cells,
    ) -> Result<(), Flaw> {
        let columns = record.nested(2 * self.paths.len() + 1).map(|schema| schemas.columns(schema));
        for (places, &slot) in self.places.iter().zip(slots) {
            let mut place = places[usize::from(change != Change::Delete && image == Image::Usual)];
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
            cells.details.iter_mut().for_each(|details| details.origins[slot] = origin);
            if parent.is_some() && absent::is_placeholder(record, place) {
                cells.details.iter_mut().for_each(|details| details.origins[slot] = Origin::Unchanged);
                cells.values[slot] = Cell::NULL;
                continue;
            }
            let decimal = column.and_then(|it| it.decimal).map(|it| it.read(record, place)).transpose()?.flatten();
            let is_zero = || decimal.as_deref().or(record.text(place)).is_some_and(absent::is_zero);
            cells.values[slot] = match &decimal {
                _ if image == Image::OldWithoutZeros && parent.is_some() && is_zero() => Cell::NULL,
                Some(decimal) => cells.rewrite_literal(|out| out.push_str(decimal)),
                None => record.cell(place),
            };
        }
        Ok(())
    }
}

/// A tombstone as a consumer prints it, or as a message without a value.
pub(crate) fn is_bare_tombstone(record: &[u8]) -> bool {
    matches!(record.trim_ascii(), b"" | b"null")
}
