//! Conditions that are given as a tree, with two-valued logic, as Sigma rules have it.
//!
//! A test of a missing field is false, and so its negation is true. Empty text is text, and not null. A test of a list
//! is true if it is true of an item, and an object is read as its JSON.

mod compiled;
mod outcome;
mod subject;
#[cfg(test)]
mod tests;
mod text;
mod value;

pub(super) use compiled::{FieldTest, Node};
pub use outcome::{SelectionOutcome, TestOutcome};
pub(super) use subject::Subject;
pub(super) use value::ValueTest;

use super::{Case, Comparison, Placement};
use crate::number::Number;

/// What [`Condition::detect`](super::Condition::detect) compiles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Detection {
    /// True if every part is, and so if there is none.
    All(Vec<Detection>),
    /// True if a part is.
    Any(Vec<Detection>),
    /// True if the part is false.
    Not(Box<Detection>),
    /// A part with a name, under which [`Condition::selections`](super::Condition::selections) reports it.
    Selection(String, Box<Detection>),
    /// True if the field with this name is as one of these expects.
    Field(String, Vec<Expected>),
    /// True if any value of the record is as one of these expects.
    Keywords(Vec<Expected>),
}

/// What a field may be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expected {
    /// Text that the pattern matches as a whole. Numbers, `true` and `false` are text as they are written.
    Text(Wildcard, Case),
    /// Text in which the regular expression finds a match.
    Regex(String, RegexFlags),
    /// An IP address in this network, such as `10.0.0.0/8`.
    Network(String),
    /// A number that compares so with this one. It may be written in hexadecimal, after `0x`.
    Number(Comparison, Number),
    /// A time whose part, as it is written, compares so with this number.
    TimePart(TimePart, Comparison, i64),
    /// Missing or null.
    Null,
    /// In the record, if only as null.
    Exists,
    /// Text that has the text of the field with this name in this place.
    Field(String, Placement, Case),
}

/// The flags `i`, `m` and `s` of a regular expression.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegexFlags {
    /// `i`
    pub ignores_case: bool,
    /// `m`: `^` and `$` match at each line.
    pub is_multiline: bool,
    /// `s`
    pub dot_matches_newline: bool,
}

/// A number in a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimePart {
    /// From 0 to 59.
    Minute,
    /// From 0 to 23.
    Hour,
    /// The day of the month.
    Day,
    /// The week of the year, by ISO 8601.
    Week,
    /// From 1 to 12.
    Month,
    /// The year.
    Year,
}

/// A pattern of literal text and wildcards.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wildcard(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Text(String),
    AnyText,
    AnyCharacter,
}

impl Wildcard {
    /// The pattern that matches just this text.
    pub fn literal(text: &str) -> Self {
        Self::default().text(text)
    }

    /// The pattern that matches any text that holds this one.
    pub fn contains(text: &str) -> Self {
        Self::literal(text).placed(Placement::Anywhere)
    }

    /// This pattern, and then literal text.
    #[must_use]
    pub fn text(mut self, text: &str) -> Self {
        match self.0.last_mut() {
            Some(Part::Text(last)) => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.0.push(Part::Text(text.to_owned())),
        }
        self
    }

    /// This pattern, and then `*`.
    #[must_use]
    pub fn any_text(mut self) -> Self {
        if self.0.last() != Some(&Part::AnyText) {
            self.0.push(Part::AnyText);
        }
        self
    }

    /// This pattern, and then `?`.
    #[must_use]
    pub fn any_character(mut self) -> Self {
        self.0.push(Part::AnyCharacter);
        self
    }

    /// The pattern that matches any text that has a match of this one in that place.
    #[must_use]
    pub fn placed(mut self, placement: Placement) -> Self {
        if matches!(placement, Placement::End | Placement::Anywhere) && self.0.first() != Some(&Part::AnyText) {
            self.0.insert(0, Part::AnyText);
        }
        if matches!(placement, Placement::Start | Placement::Anywhere) { self.any_text() } else { self }
    }
}
