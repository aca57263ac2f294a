//! The latest version of the correlations that changed last.

use std::collections::HashSet;
use std::ops::{ControlFlow, Range};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::archive::Archive;
use crate::error::{Error, Result};
use crate::health::Stamp;

const USUAL_LIMIT: usize = 50;
const GREATEST_LIMIT: usize = 500;
/// Of the versions behind one answer, for each scope.
pub(super) const MOST_BYTES: usize = 16 << 20;

/// A version without its values and evidence.
#[derive(Serialize, Deserialize)]
pub(super) struct Head {
    pub id: String,
    pub version: u64,
    pub status: String,
    pub scope: String,
    pub entity: String,
    pub window: Window,
    pub confidence: f64,
    pub counts: Map<String, Value>,
    pub emitted_at: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Window {
    pub start: Option<String>,
    pub end: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Listing {
    correlations: Vec<Head>,
    /// Whether there is no other.
    complete: bool,
}

pub(super) fn limit(given: Option<&str>) -> Result<usize> {
    let limit =
        given.map_or(Some(USUAL_LIMIT), |text| text.parse().ok()).filter(|it| (1..=GREATEST_LIMIT).contains(it));
    limit.ok_or_else(|| Error::Usage(format!("`limit` must be a number from 1 to {GREATEST_LIMIT}")))
}

/// With `entity`, only those whose entity starts with it.
pub(super) fn list(archive: &Archive<'_>, scopes: Range<usize>, entity: Option<&str>, limit: usize) -> Result<Listing> {
    let (prefix, mut text) = (entity.unwrap_or_default(), b",\"entity\":".to_vec());
    corrflow_connectors::write_json_string(prefix, &mut text);
    text.pop();
    let (mut correlations, mut complete) = (Vec::new(), true);
    for scope in scopes {
        let (mut seen, mut bytes) = (HashSet::new(), 0);
        complete &= archive.search(scope, &String::from_utf8_lossy(&text), |line| {
            // A line starts with its id, so an older version need not be parsed.
            let id = line.split(|byte| *byte == b',').next().unwrap_or_default();
            let head = (!seen.contains(id)).then(|| serde_json::from_slice::<Head>(line).ok()).flatten();
            if let Some(head) = head.filter(|head| head.entity.starts_with(prefix)) {
                bytes += head.entity.len();
                seen.insert(id.to_vec());
                correlations.push(head);
            }
            if seen.len() > limit || bytes > MOST_BYTES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
    }
    correlations.sort_by_cached_key(|head| std::cmp::Reverse(Stamp::try_from(head.emitted_at.clone()).ok()));
    complete &= correlations.len() <= limit;
    correlations.truncate(limit);
    Ok(Listing { correlations, complete })
}
