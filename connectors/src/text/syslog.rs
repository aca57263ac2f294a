//! Syslog lines, as RFC 5424 and RFC 3164 have them and as rsyslog and `journalctl` write them to files.
//!
//! `syslog_loose` reads all but the time. It would have to be given a year and a zone, which are the source's to say,
//! so the time is taken out first and stays as written.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use syslog_loose::{Message, StructuredElement, Variant, parse_message_with_year_exact};

use super::{MESSAGE, Object};
use crate::malformed::Flaw;
use crate::write_json_string;

pub(super) const FIELDS: [&str; 9] =
    ["time", "host", "app", "pid", "msgid", "facility", "severity", "structured_data", MESSAGE];

/// A length, as over TCP, and the priority; a version, or a router's line number; and the time.
static START: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r"(?x-u) ^\ * (?: (?:\d+\ )? (<\d{1,3}>) )? (?: (?: ([1-9]\ ) | \d+:\ [*.]? | \ * )
        ( \d{4}-\d\d-\d\d [T\ ] \d\d:\d\d:\d\d (?:[.,]\d+)? (?:Z|[+-]\d\d(?::?\d\d)?)?
        | [A-Za-z]{3} \ + \d\d? \ + (?:\d{4}\ +)? \d\d?:\d\d:\d\d (?:\.\d+)? (?:\ 20\d\d)?
        | - ) (?: :?\ + | $ ) )?";
    Regex::new(pattern).ok()
});

pub(super) fn write(line: &str, object: &mut Object<'_>) -> Result<(), Flaw> {
    let start = START.as_ref().and_then(|start| start.captures(line)).ok_or(Flaw::NotSyslog)?;
    let [all, priority, version, time] = [0, 1, 2, 3].map(|group| start.get(group).map_or("", |it| it.as_str()));
    let has_header = !time.is_empty() && (time != "-" || !version.is_empty());
    if !has_header && priority.is_empty() {
        return Err(Flaw::NotSyslog);
    }
    let variant = if version.is_empty() { Variant::RFC3164 } else { Variant::RFC5424 };
    let rest = match start.get(1) {
        Some(priority) if !has_header => &line[priority.end()..],
        _ => &line[all.len()..],
    };
    let is_tagged = has_header && !starts_event(rest);
    let timeless = if is_tagged { format!("{priority}{version}- {rest}") } else { format!("{priority}-") };
    let mut parsed = parse_message_with_year_exact(&timeless, |_| 0, variant).map_err(|_| Flaw::NotSyslog)?;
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
        write_data(&parsed.structured_data, Object::open(object.key("structured_data")));
    }
    object.text(MESSAGE, message);
    Ok(())
}

/// Whether what looks like a tag is the start of a message in one of these formats.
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

/// A parameter that is repeated is an array.
fn write_data(elements: &[StructuredElement<&str>], mut object: Object<'_>) {
    let mut all = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for element in elements {
        let parameters = all.entry(element.id).or_default();
        element.params().for_each(|(name, value)| parameters.entry(name.trim()).or_default().push(value));
    }
    for (id, parameters) in all {
        let mut element = Object::open(object.key(id));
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
