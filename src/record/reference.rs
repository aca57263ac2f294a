//! Generates `docs/reference/outputs.md` from the outputs' schemas, and so from the doc comments of their types.

use std::collections::{BTreeSet, VecDeque};

use serde_json::{Map, Value};

use super::OUTPUT_SCHEMAS;
use crate::base::reference::{assert_current, items};

const INTRODUCTION: &str = r#"# Outputs

<!-- Generated from the types in src/record. `make docs` writes it again. -->

corrflow writes each result as one line of JSON:

    corrflow replay examples/payments/payments.toml --out results
    head -1 results/correlation.decline_then_call.jsonl

```text
{"id":"dde2…","version":1,"supersedes":null,"status":"confirmed","pipeline":"payments","scope":"decline_then_call","entity":"c-17",…"confidence":0.92,"counts":{"decline":2,"call":1},"values":{"total":1240},…
```

Each output is a file `NAME.jsonl` in the `--out` folder, or a Kafka topic. A file that would have no record may be
missing. Without `--out`, a replay writes only the correlations, to standard output: a table on a terminal, and JSON
lines in a pipe.

| Output | Name |
|---|---|
| Correlations | `correlation.SCOPE` |
| Insights and notices | `insight.DOMAIN` and `notice.DOMAIN`. The domain is the pipeline's name unless `[kafka]` gives one |
| What was set aside or given up | `dlq.ingest`, `dlq.resolution`, `dlq.late`, `dlq.shed` and, in Kafka, `dlq.output` |
| Decisions to drop data, and lost input | `audit`, which in Kafka is `audit.DOMAIN` |
| Canonical events | `canonical.DOMAIN.TYPE`, for each source that has `canonical` |
| Counts | The file `summary.json` |

`corrflow schema NAME` prints the JSON Schema of each record below. A field that is marked `?` may be absent, and later
releases may add fields. Times are in UTC, to the microsecond, as in `2026-03-02T10:04:00.1Z`.
"#;

#[derive(Default)]
struct Page {
    text: String,
    /// The named types that have a section, or wait for one. Outputs share them.
    known: BTreeSet<String>,
    waiting: VecDeque<String>,
    /// The rows of fields so far. A field that several records share is described only once.
    rows: BTreeSet<String>,
}

impl Page {
    fn add_output(&mut self, name: &str, schema: &Value) {
        self.text += &format!("\n## `{name}`\n");
        self.add_type(schema, schema);
        while let Some(name) = self.waiting.pop_front() {
            self.text += &format!("\n### {name}\n");
            self.add_type(&schema["$defs"][&name], schema);
        }
    }

    fn add_type(&mut self, schema: &Value, root: &Value) {
        if let Some(description) = schema["description"].as_str() {
            self.text += &format!("\n{description}\n");
        }
        if let Some(fields) = schema["properties"].as_object() {
            self.add_fields(fields, schema, root);
        }
        if schema["oneOf"].is_array() {
            self.text += "\n| Value | Meaning |\n|---|---|\n";
            for value in items(&schema["oneOf"]) {
                self.text += &format!("| `{}` | {} |\n", text(&value["const"]), meaning(value, root));
            }
        }
        items(&schema["anyOf"]).for_each(|variant| self.add_type(resolved(variant, root), root));
    }

    fn add_fields(&mut self, fields: &Map<String, Value>, schema: &Value, root: &Value) {
        let (mut table, mut repeated) = (String::new(), Vec::new());
        for (name, field) in fields {
            let (kind, meaning) = (self.type_name(field, root), meaning(field, root));
            // Schemas allow null for every optional field, but such a field is left out instead.
            let (name, kind) = match items(&schema["required"]).any(|required| required == name) {
                true => (format!("`{name}`"), kind.as_str()),
                false => (format!("`{name}`?"), kind.trim_end_matches(" or null")),
            };
            let row = format!("| {name} | {kind} | {meaning} |\n");
            if !meaning.is_empty() && self.rows.insert(row.clone()) {
                table += &row;
            } else {
                repeated.push(name);
            }
        }
        if !table.is_empty() {
            self.text += &format!("\n| Field | Type | Meaning |\n|---|---|---|\n{table}");
        }
        if !repeated.is_empty() {
            self.text += &format!("\nIt has these fields from above: {}.\n", repeated.join(", "));
        }
    }

    /// A type with fields or described values is named by a link, and gets a section of its own.
    fn type_name(&mut self, schema: &Value, root: &Value) -> String {
        let mut either = |variants: Vec<Value>| {
            variants.iter().map(|variant| self.type_name(variant, root)).collect::<Vec<_>>().join(" or ")
        };
        if let Some(variants) = schema["anyOf"].as_array() {
            return either(variants.clone());
        } else if let Some(types) = schema["type"].as_array() {
            let with_type = |one: &Value| {
                let mut variant = schema.clone();
                variant["type"] = one.clone();
                variant
            };
            return either(types.iter().map(with_type).collect());
        } else if let Some(name) = definition_name(schema) {
            let definition = resolved(schema, root);
            if definition["properties"].is_null() && definition["oneOf"].is_null() {
                return self.type_name(definition, root);
            } else if self.known.insert(name.to_owned()) {
                self.waiting.push_back(name.to_owned());
            }
            return format!("[{name}](#{})", name.to_lowercase());
        }
        match text(&schema["type"]) {
            "string" if schema["format"] == "date-time" => "time".to_owned(),
            "string" if schema["enum"].is_array() => {
                items(&schema["enum"]).map(|value| format!("`{}`", text(value))).collect::<Vec<_>>().join(", ")
            }
            "array" => format!("list of {}", self.type_name(&schema["items"], root)),
            "object" if schema["additionalProperties"].is_object() => {
                format!("map to {}", self.type_name(&schema["additionalProperties"], root))
            }
            "" => "any value".to_owned(),
            other => other.to_owned(),
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn definition_name(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.strip_prefix("#/$defs/")
}

fn resolved<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    definition_name(schema).map_or(schema, |name| &root["$defs"][name])
}

/// A field without a comment of its own has the first sentence of its type's.
fn meaning(field: &Value, root: &Value) -> String {
    let of_type = || text(&resolved(field, root)["description"]).split_inclusive(". ").next().unwrap_or_default();
    field["description"].as_str().unwrap_or_else(of_type).trim().replace('\n', " ")
}

#[test]
fn the_reference_of_outputs_is_up_to_date() {
    let mut page = Page { text: INTRODUCTION.to_owned(), ..Page::default() };
    for (name, schema) in OUTPUT_SCHEMAS {
        page.add_output(name, schema().as_value());
    }
    assert_current(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/outputs.md"), &page.text);
}
