//! *Packed texts*: each is a length in LEB128, followed by that many bytes. They are part of the stored format.

/// The cell for empty text, where a condition tells that from null. It is not UTF-8, so other readers see null.
pub const EMPTY_TEXT: &[u8] = &[0xc0];

/// Appends a number in LEB128.
#[inline]
pub(crate) fn push_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// How many bytes [`push_number`] takes for it.
#[inline]
pub(crate) fn number_len(number: u64) -> usize {
    (number | 1).ilog2() as usize / 7 + 1
}

/// The LEB128 number at the start of `bytes`, and what follows it.
pub(crate) fn split_number(bytes: &[u8]) -> Option<(u64, &[u8])> {
    let (digits, rest) = bytes.split_at(bytes.iter().take(10).position(|byte| *byte < 0x80)? + 1);
    Some((digits.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)), rest))
}

/// Appends `text` with its length.
#[inline]
pub fn push_text(out: &mut Vec<u8>, text: &[u8]) {
    push_number(out, text.len() as u64);
    out.extend_from_slice(text);
}

/// The first text of `bytes`, and what follows it.
#[inline]
pub fn split_text(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (&first, rest) = bytes.split_first()?;
    if first < 0x80 {
        return rest.split_at_checked(first.into());
    }
    let (length, rest) = split_number(bytes)?;
    rest.split_at_checked(length.try_into().ok()?)
}

pub(crate) fn texts(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let text;
        (text, bytes) = split_text(bytes)?;
        Some(text)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_of_any_length_come_back() {
        let originals = [0, 1, 127, 128, 16_383, 16_384, 70_000].map(|length| vec![b'x'; length]);
        let mut bytes = Vec::new();
        originals.iter().for_each(|text| push_text(&mut bytes, text));
        assert!(texts(&bytes).eq(originals.iter().map(Vec::as_slice)));
        assert_eq!(bytes.len(), originals.iter().map(|text| number_len(text.len() as u64) + text.len()).sum::<usize>());
    }
}
