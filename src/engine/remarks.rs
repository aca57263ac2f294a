//! Counts the decoder's remarks: values that are not numbers, and events that a null kept from a role.

use corrflow_dataflows::{Offset, Roles};

use super::dedup::DedupedSlice;
use super::input::{Effect, Remark, Slice};
use crate::plan::{Plan, ScopeIndex};
use crate::record::Counts;

/// Counts the remarks on those records of a slice that are new events.
pub(super) fn count_slice(plan: &Plan, deduped: &DedupedSlice<'_>, counts: &mut Counts) {
    let Slice { block, range, id, .. } = deduped.slice;
    for (index, remark) in block.decoded.remarks.on(range.clone()).iter() {
        let record = &block.records()[*index];
        if !deduped.is_dropped(*index) && record.effect != Effect::Again {
            let place = (block.first_partition(*index, id.partition), Offset::of(record.offset).offset);
            count(plan, id.source as usize, remark, place, counts);
        }
    }
}

/// `place` is the record's partition and offset.
pub(super) fn count(plan: &Plan, source: usize, remark: &Remark, place: (u32, u64), counts: &mut Counts) {
    let names = &plan.sources[source].layout.fields;
    match remark {
        Remark::NonNumber(found) => {
            if let Some(name) = names.get(found.slot) {
                counts.sources[source].non_numbers.note(name, found, place);
            }
        }
        Remark::Excluded { lane, role, cause } => each_role(plan, *lane as usize, *role, |scope, role| {
            let role = &plan.scopes[scope].roles[role].name;
            for name in cause.slots().iter().map(|slot| &names[*slot]) {
                counts.scopes[scope].excluded.note(role, name, cause.is_by_exception, 1);
            }
        }),
    }
}

/// Visits each scope and role that a role of a lane stands for. In a pool's lane there can be several.
fn each_role(plan: &Plan, lane: usize, role: usize, mut visit: impl FnMut(ScopeIndex, usize)) {
    let Some(pool) = plan.pool_in(lane) else { return visit(lane, role) };
    for view in &pool.views {
        view.own_roles(Roles::default().with(role)).iter().for_each(|own| visit(view.scope, own));
    }
}
