//! Lets serde read a [`Node`], with errors that keep their kind and their key.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Expected, Unexpected, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use super::node::{Node, Value};
use super::problems::split_help;
use crate::base::suggest;

pub(crate) type KeyNames = &'static [&'static str];

#[derive(Debug, thiserror::Error)]
#[error("{kind:?}")]
pub(crate) struct Error {
    pub kind: ErrorKind,
    /// The full key of the innermost node that the error passed through.
    pub key: Option<String>,
}

#[derive(Debug)]
pub(crate) enum ErrorKind {
    /// The node's key is none of these.
    UnknownKey(KeyNames),
    /// The node, a table, lacks this key.
    MissingKey(&'static str),
    /// The help may be empty.
    Invalid {
        message: String,
        help: String,
    },
    AlreadyReported,
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self { kind, key: None }
    }
}

impl Error {
    fn invalid(message: impl Into<String>, help: impl Into<String>) -> Self {
        ErrorKind::Invalid { message: message.into(), help: help.into() }.into()
    }

    fn within(mut self, node: &Node) -> Self {
        self.key.get_or_insert_with(|| node.at.key.clone());
        self
    }
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(text: T) -> Self {
        let text = text.to_string();
        let (message, help) = split_help(&text);
        Self::invalid(message, help)
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let expected = expected.to_string();
        let expected = in_toml_terms(&expected);
        let (found, help) = match found {
            Unexpected::Str(text) if expected.contains("number") && text.parse::<f64>().is_ok() => {
                (format!("the text {text:?}"), "remove the quotes".to_owned())
            }
            Unexpected::Str(text) if expected == "a list" => {
                (format!("the text {text:?}"), format!("write [{text:?}]"))
            }
            Unexpected::Str(text) => (format!("the text {text:?}"), String::new()),
            Unexpected::Signed(number) => (number.to_string(), String::new()),
            Unexpected::Float(number) => (format!("{number:?}"), String::new()),
            Unexpected::Bool(truth) => (truth.to_string(), String::new()),
            Unexpected::Seq => ("a list".to_owned(), String::new()),
            Unexpected::Map => ("a table".to_owned(), String::new()),
            other => (other.to_string(), String::new()),
        };
        match expected.split_once(", such as ") {
            Some((expected, example)) => {
                Self::invalid(format!("expected {expected}, found {found}"), format!("write it like {example}"))
            }
            None => Self::invalid(format!("expected {expected}, found {found}"), help),
        }
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(found: &str, choices: KeyNames) -> Self {
        Self::invalid(format!("unknown value `{found}`"), suggest::choose(found, "values", choices))
    }

    fn unknown_field(_: &str, known: KeyNames) -> Self {
        ErrorKind::UnknownKey(known).into()
    }

    fn missing_field(name: &'static str) -> Self {
        ErrorKind::MissingKey(name).into()
    }
}

/// Serde's own types describe themselves in the terms of Rust.
fn in_toml_terms(expected: &str) -> &str {
    match expected {
        "u8" => "a whole number from 0 to 255",
        "u16" => "a whole number from 0 to 65535",
        "u32" => "a whole number from 0 to 4294967295",
        "u64" | "usize" => "a whole number, 0 or more",
        "i32" => "a whole number that fits in 32 bits",
        "i64" | "isize" => "a whole number",
        "f32" | "f64" => "a number",
        "a boolean" => "true or false",
        "a string" | "path string" => "text in quotes",
        "a sequence" => "a list",
        "a map" => "a table",
        _ if expected.starts_with("a nonzero u") => "a whole number, 1 or more",
        _ if expected.starts_with("struct ") => "a table",
        _ => expected,
    }
}

impl<'de> Deserializer<'de> for &Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.value {
            Value::Text(text) => visitor.visit_str(text),
            Value::Integer(integer) => visitor.visit_i64(*integer),
            Value::Float(float) => visitor.visit_f64(*float),
            Value::Boolean(truth) => visitor.visit_bool(*truth),
            Value::List(items) => visitor.visit_seq(Children(items)),
            Value::Table(entries) => visitor.visit_map(Children(entries)),
            Value::Detection(detection) => visitor.visit_string(detection.to_string()),
            Value::Broken => Err(ErrorKind::AlreadyReported.into()),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    /// Unknown keys are errors, whether or not the struct denies them.
    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, keys: KeyNames, visitor: V) -> Result<V::Value, Error> {
        match &self.value {
            Value::List(_) => Err(de::Error::invalid_type(Unexpected::Seq, &visitor)),
            _ => match self.children().iter().find(|entry| !keys.contains(&entry.name.as_str())) {
                Some(entry) => Err(Error::from(ErrorKind::UnknownKey(keys)).within(entry)),
                None => self.deserialize_any(visitor),
            },
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, choices: KeyNames, visitor: V) -> Result<V::Value, Error> {
        match &self.value {
            Value::Text(text) => visitor.visit_enum(StrDeserializer::new(text)),
            Value::Table(one) if one.len() == 1 => visitor.visit_enum(MapAccessDeserializer::new(Children(one))),
            Value::Broken => Err(ErrorKind::AlreadyReported.into()),
            _ => Err(Error::invalid("expected one value in quotes", suggest::choose("", "values", choices))),
        }
    }

    /// An empty table is what a module with no settings is given.
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.value {
            Value::Table(entries) if entries.is_empty() => visitor.visit_unit(),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(ErrorKind::UnknownKey(&[]).into())
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf seq tuple tuple_struct map
        identifier
    }
}

/// The items or entries that are still to be read.
struct Children<'a>(&'a [Node]);

impl<'de> de::SeqAccess<'de> for Children<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.0.split_off_first().map(|node| seed.deserialize(node).map_err(|error| error.within(node))).transpose()
    }
}

impl<'de> de::MapAccess<'de> for Children<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let Some(node) = self.0.first() else { return Ok(None) };
        seed.deserialize(StrDeserializer::<Error>::new(&node.name)).map(Some).map_err(|error| error.within(node))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        de::SeqAccess::next_element_seed(self, seed)?.ok_or_else(|| de::Error::custom("a value is missing"))
    }
}

/// The keys that a struct takes, found by starting to deserialize it. A map does not say which keys it takes, nor does
/// a struct with a flattened field.
pub(crate) fn keys_of<T: DeserializeOwned>() -> Option<KeyNames> {
    struct Probe;
    impl<'de> Deserializer<'de> for Probe {
        type Error = Error;
        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
            Err(ErrorKind::AlreadyReported.into())
        }
        fn deserialize_struct<V: Visitor<'de>>(self, _: &str, keys: KeyNames, _: V) -> Result<V::Value, Error> {
            Err(ErrorKind::UnknownKey(keys).into())
        }
        fn deserialize_unit<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
            Err(ErrorKind::UnknownKey(&[]).into())
        }
        fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
            self.deserialize_unit(visitor)
        }
        forward_to_deserialize_any! {
            bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option newtype_struct
            seq tuple tuple_struct map enum identifier ignored_any
        }
    }
    match T::deserialize(Probe).err()?.kind {
        ErrorKind::UnknownKey(keys) => Some(keys),
        _ => None,
    }
}
