//! What a scan says at its end, on standard error: what it read, what matched, and what it left out.
//!
//! Each list is cut short, so that the whole fits a screen.

use std::cmp::Reverse;
use std::time::Duration;

use anstyle::Style;
use corrflow_connectors::FileReader;

use super::advice;
use super::files::Inputs;
use super::fit::{self, Misfit};
use super::output::{Output, Tally, cells_of, colour_of};
use super::pipeline::{Group, Reading};
use crate::base::error::{Error, Result};
use crate::base::log::{say, warn};
use crate::base::text::{abridged, counted, grouped, printable};
use crate::config::SigmaReport;
use crate::io::sinks::Table;
use crate::plan::Plan;
use crate::record::name_of;
use crate::run::Account;

const HEADINGS: [&str; 4] = ["SEVERITY", "MATCHES", "RULE", "AUTHOR"];
const MOST_RULES: usize = 15;
const MOST_SOURCES: usize = 6;
const MOST_EXAMPLES: usize = 3;
const NAME_CHARS: usize = 80;

pub(super) struct Summary<'a> {
    pub plan: &'a Plan,
    pub account: &'a Account,
    pub inputs: &'a Inputs,
    pub groups: &'a [Group],
    /// Whether the lists of what was left out are given whole.
    pub lists_all: bool,
}

