//! `corrflow test`.

use crate::support::{Scratch, project};

const SUITE: &str = "payments.test.toml";

#[test]
fn the_examples_pass_their_rule_tests() {
    Scratch::new().run(&format!("corrflow test '{}'/*/", project("examples").display())).expect(0, &["8 tests passed"]);
}

#[test]
fn a_pipeline_on_topics_needs_neither_broker_nor_files() {
    let scratch = Scratch::copy_of("examples/payments");
    ["cards", "calls"].iter().for_each(|name| scratch.edit("payments.toml", &format!("path = \"{name}.jsonl\""), ""));
    scratch.edit("payments.toml", "\"127.0.0.1:9092\"", "{ env = \"NOT_SET_ANYWHERE\" }");
    scratch.run("corrflow test").expect(0, &["3 tests passed"]);
    scratch.run("corrflow test payments.toml --only late").expect(0, &["1 test passed"]);
    scratch.run("corrflow test --only early").expect(2, &["no test has \"early\""]);
    Scratch::new().run("corrflow test").expect(2, &["found no rule tests"]);
}

#[test]
fn a_failure_shows_what_differs() {
    let cases: [(&str, &str, &[&str]); 7] = [
        (
            "amount >= 100",
            "amount >= 90",
            &["+ { scope = \"decline_then_call\", entity = \"c-17\"", "1 of 3 tests failed"],
        ),
        (
            "amount >= 100",
            "amount >= 700",
            &["was not emitted", "role `decline` has 0 events, and needs 1", "plays no role"],
        ),
        ("sum(", "max(", &["-   versions[1].values.total = 720", "+   versions[1].values.total = 620"]),
        ("weight = 0.6", "weight = 0.2", &["-   confidence = 0.8", "+   confidence = 0.6"]),
        (
            "allowed_lateness = \"5m\"",
            "",
            &["+   versions = [\"confirmed\", \"final\"]", "+ dlq.late = 2", "record 4 of `cards`: too late"],
        ),
        ("time = \"started_at\"", "time = \"begun\"", &["+ dlq.ingest = 1", "`begun` is null or missing"]),
        ("time = \"started_at\"", "time = \"started_at\"\narrival = \"seen\"", &["no record of `calls` has `seen`"]),
    ];
    for (old, new, words) in cases {
        let scratch = Scratch::copy_of("examples/payments");
        scratch.edit("payments.toml", old, new);
        scratch.run("corrflow test").expect(1, words);
    }
}

#[test]
fn what_is_unexpected_is_shown_as_it_would_be_expected() {
    let scratch = Scratch::copy_of("examples/payments");
    scratch.edit(SUITE, "amount = 99", "amount = 100.5");
    let shown = scratch.run("corrflow test").expect(1, &[]).stdout;
    let item = shown.lines().find_map(|line| line.trim().strip_prefix("+ ")).unwrap();
    scratch.edit(SUITE, "expect = []", &format!("expect = [{item}]"));
    scratch.run("corrflow test").expect(0, &[]);
}

#[test]
fn a_faulty_file_is_refused_with_line_and_key() {
    let cases: [(&str, &str, &[&str]); 10] = [
        ("format = 1", "format = 2\nnew = true", &["up to format 1", "test.toml:2:"]),
        ("format = 1", "", &["no usable `format`"]),
        ("expect = []", "expcet = []", &["tests[1].expcet: unknown key", "test.toml:19:", "did you mean `expect`"]),
        ("expect = []", "", &["the key `expect` is missing"]),
        ("events.calls", "events.call", &["tests[0].events.call:", "test.toml:10:", "did you mean `calls`"]),
        ("{ total = 720 }", "{ totl = 720 }", &["tests[2].expect[0].versions[1].values.totl:", "did you mean `total`"]),
        ("start = 2025-03-03T09:55:00Z", "start = \"soon\"", &["tests[0].expect[0].start:", "is not a time"]),
        ("{ entity = \"c-17\",", "{ scope = \"x\", entity = \"c-17\",", &["tests[0].expect[0].scope:"]),
        ("\"final\"", "\"done\"", &["unknown value `done`"]),
        ("dlq.late", "dlq.lat", &["did you mean `late`"]),
    ];
    for (old, new, words) in cases {
        let scratch = Scratch::copy_of("examples/payments");
        scratch.edit(SUITE, old, new);
        assert_eq!(scratch.run("corrflow test").expect(2, words).stdout, "");
    }
}
