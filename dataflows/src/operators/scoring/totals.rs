//! Counts, values and evidence of some events, in a form that merges to the same result in any order.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use smallvec::{SmallVec, smallvec};

use super::distribution::Distribution;
use crate::event::{Column, Event, Key};
use crate::module::{Citation, Place, Reading, Setup};
use crate::number::{Number, Sum};

// The names and formulas keep the order of the pipeline file, which is that of the stored summaries.
/// Named values to compute for each match. Each is `count($ROLE)`; the `sum`, `min`, `max`, `avg`, `median`,
/// `min_share` or `max_share` of `$ROLE.FIELD`; or `percentile($ROLE.FIELD, 95)`.
#[derive(Debug, Default, schemars::JsonSchema)]
#[schemars(with = "BTreeMap<String, String>", extend("examples" = [{ "total": "sum($decline.amount)" }]))]
pub(crate) struct NamedValues(Vec<(String, String)>);

impl<'de> Deserialize<'de> for NamedValues {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct InOrder;
        impl<'de> Visitor<'de> for InOrder {
            type Value = NamedValues;
            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("a table such as { total = \"sum($decline.amount)\" }")
            }
            fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<NamedValues, A::Error> {
                std::iter::from_fn(|| table.next_entry().transpose()).collect::<Result<_, _>>().map(NamedValues)
            }
        }
        deserializer.deserialize_map(InOrder)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Function {
    Count,
    Sum,
    Avg,
    Min,
    Max,
    /// In millionths.
    Quantile(u32),
    MinShare,
    MaxShare,
}

#[derive(Debug)]
pub(super) struct Aggregate {
    name: String,
    pub function: Function,
    pub role: usize,
    pub column: Option<Column>,
}

/// The partial result of one aggregate.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Partial {
    sum: Sum,
    kept: Kept,
}

/// What an aggregate keeps beside a sum. The first two variants are stored as an `Option` would be, which this was.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Kept {
    #[default]
    Nothing,
    Extreme(Number),
    Numbers(Distribution<Number>),
    Texts(Distribution<Key>),
}

/// Counts, partial values and the first evidence of some events.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub counts: SmallVec<[u64; 3]>,
    pub evidence: Vec<Citation>,
    partials: Vec<Partial>,
}

/// The aggregates that a scope computes.
#[derive(Debug)]
pub(crate) struct Aggregates {
    roles: usize,
    max_evidence: u64,
    aggregates: Vec<Aggregate>,
}

impl Aggregates {
    /// With no values yet.
    pub fn new(roles: usize, max_evidence: u32) -> Self {
        Self { roles, max_evidence: max_evidence.into(), aggregates: Vec::new() }
    }

    /// Adds the value of a role's `measure`, which is `count` or `FUNCTION(FIELD)`. Says whether it is the count.
    pub fn observe(&mut self, role: usize, aggregate: &str, setup: &mut Setup) -> bool {
        let place = Place::role(role, "measure");
        let call = aggregate.trim().strip_suffix(')').and_then(|call| call.split_once('('));
        let (name, field) = call.map_or((aggregate, None), |(name, field)| (name, Some(field.trim())));
        let (function, field) = read_call(name, field).unwrap_or_else(|| {
            let help = "write count, or sum, min, max or avg of a field, as in sum(amount)";
            setup.fault(place.clone(), format!("{aggregate:?} is not a measure"), help);
            (Function::Count, None)
        });
        let column = field.map(|field| function.column(role, field, place, setup));
        self.aggregates.push(Aggregate { name: String::new(), function, role, column });
        function == Function::Count
    }

