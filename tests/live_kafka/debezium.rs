//! Debezium changes and derived fields, from a topic and through a canonical one.

use serde_json::json;

use crate::site::{Site, beat, payment, with};

#[test]
fn both_stages_read_a_change_and_derive_from_it_alike() {
    let Some(site) = Site::new("changes") else { return };
    let keys = "format = \"debezium\"\ncanonical = \"card\"\n\
                derive = { customer = \"lower(customer)\", note = \"concat(op, ':', amount * 2)\" }";
    let site = site.add("[sources.cards]", keys).with_topics();
    let change = |row: String| format!(r#"{{"schema":null,"payload":{{"before":null,"after":{row},"op":"c"}}}}"#);
    site.produce(0, [change(with(&payment("p-1", "ANN", 0), "amount", 21))]);
    (0..2).for_each(|partition| site.produce(partition, [change(beat(partition, 60))]));

    let (ingest, mut correlate) = (site.run("--stage ingest"), site.run("--stage correlate"));
    correlate.sees(1, || site.finals());
    ingest.stop();
    correlate.stop();
    let found = &site.finals()[0];
    assert_eq!((&found["entity"], &found["evidence"][0]["fields"]), (&json!("ann"), &json!({"note": "c:42"})));
}
