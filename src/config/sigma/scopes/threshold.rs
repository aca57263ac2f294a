//! What the condition of a correlation rule asks of a rolling span.
//!
//! A count passes through every small number as its span fills. If that were enough, `lt: 5` would match the start of
//! each burst of a thousand. So an upper bound on what accumulates is kept apart: it must hold in the spans around a hit.

use corrflow_dataflows::condition::{Comparison, Detection};
use corrflow_dataflows::number::Number;

use crate::config::sigma::read::{Correlation, Measure};
use crate::config::sigma::report::{Fault, Reason};

/// A test of one span.
#[derive(Clone)]
pub(super) enum Test {
    /// The measure, which is a whole number, is at least this.
    AtLeast(u64),
    /// The measure compares so with all these numbers.
    Compares(Vec<(Comparison, Number)>),
    /// The rules that have an event satisfy this.
    Formula(Detection),
}

/// One stretch of the measure that satisfies the condition. `neq` has two.
#[derive(Clone)]
pub(super) struct Range {
    pub hit: Test,
    pub around: Around,
}

/// What must hold in the time from one span before a hit to one span after it.
#[derive(Clone)]
pub(super) enum Around {
    Anything,
    /// No span that ends in it passes this test.
    NoneOver(Test),
    /// Its events as a whole pass the test of the hit, which has a `not`.
    Same,
}

/// `rules` is how many of the rules that it names can have an event.
pub(super) fn ranges(correlation: &Correlation, rules: u64) -> Result<Vec<Range>, Fault> {
    let (comparisons, plain) = (&correlation.comparisons, |hit| Range { hit, around: Around::Anything });
    let ranges: Vec<_> = match &correlation.measure {
        Measure::Formula(formula) => {
            let around = if has_negation(formula) { Around::Same } else { Around::Anything };
            vec![Range { hit: Test::Formula(formula.clone()), around }]
        }
        Measure::Average | Measure::Percentile(_) | Measure::Share => vec![plain(Test::Compares(comparisons.clone()))],
        Measure::Sum => stretches(comparisons).into_iter().map(of_sum).collect(),
        Measure::Events | Measure::Values => {
            stretches(comparisons).iter().filter_map(|bounds| of_count(bounds, i64::MAX as u64)).collect()
        }
        Measure::Rules | Measure::RulesInOrder if comparisons.is_empty() => vec![plain(Test::AtLeast(rules))],
        Measure::Rules | Measure::RulesInOrder => {
            stretches(comparisons).iter().filter_map(|bounds| of_count(bounds, rules)).collect()
        }
    };
    let detail = "no span with an event can satisfy the condition, and a group without events is not known";
    if ranges.is_empty() { Err(Reason::Unsupported.because(detail)) } else { Ok(ranges) }
}

/// The comparisons as sets of lower and upper bounds, any of which may hold.
fn stretches(comparisons: &[(Comparison, Number)]) -> Vec<Vec<(Comparison, Number)>> {
    let mut stretches = vec![Vec::new()];
    for (comparison, number) in comparisons {
        let choices = match comparison {
            Comparison::Equal => vec![vec![Comparison::AtLeast, Comparison::AtMost]],
            Comparison::NotEqual => vec![vec![Comparison::Greater], vec![Comparison::Less]],
            bound => vec![vec![*bound]],
        };
        let extended = |stretch: &Vec<_>, choice: &Vec<Comparison>| {
            stretch.iter().cloned().chain(choice.iter().map(|bound| (*bound, number.clone()))).collect()
        };
        stretches = stretches.iter().flat_map(|it| choices.iter().map(|choice| extended(it, choice))).collect();
    }
    stretches
}

/// `None` if no count from 1 to `most` is within the bounds.
fn of_count(bounds: &[(Comparison, Number)], most: u64) -> Option<Range> {
    let (mut least, mut too_many) = (1, u64::MAX);
    for (comparison, number) in bounds {
        let (reached, passed) = (number.to_f64().ceil() as u64, (number.to_f64().floor() + 1.0) as u64);
        match comparison {
            Comparison::AtLeast => least = least.max(reached),
            Comparison::Greater => least = least.max(passed),
            Comparison::Less => too_many = too_many.min(reached),
            _ => too_many = too_many.min(passed),
        }
    }
    let around = if too_many > most { Around::Anything } else { Around::NoneOver(Test::AtLeast(too_many)) };
    (least < too_many && least <= most).then_some(Range { hit: Test::AtLeast(least), around })
}

fn of_sum(bounds: Vec<(Comparison, Number)>) -> Range {
    let beyond = bounds.iter().filter_map(|(comparison, number)| match comparison {
        Comparison::Less => Some((Comparison::AtLeast, number.clone())),
        Comparison::AtMost => Some((Comparison::Greater, number.clone())),
        _ => None,
    });
    let nearest = beyond.min_by_key(|(comparison, number)| (number.clone(), *comparison == Comparison::Greater));
    let around = nearest.map_or(Around::Anything, |it| Around::NoneOver(Test::Compares(vec![it])));
    Range { hit: Test::Compares(bounds), around }
}

fn has_negation(formula: &Detection) -> bool {
    match formula {
        Detection::All(parts) | Detection::Any(parts) => parts.iter().any(has_negation),
        other => matches!(other, Detection::Not(_)),
    }
}

/// The comparisons of the value with this name, in SQL.
pub(super) fn compared(value: &str, comparisons: &[(Comparison, Number)]) -> String {
    let sign = |comparison: &Comparison| match comparison {
        Comparison::Equal => "=",
        Comparison::NotEqual => "<>",
        Comparison::Less => "<",
        Comparison::AtMost => "<=",
        Comparison::Greater => ">",
        Comparison::AtLeast => ">=",
    };
    Vec::from_iter(comparisons.iter().map(|(it, number)| format!("\"{value}\" {} {number}", sign(it)))).join(" AND ")
}

/// The formula in SQL. `count_of` gives the value that counts a rule's events, unless it can have none.
pub(super) fn formula(detection: &Detection, count_of: &dyn Fn(&str) -> Option<String>) -> String {
    let joined = |parts: &[Detection], word| Vec::from_iter(parts.iter().map(|it| formula(it, count_of))).join(word);
    match detection {
        Detection::All(parts) if !parts.is_empty() => format!("({})", joined(parts, " AND ")),
        Detection::Any(parts) if !parts.is_empty() => format!("({})", joined(parts, " OR ")),
        Detection::Not(part) => format!("(NOT {})", formula(part, count_of)),
        Detection::Selection(rule, _) => count_of(rule).map_or("FALSE".to_owned(), |it| format!("\"{it}\" > 0")),
        _ => "FALSE".to_owned(),
    }
}
