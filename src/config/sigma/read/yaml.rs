//! A YAML document as a tree, in which numbers keep their spelling.
//!
//! Sigma compares values as text. So `0x10`, `1.10` and a hash such as `123e456` must not become 16, 1.1 and infinity.

use std::collections::HashSet;
use std::fmt;

use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::config::sigma::report::{Fault, Reason};

const MERGE_KEY: &str = "<<";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Yaml {
    Null,
    Boolean(bool),
    Number(String),
    Text(String),
    List(Vec<Yaml>),
    Map(Vec<(String, Yaml)>),
}

/// The text of one document of a file.
#[derive(Default)]
pub(super) struct Piece<'a> {
    pub text: &'a str,
    /// How many bytes and lines of the file come before it.
    pub offset: usize,
    pub lines_before: usize,
}

/// Cuts a file at each `---`, so that a mistake in one document does not hide those after it.
pub(super) fn pieces(file: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut offset) = (vec![Piece::default()], 0);
    for (lines_before, line) in file.split_inclusive('\n').enumerate() {
        if line.strip_prefix("---").is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace)) {
            pieces.push(Piece { text: "", offset, lines_before });
        }
        offset += line.len();
        pieces.last_mut().into_iter().for_each(|piece| piece.text = &file[piece.offset..offset]);
    }
    // A directive stands before the `---` of its document.
    pieces.retain(|piece| piece.text.lines().any(|line| !line.trim().is_empty() && !line.starts_with(['%', '#'])));
    pieces
}

impl Piece<'_> {
    pub fn parse(&self) -> Result<Yaml, Fault> {
        let read = |shape| Reader { shape }.deserialize(yaml_serde::Deserializer::from_str(self.text));
        let first = read(None).map_err(|error| self.fault(&error))?;
        let mut tree = if first.has_number() { read(Some(&first)).map_err(|error| self.fault(&error))? } else { first };
        tree.settle_keys()?;
        Ok(tree)
    }

    fn fault(&self, error: &yaml_serde::Error) -> Fault {
        let message = error.to_string();
        let Some(line) = error.location().map(|at| at.line()) else { return Reason::Invalid.because(message) };
        let written = self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        let help = if written.chars().take_while(|c| c.is_whitespace()).any(|c| c == '\t') {
            "YAML is indented with spaces, and this line has a tab"
        } else {
            "check its indentation, and put text with * ! % @ : or \\ in single quotes"
        };
        // The parser counts lines from the start of the document.
        let message = message.split(" at line ").next().unwrap_or_default();
        Reason::Invalid.because(format!("line {} is not YAML ({message}); {help}", self.lines_before + line))
    }
}

impl Yaml {
    /// The value of a key, unless it is null.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|(name, value)| name == key && *value != Self::Null).map(|(_, value)| value)
    }

    pub fn entries(&self) -> &[(String, Self)] {
        if let Self::Map(entries) = self { entries } else { &[] }
    }

    /// The items of a list, or else the value itself.
    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { std::slice::from_ref(self) }
    }

    /// A single value as it is written.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::Number(text) => Some(text),
            Self::Boolean(truth) => Some(if *truth { "true" } else { "false" }),
            _ => None,
        }
    }

    /// Sigma's own tools read YAML 1.1, which has more words for these.
    pub fn truth(&self) -> Option<bool> {
        match self.text()?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        }
    }

    pub fn text_of(&self, key: &str) -> Option<String> {
        self.get(key)?.text().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
    }

    /// The texts of a key that takes one or a list of them.
    pub fn texts_of(&self, key: &str) -> Vec<String> {
        let texts = self.get(key).into_iter().flat_map(Self::items).filter_map(Self::text);
        texts.filter(|text| !text.is_empty()).map(str::to_owned).collect()
    }

    /// This value with `upper` over it. Maps are merged, and any other value is replaced.
    pub fn overlaid(self, upper: Self) -> Self {
        match (self, upper) {
            (Self::Map(mut entries), Self::Map(upper)) => {
                for (key, value) in upper {
                    match entries.iter_mut().find(|(name, _)| *name == key) {
                        Some((_, old)) => *old = std::mem::replace(old, Self::Null).overlaid(value),
                        None => entries.push((key, value)),
                    }
                }
                Self::Map(entries)
            }
            (_, upper) => upper,
        }
    }

    fn has_number(&self) -> bool {
        match self {
            Self::List(items) => items.iter().any(Self::has_number),
            Self::Map(entries) => entries.iter().any(|(_, value)| value.has_number()),
            other => matches!(other, Self::Number(_)),
        }
    }

    /// Follows merge keys, and refuses a key that is given twice, as it is unknown which of the two is meant.
    fn settle_keys(&mut self) -> Result<(), Fault> {
        let entries = match self {
            Self::List(items) => return items.iter_mut().try_for_each(Self::settle_keys),
            Self::Map(entries) => entries,
            _ => return Ok(()),
        };
        entries.iter_mut().try_for_each(|(_, value)| value.settle_keys())?;
        let merged: Vec<_> = entries.extract_if(.., |(key, _)| key == MERGE_KEY).collect();
        let mut seen = HashSet::new();
        if let Some((key, _)) = entries.iter().find(|(key, _)| !seen.insert(key.clone())) {
            return Err(Reason::Invalid.because(format!("the key `{key}` stands twice in one map; give it a list")));
        }
        let inherited = merged.iter().flat_map(|(_, maps)| maps.items()).flat_map(Self::entries);
        entries.extend(inherited.filter(|(key, _)| seen.insert(key.clone())).cloned());
        Ok(())
    }
}

/// The parser gives a value's spelling only when it is asked for text. So a first reading finds the `shape`, and a
/// second one asks for text wherever that has a number.
#[derive(Clone, Copy)]
struct Reader<'a> {
    shape: Option<&'a Yaml>,
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Yaml;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Yaml, D::Error> {
        match self.shape {
            Some(Yaml::Number(_)) => String::deserialize(from).map(Yaml::Number),
            _ => from.deserialize_any(self),
        }
    }
}

macro_rules! visit_numbers {
    ($($method:ident: $Type:ty),+) => {$(
        fn $method<E: Error>(self, _: $Type) -> Result<Yaml, E> {
            Ok(Yaml::Number(String::new()))
        }
    )+};
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Yaml;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a value without a tag")
    }

    visit_numbers!(visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_unit<E: Error>(self) -> Result<Yaml, E> {
        Ok(Yaml::Null)
    }

    fn visit_none<E: Error>(self) -> Result<Yaml, E> {
        Ok(Yaml::Null)
    }

    fn visit_bool<E: Error>(self, truth: bool) -> Result<Yaml, E> {
        Ok(Yaml::Boolean(truth))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Yaml, E> {
        Ok(Yaml::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Yaml, A::Error> {
        let (mut shapes, mut items) = (self.shape.into_iter().flat_map(Yaml::items), Vec::new());
        while let Some(item) = list.next_element_seed(Reader { shape: shapes.next() })? {
            items.push(item);
        }
        Ok(Yaml::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Yaml, A::Error> {
        let (mut shapes, mut entries) = (self.shape.into_iter().flat_map(Yaml::entries), Vec::new());
        while let Some(key) = map.next_key::<String>()? {
            entries.push((key, map.next_value_seed(Reader { shape: shapes.next().map(|(_, shape)| shape) })?));
        }
        Ok(Yaml::Map(entries))
    }
}
