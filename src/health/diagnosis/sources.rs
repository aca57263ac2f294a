//! What is wrong with the way that a source is read.

use super::{Diagnosis, Facts, Severity, share};
use crate::input::Reason;
use crate::plan::Content;
use crate::text::{grouped, printable};

/// Most of its records are quarantined.
pub(super) fn unreadable(facts: &Facts<'_>, index: usize) -> Option<Diagnosis> {
    let (source, counts) = (&facts.plan.sources[index], &facts.recent.sources[index]);
    let reason = Reason::ALL.into_iter().max_by_key(|reason| counts.quarantined[*reason as usize]);
    let reason = reason.filter(|_| counts.total_quarantined() * 2 > counts.read)?;
    let (code, fault, advice) = match reason {
        Reason::Malformed if source.topic.is_some() => {
            ("wrong_format", "cannot be decoded", "check its `format` and its producer, as topics must hold JSON")
        }
        Reason::Malformed => ("wrong_format", "cannot be decoded", "check its `format`"),
        Reason::BadTime => ("wrong_time", "have no readable time", "check its `time` and `time_format`"),
        Reason::FutureTime => ("future_time", "are dated in the future", "check its `time_zone` and `time_format`"),
        Reason::MissingId => ("missing_id", "have no id", "check its `event_id`"),
    };
    let (count, example) =
        (counts.quarantined[reason as usize], facts.totals.sources[index].examples.get(reason.name()));
    let what = format!(
        "{} records of source `{}` {fault}, and are quarantined ({})",
        share(count, counts.read),
        source.name,
        grouped(count)
    );
    let last = example.map(|example| format!(". Of the last one, dlq.ingest says: {}", example.message));
    Some(Diagnosis {
        source: Some(source.name.clone()),
        example: example.map(|example| example.raw.clone()),
        ..Diagnosis::warning(code, what, format!("{advice}{}", last.unwrap_or_default()))
    })
}

/// The fields that no record had, but for the `keys`, by source and slot, which have a diagnosis of their own.
pub(super) fn missing_fields(facts: &Facts<'_>, index: usize, keys: &[(usize, usize)]) -> Vec<Diagnosis> {
    let (source, counts) = (&facts.plan.sources[index], &facts.totals.sources[index]);
    if counts.read == counts.quarantined[Reason::Malformed as usize] || matches!(source.content, Content::Feedback(_)) {
        return Vec::new();
    }
    let slots = counts.unseen.iter().flatten().filter(|slot| !keys.contains(&(index, **slot)));
    let diagnose = |field: &String| {
        let field = printable(field, 80);
        let what = format!("no record of source `{}` had the field `{field}`, so it was always null", source.name);
        Diagnosis {
            source: Some(source.name.clone()),
            // A rare field may still come.
            severity: if facts.phase.is_over() { Severity::Warning } else { Severity::Note },
            ..Diagnosis::warning("missing_field", what, "check its spelling, and put text in single quotes")
        }
    };
    slots.filter_map(|slot| source.layout.fields.get(*slot)).map(diagnose).collect()
}
