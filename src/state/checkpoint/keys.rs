//! The database's keys. They are part of the stored format.
//!
//! A key starts with its owner: a letter for its kind, its name, and a zero byte. A row goes on with 0 and its own key.
//! A segment goes on with 1 and three big-endian numbers: its sequence number, and its newest time and arrival. So rows
//! come first, segments come in the order of writing, and aliases and shared tables come before the events that need
//! them. A pool's events come before the state of its scopes, which may withdraw some.

use corrflow_dataflows::runtime::RecordTimes;

use crate::engine::StateOwner;
use crate::plan::ScopeId;

const ROW: u8 = 0;
const SEGMENT: u8 = 1;

pub(super) enum Key<'a> {
    Row(&'a [u8]),
    Segment(u64, RecordTimes),
}

pub(super) const CLASS: u8 = b'e';
pub(super) const FEEDBACK: u8 = b'f';
/// The event ids of a source.
pub(super) const IDS: u8 = b'i';
/// The rows of a shared table.
pub(super) const TABLE: u8 = b'l';
/// What a scope keeps in order to amend its events.
pub(super) const AMENDS: u8 = b'm';
pub(super) const INSIGHT: u8 = b'n';
/// The events of a pool, by the number of their layout.
pub(super) const LAYOUT: u8 = b'p';
pub(super) const SCOPE: u8 = b's';
pub(super) const KINDS: [u8; 8] = [CLASS, FEEDBACK, IDS, TABLE, AMENDS, INSIGHT, LAYOUT, SCOPE];

pub(super) fn prefix_of(kind: u8, name: &str) -> Vec<u8> {
    [&[kind], name.as_bytes(), b"\0"].concat()
}

fn prefix(owner: &StateOwner) -> Vec<u8> {
    match owner {
        StateOwner::Scope(id) => prefix_of(SCOPE, id.name()),
        StateOwner::Amendables(id) => prefix_of(AMENDS, id.name()),
        StateOwner::Source(name) => prefix_of(IDS, name),
        StateOwner::Class(name) => prefix_of(CLASS, name),
        StateOwner::Table(name) => prefix_of(TABLE, name),
        StateOwner::Insight(name) => prefix_of(INSIGHT, name),
        StateOwner::Feedback => prefix_of(FEEDBACK, ""),
        StateOwner::Layout(number) => prefix_of(LAYOUT, &number.to_string()),
    }
}

fn owner(kind: u8, name: &str) -> Option<StateOwner> {
    Some(match kind {
        SCOPE => StateOwner::Scope(ScopeId::new(name)),
        AMENDS => StateOwner::Amendables(ScopeId::new(name)),
        IDS => StateOwner::Source(name.into()),
        CLASS => StateOwner::Class(name.into()),
        TABLE => StateOwner::Table(name.into()),
        INSIGHT => StateOwner::Insight(name.into()),
        FEEDBACK => StateOwner::Feedback,
        LAYOUT => StateOwner::Layout(name.parse().ok()?),
        _ => return None,
    })
}

impl<'a> Key<'a> {
    pub fn write(&self, owner: &StateOwner) -> Vec<u8> {
        let rest = match self {
            Self::Row(key) => [&[ROW], *key].concat(),
            Self::Segment(number, RecordTimes { time, arrival }) => {
                [&[SEGMENT][..], &number.to_be_bytes(), &time.to_be_bytes(), &arrival.to_be_bytes()].concat()
            }
        };
        [prefix(owner), rest].concat()
    }

    pub fn read(key: &'a [u8]) -> Option<(StateOwner, Self)> {
        let (kind, rest) = key.split_first()?;
        let (name, rest) = rest.split_at(rest.iter().position(|byte| *byte == 0)?);
        let owner = owner(*kind, str::from_utf8(name).ok()?)?;
        match rest[1..].split_first()? {
            (&ROW, key) => Some((owner, Self::Row(key))),
            (&SEGMENT, numbers) => {
                let (&[number, time, arrival], []) = numbers.as_chunks() else { return None };
                let newest = RecordTimes { time: i64::from_be_bytes(time), arrival: i64::from_be_bytes(arrival) };
                Some((owner, Self::Segment(u64::from_be_bytes(number), newest)))
            }
            _ => None,
        }
    }
}
