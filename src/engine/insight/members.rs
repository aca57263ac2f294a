//! The correlations of one burst, indexed so that a new version costs a logarithm however many are open.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use corrflow_dataflows::runtime::Status;
use corrflow_dataflows::{MINUS_INFINITY, Time};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// How many correlations an insight lists, besides each scope's strongest.
const LISTED: usize = 20;

pub(super) const STANDING: &[Status] = &[Status::Provisional, Status::Confirmed, Status::Final];
pub(super) const FIRM: &[Status] = &[Status::Confirmed, Status::Final];
pub(super) const FINAL: &[Status] = &[Status::Final];

/// A correlation that stands. It is stored in checkpoints.
#[derive(Serialize, Deserialize)]
pub(super) struct Member {
    pub id: String,
    /// A position among the insight's scopes.
    pub scope: usize,
    pub time: Time,
    pub status: Status,
    pub confidence: f64,
    /// Its JSON, as text: parsing would round numbers, and fail on some that producers write.
    pub record: String,
}

type Place = (Time, String);
/// A confidence is not negative, so its bits are in its order.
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

    /// The most confident of a scope's members that have one of the `statuses`; of equals, the first.
    pub fn strongest(&self, scope: usize, statuses: &[Status]) -> Option<&Member> {
        let best = |status: &Status| {
            let from = (scope, *status, (Reverse(u64::MAX), (MINUS_INFINITY, String::new())));
            self.ranked.range(from..).next().filter(|it| (it.0, it.1) == (scope, *status)).map(|it| &it.2)
        };
        statuses.iter().filter_map(best).min().and_then(|(_, (_, id))| self.by_id.get(id))
    }

    /// The first few and the `strongest`, by time.
    pub fn listed<'a>(&'a self, strongest: &[Option<&'a Member>]) -> Vec<&'a Member> {
        let first = self.by_time.iter().take(LISTED).filter_map(|(_, id)| self.by_id.get(id));
        let mut listed: Vec<_> = first.chain(strongest.iter().flatten().copied()).collect();
        listed.sort_by_key(|member| (member.time, &member.id));
        listed.dedup_by_key(|member| &member.id);
        listed
    }

    /// Keeps an endless burst small: drops the final members that can never be listed, and gives their ids.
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
