//! `co_occurrence`: one finding for each pane in which every role has between `min` and `max` events.
//!
//! The finding has each role's count and first events, and the scope's `values`. It must also pass `having` and
//! `min_confidence`. A role with `distinct` counts only the first event of each non-null value.
//!
//! With a rolling window, the same tests decide which times are [hits](crate::module::HitTest). A burst has a finding
//! for its first hit, and one for all its events once it is over. Both are due just after the first hit.
//!
//! Ties: "first" is in the order of [`Position`](crate::Position), so no result depends on the order of arrival.
//!
//! Limits: differential's `reduce` reads all of a key again at each change. So plain roles arrive as a few summaries a
//! pane, and the values of `distinct` roles, which are all kept, are reduced in several levels.

mod distinct;
mod rolling;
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
use crate::window::{Window, Windows};
use distinct::count_distinct;
use rolling::RoleTests;
use settings::Role;

/// A pane's scope, one edge of its window, and its entity. That edge is the start, which stays the same while a session
/// grows. For a burst it is the end, because its two panes have the same start.
type PaneId = (ScopeNumber, Time, Key);

/// One summary of a pane, with the other edge of its window. Totals of `distinct` roles have minus infinity there.
type PanePart = (Time, Arc<Summary>);

/// The module behind `operator = "co_occurrence"`.
#[derive(Debug)]
pub struct CoOccurrence {
    windows: Windows,
    roles: Vec<Role>,
    scoring: Arc<Scoring>,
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
        let is_rolling = self.is_rolling();
        let arrange = move |[start, end]: [Time; 2]| if is_rolling { [end, start] } else { [start, end] };
        let mut parts = panes.map(move |(scope, Pane { window, entity }, summary)| {
            let [edge, other_edge] = arrange([window.start, window.end]);
            ((scope, edge, entity), (other_edge, summary))
        });
        if self.has_distinct() {
            parts = count_distinct(&modules, parts);
        }
        reduce_in_place(parts, "CoOccurrence", move |(scope, edge, entity), parts| {
            let module = modules.get(*scope);
            let [start, end] = arrange([*edge, parts.iter().map(|(other_edge, _)| *other_edge).max()?]);
            let totals = module.scoring.aggregates.merge(parts.iter().map(|(_, summary)| &summary.totals));
            Some((*scope, module.judge(entity, Window { start, end }, totals)?))
        })
    }

    fn correlate<'scope>(
        self: Arc<Self>,
        panes: Collection<'scope, (Pane, Arc<Summary>)>,
    ) -> Collection<'scope, Finding> {
        Modules::correlate_one(self, panes)
    }

    fn shape(&self) -> Option<u8> {
        Some(u8::from(self.has_distinct()) | u8::from(self.is_rolling()) << 1)
    }

    fn configure(settings: Self::Settings, roles: Vec<(String, Self::RoleSettings)>, setup: &mut Setup) -> Self {
        settings::configure(settings, roles, setup)
    }

    fn declare(&self) -> Declaration {
        let required = self.roles.iter().enumerate().filter(|(_, role)| role.min > 0);
        let events = self.roles.iter().map(|role| u32::try_from(role.min).unwrap_or(u32::MAX)).max().unwrap_or(0);
        let tests = || Arc::new(RoleTests::new(&self.roles, &self.scoring)) as _;
        Declaration {
            least: Tally { roles: required.map(|(index, _)| index).collect(), events },
            rests_on_absence: self.roles.iter().any(|role| role.max.is_some()),
            values: self.scoring.aggregates.names(),
            hit_test: self.is_rolling().then(tests),
            finds_in_panes: !self.is_rolling(),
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

    fn is_rolling(&self) -> bool {
        self.windows.rolling_width().is_some()
    }

    fn judge(&self, entity: &Key, Window { start, end }: Window, totals: Totals) -> Option<Finding> {
        let due = self.windows.rolling_width().map_or(end, |width| start + width.micros());
        let fits = |(role, count): (&Role, &u64)| role.min <= *count && role.max.is_none_or(|max| *count <= max);
        let content = match () {
            // The tests are for each hit, and not for a whole burst.
            () if due < end => self.scoring.describe(totals, end),
            () if self.roles.iter().zip(&totals.counts).all(fits) => self.scoring.score(totals, end)?,
            () => return None,
        };
        Some(Finding::new(Identity::new(entity.clone(), start), due, content))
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
