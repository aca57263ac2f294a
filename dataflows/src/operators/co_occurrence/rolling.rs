//! The tests of `co_occurrence`, in the form in which a rolling window applies them at each event.

use std::sync::Arc;

use super::settings::Role;
use crate::event::{Event, Time};
use crate::module::{Content, Counted, HitTest, ValueTest};
use crate::operators::scoring::{RunningHaving, Scoring};

#[derive(Debug)]
pub(super) struct RoleTests {
    pub roles: Vec<Role>,
    pub scoring: Arc<Scoring>,
}

impl HitTest for RoleTests {
    fn roles(&self) -> usize {
        self.roles.len()
    }

    fn counted<'a>(&self, event: &'a Event, role: usize) -> Counted<'a> {
        match self.roles[role].distinct {
            None => Counted::Always,
            Some(_) => self.roles[role].value(event).map_or(Counted::Never, Counted::IfFirst),
        }
    }

    fn has_enough(&self, counts: &[u64]) -> bool {
        self.roles.iter().zip(counts).all(|(role, count)| *count >= role.min) && self.scoring.is_confident(counts)
    }

    fn has_too_many(&self, counts: &[u64]) -> bool {
        self.roles.iter().zip(counts).any(|(role, count)| role.max.is_some_and(|max| *count > max))
    }

    fn value_test(&self) -> Option<Box<dyn ValueTest>> {
        Some(Box::new(RunningHaving::new(&self.scoring)?))
    }

    fn describe(&self, counted: &[(&Event, usize)], end: Time) -> Content {
        self.scoring.describe(self.scoring.aggregates.total(counted.iter().copied()), end)
    }
}
