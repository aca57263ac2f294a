//! Sorts a pool's events into *tranches*, so that they can be counted for all scopes at once.
//!
//! Counting by role would count an event twice for a scope that reads two of its roles. So each role of an event adds
//! only what the roles before it have not given. That is the same for all events that agree in the earlier roles which
//! the scope reads, and those events are a tranche. The most widely read roles have the lowest numbers, so an event of
//! a role that a thousand scopes read is in one tranche for them all.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::view::PoolMember;
use crate::event::Roles;

/// Some of a pool's roles, in order.
pub(super) type RoleList = SmallVec<[usize; 2]>;

/// What the events of a tranche add for one scope.
#[derive(Clone, Copy)]
pub struct Gain {
    /// The scope's position among the members.
    pub member: usize,
    /// Its own roles that the events play by earlier roles of the pool. If there are none, the events are new to it.
    pub before: Roles,
    /// Those that this tranche adds.
    pub added: Roles,
}

/// The members that read one role, and the same roles before it.
struct Peers {
    earlier: RoleList,
    members: Vec<usize>,
    /// The tranche of the events that have none of the earlier roles, and those of the others by the ones they have.
    alone: Option<usize>,
    tranches: HashMap<RoleList, usize>,
}

/// The tranches of one pool. They are numbered from 0 as they first get an event.
pub struct Tranches {
    /// By role.
    peers: Vec<Vec<Peers>>,
    gains: Vec<Vec<Gain>>,
}

impl Tranches {
    /// For a pool with these members.
    pub fn new(members: &[PoolMember]) -> Self {
        let (mut peers, mut places) = (Vec::<Vec<Peers>>::new(), HashMap::default());
        for (member, PoolMember { view, .. }) in members.iter().enumerate() {
            let mut earlier = RoleList::new();
            for &(role, _) in &view.roles {
                peers.resize_with(peers.len().max(role + 1), Vec::new);
                let place = *places.entry((role, earlier.clone())).or_insert_with(|| {
                    let (members, alone, tranches) = Default::default();
                    peers[role].push(Peers { earlier: earlier.clone(), members, alone, tranches });
                    peers[role].len() - 1
                });
                peers[role][place].members.push(member);
                earlier.push(role);
            }
        }
        Self { peers, gains: Vec::new() }
    }

    /// Visits the tranches of an event with these `roles`, which are in order, each with its number and its gains.
    #[inline]
    pub fn each(&mut self, members: &[PoolMember], roles: &[usize], mut visit: impl FnMut(usize, &[Gain])) {
        for &role in roles {
            for peers in self.peers.get_mut(role).into_iter().flatten() {
                let had: RoleList =
                    peers.earlier.iter().copied().filter(|it| roles.binary_search(it).is_ok()).collect();
                let known = if had.is_empty() { peers.alone } else { peers.tranches.get(&had).copied() };
                let tranche = known.unwrap_or_else(|| peers.open(role, had, members, &mut self.gains));
                visit(tranche, &self.gains[tranche]);
            }
        }
    }

    /// What a tranche adds for each scope to which it adds anything.
    pub fn gains(&self, tranche: usize) -> &[Gain] {
        &self.gains[tranche]
    }
}

impl Peers {
    #[cold]
    fn open(&mut self, role: usize, had: RoleList, members: &[PoolMember], all: &mut Vec<Vec<Gain>>) -> usize {
        let gains = self.members.iter().map(|&member| {
            let view = &members[member].view;
            let before = view.own_roles(had.iter().copied());
            Gain { member, before, added: view.own_roles([role]).without(before) }
        });
        all.push(gains.filter(|gain| !gain.added.is_empty()).collect());
        let tranche = all.len() - 1;
        match had.is_empty() {
            true => self.alone = Some(tranche),
            false => _ = self.tranches.insert(had, tranche),
        }
        tranche
    }
}
