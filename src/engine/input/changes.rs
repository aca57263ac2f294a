//! What is special to Debezium's changes: when one takes effect, and which row of a table it is about.

use corrflow_connectors::{Change, Origin, RecordKey, Row};
use corrflow_dataflows::runtime::{RowChange, split_text};
use corrflow_dataflows::{Roles, Time};

use super::block::{Decoded, Match, Target, UNKNOWN};
use super::keys::{self, key, time_text};
use super::matching::{self, Consumer};
use crate::plan::{Content, Source, Subject};

/// The time of a change, which is usually the one in these slots.
///
/// A deleted row still has the time of its last update, so a delete gets the time at which the database made it. So
/// does an update that moves a row to another key without changing its time.
#[inline(never)]
pub(super) fn time(source: &Source, consumers: &[Consumer<'_>], row: &Row<'_>, slots: &[usize]) -> Time {
    let written = written_time(source, row, slots);
    if slots.iter().all(|slot| row.origin(*slot) == Origin::Envelope) || source.revises() {
        return written;
    }
    let moves_key = |old: &Row<'_>| {
        let differs = |consumer: &Consumer<'_>| old_key(row, &consumer.input.subject).is_some();
        matches!(source.content, Content::Table)
            && written_time(source, old, slots) == written
            && consumers.iter().any(differs)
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

/// The row's key before an update, if the update has changed it.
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
    /// Whether it is an update whose key is Debezium's placeholder for an unchanged value, and is not in the Kafka key.
    pub fn withholds_key(&self, consumer: &Consumer<'_>) -> bool {
        let (Subject::Key(slots), Some(row)) = (&consumer.input.subject, self.row) else { return false };
        let names = slots.iter().map(|slot| self.source.layout.fields[*slot].as_str());
        row.change() == Some(Change::Update)
            && slots.iter().any(|slot| row.origin(*slot) == Origin::Unchanged)
            && self.message_key.and_then(RecordKey::read).is_none_or(|key| key.named(names).is_none())
    }

    /// The match for one scope. `plain` is the match that the row would have if it were not a change.
    pub fn update(&self, consumer: Consumer<'_>, plain: Option<Match>, to: &mut Decoded) -> Match {
        let (record_key, mut joined) = (self.message_key.and_then(RecordKey::read), String::new());
        let whole = record_key.as_ref().map(|it| keys::of_parts(it.values())).unwrap_or_default();
        let declared =
            self.row.zip(self.source.event_id.as_ref()).and_then(|(row, slots)| key(row, slots, &mut joined));
        let mut primary_key = declared.unwrap_or(whole.as_bytes()).to_vec();
        let subject = match &consumer.input.subject {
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
        let old_key = self.row.and_then(|row| old_key(row, &consumer.input.subject)).unwrap_or_default();
        let may_be_listed = self.row.is_none_or(|row| matches!(row.change(), Some(Change::Update | Change::Delete)));
        if subject.is_none() && !(may_be_listed && primary_key.len() + old_key.len() > 0) {
            return consumer.without_role(Target::Null);
        }
        // A row that no longer has a key leaves the table.
        let plain = plain.filter(|_| subject.is_some());
        let mut cells = Vec::new();
        RowChange { primary_key: &primary_key, old_key: &old_key, is_timeless: self.source.time.is_empty() }
            .push(&mut cells);
        cells.extend(
            plain.as_ref().and_then(|plain| columns(&to.bytes[plain.body.start as usize..])).unwrap_or_default(),
        );
        let body = matching::body(&mut to.bytes, &subject.unwrap_or_default(), &cells);
        let roles = plain.map_or(Roles::default(), |it| it.roles);
        Match { roles, body, ..consumer.without_role(Target::Everywhere) }
    }
}

/// The cells of a body, after its id.
fn columns(body: &[u8]) -> Option<&[u8]> {
    Some(split_text(split_text(split_text(body)?.1)?.0)?.1)
}
