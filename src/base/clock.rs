//! The wall clock, and times as they are shown.

use std::fmt;
use std::time::SystemTime;

use corrflow_dataflows::Time;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(crate) fn now() -> Time {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as Time)
}

/// A finite time, written as RFC 3339.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Stamp(Timestamp);

impl Stamp {
    pub fn of(time: Time) -> Option<Self> {
        Timestamp::from_microsecond(time).ok().map(Self)
    }

    pub fn micros(self) -> Time {
        self.0.as_microsecond()
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl From<Stamp> for String {
    fn from(stamp: Stamp) -> Self {
        stamp.to_string()
    }
}

impl TryFrom<String> for Stamp {
    type Error = jiff::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}
