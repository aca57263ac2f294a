//! What a correlation's page says of it, in a real browser, at the widths of a desk and of a phone.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::browser::Browser;
use crate::support::handwritten::{prepare, source};
use crate::support::web::Served;

/// Each record is an id, whose first letter is its kind, with its time and its arrival.
fn log(who: &str, scope: &str, records: &[(&str, u64, u64)]) -> Scratch {
    let record = |&(id, at, seen): &(&str, u64, u64)| {
        let who = if id.starts_with('z') { "other" } else { who };
        json!({ "id": id, "kind": id[..1], "at": at, "seen": seen, "who": who, "note": "a-long-word-".repeat(9) })
    };
    let pipeline =
        source("log", "event_id = 'id'") + "[scopes.it]\nentity = 'customer'\nallowed_lateness = '100s'\n" + scope;
    prepare(&pipeline, &[("log", &records.iter().map(record).collect::<Vec<_>>())])
}

fn role(kind: &str, more: &str) -> String {
    format!(
        "[[scopes.it.events]]\nrole = '{kind}'\nsource = 'log'\nwhere = \"kind = '{kind}'\"\nfields = ['note']\n{more}\n"
    )
}

/// Opens the latest correlation under a filter.
fn open(browser: &Browser, scratch: &Scratch, query: &str) -> Served {
    let served = Served::finished(scratch, "corrflow replay p.toml --out out --overwrite");
    browser.open(&format!("{}/?{query}", served.address));
    browser.click("a.entity");
    browser.sees(".versions", "first emitted");
    served
}

fn changes(served: &Served, status: &str) -> Vec<Value> {
    let id = served.json(&format!("correlations?status={status}"))["correlations"][0]["id"].clone();
    let history = served.json(&format!("correlations/it/{}", id.as_str().unwrap()));
    history["versions"].as_array().unwrap().iter().flat_map(|it| it["changes"].as_array().unwrap().clone()).collect()
}

#[test]
fn only_an_event_that_came_late_is_marked_so() {
    let Some(browser) = Browser::start() else { return };
    // `a3` came in time, and was a session of its own until the late `a2` joined the two.
    let sessions = format!("window = {{ session = '10s' }}\n{}", role("a", ""));
    let scratch =
        log("ann", &sessions, &[("a1", 0, 0), ("a3", 15, 15), ("z", 30, 30), ("a2", 8, 31), ("zz", 200, 200)]);
    let served = open(&browser, &scratch, "status=retracted");
    browser.sees(".caveats", "another correlation absorbed it");
    browser.click(".caveats a");
    browser.sees(".versions", "added late: a a2 added: a a3");
    assert_eq!(browser.texts(".events tr:has(.late) [data-label=Id]"), ["a2"]);
    assert!(changes(&served, "final").contains(&json!("added: a a3")));

    // The late `b1` lets the sequence take `c1`, which had come in time.
    let steps = format!("operator = 'sequence'\nwithin = '50s'\n{}", ["a", "b", "c"].map(|it| role(it, "")).concat());
    let records =
        [("a1", 0, 0), ("c1", 2, 2), ("b2", 3, 3), ("c2", 4, 4), ("z", 9, 9), ("b1", 1, 10), ("zz", 200, 200)];
    let served = Served::finished(&log("ann", &steps, &records), "corrflow replay p.toml");
    assert!(changes(&served, "final").contains(&json!("added: c c1")));
}

#[test]
fn a_retraction_names_its_cause_and_a_command_that_finds_the_event() {
    let Some(browser) = Browser::start() else { return };
    let unanswered = format!("window = {{ tumbling = '10s' }}\n{}{}", role("a", ""), role("b", "max = 0"));
    let records = [("a1", 1, 1), ("z", 20, 20), ("b1", 2, 21), ("zz", 200, 200)];
    let scratch = log("-o'neil $HOME", &unanswered, &records);
    let _served = open(&browser, &scratch, "");
    browser.sees(".caveats", "Retracted at 1970-01-01 00:00:22: an event of role b came, which must be absent");
    scratch.run(&browser.texts(".caveats pre")[0].replace("PIPELINE", "p.toml")).expect(0, &["log b1 of"]);

    let small =
        format!("window = {{ tumbling = '10s' }}\nvalues = {{ n = 'count($a)' }}\nhaving = 'n < 2'\n{}", role("a", ""));
    let scratch = log("ann", &small, &[("a1", 1, 1), ("z", 20, 20), ("a2", 2, 21)]);
    let _served = open(&browser, &scratch, "");
    browser.sees(".caveats", "the condition n < 2 became false");

    let scratch = log("ann", &format!("emit = 'early'\n{unanswered}"), &[("a1", 1, 1), ("z", 2, 2)]);
    let _served = open(&browser, &scratch, "");
    browser.sees(".caveats li", "The input ended before the absence was proved");

    let scratch = Scratch::copy_of("examples/account_takeover");
    scratch.run("cp pipeline.toml p.toml").expect(0, &[]);
    let _served = open(&browser, &scratch, "status=retracted");
    browser.sees(".caveats li", "An event of role step_up came, which must be absent");
    assert_eq!(browser.texts(".caveats li").len(), 2);
    browser.screenshot("retraction");
    assert_eq!(browser.logged_errors(), json!([]));
}

#[test]
fn gaps_and_cut_evidence_are_shown_and_all_can_be_read_on_a_phone() {
    let Some(browser) = Browser::start() else { return };
    let scope = "window = { tumbling = '40s' }\nemit = 'early'\nmax_evidence = 3\nstate_budget = '12KiB'\n";
    let scratch = log("ann", &(scope.to_owned() + &role("a", "min = 2")), &[]);
    let record = |number: u64| {
        let who = if number.is_multiple_of(20) { "customer-".repeat(8) } else { number.to_string() };
        json!({ "id": format!("payment-{number:032}"), "kind": "a", "at": number / 10, "seen": number / 10, "who": who, "note": "x".repeat(90) })
    };
    scratch.write("log.jsonl", crate::support::handwritten::lines(&(0..200).map(record).collect::<Vec<_>>()));
    scratch.run("corrflow replay p.toml --out out").expect(1, &["incomplete"]);
    let served = Served::finished(&scratch, "corrflow console out");
    browser.visit(&served.address);
    browser.click("a.entity");
    browser.sees(".gaps li", "events were shed to keep the scope within its state_budget");
    browser.sees(".cut", "it lists 3 of the 10 events of role a");
    browser.sees(".versions", "new gap: state_shed");
    browser.screenshot("gaps");

    browser.resize_to_phone();
    browser.reload();
    browser.sees(".cut", "3 of the 10");
    assert_eq!(browser.illegible("dialog"), [""; 0]);
    browser.screenshot("correlation_on_phone");
    browser.click("#close");
    assert_eq!(browser.illegible("body"), [""; 0]);
    browser.screenshot("console_on_phone");
    assert_eq!(browser.logged_errors(), json!([]));
}
