//! Times that can be read, but hardly mean what was read.

use super::{Diagnosis, Observation};
use crate::base::clock::Stamp;

/// All its times are at the start of 1970, and would be of our age in a larger unit, or as the digits of a date.
pub(super) fn wrong_unit(observed: &Observation<'_>, index: usize) -> Option<Diagnosis> {
    let (source, partitions) = (&observed.plan.sources[index], &observed.stats.clocks.sources.get(index)?.partitions);
    let newest = partitions.iter().map(|partition| partition.newest).max()?;
    let (format, stamp) = (source.time_parser.likely_format(newest)?, Stamp::of(newest)?);
    let what = format!("the newest time of source `{}` is {stamp}, so its times seem to be misread", source.name);
    let advice = format!("set time_format = \"{format}\", or whatever else fits them");
    Some(Diagnosis { source: Some(source.name.clone()), ..Diagnosis::warning("wrong_time_unit", what, advice) })
}
