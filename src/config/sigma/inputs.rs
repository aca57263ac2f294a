//! Finds the records that a detection rule runs on, and writes its detection in the names of their fields.

use std::sync::Arc;

use corrflow_dataflows::FieldNames;
use corrflow_dataflows::condition::{Case, Detection, Expected, Placement, Wildcard};

use super::read::{LogSource, Pattern, joined};
use super::report::{Fault, Reason};
use crate::config::keys::SOURCE;
use crate::config::mapping::{Field, HOST, Mapping, Mappings, Selection};
use crate::config::toml::{Node, decode};
use crate::plan::LOG_SOURCE;

const FALSE: Detection = Detection::Any(Vec::new());
const TRUE: Detection = Detection::All(Vec::new());

/// The sources that say what they hold.
pub(super) struct Inputs<'a>(Vec<Input<'a>>);

pub(super) struct Input<'a> {
    pub name: String,
    mapping: &'a Mapping,
    /// The key of its `entities.host`.
    pub host: Option<FieldNames>,
}

/// A rule on one set of records.
pub(super) struct Binding<'a> {
    pub input: &'a Input<'a>,
    pub condition: Arc<Detection>,
    selection: Selection,
}

/// A detection rule that has records to run on.
pub(super) struct Bound<'a> {
    pub bindings: Vec<Binding<'a>>,
    /// The fields of its evidence, by their names in Sigma.
    pub shown: Vec<String>,
}

impl Binding<'_> {
    /// The source's name for one of Sigma's fields.
    pub fn field(&self, name: &str) -> String {
        match self.selection.field(name) {
            Field::Named(own) | Field::Optional(own) => own,
            Field::Lacking => name.to_owned(),
        }
    }
}

impl<'a> Inputs<'a> {
    pub fn new(mappings: &'a Mappings, sources: &[Node]) -> Self {
        let input = |source: &Node| {
            let host = source.get(SOURCE.entities).and_then(|it| it.child(HOST)).and_then(|it| decode(it).intact());
            Some(Input { name: source.name.clone(), mapping: mappings.of(source)?, host })
        };
        Self(mappings.applied(sources).iter().filter(|it| !it.has(SOURCE.scope)).filter_map(input).collect())
    }

    /// `fields` are those that the rule wants shown.
    pub fn bind(&self, logsource: &LogSource, detection: &Detection, fields: &[String]) -> Result<Bound<'_>, Fault> {
        let [product, category, service] = logsource.0.each_ref().map(Option::as_deref);
        let (mut bindings, mut read, mut lacking) = (Vec::new(), Vec::new(), None);
        fields_of(detection, &mut read);
        let read = each_once(&read);
        for input in &self.0 {
            for selection in input.mapping.select(product, category, service) {
                match translated(detection, &selection, false) {
                    own if own == FALSE => lacking = read.iter().find(|it| selection.field(it) == Field::Lacking),
                    own => {
                        let tests = records_test(&selection, detection, &read).into_iter().chain([own]);
                        let condition = joined(Detection::All, tests.collect()).into();
                        bindings.push(Binding { input, condition, selection });
                    }
                }
            }
        }
        match lacking {
            _ if !bindings.is_empty() => {}
            Some(field) => return Err(Reason::NoField.because(format!("{field}, of {}", logsource.describe()))),
            None if self.0.is_empty() => return Err(Reason::NoInput.because("no source has the key `logsource`")),
            None => return Err(Reason::NoInput.because(logsource.describe())),
        }
        let usual = bindings.iter().flat_map(|it| it.selection.evidence.iter().chain(&it.input.mapping.evidence));
        let shown = each_once(fields.iter().chain(&read).chain(usual));
        Ok(Bound { bindings, shown })
    }
}

pub(super) fn each_once<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    names.into_iter().filter(|name| seen.insert(*name)).cloned().collect()
}

