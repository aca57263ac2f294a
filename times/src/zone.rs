//! Time zones by name.

use jiff::tz::TimeZone;

/// Comparing names takes the product of their lengths.
const MAX_COMPARED_BYTES: usize = 200;

/// The zone with this IANA name. The error holds the name that was probably meant, if there is one.
pub fn zone_named(name: &str) -> Result<TimeZone, Option<String>> {
    TimeZone::get(name).map_err(|_| nearest(&name.replace(' ', "_").to_lowercase()))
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