    pub fn configure(values: NamedValues, roles: &[&str], max_evidence: u32, setup: &mut Setup) -> Self {
        let mut aggregate = |(name, formula): (String, String)| {
            let place = Place::scope(&["values", &name]);
            let (function, role, field) = parse(&formula, roles).unwrap_or_else(|(message, help)| {
                setup.fault(place.clone(), message, help);
                (Function::Count, 0, None)
            });
            let column = field.map(|field| function.column(role, field, place, setup));
            Aggregate { name, function, role, column }
        };
        Self { aggregates: values.0.into_iter().map(&mut aggregate).collect(), ..Self::new(roles.len(), max_evidence) }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Aggregate> {
        self.aggregates.iter()
    }

    pub fn names(&self) -> Vec<String> {
        self.aggregates.iter().map(|aggregate| aggregate.name.clone()).collect()
    }

    fn empty(&self) -> Totals {
        let partials = vec![Partial::default(); self.aggregates.len()];
        Totals { counts: smallvec![0; self.roles], evidence: Vec::new(), partials }
    }

    /// Totals up events, each with a role that it counts for, in the order in which evidence is listed.
    pub fn total<'a>(&self, counted: impl Iterator<Item = (&'a Event, usize)>) -> Totals {
        let mut totals = self.empty();
        let mut listed = SmallVec::<[_; 16]>::new();
        for (event, role) in counted {
            totals.counts[role] += 1;
            if totals.counts[role] <= self.max_evidence {
                listed.push((event, role as u8));
            }
            for (aggregate, partial) in self.aggregates.iter().zip(&mut totals.partials) {
                let Some(column) = aggregate.column.filter(|_| aggregate.role == role) else { continue };
                event.items(column).for_each(|text| partial.add(aggregate.function, text));
            }
        }
        totals.evidence = listed.into_iter().map(|(event, role)| Citation { event: event.clone(), role }).collect();
        totals
    }

    pub fn merge<'a>(&self, mut parts: impl ExactSizeIterator<Item = &'a Totals>) -> Totals {
        if parts.len() == 1 {
            return parts.next().map_or_else(|| self.empty(), Totals::clone);
        }
        let mut totals = self.empty();
        let mut listed = vec![Vec::<&Citation>::new(); self.roles];
        for part in parts {
            totals.counts.iter_mut().zip(&part.counts).for_each(|(total, count)| *total += count);
            for ((aggregate, total), partial) in self.aggregates.iter().zip(&mut totals.partials).zip(&part.partials) {
                total.merge(aggregate.function, partial);
            }
            part.evidence.iter().for_each(|citation| self.list(&mut listed[usize::from(citation.role)], citation));
        }
        let mut listed = listed.concat();
        listed.sort_by_key(|citation| (citation.event.position, citation.role));
        totals.evidence = listed.into_iter().cloned().collect();
        totals
    }

    /// Inserts a citation into `listed`, which holds the first `max_evidence` citations of one role in order.
    fn list<'a>(&self, listed: &mut Vec<&'a Citation>, citation: &'a Citation) {
        let position = citation.event.position;
        if listed.len() as u64 == self.max_evidence && listed.pop_if(|last| position < last.event.position).is_none() {
            return;
        }
        listed.insert(listed.partition_point(|other| other.event.position < position), citation);
    }

    pub fn values(&self, totals: &Totals) -> Vec<Option<Number>> {
        let value = |(aggregate, partial): (&Aggregate, &Partial)| match (aggregate.function, &partial.kept) {
            (Function::Count, _) => Some(Number::from(totals.counts[aggregate.role])),
            (Function::Sum, _) => partial.sum.total(),
            (Function::Avg, _) => partial.sum.mean(),
            (_, Kept::Extreme(number)) => Some(number.clone()).filter(Number::is_finite),
            (Function::Quantile(millionths), Kept::Numbers(all)) => all.quantile(millionths).filter(Number::is_finite),
            (function, Kept::Texts(all)) => all.shares()[usize::from(function == Function::MaxShare)].take(),
            _ => None,
        };
        self.aggregates.iter().zip(&totals.partials).map(value).collect()
    }
}

impl Partial {
    #[inline]
    fn add(&mut self, function: Function, text: &str) {
        if function.reads_text() {
            match &mut self.kept {
                Kept::Texts(all) => all.add(text.into(), 1),
                kept => *kept = Kept::Texts(Distribution::of(text.into())),
            }
        } else if let Some(number) = Number::read(text) {
            match (function, &mut self.kept) {
                (Function::Sum | Function::Avg, _) => self.sum.add(&number),
                (Function::Quantile(_), Kept::Numbers(all)) => all.add(number, 1),
                (Function::Quantile(_), kept) => *kept = Kept::Numbers(Distribution::of(number)),
                _ => self.consider(function, &number),
            }
        }
    }

