//! JSON strings whose escapes are undone only when they are read. Where hundreds of fields are wanted, most are read
//! for few records.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;

use crate::json_text::unescape;

/// Those of one record.
#[derive(Debug, Default)]
pub(crate) struct EscapedStrings {
    /// Where each stands in the record, and its text if that has been asked for.
    strings: Vec<(Range<usize>, OnceCell<String>)>,
    /// The texts of earlier records, for their memory.
    spare: RefCell<Vec<String>>,
}

impl EscapedStrings {
    /// Returns the string's number.
    pub fn add(&mut self, content: Range<usize>) -> usize {
        self.strings.push((content, OnceCell::new()));
        self.strings.len() - 1
    }

    #[inline(never)]
    pub fn text(&self, number: usize, record: &str) -> &str {
        let (content, text) = &self.strings[number];
        text.get_or_init(|| {
            let mut text = self.spare.borrow_mut().pop().unwrap_or_default();
            text.clear();
            unescape(&record[content.clone()], &mut text);
            text
        })
    }

    pub fn clear(&mut self) {
        self.spare.get_mut().extend(self.strings.drain(..).filter_map(|(_, text)| text.into_inner()));
    }

    /// Makes it hold the same strings as `other`.
    #[inline]
    pub fn copy(&mut self, other: &Self) {
        if !self.strings.is_empty() || !other.strings.is_empty() {
            self.clear();
            other.strings.iter().for_each(|(content, _)| _ = self.add(content.clone()));
        }
    }
}
