//! The story of one attempt, told by the same walk that finds the matches.

use super::walk::{Events, State, Walk};
use crate::event::{Event, Roles};
use crate::module::Declaration;

/// How an attempt went.
#[derive(Debug)]
pub struct Trace {
    /// The events that it took, the first included, each with its role.
    pub taken: Vec<(Event, usize)>,
    /// The events of an awaited role that did not fit, since the last that it took.
    pub passed: Vec<Event>,
    /// The roles that it awaited last, the forbidden ones included.
    pub awaited: Roles,
    /// Where it stopped.
    pub ending: Ending,
}

/// Where an attempt stopped.
#[derive(Debug)]
pub enum Ending {
    /// It is a match.
    Matched,
    /// It lacks a step.
    Short,
    /// This event failed it.
    Failed(Event),
    /// It passed too many events.
    GivenUp,
}

impl Trace {
    /// The attempt that `first` starts among the `later` events. `None` for a module that follows no pattern.
    pub fn of<'a>(declaration: &Declaration, first: &Event, later: impl Iterator<Item = &'a Event>) -> Option<Self> {
        let (pattern, mut events) = (&**declaration.pattern.as_ref()?, Events::default());
        let mut walk = Walk::start(first, declaration.windows.width()?.micros());
        later.filter(|event| event.time() < walk.end).for_each(|event| events.insert(event.clone()));
        let (mut taken, mut passed) = (vec![(first.clone(), 0)], Vec::new());
        walk.advance(pattern, &events, |read| match read.taken_as {
            Some(role) => {
                taken.push((read.event.clone(), role));
                passed.clear();
            }
            None => passed.push(read.event.clone()),
        });
        let ending = match walk.state {
            State::Failed => Ending::Failed(passed.pop()?),
            State::GivenUp => Ending::GivenUp,
            _ if walk.due(pattern).is_some() => Ending::Matched,
            _ => Ending::Short,
        };
        Some(Self { taken, passed, awaited: pattern.awaits(&walk.progress), ending })
    }
}
