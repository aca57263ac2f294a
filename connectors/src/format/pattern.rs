//! A source's `pattern`, whose named groups are the fields of a line.

use std::sync::Arc;

use regex::Regex;

/// A regular expression with named groups.
#[derive(Clone, Debug)]
pub struct Pattern(Arc<Regex>);

impl Pattern {
    /// An error says what is wrong and, after a semicolon, what to try.
    pub fn new(pattern: &str) -> Result<Self, String> {
        let regex = Regex::new(pattern).map_err(|error| match error {
            regex::Error::Syntax(drawing) => format!(
                "the pattern is not valid: {}; put \\ before a ( [ {{ or other sign that stands for itself, and see \
                 the syntax of Rust's regex crate",
                drawing.lines().last().unwrap_or_default().trim_start_matches("error: ")
            ),
            _ => "the pattern is too large; lower its counts, or write [0-9] for \\d".to_owned(),
        })?;
        match regex.capture_names().flatten().next() {
            Some(_) => Ok(Self(Arc::new(regex))),
            None => Err("the pattern names no group; write each field like (?<user>\\S+)".to_owned()),
        }
    }

    /// The pattern as it was written.
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.capture_names().flatten()
    }

    /// Calls `each` with the name and the text of each group that has matched. `None` if the line does not match.
    pub(super) fn groups(&self, line: &str, mut each: impl FnMut(&str, &str)) -> Option<()> {
        for (name, group) in self.0.capture_names().zip(self.0.captures(line)?.iter()) {
            name.zip(group).into_iter().for_each(|(name, group)| each(name, group.as_str()));
        }
        Some(())
    }
}
