//! A pipeline file after every check: names resolved to numbers, conditions compiled, modules configured.

use std::path::PathBuf;
use std::sync::Arc;

use corrflow_connectors::{Layout, TimeParser};
use corrflow_dataflows::condition::Condition;
use corrflow_dataflows::runtime::{Emit, Operator, Sides};
use corrflow_dataflows::{Column, Duration, Roles, Time, Windows};

use crate::governor::{Overload, Step};
use crate::input::Normalization;
use crate::insight::Insight;
use crate::pipeline::Patterns;

/// The slots, in a source's [`Layout`], of one field or of the parts of a composite one.
pub(crate) type Slots = Vec<usize>;

pub(crate) struct Plan {
    pub name: String,
    pub tick: Duration,
    pub checkpoint_interval: Option<Duration>,
    pub kafka: Option<Kafka>,
    /// Of all that output depends on, the tick aside.
    pub fingerprint: String,
    /// The end of the names of the outputs that are not a scope's.
    pub domain: String,
    /// Aliases come first, so that those of a tick are known to all its events.
    pub sources: Vec<Source>,
    /// A scope comes after those whose correlations it reads.
    pub scopes: Vec<Scope>,
    pub classes: Vec<Class>,
    pub insights: Vec<Insight>,
    pub overload: Overload,
    /// Only for `corrflow explain`.
    pub watch: Option<Arc<crate::engine::Watch>>,
}

/// What a pipeline is loaded for. It decides which of a source's `path`, `topic` and `canonical` is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Validate,
    Replay,
    /// A replay that only writes canonical events, of every source that has entities.
    Rebuild,
    /// A replay that reads each source's topic, if it has one.
    ReplayTopics,
    Run(Stage),
}

/// The part of a pipeline that one deployment runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Stage {
    /// Correlate straight from the sources, and write their canonical topics too
    All,
    /// Only write the canonical topics
    Ingest,
    /// Only correlate, reading the canonical topic of each source that has one
    Correlate,
}

#[derive(Clone)]
pub(crate) enum Setting {
    Plain(String),
    /// The name of an environment variable.
    Env(String),
}

pub(crate) struct Kafka {
    pub brokers: Setting,
    /// Of the topics that corrflow creates.
    pub partitions: u32,
    pub replication: Option<u16>,
    /// Of the canonical events, from 1.
    pub generation: u32,
    pub settings: Vec<(String, Setting)>,
}

/// Where a topic is first read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    Earliest,
    Latest,
    At(Time),
}

/// What a source's stored state depends on.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct SourceFingerprints {
    /// What its cursors point into.
    pub log: String,
    /// What its remembered ids mean.
    pub ids: String,
}

/// The events of a source on their way to or from `canonical.<domain>.<type>`.
pub(crate) struct Canonical {
    pub topic: String,
    /// Whether this run reads the topic in place of the source.
    pub is_read: bool,
    /// If this run writes the topic: each entity class and its key.
    pub written: Vec<(String, Subject)>,
}

/// An entity class whose keys are resolved from identifiers.
pub(crate) struct Class {
    pub name: String,
    pub fingerprint: String,
    /// In order of preference.
    pub kinds: Vec<(String, Normalization)>,
    /// Identifiers that name no one, each with its kind.
    pub ignored: Vec<(u8, String)>,
    pub max_cluster: usize,
    pub max_bytes: u64,
    /// The names of its alias sources.
    pub rules: Vec<String>,
}

/// How a record names what it is about.
#[derive(Clone)]
pub(crate) enum Subject {
    Key(Slots),
    /// By its Kafka key.
    Message,
    Identifiers(Identifiers),
}

#[derive(Clone)]
pub(crate) struct Identifiers {
    /// A position in [`Plan::classes`].
    pub class: usize,
    /// In the order of their kinds.
    pub fields: Vec<(u8, Slots)>,
    /// Whether a record that cannot be resolved is set aside.
    pub quarantines: bool,
}

/// What a source's records are.
#[derive(Clone)]
pub(crate) enum Content {
    Events,
    /// Changes to rows. Each replaces the event that has its id.
    Changes,
    /// The versions of the scope at this position. Each replaces the event that has its id.
    Correlations(usize),
    /// Updates of a reference table, for one scope.
    Table,
    /// Links between identifiers, and the source's number among its class's.
    Aliases(Identifiers, u8),
    /// Reports on insights, and how long after an insight's end they are taken.
    Feedback(Duration),
}

