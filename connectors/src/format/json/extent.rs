//! The pieces that every search for a record's end is built from.
//!
//! They follow only brackets and strings. Each record is validated when it is decoded.

use crate::simd::plain_end;

/// What is known of a frame's record, counted from the frame's start.
#[derive(Debug, Default)]
pub(super) struct Extent {
    /// It never moves back: only to the byte that was just seen, or past it.
    pub start: usize,
    /// `None` stands for the frame's end.
    pub end: Option<usize>,
    pub is_record: bool,
}

impl Extent {
    pub fn begin(&mut self, start: usize) {
        *self = Self { start, end: None, is_record: true };
    }
}

/// What a byte means for its frame.
pub(super) enum Step {
    Inside,
    /// It starts the record, and the frame ends where that value does.
    StartsValue,
    IsLast,
    /// It belongs to the next frame. This is never said of a frame's first byte.
    IsBeyond,
}

/// Whether the byte can stand between two records. Brackets can, so that reading can resume after any record without
/// knowing what came before.
pub(super) fn is_between_values(byte: u8) -> bool {
    byte.is_ascii_whitespace() || is_padding(byte) || matches!(byte, b',' | b'[' | b']')
}

/// NUL, as a crash or a truncation leaves it, and the record separator of RFC 7464.
pub(super) fn is_padding(byte: u8) -> bool {
    matches!(byte, 0 | 0x1e)
}

/// A search for the end of one value, which can be fed in pieces.
///
/// A damaged value ends before the first `{` that cannot belong to it, so that few good records are lost with it.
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
