//! Only a run that is alive and using its input is found to be sound.

use serde_json::json;

use crate::support::browser::Browser;
use crate::support::handwritten::{lines, prepare, source};
use crate::support::web::Served;
use crate::support::{Scratch, eventually};

const SOUND: &str = "No trouble found.";
const EACH: &str = "[scopes.each]\nentity = 'customer'\nwindow = { tumbling = '10s' }\nemit = 'early'
events = [{ role = 'order', source = 'orders' }]\n";

fn with_orders(more: &str) -> Scratch {
    let scratch = prepare(&(source("orders", "") + EACH + more), &[("orders", &[json!({ "at": 1, "who": "ann" })])]);
    scratch.edit("p.toml", "tick = '1s'", "tick = '20ms'");
    scratch
}

/// Waits until `status` says these words, and gives all that it says.
#[track_caller]
fn status_says(scratch: &Scratch, words: &str) -> String {
    let mut said = String::new();
    eventually(words, || {
        said = scratch.run("corrflow status out").stdout;
        said.contains(words)
    });
    assert_eq!(said.contains(SOUND), words == SOUND, "{said}");
    said
}

#[test]
fn status_tells_a_frozen_a_killed_and_a_stopped_run_from_a_sound_one() {
    let scratch = with_orders("");
    let served = Served::start(&scratch, "corrflow run p.toml --out out");
    status_says(&scratch, SOUND);
    served.running.signal("STOP");
    assert!(status_says(&scratch, "[unresponsive]").contains("live run, unresponsive"));
    let words: &[_] = if cfg!(target_os = "linux") { &["is frozen"] } else { &[] };
    eventually("a warning", || scratch.run("corrflow status out --strict").status == Some(1));
    scratch.run("corrflow status out").expect(0, words);
    scratch.run(&format!("corrflow status {}", served.address)).expect(1, &["may be frozen"]);
    served.running.signal("CONT");
    status_says(&scratch, SOUND);

    drop(served);
    if cfg!(target_os = "linux") {
        scratch.run("corrflow status out --strict").expect(1, &["no longer running", "[unresponsive]"]);
    }
    let running = scratch.start("corrflow run p.toml --out out").until_it_says("running");
    status_says(&scratch, SOUND);
    running.stop().expect(0, &[]);
    status_says(&scratch, "The run has stopped");
    scratch.run("corrflow status out --strict").expect(0, &[]);
}

#[test]
fn input_that_was_set_aside_or_has_dried_up_is_not_passed_over() {
    let scratch = with_orders("[overload]\npatience = '1s'\n");
    let order = lines(&[json!({ "at": 2, "who": "bob" })]);
    scratch.append("orders.jsonl", &(order.repeat(539) + &"nonsense\n".repeat(440)));
    let _running = scratch.start("corrflow run p.toml --out out");
    assert!(status_says(&scratch, "44.9% of the records").contains("warning:"));
    eventually("the warning's end", || {
        scratch.append("orders.jsonl", &order);
        scratch.run("corrflow status out --strict").status == Some(0)
    });
    status_says(&scratch, "the latest records are sound");
    status_says(&scratch, "no source has given a record for");
}

#[test]
fn a_table_that_cannot_be_read_is_a_warning_until_it_can() {
    let scratch = with_orders(
        "context.row = { table = 'list', matches = 'who' }\n[tables.list]\npath = 'list.csv'\nkey = 'who'\n",
    );
    scratch.write("list.csv", "who\nann\n");
    let _running = scratch.start("corrflow run p.toml --out out");
    status_says(&scratch, SOUND);
    scratch.write("list.csv", "whom\nann\n");
    assert!(status_says(&scratch, "[table_unreadable]").contains("no column"));
    scratch.write("list.csv", "who\nbob\n");
    status_says(&scratch, SOUND);
}

#[test]
fn the_page_is_green_only_while_the_run_is_at_work() {
    let Some(browser) = Browser::start() else { return };
    let scratch = with_orders("");
    let run = Served::start(&scratch, "corrflow run p.toml --out out");
    status_says(&scratch, SOUND);
    let folder = Served::finished(&scratch, "corrflow console out");
    let nothing_is_green = |words| {
        browser.sees("#summary .badge", words);
        assert!(browser.texts(".fine, .badge.running").is_empty());
    };
    for (served, words) in [(&run, "no answer"), (&folder, "unresponsive")] {
        browser.visit(&served.address);
        browser.sees(".fine", SOUND);
        run.running.signal("STOP");
        nothing_is_green(words);
        browser.screenshot(&words.replace(' ', "_"));
        run.running.signal("CONT");
        browser.sees(".fine", SOUND);
        assert!(browser.texts("#trouble").is_empty());
    }
    drop(run);
    browser.sees(".finding.warning", "unresponsive");
    nothing_is_green("unresponsive");

    let run = Served::start(&scratch, "corrflow run p.toml --out out");
    browser.sees(".fine", SOUND);
    browser.visit(&run.address);
    browser.sees(".fine", SOUND);
    run.running.stop().expect(0, &[]);
    nothing_is_green("no answer");
    browser.visit(&folder.address);
    browser.sees("#diagnoses", "The run has stopped");
    nothing_is_green("stopped");
}
