//! The interface of a scope module: a declaration, and a pure function from events to findings.
//!
//! The engine owns time, state, lateness and versions. It groups admitted events into *panes*, one entity's events in
//! one window, and hands the module a collection in which each pane's events are spread over one or more summaries.
//! A late event is one more addition to that collection. Whatever differential then retracts and adds among the
//! findings becomes a new version.

mod event_module;
mod finding;
mod hits;
mod pattern;
mod setup;
mod shared;
mod sighting;

use std::sync::Arc;

use differential_dataflow::operators::arrange::arrangement::arrange_core;
use differential_dataflow::trace::implementations::{ValBatcher, ValBuilder, ValSpine};
use differential_dataflow::{Data, VecCollection};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use timely::dataflow::channels::pact::Pipeline;

use crate::event::{Duration, Event, Key, Roles, Time};
use crate::window::{Window, Windows};

pub use event_module::{Adapter, Digest, EventModule, Field, ModuleFault, Outline, digest, joined};
pub use finding::{Citation, Confidence, Content, Finding, Identity};
pub(crate) use hits::{Counted, HitTest, ValueTest};
pub(crate) use pattern::{BackReference, Join, SearchPlan, Slot, Subset, Subsets, attempt_fields};
pub use pattern::{Course, Move, Overlap, Pattern, Progress};
pub use setup::{ColumnRequest, ColumnUses, FieldNames, Place, Reading, SettingFault, Setup};
pub(crate) use shared::correlate_unshared;
pub use shared::{Modules, ScopeNumber, ScopedFindings, ScopedPanes};
pub(crate) use sighting::SightingPlan;
#[doc(hidden)]
pub use sighting::{NoFirst, Sighting};

/// The dataflow's timestamp: a tick, and a step inside it. Event time is data, never a timestamp.
pub type Step = u64;

/// A differential collection inside a scope.
pub type Collection<'scope, D> = VecCollection<'scope, Step, D>;

/// One entity in one window.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Pane {
    /// The window.
    pub window: Window,
    /// The entity.
    pub entity: Key,
}

/// What the candidate test knows of a set of events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// The roles that they play between them.
    pub roles: Roles,
    /// How many there are.
    pub events: u32,
}

impl Tally {
    pub(crate) fn one(roles: Roles) -> Self {
        Self { roles, events: 1 }
    }

    pub(crate) fn of<'a>(events: impl IntoIterator<Item = &'a Event>) -> Self {
        events.into_iter().fold(Self::default(), |tally, event| tally.plus(Self::one(event.roles)))
    }

    #[must_use]
    pub(crate) fn plus(self, other: Self) -> Self {
        Self { roles: self.roles.union(other.roles), events: self.events.saturating_add(other.events) }
    }

    pub(crate) fn reaches(self, least: Self) -> bool {
        self.roles.covers(least.roles) && self.events >= least.events
    }
}

/// What the engine needs to know of a configured module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Declaration {
    /// How events form panes. This also fixes when an event is too late and when it expires.
    pub windows: Windows,
    /// The candidate test: a pane with less than this has no finding, so the engine need not show it to the module.
    pub least: Tally,
    /// Whether a finding can rest on events not having happened, which the end of a file cannot prove.
    pub rests_on_absence: bool,
    /// The names of a finding's values.
    pub values: Vec<String>,
    /// Adds one more summary to each pane: what [`Module::recall`] kept of its entity's windows in this much time
    /// before it. The windows must be tumbling ones. The oldest sixteenth of the time may be left out.
    pub history: Option<Duration>,
    /// If the panes are the matches of a pattern: how to find them. [`Declaration::following`] sets it.
    pub(crate) pattern: Option<Arc<SearchPlan>>,
    /// If the panes hold sightings: what to remember of them.
    pub(crate) sightings: Option<Arc<SightingPlan>>,
    /// If the windows are rolling ones: which times are hits.
    pub(crate) hit_test: Option<Arc<dyn HitTest>>,
    /// Whether a finding can rest on events not having happened between those that it lists.
    pub(crate) forbids_between: bool,
    /// Whether each finding is sure to start with its pane, and to be due at that pane's end. It only allows
    /// shortcuts, so false is always safe.
    pub(crate) finds_in_panes: bool,
}

impl Declaration {
    /// A module that sees every pane of these windows and has no values.
    pub fn new(windows: Windows) -> Self {
        let (least, rests_on_absence, values, history, pattern, forbids_between, finds_in_panes) = Default::default();
        Self {
            windows,
            sightings: None,
            hit_test: None,
            least,
            rests_on_absence,
            values,
            history,
            pattern,
            forbids_between,
            finds_in_panes,
        }
    }

    /// A module whose panes are the matches of `pattern`, each in the window of length `within` from its first event.
    pub fn following(pattern: Arc<dyn Pattern>, within: Duration) -> Self {
        Self::searching(Arc::new(SearchPlan::new(pattern)), within)
    }

    pub(crate) fn searching(search: Arc<SearchPlan>, within: Duration) -> Self {
        let windows = Windows::Around { before: Duration::ZERO, after: within.max(Duration::from_micros(1)) };
        Self { pattern: Some(search), ..Self::new(windows) }
    }

    /// Whether its panes are the matches of a pattern.
    #[doc(hidden)]
    pub fn follows_pattern(&self) -> bool {
        self.pattern.is_some()
    }

