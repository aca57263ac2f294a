//! Guesses each key from the records before, since a producer writes the same keys in the same order.
//!
//! A *lead-in* is the text from after a `{` or `,` up to the value, such as ` "amount": `. One that equals a lead-in
//! already validated below the same parent needs neither scanning nor looking up, only one masked comparison.

const WORDS: usize = 4;
const MAX_LEAD_IN: usize = WORDS * 8;
const MAX_MEMBERS: usize = 256;

#[derive(Clone, Copy, Debug)]
struct LeadIn {
    words: [u64; WORDS],
    masks: [u64; WORDS],
    len: usize,
    parent: usize,
    node: usize,
}

/// The last lead-in seen for a record's first member, its second, and so on, nested members included.
#[derive(Debug, Default)]
pub(super) struct Keys(Vec<Option<LeadIn>>);

impl Keys {
    /// The lead-in's length and its key's node, if the bytes from `at` are as expected.
    #[inline(always)]
    pub fn recognize(&self, member: usize, parent: usize, bytes: &[u8], at: usize) -> Option<(usize, usize)> {
        let known = self.0.get(member)?.as_ref()?;
        let words = words(bytes.get(at..)?.first_chunk()?);
        let difference = (0..WORDS).fold(0, |bits, i| bits | (words[i] ^ known.words[i]) & known.masks[i]);
        (difference == 0 && known.parent == parent).then_some((known.len, known.node))
    }

    /// Remembers the first `len` bytes of `rest` as a lead-in.
    pub fn learn(&mut self, member: usize, parent: usize, node: usize, rest: &[u8], len: usize) {
        const MASKS: [[u8; MAX_LEAD_IN]; 2] = [[0xff; MAX_LEAD_IN], [0; MAX_LEAD_IN]];
        let mask = MAX_LEAD_IN.checked_sub(len).and_then(|skip| MASKS.as_flattened()[skip..].first_chunk());
        let (Some(bytes), Some(mask), true) = (rest.first_chunk(), mask, member < MAX_MEMBERS) else { return };
        if self.0.len() <= member {
            self.0.resize(member + 1, None);
        }
        self.0[member] = Some(LeadIn { words: words(bytes), masks: words(mask), len, parent, node });
    }
}

#[inline(always)]
fn words(bytes: &[u8; MAX_LEAD_IN]) -> [u64; WORDS] {
    let (words, _) = bytes.as_chunks();
    std::array::from_fn(|i| u64::from_le_bytes(words[i]))
}
