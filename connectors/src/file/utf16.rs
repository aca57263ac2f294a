//! Reads UTF-16 as UTF-8.
//!
//! Unlike a general transcoder, it marks a broken character with a byte that is not UTF-8, so that its record is
//! quarantined, and it can be read again after the end of a file that grows.

use std::collections::VecDeque;
use std::io::{self, Read};

const NOT_UTF8: u8 = 0xff;

pub(super) struct Utf16<R> {
    inner: R,
    unit: fn([u8; 2]) -> u16,
    /// Whether the rest of a character that the input ends in may still come.
    grows: bool,
    input: Vec<u8>,
    output: VecDeque<u8>,
}

impl<R: Read> Utf16<R> {
    pub fn new(inner: R, unit: fn([u8; 2]) -> u16, grows: bool) -> Self {
        Self { inner, unit, grows, input: Vec::new(), output: VecDeque::new() }
    }

    fn convert(&mut self) {
        let (mut units, _) = self.input.as_chunks();
        if let [whole @ .., last] = units
            && (0xd800..0xdc00).contains(&(self.unit)(*last))
        {
            units = whole;
        }
        for character in char::decode_utf16(units.iter().copied().map(self.unit)) {
            match character {
                Ok(character) => self.output.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
                Err(_) => self.output.push_back(NOT_UTF8),
            }
        }
        self.input.drain(..units.len() * 2);
    }
}

impl<R: Read> Read for Utf16<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.output.is_empty() {
            if self.inner.by_ref().take(1 << 16).read_to_end(&mut self.input)? == 0 {
                if !self.grows && !self.input.is_empty() {
                    self.input.clear();
                    self.output.push_back(NOT_UTF8);
                }
                break;
            }
            self.convert();
        }
        self.output.read(out)
    }
}
