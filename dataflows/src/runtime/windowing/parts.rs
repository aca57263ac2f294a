//! A pane's *parts*: the summaries that together hold its events. As in an LSM tree, parts of like size are merged.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::event::Event;
use crate::module::Module;

/// Up to this many parts are never merged.
const FEW: usize = 4;

/// A summary and the number of events in it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Part<S> {
    pub summary: Arc<S>,
    pub events: u64,
}

impl<S> Clone for Part<S> {
    fn clone(&self) -> Self {
        Self { summary: Arc::clone(&self.summary), events: self.events }
    }
}

impl<S> Part<S> {
    pub fn of<M: Module<Summary = S>>(events: &[Event], module: &M) -> Self {
        Self { summary: Arc::new(module.summarize(events)), events: events.len() as u64 }
    }

    pub fn merged<M: Module<Summary = S>>(parts: &[Self], module: &M) -> Self {
        if let [only] = parts {
            return only.clone();
        }
        let summaries: SmallVec<[&S; 8]> = parts.iter().map(|part| &*part.summary).collect();
        Self { summary: Arc::new(module.merge(&summaries)), events: parts.iter().map(|part| part.events).sum() }
    }
}

pub(super) type Parts<S> = SmallVec<[Part<S>; 1]>;

/// Adds `part`, perhaps merged with the last few of `parts`, each of which is passed to `absorbed`.
///
/// A merge makes a part at least half as large again, so each event is merged a logarithmic number of times.
pub(super) fn push_part<M: Module>(
    parts: &mut Parts<M::Summary>,
    part: Part<M::Summary>,
    module: &M,
    absorbed: impl FnMut(Part<M::Summary>),
) {
    let (mut from, mut events) = (parts.len(), part.events);
    while parts.len() >= FEW && from > 0 && parts[from - 1].events <= 2 * events {
        from -= 1;
        events += parts[from].events;
    }
    parts.push(part);
    let merged = Part::merged(&parts[from..], module);
    parts.pop();
    parts.drain(from..).for_each(absorbed);
    parts.push(merged);
}
