//! Reads what depends on how a record plays its roles: the keys of roles that name the entity themselves, and fields
//! that go by other names.

use std::collections::BTreeMap;

use corrflow_connectors::Row;
use corrflow_dataflows::Roles;
use corrflow_dataflows::runtime::{each_value, push_list, push_text, shard_of};

use super::block::{Decoded, Match, Target};
use super::keys::{self, MAX_KEYS};
use crate::plan::{Alternative, ColumnValue, RoleKey};

/// The value of the first alternative that a record with these `roles` fits.
#[inline(never)]
pub(super) fn choose<'a>(
    choices: &'a [(Alternative, ColumnValue)],
    row: &Row<'_>,
    roles: Roles,
) -> Option<&'a ColumnValue> {
    choices.iter().find(|(alternative, _)| alternative.fits(row, roles)).map(|(_, value)| value)
}

/// The entities that a key names. `None` if they are too many.
pub(super) fn entities(row: &Row<'_>, key: &RoleKey) -> Option<Vec<String>> {
    let values = |slots: &[usize]| {
        let (mut joined, mut list) = Default::default();
        let entity = keys::entity(row, slots, &mut joined, &mut list).unwrap_or_default();
        (!keys::is_too_many(entity)).then(|| each_value(entity).map(str::to_owned).collect::<Vec<_>>())
    };
    let whole = values(&key.slots)?;
    if !whole.is_empty() || !key.is_partial {
        return Some(whole);
    }
    let mut combinations = vec![Vec::new()];
    for slot in &key.slots {
        let mut part = values(&[*slot])?;
        part.resize(part.len().max(1), String::new());
        (combinations.len() * part.len() <= MAX_KEYS).then_some(())?;
        let extended =
            |before: Vec<String>| part.iter().map(move |it| [&before[..], std::slice::from_ref(it)].concat());
        combinations = combinations.into_iter().flat_map(extended).collect();
    }
    combinations.retain(|parts| parts.iter().any(|part| !part.is_empty()));
    Some(combinations.iter().map(|parts| keys::of_parts(parts.iter().map(String::as_str))).collect())
}

/// Completes and pushes the match of a record whose roles have their own keys. It plays only the roles for which it
/// has a key, if there are any.
///
/// If it is about several entities, its body ends with one more text for each: the numbers of its roles there.
#[inline(never)]
pub(super) fn push_match(
    mut found: Match,
    (row, role_keys): (&Row<'_>, &[RoleKey]),
    takes_unnamed: bool,
    cells: &[u8],
    to: &mut Decoded,
) {
    let (mut named, mut is_too_many) = (BTreeMap::<String, Roles>::new(), false);
    let (row_for_keys, start) = (row.for_entities(), to.bytes.len() as u32);
    for key in role_keys.iter().filter(|key| key.alternative.fits(row, found.roles)) {
        let entities = entities(&row_for_keys, key);
        is_too_many |= entities.is_none();
        for entity in entities.into_iter().flatten() {
            let roles = named.entry(entity).or_default();
            *roles = roles.with(key.alternative.role);
        }
    }
    if named.is_empty() && takes_unnamed {
        named.insert(String::new(), found.roles);
    }
    let mut subject = Vec::new();
    found.target = match named.first_key_value() {
        Some((only, _)) if named.len() == 1 => {
            subject.extend(only.bytes());
            Target::Shard(shard_of(&subject))
        }
        None if !is_too_many => Target::Null,
        first => {
            // With no items, the list stands for too many.
            push_list(&mut subject, named.keys());
            first.map_or(Target::Null, |_| Target::Each)
        }
    };
    found.roles = named.values().copied().reduce(Roles::union).unwrap_or(found.roles);
    [&subject[..], cells].into_iter().for_each(|text| push_text(&mut to.bytes, text));
    for roles in named.values().filter(|_| found.target == Target::Each) {
        push_text(&mut to.bytes, &roles.iter().map(|role| role as u8).collect::<Vec<_>>());
    }
    to.matches.push(Match { body: start..to.bytes.len() as u32, ..found });
}
