//! Matches a record against one input of a scope: which roles it plays there, which worker gets it, and which of its
//! fields are kept.

use std::cell::Cell;
use std::ops::Range;

use corrflow_connectors::{Change, Row};
use corrflow_dataflows::Roles;
use corrflow_dataflows::condition::{Condition, Fields, Item};
use corrflow_dataflows::runtime::{EMPTY_TEXT, is_list, push_text, shard_of};

use super::alternatives;
use super::block::{Decoded, Match, Target};
use super::checked_row::CheckedRow;
use super::keys::{self, key};
use crate::plan::{CONTEXT_SLOT, Class, ColumnRead, ColumnValue, Input, Plan, RowFields, Subject, Usage};

/// An input that takes a source's records, with its scope or pool and its index among the inputs of that.
#[derive(Clone, Copy)]
pub(super) struct Consumer<'a> {
    pub scope: u32,
    pub place: u8,
    pub input: &'a Input,
}

impl<'a> Consumer<'a> {
    #[inline]
    pub fn new(plan: &'a Plan, (scope, place): (u32, u8)) -> Self {
        Self { scope, place, input: &plan.inputs_of(scope)[usize::from(place)] }
    }

    /// The match of a record that plays no role here.
    pub fn without_role(self, target: Target) -> Match {
        Match { scope: self.scope, roles: Roles::default(), source: self.place, target, body: 0..0 }
    }
}

/// The record to be matched.
#[derive(Clone, Copy)]
pub(super) struct Incoming<'a> {
    pub row: &'a Row<'a>,
    /// In [`Decoded::bytes`].
    pub id: &'a Range<u32>,
    /// Its entity, if the record is from a canonical topic and so comes with one, which may be null.
    pub entity: Option<Option<&'a [u8]>>,
    pub message_key: Option<&'a [u8]>,
}

/// Buffers that are reused for each record.
#[derive(Default)]
pub(super) struct Scratch {
    pub joined: String,
    cells: Vec<u8>,
    json: Vec<u8>,
}

/// Pushes a [`Match`] to `to`, unless the record means nothing to the input.
#[inline(always)]
pub(super) fn match_input(
    record: Incoming<'_>,
    consumer: Consumer<'_>,
    classes: &[Class],
    scratch: &mut Scratch,
    to: &mut Decoded,
) {
    let (row, input) = (record.row, consumer.input);
    let checked = CheckedRow { row, decoded: to };
    checked.note_derivations();
    let mut roles = plays(checked, consumer);
    if !input.deferred.is_empty() {
        roles = roles.union(may_play(row, input));
    }
    push_match(record, consumer, roles, classes, scratch, to);
}

/// The same, once the record's roles are known.
#[inline(always)]
pub(super) fn push_match(
    record: Incoming<'_>,
    consumer: Consumer<'_>,
    mut roles: Roles,
    classes: &[Class],
    scratch: &mut Scratch,
    to: &mut Decoded,
) {
    let (row, input, Scratch { joined, cells, json }) = (record.row, consumer.input, scratch);
    let checked = CheckedRow { row, decoded: to };
    if roles.is_empty() {
        return to.matches.extend(input.revises.then(|| consumer.without_role(Target::Nowhere)));
    }
    cells.clear();
    push_text(cells, &to.bytes[record.id.start as usize..record.id.end as usize]);
    for column in &input.columns {
        let read = match column.as_ref().filter(|column| column.roles.meets(roles)) {
            Some(ColumnRead { value: ColumnValue::Either(choices), uses, .. }) => {
                alternatives::choose(choices, row, roles).map(|value| (value, uses))
            }
            column => column.map(|column| (&column.value, &column.uses)),
        };
        let value = match read {
            None | Some((ColumnValue::Either(_), _)) => &[],
            Some((ColumnValue::Text(slots), uses)) => {
                slots.iter().for_each(|slot| checked.check_column(*slot, uses, roles));
                let is_empty = || uses.keeps_empty && slots.iter().all(|slot| row.is_empty_text(*slot));
                key(row, slots, joined).unwrap_or_else(|| match keys::listed(row, slots, json) {
                    [] if is_empty() => EMPTY_TEXT,
                    list => list,
                })
            }
            Some((ColumnValue::Json(slot), _)) => {
                json.clear();
                row.write_json(*slot, json);
                &json[..]
            }
        };
        push_text(cells, value);
    }
    let named = row.for_entities();
    let mut subject = match (&input.subject, record.entity) {
        (Subject::Key(_), Some(entity)) if !input.usage.is_everywhere() => entity,
        (Subject::Key(slots), _) => keys::entity(&named, slots, joined, json),
        (Subject::Message, _) => text_key(record.message_key),
        (Subject::Identifiers(wanted), _) => {
            json.clear();
            keys::identifiers(&named, wanted, &classes[wanted.class], json);
            Some(&json[..]).filter(|identifiers| !identifiers.is_empty())
        }
        (Subject::Fixed(entity), _) => Some(entity.as_bytes()),
        (Subject::ByRole(keys), _) => {
            let found = Match { roles, ..consumer.without_role(Target::Null) };
            return alternatives::push_match(found, (row, keys), input.takes_unnamed, cells, to);
        }
    };
    let mut target = match subject {
        None => Target::Null,
        Some(list) if is_list(list) && matches!(input.subject, Subject::Key(_)) => match input.usage.is_everywhere() {
            _ if keys::is_too_many(list) => Target::Null,
            true => Target::Everywhere,
            false => Target::Each,
        },
        Some(_) if input.usage.is_everywhere() => Target::Everywhere,
        Some(_) if matches!(input.subject, Subject::Identifiers(_)) => Target::Identified,
        Some(entity) => Target::Shard(shard_of(entity)),
    };
    if target == Target::Null && input.takes_unnamed {
        (subject, target) = (None, Target::Shard(shard_of(b"")));
    }
    if let Usage::Rows { removed, .. } = &input.usage {
        if row.change() == Some(Change::Delete) {
            // A delete removes the row as a tombstone does, so it has no cells.
            (roles, *cells) = Default::default();
        } else if removed.as_ref().is_some_and(|removed| removed.holds(&checked.fields())) {
            roles = Roles::default();
        }
    }
    let body = body(&mut to.bytes, subject.unwrap_or_default(), cells);
    to.matches.push(Match { roles, body, ..consumer.without_role(target) });
}

