//! Finds which of many patterns a text holds.
//!
//! Each pattern is filed under one *gram*, the few bytes of it that the other patterns have least often. A search tests
//! the gram at each position against a set of bits, and compares patterns only where that has it. Unlike the steps of an
//! Aho-Corasick automaton, those tests do not wait for one another, which makes them several times as fast.
//!
//! Where all patterns are long enough, each is filed under a few consecutive grams instead. The search can then take a
//! *stride* of as many positions, and still meets exactly one of them in each occurrence.

use foldhash::HashMap;

use super::Id;

/// A text must be followed by this, so that four bytes can be read at any position. UTF-8 has no such bytes.
pub(super) const PADDING: [u8; 3] = [0xfd; 3];
/// A pattern gets the longest gram that fits.
const GRAM_LENGTHS: [usize; 3] = [4, 2, 1];
const LONGEST_STRIDE: usize = 4;
/// About one position in so many is looked up in vain.
const BITS_PER_GRAM: usize = 256;

/// One table for each length of gram that is in use.
#[derive(Debug, Default)]
pub(super) struct Substrings(Vec<GramTable>);

#[derive(Debug)]
struct GramTable {
    /// Cuts four bytes to the length of its grams.
    mask: u32,
    stride: usize,
    /// Their number is a power of two.
    bits: Vec<u64>,
    patterns: HashMap<u32, Vec<Pattern>>,
}

#[derive(Debug)]
struct Pattern {
    bytes: Box<[u8]>,
    /// Where its gram starts.
    offset: usize,
    id: Id,
}

impl Substrings {
    /// No pattern may be empty.
    pub fn new(mut patterns: Vec<(Vec<u8>, Id)>) -> Self {
        let tables = GRAM_LENGTHS.into_iter().filter_map(|length| {
            let own: Vec<_> = patterns.extract_if(.., |(bytes, _)| bytes.len() >= length).collect();
            (!own.is_empty()).then(|| GramTable::new(own, length))
        });
        Self(tables.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Calls `found` for each occurrence of a pattern in a text that ends with [`PADDING`].
    pub fn find(&self, text: &[u8], found: &mut impl FnMut(Id)) {
        for table in &self.0 {
            let mut from = 0;
            while let Some((at, gram)) = table.next_likely(text, from) {
                for Pattern { bytes, offset, id } in table.patterns.get(&gram).into_iter().flatten() {
                    if at.checked_sub(*offset).is_some_and(|start| text[start..].starts_with(bytes)) {
                        found(*id);
                    }
                }
                from = at + table.stride;
            }
        }
    }
}

impl GramTable {
    fn new(own: Vec<(Vec<u8>, Id)>, length: usize) -> Self {
        let gram_of = |bytes: &[u8]| bytes.iter().rfold(0, |gram, byte| gram << 8 | u32::from(*byte));
        let mut counts = HashMap::<u32, u32>::default();
        own.iter()
            .flat_map(|(bytes, _)| bytes.windows(length))
            .for_each(|it| *counts.entry(gram_of(it)).or_default() += 1);
        let stride = own.iter().map(|(bytes, _)| bytes.len() + 1 - length).fold(LONGEST_STRIDE, usize::min);
        let (mut bits, mut patterns) =
            (vec![0; (own.len() * stride).next_power_of_two() * BITS_PER_GRAM / 64], HashMap::default());
        for (bytes, id) in own {
            let grams: Vec<_> = bytes.windows(length).map(gram_of).enumerate().collect();
            let likelihood = |run: &&[(usize, u32)]| {
                run.iter()
                    .fold((0, 0), |(count, letters), (_, gram)| (count + counts[gram], letters + letters_in(*gram)))
            };
            for &(offset, gram) in grams.windows(stride).min_by_key(likelihood).unwrap_or_default() {
                let (word, bit) = place(gram, bits.len());
                bits[word] |= bit;
                patterns.entry(gram).or_insert_with(Vec::new).push(Pattern { bytes: bytes[..].into(), offset, id });
            }
        }
        Self { mask: u32::MAX >> (32 - 8 * length), stride, bits, patterns }
    }

    /// The first position, in strides from `from`, whose gram may be in the table, and that gram.
    fn next_likely(&self, text: &[u8], from: usize) -> Option<(usize, u32)> {
        match self.stride {
            1 => self.next_likely_by::<1>(text, from),
            2 => self.next_likely_by::<2>(text, from),
            3 => self.next_likely_by::<3>(text, from),
            _ => self.next_likely_by::<LONGEST_STRIDE>(text, from),
        }
    }

    /// The stride is a constant, so that the loop needs no checks of bounds.
    #[inline(never)]
    fn next_likely_by<const STRIDE: usize>(&self, text: &[u8], from: usize) -> Option<(usize, u32)> {
        let (bits, mask) = (&self.bits[..], self.mask);
        let gram = |bytes: &[u8]| bytes.first_chunk().map_or(0, |four| u32::from_le_bytes(*four)) & mask;
        let is_likely = |bytes: &[u8]| {
            let (word, bit) = place(gram(bytes), bits.len());
            bits[word] & bit != 0
        };
        // Eight positions a step, so that the loop itself costs little.
        let mut at = from;
        while let Some(block) = text.get(at..)?.get(..7 * STRIDE + 4) {
            match (0..8).find(|ahead| is_likely(&block[ahead * STRIDE..])) {
                Some(ahead) => return Some((at + ahead * STRIDE, gram(&block[ahead * STRIDE..]))),
                None => at += 8 * STRIDE,
            }
        }
        at += STRIDE * text[at..].windows(4).step_by(STRIDE).position(is_likely)?;
        Some((at, gram(&text[at..])))
    }
}

/// A gram's word among so many, and its bit there.
#[inline(always)]
fn place(gram: u32, words: usize) -> (usize, u64) {
    let hash = u64::from(gram).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((hash >> 32) as usize & (words - 1), 1 << (hash >> 58))
}

/// How many of its bytes are among the commonest letters, which make a gram likelier in any text.
fn letters_in(gram: u32) -> usize {
    gram.to_le_bytes().iter().filter(|byte| b"etaoinsr".contains(byte)).count()
}

#[cfg(test)]
mod tests {
    use super::{PADDING, Substrings};

    #[test]
    fn finds_each_occurrence_of_each_pattern() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..500 {
            // The shortest pattern decides the stride.
            let (shortest, alphabet) = (random.usize(1..9), random.usize(2..=3));
            let mut bytes =
                |lengths| (0..random.usize(lengths)).map(|_| b"ab\0"[random.usize(..alphabet)]).collect::<Vec<_>>();
            let patterns: Vec<_> = (0..round % 20).map(|id| (bytes(shortest..shortest + 7), id)).collect();
            let text = bytes(1..200);
            let mut found = Vec::new();
            Substrings::new(patterns.clone()).find(&[&text[..], &PADDING].concat(), &mut |id| found.push(id));
            found.sort_unstable();
            let places =
                patterns.iter().flat_map(|(own, id)| text.windows(own.len()).filter(move |it| it == own).map(|_| *id));
            assert_eq!(found, places.collect::<Vec<_>>(), "{patterns:?} in {text:?}");
        }
    }
}
