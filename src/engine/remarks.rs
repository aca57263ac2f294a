//! Counts what the decoder remarked on in the records that became events.

use corrflow_dataflows::Roles;

use crate::engine::input::{Effect, Remark, Slice};
use crate::plan::Plan;
use crate::record::Counts;

/// `duplicates` numbers the records that were dropped, in a count in which the slice's first has `first_number`.
pub(super) fn count_slice(plan: &Plan, slice: &Slice, duplicates: &[u32], first_number: u32, counts: &mut Counts) {
    let source = slice.id.source as usize;
    for (index, remark) in slice.block.decoded.remarks.on(slice.range.clone()).iter() {
        let (record, number) = (&slice.block.records()[*index], first_number + (index - slice.range.start) as u32);
        if record.quarantine(record.arrival_or(slice.clock), plan.sources[source].max_future.micros()).is_none()
            && duplicates.binary_search(&number).is_err()
            && record.effect != Effect::Again
        {
            count(
                plan,
                source,
                remark,
                (slice.block.first_partition(*index, slice.id.partition), record.offset),
                counts,
            );
        }
    }
}

/// `place` is the record's partition and offset.
pub(super) fn count(plan: &Plan, source: usize, remark: &Remark, place: (u32, u64), counts: &mut Counts) {
    let names = &plan.sources[source].layout.fields;
    match remark {
        Remark::NonNumber(found) => {
            names
                .get(found.slot)
                .into_iter()
                .for_each(|name| counts.sources[source].non_numbers.note(name, found, place));
        }
        Remark::Excluded { lane, role, cause } => each_role(plan, *lane as usize, *role, |scope, role| {
            let role = &plan.scopes[scope].roles[role].name;
            for name in cause.slots().iter().map(|slot| &names[*slot]) {
                counts.scopes[scope].excluded.note(role, name, cause.is_by_exception, 1);
            }
        }),
    }
}

/// Visits each scope and role that a lane's role stands for.
fn each_role(plan: &Plan, lane: usize, role: usize, mut visit: impl FnMut(usize, usize)) {
    let Some(pool) = plan.pool_in(lane) else { return visit(lane, role) };
    for view in &pool.views {
        view.own_roles(Roles::default().with(role)).iter().for_each(|own| visit(view.scope, own));
    }
}