pub(crate) struct Source {
    pub name: String,
    pub content: Content,
    /// One partition each. None if this run reads a topic.
    pub files: Vec<PathBuf>,
    /// Where more files may appear.
    pub patterns: Patterns,
    /// The topic that this run reads, raw or canonical.
    pub topic: Option<String>,
    pub start: Start,
    pub canonical: Option<Canonical>,
    pub fingerprints: SourceFingerprints,
    /// Holds only the fields that the plan reads.
    pub layout: Layout,
    /// Empty for records that have no time.
    pub time: Slots,
    pub arrival: Option<Slots>,
    pub time_parser: TimeParser,
    pub event_id: Option<Slots>,
    /// `None` is `"unbounded"`.
    pub max_skew: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub max_future: Duration,
    pub dedup_window: Duration,
}

pub(crate) struct Scope {
    pub name: String,
    pub fingerprint: String,
    /// Its entity class.
    pub class: String,
    /// A configured module; `Arc::new(module)` converts to it.
    pub operator: Arc<dyn Operator>,
    pub allowed_lateness: Duration,
    pub emit: Emit,
    pub roles: Vec<Role>,
    /// One for each source, in the order in which the roles first name them; then one for each context.
    pub inputs: Vec<Input>,
    pub sides: Sides,
    pub max_broadcast_bytes: u64,
    pub priority: u32,
    pub state_budget: u64,
    /// The steps of overload that it is spared.
    pub never: Vec<Step>,
    /// How many scopes' correlations lie between it and the raw events.
    pub depth: u32,
}

pub(crate) struct Role {
    pub name: String,
    pub source: usize,
    /// The names in `fields`, and the columns that hold their JSON.
    pub fields: Vec<(String, Column)>,
}

/// How a scope reads the records of one source.
pub(crate) struct Input {
    pub source: usize,
    pub usage: Usage,
    /// Whether a record replaces the earlier one with its id.
    pub revises: bool,
    /// Of the canonical records that it takes, as there is one for each entity class.
    pub class: String,
    pub subject: Subject,
    /// The roles on this source, each with its `where`.
    pub conditions: Vec<(usize, Option<Condition>)>,
    /// The roles whose `where` reads context, in [`CONTEXT_SLOT`]. The entity's owner decides those.
    pub deferred: Vec<(usize, Condition)>,
    /// One for each of the scope's columns; `None` where no role on this source needs it.
    pub columns: Vec<Option<ColumnRead>>,
}

/// No record has this slot.
pub(crate) const CONTEXT_SLOT: usize = usize::MAX;

/// What a scope does with a source's records.
pub(crate) enum Usage {
    Events,
    Broadcast,
    /// They update its entity context or, if they go `everywhere`, a table. Those that are `removed` play no role.
    Rows {
        everywhere: bool,
        removed: Option<Condition>,
    },
}

impl Usage {
    pub fn is_everywhere(&self) -> bool {
        matches!(self, Self::Broadcast | Self::Rows { everywhere: true, .. })
    }

    pub fn is_rows(&self) -> bool {
        matches!(self, Self::Rows { .. })
    }
}

pub(crate) struct ColumnRead {
    /// Events that play none of these leave the column null.
    pub roles: Roles,
    pub value: ColumnValue,
}

pub(crate) enum ColumnValue {
    Text(Slots),
    Json(usize),
}

/// What the names of a generation's canonical topics and of its ingesting deployment end in.
pub(crate) fn generation_suffix(generation: u32) -> String {
    if generation > 1 { format!(".g{generation}") } else { String::new() }
}

impl Plan {
    pub fn generation(&self) -> u32 {
        self.kafka.as_ref().map_or(1, |kafka| kafka.generation)
    }

    /// What the ledger, the retry topic and the state folder of a deployment on Kafka are named after.
    pub fn deployment(&self, stage: Stage) -> String {
        match stage {
            Stage::All => self.name.clone(),
            Stage::Ingest => format!("{}.ingest{}", self.name, generation_suffix(self.generation())),
            Stage::Correlate => format!("{}.correlate", self.name),
        }
    }

    /// The default, on Kafka.
    pub fn state_folder(&self, stage: Stage) -> PathBuf {
        format!("corrflow-state/{}", self.deployment(stage)).into()
    }

    /// Each scope that reads `source`, and the source's place among that scope's inputs.
    pub fn readers(&self, source: usize) -> impl Iterator<Item = (usize, usize)> {
        let inputs =
            self.scopes.iter().enumerate().flat_map(|(scope, it)| (0..it.inputs.len()).map(move |at| (scope, at)));
        inputs.filter(move |(scope, input)| self.scopes[*scope].inputs[*input].source == source)
    }

