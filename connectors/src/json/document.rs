//! Finds the records of a JSON *document*: an array of objects, or objects printed over several lines each.
//!
//! Only brackets and strings are followed here. Each record is validated when it is decoded.

use super::{Decoder, LineBreaks, Names};
use crate::words::plain_end;

/// Whether a file that starts with `head` is a document. JSON lines with a bad first line are not.
pub(crate) fn is_document(head: &[u8]) -> bool {
    let mut head = head[head.iter().take_while(|byte| is_padding(**byte)).count()..].trim_ascii();
    // A comment above a document is a bad record, and must not make one of each line below it.
    while matches!(head, [b'#' | b'`', ..] | [b'/', b'/', ..]) {
        head = head[memchr::memchr2(b'\n', b'\r', head).unwrap_or(head.len())..].trim_ascii_start();
    }
    let has_line_break = |bytes: &[u8]| memchr::memchr2(b'\n', b'\r', bytes).is_some();
    let Some(elements) = head.strip_prefix(b"[") else {
        return first_object(head).is_some_and(has_line_break);
    };
    let elements = elements.trim_ascii_start();
    let Some(first) = first_object(elements) else {
        // The first object may be damaged, or longer than the head.
        let opens_alone = has_line_break(&head[..head.len() - elements.len()]);
        return elements == b"]" || (elements.starts_with(b"{") && (opens_alone || !has_line_break(head)));
    };
    let is_one_of_many_lines =
        ValueEnd::default().find(head).is_some_and(|end| end < head.len() && !has_line_break(&head[..end]));
    matches!(elements[first.len()..].trim_ascii_start(), [b',' | b']', ..]) && !is_one_of_many_lines
}

/// Whether text with no name to tell its format is JSON: a document, or lines of which one of the first opens an object.
pub(crate) fn is_json(head: &[u8]) -> bool {
    const LINES: usize = 10;
    let lines =
        head.split(|byte| matches!(byte, b'\n' | b'\r')).map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    let opens_object = |line: &[u8]| line.strip_prefix(b"{").is_some_and(|it| it.trim_ascii_start().starts_with(b"\""));
    head.trim_ascii().is_empty() || is_document(head) || lines.take(LINES).any(opens_object)
}

/// The valid object that `bytes` start with.
fn first_object(bytes: &[u8]) -> Option<&[u8]> {
    let object = &bytes[..ValueEnd::default().find(bytes)?];
    let names = Names::new(&[]);
    Decoder::new(&names, LineBreaks::AreSpace).decode(&names, object).is_ok().then_some(object)
}

/// Brackets count too, so that reading can resume between any two records without knowing what came before.
pub(super) fn is_between_values(byte: u8) -> bool {
    byte.is_ascii_whitespace() || is_padding(byte) || matches!(byte, b',' | b'[' | b']')
}

/// NUL, as a crash or a truncation leaves it, and the record separator of RFC 7464.
pub(super) fn is_padding(byte: u8) -> bool {
    matches!(byte, 0 | 0x1e)
}

/// A search for the end of one value, which can be fed in pieces.
///
/// A damaged value ends before the first `{` that cannot belong to it, so that it takes few others with it.
#[derive(Debug, Default)]
pub(super) struct ValueEnd {
    ends_with_line: bool,
    depth: usize,
    /// One bit a level, the innermost lowest: set for an object. Levels beyond its width count as arrays.
    objects: u128,
    in_string: bool,
    escaped: bool,
    /// The last byte outside strings that was not white space; zero at the start.
    last: u8,
}

impl ValueEnd {
    pub fn new(ends_with_line: bool) -> Self {
        Self { ends_with_line, ..Self::default() }
    }

    /// How many of `bytes` still belong to the value, if it ends among them. That is never 0 in the first piece.
    pub fn find(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut next = 0;
        loop {
            let at = if self.in_string && !self.escaped { plain_end(bytes, next) } else { next };
            let byte = *bytes.get(at)?;
            next = at + 1;
            let is_line_break = matches!(byte, b'\n' | b'\r');
            if is_line_break && self.ends_with_line {
                return Some(at);
            } else if self.in_string && !is_line_break {
                self.in_string = self.escaped || byte != b'"';
                self.escaped = !self.escaped && byte == b'\\';
                continue;
            }
            (self.in_string, self.escaped) = (byte == b'"', false);
            let started = self.last != 0;
            match byte {
                b'{' if started && !self.expects_value() => return Some(at),
                b',' | b']' | b'\n' | b'\r' if started && self.depth == 0 => return Some(at),
                b'{' | b'[' => {
                    self.depth += 1;
                    self.objects = self.objects << 1 | u128::from(byte == b'{');
                }
                b'}' | b']' if self.depth <= 1 => return Some(at + 1),
                b'}' | b']' => {
                    self.depth -= 1;
                    self.objects >>= 1;
                }
                _ => {}
            }
            if !byte.is_ascii_whitespace() {
                self.last = byte.max(1);
            }
        }
    }

    fn expects_value(&self) -> bool {
        self.depth > 0 && (matches!(self.last, b':' | b'[') || (self.last == b',' && self.objects & 1 == 0))
    }
}
