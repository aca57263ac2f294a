//! `co_occurrence`: a pane is a match when every role has between `min` and `max` events in it.
//!
//! A role with `distinct` counts only the first event of each non-null value, first in the scope's order.
//!
//! `reduce` reads all of a key again at each change. So plain roles arrive already summed up, a few summaries to a
//! pane, and the values of `distinct` roles are reduced in two levels: a change reads one bucket of values and the
//! buckets' totals, not every value of the pane.

mod settings;

use std::sync::Arc;

use differential_dataflow::Hashable;
use serde::{Deserialize, Serialize};

use crate::event::Event;
use crate::finding::{Citation, Finding, Identity};
use crate::module::{Collection, Declaration, Module, Pane, Tally, reduce_in_place};
use crate::scoring::Scoring;
use crate::setup::Setup;
use crate::totals::Totals;
use crate::windows::Windows;
use settings::Role;

const VALUE_BUCKETS: u64 = 128;

/// The module behind `operator = "co_occurrence"`.
#[derive(Debug)]
pub struct CoOccurrence {
    windows: Windows,
    roles: Vec<Role>,
    scoring: Scoring,
}

/// Some events of one pane, summed up.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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

    fn configure(settings: Self::Settings, roles: Vec<(String, Self::RoleSettings)>, setup: &mut Setup) -> Self {
        settings::configure(settings, roles, setup)
    }

    fn declare(&self) -> Declaration {
        let required = self.roles.iter().enumerate().filter(|(_, role)| role.min > 0);
        let events = self.roles.iter().map(|role| u32::try_from(role.min).unwrap_or(u32::MAX)).max().unwrap_or(0);
        Declaration {
            least: Tally { roles: required.map(|(index, _)| index).collect(), events },
            rests_on_absence: self.roles.iter().any(|role| role.max.is_some()),
            values: self.scoring.measures.names(),
            ..Declaration::new(self.windows.clone())
        }
    }

    fn summarize(&self, events: &[Event]) -> Summary {
        let plays = |distinct: bool| {
            events.iter().flat_map(move |event| {
                let played = (0..self.roles.len()).filter(move |role| event.roles.contains(*role));
                played
                    .filter(move |role| self.roles[*role].distinct.is_some() == distinct)
                    .map(move |role| (event, role))
            })
        };
        Summary { totals: self.scoring.measures.total(plays(false)), firsts: cite(self.firsts(plays(true))) }
    }

    fn merge(&self, summaries: &[&Summary]) -> Summary {
        let firsts = summaries.iter().flat_map(|summary| &summary.firsts);
        Summary {
            totals: self.scoring.measures.merge(summaries.iter().map(|summary| &summary.totals)),
            firsts: cite(self.firsts(firsts.map(|first| (&first.event, first.role.into())))),
        }
    }

    fn correlate<'scope>(
        self: Arc<Self>,
        mut panes: Collection<'scope, (Pane, Arc<Summary>)>,
    ) -> Collection<'scope, Finding> {
        if self.roles.iter().any(|role| role.distinct.is_some()) {
            let plain = panes.clone().map(|(pane, summary)| (pane, Summary::plain(summary.totals.clone())));
            panes = plain.concat(Arc::clone(&self).count_distinct(panes));
        }
        reduce_in_place(panes, "CoOccurrence", move |pane, summaries| {
            self.judge(pane, self.scoring.measures.merge(summaries.iter().map(|summary| &summary.totals)))
        })
    }
}

impl CoOccurrence {
    /// The totals of the `distinct` roles, one summary for each bucket of values.
    fn count_distinct<'scope>(
        self: Arc<Self>,
        panes: Collection<'scope, (Pane, Arc<Summary>)>,
    ) -> Collection<'scope, (Pane, Arc<Summary>)> {
        let module = Arc::clone(&self);
        let buckets = panes.flat_map(move |(pane, summary)| {
            let bucket = |first: &Citation| module.value(&first.event, first.role.into()).hashed() % VALUE_BUCKETS;
            summary.firsts.iter().map(|first| ((pane.clone(), bucket(first)), first.clone())).collect::<Vec<_>>()
        });
        reduce_in_place(buckets, "DistinctValues", move |(pane, _), firsts| {
            let mut counted = self.firsts(firsts.iter().map(|first| (&first.event, first.role.into())));
            counted.sort_unstable_by_key(|(event, role)| (event.position, *role));
            Some((pane.clone(), Summary::plain(self.scoring.measures.total(counted.into_iter()))))
        })
    }

    fn value<'a>(&self, event: &'a Event, role: usize) -> Option<&'a str> {
        event.get(self.roles[role].distinct?)
    }

    /// The first event of each role and non-null value.
    fn firsts<'a>(&self, plays: impl Iterator<Item = (&'a Event, usize)>) -> Vec<(&'a Event, usize)> {
        let mut valued: Vec<_> =
            plays.filter_map(|(event, role)| Some((role, self.value(event, role)?, event))).collect();
        valued.sort_by_key(|(role, value, event)| (*role, *value, event.position));
        valued.dedup_by_key(|(role, value, _)| (*role, *value));
        valued.into_iter().map(|(role, _, event)| (event, role)).collect()
    }

    fn judge(&self, pane: &Pane, totals: Totals) -> Option<Finding> {
        let fits = |(role, count): (&Role, &u64)| role.min <= *count && role.max.is_none_or(|max| *count <= max);
        if !self.roles.iter().zip(totals.counts()).all(fits) {
            return None;
        }
        Some(Finding {
            content: Arc::new(self.scoring.score(totals, pane.window.end)?),
            identity: Identity::new(pane.entity.clone(), pane.window.start),
            due: pane.window.end,
            replaces: Vec::new(),
        })
    }
}

impl Summary {
    fn plain(totals: Totals) -> Arc<Self> {
        Arc::new(Self { totals, firsts: Vec::new() })
    }
}

fn cite(plays: Vec<(&Event, usize)>) -> Vec<Citation> {
    plays.into_iter().map(|(event, role)| Citation { event: event.clone(), role: role as u8 }).collect()
}
