//! One event's lookups: which rows it reads, and the columns and roles that it has once they are read.

use std::borrow::Cow;

use smallvec::{SmallVec, smallvec};

use super::history::{RowHistory, RowName, row_in};
use super::shared::TableView;
use crate::condition::Exclusion;
use crate::event::{PackedEvent, Position, Sign, cell_fields, push_event, push_text, texts};
use crate::runtime::side_inputs::{Lookup, SideInputs};
use crate::runtime::state::StateMap;

/// The rows that an event names in one lookup. There are several if its key is a list.
fn row_names(side_inputs: &SideInputs, index: usize, event: PackedEvent<'_>) -> SmallVec<[RowName; 1]> {
    match side_inputs.lookups[index].matches {
        Some(column) => event.items(column).map(|key| (index as u8, key.into())).collect(),
        None => smallvec![(index as u8, event.entity_text().into())],
    }
}

/// The rows that the event's roles read, whether or not they exist.
pub(super) fn rows_read(side_inputs: &SideInputs, event: PackedEvent<'_>) -> SmallVec<[RowName; 2]> {
    let is_read =
        |index: &usize| side_inputs.fills.iter().any(|it| it.lookup == *index && it.roles.meets(event.roles()));
    (0..side_inputs.lookups.len()).filter(is_read).flat_map(|index| row_names(side_inputs, index, event)).collect()
}

/// Appends the event with its columns filled in and its roles decided, unless it has no role left. `excluded` is called
/// for each role that it loses only because of a null.
pub(super) fn fill(
    side_inputs: &SideInputs,
    histories: &mut StateMap<RowName, RowHistory>,
    views: &[Option<TableView>],
    event: PackedEvent<'_>,
    out: &mut Vec<u8>,
    mut excluded: impl FnMut(usize, Exclusion),
) {
    let position = event.position();
    let names: SmallVec<[_; 2]> =
        (0..side_inputs.lookups.len()).map(|index| row_names(side_inputs, index, event)).collect();
    histories.load(names.iter().flatten());
    let row = |(index, lookup): (usize, &Lookup)| {
        let itself = (lookup.events == Some(position.source)).then_some(Position { source: lookup.source, ..position });
        names[index].iter().find_map(|name| match &views[index] {
            Some(view) => view.row_at(&name.1, position.time, lookup.ttl).map(Cow::Owned),
            None => {
                let updates = &histories.peek(name)?.updates;
                row_in(updates, (position.time, itself), lookup.ttl, |update| update.from).map(Cow::Borrowed)
            }
        })
    };
    let rows: SmallVec<[_; 2]> = side_inputs.lookups.iter().enumerate().map(row).collect();
    let mut cells: SmallVec<[&[u8]; 16]> = texts(event.cells()).collect();
    for fill in side_inputs.fills.iter().filter(|fill| fill.roles.meets(event.roles())) {
        let text = match (fill.field, rows[fill.lookup].as_deref()) {
            (None, row) => Some(if row.is_some() { &b"true"[..] } else { b"false" }),
            (Some(field), row) => row.and_then(|row| texts(row).nth(field + 1)),
        };
        cells.get_mut(fill.column.0 + 1).into_iter().for_each(|cell| *cell = text.unwrap_or_default());
    }
    let undecided = side_inputs.deferred.iter().filter(|it| event.roles().contains(it.role));
    let failed = undecided.filter(|it| {
        let fields =
            cell_fields(it.columns.len(), |slot| cells.get(it.columns[slot].0 + 1).copied().unwrap_or_default());
        let truth = it.condition.evaluate(&fields);
        if truth.is_none()
            && let Some(exclusion) = it.condition.exclusion(&fields)
        {
            excluded(it.role, exclusion);
        }
        truth != Some(true)
    });
    let roles = event.roles().without(failed.map(|it| it.role).collect());
    if !roles.is_empty() {
        let (mut joined, mut body) = (Vec::with_capacity(event.bytes.len()), Vec::new());
        cells.iter().for_each(|cell| push_text(&mut joined, cell));
        [event.entity, &joined].iter().for_each(|text| push_text(&mut body, text));
        push_event(out, Sign::Add, position, roles, &body);
    }
}
