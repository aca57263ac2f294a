//! `sequence`: one finding for each run of an entity's events that takes the roles as steps, in order and in time.
//!
//! Each event of the first step starts an attempt. An event that fits an absent step in the gap where the attempt
//! stands fails it. Otherwise, one that fits the next step takes that step, and any other is skipped. Absent steps at
//! the end must hold until the window ends. The steps are a [`Pattern`](crate::Pattern), so each pane is one match.
//!
//! Ties: a step takes the first event that fits. If a later `provided` reads the step, and it is neither the first nor
//! repeated, the attempt tries every event that fits, and takes the choice that ends first, then the one with the
//! earliest events. [`Overlap`](crate::Overlap) chooses among matches that overlap.
//!
//! Limits: a step repeats at most 1,000 times. An attempt that skips more events than `max_skipped`, or too many that
//! other attempts also read, is given up and reported.

mod provided;
mod settings;
mod steps;

use std::sync::Arc;

use crate::event::{Duration, Event, in_order};
use crate::module::{
    Collection, Course, Declaration, Finding, Identity, Module, Modules, Pane, ScopedFindings, ScopedPanes, SearchPlan,
    Setup,
};
use steps::Steps;

/// The module behind `operator = "sequence"`.
#[derive(Debug)]
pub struct Sequence {
    within: Duration,
    steps: Arc<Steps>,
    search: Arc<SearchPlan>,
}

impl Module for Sequence {
    type Settings = settings::Settings;
    type RoleSettings = settings::RoleSettings;
    type Summary = Vec<Event>;

    /// Each pane is one match, with one summary: the events that it took. So no `reduce` is needed.
    fn correlate_scopes<'scope>(
        self: Arc<Self>,
        modules: Modules<Self>,
        panes: ScopedPanes<'scope, Vec<Event>>,
    ) -> ScopedFindings<'scope> {
        panes.flat_map(move |(scope, pane, events)| Some((scope, modules.get(scope).find(pane, &events)?)))
    }

    fn correlate<'scope>(
        self: Arc<Self>,
        panes: Collection<'scope, (Pane, Arc<Vec<Event>>)>,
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
        Declaration {
            least: self.steps.least(),
            rests_on_absence: !self.steps.absent_at_end.is_empty(),
            forbids_between: self.steps.forbids_between(),
            values: self.steps.scoring.aggregates.names(),
            ..Declaration::searching(Arc::clone(&self.search), self.within)
        }
    }

    fn summarize(&self, events: &[Event]) -> Vec<Event> {
        events.to_vec()
    }

    fn merge(&self, summaries: &[&Vec<Event>]) -> Vec<Event> {
        in_order(summaries.iter().copied())
    }
}

impl Sequence {
    fn find(&self, Pane { window, entity }: Pane, events: &[Event]) -> Option<Finding> {
        let Course { taken, due } = Course::of(&*self.steps, events, window.end)?;
        let mut content = self.steps.score(&taken, window.end)?;
        // Every step that is not absent has taken an event.
        content.counts.iter_mut().for_each(|count| *count = count.filter(|count| *count > 0));
        let identity = Identity { start: window.start, subject: entity, first_event: Some(events.first()?.position) };
        Some(Finding::new(identity, due, content))
    }
}
