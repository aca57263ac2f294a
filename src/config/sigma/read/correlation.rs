//! The `correlation` section of a rule.

use std::collections::BTreeMap;

use corrflow_dataflows::Duration;
use corrflow_dataflows::condition::{Comparison, Detection};
use corrflow_dataflows::number::Number;
use rsigma_parser::Timespan;

use super::yaml::Yaml;
use super::{detection, item};
use crate::base::suggest;
use crate::config::sigma::report::{Fault, Reason};

/// `timeframe` is an older name of `timespan`.
const KEYS: [&str; 8] = ["type", "rules", "group-by", "timespan", "timeframe", "condition", "aliases", "generate"];
const TYPES: [&str; 8] = [
    "event_count",
    "value_count",
    "temporal",
    "temporal_ordered",
    "value_sum",
    "value_avg",
    "value_percentile",
    "value_median",
];
const COMPARISONS: [(&str, Comparison); 6] = [
    ("gt", Comparison::Greater),
    ("gte", Comparison::AtLeast),
    ("lt", Comparison::Less),
    ("lte", Comparison::AtMost),
    ("eq", Comparison::Equal),
    ("neq", Comparison::NotEqual),
];

pub(crate) struct Correlation {
    pub measure: Measure,
    /// The ids or names of the rules whose events it takes.
    pub rules: Vec<String>,
    pub group_by: Vec<String>,
    pub timespan: Duration,
    /// All must hold of the measure. Only the temporal types may have none.
    pub comparisons: Vec<(Comparison, Number)>,
    /// The `field` of the condition.
    pub fields: Vec<String>,
    /// For each alias, its field in the events of each rule.
    pub aliases: BTreeMap<String, BTreeMap<String, String>>,
    /// Whether the rules that it names also alert by themselves.
    pub generates: bool,
}

/// What is measured in each span.
pub(crate) enum Measure {
    Events,
    Values,
    Sum,
    Average,
    Percentile(Number),
    /// How many percent of the events have one value. This is `value_percentile` without a `percentile`.
    Share,
    /// How many of the rules have an event.
    Rules,
    RulesInOrder,
    /// Whether the rules that have an event satisfy a condition. It has a selection for each, named as in `rules`.
    Formula(Detection),
}

impl Measure {
    /// Whether it tells the rules apart. The others take the events of all rules as one.
    pub fn is_temporal(&self) -> bool {
        matches!(self, Self::Rules | Self::RulesInOrder | Self::Formula(_))
    }
}

pub(super) fn read(document: &Yaml, section: &Yaml) -> Result<Correlation, Fault> {
    check_keys(section, &KEYS)?;
    let rules = section.texts_of("rules");
    if rules.is_empty() {
        return Err(Reason::Invalid.because("the correlation has no `rules`"));
    }
    let condition = section.get("condition").unwrap_or(&Yaml::Null);
    check_keys(condition, &[&COMPARISONS.map(|(key, _)| key)[..], &["field", "percentile"]].concat())?;
    let written = |key: &str| condition.get(key).map(|it| item::number(it.text().unwrap_or_default()));
    let comparison = |(key, comparison): (&str, _)| Some(written(key)?.map(|number| (comparison, number)));
    let comparisons: Vec<_> = COMPARISONS.into_iter().filter_map(comparison).collect::<Result<_, _>>()?;
    let (kind, fields) = (section.text_of("type").unwrap_or_default(), condition.texts_of("field"));
    let measure = measure(&kind, condition.text(), written("percentile").transpose()?, &rules)?;
    let missing = match measure {
        _ if measure.is_temporal() => None,
        _ if comparisons.is_empty() => Some("a comparison, such as `gte: 10`,"),
        Measure::Events => None,
        Measure::Values => fields.is_empty().then_some("a `field`"),
        _ => (fields.len() != 1).then_some("one `field`"),
    };
    if let Some(missing) = missing {
        return Err(Reason::Invalid.because(format!("{kind} needs {missing} in its `condition`")));
    }
    let alias = |(name, fields): &(String, Yaml)| {
        let of_rule = |(rule, _): &(String, Yaml)| Some((rule.clone(), fields.text_of(rule)?));
        (name.clone(), fields.entries().iter().filter_map(of_rule).collect())
    };
    Ok(Correlation {
        measure,
        rules,
        group_by: section.texts_of("group-by"),
        timespan: timespan(section)?,
        comparisons,
        fields,
        aliases: section.get("aliases").into_iter().flat_map(Yaml::entries).map(alias).collect(),
        // The specification has it at the top of the rule, and pySigma in the section.
        generates: [document, section].iter().any(|it| it.get("generate").and_then(Yaml::truth) == Some(true)),
    })
}

/// A misspelt `group-by` would otherwise count all events together.
fn check_keys(map: &Yaml, known: &[&str]) -> Result<(), Fault> {
    let Some((key, _)) = map.entries().iter().find(|(key, _)| !known.contains(&key.as_str())) else { return Ok(()) };
    Err(Reason::Invalid
        .because(format!("the correlation has the key `{key}`; {}", suggest::choose(key, "keys", known))))
}

/// `formula` is a condition that is text, which pySigma allows beyond the specification.
fn measure(kind: &str, formula: Option<&str>, percentile: Option<Number>, rules: &[String]) -> Result<Measure, Fault> {
    Ok(match (kind, formula, percentile) {
        ("temporal", Some(formula), _) => {
            let names: Vec<_> = rules.iter().map(String::as_str).collect();
            let mut named = |at: usize| Ok(Detection::Selection(rules[at].clone(), Detection::All(Vec::new()).into()));
            Measure::Formula(detection::condition(formula, &names, &mut named)?)
        }
        ("temporal_ordered", Some(_), _) => {
            return Err(Reason::Unsupported.because("temporal_ordered has text as its `condition`; remove that"));
        }
        ("temporal", ..) => Measure::Rules,
        ("temporal_ordered", ..) => Measure::RulesInOrder,
        ("event_count", ..) => Measure::Events,
        ("value_count", ..) => Measure::Values,
        ("value_sum", ..) => Measure::Sum,
        ("value_avg", ..) => Measure::Average,
        ("value_median", ..) => Measure::Percentile(50_u64.into()),
        ("value_percentile", _, None) => Measure::Share,
        ("value_percentile", _, Some(it)) if (0.0..=100.0).contains(&it.to_f64()) => Measure::Percentile(it),
        ("value_percentile", ..) => return Err(Reason::Invalid.because("`percentile` is not from 0 to 100")),
        _ => {
            let help = suggest::choose(kind, "types", &TYPES);
            return Err(Reason::Invalid.because(format!("the correlation has the `type` {kind:?}; {help}")));
        }
    })
}

fn timespan(section: &Yaml) -> Result<Duration, Fault> {
    // An upper bound looks at a span on either side.
    let most = Duration::MAX_WINDOW.micros() / 2 / Duration::from_secs(1).micros();
    let text = section.text_of("timespan").or_else(|| section.text_of("timeframe")).unwrap_or_default();
    let seconds = Timespan::parse(&text).ok().and_then(|span| i64::try_from(span.seconds).ok());
    seconds.filter(|seconds| (1..=most).contains(seconds)).map(Duration::from_secs).ok_or_else(|| {
        Reason::Invalid.because(format!("the `timespan` is {text:?}; write it like 30s, 10m, 1h or 7d, above zero"))
    })
}
