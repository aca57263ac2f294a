//! Which topics to create, with what retention, and how that is shown. Nothing here talks to a broker.

use std::collections::BTreeMap;
use std::fmt;

use super::KafkaError;
use super::metadata::check_topic_name;

const DAY_MS: u64 = 86_400_000;

/// A topic that should exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicSpec {
    /// The topic's name.
    pub name: String,
    /// The number of partitions.
    pub partitions: u32,
    /// The number of replicas, or the broker's default.
    pub replication: Option<u16>,
    /// How long records are kept.
    pub retention: Retention,
}

/// How long a topic keeps its records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    /// This many days, on the broker's disks.
    Days(u32),
    /// Longer in remote storage than on the broker's disks. Without tiered storage, only `local_days` are kept.
    Tiered {
        /// Days on the broker's disks.
        local_days: u32,
        /// Days in all.
        total_days: u32,
    },
    /// Until they are deleted explicitly.
    Forever,
    /// For ever, though a compacted topic will do.
    Table,
}

impl Retention {
    /// The topic settings that give this retention.
    fn config(self) -> Vec<(&'static str, String)> {
        let millis = |days| (u64::from(days) * DAY_MS).to_string();
        // Compaction or a size limit inherited from the broker would remove records that recovery reads again.
        let mut config = vec![("cleanup.policy", "delete".to_owned()), ("retention.bytes", "-1".to_owned())];
        match self {
            Self::Days(days) => config.push(("retention.ms", millis(days))),
            Self::Forever | Self::Table => config.push(("retention.ms", "-1".to_owned())),
            Self::Tiered { local_days, total_days } => config.extend([
                ("retention.ms", millis(total_days)),
                ("remote.storage.enable", "true".to_owned()),
                ("local.retention.ms", millis(local_days)),
            ]),
        }
        config
    }
}

impl fmt::Display for Retention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Days(1) => f.write_str("1 day"),
            Self::Days(days) => write!(f, "{days} days"),
            Self::Tiered { local_days, total_days } => {
                write!(f, "{} local, {total_days} in all", Self::Days(local_days))
            }
            Self::Forever | Self::Table => f.write_str("forever"),
        }
    }
}

/// Whether the broker has tiered storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tiering {
    Present,
    Absent,
    Unknown,
}

/// A topic as the broker has it.
pub(super) struct Existing {
    pub partitions: u32,
    pub replication: usize,
    pub config: BTreeMap<String, String>,
}

/// The wanted topics, compared with those that exist. It displays as a table.
#[derive(Clone, Debug)]
pub struct TopicPlan {
    tiering: Tiering,
    entries: Vec<PlannedTopic>,
}

#[derive(Clone, Debug)]
struct PlannedTopic {
    /// With the retention that this broker can give.
    spec: TopicSpec,
    fell_back: bool,
    /// `None` if the topic is missing.
    differences: Option<Vec<String>>,
}

impl TopicPlan {
    /// Whether every topic exists, be it with other settings than those wanted.
    pub fn is_done(&self) -> bool {
        self.missing().next().is_none()
    }

    pub(super) fn new(tiering: Tiering) -> Self {
        Self { tiering, entries: Vec::new() }
    }

    pub(super) fn add(&mut self, mut spec: TopicSpec, existing: Option<&Existing>) {
        let wanted = spec.retention;
        // Leaving out only the tiering flag would keep all `total_days` on the broker's disks.
        if let Retention::Tiered { local_days, .. } = wanted
            && self.tiering != Tiering::Present
        {
            spec.retention = Retention::Days(local_days);
        }
        let differences = existing.map(|existing| differences(&spec, existing));
        self.entries.push(PlannedTopic { fell_back: spec.retention != wanted, spec, differences });
    }

