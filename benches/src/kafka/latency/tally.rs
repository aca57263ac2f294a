//! Turns correlations, and the times at which they came, into latencies.

use std::fmt;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hdrhistogram::Histogram;
use jiff::Timestamp;
use serde::Deserialize;

use super::MAX_SKEW_MS;
use super::closing::Closings;
use super::schedule::Schedule;
use crate::generator::{Event, PARTITIONS};
use crate::report::grouped;

#[derive(Deserialize)]
struct Correlation<'a> {
    version: u64,
    #[serde(borrow)]
    window: Window<'a>,
    emitted_at: &'a str,
    evidence: Vec<Citation<'a>>,
}

#[derive(Deserialize)]
struct Window<'a> {
    end: &'a str,
}

#[derive(Deserialize)]
struct Citation<'a> {
    id: &'a str,
}

/// How far a partition of the output has come. It is in order of ticks, but not of window ends within a tick.
#[derive(PartialEq)]
enum Progress {
    Measuring,
    /// The tick with this `emitted_at` has gone past the measured records.
    LastTick(String),
    Complete,
}

/// The latencies of the first versions that a range of records brought about.
pub struct Tally<'a> {
    /// Timed from the record that closed the window.
    pub on_close: Latencies,
    /// The part of that before the engine cut the tick, by its own `emitted_at`. It only helps to find a delay.
    pub until_tick: Latencies,
    /// Those that cite a record sent after that one. They may not have existed before it, so they are timed from it.
    pub by_straggler: Latencies,
    schedule: &'a Schedule,
    measured: Range<u64>,
    events: Box<dyn Iterator<Item = Event> + 'a>,
    closings: Closings,
    progress: [Progress; PARTITIONS],
}

impl<'a> Tally<'a> {
    /// `measured` holds numbers of records.
    pub fn new(schedule: &'a Schedule, measured: Range<u64>) -> Self {
        Self {
            on_close: Latencies::new(),
            until_tick: Latencies::new(),
            by_straggler: Latencies::new(),
            schedule,
            measured,
            events: Box::new(schedule.events()),
            closings: Closings::new(MAX_SKEW_MS),
            progress: [const { Progress::Measuring }; PARTITIONS],
        }
    }

    /// When the measured records end.
    pub fn end(&self) -> Instant {
        self.schedule.due(self.measured.end)
    }

    /// Whether no measured correlation can be on its way. To stop at a set time would leave out the slowest.
    pub fn is_complete(&self) -> bool {
        self.progress.iter().all(|progress| *progress == Progress::Complete)
    }

    /// Takes a record of the output.
    pub fn note(&mut self, partition: usize, json: &[u8], received: Instant) -> Result<()> {
        self.time(partition, json, received)
            .with_context(|| format!("cannot time the correlation {}", String::from_utf8_lossy(json)))
    }

    fn time(&mut self, partition: usize, json: &[u8], received: Instant) -> Result<()> {
        let correlation: Correlation = serde_json::from_slice(json)?;
        if matches!(&self.progress[partition], Progress::LastTick(tick) if tick != correlation.emitted_at) {
            self.progress[partition] = Progress::Complete;
        }
        if correlation.version != 1 {
            return Ok(());
        }
        let unseen = self.schedule.due_by(received).saturating_sub(self.closings.records());
        for event in self.events.by_ref().take(unseen as usize) {
            self.closings.push(event.partition(), event.time_ms());
        }
        let end_ms = unix_ms(correlation.window.end)?;
        let closing = self.closings.closing_record(end_ms).context("it came before its window closed")?;
        let mut cause = closing;
        for citation in &correlation.evidence {
            cause = cause.max(Event::number_of(citation.id).context("it cites an event that was not sent")?);
        }
        if self.measured.contains(&cause) {
            let latencies = if cause == closing { &mut self.on_close } else { &mut self.by_straggler };
            latencies.record(received - self.schedule.due(cause))?;
            if cause == closing {
                let waited_ms = unix_ms(correlation.emitted_at)?.saturating_sub(self.schedule.due_unix_ms(cause));
                self.until_tick.record(Duration::from_millis(waited_ms))?;
            }
        } else if cause >= self.measured.end && self.progress[partition] == Progress::Measuring {
            self.progress[partition] = Progress::LastTick(correlation.emitted_at.to_owned());
        }
        Ok(())
    }
}

fn unix_ms(time: &str) -> Result<u64> {
    Ok(time.parse::<Timestamp>()?.as_millisecond().try_into()?)
}

/// A histogram in microseconds, which displays as its summary.
pub struct Latencies(Histogram<u64>);

impl Latencies {
    fn new() -> Self {
        Self(Histogram::new(3).expect("three digits are within the limit"))
    }

    fn record(&mut self, latency: Duration) -> Result<()> {
        Ok(self.0.record(latency.as_micros().try_into()?)?)
    }

    /// How many were recorded.
    pub fn count(&self) -> u64 {
        self.0.len()
    }

    /// The latency that this share of correlations kept to.
    pub fn quantile_ms(&self, quantile: f64) -> f64 {
        self.0.value_at_quantile(quantile) as f64 / 1e3
    }
}

impl fmt::Display for Latencies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, quantile) in [("p50", 0.5), ("p99", 0.99), ("p99.9", 0.999), ("max", 1.0)] {
            write!(f, "{name} {:.0} ms, ", self.quantile_ms(quantile))?;
        }
        write!(f, "{} correlations", grouped(self.0.len()))
    }
}
