//! One key's events, ten to a tick, and the pipeline that reads them.
//!
//! More events make more ticks, so work that is done again in every tick shows as quadratic.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::cases::{Case, Order};

/// 2026-03-02T00:00:00Z, where a day's window starts.
const START_MS: u64 = 1_772_409_600_000;
const STEP_MS: u64 = 10;
/// Events arrive this long after the first one's time, so that in no order is one from the future.
const DELAY_MS: u64 = 86_400_000;
const JUMBLED_RUN: u64 = 50;

impl Order {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sorted => "in order",
            Self::Jumbled => "jumbled",
            Self::Reversed => "reversed",
        }
    }

    /// The place in time order of the event that arrives as number `turn`.
    fn place(self, turn: u64, events: u64) -> u64 {
        let (sorted, run) = (events * 2 / 5, turn - turn % JUMBLED_RUN);
        match self {
            Self::Jumbled => (run + JUMBLED_RUN).min(events) - 1 - (turn - run),
            Self::Reversed if turn >= sorted => events - 1 - (turn - sorted),
            _ => turn,
        }
    }

    /// `max_skew` and `emit`. Early emission is the hardest, as each tick must bring every result up to date.
    fn settings(self) -> (&'static str, &'static str) {
        if self == Self::Reversed { ("unbounded", "on_close") } else { ("1s", "early") }
    }
}

/// Writes the events and their pipeline into `dir`, and gives the pipeline's path.
pub fn write(case: &Case, order: Order, events: u64, dir: &Path) -> io::Result<PathBuf> {
    let mut file = BufWriter::new(File::create(dir.join("events.jsonl"))?);
    // One event on the day before, as a baseline.
    writeln!(file, r#"{{"serial":0,"time":{},"arrival":{START_MS},"key":"hot","kind":"c","card":0}}"#, START_MS - 1)?;
    for turn in 0..events {
        let place = order.place(turn, events);
        let (time, arrival) = (START_MS + place * STEP_MS, START_MS + DELAY_MS + turn * STEP_MS);
        let (kind, card) = ((case.kinds)(place, events), fastrand::Rng::with_seed(!place).u8(..16));
        writeln!(
            file,
            r#"{{"serial":{place},"time":{time},"arrival":{arrival},"key":"hot","kind":"{kind}","card":{card}}}"#
        )?;
    }
    file.flush()?;

    let ((max_skew, emit), scope, pipeline) = (order.settings(), case.scope, dir.join("pipeline.toml"));
    let text = format!(
        r#"[sources.events]
path = "events.jsonl"
time = "time"
arrival = "arrival"
entities = {{ key = "key" }}
max_skew = "{max_skew}"

[scopes.hot]
entity = "key"
emit = "{emit}"{scope}
"#
    );
    fs::write(&pipeline, text).map(|()| pipeline)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_order_has_each_event_once() {
        for order in [Order::Sorted, Order::Jumbled, Order::Reversed] {
            let mut places: Vec<_> = (0..1010).map(|turn| order.place(turn, 1010)).collect();
            assert_eq!(places.is_sorted(), order == Order::Sorted);
            places.sort_unstable();
            assert!(places.into_iter().eq(0..1010), "{order:?}");
        }
    }
}
