//! `corrflow dlq`, on a folder.

use serde_json::{Value, json};

use crate::support::{Scratch, eventually};

const PIPELINE: &str = r#"
name = "p"
tick = "20ms"

[sources.log]
path = "log-*.csv"
time = "at"
entities = { customer = "who", till = "till" }
max_skew = "0s"

[scopes.customers]
entity = "customer"
window = { tumbling = "1m" }
emit = "early"
events = [{ role = "sale", source = "log", fields = ["amount"] }]

[scopes.tills]
entity = "till"
window = { tumbling = "1m" }
emit = "early"
events = [{ role = "sale", source = "log" }]
"#;

const RUN: &str = "corrflow run p.toml --out out --workers 2";
const FEED: &str = "corrflow dlq replay p.toml --out out";

/// The ids of the events in the scope's last version.
fn evidence(scratch: &Scratch, scope: &str) -> Vec<Value> {
    let last = scratch.records(&format!("out/correlation.{scope}.jsonl")).pop().unwrap_or_default();
    last["evidence"].as_array().into_iter().flatten().map(|it| it["id"].clone()).collect()
}

#[track_caller]
fn sees(scratch: &Scratch, scope: &str, ids: &[&str]) {
    eventually(&format!("exactly {ids:?}"), || evidence(scratch, scope) == ids);
}

/// After a run that has quarantined four rows, three of which have their time in another column.
fn quarantined() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("p.toml", PIPELINE);
    scratch.write("log-a.csv", "at;sent;who;till;amount\n1;;ann;t;1,5\n;2;ann;t;2,5\n\u{1b}[2J\u{9b};;ann;t;0,5\n");
    scratch.write("log-b.csv", "till,who,amount,sent,at\nt,ann,3,3,\nt,ann,4,4,\n");
    let running = scratch.start(RUN);
    eventually("the dlq", || scratch.records("out/dlq.ingest.jsonl").len() == 4);
    running.stop().expect(0, &[]);
    scratch
}

fn mend(scratch: &Scratch) -> String {
    scratch.edit("p.toml", "time = \"at\"", "time = \"t\"\nderive = { t = \"coalesce(at, sent)\" }");
    format!("{RUN} --reset-scope customers --reset-scope tills")
}

#[test]
fn rows_are_found_after_their_file_was_rotated() {
    let scratch = quarantined();
    scratch.run("gzip < log-b.csv > log-b.csv.1.gz && rm log-b.csv").expect(0, &[]);
    scratch.write("log-b.csv", "at,sent,who,till,amount\n,5,ann,t,5\n");
    let running = scratch.start(RUN);
    eventually("the dlq", || scratch.records("out/dlq.ingest.jsonl").len() == 5);
    running.stop().expect(0, &[]);
    assert_eq!(scratch.records("out/dlq.ingest.jsonl")[4]["offset"], 2);
    mend(&scratch);
    scratch.run(&format!("{FEED} --dry-run")).expect(0, &["Would feed 4 records"]);
}

#[test]
fn list_groups_and_filters_and_is_safe_to_show() {
    let scratch = quarantined();
    let table = scratch.run("corrflow dlq list --out out").expect(0, &["offset 1: ;2;ann", "check `time`"]).stdout;
    let row: Vec<_> = table.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(row, ["dlq.ingest", "log", "-", "bad_time", "4", "0"]);
    scratch.run("corrflow dlq list --out out --reason late").expect(0, &["No such record"]);
    scratch.run("corrflow dlq list --out nowhere").expect(2, &["no folder"]);

    scratch.run(&format!("{FEED} --source nope")).expect(2, &["one of log"]);
    mend(&scratch);
    scratch.run(&format!("{FEED} --dry-run")).expect(0, &["Would feed 3 records"]);
    let fed = scratch.run(FEED).expect(0, &["Fed 3 records"]).stdout;
    let table = scratch.run("corrflow dlq list --out out").expect(0, &["\\u{1b}[2J"]).stdout;
    let lines = scratch.run("corrflow dlq list --out out --waiting --json").expect(0, &[]).stdout;
    assert!(![&fed, &table, &lines].iter().any(|text| text.contains(['\u{1b}', '\u{9b}'])));
    let record: Value = serde_json::from_str(&lines).unwrap();
    assert_eq!(
        json!([record["output"], record["fed"], record["raw"]]),
        json!(["dlq.ingest", false, "\u{1b}[2J\u{9b};;ann;t;0,5"])
    );
}

