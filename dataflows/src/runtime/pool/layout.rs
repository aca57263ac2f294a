//! One numbering of roles, columns and scopes, and what follows from it.
//!
//! A pool packs new events by the layout of its plan. Those from a checkpoint keep the layout that they were stored
//! with, so that a changed pipeline need not copy them for each scope, and a new scope does not see them.

use foldhash::HashMap;

use super::event::PooledEvent;
use super::sizes::TrancheSizes;
use super::tranches::{RoleList, Tranches};
use super::view::{PoolMember, PoolView};
use crate::event::Time;
use crate::runtime::flow::ScopeSet;

#[derive(Default)]
struct Role {
    /// The scopes that read it.
    readers: Vec<usize>,
    /// How long the slowest of them needs an event.
    life: Time,
    /// The same for those that are not detached, or 0 if all are.
    shared_life: Time,
    /// The roles of the pool's own layout under which its events count in candidate tests.
    counts_as: RoleList,
}

pub(super) struct Layout {
    /// Sorted by scope.
    members: Vec<PoolMember>,
    /// Each member's position, by the number that events name it by.
    numbered: HashMap<usize, usize>,
    roles: Vec<Role>,
    tranches: Tranches,
    /// By tranche.
    pub sizes: Vec<TrancheSizes>,
}

impl Layout {
    /// `current` is the layout of the pool's plan, unless this is it.
    pub fn new(mut members: Vec<PoolMember>, current: Option<&Self>, flows: &ScopeSet) -> Self {
        members.sort_by_key(|member| member.scope);
        let mut roles = Vec::<Role>::new();
        for PoolMember { scope, view } in &members {
            for &(number, own) in &view.roles {
                roles.resize_with(roles.len().max(number + 1), Role::default);
                let (role, now) = (&mut roles[number], current.map(|current| current.view(*scope)));
                role.readers.push(*scope);
                role.life = role.life.max(flows[*scope].life());
                match now {
                    Some(now) => role.counts_as.extend(now.into_iter().flat_map(|now| now.shared_roles(own))),
                    None => role.counts_as.push(number),
                }
            }
        }
        for role in &mut roles {
            role.shared_life = role.life;
            role.counts_as.sort_unstable();
            role.counts_as.dedup();
        }
        let numbered = members.iter().enumerate().map(|(position, member)| (member.view.number, position)).collect();
        Self { tranches: Tranches::new(&members), members, numbered, roles, sizes: Vec::new() }
    }

    pub fn members(&self) -> &[PoolMember] {
        &self.members
    }

    pub fn view(&self, scope: usize) -> Option<&PoolView> {
        Some(&self.members[self.members.binary_search_by_key(&scope, |member| member.scope).ok()?].view)
    }

    /// The members that have refused an event.
    pub fn refusers(&self, event: PooledEvent<'_>) -> impl Iterator<Item = &PoolMember> {
        event.refusals().filter_map(|number| Some(&self.members[*self.numbered.get(&number)?]))
    }

    fn roles_of(&self, event: PooledEvent<'_>) -> impl Iterator<Item = &Role> {
        event.roles().filter_map(|role| self.roles.get(role))
    }

    /// The roles of the pool's own layout under which an event counts, in order.
    #[inline]
    pub fn counted_roles(&self, event: PooledEvent<'_>) -> RoleList {
        let mut roles: RoleList = self.roles_of(event).flat_map(|role| &role.counts_as).copied().collect();
        roles.sort_unstable();
        roles.dedup();
        roles
    }

    /// The settled watermark from which no scope needs the event.
    #[inline]
    pub fn needed_until(&self, event: PooledEvent<'_>) -> Option<Time> {
        expiry(event, self.roles_of(event).map(|role| role.life))
    }

    /// The same for the scopes that do not keep their own events. `None` if no such scope reads it.
    #[inline]
    pub fn shared_until(&self, event: PooledEvent<'_>) -> Option<Time> {
        expiry(event, self.roles_of(event).map(|role| role.shared_life))
    }

    /// Stops keeping events for a scope, which `is_shared` must be false of.
    pub fn release(&mut self, scope: usize, is_shared: impl Fn(&usize) -> bool, flows: &ScopeSet) {
        let read: RoleList = self.view(scope).iter().flat_map(|view| &view.roles).map(|(role, _)| *role).collect();
        for role in read {
            let lives = self.roles[role].readers.iter().filter(|it| is_shared(it)).map(|it| flows[*it].life());
            self.roles[role].shared_life = lives.max().unwrap_or(0);
        }
    }

    /// Counts an event in the sizes of all scopes that read it.
    #[inline]
    pub fn count(&mut self, event: PooledEvent<'_>, flows: &ScopeSet) {
        let Self { members, tranches, sizes, .. } = self;
        tranches.each(members, &event.roles().collect::<RoleList>(), |tranche, gains| {
            if tranche == sizes.len() {
                sizes.push(TrancheSizes::new(gains, event.packed.position().source, members, flows));
            }
            sizes[tranche].add(event);
        });
    }
}

/// It is rounded up by at most an eighth of the life, so that many events share a timer and a segment.
#[inline]
fn expiry(event: PooledEvent<'_>, lives: impl Iterator<Item = Time>) -> Option<Time> {
    let life = lives.max().filter(|life| *life > 0)?;
    let step = 1 << (life / 8).max(1).ilog2();
    Some(event.packed.time().saturating_add(life).saturating_add(step - 1) & -step)
}
