//! How one attempt went, for `explain`. It uses the same walk that finds the matches, so the two cannot disagree.

use super::branches::Branch;
use super::index::{AttemptInput, EntityEvents, Index, playing};
use super::walk::{Observer, Walk};
use crate::event::{Event, Roles};
use crate::module::Declaration;

/// How an attempt went. If it had choices and is no match, this describes the branch that got furthest.
#[derive(Debug)]
pub struct AttemptTrace {
    /// The events that it took, the first included, each with its role.
    pub taken: Vec<(Event, usize)>,
    /// If it lacks a step: the events of an awaited role that did not fit, since the last that it took.
    pub passed: Vec<Event>,
    /// If it lacks a step or has failed: the roles that it awaited last, the forbidden ones included.
    pub awaited: Roles,
    /// Whether other choices came as far.
    pub has_others: bool,
    /// Where it stopped.
    pub ending: AttemptEnd,
}

/// Where an attempt stopped.
#[derive(Debug)]
pub enum AttemptEnd {
    /// It is a match.
    Matched,
    /// It lacks a step.
    Short,
    /// This event failed it.
    Failed(Event),
    /// It reached its limit, and found no match.
    GivenUp,
}

/// The branch that took the most events, then the earliest ones, with the event that failed it.
#[derive(Default)]
struct Furthest {
    branch: Option<(Branch, Option<Event>)>,
    has_others: bool,
}

impl Observer for Furthest {
    fn ended(&mut self, branch: &Branch, failed_by: Option<&Event>) {
        let (taken, most) = (branch.progress.taken(), self.branch.as_ref().map_or(0, |(it, _)| it.progress.taken()));
        if taken >= most {
            self.has_others = taken == most;
            if self.branch.as_ref().is_none_or(|(other, _)| taken > most || branch.is_preferred_to(other)) {
                self.branch = Some((branch.clone(), failed_by.cloned()));
            }
        }
    }
}

impl AttemptTrace {
    /// The attempt that `first` starts among the `later` events. `None` for a module that follows no pattern.
    pub fn of<'a>(declaration: &Declaration, first: &Event, later: impl Iterator<Item = &'a Event>) -> Option<Self> {
        let (search, within) = (&**declaration.pattern.as_ref()?, declaration.within()?);
        let (mut events, mut furthest) = (EntityEvents::default(), Furthest::default());
        let later = later.filter(|event| event.position > first.position && event.time() < first.time() + within);
        events.insert(first.clone());
        later.for_each(|event| events.insert(event.clone()));
        let input = AttemptInput { search, events: &events, index: &Index::of(search, &events) };
        let (mut routes, mut is_capped, mut next) = (Vec::new(), false, Some(first));
        while let Some(start) = next {
            let mut walk = Walk::start(start, first.time() + within - start.time(), search, &mut furthest);
            walk.advance(input, &mut furthest);
            walk.finish(&mut furthest);
            routes.extend(walk.found.map(|found| found.route));
            is_capped |= walk.capped_at.is_some();
            next = walk.successor.and_then(|successor| events.get(successor));
        }
        let (branch, failed_by) = furthest.branch?;
        let (route, ending) = match (routes.iter().min(), failed_by) {
            (Some(route), _) => (route, AttemptEnd::Matched),
            _ if is_capped => (&branch.route, AttemptEnd::GivenUp),
            (_, Some(event)) => (&branch.route, AttemptEnd::Failed(event)),
            _ => (&branch.route, AttemptEnd::Short),
        };
        let taken = route.retrace(first.position, input);
        let awaited = search.pattern.awaits(&branch.progress);
        let passed = playing(&events, taken.last()?.0.position, awaited).cloned().collect();
        let taken = taken.into_iter().map(|(event, role)| (event.clone(), role));
        Some(Self { taken: taken.collect(), passed, awaited, has_others: furthest.has_others, ending })
    }
}
