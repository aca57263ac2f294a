//! The atoms of which one must be true of a field for a pattern to match it.

use ipnet::IpNet;
use regex_syntax::hir::literal::Extractor;
use regex_syntax::hir::{Hir, HirKind};

use crate::condition::like::{Pattern, folded};
use crate::condition::{Case, Placement};
use crate::number::Number;

/// Shorter text is found so often that running the regular expression costs less.
const SHORTEST_REGEX_LITERAL: usize = 3;
/// Literals are sought at so many places of a regular expression, and each over so many of its parts.
const REGEX_PARTS: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Atom {
    /// It is this text, in this case.
    Equal(Box<str>),
    /// With its case folded, it has this text there.
    Folded(Placement, Box<str>),
    Number(Number),
    AtLeast(Number),
    AtMost(Number),
    InNetwork(IpNet),
    /// It is neither null nor an IP address.
    NotAddress,
    /// It is neither null nor a number.
    NotNumber,
    /// It has no single text.
    Null,
    /// The same, in a record that has lists.
    NullAmongLists,
}

impl Atom {
    /// Also tells whether the pattern matches whenever the atom is true.
    pub fn of_pattern(pattern: &Pattern) -> Option<(Self, bool)> {
        let (placement, text, is_all) = pattern.longest_literal()?;
        Some(match pattern.case {
            Case::Insensitive => (Self::Folded(placement, text.into()), is_all),
            Case::Sensitive if placement == Placement::Whole => (Self::Equal(text.into()), true),
            Case::Sensitive => (Self::Folded(placement, folded(&text).into()), false),
        })
    }

    /// They serve whatever its flags are, since they ignore case and are ASCII.
    pub fn of_regex(pattern: &str) -> Option<Vec<Self>> {
        let mut whole = &regex_syntax::parse(pattern).ok()?;
        while let HirKind::Capture(group) = whole.kind() {
            whole = &*group.sub;
        }
        let parts = if let HirKind::Concat(parts) = whole.kind() { &parts[..] } else { std::slice::from_ref(whole) };
        let literals_from = |start: usize| {
            let rest = Hir::concat(parts[start..].iter().take(REGEX_PARTS).cloned().collect());
            let prefixes = Extractor::new().extract(&rest);
            let ascii = |bytes: &[u8]| -> String {
                bytes
                    .iter()
                    .take_while(|byte| byte.is_ascii())
                    .map(|byte| char::from(byte.to_ascii_lowercase()))
                    .collect()
            };
            let mut texts: Vec<_> = prefixes.literals()?.iter().map(|literal| ascii(literal.as_bytes())).collect();
            texts.sort_unstable();
            texts.dedup();
            Some((texts.iter().map(String::len).min()?, texts))
        };
        let choices = (0..parts.len().min(REGEX_PARTS)).filter_map(literals_from);
        let (shortest, texts) = choices.max_by_key(|(shortest, texts)| (*shortest, usize::MAX - texts.len()))?;
        let atoms = texts.into_iter().map(|text| Self::Folded(Placement::Anywhere, text.into()));
        (shortest >= SHORTEST_REGEX_LITERAL).then(|| atoms.collect())
    }

    /// What is true of a field if this is true of `lower` of it. Beyond ASCII, that differs from folding.
    pub fn before_lower(self) -> Option<Self> {
        match self {
            Self::Equal(text) if text.is_ascii() => Some(Self::Folded(Placement::Whole, text)),
            Self::Folded(_, ref text) if text.is_ascii() => Some(self),
            _ => None,
        }
    }

    /// Whether it takes a search through the field's text, and not just a lookup.
    pub fn is_substring(&self) -> bool {
        matches!(self, Self::Folded(placement, _) if *placement != Placement::Whole)
    }

    /// A guess at how often it fires, beside other atoms.
    pub fn likelihood(&self) -> u64 {
        match self {
            Self::NotNumber | Self::NotAddress | Self::Null | Self::NullAmongLists => 0,
            Self::AtLeast(_) | Self::AtMost(_) => 4096,
            Self::Folded(_, text) if self.is_substring() && text.len() < 3 => 256,
            Self::Folded(_, text) if self.is_substring() && text.len() < 6 => 8,
            _ => 1,
        }
    }
}
