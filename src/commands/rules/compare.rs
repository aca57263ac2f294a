//! Holds the correlations that were emitted against those that a test expects.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::suite::{Expected, Figure, Instant, Version};
use crate::base::text::STATUS_NAMES;
use crate::record::instant;

/// The versions of one id. There is at least one.
pub(super) struct Emitted(pub Vec<Value>);

/// A key as a test writes it, what the test expects there, and what there is.
pub(super) type Difference = (String, Value, Value);

impl Emitted {
    /// From a scope's output, in the order of their first versions.
    pub fn all(records: Vec<Value>) -> Vec<Self> {
        let (mut all, mut places) = (Vec::<Self>::new(), BTreeMap::new());
        for record in records {
            let place = *places.entry(record["id"].to_string()).or_insert(all.len());
            all.resize_with(all.len().max(place + 1), || Self(Vec::new()));
            all[place].0.push(record);
        }
        all
    }

    pub fn last(&self) -> &Value {
        &self.0[self.0.len() - 1]
    }

    fn statuses(&self) -> Value {
        self.0.iter().map(|version| version["status"].clone()).collect()
    }

    /// As an item of `expect`.
    pub fn as_expected(&self) -> String {
        let last = self.last();
        let mut keys = json!({ "scope": last["scope"], "entity": last["entity"], "start": last["window"]["start"] });
        (keys["counts"], keys["values"]) = (last["counts"].clone(), last["values"].clone());
        if last["status"] != "final" {
            keys["versions"] = self.0.iter().map(|version| json!({ "status": version["status"] })).collect();
        }
        keys.as_object_mut()
            .into_iter()
            .for_each(|keys| keys.retain(|_, value| !value.is_null() && *value != json!({})));
        in_toml(&keys)
    }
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
    (confidence, counts, values): (Option<f64>, &BTreeMap<String, u64>, &BTreeMap<String, Figure>),
    record: &Value,
) -> Vec<Difference> {
    let confidence = confidence.map(|it| (format!("{prefix}confidence"), json!(it), record["confidence"].clone()));
    let counts = counts.iter().map(|(role, count)| ("counts", role, json!(count)));
    let values = values.iter().map(|(name, figure)| match figure {
        Figure::Number(number) => ("values", name, json!(number)),
        Figure::Null(_) => ("values", name, Value::Null),
    });
    let pairs = counts
        .chain(values)
        .map(|(key, name, wanted)| (format!("{prefix}{key}.{name}"), wanted, record[key][name].clone()));
    confidence.into_iter().chain(pairs).collect()
}

impl Expected {
    /// `None` for a correlation of another scope or entity.
    pub fn differences(&self, scope: &str, emitted: &Emitted) -> Option<Vec<Difference>> {
        let last = Some(emitted.last()).filter(|last| last["scope"] == scope && last["entity"] == *self.entity)?;
        let time = |key: String, wanted: Option<Instant>, found: &Value| Some((key, instant(wanted?.0), found.clone()));
        let mut pairs = figures("", (self.confidence, &self.counts, &self.values), last);
        pairs.extend(time("start".to_owned(), self.start, &last["window"]["start"]));
        pairs.extend(time("end".to_owned(), self.end, &last["window"]["end"]));
        let cited = last["evidence"].as_array().into_iter().flatten().map(|citation| citation["id"].clone());
        pairs.extend(self.evidence.as_ref().map(|ids| ("evidence".to_owned(), json!(ids), cited.collect())));
        let name = |version: &Version| STATUS_NAMES[version.status as usize];
        match self.versions.as_ref().map(|versions| (versions, versions.iter().map(name).collect::<Value>())) {
            None => pairs.push(("its last version".to_owned(), json!("final"), last["status"].clone())),
            Some((_, statuses)) if statuses != emitted.statuses() => {
                pairs.push(("versions".to_owned(), statuses, emitted.statuses()))
            }
            Some((versions, _)) => {
                for (index, (wanted, found)) in versions.iter().zip(&emitted.0).enumerate() {
                    let prefix = format!("versions[{index}].");
                    pairs.extend(figures(&prefix, (wanted.confidence, &wanted.counts, &wanted.values), found));
                    pairs.extend(time(prefix + "at", wanted.at, &found["emitted_at"]));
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
