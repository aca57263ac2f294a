//! One attempt's way through an entity's events. It stops where they end, and can go on from there.

use crate::event::{Event, Position, Roles};
use crate::pattern::{Move, Pattern, Progress};
use crate::runtime::gate::track::Track;
use crate::time::Time;

/// An entity's events. Attempts ask for no summaries.
pub(super) type Events = Track<()>;

/// The events that start attempts, in order.
pub(super) fn firsts(events: &Events) -> impl Iterator<Item = &Event> {
    let next = |after| events.first_after(after, Roles::default().with(0));
    std::iter::successors(next(Position::LEAST), move |first| next(first.position))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    /// It has read all the events that it awaits.
    Waiting,
    /// It awaits nothing, or the next such event is beyond its window.
    Over,
    Failed,
    GivenUp,
}

/// An event that an attempt came to, the first of `roles` after `from`.
pub(super) struct Read<'a> {
    pub roles: Roles,
    pub from: Position,
    pub event: &'a Event,
    pub taken_as: Option<usize>,
}

pub(super) struct Walk {
    pub progress: Progress,
    pub state: State,
    /// The last event that it read.
    pub cursor: Position,
    pub end: Time,
    passed: u32,
}

impl Walk {
    pub fn start(first: &Event, within: Time) -> Self {
        let (progress, end) = (Progress::start(first), first.time() + within);
        Self { progress, state: State::Waiting, cursor: first.position, end, passed: 0 }
    }

    pub fn advance<'a>(&mut self, pattern: &dyn Pattern, events: &'a Events, mut note: impl FnMut(Read<'a>)) {
        while self.state == State::Waiting {
            let roles = pattern.awaits(&self.progress);
            if roles.is_empty() {
                self.state = State::Over;
                return;
            }
            let Some(event) = events.first_after(self.cursor, roles) else { return };
            let mut read = Read { roles, from: self.cursor, event, taken_as: None };
            self.cursor = event.position;
            match (event.time() < self.end).then(|| pattern.judge(&self.progress, event)) {
                None => self.state = State::Over,
                Some(Move::Fail) => self.state = State::Failed,
                Some(Move::Pass) if self.passed == pattern.most_passed() => self.state = State::GivenUp,
                Some(Move::Pass) => self.passed += 1,
                Some(Move::Take(role)) => {
                    self.progress.take(event, role);
                    read.taken_as = Some(role);
                }
            }
            note(read);
        }
    }

    /// When it is due, if it is a match.
    pub fn due(&self, pattern: &dyn Pattern) -> Option<Time> {
        matches!(self.state, State::Waiting | State::Over).then(|| self.progress.due(pattern, self.end))?
    }
}

/// The events that an attempt takes, with their roles. Only matches need the list, so no attempt keeps it.
pub(super) fn retrace<'a>(
    first: &'a Event,
    within: Time,
    pattern: &dyn Pattern,
    events: &'a Events,
) -> Vec<(&'a Event, usize)> {
    let mut taken = vec![(first, 0)];
    Walk::start(first, within).advance(pattern, events, |read| taken.extend(read.taken_as.map(|it| (read.event, it))));
    taken
}
