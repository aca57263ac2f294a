//! The values that several outputs have in common: times, windows, statuses and ids.

use std::fmt;
use std::ops::Range;

use corrflow_connectors::write_time;
use corrflow_dataflows::runtime::Status;
use corrflow_dataflows::{INFINITY, MINUS_INFINITY, Offset, Time};
use jiff::civil::{DateTime, date};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::base::text::STATUS_NAMES;

/// What the id of a correlation or of an insight looks like.
pub(super) const ID_PATTERN: &str = "^[0-9a-f]{32}$";

/// A time in UTC, to the microsecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
pub(crate) struct Instant(
    #[schemars(with = "String", extend("format" = "date-time"))]
    #[schemars(pattern(r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,6})?Z$"))]
    pub Time,
);

impl Instant {
    /// `None` for the two infinities, which records write as null.
    pub fn finite(time: Time) -> Option<Self> {
        (!matches!(time, MINUS_INFINITY | INFINITY)).then_some(Self(time))
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        // A `jiff::Timestamp` ends a day before the last time that can be written.
        let since_epoch = text.strip_suffix('Z')?.parse::<DateTime>().ok()?.duration_since(date(1970, 1, 1).into());
        Some(Self(since_epoch.as_micros() as Time))
    }
}

impl fmt::Display for Instant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::with_capacity(32);
        write_time(self.0, &mut text);
        out.write_str(&String::from_utf8_lossy(&text))
    }
}

impl Serialize for Instant {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Instant {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(<&str>::deserialize(deserializer)?).ok_or_else(|| de::Error::custom("a time cannot be read"))
    }
}

/// Appends what `Instant::finite(time)` is serialized as, at less cost.
pub(super) fn write_instant(time: Time, out: &mut Vec<u8>) {
    if Instant::finite(time).is_none() {
        return out.extend_from_slice(b"null");
    }
    out.push(b'"');
    write_time(time, out);
    out.push(b'"');
}

/// Bytes that sort as the times do.
pub(crate) fn sortable(time: Time) -> [u8; 8] {
    (time ^ Time::MIN).to_be_bytes()
}

/// A stretch of event time. Both bounds are null for a global window.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Window {
    /// The first time in the window.
    pub start: Option<Instant>,
    /// The first time after it.
    pub end: Option<Instant>,
}

impl Window {
    pub fn new(start: Time, end: Time) -> Self {
        Self { start: Instant::finite(start), end: Instant::finite(end) }
    }

    pub fn range(self) -> Range<Time> {
        self.start.map_or(MINUS_INFINITY, |start| start.0)..self.end.map_or(INFINITY, |end| end.0)
    }
}

/// How far a version can be relied on.
// For `#[serde(with)]`. The serde form of `Status` itself is the one in checkpoints, which has capitals.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Status", rename_all = "snake_case")]
pub(crate) enum StatusName {
    /// The window is still open.
    Provisional,
    /// The window has closed, but a late event may still change the result.
    Confirmed,
    /// Nothing will change it.
    Final,
    /// It no longer holds. The other fields repeat the version before.
    Retracted,
}

pub(crate) fn status_name(status: Status) -> &'static str {
    STATUS_NAMES[status as usize]
}

/// The value of `supersedes` in a version with this number.
pub(crate) fn superseded(id: &str, version: u64) -> Option<String> {
    (version > 1).then(|| format!("{id}@{}", version - 1))
}

/// The id by which outputs name an event: its `event_id` if it has one, or else where it was read.
pub(crate) fn event_id(own: Option<&str>, partition: u32, offset: Offset) -> String {
    own.map_or_else(|| format!("{partition}:{offset}"), str::to_owned)
}
