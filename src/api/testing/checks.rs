//! The promises that a trial checks in a scope's output. Each error tells of the first place where one is broken.

use std::collections::{BTreeMap, BTreeSet};

use corrflow_dataflows::runtime::Status;
use serde_json::{Map, Value};

use super::Seen;
use crate::record::{Correlation, plain_json, status_name};

/// What a correlation says, without the fields that tell of its history.
type Content = Map<String, Value>;

fn content(version: &Correlation) -> Content {
    let mut content: Content = serde_json::from_str(&plain_json(version)).unwrap_or_default();
    content.retain(|key, _| !["id", "version", "status", "supersedes", "emitted_at", "replaced_by"].contains(&&**key));
    content
}

/// The final correlations by id, if every id's versions are in order.
pub(super) fn finals(output: &str, seen: &mut Seen) -> Result<BTreeMap<String, Content>, String> {
    let mut latest = BTreeMap::<String, Correlation>::new();
    for line in output.lines() {
        let new: Correlation = serde_json::from_str(line).map_err(|cause| format!("{cause} in the output {line}"))?;
        let before = latest.get(&new.id);
        let expected = before.map_or(1, |before| before.version + 1);
        if new.version != expected {
            return Err(format!("version {expected} of an id should come next, and this does: {line}"));
        }
        if before.is_some_and(|before| before.status == Status::Final) {
            return Err(format!("a final correlation is revised: {line}"));
        }
        seen.finals += u64::from(new.status == Status::Final);
        seen.retractions += u64::from(!new.stands());
        seen.revisions += u64::from(before.is_some_and(|before| content(before) != content(&new)));
        latest.insert(new.id.clone(), new);
    }
    latest.retain(|_, last| last.stands());
    match latest.values().find(|last| last.status != Status::Final) {
        Some(Correlation { id, status, .. }) => {
            Err(format!("the id {id:?} ends on {:?}, and not on \"final\" or \"retracted\"", status_name(*status)))
        }
        None => Ok(latest.into_iter().map(|(id, last)| (id, content(&last))).collect()),
    }
}

pub(super) fn same_finals(
    streamed: &BTreeMap<String, Content>,
    batch: &BTreeMap<String, Content>,
) -> Result<(), String> {
    let ids: BTreeSet<_> = streamed.keys().chain(batch.keys()).collect();
    let mut pairs = ids.into_iter().map(|id| [streamed.get(id), batch.get(id)]);
    let Some(pair) = pairs.find(|[streamed, batch]| streamed != batch) else { return Ok(()) };
    let field = match pair {
        [Some(streamed), Some(batch)] => streamed.keys().find(|key| streamed.get(*key) != batch.get(*key)),
        _ => None,
    };
    let field = field.map(|field| format!(" in `{field}`")).unwrap_or_default();
    let [streamed, batch] =
        pair.map(|content| content.map_or("nothing".to_owned(), |it| Value::from(it.clone()).to_string()));
    Err(format!(
        "a final correlation differs from that of --batch{field}, so the operator depends on how events arrive\n\
         streamed: {streamed}\n   batch: {batch}"
    ))
}

pub(super) fn same_bytes(one: &str, other: &str, workers: usize) -> Result<(), String> {
    let lines = |output| str::lines(output).chain(["nothing"]);
    match lines(one).zip(lines(other)).enumerate().find(|(_, (one, other))| one != other) {
        Some((index, (one, other))) => Err(format!(
            "line {} of the output depends on the number of workers\n1 worker:  {one}\n{workers} workers: {other}",
            index + 1
        )),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn history(versions: &[(u64, &str)]) -> Result<usize, String> {
        let rest = r#""scope":"s","entity":"e","window":{},"confidence":1,"counts":{},"values":{},"evidence":[]"#;
        let line = |(version, status): &(u64, &str)| {
            format!(
                r#"{{"id":"a","version":{version},"status":"{status}","emitted_at":"2026-03-02T10:00:00Z",{rest}}}"#
            )
        };
        let output = versions.iter().map(line).collect::<Vec<_>>().join("\n");
        finals(&output, &mut Seen::default()).map(|finals| finals.len())
    }

    #[test]
    fn broken_histories_are_told_from_sound_ones() {
        assert_eq!(history(&[(1, "confirmed"), (2, "retracted"), (3, "final")]), Ok(1));
        assert_eq!(history(&[(1, "confirmed"), (2, "retracted")]), Ok(0));
        assert!(history(&[(1, "confirmed"), (3, "final")]).unwrap_err().contains("version 2"));
        assert!(history(&[(1, "final"), (2, "retracted")]).unwrap_err().contains("is revised"));
        assert!(history(&[(1, "confirmed")]).unwrap_err().contains("ends on \"confirmed\""));
    }
}