    /// The scopes whose correlations `scope` reads.
    pub fn upstream<'a>(&'a self, scope: &'a Scope) -> impl Iterator<Item = usize> + 'a {
        scope.inputs.iter().filter_map(|input| match self.sources[input.source].content {
            Content::Correlations(upstream) => Some(upstream),
            _ => None,
        })
    }

    /// All sources that a scope's results depend on.
    pub fn feeding(&self, scope: &Scope) -> Vec<usize> {
        let is_alias = |source: &usize| match &self.sources[*source].content {
            Content::Aliases(identifiers, _) => self.classes[identifiers.class].name == scope.class,
            _ => false,
        };
        let mut sources: Vec<_> = self.upstream(scope).flat_map(|it| self.feeding(&self.scopes[it])).collect();
        sources.extend(scope.inputs.iter().map(|input| input.source).chain((0..self.sources.len()).filter(is_alias)));
        sources.sort_unstable();
        sources.dedup();
        sources
    }

    /// Whether, under overload, a source's records can be passed over unread: no one needs them all.
    pub fn can_skip(&self, source: usize) -> bool {
        let Source { topic, content, canonical, .. } = &self.sources[source];
        let is_spared = |(scope, input): (usize, usize)| {
            let scope = &self.scopes[scope];
            let gives_up = [Step::Suspend, Step::ShedInput].into_iter().any(|step| self.overload.touches(step, scope));
            !gives_up || scope.inputs[input].usage.is_rows()
        };
        topic.is_some()
            && matches!(content, Content::Events)
            && canonical.is_none()
            && !self.readers(source).any(is_spared)
    }

    /// The source of reports on insights, and how long after an insight's end they are taken.
    pub fn feedback(&self) -> Option<(usize, Duration)> {
        self.sources.iter().enumerate().find_map(|(index, source)| match source.content {
            Content::Feedback(retain) => Some((index, retain)),
            _ => None,
        })
    }
}

impl Scope {
    /// How long before its window the events can be that a correlation depends on.
    pub fn looks_back(&self) -> Duration {
        let declaration = self.operator.declaration();
        // An earlier event can open the same session, or a match that displaces this one.
        let is_chained = matches!(declaration.windows, Windows::Session(_)) || declaration.follows_pattern();
        let context = self.sides.lookups.iter().filter(|lookup| lookup.matches.is_none()).map(|lookup| lookup.ttl);
        context
            .chain([declaration.history, declaration.windows.width().filter(|_| is_chained)])
            .flatten()
            .max()
            .unwrap_or_default()
    }

    /// How long after an event the correlations can be due that it has a part in. A session can last longer.
    pub fn reach(&self) -> Duration {
        let width = self.operator.declaration().windows.width().unwrap_or_default();
        Duration::from_micros(width.micros() + self.looks_back().micros())
    }
}

impl Source {
    /// One that has nothing to read yet, whose records have no time, and that holds back no watermark.
    pub fn passive(name: String, layout: Layout) -> Option<Self> {
        Some(Self {
            name,
            content: Content::Events,
            files: Vec::new(),
            patterns: Patterns::default(),
            topic: None,
            start: Start::Earliest,
            canonical: None,
            fingerprints: SourceFingerprints::default(),
            layout,
            time: Vec::new(),
            arrival: None,
            time_parser: TimeParser::new("auto", jiff::tz::TimeZone::UTC).ok()?,
            event_id: None,
            max_skew: None,
            idle_timeout: Some(Duration::ZERO),
            max_future: Duration::MAX,
            dedup_window: Duration::ZERO,
        })
    }

    /// Whether its events, and its watermark, come from another deployment through a canonical topic.
    pub fn is_relayed(&self) -> bool {
        self.canonical.as_ref().is_some_and(|canonical| canonical.is_read)
    }

    /// The entity classes under which this run writes its events to a canonical topic.
    pub fn published(&self) -> &[(String, Subject)] {
        self.canonical.as_ref().map_or(&[], |canonical| &canonical.written)
    }

    pub fn deduplicates(&self) -> bool {
        self.event_id.is_some() && self.dedup_window > Duration::ZERO && !self.revises()
    }

    /// Whether a record replaces the earlier event with its id.
    pub fn revises(&self) -> bool {
        matches!(self.content, Content::Changes | Content::Correlations(_))
    }

    /// The names of some fields, for a message.
    pub fn describe(&self, slots: &[usize]) -> String {
        slots.iter().map(|slot| format!("`{}`", self.layout.fields[*slot])).collect::<Vec<_>>().join(" with ")
    }
}
