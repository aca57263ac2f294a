//! For each source, the inputs that take its records and the index of their conditions. Both follow from the rest of
//! the plan. They are worked out when first needed, and then shared by all threads.

use std::sync::{Mutex, OnceLock};

use corrflow_dataflows::Roles;
use corrflow_dataflows::condition::{Condition, ConditionIndex, Search};

use super::{CONTEXT_SLOT, Content, Input, Plan};
use crate::base::faults;

/// So many conditions in SQL are quicker to evaluate one by one.
const MOST_WITHOUT_INDEX: usize = 8;

/// By source: with pools, and without.
#[derive(Default)]
pub(crate) struct ConsumersBySource(OnceLock<Vec<[Consumers; 2]>>);

#[derive(Default)]
pub(crate) struct Consumers {
    /// Each one's lane, and its place among the inputs of that, in order.
    pub inputs: Vec<(u32, u8)>,
    index: OnceLock<Option<RoleIndex>>,
}

/// Finds the roles that a record can play. It refers to consumers by their positions in [`Consumers::inputs`].
pub(crate) struct RoleIndex {
    pub conditions: ConditionIndex,
    /// By the number of a condition: the roles that have it.
    pub roles: Vec<Vec<IndexedRole>>,
    /// The consumers that need every record, each with the roles that have no condition.
    pub always: Vec<(u32, Roles)>,
    /// Those not in use. A new one costs as much as the index is large, which is too much for each block.
    pub spare_searches: Mutex<Vec<Search>>,
}

#[derive(Clone, Copy)]
pub(crate) struct IndexedRole {
    pub consumer: u32,
    pub role: usize,
    pub is_deferred: bool,
}

impl Plan {
    /// With `uses_pools`, a pool takes the place of its scopes. All uses of a table have the same consumers, which are
    /// the first use of each form.
    pub fn consumers(&self, source: usize, uses_pools: bool) -> &Consumers {
        let decoded_as = |source: usize| self.sources[source].table_use.as_ref().map_or(source, |own| own.first);
        let all = self.consumers_by_source.0.get_or_init(|| {
            let pools = self.pools.by_scope(self.lanes());
            let mut all: Vec<[Consumers; 2]> = self.sources.iter().map(|_| Default::default()).collect();
            for (lane, pool) in (0..).zip(pools) {
                for (place, input) in (0..).zip(self.inputs_of(lane)) {
                    if self.sources[input.source].table_use.as_ref().is_some_and(|it| it.first_alike != input.source) {
                        continue;
                    }
                    let [with_pools, without] = &mut all[decoded_as(input.source)];
                    with_pools.inputs.extend(pool.is_none().then_some((lane, place)));
                    without.inputs.extend(self.pool_input(lane as usize).is_none().then_some((lane, place)));
                }
            }
            all
        });
        &all[decoded_as(source)][usize::from(!uses_pools && !self.pools.all.is_empty())]
    }

    /// The inputs of a scope, or the one input of a pool that has this lane.
    #[inline]
    pub fn inputs_of(&self, lane: u32) -> &[Input] {
        match self.pool_input(lane as usize) {
            Some(pooled) => std::slice::from_ref(&pooled.input),
            None => &self.scopes[lane as usize].inputs,
        }
    }
}

impl Consumers {
    /// `None` where it would not pay.
    pub fn index(&self, plan: &Plan) -> Option<&RoleIndex> {
        self.index.get_or_init(|| self.build_index(plan)).as_ref()
    }

    fn build_index(&self, plan: &Plan) -> Option<RoleIndex> {
        let (mut all, mut always) = (Vec::<(&Condition, IndexedRole)>::new(), Vec::new());
        for (consumer, &(lane, place)) in (0..).zip(&self.inputs) {
            let input = &plan.inputs_of(lane)[usize::from(place)];
            // Every reader of a table must hear of each row that is removed.
            (!matches!(plan.sources[input.source].content, Content::Table)).then_some(())?;
            let role = |role: &usize, is_deferred| IndexedRole { consumer, role: *role, is_deferred };
            all.extend(input.conditions.iter().filter_map(|(at, it)| Some((it.as_ref()?, role(at, false)))));
            all.extend(input.deferred.iter().map(|(at, it)| (it, role(at, true))));
            let plain: Roles = input.conditions.iter().filter(|(_, it)| it.is_none()).map(|(role, _)| *role).collect();
            always.extend((input.revises || !plain.is_empty()).then_some((consumer, plain)));
        }
        let pays = all.len() > MOST_WITHOUT_INDEX || all.iter().any(|(condition, _)| condition.is_detection());
        (pays && !faults::is_set("no-shortcuts")).then_some(())?;
        let (conditions, numbers) = ConditionIndex::new(all.iter().map(|(condition, _)| *condition), CONTEXT_SLOT);
        let mut roles = vec![Vec::new(); numbers.len()];
        numbers.into_iter().zip(all).for_each(|(number, (_, role))| roles[number].push(role));
        Some(RoleIndex { conditions, roles, always, spare_searches: Mutex::default() })
    }
}
