//! Reads the keys of a source that are about time, order and the ids of its events.

use corrflow_connectors::{Layout, TimeParser, zone_named};
use corrflow_dataflows::Duration;
use corrflow_dataflows::runtime::Idleness;
use jiff::tz::TimeZone;

use super::fields::Fields;
use crate::base::text::parse_time;
use crate::config::keys::{Changes, SOURCE, YEARS};
use crate::config::toml::Node;
use crate::plan::{Content, Source, Start};

/// In a live run with no `idle_timeout`, the other partitions of a source go on once one has been silent for this long.
const PARTITION_TIMEOUT: Duration = Duration::from_secs(30);

/// A source with these keys filled in. A side input needs no time, and holds back no watermark.
pub(super) fn read(
    table: &Node,
    layout: Option<&Layout>,
    is_side: bool,
    is_live: bool,
    fields: &mut Fields,
) -> Option<Source> {
    let revises = !is_side && revises(table, layout);
    let is_timeless = is_side && !table.has(SOURCE.time);
    let time =
        if is_timeless { Some(Vec::new()) } else { table.demand(SOURCE.time).and(fields.read_key(table, SOURCE.time)) };
    let arrival = fields.read_key(table, SOURCE.arrival);
    let event_id = fields.read_key(table, if revises || is_side { SOURCE.primary_key } else { SOURCE.event_id });
    let tie_break = table.optional(SOURCE.tie_break).zip(table.get(SOURCE.tie_break));
    let tie_break = tie_break.map(|(name, setting)| fields.slot(&name, setting));
    let (year, time_parser) = (year(table), time_parser(table));
    let (max_skew, idleness) = match is_side {
        true => (Some(None), Some(Idleness::AT_ONCE)),
        false => (max_skew(table), idleness(table, is_live)),
    };
    let max_future = table.or_default(SOURCE.max_future);
    let dedup_window = table.or_default(SOURCE.dedup_window);
    // The plan does not keep this key, so it is only checked.
    table.optional(SOURCE.latency);
    Some(Source {
        content: if revises { Content::Changes } else { Content::Events },
        start: start(table),
        time: time?,
        arrival,
        time_parser: time_parser?,
        year,
        tie_break,
        event_id,
        max_skew: max_skew?,
        idleness,
        max_future,
        dedup_window,
        ..Source::passive(table.name.clone(), layout?.clone())?
    })
}

/// Whether a record replaces the earlier event of its row.
fn revises(table: &Node, layout: Option<&Layout>) -> bool {
    let changes = table.optional(SOURCE.changes);
    if changes.is_some() && layout.is_some_and(|layout| !layout.has_changes()) {
        table.locate(SOURCE.changes).error("only change data has changes", "add format = \"debezium\"");
    }
    let is_faulty = changes.is_none() && table.has(SOURCE.changes);
    let revises = changes.unwrap_or_else(|| SOURCE.changes.default()) == Changes::Revise;
    if revises && let Some(id) = table.demand(SOURCE.primary_key).and(table.get(SOURCE.event_id)) {
        id.at.error("a row's primary key is its event's id", "remove `event_id`");
    }
    if let Some(key) = table.get(SOURCE.primary_key).filter(|_| !revises && !is_faulty) {
        key.at.error("`primary_key` has no use here", "add changes = \"revise\", or remove it");
    }
    revises
}

fn time_parser(table: &Node) -> Option<TimeParser> {
    let name = table.or_default(SOURCE.time_zone);
    let zone = zone_named(&name).unwrap_or_else(|near| {
        let usual = "write an IANA name, such as \"Europe/Paris\" or \"UTC\"";
        let help = near.map_or(usual.to_owned(), |zone| format!("did you mean \"{zone}\"?"));
        table.locate(SOURCE.time_zone).error(format!("{name:?} is not a time zone"), help);
        TimeZone::UTC
    });
    let parser = TimeParser::new(&table.or_default(SOURCE.time_format), zone);
    parser.map_err(|error| table.locate(SOURCE.time_format).error_with_help(&error)).ok()
}

fn year(table: &Node) -> Option<i16> {
    let written = table.optional(SOURCE.year)?;
    let year = i16::try_from(written).ok().filter(|year| YEARS.contains(year));
    if year.is_none() {
        let message = format!("{written} is not a year from {} to {}", YEARS.start(), YEARS.end());
        table.locate(SOURCE.year).error(message, "write it in full, such as 2026");
    }
    year
}

/// `Some(None)` is `"unbounded"`.
fn max_skew(table: &Node) -> Option<Option<Duration>> {
    let (message, help) = match table.get(SOURCE.max_skew).map(Node::text) {
        Some(Some("unbounded")) => return Some(None),
        Some(Some(word)) if word.starts_with(char::is_alphabetic) => (
            format!("{word:?} is not a duration"),
            "write a duration, such as \"5s\", or \"unbounded\" for a file in no order",
        ),
        Some(_) => return table.required(SOURCE.max_skew).map(Some),
        None => (
            "the key `max_skew` is missing".to_owned(),
            "say how far out of order records may be: max_skew = \"5s\", or \"unbounded\" if unsorted",
        ),
    };
    table.locate(SOURCE.max_skew).error(message, help);
    None
}

fn idleness(table: &Node, is_live: bool) -> Option<Idleness> {
    let declared = table.optional(SOURCE.idle_timeout);
    let max_silence = table.or_default(SOURCE.max_silence);
    let idle_timeout = declared.or(is_live.then_some(PARTITION_TIMEOUT))?;
    Some(Idleness { idle_timeout, max_silence: max_silence.max(idle_timeout), of_whole_source: declared.is_some() })
}

fn start(table: &Node) -> Start {
    let (text, at) = (table.or_default(SOURCE.start), table.locate(SOURCE.start));
    if table.text_of(SOURCE.start).is_some() && !table.has(SOURCE.topic) && !table.has(SOURCE.canonical) {
        at.error("`start` needs a topic", "remove it, as files are read from their start");
    }
    match text.as_str() {
        "earliest" => Start::Earliest,
        "latest" => Start::Latest,
        _ => parse_time(&text).map(Start::At).unwrap_or_else(|_| {
            let help = "write \"earliest\", \"latest\" or a time, such as \"2026-03-02T09:00:00Z\"";
            at.error(format!("{text:?} is not a place to start"), help);
            Start::Earliest
        }),
    }
}
