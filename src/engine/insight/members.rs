//! The correlations of one burst. They are indexed so that a new version takes logarithmic time in their number.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use corrflow_dataflows::runtime::Status;
use corrflow_dataflows::{MINUS_INFINITY, Time};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::record::{CitedCorrelation, json_in_string};

/// How many correlations an insight lists, besides each scope's strongest.
const LISTED: usize = 20;

pub(super) const NOT_RETRACTED: &[Status] = &[Status::Provisional, Status::Confirmed, Status::Final];
pub(super) const CONFIRMED_OR_FINAL: &[Status] = &[Status::Confirmed, Status::Final];
pub(super) const FINAL: &[Status] = &[Status::Final];

/// The last version of a correlation that has not been retracted. It is stored in checkpoints.
#[derive(Serialize, Deserialize)]
pub(super) struct Member {
    pub id: String,
    /// A position among the insight's scopes.
    pub scope: usize,
    pub time: Time,
    pub status: Status,
    pub confidence: f64,
    #[serde(with = "json_in_string")]
    pub record: Arc<CitedCorrelation>,
}

/// Sorts members by time, and then by id.
type Place = (Time, String);
/// Sorts the most confident member first. The bits of a float that is not negative sort as the float does.
type Strength = (Reverse<u64>, Place);

impl Member {
    fn place(&self) -> Place {
        (self.time, self.id.clone())
    }

    fn rank(&self) -> (usize, Status, Strength) {
        (self.scope, self.status, (Reverse(self.confidence.to_bits()), self.place()))
    }
}

/// Only the members are stored, as a list; the indexes are rebuilt from it.
#[derive(Default)]
pub(super) struct Members {
    by_id: BTreeMap<String, Member>,
    by_time: BTreeSet<Place>,
    finals: BTreeSet<Place>,
    ranked: BTreeSet<(usize, Status, Strength)>,
}

impl Members {
    /// Adds a correlation, or a later version of one.
    pub fn set(&mut self, member: Member) {
        self.remove(&member.id);
        self.by_time.insert(member.place());
        self.finals.extend((member.status == Status::Final).then(|| member.place()));
        self.ranked.insert(member.rank());
        self.by_id.insert(member.id.clone(), member);
    }

    pub fn remove(&mut self, id: &str) {
        if let Some(member) = self.by_id.remove(id) {
            self.by_time.remove(&member.place());
            self.finals.remove(&member.place());
            self.ranked.remove(&member.rank());
        }
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = &String> {
        self.by_id.keys()
    }

    pub fn are_all_final(&self) -> bool {
        self.finals.len() == self.by_id.len()
    }

    /// The most confident of a scope's members that have one of the `statuses`. In a tie, the earliest.
    pub fn strongest(&self, scope: usize, statuses: &[Status]) -> Option<&Member> {
        let best = |status: &Status| {
            let from = (scope, *status, (Reverse(u64::MAX), (MINUS_INFINITY, String::new())));
            self.ranked.range(from..).next().filter(|it| (it.0, it.1) == (scope, *status)).map(|it| &it.2)
        };
        statuses.iter().filter_map(best).min().and_then(|(_, (_, id))| self.by_id.get(id))
    }

    /// The members that make the insight's evidence: the earliest ones and the `strongest`, sorted by time.
    pub fn listed<'a>(&'a self, strongest: &[Option<&'a Member>]) -> Vec<&'a Member> {
        let first = self.by_time.iter().take(LISTED).filter_map(|(_, id)| self.by_id.get(id));
        let mut listed: Vec<_> = first.chain(strongest.iter().flatten().copied()).collect();
        listed.sort_by_key(|member| (member.time, &member.id));
        listed.dedup_by_key(|member| &member.id);
        listed
    }

    /// Keeps an endless burst small: drops the final members that can never be listed, and returns their ids.
    pub fn fold(&mut self) -> Vec<String> {
        let is_strongest = |id: &String| self.strongest(self.by_id[id].scope, FINAL).is_some_and(|it| it.id == *id);
        let spare = self.finals.iter().skip(LISTED).map(|(_, id)| id).filter(|id| !is_strongest(id));
        let spare: Vec<_> = spare.cloned().collect();
        spare.iter().for_each(|id| self.remove(id));
        spare
    }
}

impl Serialize for Members {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.by_id.values())
    }
}

impl<'de> Deserialize<'de> for Members {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut members = Self::default();
        Vec::deserialize(deserializer)?.into_iter().for_each(|member| members.set(member));
        Ok(members)
    }
}