    /// Whether its panes are the bursts of a rolling window.
    #[doc(hidden)]
    pub fn finds_bursts(&self) -> bool {
        self.hit_test.is_some()
    }

    /// If its panes are matches: the length of their windows.
    pub(crate) fn within(&self) -> Option<Time> {
        self.pattern.as_ref().and(self.windows.width()).map(Duration::micros)
    }

    /// If its panes hold sightings: how long before an event the others can be that decide whether it is a first.
    #[doc(hidden)]
    pub fn remembers(&self) -> Option<Duration> {
        self.sightings.as_ref().map(|plan| Duration::from_micros(plan.horizon + plan.learning))
    }

    /// If its panes hold sightings: why the last of an entity's events, which are in order, is no first.
    #[doc(hidden)]
    pub fn why_no_first<'a>(&self, events: &[&'a Event]) -> Option<NoFirst<'a>> {
        self.sightings.as_ref()?.why_no_first(events)
    }

    /// Whether a finding is one pane's, and cites the first events of each role there.
    #[doc(hidden)]
    pub fn finds_in_panes(&self) -> bool {
        self.finds_in_panes
    }

    /// Whether broadcast roles can join its panes.
    #[doc(hidden)]
    pub fn takes_broadcasts(&self) -> bool {
        !self.windows.is_unbounded() && !self.windows.are_instants() && self.pattern.is_none() && self.history.is_none()
    }
}

/// An operator that a scope can name.
pub trait Module: Sized + Send + Sync + 'static {
    /// The keys of a scope's table that are the module's own.
    type Settings: DeserializeOwned;
    /// The keys of a role's table that are the module's own.
    type RoleSettings: DeserializeOwned;
    /// All that the module needs of some events of one pane. A list of the events themselves always works. It is stored
    /// in checkpoints, so its serde form is a stored format.
    type Summary: Data + Serialize + DeserializeOwned + Send + Sync;

    /// Builds the module from its settings and its roles' names and settings, of which there is at least one.
    /// The result is not used if a fault was reported to `setup`.
    fn configure(settings: Self::Settings, roles: Vec<(String, Self::RoleSettings)>, setup: &mut Setup) -> Self;

    /// What the engine needs to know.
    fn declare(&self) -> Declaration;

    /// Summarizes events, which are sorted.
    fn summarize(&self, events: &[Event]) -> Self::Summary;

    /// Merges summaries into one. Findings must not depend on how events were split or ordered.
    fn merge(&self, summaries: &[&Self::Summary]) -> Self::Summary;

    /// For a module with a [`Declaration::history`]: what later panes need to know of a whole window. The results
    /// are merged like any summaries, and kept long, so they should be small.
    fn recall(&self, _window: Window, _summary: &Self::Summary) -> Option<Self::Summary> {
        None
    }

    /// For a module whose panes hold sightings: the summary of one, in place of [`Self::summarize`].
    #[doc(hidden)]
    fn sighted(&self, _sighting: &Sighting) -> Option<Self::Summary> {
        None
    }

    /// The findings that follow from the panes. All summaries of one entity are on one worker.
    fn correlate<'scope>(
        self: Arc<Self>,
        panes: Collection<'scope, (Pane, Arc<Self::Summary>)>,
    ) -> Collection<'scope, Finding>;

    /// Scopes of this module that have the same shape share one dataflow. With `None`, each has its own. A module that
    /// has a shape must implement [`Self::correlate_scopes`].
    fn shape(&self) -> Option<u8> {
        None
    }

    /// The dataflow of all scopes that have the shape of `self`. It must find in each scope's panes what
    /// [`Self::correlate`] would.
    fn correlate_scopes<'scope>(
        self: Arc<Self>,
        _modules: Modules<Self>,
        panes: ScopedPanes<'scope, Self::Summary>,
    ) -> ScopedFindings<'scope> {
        correlate_unshared(self, panes)
    }
}

/// Differential's `reduce` without its exchange, for keys whose records are on one worker already, as a pane's are.
///
/// `logic` gets a key's values in order, each as often as it occurs, and gives at most one result.
pub fn reduce_in_place<'scope, K: Data, V: Data, R: Data>(
    collection: Collection<'scope, (K, V)>,
    name: &str,
    mut logic: impl FnMut(&K, &[&V]) -> Option<R> + 'static,
) -> Collection<'scope, R> {
    arrange_core::<_, _, ValBatcher<K, V, Step, isize>, ValSpine<K, V, Step, isize>>(
        collection.inner,
        Pipeline,
        name,
        ValBatcher::new,
    )
    .reduce_abelian::<_, ValBuilder<K, R, Step, isize>, ValSpine<K, R, Step, isize>, _, _>(
        name,
        move |key, input, output| {
            let repeated = input.iter().flat_map(|(value, times)| (0..*times).map(|_| *value));
            output.extend(logic(key, &repeated.collect::<smallvec::SmallVec<[&V; 8]>>()).map(|result| (result, 1)));
        },
        |buffer, key, updates| {
            buffer.clear();
            buffer.extend(updates.drain(..).map(|(result, step, diff)| ((key.clone(), result), step, diff)));
        },
    )
    .as_collection(|_, result| result.clone())
}
