//! The pipeline of a scan, as text: one source for each way of reading files, and the rules.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use corrflow_connectors::Format;
use corrflow_dataflows::Duration;
use toml::Value;

use super::files::Input;
use crate::base::error::Result;
use crate::base::paths::DASH;
use crate::commands::init;
use crate::config::made_safe;
use crate::plan::Severity;
use crate::record::name_of;

const ABOUT_FILE: &str = "\
# Written by `corrflow scan`. `corrflow run` follows the files as they grow, or reads a `topic` in their place.
# It needs to know how far out of order records can be, so check each `max_skew`. For files in no order, use
# `corrflow replay --batch`.
";

/// How some files are read: a mapping, and the keys of a source that go beyond it.
#[derive(Default, PartialEq)]
pub(super) struct Reading {
    pub logsource: String,
    /// Whether no mapping has recognised the files.
    pub is_assumed: bool,
    pub format: Option<Format>,
    pub pattern: Option<String>,
    pub records: Option<String>,
    pub encoding: Option<&'static str>,
    pub max_record_bytes: usize,
    /// Empty for the mapping's.
    pub time: Vec<String>,
    /// Those of the time's fields that are derived, each with its expression.
    pub derive: Vec<(String, String)>,
    pub time_format: Option<String>,
    pub time_zone: Option<String>,
    pub year: Option<i16>,
    /// Whether no time was found at the start of the files.
    pub is_untimed: bool,
    /// Whether the mapping names none either, although a source must.
    pub needs_time: bool,
    /// For a table without a time, one of its columns. A header is known by the columns that are read.
    pub column: Option<String>,
}

/// The files of one source.
pub(super) struct Group {
    pub name: String,
    pub reading: Reading,
    pub files: Vec<Input>,
    /// The files that also have records of another kind.
    pub mixed: Vec<PathBuf>,
}

impl Group {
    pub fn new(reading: Reading, earlier: &[Self]) -> Self {
        let name =
            init::unique(&made_safe(&reading.logsource), &mut earlier.iter().map(|it| it.name.clone()).collect());
        Self { name, reading, files: Vec::new(), mixed: Vec::new() }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Use<'a> {
    /// Nothing is late, and only final results count.
    Scan,
    /// For live runs, as a file in this folder.
    File(&'a Path),
}

pub(super) fn includes(paths: impl Iterator<Item = String>) -> String {
    format!("include = {}\n", Value::from(paths.collect::<Vec<_>>()))
}

pub(super) fn write(
    included: &[&str],
    min_severity: Option<Severity>,
    groups: &[Group],
    purpose: Use<'_>,
) -> Result<String> {
    let written = |path: &Path| match purpose {
        Use::Scan => Ok(path.to_string_lossy().into_owned()),
        Use::File(folder) => init::written(path, folder),
    };
    let included = included.iter().map(|path| written(Path::new(path))).collect::<Result<Vec<_>>>()?;
    let (about, emit) = if matches!(purpose, Use::Scan) { ("", "final") } else { (ABOUT_FILE, "on_close") };
    let mut text = format!("{about}{}\n[sigma]\nemit = \"{emit}\"\n", includes(included.into_iter()));
    text.extend(min_severity.map(|severity| format!("min_severity = \"{}\"\n", name_of(severity))));
    for Group { name, reading, files, .. } in groups {
        let path_of = |input: &Input| match purpose {
            Use::File(_) if input.path != input.name => Ok(DASH.to_owned()),
            _ => written(&input.path),
        };
        let paths = files.iter().map(path_of).collect::<Result<Vec<_>>>()?;
        let _ = writeln!(text, "\n[sources.{name}]");
        for (key, value) in keys(reading, paths, purpose) {
            let _ = value.map(|value| writeln!(text, "{key} = {value}"));
        }
    }
    Ok(text)
}

fn keys(reading: &Reading, paths: Vec<String>, purpose: Use<'_>) -> [(&'static str, Option<Value>); 14] {
    const NO_TIME: &str = "no_time";
    let text = |text: &Option<String>| text.as_deref().map(Value::from);
    let (mut time, mut derive) = (reading.time.clone(), reading.derive.clone());
    if reading.needs_time {
        let column =
            reading.column.as_ref().map_or("''".to_owned(), |name| format!("\"{}\"", name.replace('"', "\"\"")));
        time.push(NO_TIME.to_owned());
        derive.push((NO_TIME.to_owned(), format!("concat({column}, NULL)")));
    }
    let derive = toml::Table::from_iter(derive.into_iter().map(|(name, expression)| (name, expression.into())));
    [
        ("logsource", Some(reading.logsource.as_str().into())),
        ("path", Some(paths.into())),
        ("format", reading.format.map(|format| format.name().into())),
        ("pattern", text(&reading.pattern)),
        ("records", text(&reading.records)),
        ("encoding", reading.encoding.map(Value::from)),
        ("max_record_size", Some(format!("{}MiB", reading.max_record_bytes.div_ceil(1 << 20)).into())),
        ("derive", (!derive.is_empty()).then(|| derive.into())),
        ("time", (!time.is_empty()).then(|| time.into())),
        ("time_format", text(&reading.time_format)),
        ("time_zone", text(&reading.time_zone)),
        ("year", reading.year.map(|year| i64::from(year).into())),
        ("max_skew", Some(if matches!(purpose, Use::Scan) { "unbounded" } else { "1m" }.into())),
        ("max_future", Some(Duration::MAX.to_string().into())),
    ]
}
