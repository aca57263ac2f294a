//! Searches bytes eight at a time in ordinary registers. Fields are too short for `memchr` to pay.
//!
//! A search *marks* a byte by setting its high bit. Carries can mark more, but only after a rightly marked one.

const ONES: u64 = u64::from_le_bytes([1; 8]);
const HIGH_BITS: u64 = ONES * 0x80;

/// The index of the first quote, backslash or control character from `at` on, or the length if there is none.
#[inline(always)]
pub(crate) fn plain_end(bytes: &[u8], at: usize) -> usize {
    // Flipping bit 1 makes the quote 0x20 and keeps control characters below it.
    first_marked(bytes, at, |word| below(word ^ repeated(2), 0x21) | below(word ^ repeated(b'\\'), 1))
}

/// The index of the first byte from `at` on that is no digit, or the length if there is none.
#[inline(always)]
pub(crate) fn digits_end(bytes: &[u8], at: usize) -> usize {
    first_marked(bytes, at, non_digits)
}

/// The index of the first `byte` from `at` on, or the length if there is none.
#[inline(always)]
pub(crate) fn find(bytes: &[u8], at: usize, byte: u8) -> usize {
    first_marked(bytes, at, |word| below(word ^ repeated(byte), 1))
}

#[inline(always)]
fn repeated(byte: u8) -> u64 {
    ONES * u64::from(byte)
}

#[inline(always)]
fn below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(repeated(limit)) & !word
}

#[inline(always)]
fn non_digits(word: u64) -> u64 {
    let values = word ^ repeated(b'0');
    values.wrapping_add(repeated(0x80 - 10)) | values
}

#[inline(always)]
fn first_marked(bytes: &[u8], mut at: usize, marks: impl Fn(u64) -> u64) -> usize {
    while let Some(word) = bytes.get(at..at + 8).and_then(<[u8]>::first_chunk) {
        let marked = marks(u64::from_le_bytes(*word)) & HIGH_BITS;
        if marked != 0 {
            return at + marked.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    bytes.len().min(at + (marks(tail(bytes, at)) & HIGH_BITS).trailing_zeros() as usize / 8)
}

/// The fewer than eight bytes from `at` on, padded with zeros.
fn tail(bytes: &[u8], at: usize) -> u64 {
    match bytes.last_chunk() {
        _ if at >= bytes.len() => 0,
        Some(last) => u64::from_le_bytes(*last) >> (8 * (at + 8 - bytes.len())),
        None => bytes[at..].iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}
