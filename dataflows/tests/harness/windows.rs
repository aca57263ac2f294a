//! Random window settings, and their windows by the definition. It shares no arithmetic with the engine.

use std::collections::BTreeSet;

use corrflow_dataflows::{INFINITY, MINUS_INFINITY, Time};
use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Record, pick};

/// Zones, and a time shortly before their clocks change.
const CHANGES: [(&str, &str); 4] = [
    ("Europe/Paris", "2026-03-28T00:00Z"),
    ("America/New_York", "1968-10-26T00:00Z"),
    ("America/Sao_Paulo", "2017-10-14T00:00Z"),
    ("Australia/Lord_Howe", "2026-04-03T00:00Z"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Tumbling,
    Days,
    Sliding,
    Rolling,
    Session,
    Around,
    Global,
}

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Tumbling(Time),
    Days { zone: &'static str, origin: Time },
    Sliding { width: Time, every: Time },
    Rolling(Time),
    Session(Time),
    Around { before: Time, after: Time },
    Global,
}

impl Shape {
    /// Windows of a few microseconds, so that events often tie and fall on their edges.
    pub fn random(rng: &mut Rng, kind: Kind) -> Self {
        let width = pick(rng, &[1, 2, 3, 5, 8, 13, 30]);
        match kind {
            Kind::Tumbling => Self::Tumbling(width),
            Kind::Days => {
                let (zone, origin) = pick(rng, &CHANGES);
                Self::Days { zone, origin: origin.parse::<Timestamp>().unwrap().as_microsecond() }
            }
            Kind::Sliding => Self::Sliding { width: width + 1, every: rng.i64(1 + width / 8..=width) },
            Kind::Rolling => Self::Rolling(width),
            Kind::Session => Self::Session(width.min(10)),
            Kind::Around => Self::Around { before: pick(rng, &[0, width]), after: pick(rng, &[0, 1, 4, 9]) },
            Kind::Global => Self::Global,
        }
    }

    /// The step of a trace's times and durations.
    pub fn unit(self) -> Time {
        if matches!(self, Self::Days { .. }) { 3_600_000_000 } else { 1 }
    }

    /// Where a trace should start: at a change of clocks, or on either side of the epoch.
    pub fn origin(self, rng: &mut Rng) -> Time {
        match self {
            Self::Days { origin, .. } => origin,
            _ => pick(rng, &[-40, -40, 0, -30_000_000_000_000_007, 1_772_000_000_000_003]),
        }
    }

    /// The `window` key.
    pub fn setting(self) -> Value {
        let us = |micros: Time| format!("{micros}us");
        match self {
            Self::Tumbling(width) => json!({ "tumbling": us(width) }),
            Self::Days { zone, .. } => json!({ "tumbling": "1d", "zone": zone }),
            Self::Sliding { width, every } => json!({ "sliding": us(width), "every": us(every) }),
            Self::Rolling(width) => json!({ "rolling": us(width) }),
            Self::Session(gap) => json!({ "session": us(gap) }),
            Self::Around { before, after } => json!({ "before": us(before), "after": us(after) }),
            Self::Global => json!("global"),
        }
    }

    /// The windows that hold `time`, earliest first, if they do not depend on the events.
    fn grid(self, time: Time) -> Vec<(Time, Time)> {
        match self {
            Self::Tumbling(width) => Self::Sliding { width, every: width }.grid(time),
            Self::Sliding { width, every } => {
                let starts = (time - width + 1..=time).filter(|start| start % every == 0);
                starts.map(|start| (start, start + width)).collect()
            }
            Self::Days { zone, .. } => {
                let today = Timestamp::from_microsecond(time).unwrap().in_tz(zone).unwrap().date();
                let midnights = [today, today.tomorrow().unwrap()];
                vec![midnights.map(|date| date.in_tz(zone).unwrap().timestamp().as_microsecond()).into()]
            }
            Self::Global => vec![(MINUS_INFINITY, INFINITY)],
            Self::Rolling(_) | Self::Session(_) | Self::Around { .. } => Vec::new(),
        }
    }

    /// The end of the first result that an event at `time` can change.
    pub fn first_end(self, time: Time) -> Time {
        self.grid(time).first().map_or(time + 1, |(_, end)| *end)
    }

    /// The start and end of each window of one entity's sorted events.
    pub fn windows(self, events: &[&Record]) -> BTreeSet<(Time, Time)> {
        match self {
            Self::Session(gap) => {
                let sessions = events.chunk_by(|a, b| b.time() - a.time() < gap);
                sessions.map(|events| (events[0].time(), events[events.len() - 1].time() + gap)).collect()
            }
            Self::Around { before, after } => {
                let anchors = events.iter().filter(|event| event.roles.contains(0));
                anchors.map(|event| (event.time() - before, event.time() + after.max(1))).collect()
            }
            _ => {
                let times = events.chunk_by(|a, b| a.time() == b.time()).map(|tied| tied[0].time());
                times.flat_map(|time| self.grid(time)).collect()
            }
        }
    }
}
