//! Compares corrflow's matches with rsigma's. Each difference must have one of the known causes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::report::grouped;

const SHOWN: usize = 10;

/// A rule's id, and an event's line.
type Match = (String, u64);

/// A match that only one engine has.
struct Difference<'a> {
    is_corrflows: bool,
    rule: &'a str,
    event: Value,
}

/// A cause, and whether it explains a difference.
type Cause = (&'static str, fn(&Difference<'_>) -> bool);

const CAUSES: [Cause; 1] =
    [("only corrflow, which also runs rules about processes on the Security log's events 4688 and 4689", |it| {
        it.is_corrflows && matches!(it.event["EventID"].as_u64(), Some(4688 | 4689))
    })];

/// Takes what each engine printed. Returns a sentence about their agreement.
pub fn compare(corrflow: &str, rsigma: &str, events: &[String]) -> Result<String> {
    let ours = read(corrflow, "/rule/id", "/evidence/0/record")?;
    let theirs = read(rsigma, "/rule_id", "/event/Line")?;
    let (mut explained, mut unexplained) = (BTreeMap::<_, u64>::new(), Vec::new());
    for found @ (rule, line) in ours.symmetric_difference(&theirs) {
        let text = events.get((*line as usize).wrapping_sub(1)).context("a match names no event")?;
        let difference = Difference { is_corrflows: ours.contains(found), rule, event: serde_json::from_str(text)? };
        match CAUSES.iter().find(|(_, explains)| explains(&difference)) {
            Some((cause, _)) => *explained.entry(*cause).or_default() += 1,
            None => {
                let engine = if difference.is_corrflows { "corrflow" } else { "rsigma" };
                unexplained.push(format!("only {engine} has rule {} on event {line}", difference.rule));
            }
        }
    }
    let shown = unexplained[..unexplained.len().min(SHOWN)].join("; ");
    ensure!(unexplained.is_empty(), "{} differences have no known cause: {shown}", unexplained.len());
    let common = ours.intersection(&theirs).count() as u64;
    ensure!(common > 0, "no rule matches these events, so they do not show that the engines agree");
    let others = String::from_iter(explained.iter().map(|(cause, count)| format!("; {} by {cause}", grouped(*count))));
    Ok(format!(
        "On {} events of W9, {} matches are found by both{others}.",
        grouped(events.len() as u64),
        grouped(common)
    ))
}

/// The output has messages too, between the matches.
fn read(output: &str, rule: &str, line: &str) -> Result<BTreeSet<Match>> {
    let read = |text: &str| {
        let record: Value = serde_json::from_str(text).ok()?;
        Some((record.pointer(rule)?.as_str()?.to_owned(), record.pointer(line)?.as_u64()?))
    };
    let records = output.lines().filter(|text| text.starts_with('{'));
    records.map(|text| read(text).with_context(|| format!("this match lacks {rule} or {line}: {text}"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_needs_a_known_cause() {
        let events = [r#"{"EventID":1}"#, r#"{"EventID":4688}"#].map(str::to_owned);
        let ours = |line| format!("a message\n{{\"rule\":{{\"id\":\"r\"}},\"evidence\":[{{\"record\":{line}}}]}}\n");
        let theirs = |line| format!("{{\"rule_id\":\"r\",\"event\":{{\"Line\":{line}}}}}\n");
        let note = compare(&(ours(1) + &ours(2)), &theirs(1), &events).unwrap();
        assert!(note.contains("1 matches are found by both; 1 by only corrflow"), "{note}");
        let error = compare(&ours(1), &(theirs(1) + &theirs(2)), &events).unwrap_err().to_string();
        assert!(error.ends_with("only rsigma has rule r on event 2"), "{error}");
    }
}
