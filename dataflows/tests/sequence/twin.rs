//! Random `sequence` settings, and what they mean, one attempt at a time.

use std::collections::BTreeSet;

use corrflow_dataflows::{Sequence, Time};
use fastrand::Rng;
use serde_json::json;

use crate::harness::{Cited, Match, Record, Said, Scope, Twin, pick};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Times(usize),
    Absent,
    Throughout,
}

#[derive(Debug)]
struct Role {
    step: Step,
    /// The role whose last card the event's must equal.
    same_card_as: Option<usize>,
}

#[derive(Debug)]
pub struct Settings {
    within: Time,
    roles: Vec<Role>,
    /// `None` for the default.
    overlap: Option<&'static str>,
    max_skipped: usize,
    /// The amounts of the first role must add up to more than this.
    having: Option<f64>,
}

/// Events with their roles.
type Taken<'a> = Vec<(usize, &'a Record)>;

enum End<'a> {
    Matched(Taken<'a>),
    Unmatched,
    GivenUp,
}

impl Settings {
    pub fn random(rng: &mut Rng) -> Self {
        let steps = [Step::Times(1), Step::Times(1), Step::Times(2), Step::Times(3), Step::Absent, Step::Throughout];
        let count = rng.usize(1..=4);
        let role = |index: usize| Role {
            step: pick(rng, if index == 0 { &steps[..3] } else { &steps }),
            same_card_as: (index > 0 && rng.u8(..3) == 0).then(|| rng.usize(..=index)),
        };
        let settings = Self {
            roles: (0..count).map(role).collect(),
            within: pick(rng, &[1, 3, 8, 13, 30, 30]),
            overlap: pick(rng, &[None, None, Some("disjoint"), Some("skip"), Some("all")]),
            max_skipped: pick(rng, &[0, 2, 256]),
            having: pick(rng, &[None, None, Some(1.0)]),
        };
        let lacks_gap = settings.steps().len() == 1 && settings.roles.iter().any(|it| it.step == Step::Throughout);
        if lacks_gap { Self::random(rng) } else { settings }
    }

    /// The role of each event that a match takes.
    fn steps(&self) -> Vec<usize> {
        let times = |role: &Role| if let Step::Times(times) = role.step { times } else { 0 };
        self.roles.iter().enumerate().flat_map(|(index, role)| vec![index; times(role)]).collect()
    }

    /// The roles that are forbidden after so many events.
    fn forbidden(&self, steps: &[usize], taken: usize) -> Vec<usize> {
        let forbids = |role: &usize| match self.roles[*role].step {
            Step::Times(_) => false,
            Step::Absent => steps[taken - 1] < *role && steps.get(taken).is_none_or(|next| role < next),
            Step::Throughout => taken < steps.len(),
        };
        (0..self.roles.len()).filter(forbids).collect()
    }

    /// The attempt that the first of `events` starts.
    fn attempt<'a>(&self, events: &[&'a Record]) -> End<'a> {
        if !events[0].roles.contains(0) {
            return End::Unmatched;
        }
        let (steps, mut taken, mut skipped) = (self.steps(), vec![(0, events[0])], 0);
        for &event in events[1..].iter().take_while(|event| event.time() < events[0].time() + self.within) {
            let card_of = |role| taken.iter().rfind(|(other, _)| *other == role)?.1.field("card");
            let same_card = |role| card_of(role).is_some_and(|card| event.field("card") == Some(card));
            let plays = |role: &usize| event.roles.contains(*role);
            let fits = |role: &usize| plays(role) && self.roles[*role].same_card_as.is_none_or(same_card);
            let (forbidden, next) = (self.forbidden(&steps, taken.len()), steps.get(taken.len()).copied());
            if forbidden.iter().any(fits) {
                return End::Unmatched;
            } else if let Some(role) = next.filter(fits) {
                taken.push((role, event));
            } else if forbidden.iter().chain(&next).any(plays) {
                skipped += 1;
                if skipped > self.max_skipped {
                    return End::GivenUp;
                }
            }
        }
        if taken.len() == steps.len() { End::Matched(taken) } else { End::Unmatched }
    }

    fn judge(&self, taken: &Taken<'_>) -> Option<Match> {
        let amounts = taken.iter().filter(|(role, _)| *role == 0).filter_map(|(_, event)| event.field("amount"));
        let total = amounts.filter_map(|amount| amount.parse::<f64>().ok()).reduce(|a, b| a + b);
        if self.having.is_some_and(|bound| total.is_none_or(|total| total <= bound)) {
            return None;
        }
        let count = |role: &Role| if let Step::Times(times) = role.step { Some(times as u64) } else { None };
        let counts: Vec<_> = self.roles.iter().map(count).collect();
        let (first, last) = (taken[0].1, taken[taken.len() - 1].1);
        let (end, confidence) = (first.time() + self.within, 1.0 - 0.5_f64.powi(counts[0]? as i32));
        let evidence = taken.iter().map(|(role, event)| Cited::of(*role, event)).collect();
        Some(Match {
            start: first.time(),
            first_event: Some(first.position),
            due: if self.rests_on_absence() { end } else { last.time() + 1 },
            said: Said { end, confidence, counts, values: vec![total], evidence },
        })
    }
}

impl Twin for Settings {
    fn scope(&self) -> Scope {
        let mut settings = json!({
            "within": format!("{}us", self.within),
            "max_skipped": self.max_skipped,
            "values": { "total": "sum($r0.amount)" },
            "having": self.having.map(|bound| format!("total > {bound}")),
        });
        if let Some(overlap) = self.overlap {
            settings["overlap"] = json!(overlap);
        }
        let role = |(index, role): (usize, &Role)| {
            let mut keys = match role.step {
                Step::Times(times) => json!({ "times": times }),
                Step::Absent => json!({ "absent": true }),
                Step::Throughout => json!({ "absent": "throughout" }),
            };
            keys["provided"] = json!(role.same_card_as.map(|other| format!("card = $r{other}.card")));
            keys["weight"] = json!((index == 0).then_some(0.5));
            keys
        };
        Scope::new::<Sequence>(settings, self.roles.iter().enumerate().map(role).collect())
    }

    fn roles(&self) -> usize {
        self.roles.len()
    }

    fn scale(&self, rng: &mut Rng) -> (Time, Time) {
        (pick(rng, &[-40, 0, 1_772_000_000_000_003]), 1)
    }

    fn first_end(&self, time: Time) -> Time {
        time + 1
    }

    fn rests_on_absence(&self) -> bool {
        let steps = self.steps();
        !self.forbidden(&steps, steps.len()).is_empty()
    }

    fn matches(&self, events: &[&Record]) -> Vec<Match> {
        let judged = |from| match self.attempt(&events[from..]) {
            End::Matched(taken) => Some((self.judge(&taken)?, Vec::from_iter(taken.iter().map(|it| it.1.position)))),
            End::Unmatched | End::GivenUp => None,
        };
        let mut found: Vec<_> = (0..events.len()).filter_map(judged).collect();
        found.sort_by_key(|(it, _)| (it.due, it.first_event));
        let (mut kept, mut used) = (Vec::new(), BTreeSet::new());
        for (it, taken) in found {
            let stands = match self.overlap {
                Some("all") => true,
                Some("skip") => taken.first() > used.last(),
                _ => taken.iter().all(|event| !used.contains(event)),
            };
            if stands {
                used.extend(taken);
                kept.push(it);
            }
        }
        kept
    }

    fn given_up(&self, events: &[&Record]) -> u64 {
        (0..events.len()).filter(|from| matches!(self.attempt(&events[*from..]), End::GivenUp)).count() as u64
    }
}
