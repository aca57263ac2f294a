//! The database's keys. They are part of the stored format.
//!
//! A key starts with its owner: `s` and a scope's name, or `i` and the name of a source whose ids it holds, then a zero
//! byte. A row goes on with 0 and its own key. A segment goes on with 1 and three big-endian numbers: its sequence
//! number, and its newest time and arrival. So rows come first, and segments come in the order of writing.

use corrflow_dataflows::runtime::Newest;

use crate::engine::Owner;
use crate::plan::Plan;

const ROW: u8 = 0;
const SEGMENT: u8 = 1;

pub(super) enum Key<'a> {
    Row(&'a [u8]),
    Segment(u64, Newest),
}

pub(super) fn scope_prefix(name: &str) -> Vec<u8> {
    [b"s", name.as_bytes(), b"\0"].concat()
}

pub(super) fn ids_prefix(name: &str) -> Vec<u8> {
    [b"i", name.as_bytes(), b"\0"].concat()
}

pub(super) fn prefix(plan: &Plan, owner: Owner) -> Vec<u8> {
    match owner {
        Owner::Scope(scope) => scope_prefix(&plan.scopes[scope].name),
        Owner::Source(source) => ids_prefix(&plan.sources[source].name),
    }
}

impl<'a> Key<'a> {
    pub fn write(&self, plan: &Plan, owner: Owner) -> Vec<u8> {
        let rest = match self {
            Self::Row(key) => [&[ROW], *key].concat(),
            Self::Segment(number, Newest { time, arrival }) => {
                [&[SEGMENT][..], &number.to_be_bytes(), &time.to_be_bytes(), &arrival.to_be_bytes()].concat()
            }
        };
        [prefix(plan, owner), rest].concat()
    }

    pub fn read(plan: &Plan, key: &'a [u8]) -> Option<(Owner, Self)> {
        let (owner, rest) = key.split_at(key.iter().position(|byte| *byte == 0)?);
        let owner = match owner.split_first()? {
            (b's', name) => Owner::Scope(plan.scopes.iter().position(|scope| scope.name.as_bytes() == name)?),
            (b'i', name) => Owner::Source(plan.sources.iter().position(|source| source.name.as_bytes() == name)?),
            _ => return None,
        };
        match rest[1..].split_first()? {
            (&ROW, key) => Some((owner, Self::Row(key))),
            (&SEGMENT, numbers) => {
                let (&[number, time, arrival], []) = numbers.as_chunks() else { return None };
                let newest = Newest { time: i64::from_be_bytes(time), arrival: i64::from_be_bytes(arrival) };
                Some((owner, Self::Segment(u64::from_be_bytes(number), newest)))
            }
            _ => None,
        }
    }
}
