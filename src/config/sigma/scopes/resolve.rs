//! Works out which rules can run, from the detection rules up to the correlation rules that build on others.

use corrflow_dataflows::Roles;

use super::threshold::{self, Around, Range, Test};
use crate::config::keys::MAX_DEPTH;
use crate::config::sigma::catalog::Catalog;
use crate::config::sigma::inputs::{Bound, Inputs};
use crate::config::sigma::read::{Body, Correlation, Measure};
use crate::config::sigma::report::{Fault, Reason};

/// A scope has a role for each of its rules, and up to two more.
const MAX_TEMPORAL_RULES: usize = Roles::MAX - 2;
/// A scope reads a source for each range of each correlation rule that it names, and has room for 200.
const MAX_CHAINED_RULES: usize = 64;
/// "Two of these three, in order" is a sequence for each choice of two.
const MAX_ORDERS: usize = 64;

pub(super) enum Runnable<'a> {
    Detection(Bound<'a>),
    Correlation(Resolved),
}

pub(super) struct Resolved {
    /// The rules that it names and that can run: each reference, and the rule's position in the catalog.
    pub members: Vec<(String, usize)>,
    /// Each with the name of the scope that has its alerts.
    pub ranges: Vec<(Range, String)>,
    /// For `temporal_ordered`, each list of members that satisfies it.
    pub orders: Vec<Vec<usize>>,
    /// That of its deepest scope.
    pub depth: u32,
}

/// One for each rule of the catalog. Those that cannot run, and filters, have `None`. The former get their fault.
pub(super) fn all<'a>(catalog: &mut Catalog, inputs: &'a Inputs<'_>, max_depth: u32) -> Vec<Option<Runnable<'a>>> {
    let (mut runnable, mut waiting) = (Vec::from_iter(catalog.rules.iter().map(|_| None)), Vec::new());
    for (index, rule) in catalog.rules.iter_mut().enumerate().filter(|(_, rule)| rule.left_out.is_none()) {
        match &rule.document.body {
            Ok(Body::Detection(logsource, detection)) => {
                match inputs.bind(logsource, detection, &rule.document.fields) {
                    Ok(bound) => runnable[index] = Some(Runnable::Detection(bound)),
                    Err(fault) => rule.left_out = Some(fault),
                }
            }
            Ok(Body::Correlation(_)) => waiting.push(index),
            _ => {}
        }
    }
    for _ in 0..=MAX_DEPTH {
        waiting.retain(|&index| {
            match resolve(catalog, index, &runnable, max_depth) {
                Ok(None) => return true,
                Ok(resolved) => runnable[index] = resolved.map(Runnable::Correlation),
                Err(fault) => catalog.rules[index].left_out = Some(fault),
            }
            false
        });
    }
    for index in waiting {
        let detail = format!("its `rules` lead round in a circle, or more than {MAX_DEPTH} rules deep");
        catalog.rules[index].left_out = Some(Reason::Invalid.because(detail));
    }
    runnable
}

/// `None` if it names a correlation rule that is not resolved yet.
fn resolve(
    catalog: &mut Catalog,
    index: usize,
    runnable: &[Option<Runnable<'_>>],
    max_depth: u32,
) -> Result<Option<Resolved>, Fault> {
    let Ok(Body::Correlation(correlation)) = &catalog.rules[index].document.body else { return Ok(None) };
    let (mut members, mut depths, mut without_input) = (Vec::new(), Vec::new(), None);
    for reference in &correlation.rules {
        let found = catalog.find(index, reference)?;
        match (&runnable[found], &catalog.rules[found].left_out, &catalog.rules[found].document.body) {
            (Some(member), ..) => {
                members.push((reference.clone(), found));
                depths.extend(if let Runnable::Correlation(inner) = member { Some(inner.depth + 1) } else { None });
            }
            (_, Some(fault), _) if fault.reason.is_lack_of_input() => {
                without_input = Some(fault.clone());
            }
            (_, Some(_), _) => return Err(Reason::Reference.because(format!("`{reference}` is left out"))),
            (.., Ok(Body::Filter(..))) => return Err(Reason::Reference.because(format!("`{reference}` is a filter"))),
            _ => return Ok(None),
        }
    }
    let ranges = threshold::ranges(correlation, members.len() as u64);
    let needs_all = match &correlation.measure {
        Measure::Rules | Measure::RulesInOrder => correlation.comparisons.is_empty() || ranges.is_err(),
        _ => false,
    };
    if let Some(fault) = without_input.filter(|_| needs_all || members.is_empty()) {
        return Err(fault);
    }
    if correlation.measure.is_temporal() && members.len() > MAX_TEMPORAL_RULES || depths.len() > MAX_CHAINED_RULES {
        let most = if correlation.measure.is_temporal() { MAX_TEMPORAL_RULES } else { MAX_CHAINED_RULES };
        return Err(Reason::Unsupported.because(format!("it names more than {most} rules; split it")));
    }
    let ranges = ranges?;
    let orders = orders(correlation, &ranges, members.len())?;
    let own_depth = |range: &Range| match range.around {
        Around::Anything => u32::from(!orders.is_empty()),
        Around::Same => 1,
        Around::NoneOver(_) => 2,
    };
    let depth = depths.into_iter().max().unwrap_or(0) + ranges.iter().map(own_depth).max().unwrap_or(0);
    if depth > max_depth {
        let detail = format!("its scope would be {depth} steps from the raw events, and `max_depth` is {max_depth}");
        return Err(Reason::Unsupported.because(detail));
    }
    let name = catalog.rules[index].name.clone();
    let others = std::iter::repeat_with(|| catalog.names.take(&format!("{name}-below")));
    let ranges = ranges.into_iter().zip([name.clone()].into_iter().chain(others)).collect();
    Ok(Some(Resolved { members, ranges, orders, depth }))
}

/// There are none if order does not matter.
fn orders(correlation: &Correlation, ranges: &[Range], members: usize) -> Result<Vec<Vec<usize>>, Fault> {
    let length = match ranges {
        _ if !matches!(correlation.measure, Measure::RulesInOrder) => return Ok(Vec::new()),
        [Range { hit: Test::AtLeast(1), around: Around::Anything }] => return Ok(Vec::new()),
        [Range { hit: Test::AtLeast(length), around: Around::Anything }] => *length as usize,
        _ => return Err(Reason::Unsupported.because("temporal_ordered has an upper bound; use `gte`, or temporal")),
    };
    let mut orders = vec![Vec::new()];
    for step in 0..length {
        let extended = |order: Vec<usize>| {
            let choices = order.last().map_or(0, |last| last + 1)..=members - length + step;
            choices.map(move |next| [&order[..], &[next]].concat())
        };
        orders = orders.into_iter().flat_map(extended).collect();
        if orders.len() > MAX_ORDERS {
            let detail = format!("there are more than {MAX_ORDERS} ways to have {length} of its rules in order");
            return Err(Reason::Unsupported.because(detail));
        }
    }
    Ok(orders)
}
