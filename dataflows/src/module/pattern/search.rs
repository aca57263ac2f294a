//! The plan for finding a pattern's matches: which events an attempt reads, where it tries several, and its limits.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::ops::ControlFlow;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::{Overlap, Pattern, Progress};
use crate::condition::{Expression, Fields, MAX_COMBINATIONS, Value};
use crate::event::{Column, Event, Roles, cell_fields};
use crate::number::Number;

/// Some of an entity's events, which an attempt can read without stepping over the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Subset {
    /// Those that play one of these roles.
    Roles(Roles),
    /// Those that are indexed under this key.
    Key(u64),
}

pub(crate) type Subsets = SmallVec<[Subset; 2]>;

/// The key of every event that starts an attempt.
const ALL_STARTS: u64 = 0;

/// What a name in a condition reads: the role whose last event has it, or `None` for the event itself, and the column.
pub(crate) type Slot = (Option<usize>, Column);

/// An event and an attempt's earlier events, as the fields of a condition.
pub(crate) fn attempt_fields<'a>(
    slots: &'a [Slot],
    progress: Option<&'a Progress>,
    event: Option<&'a Event>,
) -> impl Fields {
    cell_fields(slots.len(), move |slot| {
        let (role, column) = slots[slot];
        role.map_or(event, |role| progress?.last(role)).map_or(&[][..], |event| event.bytes(column))
    })
}

/// The equalities that an event must satisfy to fit a role. They let the role's events be indexed by value.
#[derive(Clone, Debug)]
pub(crate) struct Join {
    pub slots: Vec<Slot>,
    /// The sides that read only the event, and those that read only earlier ones, in the same order.
    pub own: Vec<Expression>,
    pub earlier: Vec<Expression>,
    /// Whether the condition consists of nothing else.
    pub is_whole: bool,
}

/// A column of a role's last event that is read while an attempt has taken fewer than `until` events.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BackReference {
    pub role: usize,
    pub column: Column,
    pub until: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct SearchPlan {
    pub pattern: Arc<dyn Pattern>,
    pub overlap: Overlap,
    /// The roles for which an attempt tries every event that fits.
    pub choosing: Roles,
    /// By role.
    pub joins: Vec<Option<Join>>,
    /// All that the pattern reads of earlier events. It is needed only where there are choices.
    pub back_references: Vec<BackReference>,
    /// Whether an attempt leaves later choices for its second step to the next attempt in the same state.
    pub has_successors: bool,
    /// The most events that any attempt may pass.
    pub most_passed: u32,
    /// The scale of the limit on attempts that compete for the same events, if there is such a limit.
    pub work_limit: Option<u32>,
    /// Whether the results near an attempt that reached a limit carry a gap.
    pub marks_gaps: bool,
    /// What `overlap` and `most_passed` were for state of format 1.
    pub in_format_1: (Overlap, u32),
    /// Keyed anew in each run, so that no input can be made to collide. No result depends on the order of hashes.
    hasher: RandomState,
}

impl SearchPlan {
    /// Reads every event of the awaited roles, and takes the first that fits.
    pub fn new(pattern: Arc<dyn Pattern>) -> Self {
        let (overlap, most_passed) = (pattern.overlap(), pattern.most_passed());
        let (choosing, joins, back_references, has_successors, work_limit, hasher) = Default::default();
        let (marks_gaps, in_format_1) = (true, (overlap, most_passed));
        Self {
            pattern,
            overlap,
            choosing,
            joins,
            back_references,
            has_successors,
            most_passed,
            work_limit,
            marks_gaps,
            in_format_1,
            hasher,
        }
    }

    /// The plan that wrote state of format 1. Only it finds the versions that such state holds.
    pub fn of_format_1(&self) -> Self {
        let (overlap, most_passed) = self.in_format_1;
        Self { overlap, most_passed, marks_gaps: false, ..Self::new(Arc::clone(&self.pattern)) }
    }

    /// Whether an attempt can reach a limit.
    pub fn has_limit(&self) -> bool {
        self.work_limit.is_some() || self.most_passed < u32::MAX
    }

