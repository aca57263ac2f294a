//! The `[sources.NAME]` tables.
//!
//! A source is read before the scopes and finished after them, since they decide which of its fields are needed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use corrflow_connectors::{DEFAULT_MAX_RECORD_BYTES, Format, Layout, TimeParser, zone_named};
use corrflow_dataflows::{Duration, FieldNames};
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::decode::{decode, report_missing};
use super::deserializer::Keys;
use super::fields::Fields;
use super::fingerprint::Fingerprint;
use super::node::Node;
use super::report::{Location, Report};
use super::size::Size;
use super::table::{Schema, Table};
use super::{Patterns, derive, kafka, names, paths, suggest};
use crate::plan::{Canonical, Purpose, Slots, Source, SourceFingerprints, Stage};

pub(super) const KEYS: Keys = &[
    "path",
    "topic",
    "start",
    "canonical",
    "format",
    "nulls",
    "max_record_size",
    "derive",
    "time",
    "arrival",
    "time_format",
    "time_zone",
    "event_id",
    "entities",
    "max_skew",
    "idle_timeout",
    "max_future",
    "dedup_window",
];
const HOUR: Duration = Duration::from_secs(3600);

/// The keys that decide what an event is, and so what a scope's stored events mean.
const EVENT_KEYS: Keys = &["format", "nulls", "derive", "time", "time_format", "time_zone", "event_id"];

/// What a source needs to know of the rest of the pipeline.
pub(super) struct Surroundings<'a> {
    pub folder: &'a Path,
    pub purpose: Purpose,
    /// `None` without a `[kafka]` table.
    pub domain: Option<&'a str>,
}

/// All sources, in the order of the file.
pub(super) struct Sources(pub Vec<Draft>);

/// A source while the scopes are being read.
#[derive(Default)]
pub(super) struct Draft {
    pub name: String,
    pub fields: Fields,
    /// `None` if the table or its `entities` is faulty, so that nothing is known of them.
    entities: Option<Vec<Entity>>,
    is_read: bool,
    pub has_event_id: bool,
    name_at: Location,
    path_at: Location,
    files: Vec<PathBuf>,
    /// Of what it reads, and of what makes an event of a record.
    pub fingerprint: String,
    /// Without its fields, as yet.
    layout: Option<Layout>,
    /// Without its files and fields, as yet.
    source: Option<Source>,
}

struct Entity {
    /// Named after the class.
    setting: Node,
    key: Option<FieldNames>,
}

impl Sources {
    pub fn read(sections: &[Node], surroundings: &Surroundings<'_>, report: &mut Report) -> Self {
        let schema = Schema::of(KEYS)
            .beside(&["name", "tick", "checkpoint_interval"], "move it to the top of the file, above all headers");
        let draft = |section: &Node| {
            let mut draft = Draft { name: section.name.clone(), name_at: section.at_name(), ..Draft::default() };
            if let Some(table) = Table::open(section, &schema, report) {
                draft.read(&table, surroundings, report);
            }
            draft
        };
        let drafts = sections.iter().map(draft).collect();
        paths::check_standard_input(sections, surroundings.purpose, report);
        let types: Vec<_> = sections.iter().filter_map(|section| section.get("canonical")).collect();
        for (index, own) in types.iter().enumerate() {
            if types[..index].iter().any(|other| other.text() == own.text()) {
                report.error(&own.at, "another source has this canonical type", "give each source its own");
            }
        }
        Self(drafts)
    }

    /// The number of the source that a role names.
    pub fn find(&mut self, name: &str, at: &Location, report: &mut Report) -> Option<usize> {
        let found = self.0.iter().position(|source| source.name == name);
        match found {
            Some(index) => self.0[index].is_read = true,
            None if self.0.is_empty() => {}
            None => {
                let names: Vec<_> = self.0.iter().map(|source| &source.name).collect();
                report.error(at, format!("there is no source `{name}`"), suggest::choose(name, "sources", &names));
            }
        }
        found
    }

    pub fn finish(self, report: &mut Report) -> Option<Vec<Source>> {
        let finished: Vec<_> = self.0.into_iter().map(|draft| draft.finish(report)).collect();
        finished.into_iter().collect()
    }
}

