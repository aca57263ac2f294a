//! The text of JSON values: unescaping it and writing it.

use crate::words::plain_end;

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
