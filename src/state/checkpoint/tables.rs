//! Decides how the uses of each table share it after a restart.
//!
//! Uses that were read together stay together. A use that is new, or whose scope was reset, needs the whole table. It
//! takes the rows that others of its form hold, if those are all there is to know. Otherwise the new uses of the table
//! read it together from its start.

use std::collections::{HashMap, HashSet};

use corrflow_dataflows::Key;

use super::header::{Header, SavedSource};
use crate::engine::{RunState, UseState};
use crate::plan::{Plan, Source};

/// What makes uses have the same reader.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Group<'a> {
    /// The name of the source that read for them.
    Saved(&'a str),
    /// The position of their table's first use.
    New(usize),
}

/// Sets `run_state.uses`, and gives each reader the positions of the one before it. Returns the stores that are left
/// without a use.
pub(super) fn restore(header: &Header, plan: &Plan, run_state: &mut RunState) -> Vec<Key> {
    let by_name: HashMap<_, _> = header.sources.iter().map(|saved| (saved.name.as_str(), saved)).collect();
    let saved_of = |source: &Source| {
        by_name.get(source.name.as_str()).copied().filter(|it| it.fingerprints.log == source.fingerprints.log)
    };
    let uses = || plan.sources.iter().enumerate().filter_map(|(index, it)| Some((index, it, it.table_use.as_ref()?)));
    // A table with times has a past, of which a store keeps only what its scopes still need.
    let whole = uses().filter(|(_, source, _)| source.time.is_empty());
    let whole =
        whole.filter_map(|(_, source, own)| Some((&own.form, saved_of(source).filter(|it| it.store.is_some())?)));
    let whole: HashMap<_, _> = whole.collect();
    let stores: HashSet<_> = header.sources.iter().filter_map(|saved| saved.store.as_ref()).collect();

    let (mut readers, blank) = (HashMap::new(), RunState::new_source());
    for (index, source, own) in uses() {
        let (group, store) = match saved_of(source).or(whole.get(&own.form).copied()) {
            Some(saved) => (Group::Saved(saved.reader.as_deref().unwrap_or(&saved.name)), saved.store.clone()),
            None => {
                let mut names = (0..).map(|number| UseState::store_name(&own.form, number));
                (Group::New(own.first), names.find(|name| !stores.contains(name)))
            }
        };
        let reader = *readers.entry(group).or_insert(index);
        run_state.uses[index] = UseState { reader, store };
        run_state.sources[index] = match group {
            Group::Saved(name) if reader == index => by_name.get(name).map_or(&blank, |saved| &saved.state).clone(),
            _ => blank.clone(),
        };
    }
    let kept: HashSet<_> = run_state.uses.iter().filter_map(|it| it.store.as_ref()).collect();
    stores.difference(&kept).map(|name| (*name).clone()).collect()
}

/// A replay of an earlier release read a table once for each use. They are at the same place, unless it was stopped
/// within the first tick.
pub(crate) fn are_tables_level(header: &Header, plan: &Plan) -> bool {
    let read_alone = header.sources.iter().filter(|saved| saved.reader.is_none());
    let by_name: HashMap<_, _> = read_alone.map(|saved| (&saved.name, saved)).collect();
    let records = |saved: &&SavedSource| Vec::from_iter(saved.state.partitions.iter().map(|it| it.cursor.records));
    let place = |source: &Source| by_name.get(&source.name).map(records);
    let is_level = |source: &Source| {
        let first = source.table_use.as_ref().and_then(|own| place(&plan.sources[own.first]));
        first.zip(place(source)).is_none_or(|(first, own)| first == own)
    };
    plan.sources.iter().all(is_level)
}