impl Draft {
    fn read(&mut self, table: &Table, surroundings: &Surroundings<'_>, report: &mut Report) {
        self.path_at = table.at("path").clone();
        let (topic, canonical) = topics(table, surroundings, report);
        let reads_files = match surroundings.purpose {
            Purpose::Replay => true,
            Purpose::Validate => table.get("path").is_some() || topic.is_none() && canonical.is_none(),
            Purpose::Run(_) => topic.is_none(),
        };
        match table.get("path").filter(|_| reads_files) {
            Some(path) => self.files = paths::files(path, surroundings.folder, report),
            None if reads_files && table.get("topic").is_some() => {
                let help = "add `path` beside `topic`, or read the topic with `corrflow run`";
                report.error(&table.node.at, "a replay reads files, and this source has only a topic", help);
            }
            None if reads_files => report_missing(&table.node.at, "path", report),
            None => {}
        }
        self.layout = layout(table, reads_files.then_some(&self.files), report);
        table.get("derive").inspect(|derived| derive::read(derived, &mut self.fields, report));
        self.entities = match table.get("entities") {
            Some(entities) => self.read_entities(entities, report),
            None => Some(Vec::new()),
        };
        self.has_event_id = table.get("event_id").is_some();
        let log = topic.as_deref().unwrap_or("files");
        self.fingerprint = Fingerprint::default().text(log).only(&table.node, EVENT_KEYS).finish();
        let id_keys: Keys =
            if self.fields.any_derived(table.get("event_id")) { &["event_id", "derive"] } else { &["event_id"] };
        let ids = Fingerprint::default().text(log).only(&table.node, id_keys).finish();
        let fingerprints = SourceFingerprints { log: log.to_owned(), ids };
        let canonical = canonical.map(|topic| self.canonical(topic, table, surroundings.purpose, report));
        let patterns = Patterns::of(table.get("path"), surroundings.folder);
        let source =
            self.read_rest(table, report).map(|rest| Source { topic, canonical, patterns, fingerprints, ..rest });
        self.source = source.map(|source| match source.is_relayed() {
            // The deployment that wrote the topic has made these checks, and says what the watermark is.
            true => Source { max_skew: Some(Duration::ZERO), idle_timeout: None, max_future: Duration::MAX, ..source },
            false => source,
        });
    }

    fn canonical(&mut self, topic: String, table: &Table, purpose: Purpose, report: &mut Report) -> Canonical {
        self.is_read = true;
        if self.entities.as_ref().is_some_and(Vec::is_empty) {
            let help = "give the source `entities`, such as { customer = \"holder.id\" }";
            report.error(table.at("canonical"), "canonical events are keyed by entity, and there is none", help);
        }
        let is_written = matches!(purpose, Purpose::Run(Stage::All | Stage::Ingest));
        let classes = self.classes().filter(|_| is_written).unwrap_or_default().into_iter().map(str::to_owned);
        let classes: Vec<_> = classes.collect();
        let keyed = |class: String| Some((self.entity_slots(&class)?, class)).map(|(slots, class)| (class, slots));
        let written = classes.into_iter().filter_map(keyed).collect();
        Canonical { topic, is_read: purpose == Purpose::Run(Stage::Correlate), written }
    }

    /// The names of an entity class's key fields.
    pub fn entity_fields(&self, class: &str) -> &[String] {
        let entity = self.entities.iter().flatten().find(|entity| entity.setting.name == class);
        entity.and_then(|entity| entity.key.as_ref()).map_or(&[], |key| &key.0)
    }

    fn read_entities(&mut self, entities: &Node, report: &mut Report) -> Option<Vec<Entity>> {
        if !entities.is_table() {
            // This fails, with the usual message.
            decode::<BTreeMap<String, FieldNames>>(entities, report);
            return None;
        }
        let entity = |setting: &Node| {
            names::check(&setting.name, "an entity class", &setting.at_name(), report);
            let key = decode::<FieldNames>(setting, report).intact();
            key.iter().flat_map(|key| &key.0).for_each(|name| self.fields.mention(name, setting));
            Entity { setting: setting.clone(), key }
        };
        Some(entities.children().iter().map(entity).collect())
    }

    fn read_rest(&mut self, table: &Table, report: &mut Report) -> Option<Source> {
        let mut slots = |key, names: Option<FieldNames>| Some(self.fields.slots(&names?, table.get(key)?));
        let time = slots("time", table.required("time", report));
        let arrival = slots("arrival", table.optional("arrival", report));
        let event_id = slots("event_id", table.optional("event_id", report));
        let time_parser = time_parser(table, report);
        let max_skew = max_skew(table, report);
        let idle_timeout = table.optional("idle_timeout", report);
        let max_future = table.optional("max_future", report).unwrap_or(HOUR);
        let dedup_window = table.optional("dedup_window", report).unwrap_or(HOUR);
        let start = kafka::start(table, report);
        Some(Source {
            name: self.name.clone(),
            files: Vec::new(),
            patterns: Patterns::default(),
            topic: None,
            start,
            canonical: None,
            fingerprints: SourceFingerprints::default(),
            layout: self.layout.clone()?,
            time: time?,
            arrival,
            time_parser: time_parser?,
            event_id,
            max_skew: max_skew?,
            idle_timeout,
            max_future,
            dedup_window,
        })
    }

    /// The source's entity classes, unless a fault hides them.
    pub fn classes(&self) -> Option<Vec<&str>> {
        Some(self.entities.as_ref()?.iter().map(|entity| entity.setting.name.as_str()).collect())
    }

    pub fn entity_slots(&mut self, class: &str) -> Option<Slots> {
        let entity = self.entities.as_ref()?.iter().find(|entity| entity.setting.name == class)?;
        Some(self.fields.slots(entity.key.as_ref()?, &entity.setting))
    }

