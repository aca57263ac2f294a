//! How records are written as JSON, and the types that keep text and order exactly as they were.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::{fmt, io};

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::ser::{CharEscape, CompactFormatter, Formatter};
use serde_json::value::RawValue;

/// A record of an output. Its serde form is its JSON, its schema and the way to read it back.
pub(crate) trait OutputRecord: Serialize {
    /// Whether it has the spelling of [`PlainFormatter`], and not serde_json's own.
    const IS_PLAIN: bool = false;

    /// Appends the record as JSON, without a line break.
    fn write_json(&self, out: &mut Vec<u8>) {
        // A vector takes any write, and every map in a record has text for keys.
        if Self::IS_PLAIN { write_plain(&self, out) } else { _ = serde_json::to_writer(out, self) }
    }

    fn to_json(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.write_json(&mut out);
        out
    }
}

/// The spelling of correlations and of `dlq` records: `1` where serde_json writes `1.0`, no exponents, and `\u0008`
/// where it writes `\b`. Both mean the same, but the bytes of each output stay the same from release to release.
struct PlainFormatter;

impl Formatter for PlainFormatter {
    fn write_f64<W: io::Write + ?Sized>(&mut self, out: &mut W, number: f64) -> io::Result<()> {
        write!(out, "{number}")
    }

    fn write_char_escape<W: io::Write + ?Sized>(&mut self, out: &mut W, escape: CharEscape) -> io::Result<()> {
        let escape = match escape {
            CharEscape::Backspace => CharEscape::AsciiControl(0x08),
            CharEscape::FormFeed => CharEscape::AsciiControl(0x0c),
            other => other,
        };
        CompactFormatter.write_char_escape(out, escape)
    }
}

/// Appends `value` in the spelling of [`PlainFormatter`].
pub(super) fn write_plain(value: &impl Serialize, out: &mut Vec<u8>) {
    let _ = value.serialize(&mut serde_json::Serializer::with_formatter(out, PlainFormatter));
}

/// A part of a correlation as JSON, spelled as it is in the correlation's own record.
pub(crate) fn plain_json(value: &impl Serialize) -> String {
    let mut out = Vec::new();
    write_plain(value, &mut out);
    String::from_utf8(out).unwrap_or_default()
}

/// For `#[serde(with)]`: stores a value as a string that holds its JSON.
pub(crate) mod json_in_string {
    use super::*;

    pub fn serialize<S: Serializer>(value: &impl Serialize, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&plain_json(value))
    }

    pub fn deserialize<'de, T: DeserializeOwned, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        serde_json::from_str(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

/// For a field that can be absent or null: reads null as `Some(None)`.
pub(super) fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// The name that a variant without fields has in a record.
pub(crate) fn name_of(variant: impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|name| Some(name.as_str()?.to_owned())).unwrap_or_default()
}

/// Any JSON value, as its producer wrote it.
// It stays text because parsing would round long numbers, and fail on some that producers write.
#[derive(Clone, Debug, Default, PartialEq, JsonSchema)]
#[schemars(inline, bound = "")]
pub(crate) struct Verbatim<T = String>(#[schemars(with = "serde_json::Value")] pub T);

impl<T: AsRef<str>> Serialize for Verbatim<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(self.0.as_ref()).map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de, T: From<Box<str>>> Deserialize<'de> for Verbatim<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer).map(|json| Self(Box::<str>::from(json).into()))
    }
}

// A JSON object whose keys keep the order that they have in the pipeline file. As a doc comment, this would appear in
// the schemas.
#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(inline, bound = "T: JsonSchema")]
pub(crate) struct OrderedMap<T>(#[schemars(with = "BTreeMap<String, T>")] Vec<(String, T)>);

impl<T> OrderedMap<T> {
    pub fn get(&self, name: &str) -> Option<&T> {
        self.iter().find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value))
    }
}

impl<K: Into<String>, T> FromIterator<(K, T)> for OrderedMap<T> {
    fn from_iter<I: IntoIterator<Item = (K, T)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }
}

impl<T: Serialize> Serialize for OrderedMap<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OrderedMap<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<T> {
            type Value = OrderedMap<T>;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry::<String, T>().transpose()).collect()
            }
        }
        deserializer.deserialize_map(Entries(PhantomData))
    }
}

// The pieces of the two records that are written by hand for speed: correlations and canonical events.

pub(super) fn write_number(number: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Appends a comma, a `name` that needs no escapes, and the value that `write` appends.
pub(super) fn write_field(name: &str, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    [",\"", name, "\":"].iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
    write(out);
}
