//! How one scope sees the events of a pool: with its own roles, its own numbers for the sources, and its own columns.

use serde::{Deserialize, Serialize};

use super::event::PooledEvent;
use crate::event::{Position, Roles, Sign, number_len, push_event, push_number, push_text};

/// One of the scopes that share a pool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PoolMember {
    /// Its position in the pipeline.
    pub scope: usize,
    /// What the pool's events are to it.
    pub view: PoolView,
}

/// What a pool's events are to one scope. It is stored in checkpoints, and holds for as long as the scope is unchanged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PoolView {
    /// The number by which an event names the scope.
    pub number: usize,
    /// The pool's roles that it reads, in order, each with those of its own that an event plays by it.
    pub roles: Vec<(usize, Roles)>,
    /// For each of the pool's sources, its own number for it.
    pub sources: Vec<u8>,
    /// For each of the pool's sources and each column of its own: the pool's column, and its own roles that have it.
    pub columns: Vec<Vec<(usize, Roles)>>,
}

impl PoolView {
    /// The scope's roles for an event that has these roles in the pool.
    #[inline]
    pub fn own_roles(&self, shared: impl IntoIterator<Item = usize>) -> Roles {
        let found = shared.into_iter().filter_map(|role| self.roles.binary_search_by_key(&role, |it| it.0).ok());
        found.fold(Roles::default(), |own, at| own.union(self.roles[at].1))
    }

    /// The pool's roles by which an event plays one of `own`.
    pub(super) fn shared_roles(&self, own: Roles) -> impl Iterator<Item = usize> {
        self.roles.iter().filter(move |(_, played)| played.meets(own)).map(|(role, _)| *role)
    }

    /// Appends the event as the scope would have packed it without the pool, if the scope has admitted it.
    pub(super) fn push_event(&self, event: PooledEvent<'_>, out: &mut Vec<u8>) {
        let (roles, shared) = (self.own_roles(event.roles()), event.packed.position());
        if roles.is_empty() || event.refusals().any(|number| number == self.number) {
            return;
        }
        let position = Position { source: self.sources[usize::from(shared.source)], ..shared };
        push_event(out, Sign::Add, position, roles, &[]);
        push_text(out, event.packed.entity);
        push_number(out, self.cell_bytes(event, roles) as u64);
        self.own_cells(event, roles).for_each(|cell| push_text(out, cell));
    }

    /// The size of the cells that the scope has for an event in its own `roles`.
    pub(super) fn cell_bytes(&self, event: PooledEvent<'_>, roles: Roles) -> usize {
        self.own_cells(event, roles).map(cell_bytes).sum()
    }

    /// The id comes first.
    fn own_cells<'a>(&'a self, event: PooledEvent<'a>, roles: Roles) -> impl Iterator<Item = &'a [u8]> {
        let columns = self.columns[usize::from(event.packed.position().source)].iter();
        let value = move |(column, having): &(usize, Roles)| having.meets(roles).then(|| event.column(*column));
        [event.id].into_iter().chain(columns.map(value).map(Option::unwrap_or_default))
    }
}

/// The size of a packed cell.
#[inline]
pub(super) fn cell_bytes(cell: &[u8]) -> usize {
    number_len(cell.len() as u64) + cell.len()
}
