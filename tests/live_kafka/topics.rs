//! `corrflow topics`, and the topics that a run refuses.

use std::fs;

use crate::pipeline::{Pipeline, payment};
use crate::process::assert_says;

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
