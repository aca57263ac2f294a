//! Decides what becomes of each record that this worker has read. This is the engine's innermost loop.
//!
//! Every worker knows all watermarks, so the one that read a record can decide. Only packed events are sent on, and the
//! record's text stays where it is, for the `dlq` outputs.

use corrflow_dataflows::runtime::{SHARDS, Sign};
use corrflow_dataflows::{INFINITY, Position, Tick, Tie, Time};

use super::admit::{Admission, Arrival};
use super::context::Context;
use super::dedup::DedupedSlice;
use super::exchange::EventHeader;
use super::forward::ForwardedRecord;
use super::governor::AdmissionState;
use super::input::{Effect, Match, Relayed, Slice, Target};
use super::publish::Publisher;
use super::remarks::RemarkCounter;
use super::route_pooled::PoolRouter;
use super::tables::Tables;
use crate::plan::Content;
use crate::record::SetAside;

/// Passes the slices and the forwarded records through admission, merged by tick.
pub(super) fn route<'a>(
    admission: &mut Admission<'_>,
    pools: &mut PoolRouter,
    tables: &Tables,
    slices: impl Iterator<Item = DedupedSlice<'a>>,
    forwarded: &[ForwardedRecord],
) {
    let (context, mut waiting) = (admission.context, forwarded.iter().peekable());
    let mut on_time = OnTime(vec![(Tick::MIN, INFINITY); context.plan.scopes.len()]);
    let mut remarks = RemarkCounter::default();
    for deduped in slices {
        while let Some(record) = waiting.next_if(|record| record.original.tick <= deduped.slice.tick) {
            admission.amend(record);
        }
        remarks.count_slice(context.plan, &deduped, &mut admission.output.counts);
        match deduped.source.content {
            Content::Table => tables.route(deduped.slice, admission),
            _ => route_slice(&deduped, &mut on_time, pools, admission),
        }
    }
    waiting.for_each(|record| admission.amend(record));
    remarks.finish(context.plan, &mut admission.output.counts);
    pools.finish(context, &mut admission.output.counts);
}

/// For each scope: a tick, and the time from which its events are admitted in that tick with no further check. It is
/// worked out only for the scopes that get an event.
struct OnTime(Vec<(Tick, Time)>);

impl OnTime {
    #[inline(always)]
    fn start(&mut self, context: &Context<'_>, scope: usize, tick: Tick) -> Time {
        let known = &mut self.0[scope];
        if known.0 != tick {
            *known = (tick, Self::work_out(context, scope, tick));
        }
        known.1
    }

    #[inline(never)]
    fn work_out(context: &Context<'_>, scope: usize, tick: Tick) -> Time {
        if context.admission_states[scope] == AdmissionState::Open {
            context.late_before(scope, tick)
        } else {
            INFINITY
        }
    }
}

fn route_slice(
    deduped: &DedupedSlice<'_>,
    on_time: &mut OnTime,
    pools: &mut PoolRouter,
    admission: &mut Admission<'_>,
) {
    let DedupedSlice { slice, source, first_number, mut duplicates } = *deduped;
    let (context, plan, source_index) = (admission.context, admission.context.plan, slice.id.source as usize);
    let is_plain = matches!(source.content, Content::Events)
        && source.tie_break.is_none()
        && !context.readers[source_index].has_lookups;
    let is_for_scopes = !matches!(source.content, Content::Aliases(..) | Content::Feedback(_));

    let (mut events, mut watermarks, mut publisher) = (0, 0, Publisher::default());
    for (number, (index, record)) in (first_number..).zip(slice.records()) {
        if let Some(Relayed::Watermark { .. }) = slice.block.relayed(index) {
            watermarks += 1;
            continue;
        }
        if let Some(reason) = record.quarantine(record.arrival_or(slice.clock), source.max_future.micros()) {
            admission.output.counts.sources[source_index].quarantined[reason as usize] += 1;
            let (original, error) = (&slice.original(index), slice.block.error(index));
            SetAside { plan, original }.quarantined(reason, error, &mut admission.output.lines);
            continue;
        }
        if duplicates.first() == Some(&number) {
            duplicates = &duplicates[1..];
            admission.output.counts.sources[source_index].duplicates += 1;
            continue;
        }
        events += 1;
        if let Some(class) = slice.block.class(index) {
            admission.output.counts.note_copies(source_index, class, 1);
        }
        if !source.published().is_empty() && !matches!(record.effect, Effect::Nothing | Effect::Again) {
            publisher.publish(plan, &admission.amendables.aliases, slice, index, &mut admission.output.lines);
        }
        let matches = slice.block.matches(record);
        for (at, found) in matches.iter().enumerate() {
            // Matches are in the order of their lanes, so those of pools come last.
            if found.scope as usize >= plan.scopes.len() && is_for_scopes {
                pools.route(&matches[at..], (slice, index), admission);
                break;
            }
            let (scope, body) = (found.scope as usize, slice.block.bytes(&found.body));
            let partition = slice.block.first_partition(index, slice.id.partition);
            // Built in each branch, so that the usual one keeps it in registers.
            let place =
                |tie| Position { time: record.time, source: found.source, tie, partition, offset: record.offset };
            match found.target {
                Target::Shard(shard) if is_plain && record.time >= on_time.start(context, scope, slice.tick) => {
                    admission.output.counts.scopes[scope].admit(found.roles);
                    let position = place(Tie::NONE);
                    let header =
                        EventHeader { tick: slice.tick, lane: scope, sign: Sign::Add, position, roles: found.roles };
                    admission.outgoing.send_to_shard(shard, header, body);
                }
                _ if is_for_scopes => {
                    route_unusual((slice, index), found, place(slice.block.tie(index)), body, admission)
                }
                _ => {}
            }
        }
    }
    let counts = &mut admission.output.counts;
    if let unstamped @ [first, ..] = slice.unstamped() {
        let place = (slice.id.partition, slice.block.records()[*first].offset);
        counts.sources[source_index].missing_arrivals.note(unstamped.len(), place, slice.block.text(*first));
    }
    counts.sources[source_index].note_block(&slice.block.decoded.unseen, slice.range.len() - watermarks);
    counts.offered[source_index] += events;
}

/// The full admission, for all but plain events that are on time. It is kept out of line so that the loop stays small.
#[inline(never)]
fn route_unusual(
    (slice, index): (&Slice, usize),
    found: &Match,
    position: Position,
    body: &[u8],
    admission: &mut Admission<'_>,
) {
    let input = admission.input(found);
    if found.target == Target::OtherScope {
        admission.output.counts.scopes[found.scope as usize].of_other_classes += u64::from(!input.usage.is_rows());
    } else if !input.revises {
        // Any shard will do: it only decides which worker restores the event after a restart.
        let owner_shard = (position.offset % u64::from(SHARDS)) as u16;
        admission.admit(Arrival { tick: slice.tick, found, position, body, owner_shard }, || slice.original(index));
    }
}
