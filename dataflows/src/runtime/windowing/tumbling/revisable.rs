//! A published pane that has had a withdrawal.
//!
//! A summary cannot be subtracted from, so the part that held the event is summarized again, with those after it. The
//! newest parts are small, so the cost depends on how far back the event lies and not on the size of the pane.

use crate::event::{Event, Position};
use crate::module::{Module, Pane};
use crate::runtime::windowing::publisher::Publisher;

/// Up to this many events make one part.
const SMALL: usize = 8;

/// The pane's events, in the order of its parts.
#[derive(Default)]
pub(super) struct Revisable(Vec<Event>);

impl Revisable {
    /// Removes the events at the sorted positions `gone`, and adds `new`. The first call replaces the whole pane.
    pub fn revise<M: Module>(&mut self, pane: &Pane, gone: &[Position], new: &[Event], publisher: &mut Publisher<M>) {
        let is_gone = |event: &Event| gone.binary_search(&event.position).is_ok();
        let found = self.0.iter().enumerate().rev().filter(|(_, event)| is_gone(event)).take(gone.len());
        let sound = found.last().map_or(self.0.len(), |(index, _)| index);
        let kept = publisher.truncate(pane, sound as u64) as usize;
        let mut rest = self.0.split_off(kept);
        rest.retain(|event| !is_gone(event));
        rest.extend_from_slice(new);
        rest.sort_by_key(|event| event.position);
        // Each part is three times all that follows it, which is too large to be merged with that.
        let mut left = &rest[..];
        while !left.is_empty() {
            let (part, after) = left.split_at(if left.len() > SMALL { left.len() / 4 * 3 } else { left.len() });
            publisher.add_events(pane, part);
            left = after;
        }
        self.0.append(&mut rest);
    }
}
