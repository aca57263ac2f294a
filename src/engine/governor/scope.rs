//! The governor's state for one scope. Above all that is its *gaps*: the ranges of event time in which it lacks events.

use corrflow_dataflows::runtime::{Gap, GapCause, PartitionId, ProgressMark};
use corrflow_dataflows::{INFINITY, MINUS_INFINITY, Tick, Time, Window, Windows};
use serde::{Deserialize, Serialize};

use super::audit::AuditWriter;
use super::policy::ScopePolicy;
use crate::record::{AuditAction, AuditFigures, GapTimes};

/// Beyond this many, the two oldest gaps of one cause become one.
const MAX_GAPS: usize = 32;

/// A scope's policy, how it stands with its budget, and its gaps. It is stored in checkpoints.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct GovernedScope {
    #[serde(rename = "orders")]
    pub policy: ScopePolicy,
    pub is_warned: bool,
    /// If shedding freed too little: the size from which it is worth trying again.
    pub shed_again_at: u64,
    pub is_over_budget: bool,
    gaps: Vec<Gap>,
    /// Gaps from lost input. Where such a gap ends is only a guess until its partition shows another record.
    losses: Vec<(PartitionId, Gap)>,
    /// The newest time among the events that were turned away.
    turned_away: Option<Time>,
}

/// Which of a scope's events the governor lets in during one tick.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AdmissionState {
    Open,
    Closed(GapCause),
    /// The scope is disabled. It goes on taking the rows of its contexts, and no one is told of the other events.
    Disabled,
    /// Of the windows that start at or after this time, the last so many percent are left out.
    Narrowed(Time, u8),
}

impl AdmissionState {
    /// Why an event at `time` is turned away, if it is.
    pub fn turns_away(self, time: Time, windows: &Windows) -> Option<GapCause> {
        match self {
            Self::Open => None,
            Self::Closed(cause) => Some(cause),
            Self::Disabled => Some(GapCause::Suspended),
            Self::Narrowed(from, percent) => {
                let Window { start, end } = Window { start: windows.late_before(time), end: windows.first_end(time) };
                (start >= from && time >= end - (end - start) / 100 * Time::from(percent)).then_some(GapCause::Narrowed)
            }
        }
    }
}

/// A scope's event time at the start of a tick.
#[derive(Clone, Copy)]
pub(crate) struct EventTimeBounds {
    /// No earlier event would be admitted.
    pub late_before: Time,
    /// No window that starts at this or later has been opened.
    pub unopened: Time,
}

impl GovernedScope {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    pub fn is_suspended(&self) -> bool {
        self.is_over_budget || self.policy.suspend
    }

    /// Whether the governor has nothing to decide about it, until its policy changes or input is lost.
    pub fn needs_no_checks(&self) -> bool {
        self.policy.budget == 0 && self.losses.is_empty()
    }

    pub fn gaps(&self) -> Vec<Gap> {
        self.gaps.iter().chain(self.losses.iter().map(|(_, gap)| gap)).copied().collect()
    }

