//! `having` on a window that moves: the same values as [`Totals`](super::Totals) gives, kept up to date as events come
//! and go. Each change costs at most a logarithm of the events in the window.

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
    /// With no events. `None` if the scope has no `having`.
    pub fn new(scoring: &Arc<Scoring>) -> Option<Self> {
        let values = scoring.aggregates.iter().map(|aggregate| Running::new(aggregate.function));
        scoring.threshold.having.is_some().then(|| Self { scoring: Arc::clone(scoring), values: values.collect() })
    }

    fn values(&self) -> Vec<Option<Number>> {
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
            std::cmp::Ordering::Less => (self.upper.least().cloned(), Sign::Add),
            std::cmp::Ordering::Equal => return,
            std::cmp::Ordering::Greater => (self.lower.greatest().cloned(), Sign::Withdraw),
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::event::{Position, Roles, push_text};
    use crate::module::Setup;
    use crate::operators::scoring::{Having, ScoreSettings};

    #[test]
    fn values_are_those_of_the_totals_whatever_has_come_and_gone() {
        let functions =
            ["sum", "avg", "min", "max", "median", "min_share", "max_share"].map(|it| format!("{it}($r.x)"));
        let others = ["count($r)", "percentile($r.x, 90)", "percentile($r.x, 12.5)"].map(str::to_owned);
        let named = functions.into_iter().chain(others).enumerate().map(|(index, it)| (format!("v{index}"), json!(it)));
        let values = serde_json::from_value(named.collect::<serde_json::Map<_, _>>().into()).unwrap();
        let having = Some(Having("v0 > 0".to_owned()));
        let settings = ScoreSettings { values, having, min_confidence: None, max_evidence: None };
        let scoring = Arc::new(Scoring::configure(settings, &[("r", None)], &mut Setup::default()));
        let (mut running, mut held) = (RunningHaving::new(&scoring).unwrap(), Vec::<Event>::new());
        let texts = ["1", "1.0", "2", "-3", "0.1", "7", "7", "1e-30", "1e308", "1e999", "n/a", ""];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            if rng.usize(..12) < held.len() {
                running.change(&held.swap_remove(rng.usize(..held.len())), 0, Sign::Withdraw);
            } else {
                let mut cells = Vec::new();
                ["", texts[rng.usize(..texts.len())]].iter().for_each(|text| push_text(&mut cells, text.as_bytes()));
                held.push(Event { position: Position::LEAST, roles: Roles::default().with(0), cells: cells.into() });
                running.change(&held[held.len() - 1], 0, Sign::Add);
            }
            let totals = scoring.aggregates.total(held.iter().map(|event| (event, 0)));
            assert_eq!(running.values(), scoring.aggregates.values(&totals));
        }
    }
}
