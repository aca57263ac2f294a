//! The scopes of one correlation rule.
//!
//! Most rules are one `co_occurrence` with a rolling window. Some also need scopes that have no output:
//!
//! - `temporal_ordered` has a `sequence`. Its matches are a role of the rolling scope, which joins them into incidents.
//! - An upper bound has a rolling scope for the spans that are over it, and one for the hits that follow no such span.
//!   The rule's own scope has a window around each first hit, and so can wait and see that no such span comes after.

use std::collections::{BTreeMap, BTreeSet};

use corrflow_dataflows::Duration;
use corrflow_dataflows::condition::Comparison;
use serde_json::json;

use super::resolve::{Resolved, Runnable};
use super::table::Table;
use super::threshold::{self, Around, Range, Test};
use super::writer::Writer;
use crate::config::keys::{ROLE, SCOPE};
use crate::config::sigma::catalog::{Names, Rule};
use crate::config::sigma::inputs::each_once;
use crate::config::sigma::read::{Body, Correlation, Measure};

/// The role of a rule that takes the events of all its rules as one.
pub(super) const EVENT: &str = "event";
const IN_ORDER: &str = "in_order";
const FIRST_HIT: &str = "first_hit";
const TOO_MANY: &str = "too_many";
/// The name by which `values` read the `field` of the condition, whose own name may hold any character.
const MEASURED: &str = "sigma_field";
/// Each hit of an incident repeats the incident's evidence, so a few of them show all that there is to see.
const MAX_HITS_SHOWN: u32 = 3;

/// What the scopes of a correlation rule are made from.
pub(super) struct Scopes<'a> {
    pub rules: &'a [Rule],
    pub runnable: &'a [Option<Runnable<'a>>],
    pub index: usize,
    pub correlation: &'a Correlation,
    pub resolved: &'a Resolved,
    /// The fields that the rules above it read from its evidence.
    pub wanted: BTreeSet<String>,
}

/// Some of the rule's members, whose events play one role.
struct Part<'a> {
    role: String,
    members: Vec<&'a (String, usize)>,
}

impl<'a> Scopes<'a> {
    /// Returns the scopes that have the rule's alerts. The others go to the `writer` at once.
    pub fn write(&self, writer: &mut Writer<'_>) -> Vec<Table> {
        let of_range = |(Range { hit, around }, name): &(Range, String)| match around {
            Around::Anything if self.resolved.orders.is_empty() => self.rolling(name, hit, None, writer),
            Around::Anything => self.ordered(name, writer),
            Around::NoneOver(over) => self.bounded(name, hit, Some(over), writer),
            Around::Same => self.bounded(name, hit, None, writer),
        };
        self.resolved.ranges.iter().map(of_range).collect()
    }

