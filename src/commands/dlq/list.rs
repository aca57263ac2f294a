//! `corrflow dlq list`: counts the records that were set aside, by output, source, scope and reason, or prints them.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use serde_json::Value;

use super::entry::{DlqEntry, Filter, OUTPUTS, SHED, entry_id, scan_entries};
use super::retry_log::Fed;
use crate::base::error::{Error, Result};
use crate::base::text::{grouped, json_line, printable};
use crate::commands::common::{load, print};
use crate::config::Operators;
use crate::io::read_back::OutputLocation;
use crate::plan::{Purpose, Stage};
use crate::record::{RETRY_LOG, retry_topic};

const SHOWN_CHARS: usize = 200;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The pipeline file, whose Kafka topics are read unless --out is given
    #[arg(required_unless_present = "out")]
    pipeline: Option<PathBuf>,
    /// Read the output folder of a run or a replay
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Only this output
    #[arg(long, value_parser = OUTPUTS)]
    output: Option<String>,
    #[command(flatten)]
    filter: Filter,
    /// Leave out what has been fed in again
    #[arg(long)]
    waiting: bool,
    /// Print each record as a line of JSON, with its `output` and whether it was `fed`
    #[arg(long)]
    json: bool,
}

/// The entries of one output, source, scope and reason.
struct Group {
    waiting: u64,
    fed: u64,
    /// The lines that show the first entry that waits, or the last one if all have been fed.
    example: Vec<String>,
}

impl Arguments {
    pub fn run(&self, operators: &Operators) -> Result<()> {
        let pipeline = self.pipeline.as_ref().filter(|_| self.out.is_none());
        let plan = pipeline.map(|path| load(path, Purpose::Run(Stage::All), operators)).transpose()?;
        let (location, logs) = match &plan {
            Some(plan) => {
                let logs = [Stage::All, Stage::Ingest, Stage::Correlate].map(|stage| retry_topic(plan, stage));
                (OutputLocation::topics(plan)?, logs.into())
            }
            None => (OutputLocation::folder(&self.out.clone().unwrap_or_default())?, vec![RETRY_LOG.to_owned()]),
        };
        let (fed, mut groups) = (Fed::read(&location, &logs)?, BTreeMap::new());
        let mut stdout = BufWriter::new(std::io::stdout());
        let failed = |cause| Error::writing("to standard output", &cause);
        for output in OUTPUTS.into_iter().filter(|it| self.output.as_ref().is_none_or(|wanted| wanted == it)) {
            scan_entries(&location, output, plan.as_deref(), |entry, stored| {
                let is_fed = fed.entries.contains(&entry_id(output, stored));
                if !self.filter.passes(&entry) || is_fed && self.waiting {
                    return Ok(());
                } else if self.json {
                    let mut record: serde_json::Map<_, _> = serde_json::from_slice(stored.value).unwrap_or_default();
                    record.extend([("output".to_owned(), output.into()), ("fed".to_owned(), is_fed.into())]);
                    return writeln!(stdout, "{}", json_line(&Value::Object(record))).map_err(failed);
                }
                let source = if entry.origin.source.is_empty() { "-" } else { &entry.origin.source };
                let names = [output, source, entry.scope.as_deref().unwrap_or("-"), entry.reason.as_str()];
                let group = groups.entry(names.map(|name| printable(name, 80)));
                let group = group.or_insert_with(|| Group { waiting: 0, fed: 0, example: Vec::new() });
                if group.waiting == 0 {
                    group.example = example(output, &entry, stored.value);
                }
                *if is_fed { &mut group.fed } else { &mut group.waiting } += 1;
                Ok(())
            })?;
        }
        if self.json { stdout.flush().map_err(failed) } else { print(table(&groups)) }
    }
}

fn example(output: &str, DlqEntry { origin, text, message, .. }: &DlqEntry, stored: &[u8]) -> Vec<String> {
    if output == SHED {
        // It has no text: it names an event, a range of offsets or a correlation.
        let mut record: serde_json::Map<_, _> = serde_json::from_slice(stored).unwrap_or_default();
        record.retain(|field, _| !["pipeline", "source", "scope", "reason"].contains(&field.as_str()));
        return vec![printable(&Value::Object(record).to_string(), SHOWN_CHARS * 2)];
    }
    let place =
        format!("partition {}, offset {}: {}", origin.partition, origin.place(), printable(&text.raw, SHOWN_CHARS));
    [place].into_iter().chain(message.iter().map(|message| printable(message, SHOWN_CHARS * 2))).collect()
}

fn table(groups: &BTreeMap<[String; 4], Group>) -> String {
    if groups.is_empty() {
        return "No such record has been set aside.".to_owned();
    }
    let head = ["OUTPUT", "SOURCE", "SCOPE", "REASON"].map(str::to_owned);
    let widths =
        [0, 1, 2, 3].map(|at| groups.keys().chain([&head]).map(|it| it[at].chars().count()).max().unwrap_or(0));
    let row = |names: &[String; 4], waiting: &str, fed: &str| {
        let names: String = names.iter().zip(widths).map(|(name, width)| format!("{name:width$}  ")).collect();
        format!("{names}{waiting:>9}  {fed:>9}")
    };
    let mut lines = vec![row(&head, "WAITING", "FED")];
    for (names, Group { waiting, fed, example }) in groups {
        lines.push(row(names, &grouped(*waiting), &grouped(*fed)));
        lines.extend(example.iter().map(|line| format!("  {line}")));
    }
    lines.join("\n")
}
