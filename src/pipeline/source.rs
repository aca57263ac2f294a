//! The `[sources.NAME]` tables.
//!
//! A source is read before the scopes and finished after them, since they decide which of its fields are needed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use corrflow_connectors::{DEFAULT_MAX_RECORD_BYTES, Format, Layout, TimeParser};
use corrflow_dataflows::{Duration, FieldNames};
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::decode::{decode, report_missing};
use super::deserializer::Keys;
use super::fields::Fields;
use super::node::Node;
use super::report::{Location, Report};
use super::size::Size;
use super::table::{Schema, Table};
use super::{names, paths, suggest};
use crate::plan::{Slots, Source};

pub(super) const KEYS: Keys = &[
    "path",
    "format",
    "nulls",
    "max_record_size",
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
    pub fn read(sections: &[Node], folder: &Path, report: &mut Report) -> Self {
        let schema = Schema::of(KEYS).beside(&["name", "tick"], "move it to the top of the file, above all headers");
        let draft = |section: &Node| {
            let mut draft = Draft { name: section.name.clone(), name_at: section.at_name(), ..Draft::default() };
            if let Some(table) = Table::open(section, &schema, report) {
                draft.read(&table, folder, report);
            }
            draft
        };
        Self(sections.iter().map(draft).collect())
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
    fn read(&mut self, table: &Table, folder: &Path, report: &mut Report) {
        self.path_at = table.at("path").clone();
        match table.get("path") {
            Some(path) => self.files = paths::files(path, folder, report),
            None => report_missing(&table.node.at, "path", report),
        }
        self.layout = layout(table, &self.files, report);
        self.entities = match table.get("entities") {
            Some(entities) => self.read_entities(entities, report),
            None => Some(Vec::new()),
        };
        self.has_event_id = table.get("event_id").is_some();
        self.source = self.read_rest(table, report);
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
        Some(Source {
            name: self.name.clone(),
            files: Vec::new(),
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
        Some(Source { files: self.files, layout: Layout { fields: self.fields.read, ..layout }, ..self.source? })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum FormatName {
    Json,
    Csv,
}

fn layout(table: &Table, files: &[PathBuf], report: &mut Report) -> Option<Layout> {
    let nulls: Vec<String> = table.optional("nulls", report).unwrap_or_default();
    let max_record_bytes = match table.optional("max_record_size", report) {
        Some(Size(bytes)) => usize::try_from(bytes).unwrap_or(usize::MAX),
        None => DEFAULT_MAX_RECORD_BYTES,
    };
    let format = match table.optional("format", report) {
        Some(FormatName::Json) => Format::Json,
        Some(FormatName::Csv) => Format::Csv,
        None if table.get("format").is_some() => return None,
        None => {
            let first = files.first()?;
            if let Some(other) = files.iter().find(|file| Format::of_path(file) != Format::of_path(first)) {
                let message = format!("by their extensions, {first:?} and {other:?} differ in format");
                report.error(table.at("path"), message, "make them two sources, or set `format` if they are alike");
                return None;
            }
            Format::of_path(first)
        }
    };
    if format == Format::Json && !nulls.is_empty() {
        report.warn(table.at("nulls"), "`nulls` has no effect on JSON", "remove it, or set format = \"csv\"");
    }
    Some(Layout { format, fields: Vec::new(), nulls, max_record_bytes })
}

fn time_parser(table: &Table, report: &mut Report) -> Option<TimeParser> {
    let zone = table.optional::<String>("time_zone", report).and_then(|name| {
        let refuse = |_| report.error(table.at("time_zone"), format!("{name:?} is not a time zone"), zone_help(&name));
        TimeZone::get(&name).map_err(refuse).ok()
    });
    let format: Option<String> = table.optional("time_format", report);
    let parser = TimeParser::new(format.as_deref().unwrap_or("auto"), zone.unwrap_or(TimeZone::UTC));
    parser.map_err(|error| report.error_in_one(table.at("time_format"), &error)).ok()
}

fn zone_help(wrong: &str) -> String {
    let zones: Vec<_> = jiff::tz::db().available().map(|zone| zone.to_string()).collect();
    let city = format!("/{}", wrong.replace(' ', "_").to_lowercase());
    let by_city = zones.iter().map(String::as_str).find(|zone| zone.to_lowercase().ends_with(&city));
    // An offset is one letter away from zones that it has nothing to do with.
    match by_city.or_else(|| suggest::nearest(wrong, &zones).filter(|_| wrong.contains('/'))) {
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
