//! Counts the decoder's remarks: values that are not numbers, and events that a null kept from a role.

use std::collections::BTreeMap;

use corrflow_dataflows::Offset;
use corrflow_dataflows::condition::Exclusion;

use super::dedup::DedupedSlice;
use super::input::{Effect, Remark, Slice};
use crate::plan::{Plan, ScopeIndex};
use crate::record::Counts;

/// Counts the remarks of one step.
#[derive(Default)]
pub(super) struct RemarkCounter {
    /// By the lane of a pool's input, its role and the cause: excluded events, which wait to be counted for its scopes.
    pooled: BTreeMap<(u32, usize, Exclusion), u64>,
}

impl RemarkCounter {
    /// Counts the remarks on those records of a slice that are new events.
    pub fn count_slice(&mut self, plan: &Plan, deduped: &DedupedSlice<'_>, counts: &mut Counts) {
        let Slice { block, range, id, .. } = deduped.slice;
        for (index, remark) in block.decoded.remarks.on(range.clone()).iter() {
            let record = &block.records()[*index];
            match remark {
                _ if deduped.is_dropped(*index) || record.effect == Effect::Again => {}
                Remark::Excluded { lane, role, cause } if plan.pool_input(*lane as usize).is_some() => {
                    *self.pooled.entry((*lane, *role, cause.clone())).or_default() += 1;
                }
                _ => {
                    let place = (block.first_partition(*index, id.partition), Offset::of(record.offset).offset);
                    count(plan, id.source as usize, remark, place, counts);
                }
            }
        }
    }

    /// Counts what a null has kept from a pool's role for each scope that reads the role.
    pub fn finish(self, plan: &Plan, counts: &mut Counts) {
        for ((lane, role, cause), events) in self.pooled {
            let Some(input) = plan.pool_input(lane as usize) else { continue };
            let (pool, role) = (&plan.pools.all[input.pool], input.first_role + role);
            for member in pool.readers[role].iter().map(|member| &pool.members[*member]) {
                for own in member.view.own_roles([role]).iter() {
                    count_excluded(plan, input.input.source, (member.scope, own), &cause, events, counts);
                }
            }
        }
    }
}

/// `place` is the record's partition and offset. The remark must not be about a pool's role.
pub(super) fn count(plan: &Plan, source: usize, remark: &Remark, place: (u32, u64), counts: &mut Counts) {
    match remark {
        Remark::NonNumber(found) => {
            if let Some(name) = plan.sources[source].layout.fields.get(found.slot) {
                counts.sources[source].non_numbers.note(name, found, place);
            }
        }
        Remark::Excluded { lane, role, cause } => {
            count_excluded(plan, source, (*lane as usize, *role), cause, 1, counts)
        }
    }
}

fn count_excluded(
    plan: &Plan,
    source: usize,
    (scope, role): (ScopeIndex, usize),
    cause: &Exclusion,
    events: u64,
    counts: &mut Counts,
) {
    let (role, names) = (&plan.scopes[scope].roles[role].name, &plan.sources[source].layout.fields);
    for name in cause.slots().iter().map(|slot| &names[*slot]) {
        counts.scopes[scope].excluded.note(role, name, cause.is_by_exception, events);
    }
}
