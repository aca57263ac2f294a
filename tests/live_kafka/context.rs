//! A table on a compacted topic, entity context and a broadcast role.

use serde_json::json;

use crate::pipeline::{Pipeline, beat, columns, latest, payment, with};

const TABLE: &str = "table.sides.watch";
const NEWS: &str = "raw.sides.news";

const CONTEXTS: &str = r#"
allowed_lateness = "1m"
context.listed = { table = "watch", matches = "shop" }
context.profile = { source = "cards", where = "tier IS NOT NULL", ttl = "1h" }
"#;

const MORE: &str = r#"
fields = ["$listed.why", "$profile.tier"]

[[scopes.NAME.events]]
role = "news"
source = "news"
min = 0
broadcast = { key = "shop", matches = "shop" }

[sources.news]
topic = "raw.NAME.news"
time = "at"
max_skew = "0s"

[tables.watch]
topic = "table.NAME.watch"
"#;

const LATER_SCOPE: &str = r#"
[scopes.NAME_later]
entity = "customer"
window = { tumbling = "1m" }
context.listed = { table = "watch", matches = "shop" }
events = [{ role = "payment", source = "cards", where = "$listed", fields = ["$listed.why"] }]
"#;

const SAID: [&str; 5] =
    ["/status", "/entity", "/evidence/0/fields/$listed.why", "/evidence/0/fields/$profile.tier", "/counts/news"];

/// Customer `c-N` pays in shop `s-N`.
fn pay(pipeline: &Pipeline, second: u64) {
    let own = |n| with(&payment(&format!("p-{second}-{n}"), &format!("c-{n}"), second), "shop", format!("s-{n}"));
    pipeline.produce(0, (1..=3).map(own));
}

fn list(pipeline: &Pipeline, rows: &[(&str, &str)]) {
    pipeline.broker.produce_keyed(TABLE, rows.iter().map(|(shop, why)| (shop, json!({ "why": why }).to_string())));
}

fn advance(pipeline: &Pipeline, second: u64) {
    pipeline.advance(second);
    pipeline.broker.produce(NEWS, 0, [with(&beat(0, second), "shop", "none")]);
}

#[test]
fn events_see_a_table_context_and_broadcasts_through_kills_and_a_new_scope() {
    let Some(pipeline) = Pipeline::new("sides") else { return };
    pipeline.broker.create_topic(TABLE, 2, &[("cleanup.policy", "compact"), ("min.compaction.lag.ms", "3600000")]);
    pipeline.broker.create_topic(NEWS, 1, &[]);
    let pipeline = pipeline.add("[scopes.NAME]", CONTEXTS).replace("beat IS NULL", "$listed");
    let pipeline = pipeline.replace("fields = [\"note\"]", MORE).with_topics();
    assert!(!pipeline.spawn("topics plan").exits(0).contains("cleanup.policy"));
    let news = |second| pipeline.broker.produce(NEWS, 0, [with(&beat(0, second), "shop", "s-1")]);
    let standing = || columns(&latest(pipeline.correlations()), &SAID);

    // The rows that count come after more than a tick can take, and the events are final as soon as they are read.
    let filler = json!({ "unread": "x".repeat(100_000) }).to_string();
    pipeline.broker.produce_keyed(TABLE, (0..100).map(|n| (format!("filler-{n}"), &filler)));
    list(&pipeline, &[("s-1", "fraud"), ("s-2", "debt"), ("s-3", "closed")]);
    pipeline.broker.produce_tombstone(TABLE, "s-2");
    pipeline.produce(1, [with(&payment("profile", "c-1", 0), "tier", "gold")]);
    pay(&pipeline, 1);
    news(5);
    advance(&pipeline, 120);
    let first = ["final c-1 fraud gold 1", "final c-3 closed null 0"];
    let mut run = pipeline.run("");
    run.until_equal(&first, standing);
    run.stop();

    let mut run = pipeline.run("");
    pay(&pipeline, 130);
    advance(&pipeline, 180);
    run.until_equal(&[&["confirmed c-1 fraud gold 0", "confirmed c-3 closed null 0"], &first[..]].concat(), standing);
    run.kill();

    list(&pipeline, &[("s-1", "worse"), ("s-2", "again")]);
    pipeline.broker.produce_tombstone(TABLE, "s-3");
    pipeline.produce(1, [with(&payment("late-profile", "c-2", 125), "tier", "tin")]);
    news(140);
    let mut run = pipeline.spawn("run --workers 3");
    let revised = ["confirmed c-1 worse gold 1", "confirmed c-2 again tin 0"];
    let retracted = ["retracted c-3 closed null 0"];
    run.until_equal(&[&revised[..], &first, &retracted].concat(), standing);
    run.kill();

    advance(&pipeline, 240);
    let mut run = pipeline.run("");
    run.until_equal(&[first[0], "final c-1 worse gold 1", "final c-2 again tin 0", first[1], retracted[0]], standing);
    run.stop();

    let pipeline = pipeline.add("topic = \"table.NAME.watch\"", LATER_SCOPE).with_topics();
    pay(&pipeline, 250);
    advance(&pipeline, 300);
    let mut run = pipeline.run("");
    let later = || columns(&latest(pipeline.values("correlation.NAME_later")), &SAID[..3]);
    run.until_equal(&["final c-1 worse", "final c-2 again"], later);
    run.stop();
    assert_eq!(
        ["dlq.ingest", "dlq.resolution", "dlq.late"].map(|topic| pipeline.values(topic)).concat(),
        Vec::<serde_json::Value>::new()
    );
}

#[cfg(target_os = "linux")]
#[test]
fn thirty_scopes_read_a_table_with_one_consumer() {
    let Some(pipeline) = Pipeline::new("uses") else { return };
    let scope = |n: usize| {
        let (name, field) = (format!("[scopes.s{n}]\ntopic = \"correlation.NAME_later\""), ["why", "level"][n % 2]);
        LATER_SCOPE.replace("[scopes.NAME_later]", &name).replace("why", field)
    };
    let more = format!("[tables.watch]\ntopic = \"table.NAME.watch\"\n{}", (0..30).map(scope).collect::<String>());
    let pipeline = pipeline.replace("[sources.cards]", &format!("{more}[sources.cards]")).with_topics();
    pipeline.broker.produce_keyed("table.uses.watch", [("s-1", json!({ "why": "fraud", "level": 3 }).to_string())]);
    pay(&pipeline, 1);
    pipeline.advance(120);
    let mut run = pipeline.run("");
    let versions = run.sees(30, || pipeline.values("correlation.NAME_later"));
    let mut fields = columns(&versions, &["/evidence/0/fields"]);
    fields.sort();
    fields.dedup();
    assert_eq!(fields, [r#"{"$listed.level":3}"#, r#"{"$listed.why":"fraud"}"#]);
    assert!((1..15).contains(&run.clients()), "{} clients", run.clients());
    run.stop();
}
