//! Insights at their edges: awkward evidence, batches, and what would else grow for ever.

use serde_json::{Value, json};

use crate::support::handwritten::{columns, lines, prepare, replay, source};

fn pipeline(window: &str, more: &str) -> String {
    let scope = |name| {
        format!(
            "[scopes.{name}]\nentity = 'customer'\nwindow = {window}\nemit = 'early'\nmax_evidence = 1\n\
             events = [{{ role = 'it', source = 'log', where = \"kind = '{name}'\", fields = ['note'] }}]\n"
        )
    };
    let insight = "[insights.seen]\nscopes = ['a', 'b']\nstatement = '{a.evidence.it.fields.note}'\nsuppress = '10s'\n";
    [&source("log", ""), &scope("a"), &scope("b"), insight, "[feedback]\n", more].concat()
}

fn event(at: i64, kind: &str) -> Value {
    json!({ "at": at, "seen": at, "who": "ann", "kind": kind })
}

fn acted(at: i64, insight: &Value, version: u64, consumer: &str) -> Value {
    json!({ "at": at, "insight": insight["id"], "version": version, "consumer": consumer, "report": "acted" })
}

#[test]
fn evidence_is_cited_as_it_was_written() {
    let deep = "[".repeat(126) + &"]".repeat(126);
    for note in ["123456789012345678901234567890", "1e999", "0.21291890726713458", &deep] {
        let scratch = prepare(&pipeline("{ tumbling = '1s' }", ""), &[]);
        scratch.write("log.jsonl", format!(r#"{{"at":1,"seen":1,"who":"ann","kind":"a","note":{note}}}"#));
        scratch.run("corrflow replay p.toml --out out").expect(0, &[]);
        let written = std::fs::read_to_string(scratch.path("out/insight.p.jsonl")).unwrap();
        let statement = format!(r#""statement":"{note:.200}""#);
        assert!(written.contains(&statement) && written.contains(&format!(r#"{{"note":{note}}}"#)), "{written}");
    }
}

#[test]
fn a_batch_chains_the_correlations_of_several_scopes_as_a_stream_does() {
    let scratch =
        replay(&pipeline("{ tumbling = '1s' }", ""), &[("log", &[event(1, "a"), event(9, "b"), event(17, "a")])]);
    let last = || columns(&scratch, "insight.p", &["/status", "/correlations"]).pop().unwrap();
    assert_eq!(last(), "final 3");
    scratch.run("corrflow replay p.toml --out out --overwrite --batch").expect(0, &[]);
    assert_eq!(last(), "final 3");
}

#[test]
fn whoever_acted_on_a_claim_that_is_forgotten_is_told_once() {
    let log: Vec<_> = (1..=1_020).map(|at| event(at, "a")).collect();
    let scratch = replay(&pipeline("'global'", ""), &[("log", &log)]);
    let insight = &scratch.records("out/insight.p.jsonl")[0];
    let mut reports =
        [(3, 2, "prompt"), (1_015, 2, "prompt"), (1_016, 3, "slow"), (1_017, 3, "slow"), (1_018, 3, "judge")]
            .map(|(at, version, consumer)| acted(at, insight, version, consumer));
    reports[4]["report"] = "right".into();
    scratch.write("feedback.jsonl", lines(&reports));
    scratch.run("corrflow replay p.toml --out out --overwrite").expect(0, &[]);
    assert_eq!(columns(&scratch, "notice.p", &["/consumer", "/acted_on"]), ["prompt 2", "slow 3"]);
    assert_eq!(columns(&scratch, "dlq.resolution", &["/offset"]), ["4"]);
}

#[cfg(feature = "state")]
#[test]
fn after_a_reset_an_open_insight_is_superseded_or_forgotten() {
    use crate::support::eventually;

    let scratch = prepare(&pipeline("{ tumbling = '1m' }", ""), &[("log", &[event(1, "a")])]);
    scratch.edit("p.toml", "tick = '1s'", "tick = '20ms'");
    let run = || scratch.start("corrflow run p.toml --out out --reset-scope seen --reset-scope a");
    let running = run().until_it_says("running");
    eventually("an insight", || !scratch.records("out/insight.p.jsonl").is_empty());
    let insights = scratch.records("out/insight.p.jsonl");
    // The refusal of the second shows that the first has been heard.
    scratch.write("feedback.jsonl", lines(&[acted(0, &insights[0], 1, "prompt"), acted(0, &insights[0], 9, "wild")]));
    let refused = || columns(&scratch, "dlq.resolution", &["/reason"]);
    eventually("a refusal", || refused().len() == 1);
    running.stop().expect(0, &[]);

    scratch.edit("p.toml", "max_evidence = 1", "max_evidence = 2");
    scratch.append("log.jsonl", &lines(&[event(3, "a")]));
    let running = run();
    eventually("a notice", || columns(&scratch, "notice.p", &["/consumer", "/reason"]) == ["prompt superseded"]);
    running.stop().expect(0, &[]);

    scratch.edit("p.toml", "suppress = '10s'", "suppress = '20s'");
    scratch.append("p.toml", "retain = '0s'");
    scratch.append("feedback.jsonl", &lines(&[acted(0, &insights[0], 1, "slow")]));
    let _running = run();
    eventually("another refusal", || refused() == ["unknown_insight"; 2]);
}
