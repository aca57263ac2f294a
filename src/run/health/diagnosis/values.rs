//! Diagnoses of values that silently change results: text where a number is needed, and nulls that switch a rule off.

use corrflow_dataflows::number::Number;

use super::{Diagnosis, Observation, Severity};
use crate::base::text::{counted, printable};
use crate::plan::ScopeIndex;
use crate::record::{ExclusionReport, NonNumberKind, NonNumberReport};

const NAME_CHARS: usize = 80;

/// One for each field of the source that has lately held something other than a number.
pub(super) fn non_numbers(observed: &Observation<'_>, index: usize) -> Vec<Diagnosis> {
    let source = &observed.plan.sources[index].name;
    let diagnose = |(kind, NonNumberReport { field, records, example, partition, offset })| {
        let (name, records) = (in_condition(&field), counted(records, "record"));
        let effect = if kind == NonNumberKind::Ranked { "and was ranked as text" } else { "but is used as one" };
        let what = format!(
            "in {records} of source `{source}`, `{}` is not a number {effect}, such as \"{example}\" at partition \
             {partition}, offset {offset}",
            printable(&field, NAME_CHARS)
        );
        let advice = match Number::readings(&example) {
            Some([point, comma]) => format!(
                "that is ambiguous, as it can mean {point} or {comma}. In the source's `derive`, set the field to number({name}, '.') for the \
                 first, or to number({name}, ',') for the second"
            ),
            None => {
                "if such text means no value, list it in the source's `nulls`; if it holds a number, take that out \
                     with regexp_extract in `derive`"
                    .to_owned()
            }
        };
        let severity = if kind == NonNumberKind::Ranked { Severity::Note } else { Severity::Warning };
        Diagnosis { severity, ..Diagnosis::warning("not_a_number", what, advice) }
    };
    observed.recent.sources[index].non_numbers.iter().map(diagnose).collect()
}

/// A negated test that fails on a null is a surprise, and gets a warning. A plain one is noted only if it leaves the
/// role with no events.
pub(super) fn excluded(observed: &Observation<'_>, index: ScopeIndex) -> Vec<Diagnosis> {
    let (scope, totals) = (&observed.plan.scopes[index], &observed.totals.scopes[index]);
    let diagnose = |ExclusionReport { role, field, events, by_exception }| {
        let number = scope.roles.iter().position(|it| it.name == role)?;
        let (name, events) = (in_condition(&field), if by_exception > 0 { by_exception } else { events });
        let what = format!(
            "role `{role}` of scope `{}` left out {} only because `{}` was null, missing or unreadable",
            scope.name,
            counted(events, "event"),
            printable(&field, NAME_CHARS)
        );
        let diagnosis = match by_exception {
            0 if totals.roles.matched(number) > 0 => return None,
            0 => Diagnosis::note("excluded_by_null", what, "check that its events have that field"),
            _ => Diagnosis::warning(
                "excluded_by_null",
                what,
                format!(
                    "as in SQL, <> and NOT are not true of a null. To take such events, write the exception as \
                     coalesce(TEST, TRUE) or ({name} IS NULL OR TEST); to leave them out, add AND {name} IS NOT NULL"
                ),
            ),
        };
        Some(diagnosis.about_source(&observed.plan.sources[scope.roles[number].source].name))
    };
    observed.recent.scopes[index].excluded.reports().into_iter().filter_map(diagnose).collect()
}

/// A field's name as a condition spells it.
fn in_condition(field: &str) -> String {
    let is_plain = field.starts_with(|sign: char| sign.is_alphabetic() || "_$".contains(sign))
        && field.chars().skip(1).all(|sign| sign.is_alphanumeric() || "_.".contains(sign));
    let shown = printable(field, NAME_CHARS);
    if is_plain { shown } else { format!("\"{}\"", shown.replace('"', "\"\"")) }
}
