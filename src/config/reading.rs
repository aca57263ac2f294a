//! The keys that say where a source's records are and how they are written.

use std::path::PathBuf;
use std::sync::LazyLock;

use corrflow_connectors::{DEFAULT_MAX_RECORD_BYTES, Encoding, Format, Layout, Pattern, TimeParser, zone_named};
use corrflow_dataflows::Duration;
use jiff::tz::TimeZone;
use serde::{Deserialize, de};

use super::node::Node;
use super::report::Report;
use super::source::Surroundings;
use super::table::Table;
use super::{kafka, names};
use crate::base::size::Size;
use crate::plan::{Purpose, Stage, generation_suffix};

/// The topic that the source is read from for this purpose, and its canonical topic.
pub(super) fn topics(
    table: &Table,
    surroundings: &Surroundings<'_>,
    report: &mut Report,
) -> (Option<String>, Option<String>) {
    let (raw, kind) = (kafka::topic(table, report), table.optional::<String>("canonical", report));
    kind.iter().for_each(|kind| names::check(kind, "a canonical type", table.at("canonical"), report));
    if let Some(key) = table.get("topic").or(table.get("canonical")).filter(|_| surroundings.domain.is_none()) {
        report.error(
            &key.at,
            "the pipeline names no Kafka cluster",
            "add a [kafka] table with brokers = \"HOST:9092\"",
        );
    }
    let generation = generation_suffix(surroundings.generation);
    let canonical =
        kind.map(|kind| format!("canonical.{}.{kind}{generation}", surroundings.domain.unwrap_or_default()));
    match surroundings.purpose {
        Purpose::Replay | Purpose::Rebuild => (None, None),
        Purpose::ReplayTopics => (raw, None),
        Purpose::Run(Stage::Correlate) => (canonical.clone().or(raw), canonical),
        Purpose::Run(_) | Purpose::Validate => (raw, canonical),
    }
}

/// The value of `format`.
struct FormatName(Format);

impl<'de> Deserialize<'de> for FormatName {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| Format::ALL.iter().map(|format| format.name()).collect());
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = FormatName;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a format")
            }

            fn visit_enum<A: de::EnumAccess<'de>>(self, value: A) -> Result<FormatName, A::Error> {
                let (name, content) = value.variant::<String>()?;
                let format = Format::named(&name).ok_or_else(|| de::Error::unknown_variant(&name, &NAMES))?;
                de::VariantAccess::unit_variant(content).map(|()| FormatName(format))
            }
        }
        deserializer.deserialize_enum("Format", &NAMES, Visitor)
    }
}

pub(crate) fn encoding_named(name: &str) -> Result<&'static Encoding, String> {
    Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
        format!("{name:?} is not an encoding; write a name such as \"windows-1252\", \"utf-16le\" or \"shift_jis\"")
    })
}

/// `None` if the pattern is faulty, so that the fields are not known.
fn pattern(table: &Table, format: Option<Format>, report: &mut Report) -> Option<Option<Pattern>> {
    let Some(text) = table.optional::<String>("pattern", report) else {
        return table.get("pattern").is_none().then_some(None);
    };
    if format != Some(Format::TEXT) {
        report.error(table.at("pattern"), "only lines of text are cut by a pattern", "set format = \"text\"");
        return None;
    }
    Pattern::new(&text).map_err(|error| report.error_in_one(table.at("pattern"), &error)).ok().map(Some)
}

/// `files` is `None` for a topic, whose records are JSON if the source's files are CSV.
pub(super) fn layout(table: &Table, files: Option<&Vec<PathBuf>>, report: &mut Report) -> Option<Layout> {
    let nulls: Vec<String> = table.optional("nulls", report).unwrap_or_default();
    let max_record_bytes = match table.optional("max_record_size", report) {
        Some(Size(bytes)) => usize::try_from(bytes).unwrap_or(usize::MAX),
        None => DEFAULT_MAX_RECORD_BYTES,
    };
    let (format, records) =
        (table.optional::<FormatName>("format", report), table.optional::<String>("records", report));
    if records.as_deref() == Some("") {
        report.error(table.at("records"), "a field name is empty", "write it like records = \"Records\"");
    }
    let encoding = table.optional::<String>("encoding", report);
    let encoding = encoding
        .and_then(|name| encoding_named(&name).map_err(|it| report.error_in_one(table.at("encoding"), &it)).ok());
    let format = format.map(|name| name.0);
    let mut layout = Layout { pattern: pattern(table, format, report)?, ..Layout::new(Format::JSON, Vec::new()) };
    // A source that has both names the encoding of its files.
    layout.encoding = encoding.filter(|_| files.is_some() || table.get("path").is_none()).unwrap_or(layout.encoding);
    let Some(files) = files else {
        if format.is_some_and(Format::has_header) && table.get("path").or(table.get("canonical")).is_none() {
            report.error(table.at("format"), "the records of a topic cannot be CSV", "remove `format`");
        }
        let format = format.filter(|format| !format.has_header()).or(Some(Format::JSON));
        return Some(Layout { format, nulls, records, max_record_bytes, ..layout });
    };
    if format.is_none() && (table.get("format").is_some() || files.is_empty()) {
        return None;
    }
    let is_json = |file: &PathBuf| format.unwrap_or_else(|| Format::of_path(file)).is_json();
    if records.is_some() && !files.is_empty() && !files.iter().any(is_json) {
        report.warn(table.at("records"), "`records` has no effect but on JSON", "remove it, or set format = \"json\"");
    }
    Some(Layout { format, nulls, records, max_record_bytes, ..layout })
}

pub(super) fn time_parser(table: &Table, report: &mut Report) -> Option<TimeParser> {
    let zone = table.optional::<String>("time_zone", report).and_then(|name| {
        let refuse =
            |near| report.error(table.at("time_zone"), format!("{name:?} is not a time zone"), zone_help(near));
        zone_named(&name).map_err(refuse).ok()
    });
    let format: Option<String> = table.optional("time_format", report);
    let parser = TimeParser::new(format.as_deref().unwrap_or("auto"), zone.unwrap_or(TimeZone::UTC));
    parser.map_err(|error| report.error_in_one(table.at("time_format"), &error)).ok()
}

pub(super) fn year(table: &Table, report: &mut Report) -> Option<i16> {
    let written: i64 = table.optional("year", report)?;
    let year = i16::try_from(written).ok().filter(|year| (1000..=9000).contains(year));
    if year.is_none() {
        report.error(
            table.at("year"),
            format!("{written} is not a year from 1000 to 9000"),
            "write it in full, such as 2026",
        );
    }
    year
}

fn zone_help(near: Option<String>) -> String {
    match near {
        Some(zone) => format!("did you mean \"{zone}\"?"),
        None => "write an IANA name, such as \"Europe/Paris\" or \"UTC\"".to_owned(),
    }
}

/// `Some(None)` is `"unbounded"`.
pub(super) fn max_skew(table: &Table, report: &mut Report) -> Option<Option<Duration>> {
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
