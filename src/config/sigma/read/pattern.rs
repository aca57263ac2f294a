//! A Sigma string, with its wildcards, and the modifiers that turn it into other strings.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use corrflow_dataflows::condition::{Case, Expected, Placement, RegexFlags, Wildcard};
use rsigma_parser::{Modifier, SigmaString, SpecialChar, StringPart};

use crate::config::sigma::report::{Fault, Reason};

const DASHES: [char; 5] = ['-', '/', '–', '—', '―'];
/// Each dash makes five texts of one. Texts can be indexed, but with more dashes a regular expression costs less.
const MAX_LISTED_DASHES: usize = 3;
/// No regular expression can stand for encoded dashes.
const MAX_ENCODED_DASHES: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Character(char),
    /// What an encoding has made. If it is not encoded further, it stands for the character with its number.
    Byte(u8),
    AnyText,
    AnyCharacter,
    /// Any of the [`DASHES`].
    Dash,
}

#[derive(Clone)]
pub(crate) struct Pattern(Vec<Sign>);

impl Pattern {
    /// Reads `*`, `?` and their escapes.
    pub fn parse(text: &str) -> Self {
        let mut signs = Vec::with_capacity(text.len());
        for part in SigmaString::new(text).parts {
            match part {
                StringPart::Plain(text) => signs.extend(text.chars().map(Sign::Character)),
                StringPart::Special(SpecialChar::WildcardMulti) => signs.push(Sign::AnyText),
                StringPart::Special(SpecialChar::WildcardSingle) => signs.push(Sign::AnyCharacter),
            }
        }
        Self(signs)
    }

    /// The patterns that a modifier makes of this one, any of which may match.
    pub(super) fn transformed(self, modifier: Modifier) -> Result<Vec<Self>, Fault> {
        if modifier == Modifier::WindAsh {
            return Ok(vec![self.with_any_dash()]);
        } else if self.dashes() > MAX_ENCODED_DASHES {
            let detail = format!("a value has more than {MAX_ENCODED_DASHES} dashes to encode; split it, with `all`");
            return Err(Reason::Unsupported.because(detail));
        }
        let encode = |pattern: Self| match modifier {
            Modifier::Wide => Ok(vec![pattern.utf16(None, u16::to_le_bytes)]),
            Modifier::Utf16be => Ok(vec![pattern.utf16(None, u16::to_be_bytes)]),
            Modifier::Utf16 => Ok(vec![pattern.utf16(Some('\u{feff}'), u16::to_le_bytes)]),
            Modifier::Base64Offset => pattern.bytes().map(|bytes| (0..3).map(|it| base64_inside(&bytes, it)).collect()),
            _ => pattern.bytes().map(|bytes| vec![Self::parse(&BASE64_STANDARD.encode(bytes))]),
        };
        Ok(self.with_each_dash().into_iter().map(encode).collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// The tests, any of which may hold.
    pub fn expected(self, placement: Placement, case: Case) -> Vec<Expected> {
        if self.dashes() > MAX_LISTED_DASHES {
            let (ignores_case, dot_matches_newline) = (case == Case::Insensitive, true);
            let flags = RegexFlags { ignores_case, dot_matches_newline, is_multiline: false };
            return vec![Expected::Regex(self.regex(placement), flags)];
        }
        self.with_each_dash().iter().map(|it| Expected::Text(it.wildcard().placed(placement), case)).collect()
    }

    fn dashes(&self) -> usize {
        self.0.iter().filter(|sign| **sign == Sign::Dash).count()
    }

    /// As in pySigma, only a dash that starts a word is an option's: the first in `-no-profile`, and not the second.
    fn with_any_dash(mut self) -> Self {
        let is_word =
            |sign: Option<&Sign>| matches!(sign, Some(Sign::Character(c)) if c.is_alphanumeric() || *c == '_');
        for index in 0..self.0.len() {
            let is_dash = matches!(self.0[index], Sign::Character(c) if DASHES.contains(&c));
            if is_dash && !is_word(self.0[..index].last()) && is_word(self.0.get(index + 1)) {
                self.0[index] = Sign::Dash;
            }
        }
        self
    }

    fn with_each_dash(self) -> Vec<Self> {
        let Some(index) = self.0.iter().position(|sign| *sign == Sign::Dash) else { return vec![self] };
        let with = |dash: char| Self([&self.0[..index], &[Sign::Character(dash)], &self.0[index + 1..]].concat());
        DASHES.into_iter().flat_map(|dash| with(dash).with_each_dash()).collect()
    }

    fn utf16(self, mark: Option<char>, order: fn(u16) -> [u8; 2]) -> Self {
        let mut signs = Vec::new();
        for sign in mark.map(Sign::Character).into_iter().chain(self.0) {
            match sign {
                Sign::Character(c) => {
                    signs.extend(c.encode_utf16(&mut [0; 2]).iter().flat_map(|unit| order(*unit)).map(Sign::Byte));
                }
                Sign::AnyCharacter => signs.extend([sign; 2]),
                _ => signs.push(sign),
            }
        }
        Self(signs)
    }

    fn bytes(&self) -> Result<Vec<u8>, Fault> {
        let mut bytes = Vec::new();
        for sign in &self.0 {
            match sign {
                Sign::Character(c) => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
                Sign::Byte(byte) => bytes.push(*byte),
                _ => {
                    return Err(Reason::Invalid.because("a wildcard has no Base64; write \\* or \\? for the character"));
                }
            }
        }
        Ok(bytes)
    }

    fn wildcard(&self) -> Wildcard {
        self.0.iter().fold(Wildcard::default(), |wildcard, sign| match *sign {
            Sign::Character(c) => wildcard.text(c.encode_utf8(&mut [0; 4])),
            Sign::Byte(byte) => wildcard.text(char::from(byte).encode_utf8(&mut [0; 4])),
            Sign::AnyText => wildcard.any_text(),
            Sign::AnyCharacter | Sign::Dash => wildcard.any_character(),
        })
    }

    fn regex(&self, placement: Placement) -> String {
        let literal = |c: char| if c.is_ascii_punctuation() && !"<>".contains(c) { format!("\\{c}") } else { c.into() };
        let signs = self.0.iter().map(|sign| match *sign {
            Sign::Character(c) => literal(c),
            Sign::Byte(byte) => literal(byte.into()),
            Sign::AnyText => ".*".to_owned(),
            Sign::AnyCharacter => ".".to_owned(),
            Sign::Dash => format!("[{}]", String::from_iter(DASHES)),
        });
        let start = if matches!(placement, Placement::Whole | Placement::Start) { "^" } else { "" };
        let end = if matches!(placement, Placement::Whole | Placement::End) { "$" } else { "" };
        format!("{start}{}{end}", String::from_iter(signs))
    }
}

/// The characters of Base64 that these bytes alone decide, when they start `shift` bytes into a group of three.
fn base64_inside(bytes: &[u8], shift: usize) -> Pattern {
    let encoded = BASE64_STANDARD.encode([&[0; 2][..shift], bytes].concat());
    let (first_bit, end_bit) = (8 * shift, 8 * (shift + bytes.len()));
    Pattern::parse(encoded.get(first_bit.div_ceil(6)..end_bit / 6).unwrap_or_default())
}
