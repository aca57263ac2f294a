//! `corrflow status`: the console's essentials in a terminal.

use std::cmp::Reverse;
use std::io::Write;
use std::path::PathBuf;

use glob::Pattern;
use indicatif::HumanBytes;
use unicode_width::UnicodeWidthStr;

use super::console::{DEFAULT_ADDRESS, fetch_status};
use crate::base::clock::Stamp;
use crate::base::error::{Error, Result};
use crate::base::suggest::choose;
use crate::base::text::{counted, grouped, json_line, printable};
use crate::plan::FEW_SCOPES;
use crate::run::health::{
    self, Mode, PartitionReport, PartitionState, Phase, ScopeReport, Severity, StatusReport, Tally,
};

/// The limit for each source. A partition that holds a scope back is shown even beyond it.
const PARTITIONS_SHOWN: usize = 16;
/// The limit for all sources together, where the scopes are summed up to fit a screen.
const PARTITIONS_BESIDE_TOTALS: usize = 8;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// An output folder, or the address of a console. A console's token is read from CORRFLOW_CONSOLE_TOKEN
    #[arg(value_name = "DIR|ADDRESS", default_value = DEFAULT_ADDRESS)]
    target: PathBuf,
    /// Show each of the scopes whose names fit this glob; may be repeated [default: each of up to 20 scopes, and a
    /// summary of more]
    #[arg(long, value_name = "GLOB", value_parser = Pattern::new)]
    scope: Vec<Pattern>,
    /// Print the whole report as JSON
    #[arg(long)]
    json: bool,
    /// Exit with status 1 if there is a warning
    #[arg(long)]
    strict: bool,
}

impl Arguments {
    pub fn run(&self) -> Result<()> {
        let mut report = if self.target.exists() { health::load(&self.target) } else { fetch_status(&self.target) }?;
        let is_summed_up = self.scope.is_empty() && report.scopes.len() > FEW_SCOPES;
        if !self.scope.is_empty() {
            report.scopes = self.chosen(&report.scopes)?.into();
        }
        let text = match self.json {
            true => json_line(&serde_json::to_value(&report).map_err(Error::failed)?),
            false => describe(&report, is_summed_up),
        };
        writeln!(anstream::stdout(), "{text}").map_err(|cause| Error::writing("to standard output", &cause))?;
        match report.diagnoses.iter().filter(|it| it.severity == Severity::Warning).count() as u64 {
            count @ 1.. if self.strict => Err(Error::Failed(format!("--strict: {}", counted(count, "warning")))),
            _ => Ok(()),
        }
    }

    fn chosen(&self, scopes: &[ScopeReport]) -> Result<Vec<ScopeReport>> {
        if let Some(glob) = self.scope.iter().find(|glob| !scopes.iter().any(|it| glob.matches(&it.name))) {
            let names: Vec<_> = scopes.iter().map(|it| printable(&it.name, 100)).collect();
            let advice = choose(glob.as_str(), "scopes", &names);
            return Err(Error::Usage(format!("--scope {:?} fits no scope; {advice}", glob.as_str())));
        }
        Ok(scopes.iter().filter(|it| self.scope.iter().any(|glob| glob.matches(&it.name))).cloned().collect())
    }
}

