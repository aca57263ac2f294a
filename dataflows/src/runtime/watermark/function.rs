//! A watermark as a function of the clock, for as long as no record comes. It stands still, follows the clock, or
//! stands still and then follows it.

use crate::event::{Duration, INFINITY, MINUS_INFINITY, Time};

/// The larger of `floor` and the clock plus `lead`.
#[derive(Clone, Copy, Debug)]
pub(super) struct WatermarkFn {
    pub floor: Time,
    pub lead: Option<Time>,
}

impl WatermarkFn {
    pub fn flat(floor: Time) -> Self {
        Self { floor, lead: None }
    }

    pub fn behind(self, by: Duration) -> Self {
        let floor = if self.floor == INFINITY { INFINITY } else { self.floor.saturating_sub(by.micros()) };
        Self { floor, lead: self.lead.map(|lead| lead - by.micros()) }
    }

    /// Returns the lower of the two from `clock` on, and the later clock until which that holds.
    pub fn lower(self, other: Self, clock: Time) -> (Self, Time) {
        let ((a, a_bends), (b, b_bends)) = (self.straight(clock), other.straight(clock));
        let (lower, crosses) = match (a.lead, b.lead) {
            (None, None) => (Self::flat(a.floor.min(b.floor)), INFINITY),
            (Some(_), Some(_)) => (Self { lead: a.lead.min(b.lead), ..a }, INFINITY),
            (Some(lead), None) | (None, Some(lead)) => match a.floor.max(b.floor) {
                level if clock + lead < level => {
                    (Self { floor: MINUS_INFINITY, lead: Some(lead) }, reaches(level, lead))
                }
                level => (Self::flat(level), INFINITY),
            },
        };
        (lower, crosses.min(a_bends).min(b_bends))
    }

    /// Its linear part from `clock` on, which has only a floor or only a lead, and the clock at which that part ends.
    fn straight(self, clock: Time) -> (Self, Time) {
        match self.lead {
            Some(lead) if clock + lead < self.floor => (Self::flat(self.floor), reaches(self.floor, lead)),
            Some(_) => (Self { floor: MINUS_INFINITY, ..self }, INFINITY),
            None => (self, INFINITY),
        }
    }
}

fn reaches(level: Time, lead: Time) -> Time {
    if level == INFINITY { INFINITY } else { level - lead }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lower_of_two_is_right_until_it_bends() {
        let at = |function: WatermarkFn, clock: Time| {
            function.lead.map_or(function.floor, |lead| function.floor.max(clock + lead))
        };
        let leads = [None, Some(-7), Some(-2), Some(0), Some(3)];
        let functions =
            [MINUS_INFINITY, -3, 0, 4, 9, INFINITY].map(|floor| leads.map(|lead| WatermarkFn { floor, lead })).concat();
        for (a, b) in functions.iter().flat_map(|a| functions.iter().map(move |b| (*a, *b))) {
            for clock in -8..20 {
                let (lower, bends_at) = a.lower(b, clock);
                assert!(bends_at > clock);
                assert!((clock..bends_at.min(30)).all(|it| at(lower, it) == at(a, it).min(at(b, it))), "{a:?} {b:?}");
            }
        }
    }
}
