//! Time zones by name.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

/// A limit, because comparing two names takes time proportional to the product of their lengths.
const MAX_COMPARED_BYTES: usize = 200;

/// The zone with this IANA name. The error holds the name that was probably meant, if there is one.
pub fn zone_named(name: &str) -> Result<TimeZone, Option<String>> {
    TimeZone::get(name).map_err(|_| nearest(&name.replace(' ', "_").to_lowercase()))
}

/// The offset that `zone` means by a name such as `CEST`, around that time.
///
/// It looks half a year each way, because people write the winter's name in summer too.
pub(super) fn abbreviated(zone: &TimeZone, name: &str, civil: DateTime) -> Option<Offset> {
    let about = Offset::UTC.to_timestamp(civil).ok()?;
    [0, -1, 1, -91, 91, -183, 183].into_iter().find_map(|days| {
        let info = zone.to_offset_info(about.checked_add(SignedDuration::from_hours(24 * days)).ok()?);
        (info.abbreviation() == name).then(|| info.offset())
    })
}

/// Whether a word could be such a name.
pub(super) fn is_abbreviation(word: &str) -> bool {
    (3..=5).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_uppercase())
}

fn nearest(wrong: &str) -> Option<String> {
    let zones = || jiff::tz::db().available().map(|zone| zone.to_string());
    let city = format!("/{wrong}");
    zones().find(|zone| zone.to_lowercase().ends_with(&city)).or_else(|| {
        // An offset is one letter away from zones that it has nothing to do with.
        (wrong.contains('/') && wrong.len() <= MAX_COMPARED_BYTES).then_some(())?;
        let (distance, zone) = zones().map(|zone| (strsim::osa_distance(wrong, &zone.to_lowercase()), zone)).min()?;
        (distance <= (wrong.len() + 1) / 3).then_some(zone)
    })
}