fn describe(report: &StatusReport, is_summed_up: bool) -> String {
    let mode = if report.mode == Mode::Run { "live run" } else { "replay" };
    let phase = match report.phase {
        _ if report.is_unresponsive() => "unresponsive",
        Phase::Starting => "starting",
        Phase::Running => "running",
        Phase::Stopped => "stopped",
        Phase::Finished => "finished",
    };
    let latency = report.latency.as_ref().map(|it| format!("; latency {} at p99", span(it.p99_seconds)));
    let head = format!(
        "{}: {mode}, {phase}; clock {}; overload step {}{}",
        printable(&report.pipeline, 80),
        time(report.clock),
        report.overload_step.name(),
        latency.unwrap_or_default()
    );
    let mut partitions = Vec::new();
    for source in &report.sources {
        let own = source.partitions.iter().enumerate();
        let shown = own.filter(|(place, it)| *place < PARTITIONS_SHOWN || !it.holds_back.is_empty());
        partitions.extend(shown.map(|(_, partition)| (&source.name, partition)));
    }
    if is_summed_up && partitions.len() > PARTITIONS_BESIDE_TOTALS {
        partitions.sort_by_key(|(_, partition)| Reverse(partition.holds_back.len()));
        partitions.truncate(PARTITIONS_BESIDE_TOTALS);
    }
    let left_out = report.sources.iter().map(|source| source.partitions.len()).sum::<usize>() - partitions.len();
    let partitions = partitions.into_iter().map(|(source, partition)| partition_row(source, partition)).collect();
    let more = if left_out > 0 { format!("\nand {left_out} more; --json has all") } else { String::new() };
    let funnel = "SCOPE READ QUARANTINED DUPLICATE UNMATCHED NO_ENTITY LATE SHED ADMITTED EMITTED";
    let mut parts =
        vec![head, table("SOURCE PARTITION STATE RECORDS RATE WATERMARK LAG HOLDS_BACK", partitions) + &more];
    if is_summed_up {
        parts.push(totals(&report.scopes));
    } else {
        parts.push(table(funnel, report.scopes.iter().map(funnel_row).collect()));
        parts.push(roles(report));
        parts.push(table("SCOPE WATERMARK SETTLED STATE", report.scopes.iter().map(state_row).collect()));
    }
    parts.push(verdict(report, is_summed_up));
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn totals(scopes: &[ScopeReport]) -> String {
    let sum = |figure: fn(&ScopeReport) -> u64| scopes.iter().map(figure).fold(0, u64::saturating_add);
    let mut lines = Tally::lines(&scopes.iter().map(Tally::of_report).collect::<Vec<_>>());
    let state = Some(HumanBytes(sum(state_bytes))).filter(|_| scopes.iter().any(|it| it.state_bytes.is_some()));
    lines.push(format!(
        "all scopes: {} admitted, {} late, {} without an entity, {} shed; {} emitted{}",
        grouped(sum(|it| it.funnel.admitted)),
        grouped(sum(|it| it.funnel.late)),
        grouped(sum(|it| it.funnel.unresolved)),
        grouped(sum(|it| it.funnel.shed)),
        counted(sum(ScopeReport::written), "version"),
        state.map(|bytes| format!("; {bytes} of state")).unwrap_or_default()
    ));
    lines.push("--scope GLOB shows single scopes".to_owned());
    lines.join("\n")
}

fn state_bytes(scope: &ScopeReport) -> u64 {
    scope.state_bytes.iter().flat_map(|bytes| bytes.values().copied()).fold(0, u64::saturating_add)
}

/// A run is said to be healthy only while it is working or once it has finished.
fn verdict(report: &StatusReport, is_summed_up: bool) -> String {
    let phase = match (report.phase, report.mode) {
        (Phase::Starting, _) => Some("The run is starting, and takes no new input yet."),
        (Phase::Stopped, Mode::Run) => Some("The run has stopped, and takes no input."),
        (Phase::Stopped, Mode::Replay) => Some("The replay stopped before the end of its input."),
        _ => report.diagnoses.is_empty().then_some("No trouble found."),
    };
    let phase = phase.filter(|_| !report.is_unresponsive()).map(str::to_owned);
    let (shown, more) = health::first_diagnoses(&report.diagnoses, if is_summed_up { report.scopes.len() } else { 0 });
    let more = more.map(|more| format!("{more}; --json has all"));
    phase.into_iter().chain(shown.iter().map(ToString::to_string)).chain(more).collect::<Vec<_>>().join("\n")
}

/// Empty for the report of a release that did not count by role.
fn roles(report: &StatusReport) -> String {
    let rows = report.scopes.iter().flat_map(|scope| {
        scope.roles.iter().map(|role| {
            let remarks = [(role.reads_context, "before context"), (scope.roles_since_upgrade, "since the upgrade")];
            let remarks: Vec<_> = remarks.into_iter().filter_map(|(applies, words)| applies.then_some(words)).collect();
            let names = [&scope.name, &role.name, &role.source].map(String::clone);
            names.into_iter().chain([role.matched, role.admitted].map(grouped)).chain([remarks.join(", ")]).collect()
        })
    });
    let rows: Vec<_> = rows.collect();
    if rows.is_empty() { String::new() } else { table("SCOPE ROLE SOURCE MATCHED ADMITTED ", rows) }
}

fn partition_row(source: &str, it: &PartitionReport) -> Vec<String> {
    let state = match it.state {
        PartitionState::Active => "active",
        PartitionState::Idle => "idle",
        PartitionState::Ended => "ended",
    };
    vec![
        source.to_owned(),
        format!("{} {}", it.partition, it.log),
        state.to_owned(),
        grouped(it.records),
        it.rate.map_or("-".to_owned(), |rate| format!("{}/s", grouped(rate.round() as u64))),
        time(it.watermark),
        it.lag_seconds.map_or("-".to_owned(), span),
        match it.holds_back.len() {
            count if count > FEW_SCOPES => counted(count as u64, "scope"),
            _ => it.holds_back.join(", "),
        },
    ]
}

fn funnel_row(ScopeReport { name, funnel: it, .. }: &ScopeReport) -> Vec<String> {
    let counts =
        [it.read, it.quarantined, it.duplicate, it.unmatched, it.unresolved, it.late, it.shed, it.admitted, it.emitted];
    [name.clone()].into_iter().chain(counts.map(grouped)).collect()
}

fn state_row(scope: &ScopeReport) -> Vec<String> {
    let state = scope.state_bytes.as_ref().map_or("released".to_owned(), |bytes| {
        let (all, ids) = (state_bytes(scope), bytes.get("dedup").copied().unwrap_or(0));
        let against = |budget| format!("{} of {}", HumanBytes(all - ids), HumanBytes(budget));
        scope.budget_bytes.map_or(HumanBytes(all).to_string(), against)
    });
    let state =
        state + if scope.suspended { ", suspended" } else { "" } + if scope.enabled { "" } else { ", disabled" };
    let shown = |watermark| if scope.ended { "ended".to_owned() } else { time(watermark) };
    vec![scope.name.clone(), shown(scope.watermark), shown(scope.settled), state]
}

fn time(stamp: Option<Stamp>) -> String {
    let whole = stamp.and_then(|stamp| Stamp::of(stamp.micros().div_euclid(1_000_000) * 1_000_000));
    whole.map_or("none".to_owned(), String::from)
}

fn span(seconds: f64) -> String {
    if seconds < 1.0 { format!("{:.0} ms", seconds * 1e3) } else { format!("{seconds:.1} s") }
}

fn table(head: &str, rows: Vec<Vec<String>>) -> String {
    let head: Vec<_> = head.split(' ').map(|word| word.replace('_', " ")).collect();
    let rows = rows.into_iter().map(|row| row.iter().map(|cell| printable(cell, 60)).collect());
    let rows: Vec<Vec<String>> = [head].into_iter().chain(rows).collect();
    let widths: Vec<_> =
        (0..rows[0].len()).map(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0)).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.width()));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
