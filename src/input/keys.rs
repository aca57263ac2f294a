//! Reads keys, times and identifiers, each of which may span several fields.

use corrflow_connectors::{Row, write_json_string};
use corrflow_dataflows::runtime::push_identifier;
use serde::Deserialize;

use crate::plan::{Class, Identifiers};

/// How the spellings of one identifier are made the same.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Normalization {
    Exact,
    Trim,
    Lower,
    Digits,
    Alphanumeric,
}

impl Normalization {
    pub fn apply(self, text: &str) -> String {
        match self {
            Self::Exact => text.to_owned(),
            Self::Trim => text.trim().to_owned(),
            Self::Lower => text.trim().to_lowercase(),
            Self::Digits => text.chars().filter(char::is_ascii_digit).collect(),
            Self::Alphanumeric => text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect(),
        }
    }

    /// The parts of a composite key must not run together.
    fn apply_to_key(self, row: &Row<'_>, slots: &[usize]) -> Option<String> {
        let part = |slot: &usize| Some(self.apply(row.text(*slot)?)).filter(|part| !part.is_empty());
        if let [slot] = slots {
            return part(slot);
        }
        let parts = slots.iter().map(|slot| Some(escaped(&part(slot)?)));
        Some(parts.collect::<Option<Vec<_>>>()?.join("|"))
    }
}

/// Appends those of a record's identifiers that name someone, normalized.
pub(super) fn identifiers(row: &Row<'_>, wanted: &Identifiers, class: &Class, out: &mut Vec<u8>) {
    for (kind, slots) in &wanted.fields {
        let value = class.kinds[usize::from(*kind)].1.apply_to_key(row, slots);
        if let Some(value) = value.filter(|value| !class.ignored.iter().any(|it| it.0 == *kind && it.1 == *value)) {
            push_identifier(out, *kind, &value);
        }
    }
}

/// Appends a record's identifiers as they were written, as a JSON object.
pub(super) fn write_identifiers(row: &Row<'_>, wanted: &Identifiers, class: &Class, out: &mut Vec<u8>) {
    let (mut joined, start) = (String::new(), out.len());
    out.push(b'{');
    for (kind, slots) in &wanted.fields {
        let Some(written) = key(row, slots, &mut joined) else { continue };
        out.extend((out.len() > start + 1).then_some(b','));
        write_json_string(&class.kinds[usize::from(*kind)].0, out);
        out.push(b':');
        write_json_string(&String::from_utf8_lossy(written), out);
    }
    out.push(b'}');
}

/// One field's text, or several joined with `|`, with `\` and `|` in them escaped.
#[inline(always)]
pub(super) fn key<'a>(row: &'a Row<'_>, slots: &[usize], joined: &'a mut String) -> Option<&'a [u8]> {
    if let [slot] = slots {
        row.bytes(*slot)
    } else {
        join(row, slots, '|', |byte| matches!(byte, b'\\' | b'|'), joined).map(str::as_bytes)
    }
}

/// The [`key`] of fields with these texts.
pub(super) fn of_parts<'a>(parts: impl ExactSizeIterator<Item = &'a str>) -> String {
    let is_composite = parts.len() > 1;
    parts.map(|part| if is_composite { escaped(part) } else { part.to_owned() }).collect::<Vec<_>>().join("|")
}

fn escaped(part: &str) -> String {
    part.replace('\\', "\\\\").replace('|', "\\|")
}

#[inline(always)]
pub(super) fn time_text<'a>(row: &'a Row<'_>, slots: &[usize], joined: &'a mut String) -> Option<&'a str> {
    if let [slot] = slots { row.text(*slot) } else { join(row, slots, ' ', |_| false, joined) }
}

fn join<'a>(
    row: &Row<'_>,
    slots: &[usize],
    separator: char,
    is_escaped: impl Fn(u8) -> bool,
    joined: &'a mut String,
) -> Option<&'a str> {
    joined.clear();
    for slot in slots {
        let mut rest = row.text(*slot)?;
        while let Some(at) = rest.bytes().position(&is_escaped) {
            joined.extend([&rest[..at], "\\", &rest[at..=at]]);
            rest = &rest[at + 1..];
        }
        joined.push_str(rest);
        joined.push(separator);
    }
    joined.strip_suffix(separator)
}
