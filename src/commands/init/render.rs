//! The text of a first pipeline, with a comment on each guess.

use std::path::Path;

use corrflow_connectors::{Format, Layout};
use corrflow_dataflows::Duration;

use super::sample::Column;
use super::starter::StarterScope;
use super::{Source, unique};
use crate::base::text::{counted, grouped, json_line, printable};
use crate::record::round_up;

const COMMENT_COLUMN: usize = 36;
const MOST_CLASSES: usize = 3;
const MOST_FIELDS: usize = 4;
/// The class, and the derived field, of a source that has no likely key.
const ALL: &str = "everything";

/// A JSON string is a TOML one.
fn quoted(text: &str) -> String {
    json_line(&serde_json::Value::from(text))
}

fn list<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    format!("[{}]", texts.into_iter().map(quoted).collect::<Vec<_>>().join(", "))
}

fn one_or_list(texts: &[&str]) -> String {
    if let [text] = texts { quoted(text) } else { list(texts.iter().copied()) }
}

fn is_plain(name: &str) -> bool {
    name.split('.').all(|part| {
        part.starts_with(|c: char| c.is_ascii_alphabetic())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

#[derive(Default)]
struct Toml(String);

impl Toml {
    fn line(&mut self, code: impl AsRef<str>, comment: impl AsRef<str>) {
        let (code, comment) = (code.as_ref(), printable(comment.as_ref(), 200));
        self.0 += &match (code, comment.as_str()) {
            (_, "") => format!("{code}\n"),
            ("", _) => format!("# {comment}\n"),
            _ => format!("{code:<COMMENT_COLUMN$} # {comment}\n"),
        };
    }
}

fn class_name(column: &Column) -> String {
    let mut words = column.name_words();
    words.retain(|word| word.is_ascii());
    words.pop_if(|word| ["id", "key", "uuid"].contains(&word.as_str()));
    if words.is_empty() { "entity".to_owned() } else { words.join("_") }
}

/// `paths` are those of each source's files, as the pipeline names them.
pub(super) fn pipeline(name: &str, sources: &[Source], paths: &[Vec<String>], starters: &[StarterScope]) -> String {
    let mut toml = Toml::default();
    toml.line("", "Written by `corrflow init`. Each line is a guess from the data, so read it through.");
    toml.line(format!("name = {}", quoted(name)), "");
    let class = |starter: &StarterScope| {
        let (source, key) = starter.roles[0];
        key.map_or(ALL.to_owned(), |key| unique(&class_name(&sources[source].sample.columns[key]), &mut Vec::new()))
    };
    for (index, source) in sources.iter().enumerate() {
        let mut roles = starters.iter().flat_map(|starter| starter.roles.iter().map(move |role| (starter, role)));
        if let Some((starter, (_, key))) = roles.find(|(_, (source, _))| *source == index) {
            write_source(&mut toml, source, &paths[index], &class(starter), *key);
        }
    }
    starters.iter().for_each(|starter| write_scope(&mut toml, sources, starter, &class(starter)));
    toml.line("", "");
    toml.line(
        "",
        "To run on Kafka, give each source a `topic` of JSON records or log lines and an `idle_timeout`, and add:",
    );
    toml.line("", "[kafka]");
    toml.line("", "brokers = \"127.0.0.1:9092\"");
    toml.line(
        "",
        "Then `corrflow topics apply` creates the topics, and `corrflow topics load` sends these files there.",
    );
    toml.0
}

fn write_source(toml: &mut Toml, source: &Source, paths: &[String], class: &str, key: Option<usize>) {
    let Source { name, sample, event_time, keys, .. } = source;
    let field = |column: usize| sample.columns[column].name.as_str();
    toml.line(format!("\n[sources.{name}]"), "");
    let read =
        format!("{}{}", if sample.is_whole { "" } else { "from its first " }, counted(sample.records as u64, "record"));
    let flawed = sample.malformed + event_time.times.iter().filter(|time| time.is_none()).count();
    let flawed = if flawed > 0 {
        format!("; {} malformed or without a usable time", grouped(flawed as u64))
    } else {
        String::new()
    };
    toml.line(format!("path = {}", one_or_list(&paths.iter().map(String::as_str).collect::<Vec<_>>())), read + &flawed);
    write_layout(toml, &sample.layout, paths);
    if !sample.nulls.is_empty() {
        toml.line(format!("nulls = {}", list(sample.nulls.iter().map(String::as_str))), "what stands for no value");
    }
    let time: Vec<_> = event_time.time.iter().map(|column| field(*column)).collect();
    let others =
        event_time.columns.iter().filter(|it| !event_time.time.contains(it) && event_time.arrival != Some(**it));
    let others: String = others.take(MOST_FIELDS).map(|column| format!("; or {}", quoted(field(*column)))).collect();
    toml.line(format!("time = {}", one_or_list(&time)), format!("when it happened{others}"));
    if event_time.format != "auto" {
        toml.line(format!("time_format = {}", quoted(&event_time.format)), "");
    }
    if let Some(year) = event_time.year {
        toml.line(format!("year = {year}"), "of the first record, as times have none; by when the file was written");
    }
    if !event_time.has_zone {
        toml.line("time_zone = \"UTC\"", "the times name no zone; if they are local, write theirs");
    }
    if let Some(arrival) = event_time.arrival {
        toml.line(format!("arrival = {}", quoted(field(arrival))), "when it was received, which is a replay's clock");
    }
    match keys.event_id {
        Some(id) => {
            toml.line(format!("event_id = {}", quoted(field(id))), "a second record with the same one is dropped")
        }
        None => toml.line("# event_id = \"id\"", "a field that names one event lets duplicates be dropped"),
    }
    let mut taken = vec![class.to_owned()];
    let mut entities = vec![format!("{class} = {}", quoted(key.map_or(ALL, field)))];
    for other in keys.entities.iter().filter(|other| Some(**other) != key).take(MOST_CLASSES - 1) {
        let class = unique(&class_name(&sample.columns[*other]), &mut taken);
        entities.push(format!("{class} = {}", quoted(field(*other))));
    }
    for (name, formula) in sample.columns.iter().filter_map(|it| Some((&it.name, it.formula.as_ref()?))) {
        toml.line(format!("derive.{name} = {}", quoted(formula)), "");
    }
    if key.is_none() {
        toml.line(format!("derive.{ALL} = \"'all'\""), "no field looks like a key, so all events share one");
    }
    toml.line(format!("entities = {{ {} }}", entities.join(", ")), "whom or what an event is about");
    let (behind, worst) = (counted(event_time.out_of_order() as u64, "record"), event_time.worst_lag());
    match event_time.max_skew() {
        None => toml.line("max_skew = \"unbounded\"", "it is in no order of time, so results wait for its end"),
        Some(_) if worst == Duration::ZERO => {
            toml.line("max_skew = \"0s\"", "it is in order; a live source needs some seconds")
        }
        Some(skew) => {
            toml.line(format!("max_skew = \"{skew}\""), format!("covers 99%; {behind} out of order, by up to {worst}"))
        }
    }
}

fn write_layout(toml: &mut Toml, layout: &Layout, paths: &[String]) {
    if let Some(format) = layout.format.filter(|it| paths.iter().any(|path| Format::of_path(Path::new(path)) != *it)) {
        toml.line(format!("format = {}", quoted(format.name())), "");
    }
    if let Some(pattern) = &layout.pattern {
        toml.line(format!("pattern = '{}'", pattern.as_str()), "");
    }
    if let Some(field) = &layout.records {
        toml.line(format!("records = {}", quoted(field)), "the array that holds the events");
    }
    if layout.encoding.name() != "UTF-8" {
        toml.line(format!("encoding = {}", quoted(layout.encoding.name())), "");
    }
}

fn write_scope(toml: &mut Toml, sources: &[Source], StarterScope { roles, width, min }: &StarterScope, class: &str) {
    let members = || roles.iter().map(|(source, key)| (&sources[*source], *key));
    let first = &sources[roles[0].0];
    let (ending, question) = match (roles.len(), min) {
        (2.., _) => ("together", "has events in each source"),
        (_, 2..) => ("repeated", "has more than one event"),
        _ => ("any", "has an event"),
    };
    let name = format!("{}_{ending}", first.name);
    toml.line("", "");
    toml.line("", format!("A first question, to be replaced by yours: which {class} {question} in the same {width}?"));
    toml.line(format!("[scopes.{name}]"), "");
    toml.line(format!("entity = {}", quoted(class)), "");
    toml.line(
        format!("window = {{ tumbling = \"{width}\" }}"),
        "or sliding with `every`, session, or before and after",
    );
    let rest =
        members().filter_map(|(it, _)| Some(it.event_time.worst_lag().micros() - it.event_time.max_skew()?.micros()));
    let lateness = Duration::from_micros(round_up(rest.max().unwrap_or(0)));
    toml.line(format!("allowed_lateness = \"{lateness}\""), "for so long a late event still revises a result");
    let amount = first.keys.amount.map(|column| &first.sample.columns[column].name);
    if let Some(amount) = amount.filter(|name| is_plain(name) && is_plain(&first.name)) {
        toml.line(format!("values = {{ total = \"sum(${}.{amount})\" }}", first.name), "");
        toml.line("# having = \"total > 100\"", "");
    }
    for (Source { name: source, sample, event_time, keys, .. }, key) in members() {
        toml.line(format!("\n[[scopes.{name}.events]]\nrole = \"{source}\"\nsource = \"{source}\""), "");
        if let Some((column, value)) = &keys.kind {
            let (field, value) = (sample.columns[*column].name.replace('"', "\"\""), value.replace('\'', "''"));
            let field = if is_plain(&field) { field } else { format!("\"{field}\"") };
            toml.line(format!("# where = {}", quoted(&format!("{field} = '{value}'"))), "a condition in SQL");
        }
        toml.line(format!("min = {min}"), "");
        let is_shown = |at: &usize| !event_time.columns.contains(at) && ![key, keys.event_id].contains(&Some(*at));
        let shown = (0..sample.columns.len()).filter(is_shown).take(MOST_FIELDS);
        let names: Vec<_> = shown.map(|at| sample.columns[at].name.as_str()).collect();
        if !names.is_empty() {
            toml.line(format!("fields = {}", list(names)), "copied into the evidence");
        }
    }
}
