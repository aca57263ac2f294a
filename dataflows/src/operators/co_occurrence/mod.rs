//! `co_occurrence`: one finding for each pane in which every role has between `min` and `max` events.
//!
//! The finding has each role's count and first events, and the scope's `values`. It must also pass `having` and
//! `min_confidence`. A role with `distinct` counts only the first event of each non-null value.
//!
//! Ties: "first" is in the order of [`Position`](crate::Position), so no result depends on the order of arrival.
//!
//! Limits: differential's `reduce` reads all of a key again at each change. So plain roles arrive as a few summaries a
//! pane, and the values of `distinct` roles, which are all kept, are reduced in several levels.

mod distinct;
mod settings;

use std::cmp::Ordering;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::scoring::{Scoring, Totals};
use crate::event::{Event, Key, Time};
use crate::module::{
    Citation, Collection, Declaration, Finding, Identity, Module, Modules, Pane, ScopeNumber, ScopedFindings,
    ScopedPanes, Setup, Tally, reduce_in_place,
};
use crate::window::Windows;
use distinct::count_distinct;
use settings::Role;

/// A pane without its end: its scope, the start of its window, and its entity. It stays the same while a session grows.
type PaneId = (ScopeNumber, Time, Key);

/// One summary of a pane, with the end of its window. Totals of `distinct` roles have minus infinity there.
type PanePart = (Time, Arc<Summary>);

/// The module behind `operator = "co_occurrence"`.
#[derive(Debug)]
pub struct CoOccurrence {
    windows: Windows,
    roles: Vec<Role>,
    scoring: Scoring,
}

/// The summary of some events of one pane.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// The roles without `distinct`.
    totals: Totals,
    /// The first event of each value of each `distinct` role. An event in another summary may yet displace it.
    firsts: Vec<Citation>,
}

impl Module for CoOccurrence {
    type Settings = settings::Settings;
    type RoleSettings = settings::RoleSettings;
    type Summary = Summary;

    /// Groups the summaries by pane, merges each pane's totals, and keeps the panes whose counts fit.
    fn correlate_scopes<'scope>(
        self: Arc<Self>,
        modules: Modules<Self>,
        panes: ScopedPanes<'scope, Summary>,
    ) -> ScopedFindings<'scope> {
        let mut parts = panes
            .map(|(scope, Pane { window, entity }, summary)| ((scope, window.start, entity), (window.end, summary)));
        if self.has_distinct() {
            parts = count_distinct(&modules, parts);
        }
        reduce_in_place(parts, "CoOccurrence", move |pane @ (scope, ..), parts| {
            let (module, end) = (modules.get(*scope), parts.iter().map(|(end, _)| *end).max()?);
            let totals = module.scoring.aggregates.merge(parts.iter().map(|(_, summary)| &summary.totals));
            Some((*scope, module.judge(pane, end, totals)?))
        })
    }

    fn correlate<'scope>(
        self: Arc<Self>,
        panes: Collection<'scope, (Pane, Arc<Summary>)>,
    ) -> Collection<'scope, Finding> {
        Modules::correlate_one(self, panes)
    }

    fn shape(&self) -> Option<u8> {
        Some(self.has_distinct().into())
    }

    fn configure(settings: Self::Settings, roles: Vec<(String, Self::RoleSettings)>, setup: &mut Setup) -> Self {
        settings::configure(settings, roles, setup)
    }

    fn declare(&self) -> Declaration {
        let required = self.roles.iter().enumerate().filter(|(_, role)| role.min > 0);
        let events = self.roles.iter().map(|role| u32::try_from(role.min).unwrap_or(u32::MAX)).max().unwrap_or(0);
        Declaration {
            least: Tally { roles: required.map(|(index, _)| index).collect(), events },
            rests_on_absence: self.roles.iter().any(|role| role.max.is_some()),
            values: self.scoring.aggregates.names(),
            finds_in_panes: true,
            ..Declaration::new(self.windows.clone())
        }
    }

    fn summarize(&self, events: &[Event]) -> Summary {
        let plays = |distinct: bool| {
            events.iter().flat_map(move |event| {
                let played = event.roles.iter().filter(move |role| self.roles[*role].distinct.is_some() == distinct);
                played.map(move |role| (event, role))
            })
        };
        Summary { totals: self.scoring.aggregates.total(plays(false)), firsts: cite(self.firsts(plays(true))) }
    }

    fn merge(&self, summaries: &[&Summary]) -> Summary {
        let firsts = summaries.iter().flat_map(|summary| &summary.firsts);
        Summary {
            totals: self.scoring.aggregates.merge(summaries.iter().map(|summary| &summary.totals)),
            firsts: cite(self.firsts(firsts.map(|first| (&first.event, first.role.into())))),
        }
    }
}

impl CoOccurrence {
    fn has_distinct(&self) -> bool {
        self.roles.iter().any(|role| role.distinct.is_some())
    }

    fn judge(&self, (_, start, entity): &PaneId, end: Time, totals: Totals) -> Option<Finding> {
        let fits = |(role, count): (&Role, &u64)| role.min <= *count && role.max.is_none_or(|max| *count <= max);
        if !self.roles.iter().zip(&totals.counts).all(fits) {
            return None;
        }
        let content = self.scoring.score(totals, end)?;
        Some(Finding::new(Identity::new(entity.clone(), *start), end, content))
    }
}

impl Summary {
    fn plain(totals: Totals) -> Arc<Self> {
        Arc::new(Self { totals, firsts: Vec::new() })
    }
}

impl Ord for Summary {
    fn cmp(&self, other: &Self) -> Ordering {
        // A retraction shares its summary with the addition that it cancels, and `firsts` can be long.
        if std::ptr::eq(self, other) {
            return Ordering::Equal;
        }
        (&self.totals, &self.firsts).cmp(&(&other.totals, &other.firsts))
    }
}

impl PartialOrd for Summary {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

fn cite(plays: Vec<(&Event, usize)>) -> Vec<Citation> {
    plays.into_iter().map(|(event, role)| Citation { event: event.clone(), role: role as u8 }).collect()
}
