//! Text for people: numbers, times, and users' data made safe to show.

use corrflow_connectors::TimeParser;
use corrflow_dataflows::Time;
use jiff::tz::TimeZone;
use serde_json::Value;

/// In the order of [`Status`](corrflow_dataflows::runtime::Status), which is that of the counts of versions.
pub(crate) const STATUS_NAMES: [&str; 4] = ["provisional", "confirmed", "final", "retracted"];

/// `text` with control and direction characters escaped, cut after `max_chars`.
pub(crate) fn printable(text: &str, max_chars: usize) -> String {
    let mut shown = String::new();
    for (count, character) in text.chars().enumerate() {
        match character {
            _ if count == max_chars => return shown + "…",
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => shown.extend(character.escape_default()),
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}

/// A number with its thousands set off.
pub(crate) fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// A number and its noun.
pub(crate) fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// The first few of the items with commas between them, and how many more there are.
pub(crate) fn abridged(items: impl IntoIterator<Item = String>, most: usize) -> String {
    let mut items = items.into_iter();
    let first = items.by_ref().take(most).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => first,
        more => format!("{first} and {} more", grouped(more as u64)),
    }
}

/// Reads a time that a user wrote, in UTC unless it names a zone. The error says what to write.
pub(crate) fn parse_time(text: &str) -> Result<Time, &'static str> {
    let parsed = TimeParser::new("auto", TimeZone::UTC).ok().and_then(|parser| parser.parse(text));
    parsed.ok_or("write a time, such as 2026-03-02T09:00:00Z")
}

/// JSON on one line, in which the characters that JSON leaves alone but a terminal obeys are escaped too.
pub(crate) fn json_line(value: &Value) -> String {
    safe_json(&value.to_string())
}

/// The same for JSON that is text already.
pub(crate) fn safe_json(text: &str) -> String {
    let mut line = String::new();
    for character in text.chars() {
        match character {
            '\u{7f}'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                line += &format!("\\u{:04x}", u32::from(character));
            }
            _ => line.push(character),
        }
    }
    line
}
