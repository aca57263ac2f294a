//! The JSON Schema of the pipeline file against the keys that are read.

use std::collections::BTreeSet;

use corrflow_dataflows::{CoOccurrence, Deviation, Module, Sequence};

use crate::commands::schema::{Pipeline, of_file};
use crate::config::deserializer::{Keys, keys_of};
use crate::config::root::KEYS;
use crate::config::{class, context, insight, kafka, overload, role, scope, side_source, source};

fn of_module<M: Module>(name: &str) -> [(String, Vec<&'static str>); 2] {
    [
        (name.to_owned(), [scope::KEYS, keys_of::<M::Settings>().unwrap()].concat()),
        (format!("{name}Role"), [role::KEYS, keys_of::<M::RoleSettings>().unwrap()].concat()),
    ]
}

#[test]
fn each_table_has_exactly_the_keys_that_are_read() {
    let mut schema = of_file::<Pipeline>().to_value();
    schema["definitions"]["Pipeline"] = schema.clone();
    let tables: [(&str, Keys); 10] = [
        ("Pipeline", KEYS),
        ("Kafka", kafka::KEYS),
        ("Source", source::KEYS),
        ("Table", side_source::TABLE_KEYS),
        ("Aliases", side_source::ALIAS_KEYS),
        ("Feedback", side_source::FEEDBACK_KEYS),
        ("Class", class::KEYS),
        ("Context", context::KEYS),
        ("Insight", insight::KEYS),
        ("Overload", overload::KEYS),
    ];
    let modules = [
        of_module::<CoOccurrence>("CoOccurrence"),
        of_module::<Sequence>("Sequence"),
        of_module::<Deviation>("Deviation"),
    ];
    for (name, keys) in tables.into_iter().map(|(name, keys)| (name.to_owned(), keys.to_vec())).chain(modules.concat())
    {
        let table = &schema["definitions"][&name];
        let described: BTreeSet<_> = table["properties"].as_object().unwrap().keys().map(String::as_str).collect();
        assert_eq!((described, &table["additionalProperties"]), (keys.into_iter().collect(), &false.into()), "{name}");
    }
}
