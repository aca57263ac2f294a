//! Reads the keys of a source that say how its records are written.

use std::path::PathBuf;

use corrflow_connectors::{Format, Layout, Pattern};

use crate::config::keys::{FormatName, SOURCE, encoding_named};
use crate::config::toml::Node;

/// The layout, still without its fields. `files` is `None` if this run reads a topic.
pub(super) fn layout(table: &Node, files: Option<&[PathBuf]>) -> Option<Layout> {
    let nulls = table.or_default(SOURCE.nulls);
    let max_record_bytes = usize::try_from(table.or_default(SOURCE.max_record_size).0).unwrap_or(usize::MAX);
    let format = table.optional(SOURCE.format).map(|FormatName(format)| format);
    let records = table.optional(SOURCE.records);
    if records.as_deref() == Some("") {
        table.locate(SOURCE.records).empty_field_name(SOURCE.records.name());
    }
    let encoding = encoding_named(&table.or_default(SOURCE.encoding));
    let encoding = encoding.map_err(|error| table.locate(SOURCE.encoding).error_with_help(&error)).ok();
    let pattern = pattern(table, format)?;
    let mut layout = Layout { nulls, records, max_record_bytes, pattern, ..Layout::new(format, Vec::new()) };
    // If a source has both files and a topic, `encoding` is that of the files.
    layout.encoding = encoding.filter(|_| files.is_some() || !table.has(SOURCE.path)).unwrap_or(layout.encoding);

    let Some(files) = files else {
        // Likewise CSV is the format of its files, and the records of its topic are then JSON.
        if format.is_some_and(Format::has_header) && !table.has(SOURCE.path) && !table.has(SOURCE.canonical) {
            table.locate(SOURCE.format).error("the records of a topic cannot be CSV", "remove `format`");
        }
        return Some(Layout { format: format.filter(|it| !it.has_header()).or(Some(Format::JSON)), ..layout });
    };
    if format.is_none() && (table.has(SOURCE.format) || files.is_empty()) {
        return None;
    }
    if layout.records.is_some() && !files.is_empty() && !files.iter().any(|file| layout.format_of(file).is_json()) {
        let help = "remove it, or set format = \"json\"";
        table.locate(SOURCE.records).warn("`records` has no effect but on JSON", help);
    }
    Some(layout)
}

/// Windows rewrites an EVTX file in place, so it can be neither followed nor cut into messages.
pub(super) fn check_can_follow(table: &Node, files: &[PathBuf], is_live: bool) {
    let is_evtx = match table.text_of(SOURCE.format) {
        Some(name) => name == Format::EVTX.name(),
        None => files.iter().any(|file| Format::of_path(file) == Format::EVTX),
    };
    if is_live && is_evtx {
        let help = "read the files with `corrflow replay` or `scan`, or have a shipper such as Winlogbeat write JSON";
        let at = &table.get(SOURCE.format).or(table.get(SOURCE.path)).unwrap_or(table).at;
        at.error("an EVTX file cannot be followed as it grows, or read from a topic", help);
    }
}

/// `Some(None)` if there is no pattern, and `None` if it is faulty, so that the fields of a line are not known.
fn pattern(table: &Node, format: Option<Format>) -> Option<Option<Pattern>> {
    let Some(setting) = table.get(SOURCE.pattern) else { return Some(None) };
    let text = table.optional(SOURCE.pattern)?;
    if format != Some(Format::TEXT) {
        setting.at.error("only lines of text are cut by a pattern", "set format = \"text\"");
        return None;
    }
    Pattern::new(&text).map_err(|error| setting.at.error_with_help(&error)).ok().map(Some)
}