/// What a record must be for the rule to be about it. `read` are the fields that the rule reads.
fn records_test(selection: &Selection, detection: &Detection, read: &[String]) -> Option<Detection> {
    // Where a log is only assumed to be the rule's, a rule such as `not filter` would match records of any other kind.
    let test = if selection.is_assumed && !read.is_empty() && holds_without_fields(detection) {
        joined(Detection::Any, read.iter().map(|name| Detection::Field(name.clone(), vec![Expected::Exists])).collect())
    } else {
        let expected = |value: &String| Pattern::parse(value).expected(Placement::Whole, Case::Insensitive);
        let test = |(field, values): &(String, Vec<String>)| {
            Detection::Field(field.clone(), values.iter().flat_map(expected).collect())
        };
        joined(Detection::All, selection.when.iter().map(test).collect())
    };
    (test != TRUE).then(|| Detection::Selection(LOG_SOURCE.to_owned(), test.into()))
}

/// Whether it is true of an empty record, other than by asking for a field to be missing.
fn holds_without_fields(detection: &Detection) -> bool {
    match detection {
        Detection::All(parts) => parts.iter().all(holds_without_fields),
        Detection::Any(parts) => parts.iter().any(holds_without_fields),
        Detection::Not(part) => match &**part {
            Detection::Field(_, expected) if *expected == [Expected::Exists] => false,
            part => !holds_without_fields(part),
        },
        Detection::Selection(_, part) => holds_without_fields(part),
        Detection::Field(..) | Detection::Keywords(_) => false,
    }
}

/// The detection on a selection's records. A test of a field that they lack must never help the rule to match. So it is
/// false, or true where it `is_negated`.
fn translated(detection: &Detection, selection: &Selection, is_negated: bool) -> Detection {
    let each = |parts: &[Detection]| Vec::from_iter(parts.iter().map(|it| translated(it, selection, is_negated)));
    let simplified = |mut parts: Vec<_>, join: fn(_) -> _, decisive: Detection| {
        if parts.contains(&decisive) {
            return decisive;
        }
        parts.retain(|part| *part != TRUE && *part != FALSE);
        joined(join, parts)
    };
    match detection {
        Detection::All(parts) => simplified(each(parts), Detection::All, FALSE),
        Detection::Any(parts) => simplified(each(parts), Detection::Any, TRUE),
        Detection::Not(part) => match translated(part, selection, !is_negated) {
            part if part == TRUE => FALSE,
            part if part == FALSE => TRUE,
            part => Detection::Not(part.into()),
        },
        Detection::Selection(name, part) => match translated(part, selection, is_negated) {
            part if part == TRUE || part == FALSE => part,
            part => Detection::Selection(name.clone(), part.into()),
        },
        Detection::Field(name, expected) => {
            translated_test(name, expected, selection, is_negated).unwrap_or(if is_negated { TRUE } else { FALSE })
        }
        Detection::Keywords(_) => detection.clone(),
    }
}

/// `None` if the records lack one of its fields.
fn translated_test(name: &str, expected: &[Expected], selection: &Selection, is_negated: bool) -> Option<Detection> {
    let mut optional = Vec::new();
    let mut own = |name: &str| match selection.field(name) {
        Field::Named(own) => Some(own),
        Field::Optional(own) => Some(own).inspect(|own| optional.push(own.clone())),
        Field::Lacking => None,
    };
    let name = own(name)?;
    let expected = expected.iter().map(|expected| match expected {
        Expected::Field(other, placement, case) => Some(Expected::Field(own(other)?, *placement, *case)),
        other => Some(other.clone()),
    });
    let test = Detection::Field(name, expected.collect::<Option<_>>()?);
    let some_text = || vec![Expected::Text(Wildcard::default().any_character().any_text(), Case::Sensitive)];
    let filled = optional.into_iter().map(|name| Detection::Field(name, some_text()));
    Some(match is_negated {
        true => joined(Detection::Any, filled.map(|it| Detection::Not(it.into())).chain([test]).collect()),
        false => joined(Detection::All, [test].into_iter().chain(filled).collect()),
    })
}

/// Adds the fields that it reads.
fn fields_of(detection: &Detection, found: &mut Vec<String>) {
    match detection {
        Detection::All(parts) | Detection::Any(parts) => parts.iter().for_each(|part| fields_of(part, found)),
        Detection::Not(part) | Detection::Selection(_, part) => fields_of(part, found),
        Detection::Field(name, expected) => {
            let others =
                expected.iter().filter_map(|it| if let Expected::Field(it, ..) = it { Some(it) } else { None });
            found.extend([name].into_iter().chain(others).cloned());
        }
        Detection::Keywords(_) => {}
    }
}