    pub fn admission_state(&self, tick: Tick) -> AdmissionState {
        // Input is shed in whole ticks. A live tick's number is a clock reading with uneven last digits, so it is
        // hashed.
        let percentile = (tick.cast_unsigned().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % 100;
        match self.open_gap(GapCause::Narrowed).map(|index| self.gaps[index].from) {
            _ if self.policy.is_disabled => AdmissionState::Disabled,
            _ if self.is_suspended() => AdmissionState::Closed(GapCause::Suspended),
            _ if percentile < u64::from(self.policy.shed) => AdmissionState::Closed(GapCause::InputShed),
            Some(from) => AdmissionState::Narrowed(from, self.policy.narrow_by),
            None => AdmissionState::Open,
        }
    }

    /// The confidence that a new correlation needs.
    pub fn min_confidence(&self) -> f64 {
        if self.policy.is_disabled { f64::INFINITY } else { f64::from(self.policy.min_confidence) / 1e6 }
    }

    pub fn note_turned_away(&mut self, newest: Time) {
        self.turned_away = self.turned_away.max(Some(newest).filter(|time| *time > MINUS_INFINITY));
    }

    /// Adds a gap, and merges it with those of the same cause that it touches.
    pub fn add_gap(&mut self, mut gap: Gap) {
        let is_ended = gap.to < INFINITY;
        let meets = |it: &mut Gap| {
            is_ended && it.cause == gap.cause && it.to < INFINITY && it.from <= gap.to && gap.from <= it.to
        };
        for other in self.gaps.extract_if(.., meets).collect::<Vec<_>>() {
            (gap.from, gap.to) = (gap.from.min(other.from), gap.to.max(other.to));
        }
        self.gaps.extend((gap.from < gap.to).then_some(gap));
        self.gaps.sort();
        let alike: Vec<_> = (0..self.gaps.len())
            .filter(|it| self.gaps[*it].cause == gap.cause && self.gaps[*it].to < INFINITY)
            .collect();
        if alike.len() > MAX_GAPS {
            self.gaps[alike[0]].to = self.gaps.remove(alike[1]).to;
        }
    }

    fn open_gap(&self, cause: GapCause) -> Option<usize> {
        self.gaps.iter().position(|gap| gap.cause == cause && gap.to == INFINITY)
    }

    /// Opens a gap at `from`, or closes the open one after the newest event that was turned away. Returns the gap,
    /// unless it was in that state already.
    pub fn set_open_gap(&mut self, cause: GapCause, is_open: bool, from: Time) -> Option<Gap> {
        let gap = match (self.open_gap(cause), is_open) {
            (None, true) => Gap { from, to: INFINITY, cause },
            (Some(index), false) => {
                let gap = self.gaps.remove(index);
                Gap { to: self.turned_away.map_or(gap.from, |newest| gap.from.max(newest + 1)), ..gap }
            }
            _ => return None,
        };
        self.add_gap(gap);
        Some(gap)
    }

    /// Notes input of a partition that will never be read. None of it is newer than `clock`.
    pub fn note_loss(&mut self, partition: PartitionId, cause: GapCause, from: Time, clock: Time) {
        let earlier = self.losses.extract_if(.., |(id, gap)| *id == partition && gap.cause == cause).next();
        self.losses.push((partition, Gap { from: earlier.map_or(from, |(_, gap)| gap.from), to: clock + 1, cause }));
    }

    /// Ends the gaps of partitions that show records again: what was lost is at most `skew` newer than those records.
    pub fn bound_losses(&mut self, marks: &[ProgressMark], skew: impl Fn(PartitionId) -> Option<Time>) {
        for (id, gap) in std::mem::take(&mut self.losses) {
            match marks.iter().find(|mark| mark.id == id && mark.newest > MINUS_INFINITY) {
                Some(mark) => {
                    self.add_gap(Gap { to: skew(id).map_or(gap.to, |it| gap.to.min(mark.newest + it + 1)), ..gap })
                }
                None => self.losses.push((id, gap)),
            }
        }
    }

    /// Ends the gaps from lost input where they stand, because in a changed pipeline the partitions may have other ids.
    pub fn settle_losses(&mut self) {
        std::mem::take(&mut self.losses).into_iter().for_each(|(_, gap)| self.add_gap(gap));
    }

    /// Changes to a new policy, and records each consequence. A larger budget, or none, resumes a scope that was over
    /// its old one.
    pub fn apply_policy(
        &mut self,
        policy: ScopePolicy,
        resume: bool,
        times: EventTimeBounds,
        audit: &mut AuditWriter<'_>,
    ) {
        use AuditAction::*;
        let before = std::mem::replace(&mut self.policy, policy);
        let is_eased =
            policy.budget > before.budget || policy.budget == 0 || before.is_of_format_1 && !policy.is_of_format_1;
        if resume || is_eased {
            (self.is_over_budget, self.is_warned, self.shed_again_at) = (false, false, 0);
        }
        let closing = if before.is_disabled == policy.is_disabled { [Resume, Suspend] } else { [Enable, Disable] };
        let changes = [
            (GapCause::Suspended, self.is_suspended() || policy.is_disabled, times.late_before, closing),
            (GapCause::Narrowed, policy.narrow_by > 0, times.unopened, [Widen, Narrow]),
            (GapCause::InputShed, policy.shed > 0, times.late_before, [StopSheddingInput, ShedInput]),
        ];
        for (cause, is_open, from, actions) in changes {
            if let Some(gap) = self.set_open_gap(cause, is_open, from) {
                let mut figures =
                    AuditFigures { gap: Some(GapTimes::new(gap.from, gap.to)), ..AuditFigures::default() };
                match cause {
                    GapCause::Narrowed if is_open => {
                        figures.narrow_to = Some(f64::from(100 - policy.narrow_by) / 100.0)
                    }
                    GapCause::InputShed if is_open => figures.share = Some(f64::from(policy.shed) / 100.0),
                    _ => {}
                }
                audit.record(actions[usize::from(is_open)], figures);
            }
        }
        if policy.min_confidence != before.min_confidence {
            let action = if policy.min_confidence > 0 { RaiseThreshold } else { RestoreThreshold };
            let min_confidence = Some(f64::from(policy.min_confidence) / 1e6);
            audit.record(action, AuditFigures { min_confidence, ..AuditFigures::default() });
        }
    }
}
