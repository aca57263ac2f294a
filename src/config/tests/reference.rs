//! Makes the tables of `docs/reference/pipeline.md` from the pipeline's schema, and checks the page's examples.

use std::collections::HashSet;

use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::Folder;
use super::schema::table_at;
use crate::base::reference::{assert_current, items};
use crate::config::keys::{LIST_FILE, ROLE, RULE, SCOPE, TableKeys};
use crate::config::{Operators, json_schema};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/pipeline.md");
const START: &str = "<!-- Generated from the declarations of the keys. `make docs` writes it again. -->\n";
const END: &str = "\n<!-- End of the generated part. -->\n";

#[derive(Default)]
struct Page {
    text: String,
    /// The name and the meaning of each key that has a row. A key that several tables share gets only one.
    described: HashSet<(String, String)>,
}

impl Page {
    fn add_section(&mut self, heading: &str, about: &Value) {
        self.text += &format!("\n{heading}\n\n{}\n", prose(&about["description"]));
    }

    fn add_keys(&mut self, title: &str, table: &Value) {
        let keys = table["properties"].as_object().unwrap();
        let is_new =
            |(name, key): &(&String, &Value)| self.described.insert((name.to_string(), prose(&key["description"])));
        let (own, shared): (Vec<_>, Vec<_>) = keys.iter().partition(is_new);
        let has_costs = own.iter().any(|(_, key)| key.get("x-change").is_some_and(|change| change != "free"));
        let required: Vec<_> = items(&table["required"]).chain(items(&table["anyOf"][1]["required"])).collect();
        let [cost_title, cost_rule] = if has_costs { [" Change |", "---|"] } else { [""; 2] };
        self.text += &format!("\n| {title} | Type | Default |{cost_title} Meaning |\n|---|---|---|{cost_rule}---|\n");
        for (name, key) in own {
            let absent = if required.iter().any(|it| *it == name) { "Required" } else { "" };
            let default = key.get("default").map_or(absent.to_owned(), code);
            let cost =
                if has_costs { format!(" {} |", prose(&key["x-change"]).replace('_', " ")) } else { String::new() };
            // A number or a choice needs no example, and neither does a key whose default is one.
            let example =
                key["examples"].get(0).filter(|it| !it.is_number() && key.get("default").is_none_or(Value::is_array));
            let example = example.map_or(String::new(), |it| format!(" Example: {}.", code(it)));
            let (kind, meaning) = (type_name(key), prose(&key["description"]));
            self.text += &format!("| `{name}` | {kind} | {default} |{cost} {meaning}{example} |\n");
        }
        if !shared.is_empty() {
            let names: Vec<_> = shared.iter().map(|(name, _)| format!("`{name}`")).collect();
            self.text += &format!("\nAlso, as described above: {}.\n", names.join(", "));
        }
    }

    fn add_table(&mut self, heading: &str, table: &Value) {
        self.add_section(heading, table);
        self.add_keys("Key", table);
    }

    /// A table of the forms that a key's value can take.
    fn add_forms(&mut self, key: &str, forms: &Value) {
        self.text += &format!("\n| `{key} =` | Meaning |\n|---|---|\n");
        for form in items(forms) {
            let values: Vec<_> =
                form.get("const").map_or_else(|| items(&form["examples"]).map(code).collect(), |it| vec![code(it)]);
            self.text += &format!("| {} | {} |\n", values.join(", "), prose(&form["description"]));
        }
    }
}

fn prose(text: &Value) -> String {
    text.as_str().unwrap_or_default().replace('\n', " ")
}

/// The value as it is written in TOML.
fn code(value: &Value) -> String {
    format!("`{}`", toml::Value::try_from(value).unwrap())
}

fn type_name(schema: &Value) -> String {
    let choices = items(&schema["anyOf"]).chain(items(&schema["oneOf"])).map(type_name);
    let constants = items(&schema["enum"]).chain(schema.get("const")).filter(|it| !it.is_null()).map(code);
    let choices: Vec<_> = choices.chain(constants).filter(|name| !name.is_empty()).collect();
    // An optional key of an operator has a list of types, of which the last is null.
    let name = match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
        _ if schema["title"].is_string() => return prose(&schema["title"]),
        _ if !choices.is_empty() => return choices.join(", "),
        Some("string") => "Text",
        Some("integer") => "Whole number",
        Some("number") => "Number",
        Some("boolean") => "`true`, `false`",
        Some("array") => "List",
        Some("object") => "Table",
        _ => "",
    };
    match schema.get("maximum").filter(|most| most.as_u64() != Some(u16::MAX.into())) {
        Some(most) => format!("{name}, {} to {most}", schema["minimum"]),
        None if schema["minimum"] == 1 => format!("{name}, 1 or more"),
        None => name.to_owned(),
    }
}

