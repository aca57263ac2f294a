//! A `[sources.NAME]` table.

use std::path::{Path, PathBuf};

use corrflow_connectors::Layout;
use corrflow_dataflows::runtime::Idleness;
use corrflow_dataflows::{Duration, FieldNames};
use serde::Deserialize;

use super::decode::report_missing;
use super::deserializer::Keys;
use super::fields::Fields;
use super::fingerprint::Fingerprint;
use super::latency::Latency;
use super::naming::{self, Naming};
use super::node::Node;
use super::report::Report;
use super::table::Table;
use super::{derive, kafka, paths, reading, writeback};
use crate::plan::{Canonical, Class, Content, Purpose, Scope, Source, SourceFingerprints, Stage, Subject};

pub(super) const KEYS: Keys = &[
    "path",
    "topic",
    "scope",
    "start",
    "canonical",
    "format",
    "pattern",
    "records",
    "nulls",
    "encoding",
    "max_record_size",
    "derive",
    "time",
    "arrival",
    "time_format",
    "time_zone",
    "year",
    "tie_break",
    "event_id",
    "changes",
    "primary_key",
    "entities",
    "identifiers",
    "unresolved",
    "max_skew",
    "idle_timeout",
    "max_silence",
    "max_future",
    "dedup_window",
    "latency",
];
const HOUR: Duration = Duration::from_secs(3600);
/// Live, with no `idle_timeout`: how long a partition may be silent before the others of its source go on.
const PARTITION_TIMEOUT: Duration = Duration::from_secs(30);

/// The keys that decide what an event is, and so what a scope's stored events mean.
const EVENT_KEYS: Keys = &[
    "scope",
    "format",
    "pattern",
    "records",
    "nulls",
    "derive",
    "time",
    "time_format",
    "time_zone",
    "tie_break",
    "event_id",
    "changes",
    "primary_key",
];

/// What a source needs to know of the rest of the pipeline.
#[derive(Clone, Copy)]
pub(super) struct Surroundings<'a> {
    pub folder: &'a Path,
    pub purpose: Purpose,
    /// `None` without a `[kafka]` table.
    pub domain: Option<&'a str>,
    pub generation: u32,
    pub classes: &'a [Class],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Events,
    /// A table or aliases.
    Side,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Changes {
    #[default]
    Events,
    Revise,
}

/// A source while the scopes are being read.
pub(super) struct Draft {
    pub name: String,
    pub node: Node,
    pub fields: Fields,
    /// `None` if the table or its `entities` is faulty, so that nothing is known of them.
    pub namings: Option<Vec<Naming>>,
    pub is_read: bool,
    pub has_event_id: bool,
    /// Whether its files are followed, and so may be in the midst of a rotation.
    pub is_live: bool,
    pub files: Vec<PathBuf>,
    /// Of what it reads, and of what makes an event of a record.
    pub fingerprint: String,
    /// Without its fields, as yet.
    pub layout: Option<Layout>,
    /// Without its files and fields, as yet.
    pub source: Option<Source>,
}

pub(super) fn event_fingerprint(log: &str, node: &Node) -> String {
    Fingerprint::default().text(log).only(node, EVENT_KEYS).finish()
}

fn idleness(table: &Table, purpose: Purpose, report: &mut Report) -> Option<Idleness> {
    let declared: Option<Duration> = table.optional("idle_timeout", report);
    let max_silence = table.optional("max_silence", report).unwrap_or(HOUR);
    let idle_timeout = declared.or(matches!(purpose, Purpose::Run(_)).then_some(PARTITION_TIMEOUT))?;
    Some(Idleness { idle_timeout, max_silence: max_silence.max(idle_timeout), of_whole_source: declared.is_some() })
}

impl Draft {
    /// Nothing is known of it yet.
    pub fn new(name: String, node: &Node) -> Self {
        let (fields, files, fingerprint) = Default::default();
        let (node, is_read, has_event_id) = (node.clone(), false, false);
        Self {
            name,
            node,
            fields,
            namings: None,
            is_read,
            has_event_id,
            is_live: false,
            files,
            fingerprint,
            layout: None,
            source: None,
        }
    }