    fn finish(self, report: &mut Report) -> Option<Source> {
        if !self.is_read {
            let help = format!("give a role source = \"{}\", or remove the source", self.name);
            report.warn(&self.name_at, "no scope reads this source", help);
        }
        let layout = self.layout?;
        self.fields.check(&self.files, &layout, &self.path_at, report);
        let source = self.source?;
        let time = if let [slot] = source.time[..] { Some((slot, source.time_parser.clone())) } else { None };
        let layout = Layout { fields: self.fields.read, derived: self.fields.derived, time, ..layout };
        Some(Source { files: self.files, layout, ..source })
    }
}

/// The topic that the source is read from for this purpose, and its canonical topic.
fn topics(table: &Table, surroundings: &Surroundings<'_>, report: &mut Report) -> (Option<String>, Option<String>) {
    let (raw, kind) = (kafka::topic(table, report), table.optional::<String>("canonical", report));
    kind.iter().for_each(|kind| names::check(kind, "a canonical type", table.at("canonical"), report));
    if let Some(key) = table.get("topic").or(table.get("canonical")).filter(|_| surroundings.domain.is_none()) {
        report.error(
            &key.at,
            "the pipeline names no Kafka cluster",
            "add a [kafka] table with brokers = \"HOST:9092\"",
        );
    }
    let canonical = kind.map(|kind| format!("canonical.{}.{kind}", surroundings.domain.unwrap_or_default()));
    match surroundings.purpose {
        Purpose::Replay => (None, None),
        Purpose::Run(Stage::Correlate) => (canonical.clone().or(raw), canonical),
        Purpose::Run(_) | Purpose::Validate => (raw, canonical),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum FormatName {
    Json,
    Csv,
    Debezium,
}

/// `files` is `None` for a topic, whose records are JSON whatever the source's files are.
fn layout(table: &Table, files: Option<&Vec<PathBuf>>, report: &mut Report) -> Option<Layout> {
    let nulls: Vec<String> = table.optional("nulls", report).unwrap_or_default();
    let max_record_bytes = match table.optional("max_record_size", report) {
        Some(Size(bytes)) => usize::try_from(bytes).unwrap_or(usize::MAX),
        None => DEFAULT_MAX_RECORD_BYTES,
    };
    let format = table.optional("format", report);
    let Some(files) = files else {
        if matches!(format, Some(FormatName::Csv)) && table.get("path").or(table.get("canonical")).is_none() {
            report.error(table.at("format"), "the records of a topic must be JSON", "remove `format`");
        }
        let format = if matches!(format, Some(FormatName::Debezium)) { Format::Debezium } else { Format::Json };
        return Some(Layout { max_record_bytes, ..Layout::new(format, Vec::new()) });
    };
    let format = match format {
        Some(FormatName::Json) => Format::Json,
        Some(FormatName::Csv) => Format::Csv,
        Some(FormatName::Debezium) => Format::Debezium,
        None if table.get("format").is_some() => return None,
        None if files.is_empty() => return None,
        None => Format::ByExtension,
    };
    let may_be_csv = |file: &PathBuf| Format::of_path(file) == Format::Csv || paths::is_standard_input(file);
    let is_csv = |file: &PathBuf| format == Format::Csv || format == Format::ByExtension && may_be_csv(file);
    if !nulls.is_empty() && !files.is_empty() && !files.iter().any(is_csv) {
        report.warn(table.at("nulls"), "`nulls` has no effect on JSON", "remove it, or set format = \"csv\"");
    }
    Some(Layout { nulls, max_record_bytes, ..Layout::new(format, Vec::new()) })
}

fn time_parser(table: &Table, report: &mut Report) -> Option<TimeParser> {
    let zone = table.optional::<String>("time_zone", report).and_then(|name| {
        let refuse =
            |near| report.error(table.at("time_zone"), format!("{name:?} is not a time zone"), zone_help(near));
        zone_named(&name).map_err(refuse).ok()
    });
    let format: Option<String> = table.optional("time_format", report);
    let parser = TimeParser::new(format.as_deref().unwrap_or("auto"), zone.unwrap_or(TimeZone::UTC));
    parser.map_err(|error| report.error_in_one(table.at("time_format"), &error)).ok()
}

fn zone_help(near: Option<String>) -> String {
    match near {
        Some(zone) => format!("did you mean \"{zone}\"?"),
        None => "write an IANA name, such as \"Europe/Paris\" or \"UTC\"".to_owned(),
    }
}

/// `Some(None)` is `"unbounded"`.
fn max_skew(table: &Table, report: &mut Report) -> Option<Option<Duration>> {
    match table.get("max_skew").and_then(Node::text) {
        Some("unbounded") => Some(None),
        Some(word) if word.starts_with(char::is_alphabetic) => {
            let help = "write a duration, such as \"5s\", or \"unbounded\" for a file in no order";
            report.error(table.at("max_skew"), format!("{word:?} is not a duration"), help);
            None
        }
        _ => table.required("max_skew", report).map(Some),
    }
}
