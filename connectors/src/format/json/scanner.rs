//! Validates a JSON object and notes where its wanted values are, in one pass and without allocating.
//!
//! The grammar is RFC 8259's, plus `NaN`, `Infinity` and `-Infinity`. This is written by hand because decoding is
//! the engine's largest cost; `examples/decode_speed.rs` measures it against `serde_json`.

use super::keys::KeyCache;
use super::names::{Names, ROOT, UNWANTED};
use crate::format::DecodeError;
use crate::json_text::{NON_FINITE, unescape};
use crate::row::{Cell, Cells, Kind};
use crate::simd::{digits_end, plain_end};

/// The deepest nesting that is read. It also bounds the scanner's recursion.
pub(super) const MAX_DEPTH: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LineBreaks {
    EndRecords,
    AreSpace,
}

/// What is kept from one record to the next. It must always be used with the names that it was made for.
#[derive(Debug)]
pub(super) struct Scanner {
    line_breaks: LineBreaks,
    keys: KeyCache,
    pub cells: Cells,
    /// For sparse names: the nodes that the last record may have filled.
    pub filled: Vec<usize>,
    /// Why the last scan failed. Keeping it here lets each step return in registers.
    pub error: DecodeError,
    /// Whether the last scan has put an array in a cell.
    pub has_array: bool,
}

/// Whether `text` is one valid object or array.
pub(in crate::format) fn is_container(text: &str) -> bool {
    text.starts_with(['{', '[']) && {
        let names = &Names::new(&[]);
        let scanner = &mut Scanner::new(names, LineBreaks::AreSpace);
        Scan { scanner, names, text, members: 0 }.nested(0, UNWANTED, 1) == Some(text.len())
    }
}

impl Scanner {
    pub fn new(names: &Names, line_breaks: LineBreaks) -> Self {
        let (keys, cells, error) = (KeyCache::default(), Cells::new(names.nodes()), DecodeError::NotAnObject);
        Self { line_breaks, keys, cells, filled: Vec::new(), error, has_array: false }
    }

    /// Scans the object that `text` starts with, and returns where it and the space after it end.
    #[inline]
    pub fn scan(&mut self, names: &Names, text: &str) -> Option<usize> {
        self.cells.reset(Kind::Missing);
        Scan { scanner: self, names, text, members: 0 }.record()
    }

    /// The same for sparse names. The cache of keys tells which cells were filled.
    #[inline(never)]
    pub fn scan_sparse(&mut self, names: &Names, text: &str) -> Option<usize> {
        self.filled.drain(..).for_each(|node| self.cells.values[node].kind = Kind::Missing);
        self.cells.clear_texts();
        self.cells.escaped.clear();
        let mut scan = Scan { scanner: self, names, text, members: 0 };
        let (end, members) = (scan.record(), scan.members);
        self.filled.extend(self.keys.nodes(members).filter(|node| *node != UNWANTED));
        end
    }
}

/// Each step takes the index of its first byte and returns the index after its last, or `None` on an error.
struct Scan<'a> {
    scanner: &'a mut Scanner,
    names: &'a Names,
    text: &'a str,
    members: usize,
}

