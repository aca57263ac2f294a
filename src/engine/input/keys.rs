//! Reads keys, times and identifiers, each of which may span several fields.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::ControlFlow;

use corrflow_connectors::{Row, whole_number, write_json_string};
use corrflow_dataflows::condition::{Combination, Fields};
use corrflow_dataflows::runtime::{each_value, is_list, push_identifier, push_list};

use crate::plan::{Class, Identifiers, Normalization, RowFields};

/// The most entities that one event can belong to, as each gets a copy of it.
pub(super) const MAX_KEYS: usize = 1000;
/// A limit on all the composite keys in one column. They repeat their parts, so a small record can give many bytes.
const MAX_COMPOSITE_BYTES: usize = 4 << 20;

/// The normalized key, if no part of it comes out empty. Each part is normalized alone, so they cannot run together.
fn normalized(normalization: Normalization, parts: &[Cow<'_, str>]) -> Option<String> {
    let parts: Vec<_> = parts.iter().map(|part| normalization.apply(part)).collect();
    parts.iter().all(|part| !part.is_empty()).then(|| of_parts(parts.iter().map(String::as_str)))
}

/// Appends those of a record's identifiers that name someone, normalized. Each item of a list is one.
pub(super) fn identifiers(row: &Row<'_>, wanted: &Identifiers, class: &Class, out: &mut Vec<u8>) {
    for (kind, slots) in &wanted.fields {
        let mut left = MAX_KEYS;
        each_key(row, slots, |parts| {
            let value = normalized(class.kinds[usize::from(*kind)].1, parts);
            if let Some(value) = value.filter(|value| !class.ignored.iter().any(|it| it.0 == *kind && it.1 == *value)) {
                push_identifier(out, *kind, &value);
            }
            left -= 1;
            left > 0
        });
    }
}

/// Visits the parts of each key in these slots, until `visit` returns false. Returns whether it has visited them all.
fn each_key(row: &Row<'_>, slots: &[usize], mut visit: impl FnMut(&[Cow<'_, str>]) -> bool) -> bool {
    let mut goes_on = true;
    let is_whole = Combination::each(&RowFields(row, |_, _: &str| ()), slots, &mut |combination| {
        let part = |slot: &usize| {
            let item = combination.item(*slot);
            let text = item.map(|item| item.text).or_else(|| combination.text(*slot))?;
            let is_literal = item.map_or_else(|| row.is_literal(*slot), |item| item.is_literal);
            let part = is_literal.then(|| whole_number(text)).flatten().map_or(Cow::Borrowed(text), Cow::Owned);
            Some(part).filter(|part| !part.is_empty() || slots.len() == 1)
        };
        goes_on = slots.iter().map(part).collect::<Option<Vec<_>>>().is_none_or(|parts| visit(&parts));
        if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    is_whole && goes_on
}

/// The entity in these slots: a [`key`], or a list of several. A list with no items stands for too many.
#[inline(always)]
pub(super) fn entity<'a>(
    row: &'a Row<'_>,
    slots: &[usize],
    joined: &'a mut String,
    list: &'a mut Vec<u8>,
) -> Option<&'a [u8]> {
    key(row, slots, joined).or_else(|| row.has_lists().then(|| entities(row, slots, list))?)
}

#[cold]
fn entities<'a>(row: &Row<'_>, slots: &[usize], list: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    let mut keys = BTreeSet::new();
    let is_whole = each_key(row, slots, |parts| {
        keys.extend(Some(of_parts(parts.iter().map(|part| &**part))).filter(|key| !key.is_empty()));
        keys.len() <= MAX_KEYS
    });
    list.clear();
    match keys.len() {
        _ if !is_whole => push_list(list, [""; 0]),
        0 | 1 => list.extend(keys.first()?.bytes()),
        _ => push_list(list, &keys),
    }
    Some(list)
}

