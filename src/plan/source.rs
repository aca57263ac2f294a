//! Where records come from, and how their times and ids are read.

use std::path::PathBuf;

use corrflow_connectors::{Layout, TimeParser};
use corrflow_dataflows::runtime::Idleness;
use corrflow_dataflows::{Duration, Offset, Time};

use super::{CorrelationField, Identifiers, Slots, Subject, TableUse};
use crate::base::paths::Patterns;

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
    /// Identifies what it reads. If this changes, stored positions mean nothing and it is read from its start.
    pub log: String,
    /// Identifies how its events get their ids. If this changes, the remembered ids are dropped.
    pub ids: String,
}

/// The events of a source on their way to or from `canonical.<domain>.<type>`.
#[derive(Clone)]
pub(crate) struct Canonical {
    pub topic: String,
    /// Whether this run reads the topic in place of the source.
    pub is_read: bool,
    /// If this run writes the topic: each entity class and its key.
    pub written: Vec<(String, Subject)>,
}

/// What a source's records are.
#[derive(Clone)]
pub(crate) enum Content {
    Events,
    /// Changes to rows. Each replaces the event that has its id.
    Changes,
    /// The versions of the scope at this position. Each replaces the event that has its id.
    Correlations(usize),
    /// Updates of a reference table, for one of its uses.
    Table,
    /// Links between identifiers, and the source's number among its class's.
    Aliases(Identifiers, u8),
    /// Reports on insights, and how long after an insight's end they are taken.
    Feedback(Duration),
}

#[derive(Clone)]
pub(crate) struct Source {
    pub name: String,
    pub content: Content,
    /// Set if the content is a table.
    pub table_use: Option<TableUse>,
    /// Each file is one partition. The list is empty if this run reads a topic.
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
    /// If its records are correlations: what fills each slot that is not derived.
    pub correlation_fields: Vec<Option<CorrelationField>>,
    /// Empty for records that have no time.
    pub time: Slots,
    pub arrival: Option<Slots>,
    pub time_parser: TimeParser,
    /// For a replay of times without a year, the year of each file's first record.
    pub year: Option<i16>,
    pub tie_break: Option<usize>,
    pub event_id: Option<Slots>,
    /// `None` is `"unbounded"`.
    pub max_skew: Option<Duration>,
    /// If this is `None`, it never counts as idle.
    pub idleness: Option<Idleness>,
    pub max_future: Duration,
    pub dedup_window: Duration,
    /// For the bursts of a scope: whether each of their hits is an event, and not only the first.
    pub every_hit: bool,
    /// Whether a record without a usable time still goes to the scopes that judge each event by itself, and a file in no
    /// order still spreads over ticks, so that its output is never held whole.
    pub is_lenient: bool,
}

impl Source {
    /// A source with nothing to read yet, whose records have no time and which holds back no watermark.
    pub fn passive(name: String, layout: Layout) -> Option<Self> {
        Some(Self {
            name,
            content: Content::Events,
            table_use: None,
            files: Vec::new(),
            patterns: Patterns::default(),
            topic: None,
            start: Start::Earliest,
            canonical: None,
            fingerprints: SourceFingerprints::default(),
            layout,
            correlation_fields: Vec::new(),
            time: Vec::new(),
            arrival: None,
            time_parser: TimeParser::new("auto", jiff::tz::TimeZone::UTC).ok()?,
            year: None,
            tie_break: None,
            event_id: None,
            max_skew: None,
            idleness: Some(Idleness::AT_ONCE),
            max_future: Duration::MAX,
            dedup_window: Duration::ZERO,
            every_hit: false,
            is_lenient: false,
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

    /// The silence after which time goes on without it, if there is one.
    pub fn idle_timeout(&self) -> Option<Duration> {
        self.idleness.filter(|it| it.of_whole_source).map(|it| it.idle_timeout)
    }

    /// Whether it is a use of a table that an earlier source uses too.
    pub fn is_later_use(&self) -> bool {
        self.table_use.as_ref().is_some_and(|own| !own.is_first)
    }

    /// Whether it is a table whose files hold its rows, and not a log of changes to them.
    pub fn is_table_in_files(&self) -> bool {
        matches!(self.content, Content::Table) && self.topic.is_none() && !self.layout.has_changes()
    }

    /// Whether a live run may start although it has no file or partition.
    pub fn may_be_absent(&self) -> bool {
        matches!(self.content, Content::Correlations(_) | Content::Feedback(_))
    }

    pub fn deduplicates(&self) -> bool {
        self.event_id.is_some() && self.dedup_window > Duration::ZERO && !self.revises()
    }

    /// Whether a record replaces the earlier event with its id.
    pub fn revises(&self) -> bool {
        matches!(self.content, Content::Changes | Content::Correlations(_))
    }

    /// Unpacks an event's offset. For a correlation the number is a hash, and must not be unpacked.
    pub fn offset(&self, packed: u64) -> Offset {
        if matches!(self.content, Content::Correlations(_)) {
            Offset { offset: packed, item: None }
        } else {
            Offset::of(packed)
        }
    }

    /// The names of some fields, for a message.
    pub fn describe(&self, slots: &[usize]) -> String {
        slots.iter().map(|slot| format!("`{}`", self.layout.fields[*slot])).collect::<Vec<_>>().join(" with ")
    }
}
