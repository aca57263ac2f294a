//! The shop's pipeline, live on files that grow.

use std::fs;

use serde_json::{Value, json};

use crate::support::all_features::{self, SCOPES, finals_of};
use crate::support::eventually;
use crate::support::handwritten::{columns, lines};

const FILES: [&str; 6] = ["links", "watch", "pay", "visit", "news", "orders"];
const RUN: &str = "corrflow run shop.toml --out out";

#[test]
fn through_kills_it_ends_as_a_replay_does_and_hears_of_a_feedback_file_that_appears() {
    let scratch = all_features::scratch(6, 60);
    // Nothing is too late, however the ticks fall.
    let pipeline = fs::read_to_string(scratch.path("shop.toml")).unwrap().replace("\"15s\"", "\"1h\"");
    scratch.write("shop.toml", pipeline.replace("tick = \"1s\"", "tick = \"20ms\""));
    let (first, end) = (FILES.map(|name| scratch.records(&format!("{name}.jsonl"))), 86_400_000_000_i64);
    let end = json!({ "id": "end", "at": end, "seen": end });
    let add_ends = || {
        ["pay", "visit", "news"].iter().for_each(|name| scratch.append(&format!("{name}.jsonl"), &format!("{end}\n")));
        scratch.append("orders.jsonl", &lines(&[json!({ "op": "c", "after": end, "source": {} })]));
    };
    add_ends();
    scratch.run("corrflow replay shop.toml --out replayed").expect(0, &[]);

    let mut rest = first.map(Vec::into_iter);
    let mut add = |share: usize| {
        for (name, records) in FILES.iter().zip(&mut rest) {
            let next: Vec<_> = records.take(records.len().div_ceil(share)).collect();
            scratch.append(&format!("{name}.jsonl"), &lines(&next));
        }
    };
    FILES.iter().for_each(|name| scratch.write(&format!("{name}.jsonl"), ""));
    for (step, workers) in
        [("after-checkpoint", 2), ("output-sent", 3), ("pointer-committed", 1), ("output-committed", 2)]
    {
        add(4);
        let mut running = scratch.start(&format!("CORRFLOW_FAULT={step}:2 {RUN} --workers {workers}"));
        eventually("the crash", || {
            scratch.append("visit.jsonl", "bad\n");
            std::thread::sleep(std::time::Duration::from_millis(20));
            running.has_ended()
        });
        let ended = running.wait();
        assert_eq!(ended.status, None, "{}", ended.stderr);
    }
    add(1);
    add_ends();
    let running = scratch.start(RUN).until_it_says("running");
    for scope in SCOPES {
        let replayed = finals_of(&scratch, "replayed", scope);
        eventually(scope, || finals_of(&scratch, "out", scope).len() >= replayed.len());
        assert!(!replayed.is_empty(), "{scope}");
        assert_eq!(finals_of(&scratch, "out", scope), replayed, "{scope}");
    }

    let insights = scratch.records("out/insight.shop.jsonl");
    let is_outdated = |old: &&Value| {
        let last = insights.iter().rfind(|it| it["id"] == old["id"]).unwrap();
        old["version"] == 1 && (last["status"] == "retracted" || last["statement"] != old["statement"])
    };
    let acted_on = &insights.iter().find(is_outdated).unwrap()["id"];
    let report = |consumer| json!({ "insight": acted_on, "version": 1, "consumer": consumer, "report": "acted" });
    let notices = || columns(&scratch, "notice.shop", &["/consumer"]);
    scratch.write("feedback.jsonl", lines(&[report("first")]));
    eventually("a notice", || !notices().is_empty());
    drop(running);
    scratch.append("feedback.jsonl", &lines(&[report("first"), report("second")]));
    let running = scratch.start(RUN).until_it_says("running");
    eventually("another notice", || notices().len() > 1);
    running.stop().expect(0, &["2 notified"]);
    assert_eq!(notices(), ["first", "second"]);
}
