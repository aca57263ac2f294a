//! Aliases, change data and a broadcast source, in one deployment and in two.

use serde_json::{Value, json};

use crate::pipeline::{Pipeline, beat, columns, latest, payment, with};
use crate::process::Process;

const MORE: &str = r#"
min = 0

[[scopes.NAME.events]]
role = "order"
source = "orders"
where = "amount > 0"
min = 0

[[scopes.NAME.events]]
role = "news"
source = "news"
min = 0
broadcast = { key = "shop", matches = "shop" }

[entities.customer]
identifiers = { id = "exact", card = "digits", data = "lower" }

[aliases.crm]
topic = "aliases.NAME"
entity = "customer"
identifiers = { id = "id", card = "card" }

[sources.orders]
topic = "raw.NAME.orders"
canonical = "order"
format = "debezium"
changes = "revise"
primary_key = "id"
time = "at"
entities = { customer = "customer" }
max_skew = "0s"

[sources.news]
topic = "raw.NAME.news"
canonical = "news"
time = "at"
entities = { shop = "shop", town = "town" }
max_skew = "0s"
"#;

/// A kind of identifier may be called as the last field of a canonical record is.
const CARDS: &str = "identifiers = { card = \"customer\", data = \"plan\" }\ncanonical = \"card\"";
const SCOPE: &str = "allowed_lateness = \"1m\"\nvalues = { total = \"sum($order.amount)\" }";
const SAID: [&str; 5] = ["/status", "/entity", "/counts/payment", "/values/total", "/counts/news"];

fn change(op: &str, row: &str) -> String {
    let side = if op == "d" { "before" } else { "after" };
    json!({ "op": op, side: serde_json::from_str::<Value>(row).unwrap(), "source": {} }).to_string()
}

fn order(op: &str, id: &str, customer: &str, amount: u32) -> String {
    change(op, &with(&payment(id, customer, 10), "amount", amount))
}

fn play(name: &str, stages: &[&str]) {
    let Some(pipeline) = Pipeline::new(name) else { return };
    let [aliases, orders, news] = ["aliases.{}", "raw.{}.orders", "raw.{}.news"].map(|it| it.replace("{}", name));
    [&aliases, &orders, &news].into_iter().for_each(|topic| pipeline.broker.create_topic(topic, 1, &[]));
    let pipeline = pipeline.replace("entities = { customer = \"customer\" }", CARDS).add("[scopes.NAME]", SCOPE);
    let pipeline = pipeline.add("fields = [\"note\"]", MORE).with_topics();
    let start = || stages.iter().map(|stage| pipeline.run(&format!("--stage {stage}"))).collect::<Vec<_>>();
    let link = |id, card| pipeline.broker.produce(&aliases, 0, [json!({ "id": id, "card": card }).to_string()]);
    let advance = |second| {
        pipeline.advance(second);
        pipeline.broker.produce(&orders, 0, [change("c", &beat(0, second))]);
        pipeline.broker.produce(&news, 0, [with(&beat(0, second), "shop", "none")]);
    };
    let standing = || {
        let versions = latest(pipeline.correlations());
        columns(versions.iter().filter(|it| it["status"] != "retracted"), &SAID)
    };

    link("ann", 411);
    let first = with(&with(&payment("p-1", "4-11", 1), "shop", "s-1"), "plan", "Flat");
    pipeline.produce(0, [first, payment("p-2", "4-22", 2)]);
    pipeline.broker.produce(&news, 0, [with(&with(&beat(0, 5), "shop", "s-1"), "town", "Ely")]);
    let created = [order("r", "o-1", "ann", 5), order("c", "o-2", "bob", 7), order("c", "o-3", "bob", 1)];
    pipeline.broker.produce(&orders, 0, created);
    advance(60);
    let mut runs = start();
    runs[0].until_equal(&["confirmed ann 1 5 1", "confirmed bob 0 8 0", "confirmed card:422 1 null 0"], standing);
    runs.into_iter().for_each(Process::kill);

    // In the canonical topic the change to `gus` is in the second partition, so the one after it can overtake it.
    link("bob", 422);
    let moves = [order("u", "o-1", "cy", 6), order("u", "o-1", "gus", 6), order("u", "o-1", "bob", 2)];
    pipeline.broker.produce(&orders, 0, moves.into_iter().chain([change("d", r#"{"id":"o-2"}"#)]));
    pipeline.broker.produce_tombstone(&orders, "o-2");
    pipeline.broker.produce_tombstone(&aliases, "ann");
    let mut runs = start();
    runs[0].until_equal(&["confirmed ann 1 null 1", "confirmed bob 1 3 0"], standing);
    runs.into_iter().for_each(Process::kill);

    advance(120);
    let mut runs = start();
    runs[0].until_equal(&["final ann 1 null 1", "final bob 1 3 0"], standing);
    runs.into_iter().for_each(|run| drop(run.stop()));

    let events = |kind: &str| {
        let records = pipeline.values(&format!("canonical.NAME.{kind}")).into_iter();
        records.filter(|it| it["kind"] == "event" && !it["id"].to_string().contains("beat")).collect::<Vec<_>>()
    };
    assert_eq!(
        columns(&events("card"), &["/id", "/entity", "/identifiers", "/rule"]),
        [
            r#"p-1 ann {"card":"4-11","data":"Flat"} {"by":"alias","identifier":"card","aliases":"crm"}"#,
            r#"p-2 card:422 {"card":"4-22"} {"by":"own_key","identifier":"card","aliases":null}"#,
        ]
    );
    assert_eq!(
        columns(&events("order"), &["/offset", "/entity", "/data/op"]),
        ["0 ann r", "1 bob c", "2 bob c", "4 cy u", "5 gus u", "6 bob u", "7 null d"]
    );
    // Each deployment reads the aliases.
    let set_aside = ["dlq.ingest", "dlq.resolution", "dlq.late"].map(|topic| pipeline.values(topic)).concat();
    assert_eq!(columns(&set_aside, &["/source", "/offset"]), vec!["aliases.crm 2"; stages.len()]);
}

#[test]
fn late_aliases_and_changes_revise_through_kills() {
    play("resolved", &["all"]);
}

#[test]
fn they_do_the_same_through_canonical_topics() {
    play("resolved_apart", &["correlate", "ingest"]);
}
