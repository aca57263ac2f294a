//! The account that ends every run: what became of the records, and what the user should do about it.

use std::time::Duration as Elapsed;

use anstyle::Style;
use corrflow_dataflows::Duration;
use serde_json::{Map, json};

use crate::base::error::{Error, Result};
use crate::base::log::{self, Level, LogEvent, say, warn};
use crate::base::text::{STATUS_NAMES, abridged, counted, grouped, printable};
use crate::plan::{FEW_SCOPES, MANY_SCOPES, Plan, Scope};
use crate::record::{
    Counts, ExclusionReport, Line, PrecisionBand, QuarantineReason, ScopeCounts, SourceCounts, Stream,
};
use crate::run::health::{self, Diagnosis, RoleReport, Severity, Tally};

/// How many `dlq` records are shown when there is no place for them.
const UNKEPT_SHOWN: usize = 1;
/// In a pipeline with more than a few scopes, how many sources and how many scopes with losses are named.
const NAMED: usize = 8;

/// How a run ended.
#[derive(Default)]
pub(crate) struct Account {
    /// Since the state was new, if there is any.
    pub counts: Counts,
    /// Records that earlier runs on the same state had read.
    pub read_before: u64,
    /// The first `dlq` record, where there is no place to keep them.
    pub unkept: Vec<String>,
    /// What was assumed in order to read the files.
    pub notes: Vec<String>,
    pub diagnoses: Vec<Diagnosis>,
    /// How many this run wrote.
    pub checkpoints: u64,
    /// A replay was asked to stop before the end of its files.
    pub is_cut_short: bool,
    /// A replay promises all the results of its files, so it fails if it gives any up.
    pub is_replay: bool,
    /// How much of the recorded clock a replay went through.
    pub span: Duration,
}

impl Account {
    /// An account that goes on from earlier runs' counts.
    pub fn after(counts: Counts) -> Self {
        Self { read_before: counts.read(), counts, ..Self::default() }
    }

