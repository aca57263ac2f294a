//! The sink of a scan: a table on a terminal or JSON lines in a pipe, in which evidence names its file and record.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard};

use anstyle::{AnsiColor, Style};
use corrflow_connectors::write_json_string;
use memchr::memmem;

use super::advice;
use super::files::Inputs;
use crate::base::error::{Error, Result};
use crate::base::text::printable;
use crate::base::threads::lock;
use crate::io::sinks::{Sink, Table};
use crate::plan::{Plan, Rule};
use crate::record::{Correlation, EARLIEST, Line, Quarantined, Stream, Unresolved, name_of};

const HEADINGS: [&str; 7] = ["TIME (UTC)", "SEVERITY", "RULE", "ENTITY", "EVENTS", "RECORD", "AUTHOR"];
pub(super) const TITLE_CHARS: usize = 60;
pub(super) const AUTHOR_CHARS: usize = 30;
const ENTITY_CHARS: usize = 30;
const VALUE_CHARS: usize = 200;
/// In the message of a record that stands for lost events.
const EVTX_DAMAGE: &str = "EVTX file is damaged";

/// The user's names for the files of each source.
pub(super) struct Places(HashMap<String, Vec<String>>);

impl Places {
    pub fn new(plan: &Plan, inputs: &Inputs) -> Self {
        let names: HashMap<_, _> = inputs.files.iter().map(|input| (&input.path, &input.name)).collect();
        let name_of = |file| names.get(file).map_or(file, |name| *name).to_string_lossy().into_owned();
        Self(plan.sources.iter().map(|it| (it.name.clone(), it.files.iter().map(name_of).collect())).collect())
    }

    /// A file, and the number of a record in it, from 1.
    fn find(&self, source: &str, partition: u32, offset: u64) -> Option<(&str, u64)> {
        Some((self.0.get(source)?.get(partition as usize)?, offset + 1))
    }

    /// `FILE:RECORD`, safe to show.
    pub fn show(&self, source: &str, partition: u32, offset: u64) -> String {
        self.find(source, partition, offset).map(shown).unwrap_or_default()
    }

    /// Each event in a correlation's JSON, also in the evidence of the correlations that it rests on: where its `id`
    /// ends, its file and its record. Text in a string cannot pass for one, because its quotes are escaped.
    fn cited<'a>(&'a self, json: &'a [u8]) -> impl Iterator<Item = (usize, (&'a str, u64))> {
        const START: &str = "\"source\":\"";
        let text = str::from_utf8(json).unwrap_or_default();
        memmem::find_iter(text.as_bytes(), START).filter_map(move |start| {
            let (source, rest) = text[start + START.len()..].split_once('"')?;
            let (id, rest) = rest.strip_prefix(",\"id\":\"")?.split_once('"')?;
            let (partition, offset) = id.split_once(':')?;
            let offset = offset.parse().ok().filter(|offset| *offset < u64::MAX)?;
            Some((text.len() - rest.len(), self.find(source, partition.parse().ok()?, offset)?))
        })
    }

    fn write_with_places(&self, json: &[u8], out: &mut Vec<u8>) {
        let mut written = 0;
        for (end, (file, record)) in self.cited(json) {
            out.extend_from_slice(&json[std::mem::replace(&mut written, end)..end]);
            out.extend_from_slice(b",\"file\":");
            write_json_string(file, out);
            out.extend_from_slice(format!(",\"record\":{record}").as_bytes());
        }
        out.extend_from_slice(&json[written..]);
    }
}

fn shown((file, record): (&str, u64)) -> String {
    format!("{}:{record}", printable(file, usize::MAX))
}

/// What has been seen, for the summary.
#[derive(Default)]
pub(super) struct Tally {
    /// By the scope's position in the plan.
    pub matches: BTreeMap<usize, u64>,
    /// For each file that has records which cannot be read: their number, the place of the first, and its fault.
    pub unreadable: BTreeMap<(String, u32), (u64, String)>,
    /// The EVTX files that could be read only in part.
    pub damaged: BTreeSet<String>,
    /// For each scope, the events that it could not count because they lack what it groups by.
    pub ungrouped: BTreeMap<String, u64>,
}

/// Its clones share everything, so that the command can read the tally when the replay is over.
#[derive(Clone)]
pub(super) struct Output {
    pub places: Arc<Places>,
    /// `None` in a pipe.
    table: Option<Arc<Mutex<Table>>>,
    tally: Arc<Mutex<Tally>>,
}

