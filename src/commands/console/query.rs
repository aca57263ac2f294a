//! Which correlations a listing is asked for.

use std::fmt;

use corrflow_dataflows::Time;

use super::filter::RuleFilter;
use super::parameters::{Parameters, refusal};
use crate::base::error::Result;
use crate::base::text::{STATUS_NAMES, parse_time};
use crate::plan::ScopeId;

const USUAL_LIMIT: usize = 50;
pub(super) const GREATEST_LIMIT: usize = 500;

pub(super) struct Query {
    pub scope: Option<String>,
    pub rules: RuleFilter,
    /// The start of the entity.
    pub entity: String,
    /// Of the latest version.
    pub statuses: Vec<&'static str>,
    /// The stretch of event time that the window must meet.
    pub from: Option<Time>,
    pub to: Option<Time>,
    pub before: Option<Cursor>,
    pub limit: usize,
}

/// A version's place in a listing. Later output does not move it.
#[derive(Clone)]
pub(super) struct Cursor {
    pub emitted_at: Time,
    pub scope: ScopeId,
    pub id: String,
}

impl Query {
    pub fn new(given: &Parameters<'_>) -> Result<Self> {
        let get = |name: &str| given.get(name);
        let time = |name| {
            get(name).map(parse_time).transpose().map_err(|_| refusal(name, "a time, such as 2026-03-02T09:00:00Z"))
        };
        let status = |name: &str| STATUS_NAMES.into_iter().find(|it| *it == name.trim());
        let statuses = get("status").map_or(Some(STATUS_NAMES.into()), |list| list.split(',').map(status).collect());
        let cursor = |text| Cursor::parse(text).ok_or_else(|| refusal("before", "the `older` or `newer` of a listing"));
        let (from, to) = (time("from")?, time("to")?);
        if from.zip(to).is_some_and(|(from, to)| to <= from) {
            return Err(refusal("to", "later than `from`"));
        }
        Ok(Self {
            scope: get("scope").map(str::to_owned),
            rules: RuleFilter::new(given)?,
            entity: get("entity").unwrap_or_default().to_owned(),
            statuses: statuses.ok_or_else(|| refusal("status", &format!("some of {}", STATUS_NAMES.join(","))))?,
            from,
            to,
            before: get("before").map(cursor).transpose()?,
            limit: given.number("limit", 1..=GREATEST_LIMIT, USUAL_LIMIT)?,
        })
    }
}

impl Cursor {
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(3, '.');
        let emitted_at = parts.next()?.parse().ok()?;
        Some(Self { emitted_at, scope: ScopeId::new(parts.next()?), id: parts.next()?.into() })
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}.{}", self.emitted_at, self.scope.name(), self.id)
    }
}