impl Summary<'_> {
    /// Fails if a file that was meant to be scanned was not, or only in part.
    pub fn print(&self, output: &Output, rules: &SigmaReport, elapsed: Duration) -> Result<()> {
        let (bold, tally) = (Style::new().bold(), output.tally());
        let files = self.groups.iter().map(|group| group.files.len() as u64).sum::<u64>() + self.inputs.empty;
        let read = self.plan.sources.iter().zip(&self.account.counts.sources).filter(|(it, _)| !it.files.is_empty());
        let records = counted(read.map(|(_, counts)| counts.read).sum(), "record");
        let (files, rules_run, seconds) =
            (counted(files, "file"), counted(rules.loaded as u64, "rule"), elapsed.as_secs_f64());
        say(format_args!("\n{bold}scan{bold:#}: ran {rules_run} on {records} of {files} in {seconds:.2} s"));
        list(self.groups.iter().map(|group| self.source_line(group)), MOST_SOURCES, self.lists_all);
        self.print_matches(&tally);
        self.print_misfits(&tally);
        print_skipped(rules, self.lists_all);
        self.print_untimed(output);
        self.print_unused(&tally);
        let notes =
            self.account.notes.iter().map(|note| format!("note: {}", advice::for_scan(&self.inputs.renamed(note))));
        let (damaged, notes): (Vec<_>, Vec<_>) = notes.partition(|note| note.contains(FileReader::DAMAGE_NOTE));
        let unnoted = tally.damaged.iter().filter(|file| !damaged.iter().any(|it| it.contains(&format!("{file:?}"))));
        let failures = print_left_out(self.inputs, self.lists_all) + (damaged.len() + unnoted.count()) as u64;
        list(damaged.into_iter().chain(notes), MOST_EXAMPLES, self.lists_all);
        self.account.check_complete(self.plan)?;
        match failures {
            0 => Ok(()),
            _ => Err(Error::Incomplete(format!(
                "the scan is incomplete: {} could not be read whole",
                counted(failures, "file")
            ))),
        }
    }

    fn source_line(&self, Group { name, reading, files, .. }: &Group) -> String {
        let Reading { logsource, is_assumed, is_untimed, time, year, .. } = reading;
        let index = self.plan.sources.iter().position(|source| source.name == *name).unwrap_or_default();
        let records = counted(self.account.counts.sources[index].read, "record");
        let files = match &files[..] {
            [file] => printable(&file.name.to_string_lossy(), NAME_CHARS),
            _ => counted(files.len() as u64, "file"),
        };
        let mut line = format!("{}: {records} of {files}", printable(logsource, NAME_CHARS));
        if *is_untimed {
            line += ", with no time";
        } else if !time.is_empty() {
            line += &format!(", with the time in `{}`", printable(&time.join(","), NAME_CHARS));
        }
        line.extend(year.map(|year| format!(", taken to start in {year}")));
        if *is_assumed {
            line += "; of no known kind, so every rule ran on it whatever its logsource (see --logsource)";
        } else if self.plan.readers(index).next().is_none() {
            line += "; no rule is for this kind of log";
        }
        line
    }

    fn print_matches(&self, tally: &Tally) {
        let severity = |scope: usize| self.plan.scopes[scope].rule.as_ref().and_then(|rule| rule.severity);
        let mut matches: Vec<_> =
            tally.matches.iter().map(|(scope, count)| (severity(*scope), *count, *scope)).collect();
        matches.sort_by_key(|&(severity, count, _)| Reverse((severity, count)));
        let row = |&(_, count, scope): &(_, u64, usize)| {
            let scope = &self.plan.scopes[scope];
            let [severity, title, author] = cells_of(scope.rule.as_deref(), &scope.name);
            [severity, grouped(count), title, author].join("\t")
        };
        let rows: Vec<_> = matches.iter().take(MOST_RULES).map(row).collect();
        let table = Table::new(&HEADINGS, 0, colour_of).rows(rows.iter().map(String::as_bytes));
        table.lines().for_each(|line| say(format_args!("  {line}")));
        if matches.len() > MOST_RULES {
            say(format_args!("  and {} more", grouped((matches.len() - MOST_RULES) as u64)));
        }
        let sum = |all: &[(_, u64, _)]| all.iter().map(|(_, count, _)| count).sum::<u64>();
        let by_severity = matches.chunk_by(|a, b| a.0 == b.0).map(|same| {
            format!("{} {}", grouped(sum(same)), same[0].0.map_or_else(|| "without a level".to_owned(), name_of))
        });
        let (by_severity, rules) = (by_severity.collect::<Vec<_>>().join(", "), counted(matches.len() as u64, "rule"));
        match sum(&matches) {
            0 => say("no matches"),
            1 => say(format_args!("1 match of {rules}: {by_severity}")),
            all => say(format_args!("{} matches of {rules}: {by_severity}", grouped(all))),
        }
    }

    /// Warns of the sources in which the rules had nothing to judge.
    fn print_misfits(&self, tally: &Tally) {
        let line = |Group { name, reading, files, .. }: &Group| {
            let index = self.plan.sources.iter().position(|source| source.name == *name)?;
            let Misfit { records, lacking } = fit::misfit(self.plan, index, reading.is_assumed)?;
            let is_whole = records >= self.account.counts.sources[index].read;
            // The matches may be among the later records.
            if !is_whole && !tally.matches.is_empty() {
                return None;
            }
            let file = printable(&files.first()?.name.to_string_lossy(), NAME_CHARS);
            let others = if files.len() > 1 { " and files like it" } else { "" };
            let part = if is_whole { String::new() } else { format!(", up to record {}", grouped(records)) };
            let names = lacking.iter().map(|name| format!("`{}`", printable(name, NAME_CHARS)));
            let fault = if !lacking.is_empty() {
                format!("the records lack fields that the rules test: {}", abridged(names, MOST_EXAMPLES))
            } else if reading.is_assumed {
                "no record has a field that the rules test".to_owned()
            } else {
                "no record is of a log source that the rules are for".to_owned()
            };
            Some(format!("{file}{others}{part}: {fault}"))
        };
        let lines: Vec<_> = self.groups.iter().filter_map(line).collect();
        if !lines.is_empty() {
            warn(
                "the rules do not fit some files; if they should, name the fields and log sources in --mappings, or \
                 try `--logsource generic`:",
            );
            list(lines.into_iter(), MOST_EXAMPLES, self.lists_all);
        }
    }

    fn print_untimed(&self, output: &Output) {
        if !self.inputs.ambiguous.is_empty() {
            warn(format_args!("the times of {} were not read:", counted(self.inputs.ambiguous.len() as u64, "file")));
            list(self.inputs.ambiguous.iter().map(|it| printable(it, usize::MAX)), MOST_EXAMPLES, self.lists_all);
        }
        let untimed =
            || self.plan.sources.iter().zip(self.account.counts.sources.iter().map(|it| &it.missing_arrivals));
        let first = untimed().find_map(|(source, untimed)| Some((source, untimed.example.as_ref()?.0)));
        if let Some((source, (partition, offset))) = first {
            let records = counted(untimed().map(|(_, untimed)| untimed.count).sum(), "record");
            warn(format_args!(
                "{records} without a usable time, first at {}, went to plain rules but not to correlation rules; see \
                 --time and --time-format",
                output.places.show(&source.name, partition, offset)
            ));
        }
    }

    /// The records that some or all rules have not seen.
    fn print_unused(&self, tally: &Tally) {
        if let count @ 1.. = tally.unreadable.values().map(|(count, _)| count).sum::<u64>() {
            let (records, files) = (counted(count, "record"), counted(tally.unreadable.len() as u64, "file"));
            warn(format_args!("{records} of {files} could not be read; the first of each file:"));
            list(tally.unreadable.values().map(|(_, first)| first.clone()), MOST_EXAMPLES, self.lists_all);
        }
        let mixed: Vec<_> =
            self.groups.iter().flat_map(|it| it.mixed.iter().map(move |file| (file, &it.reading))).collect();
        if let [(file, reading), ..] = &mixed[..] {
            let (files, kind) = (counted(mixed.len() as u64, "file"), printable(&reading.logsource, NAME_CHARS));
            warn(format_args!(
                "in {files}, such as {file:?}, some records are not of the kind `{kind}`, so their own rules did not \
                 run; put each kind in a file of its own"
            ));
        }
        if !tally.ungrouped.is_empty() {
            warn("correlation rules left out events that have none of their `group-by` fields:");
            let line = |(name, count): (&String, &u64)| {
                let rule = self.plan.scopes.iter().find(|scope| scope.name == *name).and_then(|it| it.rule.as_deref());
                format!("{}: {}", cells_of(rule, name)[1], counted(*count, "event"))
            };
            list(tally.ungrouped.iter().map(line), MOST_EXAMPLES, self.lists_all);
        }
    }
}

