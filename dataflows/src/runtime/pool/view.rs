//! How one scope sees the events of a pool: with its own roles, its own numbers for the sources, and its own columns.

use smallvec::SmallVec;

use crate::event::{
    PackedEvent, Position, Roles, Sign, number_len, push_event, push_number, push_text, split_text, texts,
};

/// One of the scopes that share a pool.
#[derive(Clone, Debug)]
pub struct PoolView {
    /// Its position in the pipeline.
    pub scope: usize,
    /// For each of the pool's roles, those of its own that have the same source and condition.
    pub roles: Vec<Roles>,
    /// For each of the pool's sources, its own number for it.
    pub sources: Vec<u8>,
    /// For each of the pool's sources and each column of its own: the pool's column, and its own roles that have it.
    pub columns: Vec<Vec<(usize, Roles)>>,
}

impl PoolView {
    /// The scope's roles for an event that has the roles `shared` in the pool.
    #[inline]
    pub fn own_roles(&self, shared: Roles) -> Roles {
        shared.iter().fold(Roles::default(), |own, role| own.union(self.roles[role]))
    }

    /// Appends the entity and the cells as the scope would have packed them without the pool.
    pub fn push_body(&self, source: u8, roles: Roles, shared: &[u8], out: &mut Vec<u8>) {
        let Some((entity, rest)) = split_text(shared) else { return };
        let cells: Cells<'_> = texts(split_text(rest).map_or(&[], |(cells, _)| cells)).collect();
        push_text(out, entity);
        push_number(out, self.cell_bytes(source, roles, &cells) as u64);
        self.own_cells(source, roles, &cells).for_each(|cell| push_text(out, cell));
    }

    /// Appends the whole event in the same way, if it has one of the scope's roles.
    pub(super) fn push_event(&self, event: PackedEvent<'_>, out: &mut Vec<u8>) {
        let (roles, shared) = (self.own_roles(event.roles()), event.position());
        if !roles.is_empty() {
            let position = Position { source: self.sources[usize::from(shared.source)], ..shared };
            push_event(out, Sign::Add, position, roles, &[]);
            self.push_body(shared.source, roles, event.body(), out);
        }
    }

    #[inline]
    pub(super) fn cell_bytes(&self, source: u8, roles: Roles, cells: &[&[u8]]) -> usize {
        self.own_cells(source, roles, cells).map(|cell| number_len(cell.len() as u64) + cell.len()).sum()
    }

    /// The id comes first.
    #[inline]
    fn own_cells<'a>(&'a self, source: u8, roles: Roles, cells: &'a [&[u8]]) -> impl Iterator<Item = &'a [u8]> {
        let columns = self.columns[usize::from(source)].iter();
        let places = columns.map(move |(column, having)| having.meets(roles).then_some(column + 1));
        [Some(0)].into_iter().chain(places).map(|place| place.and_then(|at| cells.get(at)).map_or(&[][..], |cell| cell))
    }
}

/// An event's id and columns.
pub(super) type Cells<'a> = SmallVec<[&'a [u8]; 8]>;
