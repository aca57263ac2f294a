//! The JSON Schema of the pipeline file against the keys that are read.

use serde_json::{Value, json};

use crate::config::keys::{
    ALIASES, CLASS, CONTEXT, FEEDBACK, INSIGHT, KAFKA, MAPPING, OVERLOAD, PIPELINE, ROLE, RULE, SCOPE, SOURCE, SUPPLY,
    TABLE, TableKeys,
};
use crate::config::{Operators, json_schema};

/// The schema of the tables that a key holds: of the one, of each named one or of each listed one.
pub(super) fn table_at<'a>(table: &'a Value, key: &str) -> &'a Value {
    let value = &table["properties"][key];
    [&value["additionalProperties"], &value["items"]].into_iter().find(|it| it.is_object()).unwrap_or(value)
}

/// The schema of each table, with the keys that the table is read with.
fn tables(root: &Value) -> Vec<(&Value, Vec<&'static str>)> {
    let mut tables = vec![
        (root, PIPELINE.names()),
        (table_at(root, "kafka"), KAFKA.names()),
        (table_at(root, "sources"), SOURCE.names()),
        (table_at(root, "logsources"), MAPPING.names()),
        (table_at(table_at(root, "logsources"), "supplies"), SUPPLY.names()),
        (table_at(root, "tables"), TABLE.names()),
        (table_at(root, "aliases"), ALIASES.names()),
        (table_at(root, "feedback"), FEEDBACK.names()),
        (table_at(root, "entities"), CLASS.names()),
        (table_at(root, "insights"), INSIGHT.names()),
        (table_at(root, "overload"), OVERLOAD.names()),
    ];
    for (operator, scope) in Operators::built_in().iter().zip(table_at(root, "scopes")["anyOf"].as_array().unwrap()) {
        tables.push((scope, [&SCOPE.names(), &RULE.names(), operator.scope_keys.unwrap()].concat()));
        tables.push((table_at(scope, "events"), [&ROLE.names(), operator.role_keys.unwrap()].concat()));
        tables.push((table_at(scope, "context"), CONTEXT.names()));
    }
    tables
}

#[test]
fn each_table_has_exactly_the_keys_that_are_read() {
    for (table, keys) in tables(json_schema().as_value()) {
        let described: Vec<_> = table["properties"].as_object().unwrap().keys().map(String::as_str).collect();
        assert_eq!((described, &table["additionalProperties"]), (keys, &json!(false)));
    }
}

#[test]
fn each_default_and_example_fits_its_key() {
    let schema = json_schema();
    for (name, key) in tables(schema.as_value()).iter().flat_map(|(table, _)| table["properties"].as_object().unwrap())
    {
        for value in [&key["default"], &key["examples"][0]].into_iter().filter(|value| !value.is_null()) {
            let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
            // Under one operator, `operator` has no other value than that one's name.
            let mut key = key.clone();
            key.as_object_mut().unwrap().remove("const");
            compiler.add_resource("urn:key", key).unwrap();
            let index = compiler.compile("urn:key", &mut schemas).unwrap();
            assert!(schemas.validate(value, index).is_ok(), "{name} = {value}");
        }
    }
}
