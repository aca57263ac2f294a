//! The database's keys. They are part of the stored format.
//!
//! A key starts with its owner: a letter for its kind, its name, and a zero byte. A row goes on with 0 and its own key.
//! A segment goes on with 1 and three big-endian numbers: its sequence number, and its newest time and arrival. So rows
//! come first, segments come in the order of writing, and a class's aliases come before the events that they resolve.

use std::collections::HashMap;

use corrflow_dataflows::runtime::RecordTimes;

use crate::engine::StateOwner;
use crate::plan::Plan;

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
/// What a scope keeps in order to amend its events.
pub(super) const AMENDS: u8 = b'm';
pub(super) const INSIGHT: u8 = b'n';
pub(super) const SCOPE: u8 = b's';

pub(super) fn prefix_of(kind: u8, name: &str) -> Vec<u8> {
    [&[kind], name.as_bytes(), b"\0"].concat()
}

pub(super) fn prefix(plan: &Plan, owner: StateOwner) -> Vec<u8> {
    match owner {
        StateOwner::Scope(scope) => prefix_of(SCOPE, &plan.scopes[scope].name),
        StateOwner::Amends(scope) => prefix_of(AMENDS, &plan.scopes[scope].name),
        StateOwner::Source(source) => prefix_of(IDS, &plan.sources[source].name),
        StateOwner::Class(class) => prefix_of(CLASS, &plan.classes[class].name),
        StateOwner::Insight(insight) => prefix_of(INSIGHT, &plan.insights[insight].name),
        StateOwner::Feedback => prefix_of(FEEDBACK, ""),
    }
}

/// All that can own state under this plan, each with the start of its keys.
pub(super) fn owners(plan: &Plan) -> HashMap<Vec<u8>, StateOwner> {
    let scopes = (0..plan.scopes.len()).flat_map(|scope| [StateOwner::Scope(scope), StateOwner::Amends(scope)]);
    let inputs = (0..plan.sources.len()).map(StateOwner::Source).chain((0..plan.classes.len()).map(StateOwner::Class));
    let insights =
        (0..plan.insights.len()).map(StateOwner::Insight).chain(plan.feedback().map(|_| StateOwner::Feedback));
    scopes.chain(inputs).chain(insights).map(|owner| (prefix(plan, owner), owner)).collect()
}

impl<'a> Key<'a> {
    pub fn write(&self, plan: &Plan, owner: StateOwner) -> Vec<u8> {
        let rest = match self {
            Self::Row(key) => [&[ROW], *key].concat(),
            Self::Segment(number, RecordTimes { time, arrival }) => {
                [&[SEGMENT][..], &number.to_be_bytes(), &time.to_be_bytes(), &arrival.to_be_bytes()].concat()
            }
        };
        [prefix(plan, owner), rest].concat()
    }

    pub fn read(owners: &HashMap<Vec<u8>, StateOwner>, key: &'a [u8]) -> Option<(StateOwner, Self)> {
        let (prefix, rest) = key.split_at(key.iter().position(|byte| *byte == 0)? + 1);
        let owner = *owners.get(prefix)?;
        match rest.split_first()? {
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
