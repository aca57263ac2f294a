//! The tests of `co_occurrence`, in the form in which a rolling window applies them at each event.

use std::sync::Arc;

use smallvec::SmallVec;

use super::settings::Role;
use crate::event::{Event, Time};
use crate::module::{Content, Counted, HitTest, ValueTest};
use crate::operators::scoring::{Gauges, RunningHaving, Scoring};

/// Its sums are the roles' counts, and then those of the gauges.
#[derive(Debug)]
pub(super) struct RoleTests {
    roles: Vec<Role>,
    scoring: Arc<Scoring>,
    gauges: Gauges,
}

impl RoleTests {
    pub fn new(roles: &[Role], scoring: &Arc<Scoring>) -> Self {
        Self { roles: roles.to_vec(), scoring: Arc::clone(scoring), gauges: Gauges::new(scoring) }
    }

    /// Whether the counts in `for_min` are enough, and those in `for_max` are not too many.
    fn fit(&self, for_min: &[i128], for_max: &[i128]) -> bool {
        let fits = |(role, (enough, few)): (&Role, _)| role.missing(enough) == 0 && role.excess(few) == 0;
        let counts = || for_min[..self.roles.len()].iter().map(|count| u64::try_from(*count).unwrap_or(0));
        self.roles.iter().zip(for_min.iter().zip(for_max)).all(fits)
            && self.scoring.is_confident(&counts().collect::<SmallVec<[_; 4]>>())
    }
}

impl Role {
    fn missing(&self, count: &i128) -> i128 {
        (i128::from(self.min) - count).max(0)
    }

    fn excess(&self, count: &i128) -> i128 {
        self.max.map_or(0, |max| (count - i128::from(max)).max(0))
    }
}

impl HitTest for RoleTests {
    fn sums(&self) -> usize {
        self.roles.len() + self.gauges.sums()
    }

    fn counted<'a>(&self, event: &'a Event, role: usize) -> Counted<'a> {
        match self.roles[role].distinct {
            None => Counted::Always,
            Some(_) => self.roles[role].value(event).map_or(Counted::Never, Counted::IfFirst),
        }
    }

    fn add(&self, event: &Event, role: usize, sums: &mut [i128]) {
        sums[role] += 1;
        self.gauges.add(event, role, &mut sums[self.roles.len()..]);
    }

    fn verdict(&self, least: &[i128], most: &[i128]) -> Option<bool> {
        if !self.fit(most, least) {
            return Some(false);
        }
        let having = self.gauges.verdict(&least[self.roles.len()..], &most[self.roles.len()..]);
        having.filter(|holds| !holds || self.fit(least, most))
    }

    fn value_test(&self) -> Box<dyn ValueTest> {
        Box::new(RunningHaving::new(&self.scoring))
    }

    fn distance(&self, sums: &[i128]) -> (i128, i128) {
        let off = self.roles.iter().zip(sums).map(|(role, count)| role.missing(count) + role.excess(count));
        (off.sum(), -sums[..self.roles.len()].iter().sum::<i128>())
    }

    fn describe(&self, counted: &[(&Event, usize)], end: Time) -> Content {
        self.scoring.describe(self.scoring.aggregates.total(counted.iter().copied()), end)
    }
}
