//! How records name entities.

use serde::Deserialize;

use super::{RoleKey, Slots};

/// An entity class whose keys are resolved from identifiers.
pub(crate) struct Class {
    pub name: String,
    /// A hash of all that its stored links depend on.
    pub fingerprint: String,
    /// Its kinds of identifier, the best first.
    pub kinds: Vec<(String, Normalization)>,
    /// Identifiers that name no one, each with its kind.
    pub ignored: Vec<(u8, String)>,
    pub max_cluster: usize,
    pub max_bytes: u64,
    /// The names of its alias sources.
    pub rules: Vec<String>,
}

/// How the spellings of one identifier are made the same.
#[derive(Clone, Copy, Debug, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Normalization {
    Exact,
    Trim,
    Lower,
    Digits,
    Alphanumeric,
}

impl Normalization {
    pub fn apply(self, text: &str) -> String {
        match self {
            Self::Exact => text.to_owned(),
            Self::Trim => text.trim().to_owned(),
            Self::Lower => text.trim().to_lowercase(),
            Self::Digits => text.chars().filter(char::is_ascii_digit).collect(),
            Self::Alphanumeric => text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect(),
        }
    }
}

/// How a record names what it is about.
#[derive(Clone, PartialEq)]
pub(crate) enum Subject {
    Key(Slots),
    /// The record's Kafka key names it.
    Message,
    Identifiers(Identifiers),
    /// Every record is about the entity of this name.
    Fixed(&'static str),
    /// It depends on the role, so one record can be about several entities, in other roles for each.
    ByRole(Vec<RoleKey>),
}

#[derive(Clone, PartialEq)]
pub(crate) struct Identifiers {
    /// A position in the plan's classes.
    pub class: usize,
    /// Each kind of identifier that the record has, with its slots, in the order of the kinds.
    pub fields: Vec<(u8, Slots)>,
    /// Whether a record that cannot be resolved is set aside.
    pub quarantines: bool,
}
