//! The text of JSON values: finding the end of strings and digits eight bytes at a time, unescaping and writing.

const ONES: u64 = u64::from_le_bytes([1; 8]);
const HIGH_BITS: u64 = ONES * 0x80;

/// The index of the first quote, backslash or control character from `at` on, or the length if there is none.
#[inline(always)]
pub(super) fn plain_end(bytes: &[u8], at: usize) -> usize {
    // Borrows can mark further bytes, but only above one that is rightly marked.
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
    // Flipping bit 1 makes the quote 0x20 and keeps control characters below it.
    let marks = |word: u64| below(word ^ (ONES * 2), 0x21) | below(word ^ (ONES * u64::from(b'\\')), 1);
    first_marked(bytes, at, marks)
}

/// The index of the first byte from `at` on that is no digit, or the length if there is none.
#[inline(always)]
pub(super) fn digits_end(bytes: &[u8], at: usize) -> usize {
    first_marked(bytes, at, |word| {
        let values = word ^ (ONES * u64::from(b'0'));
        values.wrapping_add(ONES * (0x80 - 10)) | values
    })
}

/// `marks` sets the high bit of each byte that ends the search, which a zero byte must do.
#[inline(always)]
fn first_marked(bytes: &[u8], mut at: usize, marks: impl Fn(u64) -> u64) -> usize {
    loop {
        let word = bytes.get(at..at + 8).and_then(<[u8]>::first_chunk).map_or_else(|| padded(bytes, at), |word| *word);
        let marked = marks(u64::from_le_bytes(word)) & HIGH_BITS;
        if marked != 0 {
            return at + marked.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
}

#[cold]
fn padded(bytes: &[u8], at: usize) -> [u8; 8] {
    std::array::from_fn(|i| bytes.get(at + i).copied().unwrap_or(0))
}

/// Appends what a validated string's content means. Half a surrogate pair becomes U+FFFD.
pub(super) fn unescape(mut content: &str, out: &mut String) {
    while let Some((plain, rest)) = content.split_once('\\') {
        out.push_str(plain);
        content = &content[plain.len()..];
        if rest.starts_with('u') {
            let units = std::iter::from_fn(|| {
                let (hex, rest) = content.strip_prefix("\\u")?.split_at(4);
                content = rest;
                u16::from_str_radix(hex, 16).ok()
            });
            out.extend(char::decode_utf16(units).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)));
        } else {
            out.push(match rest.as_bytes()[0] {
                b'b' => '\u{8}',
                b'f' => '\u{c}',
                b'n' => '\n',
                b'r' => '\r',
                b't' => '\t',
                itself => char::from(itself),
            });
            content = &rest[1..];
        }
    }
    out.push_str(content);
}

/// Appends `text` as a JSON string, with its quotes.
pub fn write_json_string(text: &str, out: &mut Vec<u8>) {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    let bytes = text.as_bytes();
    out.reserve(bytes.len() + 2);
    out.push(b'"');
    let mut at = 0;
    loop {
        let end = plain_end(bytes, at);
        out.extend_from_slice(&bytes[at..end]);
        match bytes.get(end) {
            None => break,
            Some(b'\n') => out.extend_from_slice(b"\\n"),
            Some(b'\r') => out.extend_from_slice(b"\\r"),
            Some(b'\t') => out.extend_from_slice(b"\\t"),
            Some(&byte @ (b'"' | b'\\')) => out.extend_from_slice(&[b'\\', byte]),
            Some(&byte) => {
                out.extend_from_slice(b"\\u00");
                out.extend_from_slice(&[HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]]);
            }
        }
        at = end + 1;
    }
    out.push(b'"');
}

/// What Python writes for floats that JSON cannot express. They read as null.
pub(super) const NON_FINITE: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];

/// Appends a validated value as strict JSON without white space.
pub(crate) fn write_compact(value: &str, out: &mut Vec<u8>) {
    let mut rest = value.as_bytes();
    while let Some(&byte) = rest.first() {
        let mut len = 1;
        if byte == b'"' {
            len = plain_end(rest, 1) + 1;
            while rest[len - 1] == b'\\' {
                len = plain_end(rest, len + 1) + 1;
            }
            out.extend_from_slice(&rest[..len]);
        } else if let Some(word) = NON_FINITE.iter().find(|word| rest.starts_with(word)) {
            len = word.len();
            out.extend_from_slice(b"null");
        } else if !byte.is_ascii_whitespace() {
            out.push(byte);
        }
        rest = &rest[len..];
    }
}
