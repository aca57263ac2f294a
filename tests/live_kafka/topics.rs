//! `corrflow topics`, and the topics that a run refuses.

use std::fs;

use crate::pipeline::{Pipeline, columns, payment, with};
use crate::process::assert_says;
use crate::support::library::{SINGLE, rules};

/// The cells after the name in the topic's row.
fn row(table: &str, topic: &str) -> String {
    let mut rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.find(|cells| cells.first() == Some(&topic)).unwrap_or_else(|| panic!("no {topic} in {table}"))[1..].join(" ")
}

#[test]
fn plan_shows_the_families_and_only_apply_creates_them() {
    let Some(pipeline) = Pipeline::new("families") else { return };
    let pipeline = pipeline.add("[sources.cards]", "canonical = \"card\"");
    let plan = pipeline.spawn("topics plan").exits(0);
    let own = [
        ("raw.families.customer", "2 default 7 days local, 90 in all"),
        ("canonical.families.card", "2 default 7 days local, 90 in all"),
        ("correlation.families", "2 default 7 days local, 90 in all"),
        ("insight.families", "2 default 7 days local, 90 in all"),
        ("audit.families", "1 default 7 days local, 90 in all"),
        ("manifest.families", "1 default forever"),
        ("manifest.families.ingest", "1 default forever"),
        ("manifest.families.correlate", "1 default forever"),
    ];
    own.iter().for_each(|(topic, cells)| assert_eq!(row(&plan, topic), format!("{cells} create")));
    assert_says(&plan, &["The broker has tiered storage.", "Nothing was changed"]);
    assert_says(&pipeline.run("").exits(1), &["no topic raw.families.customer", "`corrflow topics apply`"]);

    let applied = pipeline.spawn("topics apply").exits(0);
    assert_says(&applied, &["The missing topics have been created."]);
    let again = pipeline.spawn("topics plan").exits(0);
    own.iter().for_each(|(topic, cells)| assert_eq!(row(&again, topic), format!("{cells} exists")));
    for stage in ["ingest", "resolution", "late", "output"] {
        assert_says(&row(&again, &format!("dlq.{stage}")), &["30 days exists"]);
    }
    assert_says(&again, &["No topic is missing."]);
}

#[test]
fn missing_outputs_are_all_named() {
    let Some(pipeline) = Pipeline::new("unprepared") else { return };
    pipeline.broker.create_topic(&pipeline.raw(), 2, &[]);
    let names = ["correlation.unprepared", "audit.unprepared", "manifest.unprepared", "`corrflow topics apply`"];
    assert_says(&pipeline.run("").exits(1), &names);
}

#[test]
fn a_compacted_input_is_refused() {
    let Some(pipeline) = Pipeline::new("compacted") else { return };
    pipeline.broker.create_topic(&pipeline.raw(), 2, &[("cleanup.policy", "compact")]);
    assert_says(&pipeline.run("").exits(2), &["source `cards`", "\"raw.compacted.customer\" is compacted"]);
}

#[test]
fn a_replay_ends_on_a_topic_whose_last_offset_is_a_transaction_marker() {
    let Some(pipeline) = Pipeline::new("marked") else { return };
    let pipeline = pipeline.add("[sources.cards]", "path = \"cards.jsonl\"").with_topics();
    fs::write(pipeline.path("cards.jsonl"), [payment("a", "ann", 1), payment("b", "bob", 2)].join("\n")).unwrap();
    pipeline.spawn("topics load").exits(0);
    pipeline.spawn("replay --topics --out out").exits(0);
    assert_eq!(fs::read_to_string(pipeline.path("out/correlation.marked.jsonl")).unwrap().lines().count(), 2);
    pipeline.spawn("explain --topics --entity ann").exits(0);
}

#[test]
fn included_scopes_share_one_topic_that_has_one_owner() {
    let Some(pipeline) = Pipeline::eager("library") else { return };
    let library = |numbers| rules(numbers, SINGLE).replace("'log'", "'cards'");
    let apart = rules([5000], &format!("{SINGLE}\ntopic = 'alerts.library'")).replace("'log'", "'cards'");
    fs::write(pipeline.path("rules.toml"), library(0..1000) + &apart).unwrap();
    let pipeline = pipeline.add("name = \"NAME\"", "include = ['rules.toml']");
    let plan = pipeline.spawn("topics apply").exits(0);
    assert_says(&plan, &["1,000 scopes share correlation.library.rules."]);
    assert_eq!(plan.lines().filter(|line| line.starts_with("correlation.")).count(), 2, "{plan}");

    let sign = |kind: u64| with(&payment(&format!("p-{kind}"), "ann", 0), "kind", kind);
    pipeline.produce(0, [3, 999, 5000].map(sign));
    let mut run = pipeline.run("");
    run.sees(2, || pipeline.read("correlation.NAME.rules"));
    assert_eq!(columns(&run.sees(1, || pipeline.values("alerts.NAME")), &["/scope"]), ["rule_5000"]);
    run.stop();

    // A new rule needs no new topic.
    fs::write(pipeline.path("rules.toml"), library(0..1001) + &apart).unwrap();
    pipeline.produce(1, [sign(1000)]);
    let shared = pipeline.run("").sees(3, || pipeline.read("correlation.NAME.rules"));
    assert_eq!(columns(shared.iter().map(|it| &it.value), &["/scope"]), ["rule_1000", "rule_3", "rule_999"]);
    assert!(shared.iter().all(|it| it.key.as_deref() == Some(b"ann")));
    assert!(pipeline.correlations().iter().all(|it| it["scope"] == "library"));

    let other = Pipeline::new("borrower").unwrap().add("[kafka]", "correlation_topic = 'correlation.library.rules'");
    assert!(!other.spawn("topics apply").exits(0).contains("correlation.borrower"));
    assert_says(&other.run("").exits(2), &["\"correlation.library.rules\" belongs to pipeline \"library\""]);
    let other = other.replace("correlation.library.rules", "dlq.late");
    assert_says(&other.spawn("topics plan").exits(2), &["holds other records"]);
}

#[test]
fn a_pipeline_file_with_over_a_thousand_scopes_gets_no_topic_for_each() {
    let Some(pipeline) = Pipeline::new("crowded") else { return };
    let scopes = rules(0..1000, SINGLE).replace("'log'", "'cards'");
    let pipeline = pipeline.replace("[scopes.NAME]", &format!("{scopes}[scopes.NAME]"));
    assert_says(&pipeline.spawn("topics apply").exits(2), &["1,001 scopes would each get", "correlation_topic"]);
    let pipeline = pipeline.add("[kafka]", "correlation_topic = 'correlation.NAME.all'");
    let applied = pipeline.spawn("topics apply").exits(0);
    assert_says(&applied, &["1,001 scopes share correlation.crowded.all."]);
    assert!(row(&applied, "manifest.crowded").ends_with("create"));
}
