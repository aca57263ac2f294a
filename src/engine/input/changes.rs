//! What is special to Debezium's changes: when one takes effect, and which row of a table it is about.

use corrflow_connectors::{Change, Origin, RecordKey, Row};
use corrflow_dataflows::runtime::{RowChange, split_text};
use corrflow_dataflows::{Roles, Time};

use super::block::{Decoded, Match, Target, UNKNOWN};
use super::keys::{self, key, time_text};
use super::offer::{self, Reader};
use crate::plan::{Content, Source, Subject};

/// The time in these slots. That in a deleted row is its last update's, so a delete has the time at which it was made.
/// So has an update that moves a row to another key and leaves its time as it was.
#[inline(never)]
pub(super) fn time(source: &Source, readers: &[Reader<'_>], row: &Row<'_>, slots: &[usize]) -> Time {
    let written = written_time(source, row, slots);
    if slots.iter().all(|slot| row.origin(*slot) == Origin::Envelope) || source.revises() {
        return written;
    }
    let moves_key = |old: &Row<'_>| {
        let differs = |reader: &Reader<'_>| old_key(row, &reader.input.subject).is_some();
        matches!(source.content, Content::Table)
            && written_time(source, old, slots) == written
            && readers.iter().any(differs)
    };
    match (row.change(), row.changed_at()) {
        (Some(Change::Delete), Some(changed_at)) => changed_at,
        (Some(Change::Update), Some(changed_at)) if row.old().is_some_and(|old| moves_key(&old)) => {
            changed_at.max(written)
        }
        _ => written,
    }
}

fn written_time(source: &Source, row: &Row<'_>, slots: &[usize]) -> Time {
    let mut joined = String::new();
    let time = time_text(row, slots, &mut joined).and_then(|text| source.time_parser.parse(text));
    let is_wall_clock = matches!(slots, [slot] if row.origin(*slot) == Origin::WallClock);
    time.and_then(|time| if is_wall_clock { source.time_parser.in_zone(time) } else { Some(time) }).unwrap_or(UNKNOWN)
}

/// The key that an update takes from its row.
fn old_key(row: &Row<'_>, subject: &Subject) -> Option<Vec<u8>> {
    let (Subject::Key(slots), old) = (subject, row.old()?) else { return None };
    let (mut before, mut after) = Default::default();
    key(&old, slots, &mut before).filter(|it| Some(*it) != key(row, slots, &mut after)).map(<[u8]>::to_vec)
}

/// A change to a table, or with no `row` a tombstone.
pub(super) struct TableChange<'a> {
    pub source: &'a Source,
    pub row: Option<&'a Row<'a>>,
    pub message_key: Option<&'a [u8]>,
}

impl TableChange<'_> {
    /// Whether it is an update that does not tell its row's key, which has not changed.
    pub fn withholds_key(&self, reader: &Reader<'_>) -> bool {
        let (Subject::Key(slots), Some(row)) = (&reader.input.subject, self.row) else { return false };
        let names = slots.iter().map(|slot| self.source.layout.fields[*slot].as_str());
        row.change() == Some(Change::Update)
            && slots.iter().any(|slot| row.origin(*slot) == Origin::Unchanged)
            && self.message_key.and_then(RecordKey::read).is_none_or(|key| key.named(names).is_none())
    }

    /// Makes the update that one scope gets, given what the row alone would be to it.
    pub fn update(&self, reader: Reader<'_>, plain: Option<Match>, to: &mut Decoded) -> Match {
        let (record_key, mut joined) = (self.message_key.and_then(RecordKey::read), String::new());
        let whole = record_key.as_ref().map(|it| keys::of_parts(it.values())).unwrap_or_default();
        let declared =
            self.row.zip(self.source.event_id.as_ref()).and_then(|(row, slots)| key(row, slots, &mut joined));
        let mut primary_key = declared.unwrap_or(whole.as_bytes()).to_vec();
        let subject = match &reader.input.subject {
            Subject::Key(slots) => {
                let names = slots.iter().map(|slot| self.source.layout.fields[*slot].as_str());
                let named = record_key.as_ref().and_then(|it| it.named(names)).map(|it| keys::of_parts(it.into_iter()));
                if named.is_some() && self.source.event_id.is_none() {
                    primary_key.clear();
                }
                let own = self.row.and_then(|row| key(row, slots, &mut joined)).map(<[u8]>::to_vec);
                // A key of one unnamed value may be the table's, as it is for any other topic.
                let bare = record_key.as_ref().filter(|it| self.row.is_none() && it.is_bare()).map(|_| whole.clone());
                own.or(named.or(bare).map(String::into_bytes))
            }
            _ => Some(std::mem::take(&mut primary_key)).filter(|key| !key.is_empty()),
        };
        let old_key = self.row.and_then(|row| old_key(row, &reader.input.subject)).unwrap_or_default();
        let may_be_listed = self.row.is_none_or(|row| matches!(row.change(), Some(Change::Update | Change::Delete)));
        if subject.is_none() && !(may_be_listed && primary_key.len() + old_key.len() > 0) {
            return reader.passes(Target::Null);
        }
        // A row that no longer has a key leaves the table.
        let plain = plain.filter(|_| subject.is_some());
        let mut cells = Vec::new();
        RowChange { primary_key: &primary_key, old_key: &old_key, is_timeless: self.source.time.is_empty() }
            .push(&mut cells);
        cells.extend(
            plain.as_ref().and_then(|plain| columns(&to.bytes[plain.body.start as usize..])).unwrap_or_default(),
        );
        let body = offer::body(&mut to.bytes, &subject.unwrap_or_default(), &cells);
        Match { roles: plain.map_or(Roles::default(), |it| it.roles), body, ..reader.passes(Target::Everywhere) }
    }
}

/// The cells of a body, after its id.
fn columns(body: &[u8]) -> Option<&[u8]> {
    Some(split_text(split_text(split_text(body)?.1)?.0)?.1)
}
