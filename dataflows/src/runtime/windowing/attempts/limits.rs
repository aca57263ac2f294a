//! When an entity's attempts reached their limits, and which of its matches carry a gap for that.
//!
//! Such an attempt may have missed a match in the rest of its window, which might have displaced others. So a match is
//! marked if a limit was reached before it is due, and at most one window's length before it starts. All of that is
//! settled by the time the match is final.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::Rank;
use crate::event::{INFINITY, MINUS_INFINITY, Position, Time};

#[derive(Default)]
pub(super) struct Limits {
    /// Each time, with the attempt's first event.
    reached: BTreeSet<(Time, Position)>,
    /// The latest time of the attempts that have expired. Every match that is not final is due after it.
    pub expired: Option<Time>,
    changed: Vec<RangeInclusive<Time>>,
}

impl Limits {
    pub fn after(expired: Option<Time>) -> Self {
        Self { expired, ..Self::default() }
    }

    /// Notes that an attempt reaches its limit at `time`, or that it no longer does.
    pub fn set(&mut self, time: Time, first: Position, is_reached: bool, within: Time) {
        self.reached.remove(&(time, first));
        let before = self.reached.range(..(time, first)).next_back().map_or(MINUS_INFINITY, |(it, _)| it + within);
        let after = self.reached.range((time, first)..).next().map_or(INFINITY, |(it, _)| *it);
        let dues = time.max(before) + 1..=after.min(time + 2 * within);
        self.changed.extend((!dues.is_empty()).then_some(dues));
        self.reached.extend(is_reached.then_some((time, first)));
    }

    /// The due times of the matches whose mark may have changed since the last call, each time once.
    pub fn take_changed(&mut self) -> Vec<RangeInclusive<Time>> {
        let mut changed = std::mem::take(&mut self.changed);
        changed.sort_unstable_by_key(|dues| *dues.start());
        changed.dedup_by(|next, kept| {
            let meet = next.start() <= kept.end();
            meet.then(|| *kept = *kept.start()..=*kept.end().max(next.end())).is_some()
        });
        changed
    }

    pub fn marks(&self, (due, first): Rank, within: Time) -> bool {
        let latest = self.reached.range(..(due, Position::LEAST)).next_back().map(|(time, _)| *time);
        latest.max(self.expired).is_some_and(|time| first.time <= time + within)
    }

    /// Forgets the attempts that start before `horizon`, all but the latest time.
    pub fn expire(&mut self, horizon: Time) {
        let latest = self.reached.iter().rfind(|(_, first)| first.time < horizon);
        self.expired = self.expired.max(latest.map(|(time, _)| *time));
        self.reached.retain(|(_, first)| first.time >= horizon);
    }
}
