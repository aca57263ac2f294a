//! Offers a record to one input of a scope: the roles that it plays there, where it goes, and what is kept of it.

use std::cell::Cell;
use std::ops::Range;

use corrflow_connectors::{Change, Row};
use corrflow_dataflows::Roles;
use corrflow_dataflows::condition::{Fields, Item};
use corrflow_dataflows::runtime::{EMPTY_TEXT, is_list, push_text, shard_of};

use super::block::{Decoded, Match, Target};
use super::keys::{self, key};
use super::remarks::Noting;
use crate::plan::{CONTEXT_SLOT, Class, ColumnRead, ColumnValue, Input, RowFields, Subject, Usage};

/// An input, and its place in the plan.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    pub scope: u32,
    pub place: u8,
    pub input: &'a Input,
}

impl Reader<'_> {
    pub fn passes(self, target: Target) -> Match {
        Match { scope: self.scope, roles: Roles::default(), source: self.place, target, body: 0..0 }
    }
}

/// A record that is on offer.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub row: &'a Row<'a>,
    /// In [`Decoded::bytes`].
    pub id: &'a Range<u32>,
    /// Its entity, where another deployment has read that already.
    pub entity: Option<Option<&'a [u8]>>,
    pub message_key: Option<&'a [u8]>,
}

/// Space that is used again for each record.
#[derive(Default)]
pub(super) struct Scratch {
    pub joined: String,
    cells: Vec<u8>,
    json: Vec<u8>,
}

#[inline(always)]
pub(super) fn offer(
    record: Candidate<'_>,
    reader: Reader<'_>,
    classes: &[Class],
    scratch: &mut Scratch,
    to: &mut Decoded,
) {
    let (row, input, Scratch { joined, cells, json }) = (record.row, reader.input, scratch);
    let noting = Noting { row, decoded: to };
    row.non_numbers().iter().for_each(|(slot, text)| noting.fields().not_a_number(*slot, text));
    let mut roles = plays(noting, reader);
    if !input.deferred.is_empty() {
        roles = roles.union(may_play(row, input));
    }
    if roles.is_empty() {
        return to.matches.extend(input.revises.then(|| reader.passes(Target::Nowhere)));
    }
    cells.clear();
    push_text(cells, &to.bytes[record.id.start as usize..record.id.end as usize]);
    for column in &input.columns {
        let value = match column.as_ref().filter(|column| column.roles.meets(roles)) {
            None => &[],
            Some(ColumnRead { value: ColumnValue::Text(slots), uses, .. }) => {
                slots.iter().for_each(|slot| noting.check_column(*slot, uses, roles));
                let is_empty = || uses.keeps_empty && slots.iter().all(|slot| row.is_empty_text(*slot));
                key(row, slots, joined).unwrap_or_else(|| match keys::listed(row, slots, json) {
                    [] if is_empty() => EMPTY_TEXT,
                    list => list,
                })
            }
            Some(ColumnRead { value: ColumnValue::Json(slot), .. }) => {
                json.clear();
                row.write_json(*slot, json);
                &json[..]
            }
        };
        push_text(cells, value);
    }
    let named = row.for_entities();
    let subject = match (&input.subject, record.entity) {
        (Subject::Key(_), Some(entity)) if !input.usage.is_everywhere() => entity,
        (Subject::Key(slots), _) => keys::entity(&named, slots, joined, json),
        (Subject::Message, _) => text_key(record.message_key),
        (Subject::Identifiers(wanted), _) => {
            json.clear();
            keys::identifiers(&named, wanted, &classes[wanted.class], json);
            Some(&json[..]).filter(|identifiers| !identifiers.is_empty())
        }
    };
    let target = match subject {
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
    if let Usage::Rows { removed, .. } = &input.usage {
        if row.change() == Some(Change::Delete) {
            // Like a tombstone, it need not say when.
            (roles, *cells) = Default::default();
        } else if removed.as_ref().is_some_and(|removed| removed.holds(&noting.fields())) {
            roles = Roles::default();
        }
    }
    let body = body(&mut to.bytes, subject.unwrap_or_default(), cells);
    to.matches.push(Match { roles, body, ..reader.passes(target) });
}

/// The roles that the record alone decides. They are mostly told apart by one field, which is then looked up once.
#[inline(always)]
fn plays(noting: Noting<'_>, Reader { scope, input, .. }: Reader<'_>) -> Roles {
    let (mut roles, mut field) = (Roles::default(), (CONTEXT_SLOT, None));
    let holds = |condition, role| noting.plays(condition, (!input.usage.is_rows()).then_some((scope, role)));
    for (role, condition) in &input.conditions {
        let is_played = condition.as_ref().is_none_or(|condition| {
            match condition.leading_equality().filter(|_| !noting.row.has_lists()) {
                Some((slot, text, is_all)) => {
                    if field.0 != slot {
                        field = (slot, noting.row.bytes(slot));
                    }
                    field.1 == Some(text.as_bytes()) && (is_all || holds(condition, *role))
                }
                None => holds(condition, *role),
            }
        });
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

/// A condition that fails without having asked for context fails whatever the context is.
fn may_play(row: &Row<'_>, input: &Input) -> Roles {
    struct Watched<F>(F, Cell<bool>);
    impl<F: Fields> Fields for Watched<F> {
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
    let possible = input.deferred.iter().filter(|(_, condition)| {
        let fields = Watched(RowFields(row, |_, _: &str| ()), Cell::new(false));
        condition.holds(&fields) || fields.1.get()
    });
    possible.map(|(role, _)| *role).collect()
}
