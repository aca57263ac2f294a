//! A table on a compacted topic, entity context and a broadcast role.

use serde_json::json;

use crate::site::{Site, beat, latest, payment, told, with};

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
fn pay(site: &Site, second: u64) {
    let own = |n| with(&payment(&format!("p-{second}-{n}"), &format!("c-{n}"), second), "shop", format!("s-{n}"));
    site.produce(0, (1..=3).map(own));
}

fn list(site: &Site, rows: &[(&str, &str)]) {
    site.broker.produce_keyed(TABLE, rows.iter().map(|(shop, why)| (shop, json!({ "why": why }).to_string())));
}

fn advance(site: &Site, second: u64) {
    site.advance(second);
    site.broker.produce(NEWS, 0, [with(&beat(0, second), "shop", "none")]);
}

#[test]
fn events_see_a_table_context_and_broadcasts_through_kills_and_a_new_scope() {
    let Some(site) = Site::new("sides") else { return };
    site.broker.create_topic(TABLE, 2, &[("cleanup.policy", "compact"), ("min.compaction.lag.ms", "3600000")]);
    site.broker.create_topic(NEWS, 1, &[]);
    let site = site.add("[scopes.NAME]", CONTEXTS).replace("beat IS NULL", "$listed");
    let site = site.replace("fields = [\"note\"]", MORE).with_topics();
    assert!(!site.spawn("topics plan").exits(0).contains("cleanup.policy"));
    let news = |second| site.broker.produce(NEWS, 0, [with(&beat(0, second), "shop", "s-1")]);
    let standing = || told(&latest(site.correlations()), &SAID);

    // The rows that count come after more than a tick can take, and the events are final as soon as they are read.
    let filler = json!({ "unread": "x".repeat(100_000) }).to_string();
    site.broker.produce_keyed(TABLE, (0..100).map(|n| (format!("filler-{n}"), &filler)));
    list(&site, &[("s-1", "fraud"), ("s-2", "debt"), ("s-3", "closed")]);
    site.broker.produce_tombstone(TABLE, "s-2");
    site.produce(1, [with(&payment("profile", "c-1", 0), "tier", "gold")]);
    pay(&site, 1);
    news(5);
    advance(&site, 120);
    let first = ["final c-1 fraud gold 1", "final c-3 closed null 0"];
    let mut run = site.run("");
    run.comes_to(&first, standing);
    run.stop();

    let mut run = site.run("");
    pay(&site, 130);
    advance(&site, 180);
    run.comes_to(&[&["confirmed c-1 fraud gold 0", "confirmed c-3 closed null 0"], &first[..]].concat(), standing);
    run.kill();

    list(&site, &[("s-1", "worse"), ("s-2", "again")]);
    site.broker.produce_tombstone(TABLE, "s-3");
    site.produce(1, [with(&payment("late-profile", "c-2", 125), "tier", "tin")]);
    news(140);
    let mut run = site.spawn("run --workers 3");
    let revised = ["confirmed c-1 worse gold 1", "confirmed c-2 again tin 0"];
    let retracted = ["retracted c-3 closed null 0"];
    run.comes_to(&[&revised[..], &first, &retracted].concat(), standing);
    run.kill();

    advance(&site, 240);
    let mut run = site.run("");
    run.comes_to(&[first[0], "final c-1 worse gold 1", "final c-2 again tin 0", first[1], retracted[0]], standing);
    run.stop();

    let site = site.add("topic = \"table.NAME.watch\"", LATER_SCOPE).with_topics();
    pay(&site, 250);
    advance(&site, 300);
    let mut run = site.run("");
    let later = || told(&latest(site.values("correlation.NAME_later")), &SAID[..3]);
    run.comes_to(&["final c-1 worse", "final c-2 again"], later);
    run.stop();
    assert_eq!(
        ["dlq.ingest", "dlq.resolution", "dlq.late"].map(|topic| site.values(topic)).concat(),
        Vec::<serde_json::Value>::new()
    );
}
