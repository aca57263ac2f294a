//! The console of a run on Kafka, in a real browser that knows it under another name than loopback.

use crate::pipeline::{Pipeline, payment};
use crate::process::Process;
use crate::support::browser::{Browser, ELSEWHERE};

const TOKEN: &str = "0123456789abcdef";

#[test]
fn the_page_follows_a_run_from_its_first_record_to_its_death() {
    let Some((pipeline, browser)) = Pipeline::eager("watched").zip(Browser::start()) else { return };
    let pipeline =
        pipeline.replace("fields = [\"note\"]", "").add("[scopes.NAME]", "allowed_lateness = \"10m\"").with_topics();
    let run =
        Process::spawn(pipeline.command("run --workers 2 --listen 0").env("CORRFLOW_CONSOLE_TOKEN", TOKEN)).running();
    let port = run.said().split("http://127.0.0.1").nth(1).unwrap().split('/').next().unwrap().to_owned();
    browser.visit(&format!("{ELSEWHERE}{port}"));
    browser.sees("#trouble", "needs its token");
    browser.type_in("#token", &format!("{TOKEN}\n"));
    browser.sees("#diagnoses", "has been offered no event");

    pipeline.produce(0, (0..30).map(|it| payment(&format!("p-{it}"), &format!("c-{it:02}"), 1)));
    pipeline.advance(70);
    browser.sees(".roles li", "payment 30");
    browser.sees("#partitions", "raw.watched.customer");
    browser.sees(".fine", "No trouble found.");
    browser.click("#status option[value=confirmed]");
    browser.click("#older[href]");
    browser.sees("#pager", "26 to 30 of 30");
    browser.screenshot("kafka");
    browser.click("#correlations tr:last-child a");
    browser.sees("dialog h2", "c-00");
    pipeline.produce(1, [payment("tardy", "c-00", 2)]);
    browser.sees(".versions", "added late: payment tardy");
    browser.back();
    browser.sees("#pager", "27 to 30 of 30");

    pipeline.produce(1, (0..10).map(|_| "nonsense".to_owned()));
    browser.sees(".finding.warning", "cannot be decoded, and are quarantined (10)");
    assert!(browser.texts(".fine").is_empty());
    run.kill();
    browser.sees("#trouble", "does not answer");
    browser.sees("#summary .badge", "no answer");
}
