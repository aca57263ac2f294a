//! Compares the correlations that were emitted with those that a test expects.

use std::collections::BTreeMap;

use corrflow_dataflows::runtime::Status;
use serde::Serialize;
use serde_json::{Value, json};

use super::suite::{Expected, ExpectedTime, ExpectedValue, ExpectedVersion};
use crate::record::{Correlation, Instant, plain_json, status_name};

/// The versions of one correlation. There is at least one.
pub(super) struct Versions(Vec<Correlation>);

/// A key as a test writes it, what the test expects there, and what there is.
pub(super) type Difference = (String, Value, Value);

impl Versions {
    /// Groups a scope's output by id, in the order of the first versions.
    pub fn group(records: Vec<Correlation>) -> Vec<Self> {
        let (mut all, mut places) = (Vec::<Self>::new(), BTreeMap::new());
        for record in records {
            let place = *places.entry(record.id.clone()).or_insert(all.len());
            all.resize_with(all.len().max(place + 1), || Self(Vec::new()));
            all[place].0.push(record);
        }
        all
    }

    fn last(&self) -> &Correlation {
        &self.0[self.0.len() - 1]
    }

    fn statuses(&self) -> Value {
        self.0.iter().map(|version| status_name(version.status)).collect()
    }

    /// The item of `expect` that it would meet.
    pub fn as_expected(&self) -> String {
        let last = self.last();
        let mut keys = json!({ "scope": last.scope, "entity": last.entity, "start": last.window.start });
        (keys["counts"], keys["values"]) = (as_value(&last.counts), as_value(&last.values));
        if last.status != Status::Final {
            keys["versions"] = self.0.iter().map(|version| json!({ "status": status_name(version.status) })).collect();
        }
        if let Some(keys) = keys.as_object_mut() {
            keys.retain(|_, value| !value.is_null() && *value != json!({}));
        }
        in_toml(&keys)
    }
}

/// Goes by way of the record's spelling, so that a difference shows a confidence of 1 as `1`.
fn as_value(field: &impl Serialize) -> Value {
    serde_json::from_str(&plain_json(field)).unwrap_or_default()
}

pub(super) fn in_toml(value: &Value) -> String {
    let key = |name: &String| match name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-') {
        true => name.clone(),
        false => json!(name).to_string(),
    };
    match value {
        Value::Null => "\"null\"".to_owned(),
        Value::Array(items) => format!("[{}]", items.iter().map(in_toml).collect::<Vec<_>>().join(", ")),
        Value::Object(keys) => {
            let keys: Vec<_> = keys.iter().map(|(name, value)| format!("{} = {}", key(name), in_toml(value))).collect();
            format!("{{ {} }}", keys.join(", "))
        }
        other => other.to_string(),
    }
}

/// `620` equals `620.0`, and whole numbers compare exactly.
fn is_same(a: &Value, b: &Value) -> bool {
    a == b || (a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64()
}

fn figures(
    prefix: &str,
    (confidence, counts, values): (Option<f64>, &BTreeMap<String, u64>, &BTreeMap<String, ExpectedValue>),
    record: &Correlation,
) -> Vec<Difference> {
    let confidence = confidence.map(|it| (format!("{prefix}confidence"), json!(it), as_value(&record.confidence)));
    let counts = counts
        .iter()
        .map(|(role, count)| (format!("{prefix}counts.{role}"), json!(count), json!(record.counts.get(role))));
    let values = values.iter().map(|(name, value)| {
        let wanted = if let ExpectedValue::Number(number) = value { json!(number) } else { Value::Null };
        (format!("{prefix}values.{name}"), wanted, as_value(&record.values.get(name)))
    });
    confidence.into_iter().chain(counts).chain(values).collect()
}

impl Expected {
    /// `None` for a correlation of another scope or entity.
    pub fn differences(&self, scope: &str, emitted: &Versions) -> Option<Vec<Difference>> {
        let last = Some(emitted.last()).filter(|last| last.scope == scope && last.entity == self.entity)?;
        let time = |key: String, wanted: Option<ExpectedTime>, found: Option<Instant>| {
            Some((key, json!(Instant(wanted?.0)), json!(found)))
        };
        let mut pairs = figures("", (self.confidence, &self.counts, &self.values), last);
        pairs.extend(time("start".to_owned(), self.start, last.window.start));
        pairs.extend(time("end".to_owned(), self.end, last.window.end));
        let cited = last.evidence.iter().map(|event| event.id.as_str());
        pairs.extend(self.evidence.as_ref().map(|ids| ("evidence".to_owned(), json!(ids), cited.collect())));
        let name = |version: &ExpectedVersion| status_name(version.status);
        match self.versions.as_ref().map(|versions| (versions, versions.iter().map(name).collect::<Value>())) {
            None => pairs.push(("its last version".to_owned(), json!("final"), status_name(last.status).into())),
            Some((_, statuses)) if statuses != emitted.statuses() => {
                pairs.push(("versions".to_owned(), statuses, emitted.statuses()))
            }
            Some((versions, _)) => {
                for (index, (wanted, found)) in versions.iter().zip(&emitted.0).enumerate() {
                    let prefix = format!("versions[{index}].");
                    pairs.extend(figures(&prefix, (wanted.confidence, &wanted.counts, &wanted.values), found));
                    pairs.extend(time(prefix + "at", wanted.at, Some(found.emitted_at)));
                }
            }
        }
        pairs.retain(|(_, wanted, found)| !is_same(wanted, found));
        Some(pairs)
    }
}

/// For each emitted correlation, the expectation that it meets. `fits` lists, for each expectation, those that would.
///
/// A vague expectation must not take the correlation that only a precise one fits, so this finds a largest matching.
pub(super) fn pair(fits: &[Vec<usize>], emitted: usize) -> Vec<Option<usize>> {
    fn place(expected: usize, fits: &[Vec<usize>], taken_by: &mut [Option<usize>], tried: &mut [bool]) -> bool {
        let free = fits[expected].iter().find(|it| taken_by[**it].is_none());
        let found = free.or_else(|| {
            fits[expected].iter().find(|it| {
                !std::mem::replace(&mut tried[**it], true)
                    && taken_by[**it].is_some_and(|other| place(other, fits, taken_by, tried))
            })
        });
        found.map(|found| taken_by[*found] = Some(expected)).is_some()
    }
    let mut taken_by = vec![None; emitted];
    (0..fits.len()).for_each(|expected| _ = place(expected, fits, &mut taken_by, &mut vec![false; emitted]));
    taken_by
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_vague_expectation_makes_way_for_a_precise_one() {
        assert_eq!(super::pair(&[vec![0, 1, 2], vec![0, 1], vec![0], vec![0]], 3), [Some(2), Some(1), Some(0)]);
    }
}
