//! How a module with a rolling window says which times are *hits*, so that the engine can find them event by event.
//!
//! A hit is a time `t` of one of an entity's events at which the events in `(t - width, t]` pass the module's tests.
//! Hits less than the width apart form a *burst*, which reaches the module as up to two panes with the same start. Its
//! *onset* holds the events of its first hit. If it had more hits, a longer pane holds all its events once it is over.

use std::borrow::Cow;
use std::fmt::Debug;

use super::finding::Content;
use crate::event::{Event, Sign, Time};

/// When an event counts for one of its roles.
pub(crate) enum Counted<'a> {
    Always,
    /// If it is the first in the window with this value.
    IfFirst(Cow<'a, [u8]>),
    Never,
}

/// The tests of a hit. Every method must be a pure function of its arguments.
///
/// Most windows are decided by a few *sums* over the events that count in them, such as each role's count.
pub(crate) trait HitTest: Debug + Send + Sync {
    /// The number of sums.
    fn sums(&self) -> usize;

    fn counted<'a>(&self, event: &'a Event, role: usize) -> Counted<'a>;

    /// Adds an event that counts for `role` to the sums.
    fn add(&self, event: &Event, role: usize, sums: &mut [i128]);

    /// Whether all windows whose sums are from `least` to `most` pass, or none. It may leave that open.
    fn verdict(&self, least: &[i128], most: &[i128]) -> Option<bool>;

    /// What decides a single window whose verdict was left open. It starts with no events.
    fn value_test(&self) -> Box<dyn ValueTest>;

    /// How far the counts are from fitting: the events that are missing or too many, and then all events, negated.
    fn distance(&self, sums: &[i128]) -> (i128, i128);

    /// What a correlation would say of these sorted events, each with a role that it counts for, whatever the tests.
    fn describe(&self, counted: &[(&Event, usize)], end: Time) -> Content;
}

/// A test of the events that count in a window, which follows them as they come and go.
pub(crate) trait ValueTest {
    /// An event starts or stops counting for a role.
    fn change(&mut self, event: &Event, role: usize, sign: Sign);

    fn holds(&self) -> bool;
}
