//! Whether two engines reached the same final results.
//!
//! A result is identified by scope, entity and window, and compared by counts, confidence and
//! evidence, in order. Ids, version numbers, `emitted_at` and versions that are not `final` depend
//! on how an engine paces its watermark, and are ignored.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

/// How many differences an error spells out.
const DIFFERENCES_SHOWN: usize = 5;

/// The final results of one run.
#[derive(Debug, Default)]
pub struct Finals(BTreeMap<Key, Content>);

impl Finals {
    /// Reads every `correlation.*.jsonl` in an output folder.
    pub fn read(dir: &Path) -> Result<Self> {
        let mut finals = Self::default();
        for entry in fs::read_dir(dir).with_context(|| format!("cannot list {}", dir.display()))? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with("correlation.") && name.ends_with(".jsonl") {
                let file = BufReader::new(File::open(entry.path())?);
                for (line, number) in file.lines().zip(1u64..) {
                    finals.add(&line?).with_context(|| format!("{name}, line {number}"))?;
                }
            }
        }
        Ok(finals)
    }

    /// How many there are.
    #[cfg(feature = "kafka")]
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Takes one version of a correlation, in JSON.
    pub fn add(&mut self, line: &str) -> Result<()> {
        let record: Record = serde_json::from_str(line)?;
        if record.status == "final" {
            let key = Key { scope: record.scope, entity: record.entity, window: record.window };
            ensure!(!self.0.contains_key(&key), "{key:?} is final twice");
            let content = Content {
                counts: record.counts,
                confidence_millionths: (record.confidence * 1e6).round() as u32,
                evidence: record.evidence,
            };
            self.0.insert(key, content);
        }
        Ok(())
    }
}

/// The number of final results, if both sides have the same ones and there are some.
pub fn check(corrflow: &Finals, peer: &Finals) -> Result<usize> {
    let keys: BTreeSet<&Key> = corrflow.0.keys().chain(peer.0.keys()).collect();
    ensure!(!keys.is_empty(), "neither engine has a final result; use more events");

    let differing: Vec<_> = keys.iter().filter(|key| corrflow.0.get(key) != peer.0.get(key)).collect();
    if differing.is_empty() {
        return Ok(keys.len());
    }
    let side = |finals: &Finals, key| match finals.0.get(key) {
        Some(content) => format!("{content:?}"),
        None => "missing".to_owned(),
    };
    let details: Vec<String> = differing
        .iter()
        .take(DIFFERENCES_SHOWN)
        .map(|&&key| format!("{key:?}\n  corrflow: {}\n  the peer: {}", side(corrflow, key), side(peer, key)))
        .collect();
    bail!(
        "the engines differ on {} of {} final results, starting with\n{}",
        differing.len(),
        keys.len(),
        details.join("\n"),
    )
}

#[derive(Deserialize)]
struct Record {
    status: String,
    scope: String,
    entity: String,
    window: Window,
    confidence: f64,
    counts: BTreeMap<String, u64>,
    evidence: Vec<Evidence>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    scope: String,
    entity: String,
    window: Window,
}

#[derive(Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Window {
    start: Time,
    end: Time,
}

#[derive(Debug, PartialEq)]
struct Content {
    counts: BTreeMap<String, u64>,
    confidence_millionths: u32,
    evidence: Vec<Evidence>,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Evidence {
    role: String,
    source: String,
    id: String,
    time: Time,
    #[serde(default)]
    fields: BTreeMap<String, serde_json::Value>,
}

/// An ISO 8601 time in UTC, without the trailing zeros on which engines are free to differ.
#[derive(Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(from = "String")]
struct Time(String);

impl From<String> for Time {
    fn from(text: String) -> Self {
        match text.strip_suffix('Z').filter(|time| time.contains('.')) {
            Some(time) => Self(format!("{}Z", time.trim_end_matches('0').trim_end_matches('.'))),
            None => Self(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RESULT: &str = concat!(
        r#"{"id":"9f2c","version":2,"status":"final","scope":"s","entity":"c-17","#,
        r#""window":{"start":"2026-03-02T09:55:00Z","end":"2026-03-02T09:56:00Z"},"#,
        r#""confidence":0.8,"counts":{"decline":1,"call":1},"evidence":["#,
        r#"{"role":"decline","source":"events","id":"e-1","time":"2026-03-02T09:55:10.5Z"},"#,
        r#"{"role":"call","source":"events","id":"e-2","time":"2026-03-02T09:55:20Z"}]}"#,
    );

    fn finals(lines: &[&str]) -> Finals {
        let mut finals = Finals::default();
        lines.iter().for_each(|line| finals.add(line).unwrap());
        finals
    }

    fn edited(from: &str, to: &str) -> String {
        assert!(RESULT.contains(from), "{from}");
        RESULT.replace(from, to)
    }

    #[test]
    fn spelling_ids_and_versions_do_not_matter() {
        for (from, to) in [
            ("10.5Z", "10.500000Z"),
            (":00Z", ":00.000Z"),
            ("0.8", "0.800000"),
            ("9f2c", "77aa"),
            (r#""version":2"#, r#""version":3"#),
            (r#""decline":1,"call":1"#, r#""call":1,"decline":1"#),
        ] {
            let agreed = check(&finals(&[RESULT]), &finals(&[&edited(from, to)]));
            assert_eq!(agreed.unwrap(), 1, "{to}");
        }
    }

    #[test]
    fn a_difference_in_any_compared_field_is_found() {
        for (from, to) in [
            ("c-17", "c-18"),
            ("09:55:00Z", "09:54:00Z"),
            ("09:56:00Z", "09:57:00Z"),
            ("0.8", "0.800001"),
            (r#""call":1"#, r#""call":2"#),
            (r#""role":"call""#, r#""role":"login""#),
            ("e-2", "e-3"),
            ("10.5Z", "10.05Z"),
            ("final", "confirmed"),
        ] {
            let agreed = check(&finals(&[RESULT]), &finals(&[&edited(from, to)]));
            assert!(agreed.is_err(), "{to}");
        }
    }

    #[test]
    fn the_order_of_evidence_matters() {
        let mut reversed = finals(&[RESULT]);
        reversed.0.values_mut().for_each(|content| content.evidence.reverse());
        assert!(check(&finals(&[RESULT]), &reversed).is_err());
    }

    #[test]
    fn a_result_on_one_side_only_is_named() {
        let (one, two) = (finals(&[RESULT]), finals(&[RESULT, &edited("c-17", "c-18")]));
        let error = check(&one, &two).unwrap_err().to_string();
        assert!(error.starts_with("the engines differ on 1 of 2 final results"), "{error}");
        assert!(error.contains("c-18") && error.contains("corrflow: missing"), "{error}");
        assert!(check(&two, &one).unwrap_err().to_string().ends_with("missing"));
    }

    #[test]
    fn no_results_are_no_agreement() {
        assert!(check(&finals(&[]), &finals(&[])).is_err());
    }

    #[test]
    fn a_result_is_final_once() {
        assert!(finals(&[RESULT]).add(RESULT).is_err());
    }

    #[test]
    fn a_folder_is_read_across_its_correlation_files() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("correlation.s.0.jsonl"), RESULT).unwrap();
        fs::write(dir.path().join("correlation.s.1.jsonl"), edited("c-17", "c-18")).unwrap();
        fs::write(dir.path().join("dlq.late.jsonl"), "{}").unwrap();
        assert_eq!(Finals::read(dir.path()).unwrap().0.len(), 2);
    }
}
