//! Diagnoses of sources whose records cannot be read as the pipeline describes them.

use super::{Diagnosis, Observation, Severity, TABLE_UNREADABLE, share};
use crate::base::clock::Stamp;
use crate::base::text::{abridged, grouped, printable};
use crate::plan::{Content, FEW_SCOPES};
use crate::record::{QuarantineReason, SourceCounts};

/// Up to one record in so many may be quarantined: of the recent ones, and of all that a live run has ever read.
const TOLERATED: u64 = 100;
const TOLERATED_EARLIER: u64 = 10;
/// In a pipeline with many scopes, one diagnosis names the missing fields of a source, up to so many.
const FIELDS_NAMED: usize = 12;

/// Most of the source's recent records are quarantined.
pub(super) fn unreadable(observed: &Observation<'_>, index: usize) -> Option<Diagnosis> {
    let counts = &observed.recent.sources[index];
    (counts.total_quarantined() * 2 > counts.read).then(|| quarantine(observed, index, counts))?
}

/// Fewer of its records are quarantined, but enough to change results.
pub(super) fn quarantined(observed: &Observation<'_>, index: usize) -> Option<Diagnosis> {
    let (recent, totals) = (&observed.recent.sources[index], &observed.totals.sources[index]);
    let diagnosis = if recent.total_quarantined() * TOLERATED > recent.read {
        quarantine(observed, index, recent)?
    } else if totals.total_quarantined() * TOLERATED_EARLIER > totals.read {
        let advice =
            "the latest records are sound. `corrflow dlq list` shows the others, and `dlq replay` feeds them again";
        Diagnosis { severity: Severity::Note, advice: advice.to_owned(), ..quarantine(observed, index, totals)? }
    } else {
        return None;
    };
    Some(Diagnosis { code: "quarantined".to_owned(), ..diagnosis })
}

/// Describes the quarantined records by their most common reason.
fn quarantine(observed: &Observation<'_>, index: usize, counts: &SourceCounts) -> Option<Diagnosis> {
    let source = &observed.plan.sources[index];
    let reason = QuarantineReason::ALL.into_iter().max_by_key(|reason| counts.quarantined[*reason as usize])?;
    let (code, fault, advice) = match reason {
        QuarantineReason::Malformed if source.topic.is_some() => {
            ("wrong_format", "cannot be decoded", "check its `format`, and what its producer writes")
        }
        QuarantineReason::Malformed => ("wrong_format", "cannot be decoded", "check its `format`"),
        QuarantineReason::BadTime => ("wrong_time", "have no readable time", "check its `time` and `time_format`"),
        QuarantineReason::FutureTime => {
            ("future_time", "are dated in the future", "check its `time_zone` and `time_format`")
        }
        QuarantineReason::MissingId => ("missing_id", "have no id", "check its `event_id`"),
    };
    let (count, all) = (counts.quarantined[reason as usize], counts.total_quarantined());
    let records = format!("{} records of source `{}`", share(all, counts.read), source.name);
    let what = match count == all {
        true => format!("{records} {fault}, and are quarantined ({})", grouped(all)),
        false => format!("{records} are quarantined ({}), of which {} {fault}", grouped(all), grouped(count)),
    };
    let example = observed.totals.sources[index].examples.get(reason.name());
    let last = example.map(|example| format!(". Of the last one, dlq.ingest says: {}", example.message));
    Some(Diagnosis {
        example: example.map(|example| example.raw.clone()),
        ..Diagnosis::warning(code, what, format!("{advice}{}", last.unwrap_or_default()))
    })
}

/// A table's file was edited, and cannot be read now.
pub(super) fn stale_table(observed: &Observation<'_>, index: usize) -> Option<Diagnosis> {
    let (_, fault) = observed.input.as_ref()?.stale_tables.iter().find(|(source, _)| *source == index)?;
    let name = &observed.plan.sources[index].name;
    let what = format!("table `{name}` cannot be read, and keeps its old rows");
    let advice = printable(&fault.split_whitespace().collect::<Vec<_>>().join(" "), 600);
    Some(Diagnosis::warning(TABLE_UNREADABLE, what, advice))
}

/// The fields that no record had. Those in `keys`, by source and slot, have a diagnosis already.
pub(super) fn missing_fields(observed: &Observation<'_>, index: usize, keys: &[(usize, usize)]) -> Vec<Diagnosis> {
    let (source, counts) = (&observed.plan.sources[index], &observed.totals.sources[index]);
    if counts.read == counts.quarantined[QuarantineReason::Malformed as usize]
        || matches!(source.content, Content::Feedback(_))
    {
        return Vec::new();
    }
    let slots = counts.unseen.iter().flatten().filter(|slot| !keys.contains(&(index, **slot)));
    let fields = slots.filter_map(|slot| source.layout.fields.get(*slot)).map(|it| format!("`{}`", printable(it, 80)));
    let fields: Vec<_> = fields.collect();
    let faults = match observed.plan.scopes.len() > FEW_SCOPES && fields.len() > 1 {
        true => vec![format!("the fields {}, so they were", abridged(fields, FIELDS_NAMED))],
        false => fields.iter().map(|field| format!("the field {field}, so it was")).collect(),
    };
    let diagnose = |fault: String| {
        let what = format!("no record of source `{}` had {fault} always null", source.name);
        Diagnosis {
            source: Some(source.name.clone()),
            // A rare field may still come.
            severity: if observed.phase.is_over() { Severity::Warning } else { Severity::Note },
            ..Diagnosis::warning("missing_field", what, "check its spelling, and put text in single quotes")
        }
    };
    faults.into_iter().map(diagnose).collect()
}

/// The source's times are all early in 1970, but would be recent if read in a larger unit, or as the digits of a date.
pub(super) fn wrong_time_unit(observed: &Observation<'_>, index: usize) -> Option<Diagnosis> {
    let (source, partitions) = (&observed.plan.sources[index], &observed.stats.clocks.sources.get(index)?.partitions);
    let newest = partitions.iter().map(|partition| partition.newest).max()?;
    let (format, stamp) = (source.time_parser.likely_format(newest)?, Stamp::of(newest)?);
    let what = format!("the newest time of source `{}` is {stamp}, so its times seem to be misread", source.name);
    let advice = format!("set time_format = \"{format}\", or whatever else fits them");
    Some(Diagnosis::warning("wrong_time_unit", what, advice))
}
