//! What it takes to look at one entity's events apart from all others, in order to explain a result.

use super::Timeline;
use crate::event::{Event, Position};
use crate::packed::{Packed, Sign};
use crate::time::Time;

/// One event of those that a scope is fed.
#[derive(Clone, Copy)]
pub struct Glimpse<'a>(Packed<'a>);

impl<'a> Glimpse<'a> {
    /// Each of some packed events.
    pub fn all(packed: &'a [u8]) -> impl Iterator<Item = Self> {
        Packed::all(packed).map(Self)
    }

    /// Its entity, or the key of a row or of a broadcast event.
    pub fn entity(&self) -> &'a [u8] {
        self.0.entity
    }

    /// Whether it comes or goes.
    pub fn sign(&self) -> Sign {
        self.0.sign()
    }

    /// Its place in the scope's order.
    pub fn position(&self) -> Position {
        self.0.position()
    }

    /// The event.
    pub fn event(&self) -> Event {
        self.0.unpack()
    }

    /// The same, to feed it again.
    pub fn bytes(&self) -> &'a [u8] {
        self.0.bytes
    }
}

impl Timeline {
    /// If the input has ended: the clock up to which it proves an absence. Without that it proves every one.
    pub fn take_observed(&mut self) -> Option<Time> {
        self.observed.take()
    }
}
