//! Reads and writes the text of JSON values. Every format needs this, since evidence and retries are JSON.

use std::borrow::Cow;

use corrflow_times::Decimal;

use crate::simd::{find, plain_end};

/// The index after the string that starts at `quote`, or the length if it does not end.
pub(crate) fn string_end(bytes: &[u8], quote: usize) -> usize {
    let mut at = quote + 1;
    loop {
        at = plain_end(bytes, at);
        match bytes.get(at) {
            None => return bytes.len(),
            Some(b'"') => return at + 1,
            Some(byte) => at += 1 + usize::from(*byte == b'\\'),
        }
    }
}

/// The record with U+FFFD in place of each *bad byte*: one that is not UTF-8, or a control character in a string.
pub fn mended_json(record: &[u8]) -> Cow<'_, str> {
    let has_control = record.iter().fold(false, |found, byte| found | (*byte < b' '));
    match simdutf8::basic::from_utf8(record) {
        Ok(text) if !has_control => text.into(),
        _ => replace_bad_bytes(record, char::REPLACEMENT_CHARACTER).into(),
    }
}

pub(crate) fn replace_bad_bytes(record: &[u8], replacement: char) -> String {
    let (mut text, mut in_string, mut is_escaped) = (String::with_capacity(record.len()), false, false);
    for chunk in record.utf8_chunks() {
        for character in chunk.valid().chars().chain(chunk.invalid().first().map(|_| replacement)) {
            text.push(if in_string && character < ' ' { replacement } else { character });
            in_string ^= character == '"' && !is_escaped;
            is_escaped = character == '\\' && !is_escaped;
        }
    }
    text
}

/// The plain digits of a JSON number that is whole and has a point or an exponent: `17.0` and `1.7e1` give `17`.
pub fn whole_number(number: &str) -> Option<String> {
    const MAX_ZEROS: i64 = 400;
    let decimal = Decimal::parse(number).filter(|_| number.contains(['.', 'e', 'E']))?;
    let (digits, size): (String, _) =
        (decimal.digits().map(|digit| char::from(b'0' + digit)).collect(), decimal.magnitude()?);
    let (sign, significant) = (if decimal.is_negative { "-" } else { "" }, digits.trim_end_matches('0'));
    if significant.is_empty() {
        return Some("0".to_owned());
    }
    let zeros = size - significant.len() as i64;
    (0..MAX_ZEROS).contains(&zeros).then(|| format!("{sign}{significant}{}", "0".repeat(zeros as usize)))
}

/// Appends the content of a validated string, without its escapes. Half a surrogate pair becomes U+FFFD.
pub(crate) fn unescape(mut content: &str, out: &mut String) {
    loop {
        let plain;
        (plain, content) = content.split_at(find(content.as_bytes(), 0, b'\\'));
        out.push_str(plain);
        let Some(rest) = content.get(1..) else { return };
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
pub(crate) const NON_FINITE: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];

/// Appends a validated value as strict JSON without white space.
pub(crate) fn write_compact(value: &str, out: &mut Vec<u8>) {
    let mut rest = value.as_bytes();
    while let Some(&byte) = rest.first() {
        let mut len = 1;
        if byte == b'"' {
            len = string_end(rest, 0);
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

/// Appends a JSON object, one member at a time.
pub(crate) struct ObjectWriter<'a> {
    out: &'a mut Vec<u8>,
    is_empty: bool,
}

impl<'a> ObjectWriter<'a> {
    pub fn open(out: &'a mut Vec<u8>) -> Self {
        out.push(b'{');
        Self { out, is_empty: true }
    }

    /// Starts a member, and returns the buffer to which its value must be appended.
    pub fn key(&mut self, name: &str) -> &mut Vec<u8> {
        self.out.extend((!std::mem::take(&mut self.is_empty)).then_some(b','));
        write_json_string(name, self.out);
        self.out.push(b':');
        self.out
    }

    /// Adds a string, unless `text` is `None`.
    pub fn text<'t>(&mut self, name: &str, text: impl Into<Option<&'t str>>) {
        if let Some(text) = text.into() {
            write_json_string(text, self.key(name));
        }
    }

    pub fn close(self) {
        self.out.push(b'}');
    }
}
