//! Counts, sums and first events by key, at a cost that stays low for a busy key.
//!
//! `reduce` reads all of a key again at each change. So events are hashed into buckets, and the buckets into groups:
//! a change to a key of 100,000 events reads about 200 records.

use std::hash::Hash;

use differential_dataflow::{ExchangeData, Hashable};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::audit::ModuleFault;
use super::outline::Field;
use crate::event::{Event, Position, Roles};
use crate::module::Collection;
use crate::module::finding::Citation;
use crate::number::{Number, Sum};

/// The groups of a key, and the buckets in a group.
const FANOUT: u64 = 64;
/// The neighbouring records of a partition that share a bucket.
const RUN: u64 = 16;

/// What [`digest`] knows of one key's events.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest {
    /// Up to the last role that is played.
    pub(super) counts: SmallVec<[u64; 3]>,
    /// By column.
    sums: Vec<(usize, Sum)>,
    evidence: Vec<Citation>,
}

/// One digest for each key: its count of each role, the first `max_evidence` events of each role, and the exact sum
/// of each field in `summed`.
pub fn digest<'scope, K: ExchangeData + Hash>(
    events: Collection<'scope, (K, Event)>,
    max_evidence: usize,
    summed: &[&Field],
) -> Collection<'scope, (K, Digest)> {
    let summed: Vec<_> = summed.iter().copied().cloned().collect();
    let mut digests = events.map(move |(key, event)| ((key, bucket(event.position)), Digest::of(&event, &summed)));
    for _level in ["buckets", "groups", "keys"] {
        let merged = digests.reduce_named("Digest", move |_, parts, merged| {
            let parts = parts.iter().flat_map(|(part, times)| (0..*times).map(|_| *part));
            merged.push((Digest::merge(parts, max_evidence), 1));
        });
        digests = merged.map(|((key, place), digest)| ((key, place / FANOUT), digest));
    }
    digests.map(|((key, _), digest)| (key, digest))
}

/// Records that arrive together mostly share a bucket and a group, so that a tick changes few of them.
fn bucket(Position { source, partition, offset, .. }: Position) -> u64 {
    let spread = |run: u64| (source, partition, offset / run).hashed() % FANOUT;
    spread(RUN * FANOUT) * FANOUT + spread(RUN)
}

impl Digest {
    /// The number of events that play `role`.
    pub fn count(&self, role: usize) -> u64 {
        self.counts.get(role).copied().unwrap_or(0)
    }

    /// The sum of a field that [`digest`] was given. It skips what is not a number, and is `None` if nothing is left.
    pub fn sum(&self, field: &Field) -> Option<Number> {
        let Some((_, sum)) = self.sums.iter().find(|(column, _)| *column == field.column().0) else {
            ModuleFault::raise("an operator asks for a sum that was not made; list the field in `digest`".to_owned())
        };
        sum.total()
    }

    /// The first events of each role, in the scope's order.
    pub fn evidence(&self) -> &[Citation] {
        &self.evidence
    }

    fn of(event: &Event, summed: &[Field]) -> Self {
        let evidence: Vec<_> =
            event.roles.iter().map(|role| Citation { event: event.clone(), role: role as u8 }).collect();
        let last = evidence.last().map_or(0, |citation| citation.role.into());
        let sum = |field: &Field| {
            let mut sum = Sum::default();
            field.number(event).iter().for_each(|number| sum.add(number));
            (field.column().0, sum)
        };
        let counts = (0..=last).map(|role| event.roles.contains(role).into()).collect();
        Self { counts, sums: summed.iter().map(sum).collect(), evidence }
    }

    fn merge<'a>(parts: impl Iterator<Item = &'a Self>, max_evidence: usize) -> Self {
        let (mut merged, mut listed) = (Self::default(), Vec::new());
        for part in parts {
            merged.counts.resize(merged.counts.len().max(part.counts.len()), 0);
            merged.counts.iter_mut().zip(&part.counts).for_each(|(total, count)| *total += count);
            if merged.sums.is_empty() {
                merged.sums.clone_from(&part.sums);
            } else {
                merged.sums.iter_mut().zip(&part.sums).for_each(|((_, total), (_, sum))| total.merge(sum));
            }
            listed.extend(&part.evidence);
        }
        listed.sort_by_key(|citation| (citation.event.position, citation.role));
        listed.dedup_by_key(|citation| (citation.event.position, citation.role));
        let mut seen = [0; Roles::MAX];
        listed.retain(|citation| {
            seen[usize::from(citation.role)] += 1;
            seen[usize::from(citation.role)] <= max_evidence
        });
        Self { evidence: listed.into_iter().cloned().collect(), ..merged }
    }
}
