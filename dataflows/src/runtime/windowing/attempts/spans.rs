//! An interval index: finds the spans of a subset that hold an event.
//!
//! Positions are mapped to numbers, and a span is filed under the smallest aligned block that holds it, whose middle it
//! therefore crosses. A point in the block's lower half is in the spans that start by it, and one in the upper half is
//! in those that end from it on. So a search takes one lookup for each size of block, and meets only results.

use std::collections::BTreeMap;

use crate::event::{Offset, Position};
use crate::module::Subset;

/// In two halves, as a `u128` would pad the keys.
type Address = [u64; 2];

/// Maps positions to numbers in the same order. Extreme ones share a number, which only makes spans wider.
fn number(Position { time, source, tie, partition, offset }: Position) -> u128 {
    let time = (i128::from(time) + (1 << 62)).clamp(0, i64::MAX.into()) as u128;
    let offset = Offset::of(offset).offset;
    let record = match tie.is_none() {
        true => (u128::from(partition) << 40 | u128::from(offset.min((1 << 40) - 1))).min((1 << 55) - 1),
        false => 1 << 55 | u128::from(tie.leading_bits() >> 9),
    };
    time << 64 | u128::from(source) << 56 | record
}

fn point(number: u128) -> Address {
    [(number >> 64) as u64, number as u64]
}

#[derive(Default)]
pub(super) struct Spans {
    /// Each span twice, by its subset, the size of its block, one end and its attempt. The value is the other end.
    ends: BTreeMap<(Subset, u8, Address, Position), Address>,
    /// The sizes that have been used, as bits.
    sizes: u128,
    /// No span ends later.
    latest: u128,
}

impl Spans {
    pub fn insert(&mut self, subset: Subset, ends: [Position; 2], first: Position) {
        let [from, to] = ends.map(number);
        let size = size_of_block(from, to);
        (self.sizes, self.latest) = (self.sizes | 1 << size, self.latest.max(to));
        self.ends.insert((subset, size, point(from), first), point(to));
        self.ends.insert((subset, size, point(to), first), point(from));
    }

    pub fn remove(&mut self, subset: Subset, ends: [Position; 2], first: Position) {
        let [from, to] = ends.map(number);
        for end in [from, to] {
            self.ends.remove(&(subset, size_of_block(from, to), point(end), first));
        }
    }

    /// Removes the spans of `subset` that hold `at`, ends included, and gives their attempts.
    pub fn take(&mut self, subset: Subset, at: Position, mut taken: impl FnMut(Position)) {
        let at = number(at);
        if at > self.latest {
            return;
        }
        for size in (0..128).filter(|size| self.sizes >> size & 1 == 1) {
            let within = (1 << size) - 1;
            let (low, high) = if at & within <= within >> 1 { (at & !within, at) } else { (at, at | within) };
            let range = (subset, size, point(low), Position::LEAST)..(subset, size, point(high + 1), Position::LEAST);
            while let Some((&key @ (.., first), &other)) = self.ends.range(range.clone()).next() {
                self.ends.remove(&key);
                self.ends.remove(&(subset, size, other, first));
                taken(first);
            }
        }
    }
}

/// As a power of two.
fn size_of_block(from: u128, to: u128) -> u8 {
    (u128::BITS - (from ^ to).leading_zeros()) as u8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_finds_exactly_the_spans_that_hold_it() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut position = || Position {
            time: rng.i64(-4..4),
            source: rng.u8(..2),
            tie: crate::event::Tie::NONE,
            partition: rng.u32(..2),
            offset: rng.u64(..3),
        };
        let (mut spans, mut listed) = (Spans::default(), Vec::new());
        for offset in 0..2_000 {
            let (mut ends, first) = ([position(), position()], Position { offset, ..Position::LEAST });
            ends.sort();
            let subset = Subset::Key(offset % 2);
            spans.insert(subset, ends, first);
            listed.push((subset, ends, first));
            if offset % 7 == 0 {
                let (subset, ends, first) = listed.remove(0);
                spans.remove(subset, ends, first);
            } else if offset % 5 == 0 {
                let (at, mut found) = (position(), Vec::new());
                spans.take(subset, at, |first| found.push(first));
                found.sort();
                let holding =
                    listed.extract_if(.., |(own, [from, to], _)| *own == subset && (*from..=*to).contains(&at));
                assert_eq!(found, Vec::from_iter(holding.map(|(.., first)| first)));
            }
        }
    }
}