#[test]
fn rows_are_fed_once_through_kills_of_the_command_and_of_the_run() {
    let scratch = quarantined();
    scratch.run(FEED).expect(0, &["Fed 0 records", "4 still bad_time"]);
    let run = mend(&scratch);
    assert_eq!(scratch.run(&format!("CORRFLOW_FAULT=retry-sent:1 {FEED}")).status, None);
    scratch.append("out/dlq.retry.jsonl", "{\"format\":1,\"entry\":\"cut sh");
    let running = scratch.start(&run);
    sees(&scratch, "customers", &["0:1"]);
    scratch.run(FEED).expect(0, &["Fed 2 records; 1 fed before, 1 left", "dlq.late"]);
    sees(&scratch, "customers", &["0:1", "1:0", "1:1"]);
    // A file that appears now has the number that it would have had without the retry log.
    scratch.write("log-c.csv", "at,sent,who,till,amount\n5,,ann,t,5\n");
    sees(&scratch, "customers", &["0:1", "1:0", "1:1", "2:0"]);
    drop(running);

    scratch.run(FEED).expect(0, &["Fed 0 records; 3 fed before, 1 left"]);
    let running = scratch.start(&run.replace("--workers 2", "--workers 3"));
    scratch.append("log-a.csv", "70;;;;\n");
    scratch.append("log-b.csv", ",,,,70\n");
    scratch.append("log-c.csv", "70,,,,\n");
    // The retry log holds back no watermark.
    let last = || scratch.records("out/correlation.customers.jsonl").pop().unwrap();
    eventually("the final version", || last()["status"] == "final");
    running.stop().expect(0, &[]);
    assert_eq!(json!([last()["counts"]["sale"], last()["evidence"][0]["fields"]["amount"]]), json!([4, "2.5"]));
    assert_eq!(scratch.records("out/dlq.ingest.jsonl").len(), 4);
}

#[test]
fn an_event_that_one_scope_could_not_resolve_is_fed_to_that_scope_alone() {
    let scratch = Scratch::new();
    let resolved = "[entities.customer]\nidentifiers = { id = 'exact', card = 'digits' }\n\
                    [aliases.crm]\npath = 'crm.csv'\nentity = 'customer'\nidentifiers = { id = 'id', card = 'card' }";
    scratch.write("p.toml", format!("{PIPELINE}{resolved}"));
    let identifiers = "event_id = 'id'\nidentifiers = { card = 'card' }\nunresolved = 'quarantine'\nentities = {";
    scratch.edit("p.toml", "entities = { customer = \"who\",", identifiers);
    scratch.write("crm.csv", "id,card\nann,1\n");
    scratch.write("log-a.csv", "id,at,card,till,amount\na,1,1,t,5\nb,2,2,t,5\n");
    let running = scratch.start(RUN);
    let set_aside = || scratch.records("out/dlq.resolution.jsonl");
    eventually("the dlq", || set_aside().len() == 1);

    // Without its alias it comes back, and waits again.
    scratch.run(FEED).expect(0, &["Fed 1 record;"]);
    eventually("its return", || set_aside().len() == 2);
    running.stop().expect(0, &[]);
    scratch.append("crm.csv", "ann,2\n");
    scratch.append("log-a.csv", "c,3,2,t,5\n");
    let running = scratch.start(RUN);
    sees(&scratch, "customers", &["a", "c"]);
    scratch.run(FEED).expect(0, &["Fed 1 record; 1 fed before"]);
    sees(&scratch, "customers", &["a", "b", "c"]);
    running.stop().expect(0, &["0 duplicates"]);
    assert_eq!(evidence(&scratch, "tills"), ["a", "b", "c"]);
    assert_eq!((&scratch.summary("out")["scopes"]["tills"]["admitted"], set_aside().len()), (&json!(3), 2));
}

#[test]
fn the_output_of_a_replay_takes_no_records() {
    let scratch = quarantined();
    scratch.run("corrflow replay p.toml --out replayed").expect(0, &[]);
    scratch.run("corrflow dlq replay p.toml --out replayed").expect(2, &["just replay the mended pipeline"]);
}
