//! What became of every record. Counts add up across rounds and workers, and are stored in checkpoints.
//!
//! Where a count comes with an example, the least example is kept. That is the same one for any number of workers.

mod by_scope;
mod example;
mod exclusions;
mod late;
mod non_numbers;
mod outcomes;
mod roles;
mod wrong_fields;

use std::collections::{BTreeMap, BTreeSet};

use corrflow_dataflows::runtime::Usage;
use corrflow_dataflows::{Roles, Time};
use serde::{Deserialize, Serialize};

pub(crate) use example::Example;
pub(crate) use exclusions::ExclusionReport;
pub(crate) use late::round_up;
pub(crate) use non_numbers::{NonNumber, NonNumberKind, NonNumberReport};
pub(crate) use outcomes::PrecisionBand;
pub(crate) use roles::RoleCounts;

use crate::plan::{Plan, Scope};
use by_scope::CountsByScope;
use exclusions::Exclusions;
use late::LateEvents;
use non_numbers::NonNumbers;
use outcomes::Outcomes;
use wrong_fields::{IdConflicts, MissingArrivals};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SourceCounts {
    pub read: u64,
    /// How many of those another use of its table read for it.
    pub read_for_it: u64,
    pub duplicates: u64,
    #[serde(rename = "clashes")]
    pub id_conflicts: IdConflicts,
    #[serde(rename = "unstamped")]
    pub missing_arrivals: MissingArrivals,
    pub non_numbers: NonNumbers,
    /// By [`QuarantineReason`](super::QuarantineReason).
    pub quarantined: [u64; 4],
    /// Aliases and feedback that could not be applied.
    pub refused: u64,
    /// For the source of feedback, the notices that it led to.
    pub notices: u64,
    /// The slots of the fields that no record had; `None` before the first record.
    pub unseen: Option<BTreeSet<usize>>,
    /// In a replay, the longest silence of each partition.
    pub silences: BTreeMap<u32, Silence>,
    /// The last record that was set aside for each reason. Only the totals of all workers have these.
    pub examples: BTreeMap<String, Example>,
}

impl SourceCounts {
    /// Counts records read from a block in which no record had the fields `unseen`, which are in order.
    pub fn note_block(&mut self, unseen: &[usize], records: usize) {
        self.read += records as u64;
        self.unseen
            .get_or_insert_with(|| unseen.iter().copied().collect())
            .retain(|slot| unseen.binary_search(slot).is_ok());
    }

    pub fn total_quarantined(&self) -> u64 {
        self.quarantined.iter().sum()
    }

    fn add(&mut self, other: &Self) {
        other.unseen.iter().for_each(|unseen| self.note_block(&unseen.iter().copied().collect::<Vec<_>>(), 0));
        other.silences.iter().for_each(|(partition, it)| self.silences.entry(*partition).or_default().keep_longer(*it));
        self.read += other.read;
        self.read_for_it += other.read_for_it;
        self.refused += other.refused;
        self.notices += other.notices;
        self.duplicates += other.duplicates;
        self.id_conflicts.add(&other.id_conflicts);
        self.missing_arrivals.add(&other.missing_arrivals);
        self.non_numbers.add(&other.non_numbers);
        self.quarantined.iter_mut().zip(other.quarantined).for_each(|(total, count)| *total += count);
    }
}

/// A stretch of a replay's clock in which a partition had no usable record.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Silence {
    pub from: Time,
    pub to: Time,
}

impl Silence {
    pub fn length(self) -> Time {
        self.to - self.from
    }