    /// The subsets that hold every event which can move an attempt on or fail it.
    pub fn subsets(&self, progress: &Progress) -> Subsets {
        let (mut subsets, mut whole) = (Subsets::new(), Roles::default());
        for role in self.pattern.awaits(progress).iter() {
            match self.join(role) {
                Some(Join { slots, earlier, .. }) => {
                    let fields = attempt_fields(slots, Some(progress), None);
                    subsets.extend(self.keys_of(role, earlier, &fields).into_iter().map(Subset::Key));
                }
                None => whole = whole.with(role),
            }
        }
        subsets.extend((!whole.is_empty()).then_some(Subset::Roles(whole)));
        subsets
    }

    /// The keys under which an event is indexed.
    pub fn keys(&self, event: &Event) -> SmallVec<[u64; 2]> {
        let own_key = |role| {
            let Join { slots, own, .. } = self.join(role)?;
            Some(self.keys_of(role, own, &attempt_fields(slots, None, Some(event))))
        };
        let mut keys: SmallVec<_> = event.roles.iter().filter_map(own_key).flatten().collect();
        if self.work_limit.is_some() && event.roles.contains(0) {
            let progress = Progress::start(event);
            let competitors = self.subsets(&progress).into_iter().map(|subset| Self::competitors(&progress, subset));
            keys.extend(competitors.filter(|key| *key != ALL_STARTS).chain([ALL_STARTS]));
            keys.extend(self.succession(event));
        }
        keys
    }

    /// The key that an attempt's first event shares with those of the attempts that can succeed it.
    pub fn succession(&self, first: &Event) -> Option<u64> {
        self.has_successors.then(|| self.state_hash(&Progress::start(first)))
    }

    /// The key of the first events of all the attempts that may read `subset` at this point.
    pub fn competitors(progress: &Progress, subset: Subset) -> u64 {
        match subset {
            Subset::Key(key) if progress.taken() == 1 => !key,
            _ => ALL_STARTS,
        }
    }

    /// A hash of all that decides a branch's future. Two with the same hash react alike to every later event.
    pub fn state_hash(&self, progress: &Progress) -> u64 {
        if self.choosing.is_empty() {
            return 0;
        }
        let mut hasher = self.hasher.build_hasher();
        progress.taken().hash(&mut hasher);
        for reference in self.back_references.iter().filter(|it| progress.taken() < it.until) {
            progress.last(reference.role).map(|event| event.bytes(reference.column)).hash(&mut hasher);
        }
        hasher.finish()
    }

    fn join(&self, role: usize) -> Option<&Join> {
        self.joins.get(role)?.as_ref()
    }

    /// The index keys for the values of `sides`: one for each item of a list, and none for a null, which equals
    /// nothing.
    fn keys_of(&self, role: usize, sides: &[Expression], fields: &impl Fields) -> SmallVec<[u64; 2]> {
        let mut keys: SmallVec<[_; 2]> = smallvec![role as u64];
        for side in sides {
            let mut values = SmallVec::<[_; 2]>::new();
            let listed = side.each_value(fields, |value, _| {
                values.extend(self.hash(value));
                ControlFlow::Continue(())
            });
            values.extend(listed.is_none().then(|| self.hash(side.evaluate(fields))).flatten());
            values.sort_unstable();
            values.dedup();
            let pairs = keys.iter().flat_map(|key| values.iter().map(move |value| (key, value)));
            keys = pairs.take(MAX_COMBINATIONS).map(|pair| self.hasher.hash_one(pair)).collect();
        }
        keys
    }

    /// `7` and `7.0` have one hash, as they are equal.
    fn hash(&self, value: Value<'_>) -> Option<u64> {
        Some(match value {
            Value::Text(text) => match Number::read(&text) {
                Some(number) => self.hasher.hash_one(number.to_string()),
                None => self.hasher.hash_one(text),
            },
            Value::Number(number) => self.hasher.hash_one(number.to_string()),
            Value::Null | Value::Truth(_) => return None,
        })
    }
}