    fn rule(&self) -> &'a Rule {
        &self.rules[self.index]
    }

    fn rolling(&self, name: &str, test: &Test, further_role: Option<Table>, writer: &mut Writer<'_>) -> Table {
        let parts = self.parts();
        let min = match test {
            Test::AtLeast(least) if !self.correlation.measure.is_temporal() => *least,
            Test::AtLeast(least) => (*least >= parts.len() as u64).into(),
            Test::Compares(_) => 1,
            Test::Formula(_) => 0,
        };
        let roles = parts.iter().map(|part| self.role(part, writer).with("min", min)).chain(further_role).collect();
        let scope = self.scope(name, roles, writer).with("window", json!({ "rolling": self.span(0) }));
        self.with_test(scope, test)
    }

    fn ordered(&self, name: &str, writer: &mut Writer<'_>) -> Table {
        let mut matches = Vec::new();
        for order in &self.resolved.orders {
            let steps = self.part_for_each(order.iter().map(|member| &self.resolved.members[*member]));
            let roles = steps.iter().map(|step| self.role(step, writer)).collect();
            let name = writer.names.take(&format!("{name}-order"));
            let sequence = self.scope(&name, roles, writer).with(SCOPE.operator.name(), "sequence");
            writer.add_hidden(sequence.with("within", self.span(0)).with("overlap", "skip"));
            let rename = BTreeMap::from_iter(self.wanted.iter().map(|it| (it, format!("evidence.fields.{it}"))));
            matches.push(self.reading(&name, false, writer).with(ROLE.rename.name(), rename));
        }
        let in_order = Table::role(IN_ORDER, matches, &self.rule().at).with(ROLE.fields.name(), &self.wanted);
        // These roles are there to be counted and shown. An incident of another rule is in the evidence of the match.
        let plain = self.parts().into_iter().filter(|part| self.inner(part.members[0].1).is_none());
        let roles = plain.map(|part| self.role(&part, writer).with("min", 0)).chain([in_order]).collect();
        self.scope(name, roles, writer).with("window", json!({ "rolling": self.span(0) }))
    }

    fn bounded(&self, name: &str, hit: &Test, over: Option<&Test>, writer: &mut Writer<'_>) -> Table {
        let at = &self.rule().at;
        let over = over.map(|over| {
            let name = writer.names.take(&format!("{name}-over"));
            let scope = self.rolling(&name, over, None, writer);
            writer.add_hidden(scope);
            name
        });
        let too_many = |writer: &mut Writer<'_>| {
            over.as_ref().map(|over| Table::role(TOO_MANY, vec![self.reading(over, true, writer)], at))
        };
        let within = writer.names.take(&format!("{name}-within"));
        let none_before = too_many(writer).map(|role| role.with("max", 0));
        let hits = self.rolling(&within, hit, none_before, writer);
        writer.add_hidden(hits);

        let first_hit = Table::role(FIRST_HIT, vec![self.reading(&within, false, writer)], at);
        let mut roles = vec![first_hit.with(ROLE.fields.name(), ["counts", "values"])];
        roles.extend(self.parts().iter().map(|part| self.role(part, writer).with("min", 0)));
        roles.extend(too_many(writer).map(|role| role.with("min", 0)));
        let window = json!({ "before": self.span(1), "after": self.span(0) });
        let scope = self.scope(name, roles, writer).with("window", window);
        match over {
            // With `max = 0`, a burst in the last span of a file would stay undecided.
            Some(_) => scope
                .with("values", json!({ TOO_MANY: format!("count(${TOO_MANY})") }))
                .with("having", format!("{TOO_MANY} = 0")),
            None => self.with_test(scope, hit),
        }
    }

    /// The timespan, less some microseconds.
    fn span(&self, less: i64) -> String {
        Duration::from_micros(self.correlation.timespan.micros() - less).to_string()
    }

    fn scope(&self, name: &str, roles: Vec<Table>, writer: &Writer<'_>) -> Table {
        let reads_hits = self.correlation.measure.is_temporal()
            && self.resolved.orders.is_empty()
            && self.resolved.members.iter().any(|(_, member)| self.inner(*member).is_some());
        Table::new(name, &self.rule().at)
            .with(SCOPE.entity.name(), writer.class(&self.correlation.group_by))
            .with(SCOPE.allowed_lateness.name(), writer.settings.allowed_lateness.to_string())
            .with("max_evidence", reads_hits.then_some(MAX_HITS_SHOWN))
            .with_tables(SCOPE.events.name(), roles)
    }

    /// Adds the `values` and the `having` of a test that the `min` of the roles does not make.
    fn with_test(&self, scope: Table, test: &Test) -> Table {
        let (parts, field) = (self.parts(), format!("${EVENT}.{MEASURED}"));
        let counts = || parts.iter().map(|part| (part.role.as_str(), format!("count(${})", part.role))).collect();
        let (values, having): (BTreeMap<_, _>, _) = match test {
            Test::AtLeast(least) if !self.correlation.measure.is_temporal() || *least >= parts.len() as u64 => {
                return scope;
            }
            Test::AtLeast(least) => {
                // Division by zero is null.
                let has_any = parts.iter().map(|Part { role, .. }| format!("coalesce(\"{role}\" / \"{role}\", 0)"));
                (counts(), format!("{} >= {least}", Vec::from_iter(has_any).join(" + ")))
            }
            Test::Formula(formula) => {
                let count_of = |reference: &str| {
                    let (_, rule) = self.resolved.members.iter().find(|(written, _)| written == reference)?;
                    parts.iter().find(|part| part.members[0].1 == *rule).map(|part| part.role.clone())
                };
                (counts(), threshold::formula(formula, &count_of))
            }
            Test::Compares(comparisons) => {
                let is_upper = |(it, _): &(_, _)| matches!(it, Comparison::Less | Comparison::AtMost);
                let (name, call) = match &self.correlation.measure {
                    Measure::Average => ("average", format!("avg({field})")),
                    Measure::Percentile(rank) => ("percentile", format!("percentile({field}, {rank})")),
                    Measure::Share if comparisons.iter().any(is_upper) => ("share", format!("min_share({field})")),
                    Measure::Share => ("share", format!("max_share({field})")),
                    _ => ("sum", format!("sum({field})")),
                };
                ([(name, call)].into(), threshold::compared(name, comparisons))
            }
        };
        scope.with("values", values).with("having", having)
    }

    fn parts(&self) -> Vec<Part<'a>> {
        let mut seen = BTreeSet::new();
        let members = self.resolved.members.iter().filter(|(_, rule)| seen.insert(*rule));
        match self.correlation.measure.is_temporal() {
            true => self.part_for_each(members),
            false => vec![Part { role: EVENT.to_owned(), members: members.collect() }],
        }
    }

    fn part_for_each(&self, members: impl Iterator<Item = &'a (String, usize)>) -> Vec<Part<'a>> {
        let mut names = Names::of(&[]);
        [IN_ORDER, FIRST_HIT, TOO_MANY].into_iter().for_each(|name| _ = names.take(name));
        members.map(|member| Part { role: names.take(&self.rules[member.1].name), members: vec![member] }).collect()
    }

    /// The rule at this position, if it is a correlation rule.
    fn inner(&self, rule: usize) -> Option<(&'a Correlation, &'a Resolved)> {
        match (&self.rules[rule].document.body, &self.runnable[rule]) {
            (Ok(Body::Correlation(correlation)), Some(Runnable::Correlation(resolved))) => {
                Some((correlation, resolved))
            }
            _ => None,
        }
    }

    fn role(&self, part: &Part<'_>, writer: &mut Writer<'_>) -> Table {
        let Correlation { measure, group_by, fields, .. } = self.correlation;
        let own = each_once(group_by.iter().chain(fields).chain(&self.rule().document.fields).chain(&self.wanted));
        let of_members = part.members.iter().flat_map(|(_, rule)| match &self.runnable[*rule] {
            Some(Runnable::Detection(bound)) => &bound.shown[..],
            _ => &[],
        });
        let shown = each_once(own.iter().chain(of_members));
        let alternatives = part.members.iter().flat_map(|member| self.alternatives(member, &own, &shown, writer));
        Table::role(&part.role, alternatives.collect(), &self.rule().at)
            .with(ROLE.fields.name(), &shown)
            .with(ROLE.partial_key.name(), (group_by.len() > 1).then_some(true))
            .with("distinct", matches!(measure, Measure::Values).then_some(fields))
    }

    /// The ways in which a member's events play a role. `own` are those of the `shown` fields that this rule asks for.
    fn alternatives(
        &self,
        member: &(String, usize),
        own: &[String],
        shown: &[String],
        writer: &mut Writer<'_>,
    ) -> Vec<Table> {
        let Correlation { measure, group_by, fields, .. } = self.correlation;
        let measured = fields.first().filter(|_| !measure.is_temporal() && !matches!(measure, Measure::Values));
        let names = |read: &[String]| -> Vec<(String, String)> {
            let all = read.iter().map(|name| (name.as_str(), name)).chain(measured.map(|field| (MEASURED, field)));
            all.map(|(name, field)| (name.to_owned(), self.unaliased(field, member))).collect()
        };
        let key = group_by.iter().map(|name| self.unaliased(name, member));
        if let Some(Runnable::Detection(bound)) = &self.runnable[member.1] {
            let names = names(shown);
            let of_binding = |binding| {
                Table::of_binding(binding, names.iter().map(|(name, field)| (&**name, &**field)), &self.rule().at)
                    .with(ROLE.entity_key.name(), Vec::from_iter(key.clone().map(|field| binding.field(&field))))
            };
            return bound.bindings.iter().map(of_binding).collect();
        }
        let Some((inner, resolved)) = self.inner(member.1) else { return Vec::new() };
        let mut path = |field: String| match inner.group_by.iter().position(|it| *it == field) {
            Some(_) if inner.group_by.len() == 1 => "entity".to_owned(),
            Some(part) => format!("entity.{}", part + 1),
            None => {
                let path = format!("evidence.fields.{field}");
                writer.wanted.entry(member.1).or_default().insert(field);
                path
            }
        };
        let key = Vec::from_iter(key.map(&mut path));
        let rename = BTreeMap::from_iter(names(own).into_iter().map(|(name, field)| (name, path(field))));
        let of_range = |(range, scope): &(Range, String)| {
            // An incident goes on for as long as it has hits, and what follows it may come after any of them.
            let takes_every_hit = measure.is_temporal() && matches!(range.around, Around::Anything);
            let table = self.reading(scope, takes_every_hit, writer);
            table.with(ROLE.entity_key.name(), &key).with(ROLE.rename.name(), &rename)
        };
        resolved.ranges.iter().map(of_range).collect()
    }

    /// The field that a name stands for in a member's events.
    fn unaliased(&self, name: &str, (reference, rule): &(String, usize)) -> String {
        let document = &self.rules[*rule].document;
        let mut known_as = [reference].into_iter().chain(&document.name).chain(&document.about.id);
        let field = self.correlation.aliases.get(name).and_then(|fields| known_as.find_map(|it| fields.get(it)));
        field.map_or(name, String::as_str).to_owned()
    }

    /// A role or an alternative that the correlations of a scope play.
    fn reading(&self, scope: &str, takes_every_hit: bool, writer: &mut Writer<'_>) -> Table {
        let at = &self.rule().at;
        Table::new("", at).with(ROLE.source.name(), writer.source(scope, takes_every_hit, at))
    }
}
