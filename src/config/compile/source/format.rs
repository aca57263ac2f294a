//! Reads the keys of a source that say how its records are written.

use std::path::PathBuf;

use corrflow_connectors::{Encoding, Format, Layout, Pattern};

use crate::config::keys::{FormatName, SOURCE};
use crate::config::toml::{Node, Problems};

/// The layout, still without its fields. `files` is `None` if this run reads a topic.
pub(super) fn layout(table: &Node, files: Option<&[PathBuf]>, problems: &mut Problems) -> Option<Layout> {
    let nulls = table.or_default(SOURCE.nulls, problems);
    let max_record_bytes = usize::try_from(table.or_default(SOURCE.max_record_size, problems).0).unwrap_or(usize::MAX);
    let format = table.optional(SOURCE.format, problems).map(|FormatName(format)| format);
    let records = table.optional(SOURCE.records, problems);
    if records.as_deref() == Some("") {
        problems.empty_field_name(table.locate(SOURCE.records), SOURCE.records.name());
    }
    let encoding = encoding_named(&table.or_default(SOURCE.encoding, problems));
    let encoding = encoding.map_err(|error| problems.error_with_help(table.locate(SOURCE.encoding), &error)).ok();
    let pattern = pattern(table, format, problems)?;
    let mut layout = Layout { nulls, records, max_record_bytes, pattern, ..Layout::new(format, Vec::new()) };
    // If a source has both files and a topic, `encoding` is that of the files.
    layout.encoding = encoding.filter(|_| files.is_some() || !table.has(SOURCE.path)).unwrap_or(layout.encoding);

    let Some(files) = files else {
        // Likewise CSV is the format of its files, and the records of its topic are then JSON.
        if format.is_some_and(Format::has_header) && !table.has(SOURCE.path) && !table.has(SOURCE.canonical) {
            problems.error(table.locate(SOURCE.format), "the records of a topic cannot be CSV", "remove `format`");
        }
        return Some(Layout { format: format.filter(|it| !it.has_header()).or(Some(Format::JSON)), ..layout });
    };
    if format.is_none() && (table.has(SOURCE.format) || files.is_empty()) {
        return None;
    }
    if layout.records.is_some() && !files.is_empty() && !files.iter().any(|file| layout.format_of(file).is_json()) {
        let help = "remove it, or set format = \"json\"";
        problems.warn(table.locate(SOURCE.records), "`records` has no effect but on JSON", help);
    }
    Some(layout)
}

pub(crate) fn encoding_named(name: &str) -> Result<&'static Encoding, String> {
    Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
        format!("{name:?} is not an encoding; write a name such as \"windows-1252\", \"utf-16le\" or \"shift_jis\"")
    })
}

/// `Some(None)` if there is no pattern, and `None` if it is faulty, so that the fields of a line are not known.
fn pattern(table: &Node, format: Option<Format>, problems: &mut Problems) -> Option<Option<Pattern>> {
    let Some(setting) = table.get(SOURCE.pattern) else { return Some(None) };
    let text = table.optional(SOURCE.pattern, problems)?;
    if format != Some(Format::TEXT) {
        problems.error(&setting.at, "only lines of text are cut by a pattern", "set format = \"text\"");
        return None;
    }
    Pattern::new(&text).map_err(|error| problems.error_with_help(&setting.at, &error)).ok().map(Some)
}
