//! The [sums](crate::module::HitTest) of an entity's rolling window, as a function of the time at which it ends.
//!
//! An event sums during one stretch of such times, so it is a step up and a step down. The steps are the leaves of a
//! B-tree. Each node knows the least and the greatest sums at its hits, and at its other events. A late event changes
//! the sums at all times for a width after it, and those bounds show where that cannot have made or unmade a hit.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use crate::event::{Sign, Time};

/// The most steps in a leaf, and children in a branch. Small in debug builds, so that tests have deep trees.
const FANOUT: usize = if cfg!(debug_assertions) { 6 } else { 32 };

/// Sums that are kept. Most scopes have only one, the count of their one role.
type Sums = SmallVec<[i128; 1]>;

/// Sums that are computed with.
pub(super) type Scratch = SmallVec<[i128; 8]>;

/// Decides which times are hits.
pub(super) trait Judge {
    /// Whether every time with sums from `least` to `most` is sure to be a hit, or else sure to be none.
    fn is_sure(&self, is_hit: bool, least: &[i128], most: &[i128]) -> bool;

    /// Whether `time` is a hit, which it was before if `was_hit`.
    fn judge(&mut self, time: Time, sums: &[i128], was_hit: bool) -> bool;
}

#[derive(Serialize, Deserialize)]
pub(super) struct SumTree {
    /// The sum of the steps that have been forgotten.
    base: Sums,
    root: Node,
}

#[derive(Default, Serialize, Deserialize)]
struct Node {
    #[serde(skip)]
    outline: Option<Box<Outline>>,
    /// A leaf has steps. A branch has children, each with a lower bound on its times.
    steps: Vec<Step>,
    children: Vec<(Time, Node)>,
}

#[derive(Serialize, Deserialize)]
struct Step {
    time: Time,
    change: Sums,
    /// How many events have this time. Without one it cannot be a hit.
    events: u32,
    is_hit: bool,
}

/// What a node's steps add up to.
struct Outline {
    change: Sums,
    /// The least and the greatest sums from the node's start: at its events that are no hits, then at its hits.
    bounds: [Option<[Sums; 2]>; 2],
}

impl SumTree {
    pub fn new(length: usize) -> Self {
        Self { base: smallvec![0; length], root: Node::default() }
    }

    /// Adds terms to the sums of the windows that end at `times`, or takes them back.
    pub fn change(&mut self, terms: &[i128], times: Range<Time>, sign: Sign) {
        for (time, sign) in [(times.start, sign), (times.end, sign.opposite())] {
            let unit = i128::from(sign.unit());
            self.edit(time, |step| step.change.iter_mut().zip(terms).for_each(|(sum, term)| *sum += unit * term));
        }
    }

    /// Notes that an event has come or gone at `time`. Returns whether a hit has thereby lost its last event.
    pub fn note_event(&mut self, time: Time, sign: Sign) -> bool {
        let mut is_lost = false;
        self.edit(time, |step| {
            step.events = step.events.saturating_add_signed(sign.unit().into());
            is_lost = step.events == 0 && std::mem::take(&mut step.is_hit);
        });
        is_lost
    }

    /// Has those of the events' `times` judged again, in order, of which the judge is not sure.
    pub fn judge(&mut self, times: &Range<Time>, judge: &mut impl Judge) {
        self.root.judge(times, &mut Scratch::from_slice(&self.base), judge);
    }

    pub fn forget_before(&mut self, time: Time) {
        self.root.forget_before(time, &mut self.base);
    }

    fn edit(&mut self, time: Time, edit: impl FnOnce(&mut Step)) {
        if let Some(upper) = self.root.edit(time, self.base.len(), edit) {
            self.root = Node { children: vec![(Time::MIN, std::mem::take(&mut self.root)), upper], ..Node::default() };
        }
    }
}

impl Node {
    /// The child that holds `time`, if this is a branch.
    fn child_for(&self, time: Time) -> usize {
        self.children.partition_point(|(least, _)| *least <= time).saturating_sub(1)
    }

    /// Edits the step at `time`, which it makes if need be. Returns the upper half of this node if it had to be split.
    fn edit(&mut self, time: Time, length: usize, edit: impl FnOnce(&mut Step)) -> Option<(Time, Self)> {
        self.outline = None;
        let index = self.child_for(time);
        if let Some((least, child)) = self.children.get_mut(index) {
            *least = time.min(*least);
            let split = child.edit(time, length, edit)?;
            self.children.insert(index + 1, split);
            let children = (self.children.len() >= FANOUT).then(|| self.children.split_off(FANOUT / 2))?;
            return Some((children[0].0, Self { children, ..Self::default() }));
        }
        let index = self.steps.binary_search_by_key(&time, |step| step.time).unwrap_or_else(|index| {
            self.steps.insert(index, Step { time, change: smallvec![0; length], events: 0, is_hit: false });
            index
        });
        edit(&mut self.steps[index]);
        let steps = (self.steps.len() >= FANOUT).then(|| self.steps.split_off(FANOUT / 2))?;
        Some((steps[0].time, Self { steps, ..Self::default() }))
    }

