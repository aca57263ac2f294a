//! The `detection` of a rule, or the like part of a filter: named selections, and a condition on them.

use corrflow_dataflows::condition::Detection;
use rsigma_parser::{ConditionExpr, Quantifier, SelectorPattern, parse_condition};

use super::item::{self, Lists};
use super::yaml::Yaml;
use crate::config::sigma::report::{Fault, Reason};

/// The parser of conditions recurses for each parenthesis and each `not`, and so does all that reads its tree.
const MAX_NESTING: usize = 24;
/// A condition holds a copy of a selection for each time that it names it.
const MAX_TESTS: usize = 2_000_000;
const OPERATORS: [&str; 7] = ["and", "or", "not", "all", "any", "of", "them"];

/// `other_key` is the key of the section, besides `condition`, that is no selection.
pub(super) fn read(section: &Yaml, other_key: &str, lists: Lists<'_>) -> Result<Detection, Fault> {
    let entries = section.entries().iter().filter(|(key, _)| key != "condition" && key != other_key);
    let (names, bodies): (Vec<_>, Vec<_>) = entries.map(|(name, body)| (name.as_str(), body)).unzip();
    let conditions = section.texts_of("condition");
    if conditions.is_empty() {
        return Err(Reason::Invalid.because("there is no `condition` beside the selections; check its indentation"));
    }
    let mut size = 0;
    let mut selections: Vec<Option<Detection>> = vec![None; names.len()];
    let mut selection_at = |index: usize| {
        let read = match &selections[index] {
            Some(read) => read.clone(),
            None => selection(bodies[index], lists).map_err(|fault| fault.within(names[index]))?,
        };
        size += size_of(selections[index].get_or_insert_with(|| read.clone()));
        match size {
            ..=MAX_TESTS => Ok(Detection::Selection(names[index].to_owned(), read.into())),
            _ => Err(Reason::Unsupported.because(format!("the detection has more than {MAX_TESTS} tests"))),
        }
    };
    let each = conditions.iter().map(|text| condition(text, &names, &mut selection_at));
    Ok(joined(Detection::Any, each.collect::<Result<_, _>>()?))
}

/// A condition on things with these `names`. `named` gives the tree for the name at a position.
pub(super) fn condition(
    text: &str,
    names: &[&str],
    named: &mut dyn FnMut(usize) -> Result<Detection, Fault>,
) -> Result<Detection, Fault> {
    if text.contains('|') {
        let detail = "the condition has an aggregation of Sigma 1, after `|`; write a correlation rule in its place";
        return Err(Reason::Unsupported.because(detail));
    }
    let parsed = parse_condition(&tidied(text, names)?).map_err(|_| {
        Reason::Invalid.because(format!("{text:?} is not a condition; write it like a and not (b or 1 of c*)"))
    })?;
    Resolver { names, named }.resolve(&parsed, false)
}

/// The condition with its operators in lower case and one space between its words, unless it is nested too deeply.
fn tidied(text: &str, names: &[&str]) -> Result<String, Fault> {
    // The depth at each parenthesis that is open, and how many times `not` has been read since the last operand.
    let (mut words, mut open, mut negations) = (Vec::new(), Vec::new(), 0);
    let spaced = text.replace('(', " ( ").replace(')', " ) ");
    for word in spaced.split_whitespace() {
        let operator = OPERATORS.into_iter().find(|it| it.eq_ignore_ascii_case(word) && !names.contains(&word));
        let (word, depth) = (operator.unwrap_or(word), open.last().unwrap_or(&0) + negations + 1);
        match word {
            "(" | "not" if depth > MAX_NESTING => {
                return Err(Reason::Unsupported.because(format!("the condition is more than {MAX_NESTING} deep")));
            }
            "(" => open.push(depth),
            ")" => _ = open.pop(),
            _ => {}
        }
        negations = if word == "not" { negations + 1 } else { 0 };
        words.push(word);
    }
    Ok(words.join(" "))
}

struct Resolver<'a> {
    names: &'a [&'a str],
    named: &'a mut dyn FnMut(usize) -> Result<Detection, Fault>,
}

