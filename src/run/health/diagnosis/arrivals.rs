//! Diagnoses a replay's `arrival` key whose field holds no time.

use super::scopes::choices;
use super::{Diagnosis, Observation, share};
use crate::base::text::grouped;
use crate::record::{Example, QuarantineReason};

/// A record without an arrival time arrives with the record before it, which is harmless for up to one in so many.
const TOLERATED: u64 = 100;

/// Adds to `keys` each field of `arrival` that no record had.
pub(super) fn wrong(observed: &Observation<'_>, index: usize, keys: &mut Vec<(usize, usize)>) -> Option<Diagnosis> {
    let (source, counts) = (&observed.plan.sources[index], &observed.totals.sources[index]);
    let (slots, (_, record)) =
        source.arrival.as_ref().zip(counts.missing_arrivals.example.as_ref()).filter(|_| is_wrong(observed, index))?;
    let unseen: Vec<_> =
        slots.iter().filter(|slot| counts.unseen.as_ref().is_some_and(|it| it.contains(slot))).collect();
    keys.extend(unseen.iter().map(|slot| (index, **slot)));
    let (example, name, field) = (Example::of(record), &source.name, source.describe(slots));
    let (fault, remedy) = match unseen.first() {
        Some(slot) => {
            let fault = format!("no record of source `{name}` has its `arrival` field {field}");
            let choices = choices(&source.layout.fields[**slot], &example);
            (fault, format!("correct `arrival`, or remove it to go by `time`{choices}"))
        }
        None => {
            let missing = counts.missing_arrivals.count;
            let records = format!("{} records of source `{name}`", share(missing, counts.read));
            let fault =
                format!("{records} have no readable time in its `arrival` field {field} ({})", grouped(missing));
            let remedy =
                "check `arrival`, which is read by the same `time_format` as `time`, or remove it to go by `time`";
            (fault, remedy.to_owned())
        }
    };
    let effect = match counts.quarantined[QuarantineReason::FutureTime as usize] {
        count @ 1.. if explains_quarantine(observed, index) => {
            format!("the clock stood still, and records are quarantined as `future_time` ({})", grouped(count))
        }
        _ => "each arrived with the record before it, and results came at the wrong times".to_owned(),
    };
    let diagnosis = Diagnosis::warning("wrong_arrival", format!("{fault}, so {effect}"), remedy);
    Some(Diagnosis { example: Some(example.raw), ..diagnosis })
}

fn is_wrong(observed: &Observation<'_>, index: usize) -> bool {
    let counts = &observed.totals.sources[index];
    counts.missing_arrivals.count * TOLERATED > counts.read
}

/// Whether the missing arrivals explain the quarantine: a record that is given too early an arrival looks future-dated.
pub(super) fn explains_quarantine(observed: &Observation<'_>, index: usize) -> bool {
    let counts = &observed.totals.sources[index];
    let future = counts.quarantined[QuarantineReason::FutureTime as usize];
    is_wrong(observed, index) && future <= counts.missing_arrivals.count && future * 2 > counts.total_quarantined()
}
