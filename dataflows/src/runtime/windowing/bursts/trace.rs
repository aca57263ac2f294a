//! What a rolling window makes of some events, for `explain`.

use std::cmp::Reverse;

use super::plays::Plays;
use super::sums::Judge;
use super::tester::{HitRule, Tester};
use crate::event::{Event, INFINITY, MINUS_INFINITY, Sign, Time};
use crate::module::{Content, Declaration};
use crate::runtime::windowing::event_tree::EventTree;

/// How near a time comes to being a hit. Greater is nearer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Nearness {
    /// Whether it is one.
    pub is_hit: bool,
    distance: Reverse<(i128, i128)>,
}

impl Nearness {
    /// Each time of one entity's events, in order. There are none unless the window is a rolling one.
    pub fn of_times<'a>(declaration: &Declaration, events: impl Iterator<Item = &'a Event>) -> Vec<(Time, Self)> {
        let (Some(rule), mut tree) = (HitRule::of(declaration), EventTree::<()>::default()) else { return Vec::new() };
        events.for_each(|event| tree.insert(event.clone()));
        let (mut tester, mut listing) = (Tester::new(&tree, &rule), Listing { rule: &rule, times: Vec::new() });
        tester.test(MINUS_INFINITY..INFINITY, &tree, &rule);
        tester.sums.judge(&(MINUS_INFINITY..INFINITY), &mut listing);
        listing.times
    }
}

/// Is asked about every time, and changes no verdict.
struct Listing<'a> {
    rule: &'a HitRule,
    times: Vec<(Time, Nearness)>,
}

impl Judge for Listing<'_> {
    fn is_sure(&self, _: bool, _: &[i128], _: &[i128]) -> bool {
        false
    }

    fn judge(&mut self, time: Time, sums: &[i128], is_hit: bool) -> bool {
        self.times.push((time, Nearness { is_hit, distance: Reverse(self.rule.test.distance(sums)) }));
        is_hit
    }
}

/// One position of a rolling window.
pub struct WindowTrace {
    /// What a correlation would say of it.
    pub content: Content,
    /// Whether `having` is true of it.
    pub passes_having: bool,
}

impl WindowTrace {
    /// From its sorted events, of which the last has the time that is tested. `None` if there is no event.
    pub fn of<'a>(declaration: &Declaration, events: impl Iterator<Item = &'a Event>) -> Option<Self> {
        let (test, mut plays, mut counted, mut end) =
            (declaration.hit_test.as_deref()?, Plays::default(), vec![], None);
        for event in events {
            for play in plays.of(event, test) {
                counted.extend(play.previous.is_none().then_some((event, play.role)));
                plays.change(play, Sign::Add);
            }
            end = Some(event.time() + 1);
        }
        let mut having = test.value_test();
        counted.iter().for_each(|(event, role)| having.change(event, *role, Sign::Add));
        Some(Self { content: test.describe(&counted, end?), passes_having: having.holds() })
    }
}
