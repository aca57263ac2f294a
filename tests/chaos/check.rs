//! What a `read_committed` consumer must see once the input has ended, worked out from the raw topics.
//!
//! Timing decides which copy of an event comes first and which late events are too late, so those are read from the
//! output. A wrong claim shows all the same: an event that is not in `dlq.late` must be in the batch run's finals.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Debug};

use serde_json::Value;

use crate::harness::{Harness, SCOPES, canonical_topic};
use crate::input::{FAST, ON_TIME, PARTITIONS, SOURCES, raw_topic};
use crate::{batch, files};

const LOST: &str = "lost";
pub const DOUBLED: &str = "doubled";
const WRONG: &str = "wrong";
const VIOLATIONS_SHOWN: usize = 20;
const REASONS: [&str; 4] = ["malformed", "bad_time", "future_time", "missing_id"];

/// A raw record's source, partition and offset.
type Place = (&'static str, u64, u64);
type Records = BTreeMap<Place, Value>;

#[derive(Default)]
pub struct Verdict {
    pub counts: BTreeMap<&'static str, usize>,
    /// Each with its kind.
    pub violations: Vec<(&'static str, String)>,
}

pub fn all(harness: &Harness) -> Verdict {
    let mut verdict = Verdict::default();
    let mut raw = Records::new();
    for source in SOURCES {
        let records = harness.broker.read_topic(&raw_topic(source));
        raw.extend(records.iter().map(|it| ((source, it.partition.into(), it.offset), parse(&it.value))));
    }
    verdict.count("read", raw.len());
    let (bad, usable): (Records, Records) = raw.into_iter().partition(|(_, record)| REASONS.contains(&made(record)));
    let quarantined = read(harness, "dlq.ingest");
    verdict.count("in dlq.ingest", quarantined.len());
    verdict.same(
        "dlq.ingest",
        bad.iter().map(|(place, record)| (*place, made(record))),
        quarantined.iter().map(|record| (place(record), text(&record["reason"]))),
    );

    let events = verdict.canonical(harness, &usable);
    let (late, unresolved) = (read(harness, "dlq.late"), read(harness, "dlq.resolution"));
    verdict.count("in dlq.late", late.len());
    verdict.count("in dlq.resolution", unresolved.len());
    for scope in SCOPES {
        let places =
            |records: &[Value]| records.iter().filter(|it| it["scope"] == scope).map(place).collect::<Vec<_>>();
        let nameless = events.iter().filter(|(_, event)| event["customer"].is_null()).map(|(place, _)| *place);
        verdict.same(&format!("dlq.resolution for {scope}"), nameless, places(&unresolved));
        let admitted = verdict.admitted(scope, &events, places(&late));
        let finals = verdict.versions(scope, read(harness, &format!("correlation.{scope}")));
        let expected = batch::correlations(&harness.program, scope, &admitted);
        let equal = verdict.same(scope, expected.into_iter().map(content), finals.into_iter().map(content));
        verdict.count("finals equal to batch", equal);
    }
    verdict.visits(harness, &late);
    verdict.same("dlq.output", [], read(harness, "dlq.output").iter().map(Value::to_string));
    verdict.same("audit.chaos", [], read(harness, "audit.chaos").iter().map(Value::to_string));
    verdict
}

/// Kafka's own consumer must see the very correlations that librdkafka does. Gives their number.
pub fn with_java_consumer(harness: &Harness) -> usize {
    let records = SCOPES
        .iter()
        .chain([&files::SCOPE])
        .flat_map(|scope| harness.broker.read_topic(&format!("correlation.{scope}")));
    let mut expected: Vec<_> = records.map(|record| String::from_utf8(record.value).unwrap()).collect();
    let count = expected.len().to_string();
    let what = ["--include", r"correlation\..*", "--from-beginning", "--isolation-level", "read_committed"];
    let limits = ["--max-messages", &count, "--timeout-ms", "240000"];
    let output =
        harness.broker.run_tool("org.apache.kafka.tools.consumer.ConsoleConsumer", &[&what[..], &limits].concat(), "");
    let mut found: Vec<_> = output.lines().filter(|line| line.starts_with('{')).collect();
    expected.sort_unstable();
    found.sort_unstable();
    assert!(found == expected, "the Java consumer's {} records are not the {count} of librdkafka", found.len());
    found.len()
}

impl Verdict {
    fn count(&mut self, what: &'static str, count: usize) {
        *self.counts.entry(what).or_default() += count;
    }

    fn require(&mut self, holds: bool, kind: &'static str, what: impl FnOnce() -> String) {
        self.violations.extend((!holds).then(|| (kind, what())));
    }

    fn once_each<T: Ord + Debug>(&mut self, output: &str, found: impl IntoIterator<Item = T>) -> BTreeSet<T> {
        let mut seen = BTreeSet::new();
        self.violations.extend(
            found.into_iter().filter_map(|it| seen.replace(it)).map(|it| (DOUBLED, format!("{output}: {it:?}"))),
        );
        seen
    }

    /// `found` must hold each of `expected` once, and nothing else. Gives the number that they share.
    fn same<T: Ord + Debug>(
        &mut self,
        output: &str,
        expected: impl IntoIterator<Item = T>,
        found: impl IntoIterator<Item = T>,
    ) -> usize {
        let (expected, found) = (BTreeSet::from_iter(expected), self.once_each(output, found));
        self.violations.extend(expected.difference(&found).map(|it| (LOST, format!("{output}: {it:?}"))));
        self.violations.extend(found.difference(&expected).map(|it| (WRONG, format!("{output}: {it:?}"))));
        expected.intersection(&found).count()
    }

    /// Gives the records that passed deduplication. Every id must, and no record twice.
    fn canonical(&mut self, harness: &Harness, usable: &Records) -> Records {
        let mut published = Vec::new();
        for topic in SOURCES.map(canonical_topic) {
            let mut watermarks = vec![Vec::new(); PARTITIONS as usize];
            for record in harness.broker.read_topic(&topic) {
                match parse(&record.value) {
                    event if event["kind"] == "event" => published.push(event),
                    watermark => watermarks[record.partition as usize].push(watermark),
                }
            }
            // A watermark is written when it has changed, to all partitions at once.
            let all_differ = watermarks[0].windows(2).all(|pair| pair[0] != pair[1]);
            self.require(all_differ, DOUBLED, || format!("{topic}: a watermark"));
            self.require(watermarks.iter().all(|it| *it == watermarks[0]), LOST, || format!("{topic}: a watermark"));
        }
        for event in &published {
            self.require(usable.get(&place(event)) == Some(&event["data"]), WRONG, || format!("canonical: {event}"));
        }
        let places = self.once_each("canonical", published.iter().map(place));
        let events: Records = usable.clone().into_iter().filter(|(place, _)| places.contains(place)).collect();
        let ids = |records: &Records| records.values().map(|it| text(&it["id"]).to_owned()).collect::<BTreeSet<_>>();
        self.same("canonical", ids(usable), ids(&events));
        self.count("in canonical topics", published.len());
        self.count("duplicates dropped", usable.len() - events.len());
        events
    }

    /// An id may pass again once it is forgotten, but by then it is too late for every scope.
    fn admitted<'a>(&mut self, scope: &str, events: &'a Records, late: Vec<Place>) -> Vec<(&'a str, &'a Value)> {
        let late = self.once_each(&format!("dlq.late for {scope}"), late);
        for place in &late {
            // No silence lasts for `max_silence`, so no fault may make a punctual event late.
            let may_be_late = events.get(place).is_some_and(|event| ![ON_TIME, FAST].contains(&made(event)));
            self.require(may_be_late, WRONG, || format!("dlq.late for {scope}: {place:?}"));
        }
        // The records that end the input play no role. They stay, because the end of a file proves no absence.
        let is_admitted = |place, event: &Value| !late.contains(place) && !event["customer"].is_null();
        let admitted: Vec<_> =
            events.iter().filter(|(place, it)| is_admitted(*place, it)).map(|(place, it)| (place.0, it)).collect();
        self.once_each(&format!("admitted by {scope}"), admitted.iter().map(|(_, event)| text(&event["id"])));
        admitted
    }

    /// Each visit is final once, and saw a table no older than one that was in effect before it was written.
    fn visits(&mut self, harness: &Harness, late: &[Value]) {
        let (written, scope) = (harness.files.written(), files::SCOPE);
        let finals = self.versions(scope, read(harness, &format!("correlation.{scope}")));
        let serial = |visit: &Value| text(&visit["entity"]).parse::<usize>().unwrap();
        let equal = self.same(scope, 0..written.visits.len(), finals.iter().map(serial));
        for visit in &finals {
            self.require(visit["counts"]["visit"] == 1, DOUBLED, || format!("{scope}: {visit}"));
            let is_current = files::edition_of(visit).is_some_and(|it| written.visits.get(serial(visit)) <= Some(&it));
            self.require(is_current, WRONG, || format!("{scope}: {visit}"));
        }
        self.same("dlq.late", [], late.iter().filter(|it| it["scope"] == scope).map(Value::to_string));
        self.count("visits in rotated logs", equal);
        self.count("rotations", written.rotations);
    }

    /// Each id's versions must count up from 1 in the order read, and end on its only final or on a retraction.
    fn versions(&mut self, scope: &str, records: Vec<Value>) -> Vec<Value> {
        let mut latest = BTreeMap::<String, Value>::new();
        self.count("retractions", records.iter().filter(|record| record["status"] == "retracted").count());
        for record in records {
            let (id, version) = (text(&record["id"]).to_owned(), number(&record["version"]));
            let before = latest.get(&id).map_or(0, |before| number(&before["version"]));
            let what = || format!("{scope}: version {version} of {id} follows version {before}");
            self.require(version > before, DOUBLED, what);
            self.require(version <= before + 1, LOST, what);
            let supersedes = Value::from((version > 1).then(|| format!("{id}@{}", version - 1)));
            self.require(record["supersedes"] == supersedes, WRONG, || format!("{scope}: {record}"));
            let revises_final = version > before && latest.get(&id).is_some_and(|before| before["status"] == "final");
            self.require(!revises_final, WRONG, || format!("{scope}: {id} was revised after its final"));
            latest.insert(id, record);
        }
        for (id, last) in &latest {
            let is_settled = matches!(text(&last["status"]), "final" | "retracted");
            self.require(is_settled, LOST, || format!("{scope}: {id} ends on {}", last["status"]));
        }
        latest.into_values().filter(|last| last["status"] == "final").collect()
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.counts.iter().try_for_each(|(what, count)| writeln!(f, "{count:8}  {what}"))?;
        for kind in [LOST, DOUBLED, WRONG] {
            let violations = self.violations.iter().filter(|(own, _)| *own == kind);
            writeln!(f, "{:8}  {kind}", violations.clone().count())?;
            violations.take(VIOLATIONS_SHOWN).try_for_each(|(_, what)| writeln!(f, "{:10}{what}", ""))?;
        }
        Ok(())
    }
}

/// A correlation without what depends on when its events came.
fn content(mut correlation: Value) -> String {
    correlation
        .as_object_mut()
        .unwrap()
        .retain(|key, _| !matches!(key.as_str(), "version" | "supersedes" | "emitted_at"));
    correlation.to_string()
}

fn read(harness: &Harness, topic: &str) -> Vec<Value> {
    harness.broker.read_topic(topic).iter().map(|record| parse(&record.value)).collect()
}

fn parse(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap()
}

fn made(record: &Value) -> &str {
    record["made"].as_str().unwrap_or("malformed")
}

/// The raw record that an output record comes from.
fn place(record: &Value) -> Place {
    let source = SOURCES.into_iter().find(|source| record["source"] == *source).unwrap();
    (source, number(&record["partition"]), number(&record["offset"]))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is not a count"))
}
