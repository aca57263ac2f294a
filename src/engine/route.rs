//! Decides what becomes of each record that this worker has read.
//!
//! The worker that read an event decides, as it knows every watermark. So the event's text never travels.

use corrflow_dataflows::runtime::{SHARDS, Sign};
use corrflow_dataflows::{INFINITY, Position, Tie, Time};

use super::admit::{Admission, Arrival};
use super::exchange::EventHeader;
use super::forward::ForwardedRecord;
use super::remarks;
use crate::engine::governor::AdmissionState;
use crate::engine::input::{Effect, Match, Relayed, Slice, Target};
use crate::engine::publish::publish_event;
use crate::plan::{Content, Pool};
use crate::record::SetAside;

/// Takes the slices and the forwarded through the admission together, tick by tick.
/// `duplicates` numbers the records to drop, in order.
pub(super) fn route(
    admission: &mut Admission<'_>,
    slices: &[Slice],
    duplicates: &[u32],
    forwarded: &[ForwardedRecord],
) {
    let late_before = vec![0; admission.context.plan.lanes()];
    let (mut sorter, mut waiting) = (Sorter { duplicates, number: 0, late_before }, forwarded.iter().peekable());
    for slice in slices {
        while let Some(forwarded_record) =
            waiting.next_if(|forwarded_record| forwarded_record.original.tick <= slice.tick)
        {
            admission.amend(forwarded_record);
        }
        sorter.sort(slice, admission);
    }
    waiting.for_each(|forwarded_record| admission.amend(forwarded_record));
}

struct Sorter<'a> {
    /// Those still to come.
    duplicates: &'a [u32],
    number: u32,
    /// For each lane of the current slice: the time from which events get in with no further check.
    late_before: Vec<Time>,
}

impl Sorter<'_> {
    fn sort(&mut self, slice: &Slice, admission: &mut Admission<'_>) {
        let (context, source_index) = (admission.context, slice.id.source as usize);
        let (plan, source) = (context.plan, &context.plan.sources[source_index]);
        let readers = || plan.readers(source_index).map(|(scope, input)| (scope, &plan.scopes[scope].inputs[input]));
        for (scope, input) in readers() {
            admission.output.counts.scopes[scope].offered +=
                if input.usage.is_rows() { 0 } else { slice.range.len() as u64 };
            let is_open = context.admission_states[scope] == AdmissionState::Open;
            self.late_before[scope] = if is_open { context.late_before(scope, slice.tick) } else { INFINITY };
        }
        for (lane, pool) in (plan.scopes.len()..).zip(&plan.pools) {
            let open = pool.views.iter().filter(|view| context.admission_states[view.scope] == AdmissionState::Open);
            self.late_before[lane] = open.map(|view| self.late_before[view.scope]).max().unwrap_or(INFINITY);
        }
        let is_plain = matches!(source.content, Content::Events)
            && source.tie_break.is_none()
            && readers().all(|(_, input)| !input.usage.is_rows());
        let is_for_scopes = !matches!(source.content, Content::Aliases(..) | Content::Feedback(_));
        remarks::count_slice(plan, slice, self.duplicates, self.number, &mut admission.output.counts);
        let (mut events, mut watermarks) = (0, 0);
        for (index, record) in slice.records() {
            let number = self.number;
            self.number += 1;
            if let Some(Relayed::Watermark { .. }) = slice.block.relayed(index) {
                watermarks += 1;
                continue;
            }
            if let Some(reason) = record.quarantine(record.arrival_or(slice.clock), source.max_future.micros()) {
                admission.output.counts.sources[source_index].quarantined[reason as usize] += 1;
                let (original, complaint) = (&slice.original(index), slice.block.complaint(index));
                SetAside { plan, original }.quarantined(reason, complaint, &mut admission.output.lines);
                continue;
            }
            if self.duplicates.first() == Some(&number) {
                self.duplicates = &self.duplicates[1..];
                admission.output.counts.sources[source_index].duplicates += 1;
                continue;
            }
            events += 1;
            if !source.published().is_empty() && !matches!(record.effect, Effect::Nothing | Effect::Again) {
                publish_event(plan, &admission.amends.aliases, slice, index, &mut admission.output.lines);
            }
            for found in slice.block.matches(record) {
                let (scope, body) = (found.scope as usize, slice.block.bytes(&found.body));
                let partition = slice.block.first_partition(index, slice.id.partition);
                // Built in each branch, so that the usual one keeps it in registers.
                let place =
                    |tie| Position { time: record.time, source: found.source, tie, partition, offset: record.offset };
                if let Some(pool) = plan.pool_in(scope) {
                    sort_pooled(
                        pool,
                        self.late_before[scope],
                        (slice, index),
                        found,
                        place(slice.block.tie(index)),
                        admission,
                    );
                    continue;
                }
                match found.target {
                    Target::Shard(shard) if is_plain && record.time >= self.late_before[scope] => {
                        admission.output.counts.scopes[scope].admit(found.roles);
                        let position = place(Tie::NONE);
                        let header =
                            EventHeader { tick: slice.tick, scope, sign: Sign::Add, position, roles: found.roles };
                        admission.outgoing.send_to_shard(shard, header, body);
                    }
                    _ if is_for_scopes => {
                        sort_unusual((slice, index), found, place(slice.block.tie(index)), body, admission)
                    }
                    _ => {}
                }
            }
        }
        let counts = &mut admission.output.counts;
        if let unstamped @ [first, ..] = slice.unstamped() {
            let place = (slice.id.partition, slice.block.records()[*first].offset);
            counts.sources[source_index].unstamped.note(unstamped.len(), place, slice.block.text(*first));
        }
        counts.sources[source_index].note_block(&slice.block.decoded.unseen, slice.range.len() - watermarks);
        for (scope, _) in readers().filter(|(_, input)| !input.usage.is_rows()) {
            counts.scopes[scope].offered -= slice.range.len() as u64 - events;
        }
    }
}

