//! A page of correlations, each by its latest version.
//!
//! They are listed by the clock of that version, the newest first; then by scope; then from the end of the scope's output.

use std::cmp::{Ordering, Reverse};
use std::collections::{HashSet, VecDeque};
use std::ops::{ControlFlow, Range};

use corrflow_dataflows::Time;
use memchr::memmem;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::archive::Archive;
use super::query::{Cursor, Query};
use crate::base::error::Result;
use crate::plan::ScopeId;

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
    /// Whether none comes after them.
    complete: bool,
    /// How many come before them.
    skipped: u64,
    /// The `before` of the next page, and of the one before this unless that is the first.
    older: Option<String>,
    newer: Option<String>,
}

pub(super) fn micros(stamp: &str) -> Option<Time> {
    stamp.parse::<jiff::Timestamp>().ok().map(jiff::Timestamp::as_microsecond)
}

pub(super) fn list(archive: &Archive<'_>, scopes: Range<usize>, query: &Query) -> Result<Listing> {
    // Within a string its quotes would be escaped, but a field of the evidence can have this name too.
    let mut text = b",\"entity\":".to_vec();
    corrflow_connectors::write_json_string(&query.entity, &mut text);
    text.pop();
    let (mut page, mut passed, mut skipped, mut complete) = (Vec::new(), Vec::new(), 0, true);
    let cursor_scope = query
        .before
        .as_ref()
        .and_then(|cursor| archive.report.scopes.iter().position(|it| it.name == cursor.scope.name()));
    for scope in scopes {
        let id = ScopeId::new(&archive.report.scopes[scope].name);
        let mut scan = Scan::new(query, id, Some(scope).cmp(&cursor_scope), &text);
        complete &= archive.search(scope, &String::from_utf8_lossy(&text), |line| scan.take(line))?;
        page.extend(scan.page);
        passed.extend(scan.passed);
        skipped += scan.skipped;
    }
    page.sort_by_key(|(cursor, _)| Reverse(cursor.emitted_at));
    passed.sort_by_key(|cursor| Reverse(cursor.emitted_at));
    let length = page.iter().scan(0, |bytes, (_, head)| Some(std::mem::replace(bytes, *bytes + head.entity.len())));
    let length = length.take(query.limit).take_while(|bytes| *bytes <= MOST_BYTES).count();
    let older = page.get(length).map(|_| page[length - 1].0.to_string());
    Ok(Listing {
        complete: complete && older.is_none(),
        correlations: page.into_iter().take(length).map(|(_, head)| head).collect(),
        skipped,
        older,
        newer: passed.iter().rev().nth(query.limit).map(Cursor::to_string),
    })
}

/// Goes through one scope's versions, the newest first. Only those on the page are parsed whole.
struct Scan<'a> {
    query: &'a Query,
    scope: ScopeId,
    /// Whether this scope is listed before or after the scope of the query's cursor.
    order: Ordering,
    entity: &'a [u8],
    /// The ids whose earlier versions are still to come.
    revised: HashSet<Vec<u8>>,
    /// Whether the cursor's own version has gone by.
    is_past_cursor: bool,
    skipped: u64,
    /// The last of those, enough to find the page before.
    passed: VecDeque<Cursor>,
    page: Vec<(Cursor, Head)>,
    bytes: usize,
}

impl<'a> Scan<'a> {
    fn new(query: &'a Query, scope: ScopeId, order: Ordering, entity: &'a [u8]) -> Self {
        let (revised, is_past_cursor, skipped, passed, page, bytes) = Default::default();
        Self { query, scope, order, entity, revised, is_past_cursor, skipped, passed, page, bytes }
    }

    fn take(&mut self, line: &[u8]) -> ControlFlow<()> {
        let is_full = self.bytes > MOST_BYTES;
        match self.consider(line) {
            Some(()) if is_full || self.page.len() > self.query.limit => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        }
    }

    /// Gives something if it has put the version on the page.
    fn consider(&mut self, line: &[u8]) -> Option<()> {
        let (id, emitted_at) = (text_after(line, b"{\"id\":\"")?, text_after(line, b"},\"emitted_at\":\"")?);
        let (before, is_past_cursor) = (self.query.before.as_ref(), self.is_past_cursor);
        self.is_past_cursor |= before.is_some_and(|it| it.id == id && Some(it.emitted_at) == micros(emitted_at));
        let is_latest = match line.split(|byte| *byte == b',').nth(1)? {
            b"\"version\":1" => !self.revised.remove(id.as_bytes()),
            _ => !self.revised.contains(id.as_bytes()) && self.revised.insert(id.into()),
        };
        if !is_latest || !self.fits(line)? {
            return None;
        }
        let cursor = Cursor { emitted_at: micros(emitted_at)?, scope: self.scope.clone(), id: id.to_owned() };
        let order = before.map(|it| it.emitted_at.cmp(&cursor.emitted_at).then(self.order));
        if order.is_some_and(|order| order.is_lt() || order.is_eq() && !is_past_cursor) {
            self.skipped += 1;
            self.passed.drain(..self.passed.len().saturating_sub(self.query.limit));
            self.passed.push_back(cursor);
            return None;
        }
        let head: Head = serde_json::from_slice(line).ok()?;
        self.bytes += head.entity.len();
        self.page.push((cursor, head));
        Some(())
    }

    fn fits(&self, line: &[u8]) -> Option<bool> {
        let Query { statuses, from, to, .. } = self.query;
        if !statuses.contains(&text_after(line, b",\"status\":\"")?) {
            return Some(false);
        }
        let rest = &line[memmem::find(line, b",\"entity\":")?..];
        if !rest.starts_with(self.entity) || from.or(*to).is_none() {
            return Some(rest.starts_with(self.entity));
        }
        let window = &rest[memmem::find(rest, b",\"window\":")?..];
        let window = &window[..memchr::memchr(b'}', window)?];
        // A global window has no bounds, and meets any stretch.
        let [start, end] = [&b"\"start\":\""[..], b"\"end\":\""].map(|key| text_after(window, key).and_then(micros));
        Some(start.zip(*to).is_none_or(|(start, to)| start < to) && end.zip(*from).is_none_or(|(end, from)| from < end))
    }
}

/// The string that follows the first `key`, if it has no escapes. A version's own fields come before its evidence.
fn text_after<'a>(line: &'a [u8], key: &[u8]) -> Option<&'a str> {
    let rest = &line[memmem::find(line, key)? + key.len()..];
    str::from_utf8(&rest[..memchr::memchr(b'"', rest)?]).ok()
}