fn generated() -> String {
    let (schema, mut page) = (json_schema().to_value(), Page::default());
    let mut generator = SchemaSettings::draft07().with(|it| it.inline_subschemas = true).into_generator();
    page.text += "\n## The top of the file\n";
    page.add_keys("Key", &schema);
    let source = table_at(&schema, "sources");
    page.add_table("## `[sources.NAME]`", source);
    page.add_forms("format", &source["properties"]["format"]["oneOf"]);

    let mapping = table_at(&schema, "logsources");
    page.add_table("## `[logsources.NAME]`", mapping);
    page.add_table("### `[[logsources.NAME.supplies]]`", table_at(mapping, "supplies"));

    let about_scopes = "In TOML a key belongs to the header above it, so a scope's own keys go before its first role.";
    let scope = SCOPE.schema(about_scopes, &mut generator).to_value();
    page.add_table("## `[scopes.NAME]`", &scope);
    let about_rules = "These keys describe a scope. Its correlations carry all but `enabled` as their `rule`.";
    page.add_table("### A scope's rule", &RULE.schema(about_rules, &mut generator).to_value());
    let role = ROLE.schema("Each role has these keys under every operator.", &mut generator).to_value();
    page.add_table("### `[[scopes.NAME.events]]`", &role);
    page.add_table("### `[scopes.NAME.context.NAME]`", table_at(&scope, "context"));
    for operator in Operators::built_in().iter() {
        let [of_scope, of_role] = operator.describe.unwrap()(&mut generator).map(Value::from);
        page.add_section(&format!("### `operator = \"{}\"`", operator.name), &of_scope);
        page.add_keys("Scope key", &of_scope);
        page.add_keys("Role key", &of_role);
    }
    page.text += "\n### Windows\n\nEach entity has its own windows. A window includes its start, but not its end.\n";
    page.add_forms("window", &table_at(&schema, "scopes")["anyOf"][0]["properties"]["window"]["anyOf"]);

    let about_lists = "An entry of `[lists]` that is a table names a file. All its values are text.";
    page.add_table("## `[lists.NAME]`", &LIST_FILE.schema(about_lists, &mut generator).to_value());
    for header in
        ["tables.NAME", "entities.CLASS", "aliases.NAME", "sigma", "insights.NAME", "feedback", "kafka", "overload"]
    {
        page.add_table(&format!("## `[{header}]`"), table_at(&schema, header.split('.').next().unwrap()));
    }
    page.text
}

#[test]
fn the_tables_are_up_to_date() {
    let page = std::fs::read_to_string(PATH).unwrap();
    let (before, after) = (page.split_once(START).unwrap().0, page.split_once(END).unwrap().1);
    assert_current(PATH, &[before, START, &generated(), END, after].concat());
}

#[test]
fn every_key_has_a_meaning_and_a_row() {
    fn check(schema: &Value, page: &str) {
        for (name, key) in schema["properties"].as_object().into_iter().flatten() {
            let has_row = page.contains(&format!("\n| `{name}` |"));
            assert!(key["description"].is_string() && has_row, "`{name}` is not in the manual");
            // The keys inside these two values are explained in their own rows.
            if !["window", "broadcast"].contains(&name.as_str()) {
                let table = table_at(schema, name);
                items(&table["anyOf"]).chain([table]).for_each(|table| check(table, page));
            }
        }
    }
    check(json_schema().as_value(), &generated());
}

#[test]
fn the_examples_are_true() {
    let (folder, page) = (Folder::new(), include_str!("../../../docs/reference/pipeline.md"));
    let block =
        |language| page.split_once(&format!("```{language}\n")).and_then(|(_, rest)| rest.split_once("```")).unwrap().0;
    assert!(folder.load_text(block("toml")).unwrap().warnings.is_empty());

    let errors = folder.load_text(block("toml").replace("weight", "wieght")).err().unwrap();
    let shown = anstream::adapter::strip_str(&errors.render()).to_string();
    assert_eq!(shown.replace(folder.path.join("my pipeline").to_str().unwrap(), "payments"), block("text"));
}
