//! `deviation`: one finding for each pane in which enough roles depart from what the entity did before.
//!
//! Each role gives one *observation* a window: its number of events, or an aggregate of one of their fields. Its
//! *baseline* is the mean of the entity's earlier observations within the horizon, and its *score* the distance from
//! that in standard deviations. The runtime adds the earlier windows to each pane as one more summary. So a late event
//! revises its own window and every later one that is not final, and no window is part of its own baseline.
//!
//! Ties: the score is rounded to three decimals, and one that equals the `threshold` departs.
//!
//! Limits: windows must be tumbling ones, the horizon is at most 90 days, and a score is at most 1,000.

mod baseline;
mod settings;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::scoring::{Aggregates, Threshold, Totals};
use crate::event::{Event, Time};
use crate::module::{
    Collection, Confidence, Declaration, Finding, Identity, Module, Modules, Pane, ScopedFindings, ScopedPanes, Setup,
    reduce_in_place,
};
use crate::number::Number;
use crate::window::{Window, Windows};
use baseline::{Past, Role, RoleScore};

/// The module behind `operator = "deviation"`.
#[derive(Debug)]
pub struct Deviation {
    declaration: Declaration,
    /// One aggregate for each role.
    aggregates: Aggregates,
    roles: Vec<Role>,
    warm_up: u64,
    min_departures: usize,
    threshold: Threshold,
}

/// Some of a pane's events, or its entity's earlier windows, or both.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Summary {
    present: Option<Box<Totals>>,
    past: Option<Past>,
}

impl Module for Deviation {
    type Settings = settings::Settings;
    type RoleSettings = settings::RoleSettings;
    type Summary = Summary;

    /// Groups the summaries by pane, and scores each pane's own events against its entity's past.
    fn correlate_scopes<'scope>(
        self: Arc<Self>,
        modules: Modules<Self>,
        panes: ScopedPanes<'scope, Summary>,
    ) -> ScopedFindings<'scope> {
        let summaries = panes.map(|(scope, pane, summary)| ((scope, pane), summary));
        reduce_in_place(summaries, "Deviation", move |(scope, pane), summaries| {
            let module = modules.get(*scope);
            let Summary { present, past } = module.merge(&summaries.iter().map(|it| &***it).collect::<Vec<_>>());
            Some((*scope, module.judge(pane, *present?, &past?)?))
        })
    }

    fn correlate<'scope>(
        self: Arc<Self>,
        panes: Collection<'scope, (Pane, Arc<Summary>)>,
    ) -> Collection<'scope, Finding> {
        Modules::correlate_one(self, panes)
    }

    fn shape(&self) -> Option<u8> {
        Some(0)
    }

    fn configure(settings: Self::Settings, roles: Vec<(String, Self::RoleSettings)>, setup: &mut Setup) -> Self {
        settings::configure(settings, &roles, setup)
    }

    fn declare(&self) -> Declaration {
        Declaration { finds_in_panes: true, ..self.declaration.clone() }
    }

    fn summarize(&self, events: &[Event]) -> Summary {
        let plays = events.iter().flat_map(|event| event.roles.iter().map(move |role| (event, role)));
        Summary { present: Some(Box::new(self.aggregates.total(plays))), past: None }
    }

    fn merge(&self, summaries: &[&Summary]) -> Summary {
        let present: Vec<_> = summaries.iter().filter_map(|summary| summary.present.as_deref()).collect();
        Summary {
            present: (!present.is_empty()).then(|| Box::new(self.aggregates.merge(present.into_iter()))),
            past: Past::merge(summaries.iter().filter_map(|summary| summary.past.as_ref())),
        }
    }

    fn recall(&self, window: Window, summary: &Summary) -> Option<Summary> {
        let observations = self.aggregates.values(summary.present.as_ref()?);
        Some(Summary { present: None, past: Some(Past::of(window.start, &observations)) })
    }
}

impl Deviation {
    /// For `explain`: gives a finding for each window that has a baseline, whether or not it departs.
    #[must_use]
    pub fn reporting_every_window(self) -> Self {
        Self { min_departures: 0, ..self }
    }

    fn judge(&self, Pane { window, entity }: &Pane, totals: Totals, past: &Past) -> Option<Finding> {
        let elapsed = windows_between(past.start, window.start, &self.declaration.windows);
        let observations = self.aggregates.values(&totals);
        let judged = self.roles.iter().zip(&observations).zip(&past.roles);
        let scores: Vec<_> = judged
            .map(|((role, observed), moments)| role.judge(observed.as_ref()?, moments, elapsed, self.warm_up))
            .collect();
        let departures = || scores.iter().flatten().filter(|it| it.departs).map(|it| it.score.abs());
        if departures().count() < self.min_departures {
            return None;
        }
        // By Cantelli's inequality no distribution has more than this share so far out on one side.
        let confidence = Confidence::new(1.0 - departures().map(|it| 1.0 / (1.0 + it * it)).product::<f64>());
        let mut values = vec![departures().reduce(f64::max).and_then(Number::from_f64)];
        for (observed, score) in observations.into_iter().zip(&scores) {
            let figure = |read: fn(&RoleScore) -> f64| score.as_ref().map(read).and_then(Number::from_f64);
            values.extend([observed, figure(|it| it.baseline), figure(|it| it.spread), figure(|it| it.score)]);
        }
        let content = self.threshold.content(totals, window.end, confidence, values)?;
        Some(Finding::new(Identity::new(entity.clone(), window.start), window.end, content))
    }
}

/// The number of windows between two starts. It is rounded, as calendar days and months differ in length.
fn windows_between(from: Time, to: Time, windows: &Windows) -> u64 {
    let width = windows.width().unwrap_or_default().micros().max(1);
    ((to - from + width / 2) / width).unsigned_abs()
}
