//! The Kafka key of a change: the row's primary key, as an object with or without the wrapper, or as one value.

use serde_json::Value;

use super::decimal::DecimalEncoding;
use super::schema::fields;

/// The columns of a change's Kafka key, in its order, each as the text that it has in a row.
#[derive(Debug)]
pub struct RecordKey(Vec<(Option<String>, String)>);

impl RecordKey {
    /// `None` if the key is not text, is null or has a null column.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let text = str::from_utf8(bytes).ok().filter(|text| !text.is_empty())?;
        let Ok(key) = serde_json::from_str::<Value>(text) else { return Some(Self(vec![(None, text.to_owned())])) };
        let is_wrapped = key.as_object().is_some_and(|it| it.len() == 2 && it.contains_key("schema"));
        let (schema, payload) =
            key.get("payload").filter(|_| is_wrapped).map_or((&Value::Null, &key), |it| (&key["schema"], it));
        let Some(columns) = payload.as_object() else {
            let bare = if key.is_number() { plain(text.trim().to_owned()) } else { written(payload, schema)? };
            return Some(Self(vec![(None, bare)]));
        };
        let column = |(name, value): (&String, &Value)| {
            let described = fields(schema).find(|field| field["field"] == **name);
            Some((Some(name.clone()), written(value, described.unwrap_or(&Value::Null))?))
        };
        columns.iter().map(column).collect::<Option<Vec<_>>>().filter(|columns| !columns.is_empty()).map(Self)
    }

    /// The values of all its columns.
    pub fn values(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(|(_, value)| value.as_str())
    }

    /// The values of these columns, if they are all that it has.
    pub fn named<'a>(&self, names: impl Iterator<Item = &'a str>) -> Option<Vec<&str>> {
        let value = |name: &str| {
            let name = name.strip_prefix("row.").unwrap_or(name);
            self.0.iter().find(|(own, _)| own.as_deref() == Some(name)).map(|(_, value)| value.as_str())
        };
        names.map(value).collect::<Option<Vec<_>>>().filter(|values| values.len() == self.0.len())
    }

    /// Whether it is one value that has no column's name.
    pub fn is_bare(&self) -> bool {
        matches!(self.0[..], [(None, _)])
    }
}

/// The text that the value would have in a row. `column` is its schema.
fn written(value: &Value, column: &Value) -> Option<String> {
    DecimalEncoding::of(column).and_then(|encoding| encoding.read_value(value)).map(plain).or_else(|| match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        other => Some(plain(other.to_string())),
    })
}

/// A number in the form that [`Row::key`](crate::Row::key) gives it.
fn plain(number: String) -> String {
    crate::json_text::whole_number(&number).unwrap_or(number)
}
