//! Warns of values at the start of a file that nearly are what the pipeline looks for.
//!
//! Text is compared exactly, so `Declined` quietly fails `status = 'declined'`, and ` EWR` is an entity of its own.
//! Looking at a sample keeps the check off the path of each record.

use std::collections::{BTreeMap, BTreeSet};

use corrflow_connectors::FileReader;

use crate::base::log::warn;
use crate::base::text::printable;
use crate::plan::{Plan, Subject};

const SAMPLE_BYTES: usize = 1 << 16;
const SHOWN: usize = 60;

/// Gives at most one warning for each field.
pub(super) fn warn_of(plan: &Plan, source: usize, mut reader: FileReader) {
    // The replay itself reports a file that cannot be read.
    let Ok(Some(sample)) = reader.next_chunk(SAMPLE_BYTES) else { return };
    let (mut sought, mut keys) = (BTreeMap::<usize, BTreeMap<String, Vec<&str>>>::new(), BTreeSet::new());
    for input in plan.readers(source).map(|(scope, input)| &plan.scopes[scope].inputs[input]) {
        if let Subject::Key(slots) = &input.subject {
            keys.extend(slots.iter().copied());
        }
        for (slot, text) in input.conditions.iter().flat_map(|(_, test)| test).flat_map(|test| test.sought_texts()) {
            sought.entry(slot).or_default().entry(fold(text)).or_default().push(text);
        }
    }
    let mut found = BTreeMap::new();
    sample.decode(|_, row| {
        let Ok(row) = row else { return };
        for (&slot, texts) in &sought {
            if let Some(value) = row.text(slot)
                && let Some(alike) = texts.get(&fold(value)).filter(|alike| !alike.contains(&value))
            {
                found.entry(slot).or_insert_with(|| {
                    let (value, text) = (printable(value, SHOWN), printable(alike[0], SHOWN));
                    format!("\"{value}\", which does not equal '{text}'; if it should, use lower(), trim() or IN")
                });
            }
        }
        for &slot in &keys {
            if let Some(value) = row.text(slot).filter(|value| value.trim() != *value) {
                found.entry(slot).or_insert_with(|| {
                    let value = printable(value, SHOWN);
                    format!("\"{value}\", whose spaces are part of the entity; to drop them, derive it with trim()")
                });
            }
        }
    });
    let source = &plan.sources[source];
    for (slot, complaint) in found {
        warn(format_args!("in source `{}`, {} holds {complaint}", source.name, source.describe(&[slot])));
    }
}

/// Without letter case, full-width forms, surrounding spaces or a final period.
fn fold(text: &str) -> String {
    let narrow = |c| if let '！'..='～' = c { char::from((c as u32 - '！' as u32) as u8 + b'!') } else { c };
    text.trim().trim_end_matches('.').chars().map(narrow).flat_map(char::to_lowercase).collect()
}