impl Output {
    pub fn new(places: Places) -> Self {
        let table = io::stdout().is_terminal().then(|| Mutex::new(Table::new(&HEADINGS, 1, colour_of)).into());
        Self { places: places.into(), table, tally: Arc::default() }
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        lock(&self.tally)
    }

    /// Counts a record, and tells whether it is a match.
    fn count(&self, line: &Line<'_>, tally: &mut Tally) -> bool {
        match line.stream {
            Stream::Correlation(scope) => {
                *tally.matches.entry(scope as usize).or_default() += 1;
                return true;
            }
            Stream::Ingest => {
                if let Some(Quarantined { origin, message, .. }) = line.read() {
                    let place = self.places.show(&origin.source, origin.partition, origin.offset);
                    let first = || (0, format!("{place}: {}", printable(&advice::for_scan(&message), VALUE_CHARS)));
                    if message.contains(EVTX_DAMAGE) {
                        let file = self.places.find(&origin.source, origin.partition, origin.offset);
                        tally.damaged.extend(file.map(|(file, _)| file.to_owned()));
                    }
                    tally.unreadable.entry((origin.source, origin.partition)).or_insert_with(first).0 += 1;
                }
            }
            Stream::Resolution => {
                let scope = line.read().and_then(|record: Unresolved| record.scope);
                *tally.ungrouped.entry(scope.unwrap_or_default()).or_default() += 1;
            }
            _ => {}
        }
        false
    }

    /// The cells of a match, with tabs between them. The last, its first event's fields, gets a line of its own.
    fn row(&self, line: &Line<'_>) -> Option<String> {
        let correlation: Correlation = line.read()?;
        let (rule, first) = (correlation.rule.as_deref(), correlation.evidence.first());
        let time = first.filter(|it| it.time.0 > EARLIEST).map(|it| it.time.to_string()[..19].replace('T', " "));
        let fields = first.iter().flat_map(|it| &it.fields).flat_map(|fields| fields.iter());
        let fields = fields.filter(|(name, value)| value.0 != "null" && *name != "evidence").map(|(name, value)| {
            let text = serde_json::from_str::<String>(&value.0).unwrap_or_else(|_| value.0.clone());
            format!("{}={}", printable(name, ENTITY_CHARS), printable(&text, VALUE_CHARS))
        });
        let [severity, title, author] = cells_of(rule, &correlation.scope);
        let cells = [
            time.unwrap_or_else(|| "unknown".to_owned()),
            severity,
            title,
            printable(&correlation.entity, ENTITY_CHARS),
            correlation.counts.iter().map(|(_, count)| count).sum::<u64>().to_string(),
            self.places.cited(line.text).next().map(|(_, place)| shown(place)).unwrap_or_default(),
            author,
            fields.collect::<Vec<_>>().join("  "),
        ];
        Some(cells.join("\t"))
    }
}

/// A rule's severity, title and author, safe to show.
pub(super) fn cells_of(rule: Option<&Rule>, scope: &str) -> [String; 3] {
    [
        rule.and_then(|rule| rule.severity).map_or_else(|| "none".to_owned(), name_of),
        printable(rule.and_then(|rule| rule.title.as_deref()).unwrap_or(scope), TITLE_CHARS),
        printable(rule.and_then(|rule| rule.author.as_deref()).unwrap_or_default(), AUTHOR_CHARS),
    ]
}

pub(super) fn colour_of(severity: &str) -> Style {
    match severity {
        "critical" => AnsiColor::Red.on_default().bold(),
        "high" => AnsiColor::Red.on_default(),
        "medium" => AnsiColor::Yellow.on_default(),
        _ => AnsiColor::Cyan.on_default(),
    }
}

impl Sink for Output {
    fn write(&mut self, lines: &[Line<'_>]) -> Result<()> {
        let mut tally = self.tally();
        let matches = lines.iter().filter(|line| self.count(line, &mut tally));
        let outcome = if let Some(table) = &self.table {
            let rows: Vec<_> = matches.filter_map(|line| self.row(line)).collect();
            anstream::stdout().write_all(lock(table).rows(rows.iter().map(String::as_bytes)).as_bytes())
        } else {
            let mut text = Vec::new();
            matches.for_each(|line| self.places.write_with_places(line.text, &mut text));
            io::stdout().write_all(&text)
        };
        outcome.map_err(|cause| match cause.kind() {
            io::ErrorKind::BrokenPipe => Error::failed("standard output was closed, so the scan has stopped"),
            _ => Error::writing("to standard output", &cause),
        })
    }
}
