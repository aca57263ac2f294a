//! The canonical text of a detection. Different detections have different texts.
//!
//! Fingerprints are made from it and are stored, so it must never change for the same detection.

use std::fmt::{Display, Formatter, Result, Write};

use super::{Detection, Expected, Part, Placement, RegexFlags, TimePart, Wildcard};
use crate::condition::{Case, Comparison};

impl Display for Detection {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        match self {
            Self::All(parts) if parts.is_empty() => out.write_str("true"),
            Self::Any(parts) if parts.is_empty() => out.write_str("false"),
            Self::All(parts) => write!(out, "({})", Joined(parts, " and ")),
            Self::Any(parts) => write!(out, "({})", Joined(parts, " or ")),
            Self::Not(part) => write!(out, "not {part}"),
            Self::Selection(name, part) => write!(out, "{}: {part}", Name(name)),
            Self::Field(name, expected) => write!(out, "{} {}", Name(name), Joined(expected, ", ")),
            Self::Keywords(expected) => write!(out, "any value {}", Joined(expected, ", ")),
        }
    }
}

impl Display for Expected {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        let cased = |case: &Case| if *case == Case::Sensitive { " (cased)" } else { "" };
        match self {
            Self::Text(pattern, case) => write!(out, "{pattern}{}", cased(case)),
            Self::Regex(pattern, RegexFlags { ignores_case, is_multiline, dot_matches_newline }) => {
                let flags = [(ignores_case, 'i'), (is_multiline, 'm'), (dot_matches_newline, 's')];
                let flags: String = flags.into_iter().filter(|(is_set, _)| **is_set).map(|(_, flag)| flag).collect();
                write!(out, "matches {}{flags}", Quoted(pattern))
            }
            Self::Network(network) => write!(out, "is in {}", Quoted(network)),
            Self::Number(comparison, number) => write!(out, "{} {number}", sign(*comparison)),
            Self::TimePart(part, comparison, number) => {
                write!(out, "has {} {} {number}", part.name(), sign(*comparison))
            }
            Self::Null => out.write_str("is null"),
            Self::Exists => out.write_str("exists"),
            Self::Field(name, placement, case) => {
                write!(out, "{} field {}{}", placement.verb(), Name(name), cased(case))
            }
        }
    }
}

/// Literal text is quoted, so it needs no escapes for `*`, `?` or a backslash.
impl Display for Wildcard {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        let (placement, parts) = match &self.0[..] {
            [] => return out.write_str("is ''"),
            [Part::AnyText, parts @ .., Part::AnyText] => (Placement::Anywhere, parts),
            [Part::AnyText, parts @ ..] if !parts.is_empty() => (Placement::End, parts),
            [parts @ .., Part::AnyText] if !parts.is_empty() => (Placement::Start, parts),
            parts => (Placement::Whole, parts),
        };
        write!(out, "{} ", placement.verb())?;
        parts.iter().try_for_each(|part| match part {
            Part::Text(text) => Quoted(text).fmt(out),
            Part::AnyText => out.write_char('*'),
            Part::AnyCharacter => out.write_char('?'),
        })
    }
}

impl Placement {
    fn verb(self) -> &'static str {
        match self {
            Self::Whole => "is",
            Self::Start => "starts with",
            Self::End => "ends with",
            Self::Anywhere => "contains",
        }
    }
}

impl TimePart {
    fn name(self) -> &'static str {
        match self {
            Self::Minute => "minute",
            Self::Hour => "hour",
            Self::Day => "day",
            Self::Week => "week",
            Self::Month => "month",
            Self::Year => "year",
        }
    }
}

fn sign(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Equal => "=",
        Comparison::NotEqual => "<>",
        Comparison::Less => "<",
        Comparison::AtMost => "<=",
        Comparison::Greater => ">",
        Comparison::AtLeast => ">=",
    }
}

struct Joined<'a, T>(&'a [T], &'static str);

impl<T: Display> Display for Joined<'_, T> {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        self.0.iter().enumerate().try_for_each(|(at, item)| write!(out, "{}{item}", if at > 0 { self.1 } else { "" }))
    }
}

struct Quoted<'a>(&'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        write!(out, "'{}'", self.0.replace('\'', "''"))
    }
}

struct Name<'a>(&'a str);

impl Display for Name<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        let is_word = self.0.chars().all(|it| it.is_ascii_alphanumeric() || "_.-@".contains(it));
        match is_word && !["", "not", "any", "true", "false"].contains(&self.0) {
            true => out.write_str(self.0),
            false => write!(out, "\"{}\"", self.0.replace('"', "\"\"")),
        }
    }
}
