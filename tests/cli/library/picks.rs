//! `--scope`.

use super::{found, pipeline, replay, scope, scopes};
use crate::support::Scratch;
use crate::support::handwritten::source;

/// `chained` reads `login_ann`, and `calls` is the only reader of its source.
fn library() -> Scratch {
    let rest = [
        scope("login_ann", "who = 'ann'", ""),
        scope("login_bob", "who = 'bob'", "id = 'DET-7'"),
        scope("chained", "TRUE", "").replace("source = 'pay'", "source = 'logins'"),
        scope("calls", "TRUE", "").replace("source = 'pay'", "source = 'call'"),
        source("call", ""),
        "[sources.logins]\nscope = 'login_ann'\n[insights.both]\nscopes = ['login_ann', 'login_bob']\nstatement = 'x'"
            .into(),
    ];
    let scratch = pipeline("", &rest.concat());
    scratch.write("call.jsonl", "");
    scratch
}

#[test]
fn a_replay_takes_the_picked_scopes_and_those_that_they_read() {
    let scratch = library();
    replay(&scratch, "");
    let whole = scratch.records("out/correlation.chained.jsonl");
    std::fs::remove_file(scratch.path("call.jsonl")).unwrap();
    replay(&scratch, "--scope chained");
    assert_eq!(
        (scopes(&scratch), scratch.records("out/correlation.chained.jsonl")),
        ("login_ann chained".into(), whole)
    );
    replay(&scratch, "--scope det-7 --scope '*_a?n'");
    assert_eq!([scopes(&scratch), found(&scratch, "login_bob")], ["login_ann login_bob", "bob"]);
    assert_eq!(scratch.records("out/insight.p.jsonl").len(), 2);
    let ended = scratch.run("corrflow validate p.toml --scope 'login_*'").expect(0, &["1 source, 2 scopes"]);
    assert_eq!(ended.stderr, "");
}

#[test]
fn a_pattern_that_picks_nothing_is_refused() {
    let scratch = library();
    for (pattern, words) in [("chianed", "did you mean `chained`"), ("login", "'*login*'"), ("a[", "invalid")] {
        scratch.run(&format!("corrflow replay p.toml --scope calls --scope '{pattern}'")).expect(2, &[words]);
    }
}

#[test]
fn rule_tests_say_only_what_they_expect_of_the_picked_scopes() {
    let scratch = library();
    scratch.write(
        "p.test.toml",
        "format = 1\n[[tests]]\nname = 'both'\nscopes = ['login_ann', 'login_bob']\n\
         events.pay = [{ at = 1, seen = 1, who = 'ann' }]\n\
         expect = [{ scope = 'login_ann', entity = 'ann' }, { scope = 'login_bob', entity = 'bob' }]\n\
         [[tests]]\nname = 'calls'\nscopes = ['calls']\nevents.call = []\nexpect = []\n",
    );
    scratch.run("corrflow test --scope login_ann").expect(0, &["1 test passed"]);
    scratch.run("corrflow test --scope login_bob --scope calls").expect(1, &["1 of 2 tests failed"]);
    scratch.run("corrflow test --scope chained").expect(2, &["no test looks at"]);
    scratch.run("corrflow test --scope cals").expect(2, &["did you mean `calls`"]);
}

#[cfg(feature = "state")]
#[test]
fn the_state_of_other_scopes_is_left_alone() {
    let scratch = library();
    replay(&scratch, "--state state");
    let before = scratch.tree("out");
    let picked = "corrflow replay p.toml --out out --state state --scope calls --reset-scope chained";
    scratch.run(picked).expect(2, &["had no --scope"]);
    assert_eq!(scratch.tree("out"), before);
    scratch.run("corrflow replay p.toml --out part --state part-state --scope calls").expect(0, &[]);
    scratch.run("corrflow replay p.toml --out part --state part-state").expect(2, &["had --scope calls"]);
}
