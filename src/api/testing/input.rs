//! A trial's pipeline and files, in the order of arrival that a seed gives.
//!
//! An event is delayed by at most `max_skew` + `allowed_lateness`. The watermark is at most the clock − `max_skew`, so
//! the event is not too late.

use std::path::Path;

use corrflow_connectors::{TimeParser, write_time};
use corrflow_dataflows::{Duration, Time};
use jiff::tz::TimeZone;
use toml::{Table, Value};

use super::SCOPE;

pub(super) const PIPELINE: &str = "pipeline.toml";
const ARRIVAL: &str = "trial_arrival";
const PARTITIONS: usize = 2;
/// The ticks from the first event to the last.
const TICKS: i64 = 200;

pub(super) struct Input<'a> {
    scope: Table,
    class: String,
    lateness: Duration,
    /// From the first event to the last, and at least a second.
    span: i64,
    sources: Vec<(&'a str, Vec<Record<'a>>)>,
}

struct Record<'a> {
    time: Time,
    /// Its text after the opening brace.
    members: &'a str,
}

impl<'a> Input<'a> {
    pub fn read(scope: &str, sources: &'a [(String, String)]) -> Result<Self, String> {
        let mut scope: Table = scope.parse().map_err(|cause| format!("the scope is not TOML: {cause}"))?;
        let class = scope.get("entity").and_then(Value::as_str).map(str::to_owned);
        let class = class.ok_or("the scope has no `entity`; write its keys without a [scopes.NAME] header")?;
        let sources = sources.iter().map(|(name, events)| Ok((name.as_str(), records(name, events)?)));
        let sources = sources.collect::<Result<Vec<_>, String>>()?;
        let times = || sources.iter().flat_map(|(_, records)| records).map(|record| record.time);
        let (first, last) = times().min().zip(times().max()).ok_or("the trial has no event; add some with `source`")?;
        let span = (last - first).max(Duration::from_secs(1).micros());
        let lateness = scope.entry("allowed_lateness").or_insert(duration(span));
        let lateness = lateness.clone().try_into().map_err(|cause| format!("`allowed_lateness`: {cause}"))?;
        Ok(Self { scope, class, lateness, span, sources })
    }

    pub fn write(&self, seed: u64, folder: &Path) -> Result<(), String> {
        let write = |name: &str, content: &[u8]| {
            std::fs::write(folder.join(name), content).map_err(|cause| format!("cannot write {name}: {cause}"))
        };
        let mut random = fastrand::Rng::with_seed(seed);
        // With no skew, every delay is lateness.
        let skew = [0, self.span / 10, self.span][(seed % 3) as usize];
        let most_delay = skew + self.lateness.micros().min(2 * self.span);
        let mut sources = Table::new();
        for (index, (name, records)) in self.sources.iter().enumerate() {
            let paths: Vec<_> = (0..PARTITIONS).map(|partition| format!("source-{index}-{partition}.jsonl")).collect();
            for (path, file) in paths.iter().zip(shuffled(records, most_delay, &mut random)) {
                write(path, &file)?;
            }
            let source = table([
                ("path", paths.into()),
                ("time", "time".into()),
                ("arrival", ARRIVAL.into()),
                ("entities", table([(self.class.as_str(), self.class.as_str().into())])),
                ("max_skew", duration(skew)),
            ]);
            if sources.insert((*name).to_owned(), source).is_some() {
                return Err(format!("the source `{name}` is given twice; join its events"));
            }
        }
        let mut scope = self.scope.clone();
        scope.entry("emit").or_insert(["early", "on_close"][(seed % 2) as usize].into());
        let scopes = table([(SCOPE, scope.into())]);
        let pipeline = table([("tick", duration(self.span / TICKS)), ("sources", sources.into()), ("scopes", scopes)]);
        write(PIPELINE, toml::to_string(&pipeline).map_err(|cause| cause.to_string())?.as_bytes())
    }
}

fn records<'a>(source: &str, events: &'a str) -> Result<Vec<Record<'a>>, String> {
    let parser = TimeParser::new("auto", TimeZone::UTC)?;
    let read = |line: &'a str| {
        let record: serde_json::Value = serde_json::from_str(line).ok()?;
        let time = record.get("time")?;
        let time = parser.parse(&time.as_str().map_or_else(|| time.to_string(), str::to_owned))?;
        Some(Record { time, members: line.strip_prefix('{')? })
    };
    let lines = events.lines().map(str::trim).enumerate().filter(|(_, line)| !line.is_empty());
    let unusable = |index| format!("line {} of the source `{source}` is not a JSON object with a `time`", index + 1);
    lines.map(|(index, line)| read(line).ok_or_else(|| unusable(index))).collect()
}

/// The files of one source. Half the events are on time, and move the watermark that makes the others late.
fn shuffled(records: &[Record<'_>], most_delay: i64, random: &mut fastrand::Rng) -> [Vec<u8>; PARTITIONS] {
    let mut delay = || if random.bool() { 0 } else { random.i64(0..=most_delay) };
    let mut arrivals: Vec<_> = records.iter().map(|record| (record.time + delay(), record.members)).collect();
    arrivals.sort();
    let mut files = <[Vec<u8>; PARTITIONS]>::default();
    for (arrival, members) in arrivals {
        let file = &mut files[random.usize(..PARTITIONS)];
        file.extend(format!("{{\"{ARRIVAL}\":\"").bytes());
        write_time(arrival, file);
        file.extend(format!("\",{members}\n").bytes());
    }
    files
}

fn duration(micros: i64) -> Value {
    Duration::from_micros(micros).to_string().into()
}

fn table<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::Table(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
}
