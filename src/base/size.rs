//! An amount of memory, as a pipeline writes it.

use std::str::FromStr;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

const UNITS: [(&str, u64); 9] = [
    ("B", 1),
    ("KiB", 1 << 10),
    ("MiB", 1 << 20),
    ("GiB", 1 << 30),
    ("TiB", 1 << 40),
    ("KB", 1_000),
    ("MB", 1_000_000),
    ("GB", 1_000_000_000),
    ("TB", 1_000_000_000_000),
];

/// A number of bytes above zero, written as a whole number and a unit, such as `256MiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, schemars::JsonSchema)]
#[schemars(with = "String", title = "Size", extend("pattern" = "^[0-9]+(B|[KMGT]i?B)$"))]
pub(crate) struct Size(pub u64);

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let scale = UNITS.iter().find(|(name, _)| *name == unit);
        let bytes = scale.and_then(|(_, scale)| digits.parse::<u64>().ok()?.checked_mul(*scale));
        bytes.filter(|bytes| *bytes > 0).map(Self).ok_or_else(|| {
            format!(
                "{text:?} is not a size; write a whole number above zero and one of B, KiB, MiB, GiB, TiB, such as \
                 \"256MiB\""
            )
        })
    }
}
