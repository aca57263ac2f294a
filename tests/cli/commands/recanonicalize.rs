//! `corrflow recanonicalize`, on files.

use serde_json::{Value, json};

use crate::support::Scratch;

const PIPELINE: &str = r#"
[entities.customer]
identifiers = { id = "exact", card = "digits" }

[aliases.crm]
path = "crm.csv"
entity = "customer"
time = "since"
identifiers = { id = "id", card = "card" }

[sources.log]
path = "log.csv"
time = "at"
identifiers = { card = "card" }
max_skew = "0s"

[scopes.sales]
entity = "customer"
window = { tumbling = "1m" }
events = [{ role = "sale", source = "log" }]
"#;

const SECOND: &str = "corrflow recanonicalize p.toml --out second --against first";

/// The first generation is built, and the rules have changed since.
fn changed() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("p.toml", PIPELINE);
    scratch.write("crm.csv", "id,card,since\nann,1,1\nbob,2,90000\n");
    scratch.write("log.csv", "id,at,card\na,1,1\nb,2,2\nc,3,2\nd,4,3\n,5,1\na,6,1\n");
    scratch.run("corrflow recanonicalize p.toml --out first").expect(0, &["read 8 records"]);
    scratch.write("crm.csv", "id,card,since\nann,1,1\ncy,2,90000\ndee,3,90000\n");
    scratch.edit("p.toml", "max_skew", "event_id = 'id'\nmax_skew");
    scratch.append("log.csv", "e,7,1\n");
    scratch
}

#[test]
fn it_tells_what_became_of_each_event() {
    let scratch = changed();
    let first = scratch.records("first/canonical.log.jsonl");
    let entities: Vec<_> = first.iter().map(|it| &it["entity"]).collect();
    assert_eq!(entities, ["ann", "bob", "bob", "card:3", "ann", "ann"], "aliases are read whole first");

    let counts = ["1 unchanged", "2 moved", "1 newly resolved", "1 newly quarantined", "1 gone", "1 new\n"];
    let ended = scratch.run(&format!("{SECOND} --json")).expect(0, &counts);
    let largest: Vec<_> = ended.stderr.lines().rev().take(2).map(str::trim).collect();
    assert_eq!(largest, ["1 customer card:3 -> dee", "2 customer bob -> cy"]);
    let moves = ended.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut moves: Vec<_> = moves.map(|it| json!([it["offset"], it["change"], it["from"], it["to"]])).collect();
    moves.sort_by_key(Value::to_string);
    let expected = json!([
        [1, "moved", "bob", "cy"],
        [2, "moved", "bob", "cy"],
        [3, "newly_resolved", "card:3", "dee"],
        [4, "newly_quarantined", "ann", null],
        [5, "gone", "ann", null],
        [6, "new", null, "ann"],
    ]);
    assert_eq!(Value::from(moves), expected);
}

#[test]
fn a_killed_rebuild_is_not_compared_with_and_can_be_made_again() {
    let scratch = changed();
    let first = scratch.tree("first");
    assert_eq!(scratch.run(&format!("CORRFLOW_FAULT=after-output:1 {SECOND}")).status, None);
    scratch.run("corrflow recanonicalize p.toml --out third --against second").expect(2, &["no finished rebuild"]);
    scratch.run(SECOND).expect(2, &["--overwrite"]);
    scratch.run(&format!("{SECOND} --overwrite --workers 1")).expect(0, &["2 moved"]);
    scratch.run("corrflow recanonicalize p.toml --out third --against second --workers 3").expect(0, &["5 unchanged"]);
    assert_eq!(scratch.tree("second"), scratch.tree("third"));
    scratch.run("corrflow recanonicalize p.toml --out first --against first --overwrite").expect(2, &["same folder"]);
    assert_eq!(scratch.tree("first"), first);
}
