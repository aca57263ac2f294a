//! `having` as tests of sums, which can be decided for many windows at once from bounds on those sums.
//!
//! Each limit that `having` puts on a value has a *gauge* of three sums over the events: a score, the number of terms,
//! and how far the score can be off. For a `sum` the score is that sum, and for an `avg` the sum of the differences
//! from the bound. For a `min`, `max` or percentile it weighs the terms that meet the limit against those that do not.
//!
//! A gauge never gives a wrong verdict, but may give none: for shares, for terms beyond 1e19, and very near a bound.

use super::Scoring;
use super::distribution::MILLION;
use super::totals::Function;
use crate::condition::{Formula, Limit};
use crate::event::{Column, Event};
use crate::number::Number;

/// The sums of one gauge.
const SUMS: usize = 3;
/// The error of a term that is too large to be scored. No number of other terms adds up to it.
const UNBOUNDED: i128 = 1 << 90;

#[derive(Debug)]
pub(crate) struct Gauges {
    formula: Formula,
    /// One for each limit of the formula, if it can be gauged.
    gauges: Vec<Option<Gauge>>,
}

impl Gauges {
    pub fn new(scoring: &Scoring) -> Self {
        let having = scoring.threshold.having.as_ref();
        let (formula, limits) = having.map_or((Formula::All(Vec::new()), Vec::new()), |having| having.limits());
        Self { formula, gauges: limits.into_iter().map(|limit| Gauge::new(limit, scoring)).collect() }
    }

    /// How many sums they have.
    pub fn sums(&self) -> usize {
        SUMS * self.gauges.len()
    }

    /// Adds an event that counts for `role` to their sums.
    pub fn add(&self, event: &Event, role: usize, sums: &mut [i128]) {
        for (gauge, sums) in self.gauges.iter().zip(sums.chunks_exact_mut(SUMS)) {
            gauge.iter().filter(|gauge| gauge.role == role).for_each(|gauge| gauge.add(event, sums));
        }
    }

    /// Whether `having` is true of all windows whose sums are from `least` to `most`, or of none.
    pub fn verdict(&self, least: &[i128], most: &[i128]) -> Option<bool> {
        self.formula.decide(&|at| self.gauges[at].as_ref()?.verdict(&least[at * SUMS..], &most[at * SUMS..]))
    }
}

#[derive(Debug)]
struct Gauge {
    limit: Limit,
    role: usize,
    column: Option<Column>,
    score: Score,
    /// The limit is met from this score on, and is not up to that one.
    met_from: i128,
    failed_up_to: i128,
}

#[derive(Clone, Copy, Debug)]
enum Score {
    Sum,
    /// The bound in billionths, and how far from it a term must count to outweigh any rounding.
    Differences(i128, i128),
    /// The millionths of the terms that may fail the limit.
    Ranks(i128),
}

impl Gauge {
    fn new(limit: Limit, scoring: &Scoring) -> Option<Self> {
        let (aggregate, (bound, error)) = (scoring.aggregates.iter().nth(limit.slot)?, limit.bound.in_billionths()?);
        let ranks =
            |millionths| Score::Ranks(i128::from(if limit.is_lower { millionths } else { MILLION - millionths }));
        let score = match aggregate.function {
            Function::Count | Function::Sum => Score::Sum,
            Function::Avg => Score::Differences(bound, error + 1 + (bound.abs() >> 40)),
            Function::Min => ranks(0),
            Function::Max => ranks(MILLION),
            Function::Quantile(millionths) => ranks(millionths),
            Function::MinShare | Function::MaxShare => return None,
        };
        let (target, strict) = (if limit.is_lower { bound } else { -bound }, i128::from(limit.is_strict));
        let (met_from, failed_up_to) = match score {
            Score::Sum => (target + strict + error, target + strict - 1 - error),
            Score::Differences(..) => (0, 0),
            Score::Ranks(may_fail) => (may_fail, may_fail - i128::from(MILLION)),
        };
        Some(Self { limit, role: aggregate.role, column: aggregate.column, score, met_from, failed_up_to })
    }

    fn add(&self, event: &Event, sums: &mut [i128]) {
        let mut add = |number: Number| {
            let sign = if self.limit.is_lower { 1 } else { -1 };
            let (score, error) = match (number.in_billionths(), self.score) {
                (None, _) => (0, UNBOUNDED),
                (Some((term, error)), Score::Sum) => (sign * term, error),
                (Some((term, error)), Score::Differences(bound, margin)) => (sign * (term - bound), error + margin),
                (Some(_), Score::Ranks(may_fail)) if self.limit.admits(&number) => (may_fail, 0),
                (Some(_), Score::Ranks(may_fail)) => (may_fail - i128::from(MILLION), 0),
            };
            sums.iter_mut().zip([score, 1, error]).for_each(|(sum, term)| *sum += term);
        };
        match self.column {
            Some(column) => event.items(column).filter_map(Number::read).for_each(add),
            None => add(1_i64.into()),
        }
    }

    fn verdict(&self, least: &[i128], most: &[i128]) -> Option<bool> {
        // A count is the only value that is not null without terms.
        let (has_value, error) = (|sums: &[i128]| self.column.is_none() || sums[1] > 0, most[2]);
        match () {
            () if error >= UNBOUNDED => None,
            () if !has_value(most) || most[0] + error <= self.failed_up_to => Some(false),
            () => (has_value(least) && least[0] - error >= self.met_from).then_some(true),
        }
    }
}
