//! The events that a scope has admitted since its last checkpoint, by time slice. Each slice becomes a segment.

use std::collections::BTreeMap;

use super::segment::Segment;
use super::store::{Horizon, RecordTimes, Store};
use super::tables::drop_through;
use crate::event::{INFINITY, MINUS_INFINITY, PackedEvent, Time};
use crate::window::Window;

/// A slice's events are cut into segments of about this size.
const SEGMENT_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Changelog {
    /// Each slice's start and segments, by its end.
    slices: BTreeMap<Time, (Time, Vec<Segment>)>,
}

impl Changelog {
    /// `slice_of` returns the slice that holds a time, or `None` if events are not kept one by one.
    #[inline]
    pub fn record(&mut self, event: PackedEvent<'_>, slice_of: impl FnOnce(Time) -> Option<Window>) {
        self.record_at(event.time(), event, slice_of);
    }

    /// The same, but the event expires as if it had happened at `time`.
    #[inline]
    pub fn record_at(&mut self, time: Time, event: PackedEvent<'_>, slice_of: impl FnOnce(Time) -> Option<Window>) {
        let newest = self.slices.last_entry().filter(|last| (last.get().0..*last.key()).contains(&time));
        let known = match newest {
            Some(newest) => Some(newest.into_mut()),
            None => {
                self.slices.range_mut(time + 1..).next().map(|(_, slice)| slice).filter(|(start, _)| *start <= time)
            }
        };
        let segments = match known {
            Some((_, segments)) => segments,
            None => {
                let Some(slice) = slice_of(time) else { return };
                &mut self.slices.entry(slice.end).or_insert((slice.start, Vec::new())).1
            }
        };
        if segments.last().is_none_or(|last| last.bytes.len() + event.bytes.len() > SEGMENT_BYTES) {
            segments.push(Segment::default());
        }
        segments.last_mut().into_iter().for_each(|segment| segment.push(event));
    }

    /// Drops the slices that end by `horizon`; what expires between two checkpoints is never written.
    pub fn expire(&mut self, horizon: Time) {
        drop_through(&mut self.slices, horizon);
    }

    pub fn save(&mut self, horizon: Time, store: &mut dyn Store) {
        self.expire(horizon);
        for (end, (_, segments)) in std::mem::take(&mut self.slices) {
            let newest = RecordTimes { time: end - 1, arrival: MINUS_INFINITY };
            segments.into_iter().for_each(|segment| store.append(newest, segment.bytes));
        }
        store.expire(Horizon { time: horizon, arrival: INFINITY });
    }
}