impl Scan<'_> {
    #[inline(always)]
    fn record(&mut self) -> Option<usize> {
        let start = self.skip_space(0);
        if self.byte(start) != b'{' {
            self.scanner.error = DecodeError::NotAnObject;
            return None;
        }
        let end = self.object(start, ROOT, 1)?;
        Some(self.skip_space(end))
    }

    /// Zero past the end, which no rule accepts.
    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    #[cold]
    fn expected<T>(&mut self, expected: &'static str, at: usize) -> Option<T> {
        let len = self.text.len();
        self.scanner.error =
            if at < len { DecodeError::Syntax { expected, at } } else { DecodeError::CutShort { at: len } };
        None
    }

    #[inline(always)]
    fn skip_space(&self, mut at: usize) -> usize {
        loop {
            match self.byte(at) {
                b' ' | b'\t' => at += 1,
                b'\n' | b'\r' if self.scanner.line_breaks == LineBreaks::AreSpace => at += 1,
                _ => return at,
            }
        }
    }

    fn object(&mut self, start: usize, parent: usize, depth: usize) -> Option<usize> {
        let inside = self.skip_space(start + 1);
        if self.byte(inside) == b'}' {
            return Some(inside + 1);
        }
        let bytes = self.text.as_bytes();
        let mut at = start;
        loop {
            let Scanner { keys, cells, .. } = &mut *self.scanner;
            let (taken, end) = keys.fast_forward(self.members, parent, bytes, at, &mut cells.values);
            self.members += taken;
            at = if taken > 0 { end } else { self.member(at + 1, parent, depth)? };
            if bytes.get(at) != Some(&b',') {
                at = self.skip_space(at);
                match self.byte(at) {
                    b',' => {}
                    b'}' => return Some(at + 1),
                    _ => return self.expected("`,` or `}`", at),
                }
            }
        }
    }

    #[inline(never)]
    fn member(&mut self, start: usize, parent: usize, depth: usize) -> Option<usize> {
        let (len, node) = match self.scanner.keys.recognize(self.members, parent, self.text.as_bytes(), start) {
            Some(known) => known,
            None => self.prefix(start, parent)?,
        };
        self.members += 1;
        self.value(start + len, node, depth)
    }

    /// Scans a key with its colon and spaces, and returns their length and the key's node.
    #[inline(never)]
    fn prefix(&mut self, start: usize, parent: usize) -> Option<(usize, usize)> {
        let quote = self.skip_space(start);
        if self.byte(quote) != b'"' {
            return self.expected("a key in double quotes", quote);
        }
        let (end, escaped) = self.string(quote)?;
        let colon = self.skip_space(end);
        if self.byte(colon) != b':' {
            return self.expected("`:`", colon);
        }
        let mut key = &self.text[quote + 1..end - 1];
        if escaped {
            let cell = self.scanner.cells.rewrite(|out| unescape(key, out));
            key = &self.scanner.cells.rewritten[cell.start..];
        }
        let node = self.names.child(parent, key);
        let len = self.skip_space(colon + 1) - start;
        let is_learnt = self.scanner.keys.learn(self.members, parent, node, &self.text.as_bytes()[start..], len);
        if !is_learnt && node != UNWANTED && self.names.is_sparse() {
            self.scanner.filled.push(node);
        }
        Some((len, node))
    }

    fn array(&mut self, start: usize, depth: usize) -> Option<usize> {
        let mut at = self.skip_space(start + 1);
        if self.byte(at) == b']' {
            return Some(at + 1);
        }
        loop {
            at = self.value(at, UNWANTED, depth)?;
            at = self.skip_space(at);
            match self.byte(at) {
                b',' => at = self.skip_space(at + 1),
                b']' => return Some(at + 1),
                _ => return self.expected("`,` or `]`", at),
            }
        }
    }

    /// Plain strings and unsigned numbers, which are nearly all values, stay inside the caller's loop.
    #[inline(always)]
    fn value(&mut self, start: usize, node: usize, depth: usize) -> Option<usize> {
        match self.byte(start) {
            b'"' => {
                let end = plain_end(self.text.as_bytes(), start + 1);
                if self.byte(end) == b'"' {
                    self.keep(node, Cell { kind: Kind::Text, start: start + 1, end });
                    return Some(end + 1);
                }
            }
            b'0'..=b'9' => {
                let end = self.number(start)?;
                self.keep(node, Cell { kind: Kind::Literal, start, end });
                return Some(end);
            }
            _ => {}
        }
        self.other_value(start, node, depth)
    }

    #[inline(never)]
    fn other_value(&mut self, start: usize, node: usize, depth: usize) -> Option<usize> {
        let start = self.skip_space(start);
        let rest = &self.text.as_bytes()[start..];
        let (kind, end) = match rest {
            [b'"', ..] => {
                let (end, has_escapes) = self.string(start)?;
                if node != UNWANTED {
                    let (cells, content) = (&mut self.scanner.cells, start + 1..end - 1);
                    let cell = match has_escapes && self.names.is_sparse() {
                        true => Cell { kind: Kind::Escaped, start: cells.escaped.add(content), end: 0 },
                        false => cells.rewrite(|out| unescape(&self.text[content], out)),
                    };
                    self.keep(node, cell);
                }
                return Some(end);
            }
            [b'{' | b'[', ..] => return self.nested(start, node, depth + 1),
            [b'0'..=b'9', ..] => (Kind::Literal, self.number(start)?),
            [b'-', b'0'..=b'9', ..] => (Kind::Literal, self.number(start + 1)?),
            [b't', b'r', b'u', b'e', ..] => (Kind::Literal, start + 4),
            [b'f', b'a', b'l', b's', b'e', ..] => (Kind::Literal, start + 5),
            [b'n', b'u', b'l', b'l', ..] => (Kind::Null, start + 4),
            _ => match NON_FINITE.iter().find(|word| rest.starts_with(word)) {
                Some(word) => (Kind::Null, start + word.len()),
                None => return self.expected("a value", start),
            },
        };
        self.keep(node, Cell { kind, start, end });
        Some(end)
    }

    fn nested(&mut self, start: usize, node: usize, depth: usize) -> Option<usize> {
        if depth > MAX_DEPTH {
            self.scanner.error = DecodeError::TooDeep { limit: MAX_DEPTH, at: start };
            return None;
        }
        // Kept before its members are, since keeping drops those of an earlier value.
        self.keep(node, Cell { kind: Kind::Nested, start, end: start });
        let end = if self.byte(start) == b'{' { self.object(start, node, depth) } else { self.array(start, depth) }?;
        if let Some(cell) = self.scanner.cells.values.get_mut(node) {
            cell.end = end;
            self.scanner.has_array |= self.text.as_bytes()[start] == b'[';
        }
        Some(end)
    }

    #[inline(always)]
    fn keep(&mut self, node: usize, cell: Cell) {
        let cells = &mut self.scanner.cells.values;
        if cells.get_mut(node).is_some_and(|kept| std::mem::replace(kept, cell).kind == Kind::Nested) {
            self.names.forget_below(node, cells);
        }
    }

    /// Also tells whether the string has escapes.
    #[inline(always)]
    fn string(&mut self, quote: usize) -> Option<(usize, bool)> {
        let bytes = self.text.as_bytes();
        let (mut at, mut escaped) = (quote + 1, false);
        loop {
            at = plain_end(bytes, at);
            at += match bytes[at..] {
                [b'"', ..] => return Some((at + 1, escaped)),
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => 6,
                [b'\\', ..] => return self.expected(r"an escape such as \\ or \u00e9", at + 1),
                _ => return self.expected("an escape in place of the control character", at),
            };
            escaped = true;
        }
    }

    /// `start` is at the first digit.
    #[inline(always)]
    fn number(&mut self, start: usize) -> Option<usize> {
        let mut at = if self.byte(start) == b'0' { start + 1 } else { digits_end(self.text.as_bytes(), start) };
        if self.byte(at) == b'.' {
            at = self.digits(at + 1)?;
        }
        if matches!(self.byte(at), b'e' | b'E') {
            at = self.digits(at + 1 + usize::from(matches!(self.byte(at + 1), b'+' | b'-')))?;
        }
        Some(at)
    }

    #[inline(always)]
    fn digits(&mut self, start: usize) -> Option<usize> {
        let end = digits_end(self.text.as_bytes(), start);
        if end > start { Some(end) } else { self.expected("a digit", start) }
    }
}
