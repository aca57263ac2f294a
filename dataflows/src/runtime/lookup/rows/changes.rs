//! Updates of a table that come from change data. Such a change is about a row of a database, whose primary key need
//! not be the table's key, and it may not say which key the row had. So the key of each such row is remembered.

use super::{RowName, Rows};
use crate::event::{Key, PackedEvent, Position, Sign, Tie, push_text, split_text};

/// Set in a lookup's number, this names the history of a primary key. The cells of its updates are the table's key.
pub(super) const BY_PRIMARY_KEY: u8 = 0x80;

/// What a change says of its row. It takes the place of the update's id, and is stored in checkpoints.
#[derive(Clone, Copy, Default)]
pub struct RowChange<'a> {
    /// The primary key. It is empty if it is unknown or the same as the table's key.
    pub primary_key: &'a [u8],
    /// The table's key before the change, if the change gives it and it differs.
    pub old_key: &'a [u8],
    /// Whether the table has no `time`, so that each change follows all before it.
    pub is_timeless: bool,
}

/// No id starts with these, as ids are UTF-8.
const TAGS: [u8; 2] = [0xfe, 0xff];

impl<'a> RowChange<'a> {
    /// Appends it as the first of an update's cells.
    pub fn push(&self, cells: &mut Vec<u8>) {
        let mut text = vec![TAGS[usize::from(self.is_timeless)]];
        push_text(&mut text, self.primary_key);
        text.extend_from_slice(self.old_key);
        push_text(cells, &text);
    }

    pub(super) fn read(cells: &'a [u8]) -> Option<Self> {
        let (tag, text) = split_text(cells)?.0.split_first().filter(|(tag, _)| TAGS.contains(tag))?;
        split_text(text).map(|(primary_key, old_key)| Self { primary_key, old_key, is_timeless: *tag == TAGS[1] })
    }
}

impl Rows {
    /// Applies the waiting changes in the order of the input, whatever the order in which workers sent them.
    pub fn apply_changes(&mut self) {
        let waiting = std::mem::take(&mut self.changes);
        let mut changes: Vec<_> = PackedEvent::all(&waiting).collect();
        changes.sort_by_key(|record| Position { time: 0, tie: Tie::NONE, ..record.position() });
        for record in changes {
            if let Some((lookup, change)) = self.lookup_of(record).zip(RowChange::read(record.cells())) {
                self.apply_change(lookup, record, change);
            }
        }
    }

    fn apply_change(&mut self, lookup: u8, record: PackedEvent<'_>, change: RowChange<'_>) {
        let (position, cells) = (record.position(), (!record.roles().is_empty()).then(|| record.cells()));
        let text = |bytes: &[u8]| Key::from(str::from_utf8(bytes).unwrap_or_default());
        let mut old_keys = vec![text(change.old_key)];
        if !change.primary_key.is_empty() {
            let name = (lookup | BY_PRIMARY_KEY, text(change.primary_key));
            old_keys.extend(self.last_cells(&name).map(text));
            self.follow(name, position, cells.map(|_| record.entity), true);
        }
        old_keys.retain(|key| key != record.entity_text());
        old_keys.extend(cells.is_none().then(|| text(record.entity)));
        for name in old_keys.into_iter().filter(|key| !key.is_empty()).map(|key| (lookup, key)) {
            // Another row may have taken the key since.
            let holder = self.last_cells(&name).and_then(RowChange::read).map(|it| it.primary_key).unwrap_or_default();
            if holder.is_empty() || change.primary_key.is_empty() || holder == change.primary_key {
                self.follow(name, position, None, change.is_timeless);
            }
        }
        if cells.is_some() {
            self.follow((lookup, text(record.entity)), position, cells, change.is_timeless);
        }
    }

    fn last_cells(&mut self, name: &RowName) -> Option<&[u8]> {
        self.histories.get_mut(name)?.updates.last_key_value()?.1.cells.as_deref()
    }

    /// Adds an update. A removal's time comes from another clock than a row's, so next to a removal the order of the
    /// log decides.
    fn follow(&mut self, name: RowName, mut position: Position, cells: Option<&[u8]>, always_in_order: bool) {
        let last = self.histories.get_mut(&name).and_then(|history| history.updates.last_key_value());
        let last = last.map(|(at, update)| (*at, update.from, update.cells.is_none()));
        if let Some((at, from, is_removal)) =
            last.filter(|(at, ..)| always_in_order || at.partition == position.partition)
        {
            match (is_removal, cells) {
                // A tombstone after its delete.
                (true, None) => return,
                _ if at < position => {}
                (true, Some(_)) if !always_in_order && from >= self.late_before => {
                    self.update(name.clone(), at, None, Sign::Withdraw);
                    return self.follow(name, position, cells, false);
                }
                (false, Some(_)) if !always_in_order => {}
                _ => position.time = at.time + i64::from(Position { time: at.time, ..position } <= at),
            }
        }
        self.update(name, position, cells, Sign::Add);
    }
}
