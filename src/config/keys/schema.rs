//! The JSON Schema of a pipeline file: the declared keys, with those of each built-in operator added.

use std::collections::HashMap;
use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::declare::TableKeys;
use super::pipeline::{PIPELINE, Pipeline};
use super::scope::{RULE, SCOPE};
use super::source::SOURCE;
use crate::config::operators::{DEFAULT_OPERATOR, Operators, SINGLE_EVENT};

/// The schema is in draft 7, which is what editors of TOML read.
pub(crate) fn json_schema() -> Schema {
    let mut generator = SchemaSettings::draft07().with(|it| it.inline_subschemas = true).into_generator();
    let mut schema = generator.root_schema_for::<Pipeline>();
    let each = |tables: &str| format!("/properties/{tables}/additionalProperties");
    if let Some(source) = schema.pointer_mut(&each(PIPELINE.sources.name())) {
        // A source that reads a scope needs none of the other keys, and a mapping may name the time.
        let required = std::mem::replace(&mut source["required"], json!([]));
        let mapped = [SOURCE.logsource.name(), SOURCE.max_skew.name()];
        source["anyOf"] =
            json!([{ "required": [SOURCE.scope.name()] }, { "required": required }, { "required": mapped }]);
    }
    if let Some(scope) = schema.pointer_mut(&each(PIPELINE.scopes.name())) {
        extend(&mut scope["properties"], &RULE.schema("", &mut generator).as_value()["properties"]);
        *scope = json!({ "anyOf": scope_under_each_operator(scope, &mut generator) });
    }
    schema
}

/// One form of `scope` for each built-in operator, and a last one for a module whose keys are not known here.
fn scope_under_each_operator(scope: &Value, generator: &mut SchemaGenerator) -> Vec<Value> {
    let (operators, operator, events) = (Operators::built_in(), SCOPE.operator.name(), SCOPE.events.name());
    let form = |name: Value, [of_scope, of_role]: [Value; 2]| {
        let mut form = scope.clone();
        let is_default = name["const"] == DEFAULT_OPERATOR;
        extend(&mut form["properties"][operator], &name);
        extend(&mut form["required"], &if is_default { json!([]) } else { json!([operator]) });
        if let Some(required) = form["required"].as_array_mut().filter(|_| name["const"] == SINGLE_EVENT) {
            required.retain(|key| key != SCOPE.entity.name());
        }
        add_keys(&mut form, &of_scope);
        add_keys(&mut form["properties"][events]["items"], &of_role);
        form
    };
    let described = operators.iter().filter_map(|it| Some((&it.name, it.describe?(generator))));
    let mut forms: Vec<_> =
        described.map(|(name, keys)| form(json!({ "const": name }), keys.map(Value::from))).collect();
    let any_keys = json!({ "additionalProperties": true });
    forms.push(form(json!({ "not": { "enum": operators.names() } }), [any_keys.clone(), any_keys]));
    forms
}

/// Adds the keys of an operator's settings to the schema of a table.
fn add_keys(table: &mut Value, settings: &Value) {
    extend(&mut table["properties"], &settings["properties"]);
    extend(&mut table["required"], &settings["required"]);
    table["additionalProperties"] = (settings["additionalProperties"] == true).into();
    if let Some(description) = settings.get("description") {
        table["description"] = description.clone();
    }
}

fn extend(value: &mut Value, more: &Value) {
    match (value, more) {
        (Value::Object(entries), Value::Object(more)) => entries.extend(more.clone()),
        (Value::Array(items), Value::Array(more)) => items.extend(more.clone()),
        _ => {}
    }
}

/// A line of TOML that sets a key of this name, if one is declared with an example. Messages show it as help.
pub(crate) fn example_line(name: &str) -> Option<String> {
    static EXAMPLES: LazyLock<HashMap<String, toml::Value>> = LazyLock::new(|| {
        let mut examples = HashMap::new();
        collect_examples(json_schema().as_value(), &mut examples);
        examples
    });
    EXAMPLES.get(name).map(|value| format!("{name} = {value}"))
}

fn collect_examples(schema: &Value, examples: &mut HashMap<String, toml::Value>) {
    for (name, key) in schema["properties"].as_object().into_iter().flatten() {
        examples.extend(toml::Value::try_from(&key["examples"][0]).map(|example| (name.clone(), example)));
    }
    let inner =
        schema.as_object().into_iter().flat_map(|it| it.values()).chain(schema.as_array().into_iter().flatten());
    inner.for_each(|inner| collect_examples(inner, examples));
}
