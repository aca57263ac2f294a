//! `corrflow schema` against real files and real output, and `corrflow completions`.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::support::{Scratch, project};

struct Schema(boon::Schemas, boon::SchemaIndex);

impl Schema {
    /// The schemas of outputs allow more fields, for later releases. Today's records must have none.
    fn named(name: &str) -> Self {
        fn close(schema: &mut Value) {
            if schema["properties"].is_object() && schema["additionalProperties"].is_null() {
                schema["unevaluatedProperties"] = false.into();
                // Its variants share its fields, so they are closed together with it.
                return schema["properties"].as_object_mut().unwrap().values_mut().for_each(close);
            }
            match schema {
                Value::Object(keys) => keys.values_mut().for_each(close),
                Value::Array(items) => items.iter_mut().for_each(close),
                _ => {}
            }
        }
        let printed = Scratch::new().run(&format!("corrflow schema {name}")).expect(0, &[]).stdout;
        let (mut schema, mut schemas, mut compiler) =
            (serde_json::from_str::<Value>(&printed).unwrap(), boon::Schemas::new(), boon::Compiler::new());
        if !["pipeline", "tests", "explanation"].contains(&name) {
            close(&mut schema);
            schema.get_mut("$defs").into_iter().for_each(close);
        }
        compiler.add_resource("urn:schema", schema).unwrap();
        let index = compiler.compile("urn:schema", &mut schemas).unwrap();
        Self(schemas, index)
    }

    #[track_caller]
    fn accepts(&self, value: &Value) {
        self.0.validate(value, self.1).unwrap_or_else(|error| panic!("{error:#}\nin {value}"));
    }

    #[track_caller]
    fn refuses(&self, value: &Value) {
        assert!(self.0.validate(value, self.1).is_err(), "{value}");
    }
}

/// As an editor reads it, with times as text.
fn as_json(text: &str) -> Value {
    fn convert(value: toml::Value) -> Value {
        match value {
            toml::Value::Datetime(time) => time.to_string().into(),
            toml::Value::Array(items) => items.into_iter().map(convert).collect(),
            toml::Value::Table(keys) => keys.into_iter().map(|(key, value)| (key, convert(value))).collect(),
            other => json!(other),
        }
    }
    convert(toml::Value::Table(text.parse().unwrap()))
}

#[test]
fn every_pipeline_and_rule_test_in_the_project_fits() {
    let (pipeline, tests) = (Schema::named("pipeline"), Schema::named("tests"));
    let patterns = ["examples/*/*.toml", "benches/pipelines/*.toml", "tests/fixtures/**/*.toml", "tests/chaos/*.toml"];
    let files = patterns.iter().flat_map(|it| glob::glob(project(it).to_str().unwrap()).unwrap().flatten());
    let files: Vec<_> = files.filter(|file| !file.ends_with("Cargo.toml")).collect();
    assert!(files.len() > 20);
    for file in files {
        let schema = if file.to_str().unwrap().ends_with(".test.toml") { &tests } else { &pipeline };
        schema.accepts(&as_json(&fs::read_to_string(file).unwrap()));
    }
}

#[test]
fn what_corrflow_refuses_for_its_shape_the_schemas_refuse_too() {
    let slips = [
        ("payments.toml", "weight = 0.6", "wieght = 0.6"),
        ("payments.toml", "weight = 0.6", "weight = 6"),
        ("payments.toml", "weight = 0.6", "times = 2"),
        ("payments.toml", "max_skew = \"30s\"", ""),
        ("payments.toml", "max_skew = \"30s\"", "max_skew = \"30 s\""),
        ("payments.toml", "idle_timeout", "idle"),
        ("payments.toml", "{ tumbling = \"5m\" }", "{ sliding = \"5m\" }"),
        ("payments.toml", "entity = \"customer\"", "entity = \"customer\"\noperator = \"sequence\""),
        ("payments.test.toml", "format = 1", "format = 2"),
        ("payments.test.toml", "expect = []", ""),
        ("payments.test.toml", "dlq.late", "dlq.lat"),
        ("payments.test.toml", "\"final\"", "\"done\""),
    ];
    let (pipeline, tests) = (Schema::named("pipeline"), Schema::named("tests"));
    for (file, old, new) in slips {
        let scratch = Scratch::copy_of("examples/payments");
        scratch.edit(file, old, new);
        scratch.run("corrflow test").expect(2, &[]);
        let schema = if file == "payments.toml" { &pipeline } else { &tests };
        schema.refuses(&as_json(&fs::read_to_string(scratch.path(file)).unwrap()));
    }
}

#[test]
fn real_output_fits_and_has_no_field_that_is_not_described() {
    let (mixed, shop) = (crate::support::mixed::scratch(150), crate::support::all_features::scratch(1, 60));
    mixed.edit("mixed.toml", "[scopes.tumbling]", "[scopes.tumbling]\nstate_budget = '4KiB'");
    mixed.run("corrflow replay mixed.toml --out out").expect(1, &["gave up"]);
    crate::support::all_features::add_feedback(&shop);
    shop.run("corrflow replay shop.toml --out out").expect(0, &[]);
    shop.run("corrflow recanonicalize shop.toml --out rebuilt").expect(0, &[]);

    let mut records = BTreeMap::<&str, Vec<Value>>::new();
    let names = [
        "correlation",
        "insight",
        "notice",
        "dlq.ingest",
        "dlq.resolution",
        "dlq.late",
        "dlq.shed",
        "audit",
        "canonical",
    ];
    for (scratch, folder) in [(&mixed, "out"), (&shop, "out"), (&shop, "rebuilt")] {
        for file in scratch.tree(folder).keys().map(|file| file.to_str().unwrap()).filter(|it| it.ends_with(".jsonl")) {
            let name = names.iter().find(|name| file.starts_with(*name)).unwrap();
            records.entry(name).or_default().extend(scratch.records(&format!("{folder}/{file}")));
        }
    }
    records.insert("summary", vec![mixed.summary("out"), shop.summary("out")]);
    for (scratch, question) in [(&mixed, "mixed.toml --scope sequence"), (&shop, "shop.toml --scope spend")] {
        let printed = scratch.run(&format!("corrflow explain {question} --entity c2 --json")).expect(0, &[]).stdout;
        records.entry("explanation").or_default().push(serde_json::from_str(&printed).unwrap());
    }
    for name in names.into_iter().chain(["summary", "explanation"]) {
        let (schema, mut first) = (Schema::named(name), records[name][0].clone());
        records[name].iter().for_each(|record| schema.accepts(record));
        *first.as_object_mut().unwrap().values_mut().next().unwrap() = json!(false);
        schema.refuses(&first);
        schema.refuses(&json!({}));
    }
}

#[test]
fn bash_completes_commands_and_options() {
    let scratch = Scratch::new();
    scratch.write("script", scratch.run("corrflow completions bash").expect(0, &[]).stdout);
    let ask = "source ./script; COMP_WORDS=(corrflow explain --as); COMP_CWORD=2; _corrflow corrflow --as explain; echo $COMPREPLY";
    assert_eq!(
        scratch.run(&format!("bash -c '{}'", ask.replace("corrflow ", "corrflow\t"))).expect(0, &[]).stdout,
        "--as-of\n"
    );
}
