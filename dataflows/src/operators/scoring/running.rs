//! `having` on a window that moves: the same values as [`Totals`](super::Totals) gives, kept up to date as events come
//! and go. Each change costs at most a logarithm of the events in the window.

use std::cmp::Ordering;
use std::sync::Arc;

use super::Scoring;
use super::distribution::{Distribution, MILLION, interpolate, rank_of, share};
use super::totals::{Aggregate, Function};
use crate::event::{Event, Key, Sign};
use crate::module::ValueTest;
use crate::number::{Number, RunningSum};

pub(crate) struct RunningHaving {
    scoring: Arc<Scoring>,
    /// One for each of the scope's values.
    values: Vec<Running>,
}

impl RunningHaving {
    /// With no events.
    pub fn new(scoring: &Arc<Scoring>) -> Self {
        let values = scoring.aggregates.iter().map(|aggregate| Running::new(aggregate.function));
        Self { scoring: Arc::clone(scoring), values: values.collect() }
    }

    pub(super) fn values(&self) -> Vec<Option<Number>> {
        self.scoring.aggregates.iter().zip(&self.values).map(|(it, running)| running.value(it.function)).collect()
    }
}

impl ValueTest for RunningHaving {
    fn change(&mut self, event: &Event, role: usize, sign: Sign) {
        for (aggregate, running) in self.scoring.aggregates.iter().zip(&mut self.values) {
            if aggregate.role == role {
                running.change(aggregate, event, sign);
            }
        }
    }

    fn holds(&self) -> bool {
        self.scoring.threshold.having_holds(&self.values())
    }
}

enum Running {
    Count(u64),
    Sum(RunningSum),
    Ranked(Ranked),
    Shares(Shares),
}

impl Running {
    fn new(function: Function) -> Self {
        let ranked = |millionths| Self::Ranked(Ranked { millionths, ..Ranked::default() });
        match function {
            Function::Count => Self::Count(0),
            Function::Sum | Function::Avg => Self::Sum(RunningSum::default()),
            Function::Min => ranked(0),
            Function::Max => ranked(MILLION),
            Function::Quantile(millionths) => ranked(millionths),
            Function::MinShare | Function::MaxShare => Self::Shares(Shares::default()),
        }
    }

    fn change(&mut self, aggregate: &Aggregate, event: &Event, sign: Sign) {
        let texts = aggregate.column.into_iter().flat_map(|column| event.items(column));
        match self {
            Self::Count(count) => *count = changed(*count, sign),
            Self::Sum(sum) => texts.filter_map(Number::read).for_each(|number| sum.change(&number, sign.unit())),
            Self::Ranked(ranked) => texts.filter_map(Number::read).for_each(|number| ranked.change(number, sign)),
            Self::Shares(shares) => texts.for_each(|text| shares.change(text, sign)),
        }
    }

    fn value(&self, function: Function) -> Option<Number> {
        match self {
            Self::Count(count) => Some(Number::from(*count)),
            Self::Sum(sum) if function == Function::Avg => sum.get()?.mean(),
            Self::Sum(sum) => sum.get()?.total(),
            Self::Ranked(ranked) => ranked.value().filter(Number::is_finite),
            Self::Shares(Shares { times, all, .. }) if function == Function::MinShare => share(*times.least()?, *all),
            Self::Shares(Shares { times, all, .. }) => share(*times.greatest()?, *all),
        }
    }
}

/// Numbers, split just after the rank of one quantile.
#[derive(Default)]
struct Ranked {
    millionths: u32,
    lower: Distribution<Number>,
    upper: Distribution<Number>,
    in_lower: u64,
    all: u64,
}

impl Ranked {
    fn change(&mut self, number: Number, sign: Sign) {
        self.all = changed(self.all, sign);
        if self.lower.greatest().is_some_and(|greatest| number <= *greatest) {
            self.in_lower = changed(self.in_lower, sign);
            self.lower.change(number, sign);
        } else {
            self.upper.change(number, sign);
        }
        // The split is now off by one number at most.
        let wanted = rank_of(self.millionths, self.all).map_or(0, |(rank, _)| rank + 1);
        let (moved, sign) = match self.in_lower.cmp(&wanted) {
            Ordering::Less => (self.upper.least().cloned(), Sign::Add),
            Ordering::Equal => return,
            Ordering::Greater => (self.lower.greatest().cloned(), Sign::Withdraw),
        };
        if let Some(number) = moved {
            self.upper.change(number.clone(), sign.opposite());
            self.lower.change(number, sign);
            self.in_lower = wanted;
        }
    }

    fn value(&self) -> Option<Number> {
        interpolate(self.lower.greatest()?, || self.upper.least(), rank_of(self.millionths, self.all)?.1)
    }
}

#[derive(Default)]
struct Shares {
    texts: Distribution<Key>,
    /// How often each text occurs.
    times: Distribution<u64>,
    all: u64,
}

impl Shares {
    fn change(&mut self, text: &str, sign: Sign) {
        self.all = changed(self.all, sign);
        let now = self.texts.change(text.into(), sign);
        for (times, sign) in [(changed(now, sign.opposite()), Sign::Withdraw), (now, Sign::Add)] {
            if times > 0 {
                self.times.change(times, sign);
            }
        }
    }
}

fn changed(count: u64, sign: Sign) -> u64 {
    count.saturating_add_signed(sign.unit().into())
}
