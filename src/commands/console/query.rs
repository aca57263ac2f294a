//! Which correlations a listing is asked for.

use std::collections::BTreeMap;
use std::fmt;

use corrflow_dataflows::Time;

use crate::base::error::{Error, Result};
use crate::base::text::{STATUS_NAMES, parse_time};
use crate::plan::ScopeId;

const USUAL_LIMIT: usize = 50;
const GREATEST_LIMIT: usize = 500;

pub(super) struct Query {
    pub scope: Option<String>,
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
    /// A parameter that is empty is not given.
    pub fn parse(text: &str) -> Result<Self> {
        let given: BTreeMap<_, _> = form_urlencoded::parse(text.as_bytes()).filter(|it| !it.1.is_empty()).collect();
        let get = |name: &str| given.get(name).map(|value| &**value);
        let refuse = |name: &str, what: &str| Error::Usage(format!("`{name}` must be {what}"));
        let time = |name| {
            get(name).map(parse_time).transpose().map_err(|_| refuse(name, "a time, such as 2026-03-02T09:00:00Z"))
        };
        let status = |name: &str| STATUS_NAMES.into_iter().find(|it| *it == name.trim());
        let statuses = get("status").map_or(Some(STATUS_NAMES.into()), |list| list.split(',').map(status).collect());
        let limit = get("limit").map_or(Some(USUAL_LIMIT), |text| text.parse().ok());
        let cursor = |text| Cursor::parse(text).ok_or_else(|| refuse("before", "the `older` or `newer` of a listing"));
        let (from, to) = (time("from")?, time("to")?);
        if from.zip(to).is_some_and(|(from, to)| to <= from) {
            return Err(refuse("to", "later than `from`"));
        }
        Ok(Self {
            scope: get("scope").map(str::to_owned),
            entity: get("entity").unwrap_or_default().to_owned(),
            statuses: statuses.ok_or_else(|| refuse("status", &format!("some of {}", STATUS_NAMES.join(","))))?,
            from,
            to,
            before: get("before").map(cursor).transpose()?,
            limit: limit
                .filter(|limit| (1..=GREATEST_LIMIT).contains(limit))
                .ok_or_else(|| refuse("limit", &format!("a number from 1 to {GREATEST_LIMIT}")))?,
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
