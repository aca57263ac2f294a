//! Roles with `distinct`: of each non-null value only the first event counts, whichever summary it is in.
//!
//! A pane's values are hashed into buckets, and the buckets form groups. A change reads one bucket's values, one
//! group's totals and the totals of the groups: about 150 records in a pane of 100,000 values.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use differential_dataflow::consolidation::consolidate_updates;
use differential_dataflow::{AsCollection, Data, Hashable};
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Operator;

use super::settings::Role;
use super::{CoOccurrence, PaneId, PanePart, Summary};
use crate::event::{Event, MINUS_INFINITY, is_list, push_list};
use crate::module::{Citation, Collection, Modules, reduce_in_place};

/// The groups in a pane, and the buckets in a group.
const FANOUT: u64 = 64;

/// The same panes, with the `distinct` roles counted into the totals.
pub(super) fn count_distinct<'scope>(
    modules: &Modules<CoOccurrence>,
    parts: Collection<'scope, (PaneId, PanePart)>,
) -> Collection<'scope, (PaneId, PanePart)> {
    let plain = parts.clone().map(|(pane, (end, summary))| (pane, (end, Summary::plain(summary.totals.clone()))));
    // A session that grows is retracted and added again under its new end. Its values need not move.
    let summaries = consolidate_in_place(parts.map(|(pane, (_, summary))| (pane, summary)));
    let [hashing, counting, merging] = [(); 3].map(|()| modules.clone());
    let values = summaries.flat_map(move |(pane, summary)| {
        let module = hashing.get(pane.0);
        let hash = |first: &Citation| module.roles[usize::from(first.role)].value(&first.event).hashed();
        let bucketed = |first: &Citation| ((pane.clone(), hash(first) % (FANOUT * FANOUT)), first.clone());
        summary.firsts.iter().map(bucketed).collect::<Vec<_>>()
    });
    let buckets = reduce_in_place(values, "DistinctValues", move |(pane, bucket), firsts| {
        let module = counting.get(pane.0);
        let mut counted = module.firsts(firsts.iter().map(|first| (&first.event, first.role.into())));
        counted.sort_unstable_by_key(|(event, role)| (event.position, *role));
        let totals = module.scoring.aggregates.total(counted.into_iter());
        Some(((pane.clone(), bucket % FANOUT), Summary::plain(totals)))
    });
    plain.concat(reduce_in_place(buckets, "DistinctBuckets", move |(pane, _), buckets| {
        let group = match buckets {
            [only] => Arc::clone(only),
            _ => Summary::plain(merging.get(pane.0).scoring.aggregates.merge(buckets.iter().map(|it| &it.totals))),
        };
        Some((pane.clone(), (MINUS_INFINITY, group)))
    }))
}

impl Role {
    /// A list is one value, whatever the order of its items and however often they are repeated.
    pub fn value<'a>(&self, event: &'a Event) -> Option<Cow<'a, [u8]>> {
        let column = self.distinct?;
        if !is_list(event.bytes(column)) {
            return event.get(column).map(|text| text.as_bytes().into());
        }
        let (items, mut list) = (BTreeSet::from_iter(event.items(column)), Vec::new());
        push_list(&mut list, &items);
        if items.len() > 1 { Some(list.into()) } else { items.first().map(|item| item.as_bytes().into()) }
    }
}

impl CoOccurrence {
    /// The first event of each role and non-null value.
    pub(super) fn firsts<'a>(&self, plays: impl Iterator<Item = (&'a Event, usize)>) -> Vec<(&'a Event, usize)> {
        let mut valued: Vec<_> =
            plays.filter_map(|(event, role)| Some((role, self.roles[role].value(event)?, event))).collect();
        valued.sort_by(|a, b| (a.0, &a.1, a.2.position).cmp(&(b.0, &b.1, b.2.position)));
        valued.dedup_by(|a, b| (a.0, &a.1) == (b.0, &b.1));
        valued.into_iter().map(|(role, _, event)| (event, role)).collect()
    }
}

/// Consolidates the updates that arrive together, without an exchange and without waiting for their time to close.
fn consolidate_in_place<D: Data>(collection: Collection<'_, D>) -> Collection<'_, D> {
    let consolidated = collection.inner.unary(Pipeline, "ConsolidateInPlace", |_, _| {
        |input, output| {
            input.for_each_stamp(|time, batches| {
                let mut updates: Vec<_> = batches.flat_map(|batch| batch.drain(..)).collect();
                consolidate_updates(&mut updates);
                output.session(&time).give_iterator(updates.into_iter());
            });
        }
    });
    consolidated.as_collection()
}
