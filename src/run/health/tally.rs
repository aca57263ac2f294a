//! Sums up many scopes in a few lines: how many have fired, the gravest of those, and which have lost events.

use std::cmp::Reverse;

use unicode_width::UnicodeWidthStr;

use super::{Diagnosis, ScopeReport};
use crate::base::text::{abridged, counted, grouped, printable};
use crate::plan::{FEW_SCOPES, Rule, Scope, Severity};
use crate::record::{ScopeCounts, name_of};

const FIRED_SHOWN: usize = 12;
const LOSING_SHOWN: usize = 3;
const DIAGNOSES_SHOWN: usize = 6;
const NAME_CHARS: usize = 48;
const TITLE_CHARS: usize = 44;

/// What the summing up needs of one scope.
pub(crate) struct Tally<'a> {
    name: &'a str,
    rule: Option<&'a Rule>,
    is_enabled: bool,
    admitted: u64,
    /// The events that played a role, and that it did not take.
    set_aside: u64,
    emitted: u64,
}

impl<'a> Tally<'a> {
    pub fn of_counts((scope, counts): (&'a Scope, &ScopeCounts)) -> Self {
        Self {
            name: &scope.name,
            rule: scope.rule.as_deref(),
            is_enabled: scope.is_enabled,
            admitted: counts.admitted,
            set_aside: counts.matched() - counts.admitted,
            emitted: if scope.has_output { counts.emitted() } else { 0 },
        }
    }

    pub fn of_report(scope @ ScopeReport { name, rule, enabled, funnel, .. }: &'a ScopeReport) -> Self {
        Self {
            name,
            rule: rule.as_deref(),
            is_enabled: *enabled,
            admitted: funnel.admitted,
            set_aside: funnel.unresolved.saturating_add(funnel.late).saturating_add(funnel.shed),
            emitted: scope.written(),
        }
    }

    fn severity(&self) -> Option<Severity> {
        self.rule?.severity
    }

    pub fn lines(scopes: &[Self]) -> Vec<String> {
        let (mut fired, others): (Vec<_>, Vec<_>) = scopes.iter().partition(|it| it.emitted > 0);
        let count = |is_so: fn(&Self) -> bool| others.iter().filter(|it| is_so(it)).count();
        let disabled = count(|it| !it.is_enabled);
        let with_events = count(|it| it.is_enabled && (it.admitted > 0 || it.set_aside > 0));
        let kinds = [
            (with_events, "matched events without firing"),
            (others.len() - disabled - with_events, "matched nothing"),
            (disabled, "disabled"),
        ];
        let kinds = kinds.into_iter().filter(|it| it.0 > 0).map(|(count, what)| format!(", {} {what}", number(count)));
        let (all, kinds) = (counted(scopes.len() as u64, "scope"), kinds.collect::<String>());
        let mut lines = vec![format!("{all}: {} fired{}{kinds}", number(fired.len()), by_severity(&fired))];

        fired.sort_by_key(|it| Reverse((it.severity(), it.emitted)));
        lines.extend(fired_table(&fired[..fired.len().min(FIRED_SHOWN)]));
        if fired.len() > FIRED_SHOWN {
            lines.push(format!("  and {} more that fired", number(fired.len() - FIRED_SHOWN)));
        }
        let mut losing: Vec<_> = scopes.iter().filter(|it| it.set_aside > 0).collect();
        losing.sort_by_key(|it| Reverse(it.set_aside));
        let loss = |it: &&Self| format!("{} ({})", printable(it.name, NAME_CHARS), grouped(it.set_aside));
        let losing = abridged(losing.iter().map(loss), LOSING_SHOWN);
        lines.extend((!losing.is_empty()).then(|| format!("events were set aside by {losing}")));
        lines
    }
}

fn number(count: usize) -> String {
    grouped(count as u64)
}

fn by_severity(fired: &[&Tally<'_>]) -> String {
    let mut severities: Vec<_> = fired.iter().filter_map(|it| it.severity()).collect();
    severities.sort_by_key(|it| Reverse(*it));
    let parts = severities.chunk_by(PartialEq::eq).map(|same| format!("{} {}", number(same.len()), name_of(same[0])));
    if severities.is_empty() { String::new() } else { format!(" ({})", parts.collect::<Vec<_>>().join(", ")) }
}

fn fired_table(fired: &[&Tally<'_>]) -> Vec<String> {
    let cells = |it: &&Tally<'_>| {
        let title = it.rule.and_then(|rule| rule.title.as_deref()).unwrap_or_default();
        let severity = it.severity().map(|severity| name_of(severity) + "  ").unwrap_or_default();
        [severity, printable(it.name, NAME_CHARS), counted(it.emitted, "version"), printable(title, TITLE_CHARS)]
    };
    let rows: Vec<_> = fired.iter().map(cells).collect();
    let [a, b, c] = [0, 1, 2].map(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |[severity, name, versions, title]: &[String; 4]| {
        format!("  {severity:a$}{name:b$}  {versions:>c$}  {title}").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// The diagnoses that a terminal shows of a pipeline with so many scopes, and a line about the rest, if there are any.
pub(crate) fn first_diagnoses(all: &[Diagnosis], scopes: usize) -> (&[Diagnosis], Option<String>) {
    let (shown, rest) = all.split_at(if scopes > FEW_SCOPES { all.len().min(DIAGNOSES_SHOWN) } else { all.len() });
    let mut codes: Vec<_> = rest.iter().map(|it| printable(&it.code, NAME_CHARS)).collect();
    codes.sort();
    codes.dedup();
    (shown, (!rest.is_empty()).then(|| format!("and {} more [{}]", number(rest.len()), codes.join(", "))))
}
