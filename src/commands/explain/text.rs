//! Lays out an explanation as text.

use corrflow_dataflows::INFINITY;

use super::explanation::{Described, Explanation, WindowReport};
use crate::base::text::{counted, printable};

pub(super) fn render(explanation: &Explanation) -> String {
    let Explanation { scope, operator, class, entity, windows, records, notes, live, .. } = explanation;
    let correlations = windows.iter().filter(|report| report.stands).count() as u64;
    let unit = match operator.as_str() {
        "sequence" => "attempt",
        "single_event" | "first_seen" => "event",
        _ => "window",
    };
    let subject = match (class.as_str(), entity.as_str()) {
        (_, "") => "Events without an entity".to_owned(),
        ("" | "*", _) => format!("{entity:?}"),
        _ => format!("{class} {entity:?}"),
    };
    let mut lines = vec![format!("{subject} in scope `{scope}` ({operator})")];
    if !windows.is_empty() {
        lines.push(format!("{} in {}", counted(correlations, "correlation"), counted(windows.len() as u64, unit)));
    }
    lines.extend(not_shown(explanation.windows_not_shown, unit));
    lines.extend(each(&format!("No {unit}: "), &explanation.reasons));
    windows.iter().for_each(|window| lines.extend(describe_window(window, unit == "event")));
    if !records.is_empty() {
        lines.extend([String::new(), "Records, by when they were taken".to_owned()]);
        lines.extend(not_shown(explanation.records_not_shown, "record").map(|line| format!("  {line}")));
    }
    for record in records {
        lines.push(format!("  {}  {} {}", record.taken_at, record.event, record.disposition));
        lines.extend(record.disposition.failed_tests().iter().map(|test| format!("      {test}")));
        lines.extend(record.raw.iter().map(|raw| format!("      {raw}")));
    }
    for (title, items) in [("The whole scope", notes), ("A live run could have differed", live)] {
        lines.extend([String::new(), title.to_owned()].into_iter().filter(|_| !items.is_empty()));
        lines.extend(items.iter().map(|item| format!("  {item}")));
    }
    lines.iter().map(|line| printable(line, usize::MAX)).collect::<Vec<_>>().join("\n")
}

impl Explanation {
    /// Only why there are no more correlations, a line for each reason.
    pub fn objections(&self) -> Vec<String> {
        let mut lines: Vec<_> = each("no window: ", &self.reasons).collect();
        for report in self.windows.iter().filter(|report| !report.stands) {
            let prefix = format!("from {}: ", report.start);
            lines.extend(each(&prefix, &report.reasons).chain(each(&prefix, &report.left_out)));
        }
        let records = self.records.iter().filter(|_| self.windows.is_empty());
        lines.extend(records.map(|record| format!("{} {}", record.event, record.disposition)));
        lines
    }
}

fn not_shown(count: usize, noun: &str) -> Option<String> {
    (count > 0).then(|| format!("Left out: {}; use --at or --limit", counted(count as u64, &format!("more {noun}"))))
}

fn each<'a, T>(prefix: &'a str, facts: &'a [Described<T>]) -> impl Iterator<Item = String> {
    facts.iter().map(move |fact| format!("{prefix}{}", fact.text))
}

fn describe_window(report: &WindowReport, is_instant: bool) -> Vec<String> {
    let window = match report.end.0 {
        INFINITY => "All time".to_owned(),
        _ if is_instant => report.start.to_string(),
        _ => format!("{} to {}", report.start, report.end),
    };
    let outcome = match () {
        () if report.stands => format!("correlation {}", report.id),
        () if report.versions.is_empty() => "no correlation".to_owned(),
        () => format!("retracted correlation {}", report.id),
    };
    let mut lines = vec![String::new(), format!("{window}: {outcome}")];
    for version in &report.versions {
        lines.push(format!("  {}", version.text));
        lines.extend(each("    because ", &version.causes).chain(each("    it no longer held: ", &version.reasons)));
    }
    let last_reasons = report.versions.last().map_or(&[][..], |last| &last.reasons);
    if !last_reasons.iter().map(|it| &it.text).eq(report.reasons.iter().map(|it| &it.text)) {
        lines.extend(each(if last_reasons.is_empty() { "  " } else { "  in the end, " }, &report.reasons));
    }
    lines.extend(each("  not counted: ", &report.left_out));
    lines
}