/// The roles whose conditions need only the record. They often start by comparing the same field, so that is cached.
#[inline(always)]
fn plays(checked: CheckedRow<'_>, Consumer { scope, input, .. }: Consumer<'_>) -> Roles {
    let (mut roles, mut field) = (Roles::default(), (CONTEXT_SLOT, None));
    let holds = |condition, role| checked.plays(condition, (!input.usage.is_rows()).then_some((scope, role)));
    for (role, condition) in &input.conditions {
        // A closure here is not always inlined, which costs 2% of a whole replay.
        let Some(condition) = condition else {
            roles = roles.with(*role);
            continue;
        };
        let is_played = match condition.leading_equality().filter(|_| !checked.row.has_lists()) {
            Some((slot, text, is_all)) => {
                if field.0 != slot {
                    field = (slot, checked.row.bytes(slot));
                }
                field.1 == Some(text.as_bytes()) && (is_all || holds(condition, *role))
            }
            None => holds(condition, *role),
        };
        if is_played {
            roles = roles.with(*role);
        }
    }
    roles
}

/// A Kafka key that can name a row.
pub(super) fn text_key(key: Option<&[u8]>) -> Option<&[u8]> {
    key.filter(|key| !key.is_empty() && str::from_utf8(key).is_ok())
}

/// Appends a [`Match::body`], and returns its range.
#[inline]
pub(super) fn body(bytes: &mut Vec<u8>, subject: &[u8], cells: &[u8]) -> Range<u32> {
    append(bytes, |bytes| {
        push_text(bytes, subject);
        push_text(bytes, cells);
    })
}

#[inline]
pub(super) fn append(bytes: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) -> Range<u32> {
    let start = bytes.len() as u32;
    write(bytes);
    start..bytes.len() as u32
}

/// The roles whose conditions need context, and might hold once it is known.
fn may_play(row: &Row<'_>, input: &Input) -> Roles {
    input.deferred.iter().filter(|(_, condition)| may_hold(row, condition)).map(|(role, _)| *role).collect()
}

/// A condition that fails without reading any context fails whatever the context is.
pub(super) fn may_hold(row: &Row<'_>, condition: &Condition) -> bool {
    /// Fields, and whether context has been read from them.
    struct ContextSpy<F>(F, Cell<bool>);
    impl<F: Fields> Fields for ContextSpy<F> {
        fn text(&self, slot: usize) -> Option<&str> {
            self.1.set(self.1.get() || slot == CONTEXT_SLOT);
            self.0.text(slot)
        }

        fn is_empty_text(&self, slot: usize) -> bool {
            self.1.set(self.1.get() || slot == CONTEXT_SLOT);
            self.0.is_empty_text(slot)
        }

        fn is_filled(&self, slot: usize) -> bool {
            self.0.is_filled(slot)
        }

        fn has_lists(&self) -> bool {
            self.0.has_lists()
        }

        fn items(&self, slot: usize) -> Option<Vec<Item<'_>>> {
            self.0.items(slot)
        }
    }
    let fields = ContextSpy(RowFields(row, |_, _: &str| ()), Cell::new(false));
    condition.holds(&fields) || fields.1.get()
}
