//! Searches bytes sixteen at a time, inside the caller's loop. Fields are too short for a call to `memchr` to pay.

use wide::u8x16;

pub(crate) const LANES: usize = 16;

/// A bit for each quote, backslash and control character.
#[inline(always)]
pub(crate) fn string_stops(bytes: [u8; LANES]) -> u32 {
    let bytes = u8x16::new(bytes);
    // Flipping bit 1 makes the quote 0x20 and keeps control characters below it.
    (at_most(bytes ^ u8x16::splat(2), 0x20) | bytes.simd_eq(u8x16::splat(b'\\'))).to_bitmask()
}

/// A bit for each byte that is no digit.
#[inline(always)]
pub(crate) fn non_digits(bytes: [u8; LANES]) -> u32 {
    at_most(u8x16::new(bytes) ^ u8x16::splat(b'0'), 9).to_bitmask() ^ 0xffff
}

/// The index of the first quote, backslash or control character from `at` on, or the length if there is none.
#[inline(always)]
pub(crate) fn plain_end(bytes: &[u8], at: usize) -> usize {
    first_marked(bytes, at, string_stops)
}

/// The index of the first byte from `at` on that is no digit, or the length if there is none.
#[inline(always)]
pub(crate) fn digits_end(bytes: &[u8], at: usize) -> usize {
    first_marked(bytes, at, non_digits)
}

/// The index of the first `byte` from `at` on, or the length if there is none.
#[inline(always)]
pub(crate) fn find(bytes: &[u8], at: usize, byte: u8) -> usize {
    first_marked(bytes, at, |lanes| u8x16::new(lanes).simd_eq(u8x16::splat(byte)).to_bitmask())
}

#[inline(always)]
fn at_most(bytes: u8x16, limit: u8) -> u8x16 {
    bytes.min(u8x16::splat(limit)).simd_eq(bytes)
}

#[inline(always)]
fn first_marked(bytes: &[u8], mut at: usize, marks: impl Fn([u8; LANES]) -> u32) -> usize {
    while let Some(lanes) = bytes.get(at..at + LANES).and_then(<[u8]>::first_chunk) {
        match marks(*lanes) {
            0 => at += LANES,
            marked => return at + marked.trailing_zeros() as usize,
        }
    }
    let marked = match bytes.last_chunk() {
        _ if at >= bytes.len() => 0,
        Some(last) => marks(*last) >> (at + LANES - bytes.len()),
        None => marks(padded(&bytes[at..])),
    };
    bytes.len().min(at + marked.trailing_zeros() as usize)
}

/// Fewer bytes than there are lanes, and zeros. They are put together in registers: a vector cannot be loaded at once
/// from bytes that were just stored in parts.
fn padded(short: &[u8]) -> [u8; LANES] {
    let number = match short.first_chunk().zip(short.last_chunk()) {
        Some((first, last)) => {
            u128::from(u64::from_le_bytes(*first)) | u128::from(u64::from_le_bytes(*last)) << (8 * (short.len() - 8))
        }
        None => short.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte)).into(),
    };
    number.to_le_bytes()
}
