//! The counts of a plan's scopes. Only the scopes that have counted something take room or time, so the cost of a
//! round does not grow with the scopes that it leaves alone.

use std::ops::{Index, IndexMut};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize, Serializer};

use super::ScopeCounts;
use crate::plan::ScopeIndex;

const ABSENT: u32 = u32::MAX;

static NOTHING: LazyLock<ScopeCounts> = LazyLock::new(ScopeCounts::default);

/// Any scope can be indexed. It gets an entry when it is first indexed mutably.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Vec<(ScopeIndex, ScopeCounts)>")]
pub(crate) struct CountsByScope {
    entries: Vec<(ScopeIndex, ScopeCounts)>,
    /// Each scope's place in `entries`. The list ends with the last scope that has one.
    places: Vec<u32>,
}

impl CountsByScope {
    /// The scopes that have an entry, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (ScopeIndex, &ScopeCounts)> {
        self.entries.iter().map(|(scope, counts)| (*scope, counts))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (ScopeIndex, &mut ScopeCounts)> {
        self.entries.iter_mut().map(|(scope, counts)| (*scope, counts))
    }

    #[inline]
    fn place(&self, scope: ScopeIndex) -> usize {
        self.places.get(scope).copied().unwrap_or(ABSENT) as usize
    }

    #[cold]
    fn insert(&mut self, scope: ScopeIndex) -> &mut ScopeCounts {
        let place = self.entries.len();
        self.places.resize(self.places.len().max(scope + 1), ABSENT);
        self.places[scope] = place as u32;
        self.entries.push((scope, ScopeCounts::default()));
        &mut self.entries[place].1
    }
}

impl Index<ScopeIndex> for CountsByScope {
    type Output = ScopeCounts;

    fn index(&self, scope: ScopeIndex) -> &ScopeCounts {
        self.entries.get(self.place(scope)).map_or(&*NOTHING, |(_, counts)| counts)
    }
}

impl IndexMut<ScopeIndex> for CountsByScope {
    #[inline]
    fn index_mut(&mut self, scope: ScopeIndex) -> &mut ScopeCounts {
        let place = self.place(scope);
        if place < self.entries.len() { &mut self.entries[place].1 } else { self.insert(scope) }
    }
}

impl Serialize for CountsByScope {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.entries.serialize(serializer)
    }
}

impl From<Vec<(ScopeIndex, ScopeCounts)>> for CountsByScope {
    fn from(entries: Vec<(ScopeIndex, ScopeCounts)>) -> Self {
        let mut all = Self::default();
        entries.into_iter().for_each(|(scope, counts)| all[scope] = counts);
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_scopes_that_have_counted_are_kept_and_sent() {
        let mut counts = CountsByScope::default();
        [2999, 7, 2999].into_iter().for_each(|scope| counts[scope].admitted += 1);
        let received: CountsByScope = serde_json::from_slice(&serde_json::to_vec(&counts).unwrap()).unwrap();
        assert_eq!([0, 7, 2999, 5000].map(|scope| received[scope].admitted), [0, 1, 2, 0]);
        assert_eq!(received.iter().map(|(scope, _)| scope).collect::<Vec<_>>(), [2999, 7]);
    }
}
