//! Kafka Connect's decimals: the digits as a big-endian signed integer in base64, and a scale that places the point.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use num_bigint::{BigInt, Sign};
use serde_json::Value;

use crate::format::DecodeError;
use crate::row::Row;

/// A limit, because writing an integer's digits takes time that is quadratic in its length.
const MAX_BYTES: usize = 1024;
const MAX_SCALE: u64 = 2000;
const BAD_DECIMAL: DecodeError = DecodeError::Invalid(
    "a decimal is too large or not the base64 that its schema says; set decimal.handling.mode to string",
);

#[derive(Clone, Copy, Debug)]
pub(super) enum DecimalEncoding {
    /// The schema gives the scale. `None` if that is not a number.
    Fixed(Option<i64>),
    /// Each value is `{scale, value}`.
    Variable,
}

impl DecimalEncoding {
    /// The encoding of a schema's column, if that is a decimal.
    pub(super) fn of(column: &Value) -> Option<Self> {
        match column["name"].as_str()? {
            "org.apache.kafka.connect.data.Decimal" => {
                let scale = &column["parameters"]["scale"];
                Some(Self::Fixed(scale.as_str().map_or(scale.as_i64(), |scale| scale.parse().ok())))
            }
            "io.debezium.data.VariableScaleDecimal" => Some(Self::Variable),
            _ => None,
        }
    }

    pub(super) fn read_value(self, value: &Value) -> Option<String> {
        match self {
            Self::Fixed(scale) => number(value.as_str()?, scale?),
            Self::Variable => number(value["value"].as_str()?, value["scale"].as_i64()?),
        }
    }

    /// The slot's value as a JSON number. `None` if it is null, or a number already.
    pub(super) fn read(self, record: &Row<'_>, slot: usize) -> Result<Option<String>, DecodeError> {
        let number = match (self, record.string(slot), record.nested(slot)) {
            (Self::Fixed(scale), Some(digits), _) => scale.and_then(|scale| number(digits, scale)),
            (Self::Variable, _, Some(object)) => self.read_value(&serde_json::from_str(object).unwrap_or(Value::Null)),
            _ => return Ok(None),
        };
        number.map(Some).ok_or(BAD_DECIMAL)
    }
}

fn number(base64: &str, scale: i64) -> Option<String> {
    let bytes = BASE64_STANDARD.decode(base64).ok().filter(|bytes| (1..=MAX_BYTES).contains(&bytes.len()))?;
    let places = Some(scale.unsigned_abs()).filter(|&places| places <= MAX_SCALE)? as usize;
    let integer = BigInt::from_signed_bytes_be(&bytes);
    let mut digits = integer.magnitude().to_string();
    if scale > 0 {
        digits = format!("{digits:0>width$}", width = places + 1);
        digits.insert(digits.len() - places, '.');
    } else if integer.sign() != Sign::NoSign {
        digits += &"0".repeat(places);
    }
    Some(if integer.sign() == Sign::Minus { format!("-{digits}") } else { digits })
}
