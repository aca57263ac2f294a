//! A run's output as a user reads it, in a form that the engine and the naive evaluation can both give.

use corrflow_dataflows::runtime::Status;
use corrflow_dataflows::{Identity, Position, Tick, Time};

use super::Record;

/// The field that every role's evidence shows.
pub const SHOWN: &str = "card";

/// One item of evidence.
#[derive(Clone, Debug, PartialEq)]
pub struct Cited {
    role: usize,
    id: String,
    time: Time,
    shown: Option<String>,
}

impl Cited {
    pub fn new(role: usize, position: Position, id: Option<&str>, shown: Option<&str>) -> Self {
        let id = id.map_or_else(|| format!("{}:{}", position.partition, position.offset), str::to_owned);
        Self { role, id, time: position.time, shown: shown.map(str::to_owned) }
    }

    pub fn of(role: usize, record: &Record) -> Self {
        Self::new(role, record.position, record.id.as_deref(), record.field(SHOWN))
    }
}

/// The content of a correlation.
#[derive(Clone, Debug, PartialEq)]
pub struct Said {
    pub end: Time,
    pub confidence: f64,
    pub counts: Vec<Option<u64>>,
    pub values: Vec<Option<f64>>,
    pub evidence: Vec<Cited>,
    pub has_gap: bool,
}

/// One version.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub tick: Tick,
    pub identity: Identity,
    pub number: u64,
    pub status: Status,
    pub replaced_by: Option<Identity>,
    pub said: Said,
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// By tick and identity.
    pub lines: Vec<Line>,
    /// What the readers of a rolling window get, in the same order.
    pub onsets: Vec<Line>,
    pub undecided: u64,
}

impl Outcome {
    /// Fails at the first version that differs.
    #[track_caller]
    pub fn assert_is(&self, expected: &Self, case: &dyn std::fmt::Debug) {
        for index in 0..self.lines.len().max(expected.lines.len()) {
            assert_eq!(self.lines.get(index), expected.lines.get(index), "version {index} of {case:?}");
        }
        assert_eq!(self.undecided, expected.undecided, "undecided of {case:?}");
    }
}
