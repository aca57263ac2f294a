//! Diagnoses records that are dropped as duplicates, but may be different events.
//!
//! A true copy has the time of its original. So duplicates with other times are different events, whose `event_id`
//! names something else, such as their customer. Where the times agree, only their number can be suspicious.

use super::{Diagnosis, Observation, Severity, share};
use crate::base::clock::Stamp;
use crate::base::text::grouped;

/// One record in this many may be a duplicate whose time differs.
const TOLERATED_CLASHES: u64 = 100;
/// One record in this many may be a duplicate of any kind.
const TOLERATED_COPIES: u64 = 5;

const REMEDY: &str = "`event_id` must name one event, not an entity: give it a field, or a list of fields, that \
                      differs between events, or remove it";

pub(super) fn many(observed: &Observation<'_>, index: usize) -> Option<Diagnosis> {
    let (source, counts) = (&observed.plan.sources[index], &observed.recent.sources[index]);
    let dropped = |count| {
        let key = source.event_id.as_ref().map(|slots| format!(" of an earlier {}", source.describe(slots)));
        let (part, key) = (share(count, counts.read), key.unwrap_or_default());
        format!("{part} records of source `{}` are dropped as duplicates{key} ({})", source.name, grouped(count))
    };
    Some(match &counts.id_conflicts.example {
        Some((times, id)) if counts.id_conflicts.count * TOLERATED_CLASHES > counts.read => {
            let [first, other] = times.map(|time| Stamp::of(time).map(String::from).unwrap_or_default());
            let what = format!("{}, though their times differ", dropped(counts.id_conflicts.count));
            let advice = format!("{REMEDY}. The id \"{id}\" was kept for {first} and dropped for {other}");
            Diagnosis::warning("wrong_event_id", what, advice)
        }
        _ if counts.duplicates * TOLERATED_COPIES > counts.read => {
            // A file that is listed twice makes exactly half the records duplicates, which is harmless.
            let severity = if counts.duplicates * 2 > counts.read { Severity::Warning } else { Severity::Note };
            let advice = format!("that is right if the input repeats itself. If not, {REMEDY}");
            Diagnosis { severity, ..Diagnosis::warning("duplicates", dropped(counts.duplicates), advice) }
        }
        _ => return None,
    })
}
