//! Kafka Connect's decimals: the digits as a big-endian signed integer in base64, and a scale that places the point.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use num_bigint::{BigInt, Sign};
use serde_json::Value;

use crate::Row;
use crate::malformed::Flaw;

/// Writing an integer's digits takes the square of its length.
const MAX_BYTES: usize = 1024;
const MAX_SCALE: u64 = 2000;
const MAX_SCHEMAS: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(super) enum Encoding {
    /// The schema gives the scale, if it is sound.
    Fixed(Option<i64>),
    /// Each value is `{scale, value}`.
    Variable,
}

/// The decimal columns of the schemas seen lately. Every record repeats its schema, which is longer than the rest.
#[derive(Debug, Default)]
pub(crate) struct Decimals(Vec<(String, HashMap<String, Encoding>)>);

impl Decimals {
    pub(super) fn of(&mut self, schema: &str) -> &HashMap<String, Encoding> {
        let index = self.0.iter().position(|(known, _)| known == schema).unwrap_or_else(|| {
            self.0.truncate(MAX_SCHEMAS - 1);
            self.0.insert(0, (schema.to_owned(), columns(schema)));
            0
        });
        &self.0[index].1
    }
}

fn columns(schema: &str) -> HashMap<String, Encoding> {
    fn fields(parent: &Value) -> impl Iterator<Item = &Value> {
        parent["fields"].as_array().into_iter().flatten()
    }
    let schema = serde_json::from_str(schema).unwrap_or(Value::Null);
    let rows = fields(&schema).filter(|part| part["field"] == "before" || part["field"] == "after");
    let decimal = |column: &Value| {
        let encoding = match column["name"].as_str()? {
            "org.apache.kafka.connect.data.Decimal" => {
                let scale = &column["parameters"]["scale"];
                Encoding::Fixed(scale.as_str().map_or(scale.as_i64(), |scale| scale.parse().ok()))
            }
            "io.debezium.data.VariableScaleDecimal" => Encoding::Variable,
            _ => return None,
        };
        Some((column["field"].as_str()?.to_owned(), encoding))
    };
    rows.flat_map(fields).filter_map(decimal).collect()
}

impl Encoding {
    /// The slot's value as a JSON number. `None` if it is null, or a number already.
    pub(super) fn read(self, record: &Row<'_>, slot: usize) -> Result<Option<String>, Flaw> {
        let number = match (self, record.string(slot), record.nested(slot)) {
            (Self::Fixed(scale), Some(digits), _) => scale.and_then(|scale| number(digits, scale)),
            (Self::Variable, _, Some(object)) => {
                let object = serde_json::from_str(object).unwrap_or(Value::Null);
                object["value"].as_str().zip(object["scale"].as_i64()).and_then(|(digits, scale)| number(digits, scale))
            }
            _ => return Ok(None),
        };
        number.map(Some).ok_or(Flaw::BadDecimal)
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
