//! A page of correlations, each by its latest version.
//!
//! They are listed by the clock of that version, the newest first; then by scope; then from the end of the scope's
//! output.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use corrflow_dataflows::Time;
use serde::Serialize;

use super::archive::Archive;
use super::query::{Cursor, Query};
use super::stored::{Stored, Wanted};
use crate::base::error::Result;
use crate::plan::{Rule, ScopeId};
use crate::record::{Correlation, Instant, OrderedMap, Window, status_name};

/// The most that one answer holds of each scope's versions.
pub(super) const MOST_BYTES: usize = 16 << 20;

/// The fields of a version that a row of the list shows.
#[derive(Serialize)]
pub(super) struct Head {
    id: String,
    version: u64,
    status: &'static str,
    scope: String,
    entity: String,
    window: Window,
    confidence: f64,
    counts: OrderedMap<u64>,
    emitted_at: Instant,
}

impl From<&Correlation> for Head {
    fn from(whole: &Correlation) -> Self {
        Self {
            id: whole.id.clone(),
            version: whole.version,
            status: status_name(whole.status),
            scope: whole.scope.clone(),
            entity: whole.entity.clone(),
            window: whole.window,
            confidence: whole.confidence,
            counts: whole.counts.clone(),
            emitted_at: whole.emitted_at,
        }
    }
}

#[derive(Serialize)]
pub(super) struct Listing {
    correlations: Vec<Head>,
    /// By name: the rule of each scope on this page that has one.
    rules: BTreeMap<String, Arc<Rule>>,
    /// Whether this is the last page.
    complete: bool,
    /// The number of correlations on the pages before.
    skipped: u64,
    /// The `before` that asks for the next page.
    older: Option<String>,
    /// The same for the previous page, unless that is the first.
    newer: Option<String>,
}

pub(super) fn list(archive: &Archive<'_>, scopes: Range<usize>, query: &Query) -> Result<Listing> {
    let wanted = Wanted::entity(&query.entity);
    let (mut page, mut passed, mut skipped, mut complete) = (Vec::new(), Vec::new(), 0, true);
    let position = |scope: &ScopeId| archive.report.scopes.iter().position(|it| it.name == scope.name());
    let cursor_scope = query.before.as_ref().and_then(|cursor| position(&cursor.scope));
    for scope in scopes.filter(|scope| query.rules.fits(&archive.report.scopes[*scope])) {
        let id = ScopeId::new(&archive.report.scopes[scope].name);
        let floor = page.get(query.limit).map(|(cursor, _): &(Cursor, _)| cursor.emitted_at);
        let mut scan = Scan::new(query, id, Some(scope).cmp(&cursor_scope), floor);
        complete &= archive.search(scope, &wanted, |version| scan.take(version))?;
        page.extend(scan.page);
        passed.extend(scan.passed);
        skipped += scan.skipped;
        // One more than the page holds tells whether there is another.
        page.sort_by_key(|(cursor, _)| Reverse(cursor.emitted_at));
        page.truncate(query.limit + 1);
    }
    passed.sort_by_key(|cursor| Reverse(cursor.emitted_at));
    let length = page.iter().scan(0, |bytes, (_, head)| Some(std::mem::replace(bytes, *bytes + head.entity.len())));
    let length = length.take(query.limit).take_while(|bytes| *bytes <= MOST_BYTES).count();
    let older = page.get(length).map(|_| page[length - 1].0.to_string());
    let rule = |(cursor, head): &(Cursor, Head)| {
        Some((head.scope.clone(), archive.report.scopes[position(&cursor.scope)?].rule.clone()?))
    };
    Ok(Listing {
        rules: page.iter().take(length).filter_map(rule).collect(),
        complete: complete && older.is_none(),
        correlations: page.into_iter().take(length).map(|(_, head)| head).collect(),
        skipped,
        older,
        newer: passed.iter().rev().nth(query.limit).map(Cursor::to_string),
    })
}

/// Goes through one scope's versions, the newest first. Only those on the page are read whole.
struct Scan<'a> {
    query: &'a Query,
    scope: ScopeId,
    /// Whether this scope is listed before or after the scope of the query's cursor.
    order: Ordering,
    /// Other scopes have filled the page with versions that are no older than this.
    floor: Option<Time>,
    /// The ids whose earlier versions are still to come.
    revised: HashSet<String>,
    /// Whether the cursor's own version has gone by.
    is_past_cursor: bool,
    skipped: u64,
    /// The last correlations that were skipped, enough to find the previous page.
    passed: VecDeque<Cursor>,
    page: Vec<(Cursor, Head)>,
    bytes: usize,
}

impl<'a> Scan<'a> {
    fn new(query: &'a Query, scope: ScopeId, order: Ordering, floor: Option<Time>) -> Self {
        let (revised, is_past_cursor, skipped, passed, page, bytes) = Default::default();
        Self { query, scope, order, floor, revised, is_past_cursor, skipped, passed, page, bytes }
    }

    fn take(&mut self, version: Stored<'_>) -> ControlFlow<()> {
        if self.floor.is_some_and(|floor| version.emitted_at().is_some_and(|at| at <= floor)) {
            return ControlFlow::Break(());
        }
        let is_full = self.bytes > MOST_BYTES;
        match self.consider(version) {
            Some(()) if is_full || self.page.len() > self.query.limit => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        }
    }

    /// Returns `Some` if it has put the version on the page.
    fn consider(&mut self, version: Stored<'_>) -> Option<()> {
        let (id, emitted_at) = (version.id()?, version.emitted_at()?);
        let (before, is_past_cursor) = (self.query.before.as_ref(), self.is_past_cursor);
        self.is_past_cursor |= before.is_some_and(|it| it.id == id && it.emitted_at == emitted_at);
        let is_latest = match version.is_first() {
            true => !self.revised.remove(id),
            false => !self.revised.contains(id) && self.revised.insert(id.to_owned()),
        };
        if !is_latest || !self.fits(version)? {
            return None;
        }
        let cursor = Cursor { emitted_at, scope: self.scope.clone(), id: id.to_owned() };
        let order = before.map(|it| it.emitted_at.cmp(&cursor.emitted_at).then(self.order));
        if order.is_some_and(|order| order.is_lt() || order.is_eq() && !is_past_cursor) {
            self.skipped += 1;
            self.passed.drain(..self.passed.len().saturating_sub(self.query.limit));
            self.passed.push_back(cursor);
            return None;
        }
        let head = Head::from(&version.record()?);
        self.bytes += head.entity.len();
        self.page.push((cursor, head));
        Some(())
    }

    fn fits(&self, version: Stored<'_>) -> Option<bool> {
        let Query { statuses, from, to, .. } = self.query;
        let is_wanted = statuses.contains(&version.status_name()?);
        if !is_wanted || from.or(*to).is_none() {
            return Some(is_wanted);
        }
        let window = version.window()?.range();
        Some(to.is_none_or(|to| window.start < to) && from.is_none_or(|from| from < window.end))
    }
}
