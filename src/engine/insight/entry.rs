//! One insight in the ledger: what it has claimed, and what each consumer has reported and been told.
//!
//! Consecutive versions with the same substance form a *claim*. A consumer that acted on a claim gets one notice, as
//! soon as both its report and a later claim are there, whichever comes first.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use corrflow_dataflows::Time;
use corrflow_dataflows::runtime::Status;
use serde::{Deserialize, Serialize};

use super::burst::Issued;
use super::report::{Report, Word};

const MAX_CONSUMERS: usize = 100;
/// An insight on a global window, or an endless burst, would else grow for ever.
const MAX_CLAIMS: usize = 1_000;

/// Scopes by name, each with its confidence.
type Basis = Vec<(String, f64)>;

/// A run of versions with the same substance. It is stored in checkpoints.
#[derive(Serialize, Deserialize)]
struct Claim {
    from_version: u64,
    /// Both are empty for a retraction.
    substance: String,
    basis: Basis,
}

/// Whether a claim proved right, and what it rested on. It is stored in checkpoints.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Verdict {
    pub basis: Basis,
    pub is_right: bool,
}

/// What one consumer has reported and been told. It is stored in checkpoints.
#[derive(Default, Serialize, Deserialize)]
struct Consumer {
    /// The first version of each remembered claim that it acted on.
    acted: BTreeSet<u64>,
    /// The version that it acted on, while that is of the last claim.
    awaiting: Option<u64>,
    /// Of the claims that are forgotten, it has been told that this version no longer holds.
    told_of: u64,
    verdict: Option<Verdict>,
}

/// All that the ledger knows of one insight. It is stored in checkpoints.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub insight: String,
    pub entity: String,
    /// The first and the last version that the ledger has seen.
    first_version: u64,
    pub version: u64,
    pub status: Status,
    claims: VecDeque<Claim>,
    consumers: BTreeMap<String, Consumer>,
    /// The clock at which it is forgotten, once it has ended.
    pub until: Option<Time>,
}

/// What follows from a report.
pub(super) enum Heard {
    Nothing,
    /// The consumer is to be told at once.
    Outdated,
    /// Its verdict before, and now.
    Judged(Option<Verdict>, Verdict),
    /// A reason and a message.
    Refused(&'static str, String),
}

impl Heard {
    pub fn unknown() -> Self {
        let message = "there is no such version yet, or no longer; in a replay a report needs `at`, and `retain` under \
                       [feedback] says for how long one is taken";
        Self::Refused("unknown_insight", message.to_owned())
    }
}

impl Entry {
    /// [`Entry::note`] must follow.
    pub fn new(insight: String, first: &Issued) -> Self {
        let (entity, version, status) = (first.entity.clone(), first.version, first.status);
        let (claims, consumers) = Default::default();
        Self { insight, entity, first_version: version, version, status, claims, consumers, until: None }
    }

    /// Gives each consumer that is to be told, with the version that it acted on.
    pub fn note(&mut self, Issued { version, status, substance, basis, .. }: Issued) -> Vec<(String, u64)> {
        // After a reset, an id can begin again at version 1. Whoever acted on the old one hears of that as of any change.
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

    pub fn hear(&mut self, Report { version, consumer: name, report: word, .. }: &Report) -> Heard {
        let started = self.claims.partition_point(|claim| claim.from_version <= *version);
        let claim = started.checked_sub(1).map(|index| &self.claims[index]);
        if !(self.first_version..=self.version).contains(version) {
            return Heard::unknown();
        } else if claim.is_none() && *word != Word::Acted {
            let message = format!("the insight has changed {MAX_CLAIMS} times since; judge a later version");
            return Heard::Refused("unknown_insight", message);
        } else if claim.is_some_and(|claim| claim.basis.is_empty()) {
            let message = "this version is a retraction; report on the one that it withdrew";
            return Heard::Refused("retracted_version", message.to_owned());
        } else if self.consumers.len() >= MAX_CONSUMERS && !self.consumers.contains_key(name) {
            let message = format!("an insight takes reports from {MAX_CONSUMERS} consumers");
            return Heard::Refused("too_many_consumers", message);
        }
        let consumer = self.consumers.entry(name.clone()).or_default();
        let Some(claim) = claim else {
            let is_news = *version > consumer.told_of;
            consumer.told_of = consumer.told_of.max(*version);
            return if is_news { Heard::Outdated } else { Heard::Nothing };
        };
        if *word != Word::Acted {
            let verdict = Verdict { basis: claim.basis.clone(), is_right: *word == Word::Right };
            Heard::Judged(consumer.verdict.replace(verdict.clone()), verdict)
        } else if !consumer.acted.insert(claim.from_version) {
            Heard::Nothing
        } else if started < self.claims.len() {
            Heard::Outdated
        } else {
            consumer.awaiting = Some(*version);
            Heard::Nothing
        }
    }
}