/// Whether an [`entity`] is a list of too many keys.
pub(crate) fn is_too_many(entity: &[u8]) -> bool {
    is_list(entity) && each_value(entity).next().is_none()
}

/// The cell for a column that has no [`key`]: a list of its items, if it is not null.
#[inline(always)]
pub(super) fn listed<'a>(row: &Row<'_>, slots: &[usize], list: &'a mut Vec<u8>) -> &'a [u8] {
    list.clear();
    if slots.iter().any(|slot| row.is_filled(*slot)) {
        write_items(row, slots, list);
    }
    list
}

#[cold]
fn write_items(row: &Row<'_>, slots: &[usize], list: &mut Vec<u8>) {
    let (mut items, mut bytes) = (Vec::new(), 0);
    let is_whole = each_key(row, slots, |parts| {
        items.push(of_parts(parts.iter().map(|part| &**part)));
        bytes += items.last().map_or(0, String::len);
        slots.len() == 1 || bytes <= MAX_COMPOSITE_BYTES
    });
    if is_whole && (slots.len() == 1 || !items.is_empty()) {
        push_list(list, &items);
    }
}

/// Appends a record's identifiers as they were written, as a JSON object.
pub(super) fn write_identifiers(row: &Row<'_>, wanted: &Identifiers, class: &Class, out: &mut Vec<u8>) {
    let (mut joined, mut list, start) = (String::new(), Vec::new(), out.len());
    out.push(b'{');
    for (kind, slots) in &wanted.fields {
        let Some(written) = entity(row, slots, &mut joined, &mut list) else { continue };
        out.extend((out.len() > start + 1).then_some(b','));
        write_json_string(&class.kinds[usize::from(*kind)].0, out);
        out.push(b':');
        write_json_string(&each_value(written).collect::<Vec<_>>().join(", "), out);
    }
    out.push(b'}');
}

/// One field's text, or several joined with `|`, with `\` and `|` in them escaped.
#[inline(always)]
pub(super) fn key<'a>(row: &'a Row<'_>, slots: &[usize], joined: &'a mut String) -> Option<&'a [u8]> {
    if let [slot] = slots { row.key(*slot, joined) } else { composite(row, slots, joined).map(str::as_bytes) }
}

fn composite<'a>(row: &Row<'_>, slots: &[usize], joined: &'a mut String) -> Option<&'a str> {
    joined.clear();
    for slot in slots {
        let text = row.text(*slot)?;
        let digits = (row.is_literal(*slot) && text.contains(['.', 'e', 'E'])).then(|| whole_number(text)).flatten();
        let mut rest = digits.as_deref().unwrap_or(text);
        while let Some(at) = rest.bytes().position(|byte| matches!(byte, b'\\' | b'|')) {
            joined.extend([&rest[..at], "\\", &rest[at..=at]]);
            rest = &rest[at + 1..];
        }
        joined.extend([rest, "|"]);
    }
    joined.strip_suffix('|')
}

/// The [`key`] of fields with these texts.
pub(super) fn of_parts<'a>(parts: impl ExactSizeIterator<Item = &'a str>) -> String {
    let is_composite = parts.len() > 1;
    parts.map(|part| if is_composite { escaped(part) } else { part.to_owned() }).collect::<Vec<_>>().join("|")
}

fn escaped(part: &str) -> String {
    part.replace('\\', "\\\\").replace('|', "\\|")
}

#[inline(always)]
pub(super) fn time_text<'a>(row: &'a Row<'_>, slots: &[usize], joined: &'a mut String) -> Option<&'a str> {
    if let [slot] = slots { row.text(*slot) } else { spaced(row, slots, joined) }
}

fn spaced<'a>(row: &Row<'_>, slots: &[usize], joined: &'a mut String) -> Option<&'a str> {
    joined.clear();
    for slot in slots {
        joined.extend([row.text(*slot)?, " "]);
    }
    joined.strip_suffix(' ')
}
