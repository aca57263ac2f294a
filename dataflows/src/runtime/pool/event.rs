//! A pool's events. Each is a [`PackedEvent`] with no roles in its header, as a pool can have thousands of them.
//!
//! | Its cells | Hold |
//! |---|---|
//! | a text | the id |
//! | a text | its roles, as rising numbers |
//! | a text | the [numbers](super::PoolView::number) of the scopes that have refused it |
//! | any more | each column that is not null: its number, and its value as a text |
//!
//! This is a stored format.

use crate::event::{PackedEvent, push_number, push_text, split_number, split_text, texts};

/// A view of one event of a pool.
#[derive(Clone, Copy)]
pub(super) struct PooledEvent<'a> {
    pub packed: PackedEvent<'a>,
    pub id: &'a [u8],
    roles: &'a [u8],
    refusals: &'a [u8],
    columns: &'a [u8],
}

impl<'a> PooledEvent<'a> {
    #[inline]
    pub fn new(packed: PackedEvent<'a>) -> Self {
        let (id, rest) = split_text(packed.cells()).unwrap_or_default();
        let (roles, rest) = split_text(rest).unwrap_or_default();
        let (refusals, columns) = split_text(rest).unwrap_or_default();
        Self { packed, id, roles, refusals, columns }
    }

    #[inline]
    pub fn roles(self) -> impl Iterator<Item = usize> + use<'a> {
        numbers(self.roles)
    }

    pub fn refusals(self) -> impl Iterator<Item = usize> + use<'a> {
        numbers(self.refusals)
    }

    /// It is empty for null.
    pub fn column(self, wanted: usize) -> &'a [u8] {
        find_column(self.columns, wanted).unwrap_or_default()
    }
}

#[inline]
fn numbers(mut bytes: &[u8]) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let number;
        (number, bytes) = split_number(bytes)?;
        Some(number as usize)
    })
}

fn find_column(mut columns: &[u8], wanted: usize) -> Option<&[u8]> {
    loop {
        let (number, rest) = split_number(columns)?;
        let value;
        (value, columns) = split_text(rest)?;
        if number as usize == wanted {
            return Some(value);
        }
    }
}

/// Makes a pool's event from parts, each of which was packed as a scope's event is. It keeps its buffers.
#[derive(Default)]
pub struct PoolPacker {
    roles: Vec<usize>,
    refusals: Vec<u8>,
    columns: Vec<u8>,
    cells: Vec<u8>,
    body: Vec<u8>,
}

impl PoolPacker {
    /// Starts the next event.
    pub fn clear(&mut self) {
        self.roles.clear();
        self.refusals.clear();
        self.columns.clear();
    }

    /// Adds a part. Its `roles` must come after all earlier ones, and `columns` numbers the cells of its `body`.
    pub fn add(&mut self, roles: impl Iterator<Item = usize>, columns: &[usize], body: &[u8]) {
        self.roles.extend(roles);
        let cells = texts(body).nth(1).unwrap_or_default();
        for (&column, value) in columns.iter().zip(texts(cells).skip(1)) {
            if !value.is_empty() && find_column(&self.columns, column).is_none() {
                push_number(&mut self.columns, column as u64);
                push_text(&mut self.columns, value);
            }
        }
    }

    /// The roles of all parts, in order.
    pub fn roles(&self) -> &[usize] {
        &self.roles
    }

    /// Keeps the event from the scope with this number.
    pub fn refuse(&mut self, number: usize) {
        push_number(&mut self.refusals, number as u64);
    }

    /// The event's entity and cells. The entity and the id are taken from `body`, which is that of any part.
    pub fn finish(&mut self, body: &[u8]) -> &[u8] {
        let (entity, rest) = split_text(body).unwrap_or_default();
        let id = texts(rest).next().and_then(|cells| texts(cells).next());
        self.body.clear();
        self.roles.iter().for_each(|role| push_number(&mut self.body, *role as u64));
        self.cells.clear();
        for text in [id.unwrap_or_default(), &self.body, &self.refusals] {
            push_text(&mut self.cells, text);
        }
        self.cells.extend_from_slice(&self.columns);
        self.body.clear();
        push_text(&mut self.body, entity);
        push_text(&mut self.body, &self.cells);
        &self.body
    }
}
