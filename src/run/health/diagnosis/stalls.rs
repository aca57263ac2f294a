//! Diagnoses a partition that holds back a scope's watermark, and so keeps its windows from closing.

use corrflow_dataflows::MINUS_INFINITY;
use corrflow_dataflows::runtime::PartitionId;

use super::{Diagnosis, Observation, STALLED, roughly};
use crate::base::clock::Stamp;
use crate::base::text::printable;
use crate::plan::ScopeIndex;
use crate::record::Silence;
use crate::run::health::Mode;

const IF_QUIET: &str = "if it is just quiet, give the source an idle_timeout; else check what writes to it";
/// A replay's partition was stalled if it was silent so many times longer than a window, and than another partition.
const STALL_FACTOR: i64 = 10;

/// Looks only at the sources that are `readable`.
pub(super) fn stalled(
    observed: &Observation<'_>,
    index: ScopeIndex,
    readable: impl Fn(usize) -> bool,
) -> Option<Diagnosis> {
    let scope = &observed.plan.scopes[index];
    if !scope.operator.declaration().windows.have_late_events() {
        return None;
    }
    let (verb, (id, how, advice)) = match observed.mode {
        Mode::Run => ("is", holding(observed, index)?),
        Mode::Replay => ("was", once_silent(observed, index)?),
    };
    let (source, (partition, log)) =
        (&observed.plan.sources[id.source as usize], observed.stats.name(observed.plan, id)?);
    let holder = format!("partition {partition} of source `{}` (\"{}\")", source.name, printable(&log, 200));
    let what = format!("scope `{}` {verb} held back by {holder}, which {how}", scope.name);
    readable(id.source as usize).then(|| Diagnosis::warning(STALLED, what, advice).about_source(&source.name))
}

/// The partition that a live run is waiting for, what is wrong with it, and what to try.
fn holding(observed: &Observation<'_>, scope: ScopeIndex) -> Option<(PartitionId, String, &'static str)> {
    let (id, behind) = observed.holders[scope]?;
    let source = &observed.stats.clocks.sources[id.source as usize];
    // One that has records waiting is being caught up with, and one that is merely quiet will time out.
    let is_waiting = observed.input.as_ref()?.lags.get(&id).is_none_or(|lag| lag.backlog > 0);
    let timeout = observed.plan.sources[id.source as usize].idle_timeout();
    let tolerated = observed.plan.overload.patience.max(source.idleness.map(|it| it.idle_timeout).unwrap_or_default());
    let is_last = || {
        source.active(observed.stats.clock()).len() == 1
            && source.partitions.iter().all(|it| it.newest == MINUS_INFINITY)
    };
    match behind {
        _ if is_waiting => None,
        None if source.max_skew.is_none() && source.partitions[id.partition as usize].newest > MINUS_INFINITY => {
            Some((id, "has no watermark".to_owned(), "give the source a max_skew other than \"unbounded\""))
        }
        None => (source.idleness.is_none() || timeout.is_none() && is_last())
            .then(|| (id, "has shown no usable record".to_owned(), IF_QUIET)),
        Some(behind) => (behind > tolerated).then(|| {
            let own = source.partitions[id.partition as usize].newest;
            let times_out =
                timeout.is_some() || source.idleness.is_some() && source.partitions.iter().any(|it| it.newest > own);
            let advice = if times_out {
                "check the clock of what writes to it; if it is just quiet, it will go idle"
            } else {
                IF_QUIET
            };
            (id, format!("is {} behind the newest", roughly(behind.micros())), advice)
        }),
    }
}

/// At the end of a replay nothing holds anything back, so this goes by the longest silences on the way.
fn once_silent(observed: &Observation<'_>, scope: ScopeIndex) -> Option<(PartitionId, String, &'static str)> {
    let clocks = &observed.stats.clocks;
    let silences = || {
        clocks.scopes[scope].sources.iter().flat_map(|&source| {
            let id = move |partition| PartitionId { source: source as u32, partition };
            observed.totals.sources[source].silences.iter().map(move |(partition, silence)| (id(*partition), *silence))
        })
    };
    let never_idle = silences().filter(|(id, _)| clocks.sources[id.source as usize].idleness.is_none());
    let (id, longest) = never_idle.max_by_key(|(_, silence)| silence.length())?;
    let went_on = |(other, silence): (PartitionId, Silence)| {
        let clock = clocks.sources[other.source as usize].partitions[other.partition as usize];
        clock.alive_at > longest.from + longest.length() / 2 && silence.length() < longest.length() / STALL_FACTOR
    };
    let usual = observed.plan.scopes[scope].reach().max(observed.plan.overload.patience);
    let how = format!("was silent for {} from {}", roughly(longest.length()), Stamp::of(longest.from)?);
    let advice = "its results came that much later, and its state grew meanwhile; give the source an idle_timeout";
    (longest.length() / STALL_FACTOR > usual.micros() && silences().any(went_on)).then_some((id, how, advice))
}
