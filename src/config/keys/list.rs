//! The values of the entries of `[lists]`.

use schemars::JsonSchema;

use super::declare::keys;

keys! {
    /// A list whose values are in a file. All of them are text.
    LIST_FILE: ListFile {
        /// The file or glob, relative to the file that declares the list. It has one value on each line, unless there
        /// is a `column`.
        path: Required<String> { change: Free },
        /// For a file of CSV or JSON records, the field that holds the values.
        column: Optional<String> { change: Free, example: "user" },
        /// The encoding of the file, if it has no byte-order mark.
        encoding: Defaulted<String> = "utf-8" { change: Free },
    }
}

/// It is only there for its schema.
pub(crate) enum List {}

impl JsonSchema for List {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "List".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let values = schemars::json_schema!({ "type": "array", "items": { "type": ["string", "number"] } });
        schemars::json_schema!({ "anyOf": [values, generator.subschema_for::<ListFile>()] })
    }
}
