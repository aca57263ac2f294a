//! A pipeline in a folder of its own, on the broker that all tests share.
//!
//! Its name is also that of its scope and its domain, which keeps its topics apart from those of other tests. Only the
//! `dlq` topics are common to all, and their records name their pipeline.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use corrflow_test_broker::Broker;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process::Process;

/// The start of a minute, in Unix seconds.
const EPOCH: u64 = 1_700_000_040;

/// Every minute in which a customer pays is a correlation. Tests add keys below its headers.
const PIPELINE: &str = r#"
name = "NAME"

[kafka]
brokers = "BROKERS"
partitions = 2

[kafka.settings]
socket.connection.setup.timeout.ms = 120000
transaction.timeout.ms = 300000

[sources.cards]
topic = "raw.NAME.customer"
time = "at"
event_id = "id"
entities = { customer = "customer" }
max_skew = "0s"

[scopes.NAME]
entity = "customer"
window = { tumbling = "1m" }

[[scopes.NAME.events]]
role = "payment"
source = "cards"
where = "beat IS NULL"
fields = ["note"]
"#;

pub fn payment(id: &str, customer: &str, second: u64) -> String {
    json!({ "id": id, "customer": customer, "at": EPOCH + second }).to_string()
}

/// An event that no scope wants, which only moves its partition's watermark.
pub fn beat(partition: u32, second: u64) -> String {
    let id = format!("beat-{partition}-{second}");
    json!({ "id": id, "customer": "nobody", "at": EPOCH + second, "beat": true }).to_string()
}

/// `record` with one more field.
pub fn with(record: &str, field: &str, value: impl Into<Value>) -> String {
    let mut record: Value = serde_json::from_str(record).unwrap();
    record[field] = value.into();
    record.to_string()
}

/// A committed record.
#[derive(Clone, Debug, PartialEq)]
pub struct Written {
    pub partition: u32,
    pub key: Option<Vec<u8>>,
    pub value: Value,
}

pub struct Pipeline {
    pub name: String,
    pub broker: &'static Broker,
    folder: TempDir,
}

impl Pipeline {
    /// `None` if there is no broker to be had.
    pub fn new(name: &str) -> Option<Self> {
        let pipeline = Self { name: name.to_owned(), broker: Broker::shared()?, folder: TempDir::new().unwrap() };
        fs::write(pipeline.path("pipeline.toml"), pipeline.fill_in(PIPELINE)).unwrap();
        Some(pipeline)
    }

    /// One whose correlations show each event as soon as it is read, and that checkpoints only when it is stopped.
    pub fn eager(name: &str) -> Option<Self> {
        let pipeline = Self::new(name)?.add("[scopes.NAME]", "emit = \"early\"");
        Some(pipeline.add("name = \"NAME\"", "checkpoint_interval = \"1h\""))
    }

    pub fn replace(self, old: &str, new: &str) -> Self {
        let (text, old) = (fs::read_to_string(self.path("pipeline.toml")).unwrap(), self.fill_in(old));
        assert!(text.contains(&old), "no {old:?} in {text}");
        fs::write(self.path("pipeline.toml"), text.replacen(&old, &self.fill_in(new), 1)).unwrap();
        self
    }

    /// Adds lines to the pipeline, below the line `after`.
    pub fn add(self, after: &str, lines: &str) -> Self {
        self.replace(after, &format!("{after}\n{lines}"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `corrflow` with these words and the pipeline file.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_corrflow"));
        command.args(words.split_whitespace()).arg("pipeline.toml").current_dir(self.folder.path());
        command
    }

    pub fn spawn(&self, words: &str) -> Process {
        Process::spawn(&mut self.command(words))
    }

    pub fn run(&self, flags: &str) -> Process {
        self.spawn(&format!("run --workers 2 {flags}"))
    }

    #[track_caller]
    pub fn with_topics(self) -> Self {
        self.spawn("topics apply").exits(0);
        self
    }

    pub fn raw(&self) -> String {
        self.fill_in("raw.NAME.customer")
    }

    pub fn produce(&self, partition: u32, records: impl IntoIterator<Item = String>) {
        self.broker.produce(&self.raw(), partition, records);
    }

    /// Moves both partitions on.
    pub fn advance(&self, second: u64) {
        (0..2).for_each(|partition| self.produce(partition, [beat(partition, second)]));
    }

    /// The topic's committed records, but for those of other pipelines.
    pub fn read(&self, topic: &str) -> Vec<Written> {
        let records = self.broker.read_topic(&self.fill_in(topic)).into_iter().map(|record| Written {
            partition: record.partition,
            key: record.key,
            value: serde_json::from_slice(&record.value).unwrap(),
        });
        records.filter(|record| record.value.get("pipeline").is_none_or(|name| *name == self.name)).collect()
    }

    pub fn values(&self, topic: &str) -> Vec<Value> {
        self.read(topic).into_iter().map(|record| record.value).collect()
    }

    pub fn correlations(&self) -> Vec<Value> {
        self.values("correlation.NAME")
    }

    pub fn finals(&self) -> Vec<Value> {
        finals(self.correlations())
    }

    /// The entity of each version, sorted.
    pub fn entities(&self) -> Vec<String> {
        let mut entities: Vec<_> = self.correlations().iter().map(|it| it["entity"].as_str().unwrap().into()).collect();
        entities.sort();
        entities
    }

    fn fill_in(&self, text: &str) -> String {
        text.replace("NAME", &self.name).replace("BROKERS", self.broker.address())
    }
}

/// Each record as the values at these JSON pointers, sorted.
pub fn columns<'a>(records: impl IntoIterator<Item = &'a Value>, pointers: &[&str]) -> Vec<String> {
    let shown = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let tell = |record: &Value| {
        pointers.iter().map(|it| record.pointer(it).map_or("-".to_owned(), shown)).collect::<Vec<_>>().join(" ")
    };
    let mut columns: Vec<_> = records.into_iter().map(tell).collect();
    columns.sort();
    columns
}

/// The last version of each id, after checking that none before it is missing or repeated.
#[track_caller]
pub fn latest(versions: Vec<Value>) -> Vec<Value> {
    let mut latest = BTreeMap::<String, Value>::new();
    for version in versions {
        let before = latest.insert(version["id"].to_string(), version.clone());
        assert_eq!(version["version"], before.map_or(0, |it| it["version"].as_u64().unwrap()) + 1, "{version}");
    }
    latest.into_values().collect()
}

/// The final versions by entity and window, without what depends on how the ticks were cut.
pub fn finals(mut versions: Vec<Value>) -> Vec<Value> {
    versions.retain(|version| version["status"] == "final");
    for version in versions.iter_mut().filter_map(Value::as_object_mut) {
        version.retain(|field, _| !["version", "supersedes", "emitted_at"].contains(&field.as_str()));
    }
    versions.sort_by_key(|version| (version["entity"].to_string(), version["window"].to_string()));
    versions
}