    /// `sums` are those before this node, and are moved on through it. Returns whether a verdict changed.
    fn judge(&mut self, times: &Range<Time>, sums: &mut [i128], judge: &mut impl Judge) -> bool {
        let mut has_changed = false;
        for step in self.steps.iter_mut().take_while(|step| step.time < times.end) {
            add(sums, &step.change);
            if step.events > 0 && step.time >= times.start {
                let is_hit = judge.judge(step.time, sums, step.is_hit);
                has_changed |= std::mem::replace(&mut step.is_hit, is_hit) != is_hit;
            }
        }
        let first = self.child_for(times.start);
        for (index, (_, child)) in self.children.iter_mut().take_while(|(least, _)| *least < times.end).enumerate() {
            // The first child in the range has just been edited, so its outline would cost as much as a visit.
            let outline = (index != first).then(|| child.outline(sums.len()));
            match outline.filter(|outline| index < first || outline.stands(sums, judge)) {
                Some(outline) => add(sums, &outline.change),
                None => has_changed |= child.judge(times, sums, judge),
            }
        }
        self.outline.take_if(|_| has_changed);
        has_changed
    }

    fn outline(&mut self, length: usize) -> &Outline {
        self.outline.get_or_insert_with(|| {
            let mut outline = Outline { change: smallvec![0; length], bounds: [None, None] };
            for step in &self.steps {
                if step.events > 0 {
                    outline.widen(usize::from(step.is_hit), &step.change, &step.change);
                }
                add(&mut outline.change, &step.change);
            }
            for (_, child) in &mut self.children {
                let Outline { change, bounds } = child.outline(length);
                for (kind, bounds) in bounds.iter().enumerate() {
                    bounds.iter().for_each(|[least, most]| outline.widen(kind, least, most));
                }
                add(&mut outline.change, change);
            }
            Box::new(outline)
        })
    }

    fn forget_before(&mut self, time: Time, base: &mut [i128]) {
        self.outline = None;
        let old = self.steps.partition_point(|step| step.time < time);
        self.steps.drain(..old).for_each(|step| add(base, &step.change));
        for (_, mut child) in self.children.drain(..self.child_for(time)) {
            add(base, &child.outline(base.len()).change);
        }
        self.children.iter_mut().take(1).for_each(|(_, child)| child.forget_before(time, base));
        if self.children.len() == 1 {
            *self = self.children.remove(0).1;
        }
    }
}

impl Outline {
    /// Takes in bounds that are relative to its end so far.
    fn widen(&mut self, kind: usize, least: &[i128], most: &[i128]) {
        let (least, most) = (sum(least, &self.change), sum(most, &self.change));
        match &mut self.bounds[kind] {
            Some([lower, upper]) => {
                lower.iter_mut().zip(least).for_each(|(bound, sum)| *bound = sum.min(*bound));
                upper.iter_mut().zip(most).for_each(|(bound, sum)| *bound = sum.max(*bound));
            }
            none => *none = Some([least, most].map(|sums| Sums::from_slice(&sums))),
        }
    }

    /// Whether every verdict in the node still stands, given the sums before it.
    fn stands(&self, before: &[i128], judge: &impl Judge) -> bool {
        [false, true].into_iter().zip(&self.bounds).all(|(is_hit, bounds)| {
            bounds.as_ref().is_none_or(|[least, most]| judge.is_sure(is_hit, &sum(least, before), &sum(most, before)))
        })
    }
}

fn add(sums: &mut [i128], change: &[i128]) {
    sums.iter_mut().zip(change).for_each(|(sum, change)| *sum += change);
}

fn sum(left: &[i128], right: &[i128]) -> Scratch {
    left.iter().zip(right).map(|(left, right)| left + right).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asks for a count of at least `min`, and counts the times that it is asked about.
    struct AtLeast {
        min: i128,
        asked: usize,
        flipped: Vec<Time>,
    }

    impl Judge for AtLeast {
        fn is_sure(&self, is_hit: bool, least: &[i128], most: &[i128]) -> bool {
            if is_hit { least[0] >= self.min } else { most[0] < self.min }
        }

        fn judge(&mut self, time: Time, sums: &[i128], was_hit: bool) -> bool {
            self.asked += 1;
            self.flipped.extend(((sums[0] >= self.min) != was_hit).then_some(time));
            sums[0] >= self.min
        }
    }

    #[test]
    fn a_late_event_has_only_the_times_near_a_changed_verdict_judged_again() {
        let (mut tree, width) = (SumTree::new(1), 100_000);
        let mut add_and_judge = |times: Range<Time>| {
            for time in times.clone() {
                tree.change(&[1], time..time + width, Sign::Add);
                tree.note_event(time, Sign::Add);
            }
            let mut judge = AtLeast { min: 6_000, asked: 0, flipped: Vec::new() };
            tree.judge(&(times.start..times.end + width), &mut judge);
            judge
        };
        assert_eq!(add_and_judge(0..10_000).flipped, Vec::from_iter(5_999..10_000));
        let late = add_and_judge(7..8);
        assert_eq!(late.flipped, [5_998]);
        assert!(late.asked < 100, "{} of 10,000 times were judged", late.asked);
    }
}