impl Resolver<'_> {
    fn resolve(&mut self, part: &ConditionExpr, is_negated: bool) -> Result<Detection, Fault> {
        let mut each = |parts: &[ConditionExpr]| -> Result<Vec<_>, _> {
            parts.iter().map(|part| self.resolve(part, is_negated)).collect()
        };
        let unknown = |name: &str| Reason::Invalid.because(format!("the condition names `{name}`, which is not there"));
        match part {
            ConditionExpr::And(parts) => each(parts).map(Detection::All),
            ConditionExpr::Or(parts) => each(parts).map(Detection::Any),
            ConditionExpr::Not(part) => Ok(Detection::Not(self.resolve(part, !is_negated)?.into())),
            ConditionExpr::Identifier(name) => {
                (self.named)(self.names.iter().position(|it| it == name).ok_or_else(|| unknown(name))?)
            }
            ConditionExpr::Selector { quantifier, pattern } => {
                let pattern = if let SelectorPattern::Pattern(pattern) = pattern { pattern } else { "*" };
                let found = (0..self.names.len()).filter(|index| fits(pattern, self.names[*index]));
                let parts: Vec<_> = found.map(&mut *self.named).collect::<Result<_, _>>()?;
                match quantifier {
                    // `not 1 of filter_*` often outlives the last filter.
                    _ if parts.is_empty() && is_negated => Ok(Detection::Any(parts)),
                    _ if parts.is_empty() => Err(unknown(pattern)),
                    Quantifier::Any => Ok(joined(Detection::Any, parts)),
                    Quantifier::All => Ok(joined(Detection::All, parts)),
                    Quantifier::Count(count) => Err(Reason::Unsupported
                        .because(format!("the condition has `{count} of`, and Sigma has only `1 of` and `all of`"))),
                }
            }
        }
    }
}

/// A name that starts with `_` fits only a pattern that does.
fn fits(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let (first, last) = (pieces.next().unwrap_or_default(), pieces.next_back());
    let between = name.strip_prefix(first).and_then(|rest| match last {
        Some(last) => rest.strip_suffix(last),
        None => rest.is_empty().then_some(rest),
    });
    let found = between.and_then(|between| pieces.try_fold(between, |rest, piece| Some(rest.split_once(piece)?.1)));
    found.is_some() && (pattern.starts_with('_') || !name.starts_with('_'))
}

/// A map is true if all its items are. A list is true if one of its maps or keywords is.
fn selection(body: &Yaml, lists: Lists<'_>) -> Result<Detection, Fault> {
    let (maps, keywords): (Vec<_>, Vec<_>) = body.items().iter().partition(|it| matches!(it, Yaml::Map(_)));
    if body.items().is_empty() || maps.iter().any(|map| map.entries().is_empty()) {
        return Err(Reason::Invalid.because("there is neither a field nor a keyword"));
    }
    let of_map = |map: &Yaml| {
        let item = |(key, values): &(String, Yaml)| item::read(key, values, lists).map_err(|fault| fault.within(key));
        Ok(joined(Detection::All, map.entries().iter().map(item).collect::<Result<_, _>>()?))
    };
    let keywords = Some(Yaml::List(keywords.into_iter().cloned().collect())).filter(|it| !it.items().is_empty());
    let parts = maps.into_iter().map(of_map).chain(keywords.map(|keywords| item::read("", &keywords, lists)));
    Ok(joined(Detection::Any, parts.collect::<Result<_, _>>()?))
}

/// A single part needs no joining.
pub(crate) fn joined(join: fn(Vec<Detection>) -> Detection, parts: Vec<Detection>) -> Detection {
    <[Detection; 1]>::try_from(parts).map_or_else(join, |[only]| only)
}

fn size_of(detection: &Detection) -> usize {
    match detection {
        Detection::All(parts) | Detection::Any(parts) => parts.iter().map(size_of).sum(),
        Detection::Not(part) | Detection::Selection(_, part) => size_of(part),
        Detection::Field(_, expected) | Detection::Keywords(expected) => expected.len().max(1),
    }
}

/// Whether the condition is true of an event for which none of its selections is.
pub(crate) fn holds_by_default(condition: &Detection) -> bool {
    match condition {
        Detection::All(parts) => parts.iter().all(holds_by_default),
        Detection::Any(parts) => parts.iter().any(holds_by_default),
        Detection::Not(part) => !holds_by_default(part),
        _ => false,
    }
}