    /// The topics to create, each with its settings.
    pub(super) fn missing(&self) -> impl Iterator<Item = (&TopicSpec, Vec<(&'static str, String)>)> {
        self.entries.iter().filter(|entry| entry.differences.is_none()).map(|entry| {
            let mut config = entry.spec.retention.config();
            // Only closed segments are uploaded or deleted, and by default one stays open for a week.
            config.push(("segment.ms", (DAY_MS / 4).to_string()));
            (&entry.spec, config)
        })
    }
}

impl fmt::Display for TopicPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = vec![["topic", "partitions", "replicas", "retention", "state"].map(str::to_owned)];
        rows.extend(self.entries.iter().map(PlannedTopic::cells));
        let [a, b, c, d] = [0, 1, 2, 3].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
        for [topic, partitions, replicas, retention, state] in &rows {
            writeln!(f, "{topic:a$}  {partitions:>b$}  {replicas:>c$}  {retention:d$}  {state}")?;
        }
        f.write_str(match self.tiering {
            Tiering::Present => "\nThe broker has tiered storage.",
            Tiering::Absent => "\nThe broker has no tiered storage.",
            Tiering::Unknown => "\nThis user may not read the broker's settings, so tiered storage is taken to be off.",
        })?;
        if self.entries.iter().any(|entry| entry.fell_back) {
            f.write_str("\nTopics marked * were meant to be tiered, and keep only their local days instead.")?;
        }
        if self.entries.iter().any(|entry| entry.differences.as_ref().is_some_and(|found| !found.is_empty())) {
            f.write_str("\nExisting topics are never altered. Change them with Kafka's own tools if you want to.")?;
        }
        Ok(())
    }
}

impl PlannedTopic {
    fn cells(&self) -> [String; 5] {
        let TopicSpec { name, partitions, replication, retention } = &self.spec;
        let replicas = replication.map_or("default".to_owned(), |replicas| replicas.to_string());
        let retention = format!("{retention}{}", if self.fell_back { " *" } else { "" });
        let state = match &self.differences {
            None => "create".to_owned(),
            Some(found) if found.is_empty() => "exists".to_owned(),
            Some(found) => format!("exists but differs: {}", found.join("; ")),
        };
        [name.clone(), partitions.to_string(), replicas, retention, state]
    }
}

fn differences(spec: &TopicSpec, existing: &Existing) -> Vec<String> {
    let mut found = Vec::new();
    let mut compare = |what: &str, actual: &str, wanted: &str| {
        if actual != wanted {
            found.push(format!("{what} is {actual}, not {wanted}"));
        }
    };
    compare("the partition count", &existing.partitions.to_string(), &spec.partitions.to_string());
    if let Some(replication) = spec.replication {
        compare("the replica count", &existing.replication.to_string(), &replication.to_string());
    }
    let is_compacted = existing.config.get("cleanup.policy").is_some_and(|policy| policy == "compact");
    if spec.retention == Retention::Table && is_compacted {
        return found;
    }
    for (name, wanted) in spec.retention.config() {
        compare(name, existing.config.get(name).map_or("unset", String::as_str), &wanted);
    }
    found
}

/// The specifications, checked and without repeats.
pub(super) fn distinct_specs(wanted: &[TopicSpec]) -> Result<Vec<&TopicSpec>, KafkaError> {
    let mut distinct: Vec<&TopicSpec> = Vec::new();
    for spec in wanted {
        check_topic_name(&spec.name)?;
        let problem = match (spec.retention, distinct.iter().find(|earlier| earlier.name == spec.name)) {
            (_, Some(&earlier)) if earlier == spec => continue,
            (_, Some(_)) => "is wanted twice, with different settings",
            // The limits are librdkafka's.
            _ if !(1..=100_000).contains(&spec.partitions) => "must have 1 to 100000 partitions",
            _ if spec.replication.is_some_and(|n| !(1..=10_000).contains(&n)) => "must have 1 to 10000 replicas",
            (Retention::Days(0) | Retention::Tiered { local_days: 0, .. }, _) => {
                "must keep its records for a day or more"
            }
            (Retention::Tiered { local_days, total_days }, _) if local_days > total_days => {
                "cannot keep more days locally than in all"
            }
            _ => {
                distinct.push(spec);
                continue;
            }
        };
        return Err(KafkaError::InvalidTopic { topic: spec.name.clone(), problem: problem.to_owned() });
    }
    Ok(distinct)
}
