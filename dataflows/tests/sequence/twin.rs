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
    /// With the role whose last event it reads.
    proviso: Option<(Test, usize)>,
}

#[derive(Clone, Copy, Debug)]
enum Test {
    SameCard,
    SameAmount,
    OtherCard,
    SameCardAndMore,
    SameCardOrMore,
}

impl Test {
    const ALL: [Self; 5] =
        [Self::SameCard, Self::SameAmount, Self::OtherCard, Self::SameCardAndMore, Self::SameCardOrMore];

    fn text(self, role: usize) -> String {
        let text = match self {
            Self::SameCard => "card = $R.card",
            Self::SameAmount => "$R.amount = amount",
            Self::OtherCard => "card <> $R.card",
            Self::SameCardAndMore => "amount + 0 > $R.amount AND (upper(card) = upper($R.card))",
            Self::SameCardOrMore => "card = $R.card OR amount + 0 > $R.amount",
        };
        text.replace("$R", &format!("$r{role}"))
    }

    /// Whether the equalities hold that it cannot do without, and whether the rest does.
    fn compare(self, event: &Record, earlier: Option<&Record>) -> (bool, bool) {
        let both = |name| event.field(name).zip(earlier?.field(name));
        let numbers = both("amount").and_then(|(own, other)| own.parse::<f64>().ok().zip(other.parse::<f64>().ok()));
        let is_same = |name| both(name).is_some_and(|(own, other)| own == other);
        let is_more = numbers.is_some_and(|(own, other)| own > other);
        match self {
            Self::SameCard => (is_same("card"), true),
            Self::SameAmount => (numbers.map_or(is_same("amount"), |(own, other)| own == other), true),
            Self::OtherCard => (true, both("card").is_some() && !is_same("card")),
            Self::SameCardAndMore => (is_same("card"), is_more),
            Self::SameCardOrMore => (true, is_same("card") || is_more),
        }
    }
}

#[derive(Debug)]
pub struct Settings {
    within: Time,
    roles: Vec<Role>,
    /// `None` for the default.
    overlap: Option<&'static str>,
    pub max_skipped: Option<usize>,
    /// The amounts of the first role must add up to more than this.
    having: Option<f64>,
}

/// Events with their roles.
type Taken<'a> = Vec<(usize, &'a Record)>;

enum End<'a> {
    Matched(Taken<'a>),
    Unmatched,
    GivenUp(Time),
}

impl Settings {
    /// With `choices`, a later step reads a middle one.
    pub fn random(rng: &mut Rng, choices: bool) -> Self {
        let steps = [Step::Times(1), Step::Times(1), Step::Times(2), Step::Times(3), Step::Absent, Step::Throughout];
        let count = rng.usize(if choices { 3..=4 } else { 1..=4 });
        // Equalities alone let attempts share their choices.
        let tests = &Test::ALL[..pick(rng, &[2, Test::ALL.len()])];
        let role = |index: usize| Role {
            step: pick(rng, if index == 0 { &steps[..3] } else { &steps }),
            proviso: (index > 0 && rng.u8(..3) <= u8::from(choices))
                .then(|| (pick(rng, tests), rng.usize(..index + usize::from(!choices)))),
        };
        let settings = Self {
            roles: (0..count).map(role).collect(),
            within: pick(rng, &[1, 3, 8, 13, 30, 30][if choices { 3 } else { 0 }..]),
            overlap: pick(rng, &[None, None, Some("disjoint"), Some("skip"), Some("all")]),
            max_skipped: pick(rng, &[Some(0), Some(2), Some(256)]).filter(|_| !choices),
            having: pick(rng, &[None, None, Some(1.0)]),
        };
        let lacks_gap = settings.steps().len() == 1 && settings.roles.iter().any(|it| it.step == Step::Throughout);
        if lacks_gap || settings.has_choices() != choices { Self::random(rng, choices) } else { settings }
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

    /// Whether every event that fits this role is tried.
    fn is_chosen(&self, role: usize) -> bool {
        let is_last = self.steps().last() == Some(&role);
        let reads_it = |(index, other): (usize, &Role)| {
            let is_later = if other.step == Step::Throughout { !is_last } else { index > role };
            is_later && other.proviso.is_some_and(|(_, read)| read == role)
        };
        role > 0 && self.roles[role].step == Step::Times(1) && self.roles.iter().enumerate().any(reads_it)
    }

    pub fn has_choices(&self) -> bool {
        (0..self.roles.len()).any(|role| self.is_chosen(role))
    }

    /// The attempt that the first of `events` starts, with every choice followed by itself.
    fn attempt<'a>(&self, events: &[&'a Record]) -> End<'a> {
        if !events[0].roles.contains(0) {
            return End::Unmatched;
        }
        let (steps, mut partial, mut skipped) = (self.steps(), vec![vec![(0, events[0])]], 0);
        for &event in events[1..].iter().take_while(|event| event.time() < events[0].time() + self.within) {
            for taken in std::mem::take(&mut partial) {
                let compare = |role: &usize| {
                    let Some((test, read)) = self.roles[*role].proviso else { return (true, true) };
                    test.compare(event, taken.iter().rfind(|(other, _)| *other == read).map(|it| it.1))
                };
                let is_seen = |role: &usize| event.roles.contains(*role) && compare(role).0;
                let fits = |role: &usize| is_seen(role) && compare(role).1;
                let (forbidden, next) = (self.forbidden(&steps, taken.len()), steps.get(taken.len()).copied());
                if forbidden.iter().any(fits) {
                    continue;
                }
                let taken_as = next.filter(fits);
                skipped += usize::from(taken_as.is_none() && forbidden.iter().chain(&next).any(is_seen));
                partial.extend(taken_as.map(|role| [&taken[..], &[(role, event)]].concat()));
                partial.extend(taken_as.is_none_or(|role| self.is_chosen(role)).then_some(taken));
            }
            if self.max_skipped.is_some_and(|most| skipped > most) {
                return End::GivenUp(event.time());
            }
            if !self.rests_on_absence() && partial.iter().any(|taken| taken.len() == steps.len()) {
                break;
            }
        }
        let positions = |taken: &Taken<'_>| Vec::from_iter(taken.iter().map(|(_, event)| event.position));
        let whole = partial.into_iter().filter(|taken| taken.len() == steps.len());
        whole.min_by_key(|taken| (positions(taken).pop(), positions(taken))).map_or(End::Unmatched, End::Matched)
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
            said: Said { end, confidence, counts, values: vec![total], evidence, has_gap: false },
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
            keys["provided"] = json!(role.proviso.map(|(test, read)| test.text(read)));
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
        let ends: Vec<_> = (0..events.len()).map(|from| self.attempt(&events[from..])).collect();
        let judged = |end: &End<'_>| match end {
            End::Matched(taken) => Some((self.judge(taken)?, Vec::from_iter(taken.iter().map(|it| it.1.position)))),
            End::Unmatched | End::GivenUp(_) => None,
        };
        let mut found: Vec<_> = ends.iter().filter_map(judged).collect();
        found.sort_by_key(|(it, _)| (it.due, it.first_event));
        let (mut kept, mut used) = (Vec::new(), BTreeSet::new());
        for (mut it, taken) in found {
            let is_near = |time: Time| time < it.due && it.start <= time + self.within;
            it.said.has_gap = ends.iter().any(|end| matches!(end, End::GivenUp(time) if is_near(*time)));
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
        (0..events.len()).filter(|from| matches!(self.attempt(&events[*from..]), End::GivenUp(_))).count() as u64
    }
}
