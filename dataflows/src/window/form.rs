//! A pipeline's `window` key. Its parsing, its messages and its JSON Schema all follow from the registered forms.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeSeed, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::calendar::Period;
use super::{FORMS, Windows};
use crate::event::{Duration, from_text};

/// How one kind of window is written, as a table.
pub(super) struct WindowForm {
    /// What it means, for the manual and the schema.
    pub description: &'static str,
    pub keys: &'static [(&'static str, KeyType)],
    /// The keys that the schema requires.
    pub required: &'static [&'static str],
    /// At least one. Messages show the first.
    pub examples: &'static [&'static [(&'static str, &'static str)]],
    /// Returns `None` if the keys are not of this form, and a message if they are but their values do not fit.
    pub parse: fn(&WindowKeys) -> Option<Result<Windows, String>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum KeyType {
    /// A duration above zero.
    Length,
    /// The same, or a calendar week or month.
    LengthOrPeriod,
    /// A duration that may be zero.
    Offset,
    Text,
}

pub(super) enum KeySetting {
    Duration(Duration),
    Period(Period),
    Text(String),
}

/// The keys that a pipeline gives for one window. Each value has its key's type, and is within its limits.
pub(super) struct WindowKeys(Vec<(&'static str, KeyType, KeySetting)>);

impl WindowKeys {
    /// Itself, if it has no keys but those of `form`.
    pub fn only(&self, form: &WindowForm) -> Option<&Self> {
        self.0.iter().all(|(name, ..)| form.keys.iter().any(|(known, _)| known == name)).then_some(self)
    }

    pub fn get(&self, name: &str) -> Option<&KeySetting> {
        self.0.iter().find(|(given, ..)| *given == name).map(|(.., value)| value)
    }

    pub fn duration(&self, name: &str) -> Option<Duration> {
        if let KeySetting::Duration(duration) = self.get(name)? { Some(*duration) } else { None }
    }

    fn parse(&self) -> Result<Windows, String> {
        let lengths = || self.0.iter().filter_map(|(name, key_type, _)| Some((self.duration(name)?, *key_type)));
        if lengths().any(|(length, key_type)| length == Duration::ZERO && key_type != KeyType::Offset) {
            return Err("a window cannot be of zero length; write at least \"1us\"".into());
        }
        if lengths().any(|(length, _)| length > Duration::MAX_WINDOW) {
            return Err(format!("the window is too long; write at most \"{}\", or \"global\"", Duration::MAX_WINDOW));
        }
        let parsed = FORMS.iter().find_map(|form| (form.parse)(self));
        parsed.unwrap_or_else(|| Err(format!("these keys do not make one window; write {}", examples())))
    }
}

fn all_keys() -> impl Iterator<Item = (&'static str, KeyType)> {
    FORMS.iter().flat_map(|form| form.keys).copied()
}

fn examples() -> String {
    let table = |form: &WindowForm| {
        let pairs: Vec<_> = form.examples[0].iter().map(|(key, value)| format!("{key} = {value:?}")).collect();
        format!("{{ {} }}", pairs.join(", "))
    };
    format!("{} or \"global\"", FORMS.iter().map(table).collect::<Vec<_>>().join(", "))
}

/// Reads a key's name. It is a seed so that an error is raised inside the deserializer, which knows the line.
struct KeyName;

impl<'de> DeserializeSeed<'de> for KeyName {
    type Value = (&'static str, KeyType);

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| all_keys().map(|(name, _)| name).collect());
        let given = String::deserialize(deserializer)?;
        all_keys().find(|(name, _)| *name == given).ok_or_else(|| D::Error::unknown_field(&given, &NAMES))
    }
}

impl<'de> DeserializeSeed<'de> for KeyType {
    type Value = KeySetting;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<KeySetting, D::Error> {
        match self {
            Self::Length | Self::Offset => Duration::deserialize(deserializer).map(KeySetting::Duration),
            Self::Text => String::deserialize(deserializer).map(KeySetting::Text),
            Self::LengthOrPeriod => from_text(deserializer, |text| match Period::parse(text) {
                Some(period) => period.map(KeySetting::Period),
                None => text.parse().map(KeySetting::Duration),
            }),
        }
    }
}

impl<'de> Deserialize<'de> for Windows {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Forms;
        impl<'de> Visitor<'de> for Forms {
            type Value = Windows;
            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str(&examples())
            }
            fn visit_str<E: Error>(self, text: &str) -> Result<Windows, E> {
                match text {
                    "global" => Ok(Windows::Global),
                    _ => Err(E::custom(format!("{text:?} is not a window; write {}", examples()))),
                }
            }
            fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Windows, A::Error> {
                let mut keys = Vec::new();
                while let Some((name, key_type)) = table.next_key_seed(KeyName)? {
                    keys.push((name, key_type, table.next_value_seed(key_type)?));
                }
                WindowKeys(keys).parse().map_err(A::Error::custom)
            }
        }
        deserializer.deserialize_any(Forms)
    }
}

impl WindowForm {
    pub fn examples_as_json(&self) -> serde_json::Value {
        self.examples.iter().map(|keys| serde_json::Value::from_iter(keys.iter().copied())).collect()
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        let mut value = |key_type| match key_type {
            KeyType::Length | KeyType::Offset => generator.subschema_for::<Duration>(),
            KeyType::LengthOrPeriod => {
                json_schema!({ "type": "string", "pattern": "^([0-9]+(us|ms|s|m|h|d)|1w|1mo)$" })
            }
            KeyType::Text => json_schema!({ "type": "string" }),
        };
        let properties: serde_json::Value = self.keys.iter().map(|(name, it)| (*name, value(*it))).collect();
        json_schema!({
            "description": self.description, "examples": self.examples_as_json(), "type": "object",
            "properties": properties, "required": self.required, "minProperties": 1, "additionalProperties": false,
        })
    }
}

impl JsonSchema for Windows {
    fn schema_name() -> Cow<'static, str> {
        "Window".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let description =
            "One window for all time. It closes when the input of a replay ends, and never in a live run.";
        let global = json_schema!({ "description": description, "examples": ["global"], "const": "global" });
        let forms: Vec<_> = FORMS.iter().map(|form| form.schema(generator)).chain([global]).collect();
        json_schema!({ "title": "Window", "anyOf": forms })
    }
}
