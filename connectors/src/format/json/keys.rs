//! Predicts each key from the records before, since a producer writes the same keys in the same order.
//!
//! A member's *prefix* is the text from after a `{` or `,` up to the value, such as ` "amount": `. If it equals
//! one that was validated before under the same parent, one masked comparison replaces scanning it and looking it up.

use wide::u8x16;

use crate::row::{Cell, Kind};
use crate::simd::{LANES, non_digits, plain_end, string_stops};

const MAX_PREFIX: usize = 2 * LANES;
const MAX_MEMBERS: usize = 256;
/// A separator, a prefix, a quote, and the start of a value with the byte after it.
const WINDOW: usize = MAX_PREFIX + LANES + 3;

#[derive(Clone, Copy, Debug)]
struct Prefix {
    text: [u8x16; 2],
    /// A bit for each byte of `text` that lies beyond the prefix.
    beyond: u32,
    len: u8,
    parent: usize,
    node: usize,
}

impl Prefix {
    #[inline(always)]
    fn starts(&self, bytes: &[u8; MAX_PREFIX], parent: usize) -> bool {
        let ([low, high], [own_low, own_high]) = (halves(bytes), self.text);
        let same = low.simd_eq(own_low).to_bitmask() | high.simd_eq(own_high).to_bitmask() << LANES;
        same | self.beyond == u32::MAX && self.parent == parent
    }
}

/// The last prefix seen for a record's first member, its second, and so on, nested members included.
#[derive(Debug, Default)]
pub(super) struct KeyCache(Vec<Option<Prefix>>);

impl KeyCache {
    /// The prefix's length and its key's node, if the bytes from `at` are as expected.
    #[inline(always)]
    pub fn recognize(&self, member: usize, parent: usize, bytes: &[u8], at: usize) -> Option<(usize, usize)> {
        let known = self.0.get(member)?.as_ref()?;
        known.starts(bytes.get(at..)?.first_chunk()?, parent).then_some((known.len.into(), known.node))
    }

    /// Takes members for as long as they are of the commonest kind: an expected prefix, then a string without escapes
    /// or a short unsigned number, and no space. `at` is at the `{` or `,` before them. Returns how many, and their
    /// end.
    #[inline(always)]
    pub fn fast_forward(
        &self,
        first: usize,
        parent: usize,
        bytes: &[u8],
        mut at: usize,
        cells: &mut [Cell],
    ) -> (usize, usize) {
        let mut taken = 0;
        for known in self.0.get(first..).unwrap_or_default() {
            let Some((known, window)) = known.as_ref().zip(bytes.get(at..).and_then(<[u8]>::first_chunk)) else {
                break;
            };
            let [separator, rest @ ..]: &[u8; WINDOW] = window;
            if taken > 0 && *separator != b',' || !rest.first_chunk().is_some_and(|text| known.starts(text, parent)) {
                break;
            }
            let len = usize::from(known.len).min(MAX_PREFIX);
            let Some(cell) = rest[len..].first_chunk().and_then(|head| simple_value(head, bytes, at + 1 + len)) else {
                break;
            };
            match cells.get_mut(known.node) {
                Some(kept) if kept.kind == Kind::Nested => break,
                Some(kept) => *kept = cell,
                None => {}
            }
            (taken, at) = (taken + 1, cell.end + usize::from(cell.kind == Kind::Text));
        }
        (taken, at)
    }

    /// Remembers the first `len` bytes of `rest` as a prefix. Returns whether it could.
    pub fn learn(&mut self, member: usize, parent: usize, node: usize, rest: &[u8], len: usize) -> bool {
        let Some(bytes) = rest.first_chunk().filter(|_| len <= MAX_PREFIX && member < MAX_MEMBERS) else {
            return false;
        };
        if self.0.len() <= member {
            self.0.resize(member + 1, None);
        }
        let beyond = u32::MAX.unbounded_shl(len as u32);
        self.0[member] = Some(Prefix { text: halves(bytes), beyond, len: len as u8, parent, node });
        true
    }

    /// The nodes of a record's first `members`, right after it was scanned. Of a member that could not be learnt, it
    /// may give another.
    pub fn nodes(&self, members: usize) -> impl Iterator<Item = usize> {
        self.0.iter().take(members).flatten().map(|prefix| prefix.node)
    }
}

/// The value at `start` in `bytes`, whose first bytes are `head`, if it is of the commonest kind.
#[inline(always)]
fn simple_value(head: &[u8; LANES + 2], bytes: &[u8], start: usize) -> Option<Cell> {
    if let [b'"', text @ .., _] = head {
        let end = match string_stops(*text) {
            0 => plain_end(bytes, start + 1 + LANES),
            stops => start + 1 + stops.trailing_zeros() as usize,
        };
        return (*bytes.get(end)? == b'"').then_some(Cell { kind: Kind::Text, start: start + 1, end });
    }
    // The bytes beyond the lanes count as no digits, and what is really there is checked last.
    let others = non_digits(*head.first_chunk()?) | u32::MAX << LANES;
    let whole = others.trailing_zeros() as usize;
    let fraction = if *head.get(whole)? == b'.' { (others >> (whole + 1)).trailing_zeros() as usize } else { 0 };
    let len = whole + fraction + usize::from(fraction > 0);
    let is_number = (whole == 1 || whole > 1 && head[0] != b'0') && matches!(head.get(len)?, b',' | b'}');
    is_number.then_some(Cell { kind: Kind::Literal, start, end: start + len })
}

#[inline(always)]
fn halves(bytes: &[u8; MAX_PREFIX]) -> [u8x16; 2] {
    let (halves, _) = bytes.as_chunks();
    [u8x16::new(halves[0]), u8x16::new(halves[1])]
}
