//! Seeded input for a shop's pipeline that uses every feature at once: aliases, change data, context, a table, a
//! broadcast, baselines, writeback, insights and feedback.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::support::handwritten::lines;
use crate::support::{Scratch, finals};

pub const PIPELINE: &str = include_str!("../fixtures/shop.toml");
pub const SCOPES: [&str; 7] = ["pair", "basket", "chain", "spend", "watched", "stormy", "again"];
const CUSTOMERS: u32 = 6;

/// A customer has a card, which is linked to it late. Customer 1 turns out to be customer 0.
pub fn scratch(seed: u64, seconds: i64) -> Scratch {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(seed));
    let mut files = BTreeMap::<&str, Vec<Value>>::new();
    for step in 0..seconds * 4 {
        let (seen, who) = (1_000_000 + step * 250, random.u32(..CUSTOMERS));
        // No two times are the same, so that no order rests on offsets.
        let at = (seen - if random.u8(..6) == 0 { random.i64(0..100) * 250 } else { 0 }) * 1000 + step;
        let (file, mut record) = match random.u8(..12) {
            0..4 => ("pay", json!({ "card": format!("41-{who}"), "amount": random.u8(1..60), "shop": random.u8(..3) })),
            4..6 => ("visit", json!({ "who": format!("c{who}"), "tier": random.u8(..60) })),
            6 => ("news", json!({ "shop": random.u8(..3) })),
            7 => ("watch", json!({ "shop": random.u8(..3), "off": random.bool() })),
            _ => ("orders", json!({ "who": format!("c{who}"), "amount": random.u8(..5) })),
        };
        (record["id"], record["at"], record["seen"]) = (json!(step), json!(at), json!(seen * 1000));
        if file == "orders" {
            record["id"] = json!(step / 40 * 4 + random.i64(0..6));
            let (op, side) = if random.u8(..6) == 0 { ("d", "before") } else { ("u", "after") };
            record = json!({ "op": op, side: record, "source": {} });
        }
        files.entry(file).or_default().push(record);
    }
    let links = (0..CUSTOMERS).map(|who| (who, who)).chain([(0, 1)]).zip(1..).map(|((who, card), turn)| {
        json!({ "id": format!("c{who}"), "card": 410 + card, "seen": (1_000_000 + turn * seconds * 110) * 1000 })
    });
    files.insert("links", links.collect());
    files.iter().for_each(|(name, records)| scratch.write(&format!("{name}.jsonl"), lines(records)));
    scratch.write("shop.toml", PIPELINE);
    scratch
}

/// Has two consumers act on some versions of the insights, at once or long after.
pub fn add_feedback(scratch: &Scratch) {
    scratch.run("corrflow replay shop.toml --out first").expect(0, &[]);
    let mut random = fastrand::Rng::with_seed(1);
    let mut reports: Vec<_> = scratch
        .records("first/insight.shop.jsonl")
        .into_iter()
        .filter(|it| it["status"] != "retracted")
        .map(|it| {
            let at = it["emitted_at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second()
                + [1, 1, 20][random.usize(..3)];
            let (consumer, report) =
                (["a", "b"][random.usize(..2)], ["acted", "acted", "right", "wrong"][random.usize(..4)]);
            json!({ "at": at, "insight": it["id"], "version": it["version"], "consumer": consumer, "report": report })
        })
        .collect();
    reports.sort_by_key(|report| report["at"].as_i64());
    scratch.write("feedback.jsonl", lines(&reports));
}

/// Without their ids, as a sequence's has the offset of its first event in it.
pub fn finals_of(scratch: &Scratch, out: &str, scope: &str) -> BTreeSet<String> {
    finals(scratch.records(&format!("{out}/correlation.{scope}.jsonl"))).values().map(Value::to_string).collect()
}