    pub fn read(name: String, table: &Table, kind: Kind, surroundings: &Surroundings<'_>, report: &mut Report) -> Self {
        let is_live = matches!(surroundings.purpose, Purpose::Run(_));
        let mut draft = Self { is_read: kind == Kind::Side, is_live, ..Self::new(name, &table.node) };
        let (topic, canonical) = reading::topics(table, surroundings, report);
        let reads_files = match surroundings.purpose {
            Purpose::Replay | Purpose::Rebuild => true,
            Purpose::Validate => table.get("path").is_some() || topic.is_none() && canonical.is_none(),
            Purpose::Run(_) | Purpose::ReplayTopics => topic.is_none(),
        };
        match table.get("path").filter(|_| reads_files) {
            Some(path) => draft.files = paths::files(path, surroundings.folder, draft.is_live, report),
            None if reads_files && table.get("topic").is_some() => {
                let help = "add `path` beside `topic`, or read the topic with `corrflow run` or `replay --topics`";
                report.error(&table.node.at, "a replay reads files, and this source has only a topic", help);
            }
            None if reads_files => report_missing(&table.node.at, "path", report),
            None => {}
        }
        draft.layout = reading::layout(table, reads_files.then_some(&draft.files), report);
        table.get("derive").inspect(|derived| derive::read(derived, &mut draft.fields, report));
        draft.namings = naming::read(table, surroundings.classes, &mut draft.fields, report);
        draft.has_event_id = table.get("event_id").or(table.get("primary_key")).is_some();
        let log = topic.as_deref().unwrap_or("files");
        draft.fingerprint = event_fingerprint(log, &table.node);
        let id_keys: Keys =
            if draft.fields.any_derived(table.get("event_id")) { &["event_id", "derive"] } else { &["event_id"] };
        let ids = Fingerprint::default().text(log).only(&table.node, id_keys).finish();
        let fingerprints = SourceFingerprints { log: log.to_owned(), ids };
        let is_rebuilt = surroundings.purpose == Purpose::Rebuild && kind == Kind::Events;
        let has_entities = draft.namings.as_ref().is_some_and(|namings| !namings.is_empty());
        let canonical = canonical.or_else(|| (is_rebuilt && has_entities).then(|| format!("canonical.{}", draft.name)));
        let canonical = canonical.map(|topic| draft.canonical(topic, table, surroundings.purpose, report));
        let patterns = paths::patterns(table.get("path"), surroundings.folder);
        let source = draft.read_timing(table, kind, surroundings.purpose, report).map(|rest| Source {
            topic,
            canonical,
            patterns,
            fingerprints,
            ..rest
        });
        draft.source = source.map(|source| match source.is_relayed() {
            // The deployment that wrote the topic has made these checks, and says what the watermark is.
            true => Source { max_skew: Some(Duration::ZERO), idleness: None, max_future: Duration::MAX, ..source },
            false => source,
        });
        draft
    }

    fn canonical(&mut self, topic: String, table: &Table, purpose: Purpose, report: &mut Report) -> Canonical {
        self.is_read = true;
        if self.namings.as_ref().is_some_and(Vec::is_empty) {
            let help = "give the source `entities`, such as { customer = \"holder.id\" }";
            report.error(table.at("canonical"), "canonical events are keyed by entity, and there is none", help);
        }
        let is_written = matches!(purpose, Purpose::Run(Stage::All | Stage::Ingest) | Purpose::Rebuild);
        let namings = self.namings.iter().flatten().filter(|_| is_written);
        let written = namings.filter_map(|it| Some((it.class.clone(), it.subject(&mut self.fields)?))).collect();
        Canonical { topic, is_read: purpose == Purpose::Run(Stage::Correlate), written }
    }

