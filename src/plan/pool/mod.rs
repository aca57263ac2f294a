//! *Pools*: scopes that share a role have one buffer of events, so that each event is decoded, sent and stored once for
//! all of them. The results are the same as without pools.

mod grouping;
mod layout;

use corrflow_dataflows::runtime::PoolMember;

use super::{Input, Scope, Source};

/// The pools of a plan.
#[derive(Default)]
pub(crate) struct Pools {
    pub all: Vec<Pool>,
    /// Those of one pool after the other. Each has a lane, and the first has the lane after the scopes'.
    pub inputs: Vec<PoolInput>,
}

/// Scopes with the same sources and entities. It has one role for each distinct source and condition among them.
pub(crate) struct Pool {
    /// In the order of the plan.
    pub members: Vec<PoolMember>,
    /// For each role, the positions of the members that read it.
    pub readers: Vec<Vec<usize>>,
    /// The lane in which its events travel, which is that of its first input.
    pub lane: usize,
}

/// Some of a pool's roles on one source, as many as a scope could have. They are decoded as a scope's are.
pub(crate) struct PoolInput {
    pub pool: usize,
    /// The pool's number for the source.
    pub place: u8,
    pub input: Input,
    /// The pool's number for the input's first role. The others follow it.
    pub first_role: usize,
    /// The pool's number for each of the input's columns.
    pub columns: Vec<usize>,
}

impl Pools {
    pub fn of(scopes: &[Scope], sources: &[Source]) -> Self {
        let mut pools = Self::default();
        grouping::groups(scopes, sources).iter().for_each(|group| layout::add_pool(group, scopes, &mut pools));
        pools
    }

    /// For each of so many scopes, the position of its pool.
    pub fn by_scope(&self, scopes: usize) -> Vec<Option<usize>> {
        let mut by_scope = vec![None; scopes];
        for (index, pool) in self.all.iter().enumerate() {
            pool.members.iter().for_each(|member| by_scope[member.scope] = Some(index));
        }
        by_scope
    }
}