    /// If the two are equally long, the earlier one stays.
    pub fn keep_longer(&mut self, later: Self) {
        if later.length() > self.length() {
            *self = later;
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ScopeCounts {
    /// All events of its sources. Only totals have it; see [`Counts::add_to_totals`].
    pub offered: u64,
    /// Those among them that were a canonical event's copies for other entity classes.
    pub of_other_classes: u64,
    /// The summary's doc comments explain this count, and the others that have none here.
    pub unresolved: u64,
    pub late: LateEvents,
    pub admitted: u64,
    pub roles: RoleCounts,
    pub excluded: Exclusions,
    pub undecided: u64,
    pub withdrawn: u64,
    pub moved: u64,
    /// Updates of context and tables. One that is too late counts both as taken and as set aside.
    pub updates: u64,
    pub updates_set_aside: u64,
    pub shed: u64,
    pub shed_from_state: u64,
    pub withheld: u64,
    /// The part of `updates_set_aside` that the governor turned away.
    pub updates_shed: u64,
    /// For `validate --sample`: the largest size that each category of state has had.
    pub peak: Usage,
    pub outcomes: Outcomes,
    /// By status: provisional, confirmed, final, retracted.
    pub versions: [u64; 4],
}

impl ScopeCounts {
    /// Counts an event that the scope takes.
    #[inline]
    pub fn admit(&mut self, roles: Roles) {
        self.admitted += 1;
        self.roles.admit(roles, 1);
    }

    /// Counts `events` in the `added` roles. Unless `before` is empty, they have been counted in those roles already.
    pub fn admit_many(&mut self, events: u64, before: Roles, added: Roles) {
        self.admitted += if before.is_empty() { events } else { 0 };
        self.roles.admit(added, events);
    }

    /// The events that play a role.
    pub fn matched(&self) -> u64 {
        self.unresolved + self.late.count() + self.admitted + self.shed
    }

    /// The events that were tested for its roles.
    pub fn tried(&self) -> u64 {
        self.offered - self.of_other_classes
    }

    pub fn unmatched(&self) -> u64 {
        self.tried() - self.matched()
    }

    /// The events and updates that the governor gave up.
    pub fn events_given_up(&self) -> u64 {
        self.shed + self.shed_from_state + self.updates_shed
    }

    pub fn emitted(&self) -> u64 {
        self.versions.iter().sum()
    }

    pub fn add(&mut self, other: &Self) {
        self.offered += other.offered;
        self.of_other_classes += other.of_other_classes;
        self.unresolved += other.unresolved;
        self.admitted += other.admitted;
        self.roles.add(&other.roles);
        self.excluded.add(&other.excluded);
        self.undecided += other.undecided;
        self.withdrawn += other.withdrawn;
        self.moved += other.moved;
        self.updates += other.updates;
        self.updates_set_aside += other.updates_set_aside;
        self.shed += other.shed;
        self.shed_from_state += other.shed_from_state;
        self.withheld += other.withheld;
        self.updates_shed += other.updates_shed;
        self.peak = self.peak.zip(other.peak, u64::max);
        self.outcomes.add_all(&other.outcomes);
        self.late.add(&other.late);
        self.versions.iter_mut().zip(other.versions).for_each(|(total, count)| *total += count);
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub sources: Vec<SourceCounts>,
    /// By source: the events that every scope which reads it was offered.
    pub offered: Vec<u64>,
    /// Those among them that came from a canonical topic, by source and entity class.
    copies: Vec<(usize, Vec<u8>, u64)>,
    pub scopes: CountsByScope,
    /// The versions of each `[insights.NAME]` table, by status.
    pub insights: Vec<[u64; 4]>,
    /// The size of what went from one worker to another. This depends on the number of workers.
    pub exchanged_bytes: u64,
}

impl Counts {
    pub fn new(plan: &Plan) -> Self {
        Self {
            sources: vec![SourceCounts::default(); plan.sources.len()],
            offered: vec![0; plan.sources.len()],
            copies: Vec::new(),
            scopes: CountsByScope::default(),
            insights: vec![[0; 4]; plan.insights.len()],
            exchanged_bytes: 0,
        }
    }

    /// Counts canonical events that are meant for the scopes of one class.
    #[inline(never)]
    pub fn note_copies(&mut self, source: usize, class: &[u8], count: u64) {
        match self.copies.iter_mut().find(|known| known.0 == source && known.1 == class) {
            Some((.., total)) => *total += count,
            None => self.copies.push((source, class.to_vec(), count)),
        }
    }

    pub fn add(&mut self, other: &Self) {
        other.copies.iter().for_each(|(source, class, count)| self.note_copies(*source, class, *count));
        self.sources.iter_mut().zip(&other.sources).for_each(|(total, counts)| total.add(counts));
        self.offered.iter_mut().zip(&other.offered).for_each(|(total, count)| *total += count);
        other.scopes.iter().for_each(|(scope, counts)| self.scopes[scope].add(counts));
        let insights = self.insights.as_flattened_mut().iter_mut().zip(other.insights.as_flattened());
        insights.for_each(|(total, count)| *total += count);
        self.exchanged_bytes += other.exchanged_bytes;
    }

    /// Adds the workers' counts of a round to those of a whole run. Workers count the offered events by source, but a
    /// run must have them by scope, since a scope can be younger than its sources.
    pub fn add_to_totals<'a>(&mut self, plan: &Plan, workers: impl Iterator<Item = &'a Self>) {
        workers.for_each(|counts| self.add(counts));
        if self.offered.iter().any(|events| *events > 0) {
            for (index, scope) in plan.scopes.iter().enumerate() {
                let inputs = scope.inputs.iter().filter(|input| !input.usage.is_rows());
                self.scopes[index].offered += inputs.map(|input| self.offered[input.source]).sum::<u64>();
            }
            self.offered.fill(0);
        }
        for (source, class, count) in self.copies.drain(..) {
            for (scope, place) in plan.readers(source) {
                let input = &plan.scopes[scope].inputs[place];
                if input.class.as_bytes() != class && !input.usage.is_rows() {
                    self.scopes[scope].of_other_classes += count;
                }
            }
        }
    }

    /// Each scope of the plan, with its counts.
    pub fn of_scopes<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = (&'a Scope, &'a ScopeCounts)> + Clone {
        plan.scopes.iter().enumerate().map(|(index, scope)| (scope, &self.scopes[index]))
    }

    /// Whether no source, scope or insight has counted anything.
    pub fn is_empty(&self) -> bool {
        let nothing = ScopeCounts::default();
        self.sources.iter().all(|source| source.read + source.notices == 0)
            && self.scopes.iter().all(|(_, counts)| *counts == nothing)
            && self.insights.as_flattened().iter().all(|versions| *versions == 0)
    }

    /// The versions of all scopes.
    pub fn emitted(&self) -> u64 {
        self.scopes.iter().map(|(_, counts)| counts.emitted()).sum()
    }

    pub fn read(&self) -> u64 {
        self.sources.iter().map(|source| source.read - source.read_for_it).sum()
    }

    /// The records in all `dlq` outputs.
    pub fn set_aside(&self) -> u64 {
        let by_scopes = self.scopes.iter().map(|(_, scope)| {
            scope.unresolved
                + scope.late.count()
                + scope.updates_set_aside
                + scope.shed
                + scope.shed_from_state
                + scope.withheld
        });
        self.sources.iter().map(|source| source.total_quarantined() + source.refused).chain(by_scopes).sum()
    }
}