/// Ends a scan in which no file has records.
pub(super) fn of_nothing(inputs: &Inputs, lists_all: bool) -> Result<()> {
    if print_left_out(inputs, lists_all) > 0 || inputs.empty == 0 {
        return Err(Error::Usage(
            "there is no file that can be scanned; name files of logs, or folders of them".to_owned(),
        ));
    }
    warn("there are no records to scan");
    Ok(())
}

/// Ends a scan in which no rule can run. That is a failure unless the rules are sound, and just not needed.
pub(super) fn of_no_rule(rules: &SigmaReport, groups: &[Group], lists_all: bool) -> Result<()> {
    print_skipped(rules, lists_all);
    if !rules.has_unneeded() {
        return Err(Error::Usage("--rules has no Sigma rule that can be run".to_owned()));
    }
    let mut kinds: Vec<_> = groups.iter().map(|group| printable(&group.reading.logsource, NAME_CHARS)).collect();
    kinds.sort();
    kinds.dedup();
    warn(format_args!(
        "no rule ran on these logs, which are of the kind {}; `--logsource generic` runs every rule on every record",
        kinds.join(" or ")
    ));
    Ok(())
}

fn print_skipped(rules: &SigmaReport, lists_all: bool) {
    rules.summary("--skipped").into_iter().for_each(say);
    rules.listing().filter(|_| lists_all).for_each(say);
}

/// Returns how many of the files were surely meant to be scanned.
fn print_left_out(inputs: &Inputs, lists_all: bool) -> u64 {
    let (failures, others): (Vec<_>, Vec<_>) = inputs.left_out.iter().partition(|it| it.is_failure);
    if !inputs.left_out.is_empty() {
        warn(format_args!("{} left out:", counted(inputs.left_out.len() as u64, "file")));
        list(failures.iter().chain(&others).map(|it| printable(&it.message, usize::MAX)), MOST_EXAMPLES, lists_all);
    }
    failures.len() as u64
}

fn list(mut lines: impl Iterator<Item = String>, most: usize, is_whole: bool) {
    lines.by_ref().take(if is_whole { usize::MAX } else { most }).for_each(|line| say(format_args!("  {line}")));
    if let more @ 1.. = lines.count() {
        say(format_args!("  and {} more, which --skipped lists", grouped(more as u64)));
    }
}
