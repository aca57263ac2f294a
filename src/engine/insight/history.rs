//! The history of one insight: what it has claimed, and what each consumer has reported and been told.
//!
//! Consecutive versions with the same substance form a *claim*. A consumer that acted on a claim gets one notice, as
//! soon as both its feedback and a later claim are there, whichever comes first.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use corrflow_dataflows::Time;
use corrflow_dataflows::runtime::Status;
use serde::{Deserialize, Serialize};

use super::burst::Revision;
use crate::record::{Feedback, FeedbackKind, InsightVersion};

const MAX_CONSUMERS: usize = 100;
/// Without a limit, the history of an insight on a global window or of an endless burst would grow for ever.
const MAX_CLAIMS: usize = 1_000;

/// Scopes by name, each with its confidence.
type Basis = Vec<(String, f64)>;

/// A run of versions with the same substance. It is stored in checkpoints.
#[derive(Serialize, Deserialize)]
struct Claim {
    from_version: u64,
    /// Empty for a retraction, as is the basis.
    substance: String,
    basis: Basis,
}

/// Whether a claim proved right, and what it rested on. It is stored in checkpoints.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Outcome {
    pub basis: Basis,
    pub is_right: bool,
}

/// What one consumer has reported and been told. It is stored in checkpoints.
#[derive(Default, Serialize, Deserialize)]
struct Consumer {
    /// The first version of each remembered claim that it acted on.
    acted: BTreeSet<u64>,
    /// The version that it acted on, if that belongs to the current claim. The next claim brings it a notice.
    awaiting: Option<u64>,
    /// The last version of a forgotten claim about which it has had a notice.
    told_of: u64,
    /// The last outcome that it has reported.
    #[serde(rename = "verdict")]
    outcome: Option<Outcome>,
}

/// It is stored in checkpoints.
#[derive(Serialize, Deserialize)]
pub(super) struct InsightHistory {
    /// The name of the `[insights.NAME]` table.
    pub insight: String,
    pub entity: String,
    /// Not 1 if `[feedback]` was added to the pipeline while the insight was open.
    first_version: u64,
    pub version: u64,
    pub status: Status,
    claims: VecDeque<Claim>,
    consumers: BTreeMap<String, Consumer>,
    /// The clock at which it is forgotten, once it has ended.
    pub until: Option<Time>,
}

/// What is to be done about a piece of feedback.
pub(super) enum Reaction {
    Nothing,
    /// The version has been superseded already, so the consumer gets its notice at once.
    Notify,
    /// The consumer's new outcome is counted in place of its earlier one.
    Count {
        earlier: Option<Outcome>,
        new: Outcome,
    },
    /// The feedback goes to `dlq.resolution`, with this reason and message.
    Refuse(&'static str, String),
}

impl Reaction {
    pub fn unknown() -> Self {
        let message = "there is no such version yet, or no longer; in a replay a report needs `at`, and `retain` under \
                       [feedback] says for how long one is taken";
        Self::Refuse("unknown_insight", message.to_owned())
    }
}

impl InsightHistory {
    /// A history without claims, to which the `first` version is then added.
    pub fn new(first: &InsightVersion) -> Self {
        let (insight, entity) = (first.insight.clone(), first.subject.entity.clone());
        let (version, status) = (first.version, first.status);
        let (claims, consumers) = Default::default();
        Self { insight, entity, first_version: version, version, status, claims, consumers, until: None }
    }

    /// Returns each consumer that is to get a notice, with the version that it acted on.
    pub fn add_version(&mut self, Revision { record, substance, basis, .. }: Revision) -> Vec<(String, u64)> {
        let InsightVersion { version, status, .. } = record;
        // After a reset, an id can begin again at version 1. Whoever acted on the old insight then gets a notice.
        if version <= self.version {
            self.first_version = version;
            self.claims.clear();
            self.consumers.values_mut().for_each(|it| (it.acted, it.told_of) = Default::default());
        }
        (self.version, self.status) = (version, status);
        let (substance, basis) = if status == Status::Retracted { Default::default() } else { (substance, basis) };
        if self.claims.back().is_some_and(|last| last.substance == substance) {
            return Vec::new();
        }
        self.claims.push_back(Claim { from_version: version, substance, basis });
        if self.claims.len() > MAX_CLAIMS
            && let Some(oldest) = self.claims.pop_front()
        {
            for consumer in self.consumers.values_mut() {
                if consumer.acted.remove(&oldest.from_version) {
                    consumer.told_of = self.claims[0].from_version - 1;
                }
            }
        }
        self.consumers.iter_mut().filter_map(|(name, it)| it.awaiting.take().map(|on| (name.clone(), on))).collect()
    }

    pub fn add_feedback(&mut self, Feedback { version, consumer: name, kind, .. }: &Feedback) -> Reaction {
        let started = self.claims.partition_point(|claim| claim.from_version <= *version);
        let claim = started.checked_sub(1).map(|index| &self.claims[index]);
        if !(self.first_version..=self.version).contains(version) {
            return Reaction::unknown();
        } else if claim.is_none() && *kind != FeedbackKind::Acted {
            let message = format!("the insight has changed {MAX_CLAIMS} times since; judge a later version");
            return Reaction::Refuse("unknown_insight", message);
        } else if claim.is_some_and(|claim| claim.basis.is_empty()) {
            let message = "this version is a retraction; report on the one that it withdrew";
            return Reaction::Refuse("retracted_version", message.to_owned());
        } else if self.consumers.len() >= MAX_CONSUMERS && !self.consumers.contains_key(name) {
            let message = format!("an insight takes reports from {MAX_CONSUMERS} consumers");
            return Reaction::Refuse("too_many_consumers", message);
        }
        let consumer = self.consumers.entry(name.clone()).or_default();
        let Some(claim) = claim else {
            // The claim is one of the forgotten ones, so it no longer holds.
            let is_news = *version > consumer.told_of;
            consumer.told_of = consumer.told_of.max(*version);
            return if is_news { Reaction::Notify } else { Reaction::Nothing };
        };
        if *kind != FeedbackKind::Acted {
            let new = Outcome { basis: claim.basis.clone(), is_right: *kind == FeedbackKind::Right };
            Reaction::Count { earlier: consumer.outcome.replace(new.clone()), new }
        } else if !consumer.acted.insert(claim.from_version) {
            Reaction::Nothing
        } else if started < self.claims.len() {
            Reaction::Notify
        } else {
            consumer.awaiting = Some(*version);
            Reaction::Nothing
        }
    }
}
