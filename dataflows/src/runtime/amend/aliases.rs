//! The identifiers of one entity class, and the clusters that alias records have joined them into.
//!
//! Kinds of identifier are numbered in order of preference, and a cluster is named after its least identifier. So
//! the names do not depend on the order of the links, as long as none is refused. Every worker holds all of this.

use foldhash::HashMap;

use crate::event::{INFINITY, Key, push_text, split_text, texts};
use crate::runtime::state::{RECORD_OVERHEAD, RecordTimes, Store};

/// Appends one of a record's identifiers. They go in the order of their kinds, of which there are fewer than 128.
pub fn push_identifier(identifiers: &mut Vec<u8>, kind: u8, value: &str) {
    push_text(identifiers, &[&[kind], value.as_bytes()].concat());
}

/// The identifiers that [`push_identifier`] appended, each with its kind as its first byte.
pub(super) fn split_identifiers(identifiers: &[u8]) -> impl Iterator<Item = &str> {
    texts(identifiers).filter_map(|text| str::from_utf8(text).ok()).filter(|text| !text.is_empty())
}

/// How a record's entity was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResolvedBy {
    /// It names the entity by the first kind of identifier.
    Direct,
    /// The alias source with this number linked one of its identifiers.
    Alias(u8),
    /// Nothing is known of any of its identifiers.
    Unresolved,
}

/// A record's entity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resolved {
    /// Its key: an identifier of the first kind as it is, another as `KIND:VALUE`.
    pub key: Key,
    /// The kind of the record's identifier that decided.
    pub kind: u8,
    /// The rule that matched.
    pub basis: ResolvedBy,
}

struct Member {
    cluster: usize,
    rule: u8,
}

/// One class's clusters.
pub struct Aliases {
    kinds: Vec<String>,
    max_cluster: usize,
    members: HashMap<Key, Member>,
    /// Each is sorted, and is empty once it has been merged into another.
    clusters: Vec<Vec<Key>>,
    /// If this worker stores them: the links made since the last checkpoint, each a rule and two identifiers.
    unsaved: Option<Vec<u8>>,
    bytes: u64,
}

impl Aliases {
    /// Starts with no links. Every worker has the same ones, so `saves` is true on only one.
    pub fn new(kinds: Vec<String>, max_cluster: usize, saves: bool) -> Self {
        let (members, clusters) = Default::default();
        Self { kinds, max_cluster, members, clusters, unsaved: saves.then(Vec::new), bytes: 0 }
    }

    /// The logical size of the links, for the state budget.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The entity of a record with these identifiers, of which there must be one.
    pub fn resolve(&self, identifiers: &[u8]) -> Resolved {
        let known = |own: &str| match self.members.get(own) {
            Some(member) => {
                let name = &self.clusters[member.cluster][0];
                let is_direct = name == own && kind(own) == 0;
                Some((self.key(name), if is_direct { ResolvedBy::Direct } else { ResolvedBy::Alias(member.rule) }))
            }
            None => (kind(own) == 0).then(|| (self.key(own), ResolvedBy::Direct)),
        };
        let found = split_identifiers(identifiers).find_map(|own| Some((own, known(own)?)));
        let first = split_identifiers(identifiers).next().unwrap_or("\0");
        let (own, (key, basis)) = found.unwrap_or_else(|| (first, (self.key(first), ResolvedBy::Unresolved)));
        Resolved { key, kind: kind(own), basis }
    }

    fn key(&self, identifier: &str) -> Key {
        match kind(identifier) {
            0 => identifier[1..].into(),
            kind => [&self.kinds[usize::from(kind)], ":", &identifier[1..]].into_iter().collect(),
        }
    }

    /// Links a record's first identifier with each of its others, and adds to `changed` the identifiers whose entity
    /// has changed. Returns the key of each identifier that was refused because its cluster would grow too large.
    pub fn link(&mut self, rule: u8, identifiers: &[u8], changed: &mut Vec<Key>) -> Vec<Key> {
        let (mut others, mut refused) = (split_identifiers(identifiers), Vec::new());
        let Some(first) = others.next() else { return refused };
        for other in others {
            let clusters = [first, other].map(|identifier| self.members.get(identifier).map(|member| member.cluster));
            let size = |cluster: Option<usize>| cluster.map_or(1, |cluster| self.clusters[cluster].len());
            if clusters[0].is_some() && clusters[0] == clusters[1] {
                continue;
            } else if size(clusters[0]) + size(clusters[1]) > self.max_cluster {
                refused.push(self.key(other));
                continue;
            }
            self.join(rule, [first, other], changed);
            if let Some(unsaved) = &mut self.unsaved {
                unsaved.push(rule);
                [first, other].iter().for_each(|identifier| push_text(unsaved, identifier.as_bytes()));
            }
        }
        refused
    }

    fn join(&mut self, rule: u8, pair: [&str; 2], changed: &mut Vec<Key>) {
        let mut clusters = pair.map(|identifier| {
            let member = self.members.entry(identifier.into()).or_insert_with(|| {
                changed.push(identifier.into());
                self.bytes += RECORD_OVERHEAD + 2 * identifier.len() as u64;
                self.clusters.push(vec![identifier.into()]);
                Member { cluster: self.clusters.len() - 1, rule }
            });
            member.cluster
        });
        clusters.sort_by_key(|cluster| &self.clusters[*cluster][0]);
        let [kept, renamed] = clusters;
        let renamed = std::mem::take(&mut self.clusters[renamed]);
        for identifier in &renamed {
            self.members.entry(identifier.clone()).and_modify(|member| *member = Member { cluster: kept, rule });
        }
        changed.extend_from_slice(&renamed);
        self.clusters[kept].extend(renamed);
        self.clusters[kept].sort();
        self.clusters.pop_if(|last| last.is_empty());
    }

    /// Appends the new links. They never expire.
    pub fn save(&mut self, store: &mut dyn Store) {
        if let Some(links) = self.unsaved.as_mut().map(std::mem::take).filter(|links| !links.is_empty()) {
            store.append(RecordTimes { time: INFINITY, arrival: INFINITY }, links);
        }
    }

    /// Restores the links of a stored segment.
    pub fn restore(&mut self, mut segment: &[u8]) {
        while let Some((rule, rest)) = segment.split_first()
            && let Some((first, rest)) = split_text(rest)
            && let Some((other, rest)) = split_text(rest)
            && let (Ok(first), Ok(other)) = (str::from_utf8(first), str::from_utf8(other))
        {
            self.join(*rule, [first, other], &mut Vec::new());
            segment = rest;
        }
    }
}

fn kind(identifier: &str) -> u8 {
    identifier.as_bytes()[0]
}