/// An event that simply gets into all open scopes of a pool is sent once. All else is decided scope by scope.
#[inline(never)]
fn sort_pooled(
    pool: &Pool,
    late_before: Time,
    (slice, index): (&Slice, usize),
    found: &Match,
    position: Position,
    admission: &mut Admission<'_>,
) {
    let (body, mut is_sent) = (slice.block.bytes(&found.body), false);
    if matches!(found.target, Target::Shard(_) | Target::Each) && position.time >= late_before {
        let header = EventHeader {
            tick: slice.tick,
            scope: found.scope as usize,
            sign: Sign::Add,
            position,
            roles: found.roles,
        };
        match found.target {
            Target::Shard(shard) => admission.outgoing.send_to_shard(shard, header, body),
            _ => admission.outgoing.send_for_each(header, body, false),
        }
        is_sent = true;
    }
    for view in &pool.views {
        let roles = view.own_roles(found.roles);
        if is_sent && admission.context.admission_states[view.scope] == AdmissionState::Open {
            if !roles.is_empty() {
                admission.output.counts.scopes[view.scope].admit(roles);
            }
        } else if !roles.is_empty() || found.target == Target::OtherClass {
            let (source, mut own_body) = (view.sources[usize::from(found.source)], Vec::new());
            view.push_body(found.source, roles, body, &mut own_body);
            let own = Match { scope: view.scope as u32, roles, source, ..found.clone() };
            sort_unusual((slice, index), &own, Position { source, ..position }, &own_body, admission);
        }
    }
}

#[inline(never)]
fn sort_unusual(
    (slice, index): (&Slice, usize),
    found: &Match,
    position: Position,
    body: &[u8],
    admission: &mut Admission<'_>,
) {
    let input = admission.input(found);
    if found.target == Target::OtherClass {
        admission.output.counts.scopes[found.scope as usize].offered -= u64::from(!input.usage.is_rows());
    } else if !input.revises {
        // Any shard will do, as only a restart asks.
        let owner_shard = (position.offset % u64::from(SHARDS)) as u16;
        admission.admit(Arrival { tick: slice.tick, found, position, body, owner_shard }, || slice.original(index));
    }
}
