//! Finds out how a file is to be read, by trying the ways in order.

use std::path::Path;

use corrflow_connectors::{Encoding, FileError, FileReader, Format, Layout, Pattern};

use super::event_time::{EventTime, TimeProblem};
use super::message;
use super::sample::{Column, MAX_RECORDS, Sample};
use crate::base::error::{Error, Result};

/// The common and combined log formats of Apache, nginx and others, with or without a virtual host before them.
/// A client may send anything as its request.
const WEB: &str = concat!(
    r#"^(?:(?<site>\S+) )??(?<client>\S+) \S+ (?<user>\S+) \[(?<time>[^\]]+)\] "#,
    r#""(?<request>(?:(?<method>[A-Z]+) (?<path>(?:[^ "\\]|\\.)+))?(?:[^"\\]|\\.)*)" (?<status>\d{3}) (?<bytes>\S+)"#,
    r#"(?: "(?<referrer>(?:[^"\\]|\\.)*)" "(?<agent>(?:[^"\\]|\\.)*)")?"#,
);
/// A time, perhaps a level, and then anything, as most programs write their logs.
const TIMED: &str = concat!(
    r"^\[?(?<time>\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d)?)\]? +",
    r"(?:\[?(?<level>(?i:trace|debug|info|notice|warn(?:ing)?|error|crit(?:ical)?|fatal))\b\]?:? *)?(?<message>.*)",
);

pub(super) fn sample(file: &Path, encoding: Option<&'static Encoding>) -> Result<Sample> {
    if std::fs::metadata(file).is_ok_and(|it| !it.is_file()) {
        return Err(Error::Usage(format!("{file:?} is not a regular file; name files of records")));
    }
    let mut base = Layout::new(None, Vec::new());
    base.encoding = encoding.unwrap_or(base.encoding);
    decoded(first_that_fits(file, &base, MAX_RECORDS)?)
}

/// About `most` records of the file. `base` has no format.
pub(super) fn first_that_fits(file: &Path, base: &Layout, most: usize) -> Result<Sample> {
    let (base, mut first_error) = (Layout { format: Some(Format::JSON), ..base.clone() }, None);
    let unreadable = |cause: FileError| Error::Usage(cause.to_string().replace("set `encoding` to", "give --encoding"));
    let wrapped = wrapped(file, &base, most).map_err(unreadable)?;
    for layout in wrapped.into_iter().chain(candidates(file, &base)) {
        if let Some(mut sample) =
            Sample::read_as(file, layout, most, &mut first_error).map_err(unreadable)?.filter(fits)
        {
            if sample.layout.is_log() {
                sample.columns.extend(message::derive(&sample.columns));
            }
            return Ok(sample);
        }
    }
    let why = first_error.map_or(String::new(), |first_error| format!(" ({first_error})"));
    Err(Error::Usage(format!(
        "{file:?} has no records to learn from{why}; give JSON objects, CSV with a header, or a log whose lines \
         have times"
    )))
}

/// How to read a JSON file whose events are in an array of its documents. Events may have arrays of their own, so
/// the items must have times, and the documents must be few or have none.
fn wrapped(file: &Path, plain: &Layout, most: usize) -> Result<Option<Layout>, FileError> {
    let Some(field) = FileReader::open(file, plain, false)?.wrapping_field(&[]) else { return Ok(None) };
    let layout = Layout { records: Some(field), ..plain.clone() };
    let has_times = |sample: &Sample| !matches!(EventTime::find(sample, None, None), Err(TimeProblem::NoTime));
    let is_wrapper = match Sample::read_as(file, plain.clone(), most, &mut None)? {
        None => true,
        Some(documents) if documents.records > 1 && has_times(&documents) => false,
        Some(_) => Sample::read_as(file, layout.clone(), most, &mut None)?.is_some_and(|items| has_times(&items)),
    };
    Ok(is_wrapper.then_some(layout))
}

/// Refuses a sample with many bad bytes. A few are damage, but more mean another encoding.
fn decoded(sample: Sample) -> Result<Sample> {
    let is_replaced = |text: &str| text.contains(char::REPLACEMENT_CHARACTER);
    if sample.undecodable * 100 > sample.records || sample.columns.iter().any(|column| is_replaced(&column.name)) {
        return Err(Error::Usage(format!(
            "{:?} is not UTF-8; name its `encoding`, such as with --encoding windows-1252",
            sample.file
        )));
    }
    Ok(sample)
}

/// The format that its name suggests is first. Nearly any text can pass for CSV, so that is otherwise last.
fn candidates(file: &Path, base: &Layout) -> Vec<Layout> {
    let of = |format| Layout { format: Some(format), ..base.clone() };
    let text = |pattern| Layout { pattern: Pattern::new(pattern).ok(), ..of(Format::TEXT) };
    let logs = [of(Format::CRI), text(WEB), of(Format::SYSLOG), text(TIMED), of(Format::TEXT)];
    if has_fields_directive(file, &of(Format::TEXT)) || Format::of_path(file) == Format::CSV {
        [of(Format::CSV), of(Format::JSON)].into_iter().chain(logs).collect()
    } else {
        [of(Format::JSON)].into_iter().chain(logs).chain([of(Format::CSV)]).collect()
    }
}

/// Whether it is a W3C log. Its rows start with a time, so it would otherwise pass for plain text.
fn has_fields_directive(file: &Path, lines: &Layout) -> bool {
    let start = FileReader::open(file, lines, false).and_then(|mut reader| reader.next_chunk(4096)).ok().flatten();
    let mut found = false;
    start.inspect(|chunk| chunk.decode(|span, _| found |= chunk.raw(span).starts_with(b"#Fields:")));
    found
}

/// Whether the lines are of the format, and do not just pass for it.
fn fits(sample: &Sample) -> bool {
    let column = |name: &str| sample.columns.iter().find(|column| column.name == name);
    let is_usual = |column: &Column| column.values().count() * 2 > sample.records;
    let has_pairs = || column(message::FIELD).and_then(message::pairs).is_some();
    if sample.layout.format == Some(Format::SYSLOG) {
        let has_hosts = |it: &Column| it.values().filter(|host| is_host(host)).count() * 2 >= it.values().count();
        column("host").is_none_or(has_hosts)
            && (column("app").is_some_and(is_usual) || column("severity").is_some() || has_pairs())
    } else if sample.layout.format == Some(Format::TEXT) && sample.layout.pattern.is_none() {
        // A table may have pairs in a column, but not in its header.
        let first = column(message::FIELD).and_then(|column| column.values().next());
        has_pairs() && first.is_some_and(|line| line.contains('='))
    } else {
        true
    }
}

/// Whether the word after a line's time can be a host. In logs that are not syslog, it is a level or a `key=value`.
fn is_host(word: &str) -> bool {
    let is_level = "trace debug info notice warn warning error crit critical fatal"
        .split(' ')
        .any(|it| word.eq_ignore_ascii_case(it));
    !is_level && word.chars().all(|it| it.is_alphanumeric() || "._-:".contains(it))
}
