//! Rolling windows: where an entity came nearest to a hit, and why a time starts no burst.

use std::cmp::Reverse;

use corrflow_dataflows::runtime::{Nearness, WindowTrace};
use corrflow_dataflows::{Identity, Time};

use super::Analysis;
use crate::commands::explain::explanation::WhyNot;
use crate::record::correlation_id;

impl Analysis<'_> {
    /// The width of the scope's window, if that is a rolling one.
    pub fn rolling_width(&self) -> Option<Time> {
        self.declaration.windows.rolling_width().map(|width| width.micros())
    }

    fn times(&self) -> Vec<(Time, Nearness)> {
        Nearness::of_times(&self.declaration, self.events_from(Time::MIN))
    }

    /// The first and the last hit of the burst that spans `time`.
    fn burst_at(&self, time: Time, width: Time) -> Option<(Time, Time)> {
        let hits: Vec<_> = self.times().into_iter().filter(|(_, it)| it.is_hit).map(|(time, _)| time).collect();
        let mut bursts = hits.chunk_by(|a, b| b - a < width).map(|hits| (hits[0], hits[hits.len() - 1]));
        bursts.find(|(first, last)| (*first..=*last).contains(&time))
    }

    /// For each run of events that has no hit, the window that came nearest. A run ends with a pause of the width. With
    /// `--at`, only the windows that hold that time count.
    pub fn near_misses(&self) -> Vec<Identity> {
        let Some(width) = self.rolling_width() else { return Vec::new() };
        let mut times = self.times();
        times.retain(|(time, _)| self.question.at.is_none_or(|at| (at..at + width).contains(time)));
        let runs = times.chunk_by(|a, b| b.0 - a.0 < width);
        let nearest = runs.filter_map(|run| run.iter().max_by_key(|(time, nearness)| (*nearness, Reverse(*time))));
        let misses = nearest.filter(|(_, nearness)| !nearness.is_hit);
        misses.map(|(time, _)| Identity::new(self.question.entity.as_str().into(), time - width + 1)).collect()
    }

    /// The time that must be settled for the correlation that is `due` to be final.
    pub fn settles_at(&self, due: Time) -> Time {
        let over = self.rolling_width().and_then(|width| Some(self.burst_at(due - 1, width)?.1 + width));
        over.unwrap_or(due)
    }

    /// Why no burst starts in the window of `identity`.
    pub fn why_no_burst(&self, identity: &Identity, width: Time) -> Vec<WhyNot> {
        let end = identity.start + width;
        let events = self.events_from(identity.start).take_while(|event| event.time() < end);
        let trace = WindowTrace::of(&self.declaration, events).filter(|trace| trace.content.end == end);
        let Some(WindowTrace { content, passes_having }) = trace else { return vec![WhyNot::WindowGone] };
        let mut reasons: Vec<_> =
            (0..self.scope.roles.len()).filter_map(|role| self.why_count_fails(role, &content)).collect();
        reasons.extend(self.why_score_fails(&content, passes_having));
        if reasons.is_empty()
            && let Some((first, _)) = self.burst_at(end - 1, width)
        {
            let burst = Identity::new(identity.subject.clone(), first - width + 1);
            reasons.push(WhyNot::Absorbed { by: correlation_id(&self.scope.name, &burst) });
        }
        reasons
    }
}