    /// The keys about time, ids and order.
    fn read_timing(&mut self, table: &Table, kind: Kind, purpose: Purpose, report: &mut Report) -> Option<Source> {
        let revises = kind == Kind::Events && self.revises(table, report);
        let mut slots = |key, names: Option<FieldNames>| Some(self.fields.slots(&names?, table.get(key)?));
        let is_timeless = kind == Kind::Side && table.get("time").is_none();
        let time = if is_timeless { Some(Vec::new()) } else { slots("time", table.required("time", report)) };
        let arrival = slots("arrival", table.optional("arrival", report));
        let id_key = if revises || kind == Kind::Side { "primary_key" } else { "event_id" };
        let event_id = slots(id_key, table.optional(id_key, report));
        let tie_break = table.optional::<String>("tie_break", report).map(|name| FieldNames(vec![name]));
        let tie_break = slots("tie_break", tie_break).and_then(|slots| slots.first().copied());
        let year = reading::year(table, report);
        let time_parser = reading::time_parser(table, report);
        let max_skew = if kind == Kind::Side { Some(None) } else { reading::max_skew(table, report) };
        let idleness = if kind == Kind::Side { Some(Idleness::AT_ONCE) } else { idleness(table, purpose, report) };
        let max_future = table.optional("max_future", report).unwrap_or(HOUR);
        let dedup_window = table.optional("dedup_window", report).unwrap_or(HOUR);
        // Only checked here, as the plan does not keep it.
        table.optional::<Latency>("latency", report);
        let start = kafka::start(table, report);
        Some(Source {
            content: if revises { Content::Changes } else { Content::Events },
            start,
            time: time?,
            arrival,
            time_parser: time_parser?,
            year,
            tie_break,
            event_id,
            max_skew: max_skew?,
            idleness,
            max_future,
            dedup_window,
            ..Source::passive(self.name.clone(), self.layout.clone()?)?
        })
    }

    fn revises(&self, table: &Table, report: &mut Report) -> bool {
        let changes = table.optional::<Changes>("changes", report);
        if changes.is_some() && self.layout.as_ref().is_some_and(|layout| !layout.has_changes()) {
            report.error(table.at("changes"), "only change data has changes", "add format = \"debezium\"");
        }
        let revises = changes == Some(Changes::Revise);
        match (revises, table.get("primary_key"), table.get("event_id")) {
            (true, None, _) => report_missing(&table.node.at, "primary_key", report),
            (true, _, Some(id)) => report.error(&id.at, "a row's primary key is its event's id", "remove `event_id`"),
            (false, Some(key), _) if changes.is_some() || table.get("changes").is_none() => {
                report.error(&key.at, "`primary_key` has no use here", "add changes = \"revise\", or remove it");
            }
            _ => {}
        }
        revises
    }

    /// The source's entity classes, unless a fault hides them.
    pub fn classes(&self) -> Option<Vec<&str>> {
        Some(self.namings.as_ref()?.iter().map(|naming| naming.class.as_str()).collect())
    }

    pub fn naming(&self, class: &str) -> Option<&Naming> {
        self.namings.as_ref()?.iter().find(|naming| naming.class == class)
    }

    pub fn subject(&mut self, class: &str) -> Option<Subject> {
        self.namings.as_ref()?.iter().find(|naming| naming.class == class)?.subject(&mut self.fields)
    }

    pub fn finish(self, scopes: &[Option<Scope>], report: &mut Report) -> Option<(Source, Node)> {
        if !self.is_read {
            let help = format!("give a role source = \"{}\", or remove the source", self.name);
            report.warn(&self.node.at_name(), "no scope reads this source", help);
        }
        let layout = self.layout?;
        if let Some(known) = layout.possible_fields() {
            self.fields.check_in_lines(&known, layout.format, report);
        }
        self.fields.check(&self.files, &layout, self.is_live, &self.node.get("path").unwrap_or(&self.node).at, report);
        let source = self.source?;
        self.fields.check_wrapping(&self.files, &layout, &source.time, self.is_live, &self.node, report);
        if let Content::Correlations(scope) = source.content {
            self.fields.check_among(&writeback::fields(scopes[scope].as_ref()?), report);
        }
        let time = if let [slot] = source.time[..] { Some((slot, source.time_parser.clone())) } else { None };
        let old_rows = matches!(source.content, Content::Table);
        let layout = Layout { fields: self.fields.read, derived: self.fields.derived, time, old_rows, ..layout };
        Some((Source { files: self.files, layout, ..source }, self.node))
    }
}
