//! How records name entities.

use super::Slots;
use crate::engine::input::Normalization;

/// An entity class whose keys are resolved from identifiers.
pub(crate) struct Class {
    pub name: String,
    pub fingerprint: String,
    /// In order of preference.
    pub kinds: Vec<(String, Normalization)>,
    /// Identifiers that name no one, each with its kind.
    pub ignored: Vec<(u8, String)>,
    pub max_cluster: usize,
    pub max_bytes: u64,
    /// The names of its alias sources.
    pub rules: Vec<String>,
}

/// How a record names what it is about.
#[derive(Clone, PartialEq)]
pub(crate) enum Subject {
    Key(Slots),
    /// By its Kafka key.
    Message,
    Identifiers(Identifiers),
}

#[derive(Clone, PartialEq)]
pub(crate) struct Identifiers {
    /// A position in the plan's classes.
    pub class: usize,
    /// In the order of their kinds.
    pub fields: Vec<(u8, Slots)>,
    /// Whether a record that cannot be resolved is set aside.
    pub quarantines: bool,
}
