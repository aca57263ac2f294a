//! Syslog lines, as RFC 5424 and RFC 3164 have them and as rsyslog and `journalctl` write them to files.
//!
//! `syslog_loose` reads all but the time. For that it would need a year and a zone, which the source's settings
//! decide later, so the time is taken out first and kept as written.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use syslog_loose::{Message, StructuredElement, Variant, parse_message_with_year_exact};

use super::lines::{self, MESSAGE};
use super::{Codec, DecodeError, Layout};
use crate::json_text::{ObjectWriter, write_json_string};

const FIELDS: [&str; 9] = ["time", "host", "app", "pid", "msgid", "facility", "severity", "structured_data", MESSAGE];

const NOT_SYSLOG: DecodeError = DecodeError::Invalid(
    "not a syslog line: it starts with neither a <priority> nor a time such as `Mar  2 10:00:00`; for other lines, set \
     format = \"text\" and a `pattern`",
);

/// The start of a line, whose groups are the priority, the version and the time. All are optional. A length may come
/// first, as over TCP, and a router may write a line number in place of the version.
static START: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r"(?x-u) ^\ * (?: (?:\d+\ )? (<\d{1,3}>) )? (?: (?: ([1-9]\ ) | \d+:\ [*.]? | \ * )
        ( \d{4}-\d\d-\d\d [T\ ] \d\d:\d\d:\d\d (?:[.,]\d+)? (?:Z|[+-]\d\d(?::?\d\d)?)?
        | [A-Za-z]{3} \ + \d\d? \ + (?:\d{4}\ +)? \d\d?:\d\d:\d\d (?:\.\d+)? (?:\ 20\d\d)?
        | - ) (?: :?\ + | $ ) )?";
    Regex::new(pattern).ok()
});

pub(super) struct Syslog;

impl Codec for Syslog {
    fn name(&self) -> &'static str {
        "syslog"
    }

    fn description(&self) -> &'static str {
        "One line of syslog a record, by RFC 5424 or RFC 3164, or as rsyslog and journalctl write it."
    }

    fn to_json(&self, record: &[u8], layout: &Layout, out: &mut Vec<u8>) -> Result<bool, DecodeError> {
        lines::to_json(record, layout, out, parse)
    }

    fn fields<'a>(&self, _: &'a Layout) -> Option<Vec<&'a str>> {
        Some(FIELDS.into())
    }
}

fn parse(line: &str, object: &mut ObjectWriter<'_>) -> Result<(), DecodeError> {
    let start = START.as_ref().and_then(|start| start.captures(line)).ok_or(NOT_SYSLOG)?;
    let [all, priority, version, time] = [0, 1, 2, 3].map(|group| start.get(group).map_or("", |it| it.as_str()));
    let has_header = !time.is_empty() && (time != "-" || !version.is_empty());
    if !has_header && priority.is_empty() {
        return Err(NOT_SYSLOG);
    }
    let variant = if version.is_empty() { Variant::RFC3164 } else { Variant::RFC5424 };
    let rest = match start.get(1) {
        Some(priority) if !has_header => &line[priority.end()..],
        _ => &line[all.len()..],
    };
    let is_tagged = has_header && !starts_event(rest);
    let without_time = if is_tagged { format!("{priority}{version}- {rest}") } else { format!("{priority}-") };
    let mut parsed = parse_message_with_year_exact(&without_time, |_| 0, variant).map_err(|_| NOT_SYSLOG)?;
    let message = match variant {
        Variant::RFC5424 => parsed.msg.trim_start_matches('\u{feff}'),
        _ => free_text(rest.trim_end(), &mut parsed),
    };
    object.text("time", Some(time).filter(|time| !time.is_empty() && *time != "-"));
    object.text("host", parsed.hostname);
    object.text("app", parsed.appname);
    object.text("pid", parsed.procid.map(|pid| pid.to_string()).as_deref());
    object.text("msgid", parsed.msgid);
    object.text("facility", parsed.facility.map(|facility| facility.as_str()));
    object.text("severity", parsed.severity.map(|severity| severity.as_str()));
    if !parsed.structured_data.is_empty() {
        write_data(&parsed.structured_data, ObjectWriter::open(object.key("structured_data")));
    }
    object.text(MESSAGE, message);
    Ok(())
}

/// Whether the text starts a CEF, LEEF or JSON event, which would otherwise be taken for a program's tag.
fn starts_event(text: &str) -> bool {
    ["CEF:", "LEEF:", "{"].iter().any(|start| text.starts_with(start))
}

/// The message of an RFC 3164 line, from what follows its time. Without a colon or a process id, a word is no tag.
fn free_text<'a>(rest: &'a str, parsed: &mut Message<&'a str>) -> &'a str {
    let mut rest = rest;
    if let Some(after) = parsed.hostname.and_then(|host| rest.strip_prefix(host)) {
        if let Some(message) = after.strip_prefix(':') {
            (parsed.appname, parsed.procid) = (parsed.hostname.take(), None);
            return message.trim_start();
        }
        rest = after.trim_start();
    } else {
        rest = rest.strip_prefix("- ").unwrap_or(rest);
    }
    let after_app = parsed.appname.and_then(|app| rest.strip_prefix(app)).filter(|_| !starts_event(rest));
    let message = after_app.and_then(|after| match parsed.procid {
        Some(_) => after.split_once(']').map(|(_, after)| after.strip_prefix(':').unwrap_or(after)),
        None => after.strip_prefix(':'),
    });
    if message.is_none() {
        (parsed.appname, parsed.procid) = (None, None);
    }
    message.unwrap_or(rest).trim_start()
}

/// Writes structured data as an object of objects. A parameter that is repeated becomes an array.
fn write_data(elements: &[StructuredElement<&str>], mut object: ObjectWriter<'_>) {
    let mut all = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for element in elements {
        let parameters = all.entry(element.id).or_default();
        element.params().for_each(|(name, value)| parameters.entry(name.trim()).or_default().push(value));
    }
    for (id, parameters) in all {
        let mut element = ObjectWriter::open(object.key(id));
        for (name, values) in parameters {
            let (out, is_list) = (element.key(name), values.len() > 1);
            for (index, value) in values.iter().enumerate() {
                out.extend(is_list.then_some(if index == 0 { b'[' } else { b',' }));
                write_json_string(value, out);
            }
            out.extend(is_list.then_some(b']'));
        }
        element.close();
    }
    object.close();
}