    fn merge(&mut self, function: Function, other: &Self) {
        self.sum.merge(&other.sum);
        match (&mut self.kept, &other.kept) {
            (_, Kept::Nothing) => {}
            (_, Kept::Extreme(number)) => self.consider(function, number),
            (Kept::Numbers(all), Kept::Numbers(more)) => all.merge(more),
            (Kept::Texts(all), Kept::Texts(more)) => all.merge(more),
            (kept, first) => *kept = first.clone(),
        }
    }

    fn consider(&mut self, function: Function, number: &Number) {
        let beats = |best: &Number| if function == Function::Min { number < best } else { number > best };
        if !matches!(&self.kept, Kept::Extreme(best) if !beats(best)) {
            self.kept = Kept::Extreme(number.clone());
        }
    }
}

impl Function {
    fn reads_text(self) -> bool {
        matches!(self, Self::MinShare | Self::MaxShare)
    }

    fn column(self, role: usize, field: &str, place: Place, setup: &mut Setup) -> Column {
        let column = setup.column(role, Reading::Text(field.into()), place);
        if !self.reads_text() {
            setup.expect_number(role, column);
        }
        column
    }
}

/// Reads `count($ROLE)` or `FUNCTION($ROLE.FIELD)`. An error is a message and its help.
fn parse<'a>(formula: &'a str, roles: &[&str]) -> Result<(Function, usize, Option<&'a str>), (String, String)> {
    let first = roles.first().copied().unwrap_or("role");
    let forms = || match formula.trim_start().to_ascii_lowercase().starts_with("percentile") {
        true => format!("give a field and a number from 0 to 100, as in percentile(${first}.amount, 95)"),
        false => format!("write count(${first}), or sum, min, max or avg of a field, as in sum(${first}.amount)"),
    };
    let unreadable = || (format!("{formula:?} is not a value"), forms());
    let (function, argument) =
        formula.trim().strip_suffix(')').and_then(|f| f.split_once('(')).ok_or_else(unreadable)?;
    let argument = argument.trim().strip_prefix('$').ok_or_else(unreadable)?;
    let (role, field) = argument.split_once('.').map_or((argument, None), |(role, field)| (role, Some(field)));
    let (function, field) = read_call(function, field).ok_or_else(unreadable)?;
    let unknown = || (format!("the scope has no role `{role}`"), format!("its roles are {}", roles.join(", ")));
    Ok((function, roles.iter().position(|name| *name == role).ok_or_else(unknown)?, field))
}

/// A function by its name, and its field without quotes.
fn read_call<'a>(function: &str, field: Option<&'a str>) -> Option<(Function, Option<&'a str>)> {
    if function.trim().eq_ignore_ascii_case("percentile") {
        let (field, percent) = field?.rsplit_once(',')?;
        let percent = percent.trim().parse().ok().filter(|percent: &f64| (0.0..=100.0).contains(percent))?;
        let (_, field) = read_call("median", Some(field.trim()))?;
        return Some((Function::Quantile((percent * 1e4).round() as u32), field));
    }
    let field = match field.map(|field| (field, field.strip_prefix('"').and_then(|field| field.strip_suffix('"')))) {
        None => None,
        Some((_, Some(quoted))) if !quoted.is_empty() => Some(quoted),
        Some((bare, None)) if !bare.is_empty() && !bare.contains([' ', '(', ')', '*', '+', '/', '"']) => Some(bare),
        Some(_) => return None,
    };
    let function = match (function.trim().to_ascii_lowercase().as_str(), field) {
        ("count", None) => Function::Count,
        ("sum", Some(_)) => Function::Sum,
        ("avg", Some(_)) => Function::Avg,
        ("min", Some(_)) => Function::Min,
        ("max", Some(_)) => Function::Max,
        ("median", Some(_)) => Function::Quantile(500_000),
        ("min_share", Some(_)) => Function::MinShare,
        ("max_share", Some(_)) => Function::MaxShare,
        _ => return None,
    };
    Some((function, field))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_extreme_is_stored_as_the_option_that_it_was() {
        for (kept, was) in [(Kept::Nothing, None), (Kept::Extreme(7_i64.into()), Some(Number::from(7_i64)))] {
            let stored = postcard::to_stdvec(&(Sum::default(), was)).unwrap();
            assert_eq!(postcard::from_bytes::<Partial>(&stored).unwrap(), Partial { sum: Sum::default(), kept });
        }
    }
}