    pub fn note_unkept(&mut self, plan: &Plan, lines: &[Line<'_>]) {
        let set_aside = lines
            .iter()
            .filter(|line| matches!(line.stream, Stream::Ingest | Stream::Resolution | Stream::Late | Stream::Shed));
        let show = |line: &Line<'_>| format!("{}: {}", line.stream.name(plan), String::from_utf8_lossy(line.text));
        self.unkept.extend(set_aside.take(UNKEPT_SHOWN - self.unkept.len()).map(show));
    }

    /// The failure of a replay that has given something up.
    pub fn check_complete(&self, plan: &Plan) -> Result<()> {
        let loss = |(scope, counts): (&Scope, &ScopeCounts)| {
            let lost = [(counts.events_given_up(), "event"), (counts.withheld, "correlation")];
            let lost: Vec<_> =
                lost.into_iter().filter(|it| it.0 > 0).map(|(count, what)| counted(count, what)).collect();
            (!lost.is_empty()).then(|| format!("scope `{}` gave up {}", scope.name, lost.join(" and ")))
        };
        let losses: Vec<_> =
            self.counts.of_scopes(plan).filter(|(scope, _)| scope.is_enabled).filter_map(loss).collect();
        if losses.is_empty() || !self.is_replay {
            return Ok(());
        }
        let mut withholding = self.counts.of_scopes(plan).filter(|(_, counts)| counts.withheld > 0);
        let is_sequence = withholding.any(|(scope, _)| scope.operator.declaration().follows_pattern());
        let remedy = if is_sequence { "a higher max_skipped and no state_budget" } else { "no state_budget" };
        Err(Error::Incomplete(format!(
            "the results are incomplete: {}; dlq.shed lists what was shed, and a new replay with {remedy} keeps it all",
            abridged(losses, if plan.scopes.len() > FEW_SCOPES { NAMED } else { FEW_SCOPES })
        )))
    }

    pub fn print(&self, plan: &Plan, elapsed: Elapsed, workers: usize) {
        if log::is_json() {
            // A line about every one of thousands of scopes would be too long for most collectors of logs.
            let is_told = |it: &ScopeCounts| plan.scopes.len() <= MANY_SCOPES || it.matched() + it.emitted() > 0;
            let roles = self.counts.of_scopes(plan).filter(|(_, counts)| is_told(counts));
            let roles: Map<_, _> =
                roles.map(|(scope, it)| (scope.name.clone(), json!(health::roles(plan, scope, &it.roles)))).collect();
            let summary = self.counts.summary_of(plan, is_told);
            let details = json!({ "seconds": elapsed.as_secs_f64(), "summary": summary, "roles": roles });
            let read = counted(self.counts.read() - self.read_before, "record");
            log::write(Level::Info, LogEvent::named("account"), format_args!("{}: read {read}", plan.name), details);
        } else {
            self.print_counts(plan, elapsed, workers);
        }
        self.notes.iter().for_each(|note| say(format_args!("note: {note}")));
        let (shown, more) = match log::is_json() {
            true => (&self.diagnoses[..], None),
            false => health::first_diagnoses(&self.diagnoses, plan.scopes.len()),
        };
        for diagnosis @ Diagnosis { code, source, scope, what, advice, example, .. } in shown {
            let event = LogEvent { name: code, source: source.as_deref(), scope: scope.as_deref() };
            let level = if diagnosis.severity == Severity::Warning { Level::Warning } else { Level::Info };
            match log::is_json() {
                true => log::write(level, event, format_args!("{what}; {advice}"), json!({ "example": example })),
                false => say(diagnosis),
            }
        }
        more.iter().for_each(|more| say(format_args!("{more}; --log-format json shows them all")));
        if !self.unkept.is_empty() {
            let total = counted(self.counts.set_aside(), "record");
            warn(format_args!("{total} set aside; --out DIR keeps them all in dlq files. The first:"));
            self.unkept.iter().for_each(|record| say(format_args!("  {}", printable(record.trim_end(), 400))));
        }
    }

    fn print_counts(&self, plan: &Plan, elapsed: Elapsed, workers: usize) {
        let (bold, read) = (Style::new().bold(), self.counts.read() - self.read_before);
        let rate = counted((read as f64 / elapsed.as_secs_f64().max(1e-6)) as u64, "event");
        let before = match self.read_before {
            0 => String::new(),
            records => format!(", after {} in earlier runs", grouped(records)),
        };
        let (name, records, seconds) = (&plan.name, counted(read, "record"), elapsed.as_secs_f64());
        say(format_args!("{bold}{name}{bold:#}: read {records} in {seconds:.2} s, {rate} a second{before}"));
        if plan.scopes.len() > FEW_SCOPES {
            self.print_totals(plan)
        } else {
            self.print_each(plan)
        }
        if workers > 1 {
            let bytes = counted(self.counts.exchanged_bytes, "byte");
            say(format_args!("  {workers} workers exchanged {bytes} of events and ids"));
        }
        if self.checkpoints > 0 {
            say(format_args!("  {} written", counted(self.checkpoints, "checkpoint")));
        }
    }

    /// Keeps to about a screen, however many scopes there are.
    fn print_totals(&self, plan: &Plan) {
        let mut sources: Vec<_> = plan.sources.iter().zip(&self.counts.sources).collect();
        if sources.len() > NAMED {
            sources.sort_by_key(|(_, counts)| std::cmp::Reverse(counts.read));
        }
        let (named, others) = sources.split_at(sources.len().min(NAMED));
        let width = named.iter().map(|(source, _)| source.name.len()).max().unwrap_or(0);
        named.iter().for_each(|(it, counts)| say(format_args!("  source {:width$}  {}", it.name, source_line(counts))));
        if !others.is_empty() {
            let read = grouped(others.iter().map(|(_, counts)| counts.read).sum());
            say(format_args!("  and {}, with {read} read", counted(others.len() as u64, "more source")));
        }
        let scopes: Vec<_> = self.counts.of_scopes(plan).map(Tally::of_counts).collect();
        Tally::lines(&scopes).iter().for_each(|line| say(format_args!("  {line}")));
        let mut total = ScopeCounts::default();
        for (scope, counts) in self.counts.of_scopes(plan) {
            total.add(&ScopeCounts {
                versions: if scope.has_output { counts.versions } else { [0; 4] },
                ..counts.clone()
            });
        }
        // Nearly every event is unmatched in nearly every scope, so that sum would tell nothing.
        say(format_args!("  all scopes: {}", scope_line(&total, None)));
        self.print_insights(plan);
    }

    fn print_insights(&self, plan: &Plan) {
        for (insight, versions) in plan.insights.iter().zip(&self.counts.insights) {
            say(format_args!("  insight {}: {}", insight.name, emitted(*versions)));
        }
    }

    fn print_each(&self, plan: &Plan) {
        let sources = plan.sources.iter().zip(&self.counts.sources);
        let scopes = self.counts.of_scopes(plan);
        let names = plan.sources.iter().map(|source| &source.name).chain(plan.scopes.iter().map(|scope| &scope.name));
        let width = names.map(String::len).max().unwrap_or(0);
        sources
            .for_each(|(source, counts)| say(format_args!("  source {:width$}  {}", source.name, source_line(counts))));
        for (scope, counts) in scopes.clone() {
            let line = scope_line(counts, Some(counts.unmatched()));
            let mark = match (scope.is_enabled, scope.has_output) {
                (false, _) => "disabled; ",
                (_, false) => "no output; ",
                _ => "",
            };
            say(format_args!("  scope  {:width$}  {mark}{line}", scope.name));
            if scope.roles.len() > 1 {
                say(format_args!("         {:width$}  {}", "", roles_line(plan, scope, counts)));
            }
            for ExclusionReport { role, field, events, .. } in counts.excluded.reports() {
                let (events, field) = (counted(events, "event"), printable(&field, 80));
                say(format_args!("         {:width$}  {events} kept from {role} by a null in `{field}` alone", ""));
            }
        }
        self.print_insights(plan);
        for (scope, counts) in scopes {
            for PrecisionBand { from, to, right, wrong, .. } in counts.outcomes.bands() {
                let all = right + wrong;
                say(format_args!("  scope {} at confidence {from} to {to}: {right} of {all} proved right", scope.name));
            }
        }
    }
}

fn source_line(counts: &SourceCounts) -> String {
    let reasons = QuarantineReason::ALL.into_iter().filter(|reason| counts.quarantined[*reason as usize] > 0);
    let reasons = details(reasons.map(|reason| (counts.quarantined[reason as usize], reason.name())));
    let (read, quarantined) = (grouped(counts.read), grouped(counts.total_quarantined()));
    let rarely =
        [(counts.refused, "refused"), (counts.notices, "notified")].into_iter().filter(|(count, _)| *count > 0);
    let rarely: String = rarely.map(|(count, what)| format!(", {} {what}", grouped(count))).collect();
    let odd = counts
        .non_numbers
        .iter()
        .map(|(_, it)| format!(", {} with no number in `{}`", grouped(it.records), printable(&it.field, 80)));
    let rarely = rarely + &odd.collect::<String>();
    format!("{read} read, {}, {quarantined} quarantined{reasons}{rarely}", counted(counts.duplicates, "duplicate"))
}

fn scope_line(counts: &ScopeCounts, unmatched: Option<u64>) -> String {
    let always =
        [Some((counts.admitted, "admitted")), unmatched.zip(Some("unmatched")), Some((counts.late.count(), "late"))];
    let rarely = [
        (counts.unresolved, "without an entity"),
        (counts.undecided, "undecided"),
        (counts.shed, "shed"),
        (counts.shed_from_state, "shed from its state"),
        (counts.withheld, "correlations withheld"),
        (counts.withdrawn, "withdrawn"),
        (counts.moved, "moved by an alias"),
        (counts.updates, "context updates"),
        (counts.updates_set_aside, "context updates set aside"),
    ];
    let events = always.into_iter().flatten().chain(rarely.into_iter().filter(|(count, _)| *count > 0));
    let events: Vec<_> = events.map(|(count, what)| format!("{} {what}", grouped(count))).collect();
    format!("{}; {}", events.join(", "), emitted(counts.versions))
}

fn roles_line(plan: &Plan, scope: &Scope, counts: &ScopeCounts) -> String {
    let role = |RoleReport { name, matched, admitted, reads_context, .. }| {
        let kept = if admitted < matched { format!(" ({} admitted)", grouped(admitted)) } else { String::new() };
        format!("{name} {}{}{kept}", if reads_context && matched > 0 { "up to " } else { "" }, grouped(matched))
    };
    let roles: Vec<_> = health::roles(plan, scope, &counts.roles).into_iter().map(role).collect();
    format!("by role{}: {}", if counts.roles.is_partial { ", since the upgrade" } else { "" }, roles.join(", "))
}

fn emitted(versions: [u64; 4]) -> String {
    let statuses = versions.into_iter().zip(STATUS_NAMES);
    let statuses = details(statuses.filter(|(count, _)| *count > 0));
    format!("{} emitted{statuses}", counted(versions.iter().sum(), "version"))
}

fn details<'a>(counts: impl Iterator<Item = (u64, &'a str)>) -> String {
    let parts: Vec<_> = counts.map(|(count, what)| format!("{} {what}", grouped(count))).collect();
    if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
}
