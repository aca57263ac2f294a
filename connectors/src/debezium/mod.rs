//! Debezium's change records, with or without Kafka Connect's `{schema, payload}` wrapper.
//!
//! Each wanted name is looked for in every place where it may be, in the scanner's one pass. Which of the places
//! counts is decided afterwards, since `op` comes last.

mod decimal;

pub(crate) use decimal::Decimals;

use crate::Row;
use crate::json::Names;
use crate::malformed::Flaw;
use crate::row::{Cells, Kind};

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

/// The names that every record is searched for, and their places among the paths.
const FIXED: [&str; 5] = ["op", "ts_ms", "after", "source.snapshot", "source.ts_ms"];
const OP: usize = 0;
const TS_MS: usize = 1;
const AFTER: usize = 2;
const SNAPSHOT: usize = 3;
const SOURCE_TS_MS: usize = 4;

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
            ("op" | "ts_ms" | "source", _) | (_, Some(("source", _))) => [place(None, name); 2],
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

    /// Fills the cells of the inputs' `slots`. For a snapshot row, gives the time in milliseconds at which it was read.
    pub fn open<'a>(
        &self,
        record: &'a Row<'_>,
        slots: &[usize],
        decimals: &mut Decimals,
        cells: &mut Cells,
    ) -> Result<Option<&'a str>, Flaw> {
        let (payload, schema) = (2 * self.paths.len(), 2 * self.paths.len() + 1);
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
        cells.change = Some(change);
        let has_after = record.nested(base + AFTER).is_some_and(|after| after.starts_with('{'));
        if change.has_row() && change != Change::Delete && !has_after {
            return Err(Flaw::NoChangedRow);
        }
        let is_millis = |text: &&str| text.bytes().all(|byte| byte.is_ascii_digit()) && !text.starts_with('0');
        let read_at = record.text(base + TS_MS).filter(|text| change == Change::Snapshot && is_millis(text));
        let columns = record.nested(schema).map(|schema| decimals.of(schema));
        for (places, &slot) in self.places.iter().zip(slots) {
            let mut place = places[usize::from(change != Change::Delete)];
            if place == SOURCE_TS_MS && read_at.is_some() && record.text(base + place) == Some("0") {
                place = TS_MS;
            }
            let (parent, name) = &self.paths[place];
            let decimal = match parent.and(columns).and_then(|columns| columns.get(name)) {
                Some(encoding) => encoding.read(record, base + place)?,
                None => None,
            };
            cells.values[slot] = match decimal {
                Some(decimal) => cells.rewrite_literal(|out| out.push_str(&decimal)),
                None => record.cell(base + place),
            };
        }
        Ok(read_at)
    }
}

/// A tombstone as a consumer prints it, or as a message without a value.
pub(crate) fn is_bare_tombstone(record: &[u8]) -> bool {
    matches!(record.trim_ascii(), b"" | b"null")
}
