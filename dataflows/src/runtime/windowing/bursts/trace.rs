//! What a rolling window makes of some events, for `explain`.

use super::counts::{Counts, Judge};
use super::plays::Plays;
use super::tester::{HitRule, Tester, unsigned};
use crate::event::{Event, INFINITY, MINUS_INFINITY, Sign, Time};
use crate::module::{Content, Declaration};
use crate::runtime::windowing::event_tree::EventTree;

/// How near a time comes to being a hit. Greater is nearer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Nearness {
    /// Whether it is one.
    pub is_hit: bool,
    counts_fit: bool,
    has_enough: bool,
    events: u64,
}

impl Nearness {
    /// Each time of one entity's events, in order. There are none unless the window is a rolling one.
    pub fn of_times<'a>(declaration: &Declaration, events: impl Iterator<Item = &'a Event>) -> Vec<(Time, Self)> {
        let (Some(rule), mut tree) = (HitRule::of(declaration), EventTree::<()>::default()) else { return Vec::new() };
        events.for_each(|event| tree.insert(event.clone()));
        let (mut tester, mut listing) = (Tester::new(&tree, &rule), Listing { rule: &rule, times: Vec::new() });
        tester.test(MINUS_INFINITY..INFINITY, &tree, &rule);
        tester.counts.judge(&(MINUS_INFINITY..INFINITY), &mut listing);
        listing.times
    }
}

/// Is asked about every time, and changes no verdict.
struct Listing<'a> {
    rule: &'a HitRule,
    times: Vec<(Time, Nearness)>,
}

impl Judge for Listing<'_> {
    fn is_sure(&self, _: bool, _: &Counts, _: &Counts) -> bool {
        false
    }

    fn judge(&mut self, time: Time, counts: &Counts, is_hit: bool) -> bool {
        let (counts_fit, counts) = (self.rule.fits(counts, counts), unsigned(counts));
        let (has_enough, events) = (self.rule.test.has_enough(&counts), counts.iter().sum());
        self.times.push((time, Nearness { is_hit, counts_fit, has_enough, events }));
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
        let passes_having = test.value_test().is_none_or(|mut having| {
            counted.iter().for_each(|(event, role)| having.change(event, *role, Sign::Add));
            having.holds()
        });
        Some(Self { content: test.describe(&counted, end?), passes_having })
    }
}
