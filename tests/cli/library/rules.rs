//! What a scope says of itself, and `enabled`.

use serde_json::json;

use super::{found, pipeline, replay, scope};
use crate::support::handwritten::columns;

const DESCRIBED: &str = "id = 'DET-1'\ntitle = 'A \"title\"'\ndescription = '''Two\nlines'''\nseverity = 'high'\n\
                         tags = ['fraud', 'cards']\nauthor = 'Ann'\nreferences = ['https://example.com/runbook']";

fn reader(name: &str, condition: &str, more: &str) -> String {
    scope(name, condition, more).replace("source = 'pay'", "source = 'alerts'")
}

#[test]
fn correlations_carry_the_rule_and_other_scopes_can_read_it() {
    let rest = [
        scope("described", "who = 'ann'", DESCRIBED),
        scope("plain", "who = 'ann'", "enabled = true"),
        "[sources.alerts]\nscope = 'described'\n".to_owned(),
        reader("high", "rule.severity = 'high' AND rule.tags = 'cards'", "")
            .replace("where", "fields = ['rule.id'], where"),
        reader("low", "rule.severity = 'low'", ""),
    ];
    let scratch = pipeline("", &rest.concat());
    replay(&scratch, "");
    let rule = json!({
        "id": "DET-1", "title": "A \"title\"", "severity": "high", "tags": ["fraud", "cards"], "author": "Ann",
        "description": "Two\nlines", "references": ["https://example.com/runbook"],
    });
    assert_eq!(scratch.records("out/correlation.described.jsonl")[0]["rule"], rule);
    assert_eq!(columns(&scratch, "correlation.plain", &["/rule"]), ["-"]);
    assert_eq!(columns(&scratch, "correlation.high", &["/evidence/0/fields/rule.id"]), ["DET-1"]);
    assert_eq!(found(&scratch, "low"), "");
}

#[test]
fn a_disabled_scope_finds_nothing_and_proves_no_absence() {
    let unless = "[scopes.unless]\nentity = 'customer'\nwindow = { tumbling = '10s' }\n\
                  events = [{ role = 'pay', source = 'pay' }, { role = 'alert', source = 'alerts', max = 0 }]\n";
    let rest =
        [&scope("off", "TRUE", "enabled = false"), &scope("on", "TRUE", ""), "[sources.alerts]\nscope = 'off'\n"];
    let scratch = pipeline("", &rest.concat());
    scratch.append("p.toml", &reader("reads", "TRUE", ""));
    scratch.append("pay.jsonl", "{\"at\":60,\"seen\":60,\"who\":\"di\"}\n");
    for flags in ["--strict", "--strict --batch --workers 2"] {
        replay(&scratch, flags);
        assert_eq!(["off", "on", "reads"].map(|it| found(&scratch, it)), ["", "ann bob cy di", ""]);
        assert!(scratch.records("out/audit.jsonl").is_empty());
    }
    scratch.append("p.toml", unless);
    scratch.append("p.toml", &unless.replace("unless", "either").replace("max = 0", "min = 0"));
    replay(&scratch, "--strict");
    assert_eq!([found(&scratch, "unless"), found(&scratch, "either")], ["", "ann bob cy di"]);
    assert_eq!(columns(&scratch, "correlation.either", &["/gaps/0/reason"])[0], "suspended");
    scratch.run("corrflow validate p.toml").expect(0, &["5 scopes (3 disabled)", "needs `off`, which is disabled"]);
    scratch.run("corrflow explain p.toml --scope off --entity ann").expect(2, &["enabled = false"]);
}

#[cfg(feature = "state")]
mod restarts {
    use super::super::live::{send, start};
    use super::*;

    const SAID: [&str; 5] = ["/entity", "/version", "/status", "/counts/pay", "/rule/title"];

    #[test]
    fn other_metadata_after_a_kill_loses_and_doubles_nothing() {
        let scratch = pipeline("", &scope("a", "TRUE", "emit = 'early'\ntitle = 'Old'"));
        scratch.write("pay.jsonl", "");
        let mut running = start(&scratch, "");
        send(&scratch, &mut running, &[(1, "ann")]);
        drop(running);
        scratch.edit("p.toml", "title = 'Old'", "title = 'New'\nseverity = 'low'");
        let mut running = start(&scratch, "--workers 2");
        send(&scratch, &mut running, &[(2, "ann")]);
        drop(running);
        scratch.edit("p.toml", "title = 'New'\nseverity = 'low'", "");
        let mut running = start(&scratch, "");
        send(&scratch, &mut running, &[(20, "bob")]);
        running.stop().expect(0, &["Resuming after"]);
        assert_eq!(
            columns(&scratch, "correlation.a", &SAID),
            ["ann 1 provisional 1 Old", "ann 2 provisional 2 New", "ann 3 final 2 -", "bob 1 provisional 1 -"]
        );
    }

    #[test]
    fn recovery_gives_other_scopes_the_rule_that_they_had_read() {
        let rest = scope("a", "TRUE", "emit = 'early'\nseverity = 'high'") + "[sources.alerts]\nscope = 'a'\n";
        let scratch = pipeline("", &(rest + &reader("urgent", "rule.severity = 'high'", "emit = 'early'")));
        scratch.write("pay.jsonl", "");
        let mut running = start(&scratch, "");
        send(&scratch, &mut running, &[(1, "ann")]);
        running.stop().expect(0, &[]);
        send(&scratch, &mut start(&scratch, ""), &[(2, "bob")]);
        scratch.edit("p.toml", "severity = 'high'", "severity = 'low'");
        send(&scratch, &mut start(&scratch, "--workers 2"), &[(3, "bob"), (3, "cy")]);
        send(&scratch, &mut start(&scratch, ""), &[]);
        assert_eq!(
            columns(&scratch, "correlation.urgent", &SAID[..3]),
            ["ann 1 provisional", "bob 1 provisional", "bob 2 retracted"]
        );
    }

    /// Someone may have read the line already, so it must not be cut off and written again.
    #[test]
    fn a_line_that_was_written_and_not_committed_stays_as_it_is() {
        let scratch = pipeline("", &scope("a", "who = 'ann'", "emit = 'early'\ntitle = 'Old'"));
        scratch.write("pay.jsonl", "");
        start(&scratch, "").stop();
        scratch.append("pay.jsonl", "{\"at\":1,\"who\":\"ann\"}\n");
        assert_eq!(scratch.run("CORRFLOW_FAULT=output-sent:1 corrflow run p.toml --out out").status, None);
        scratch.edit("p.toml", "'Old'", "'A longer one'");
        let mut running = start(&scratch, "");
        send(&scratch, &mut running, &[(2, "ann")]);
        assert_eq!(
            columns(&scratch, "correlation.a", &SAID),
            ["ann 1 provisional 1 Old", "ann 2 provisional 2 A longer one"]
        );
    }

    #[test]
    fn a_scope_that_is_disabled_for_a_while_keeps_its_state() {
        let rest = scope("a", "TRUE", "emit = 'early'\nenabled = true") + &scope("quiet", "TRUE", "enabled = true");
        let scratch = pipeline("", &rest);
        let set = |old: &str, new: &str| (0..2).for_each(|_| scratch.edit("p.toml", old, new));
        let run = |events: &[(i64, &str)]| send(&scratch, &mut start(&scratch, ""), events);
        scratch.write("pay.jsonl", "");
        run(&[(1, "ann")]);
        set("enabled = true", "enabled = false");
        run(&[(2, "ann"), (2, "bob")]);
        set("enabled = false", "enabled = true");
        run(&[(3, "ann"), (11, "cy")]);
        let said = |scope: &str| {
            columns(&scratch, &format!("correlation.{scope}"), &["/entity", "/status", "/counts/pay", "/gaps/0/reason"])
        };
        assert_eq!(said("quiet"), ["ann final 2 suspended"]);

        // What has been emitted goes on to its end, and nothing new is.
        set("enabled = true", "enabled = false");
        run(&[(30, "di")]);
        assert_eq!(said("quiet").len(), 1);
        let last = said("a").pop().unwrap();
        assert!(last.starts_with("cy final 1") && !found(&scratch, "a").contains("bob"), "{:?}", said("a"));
        assert_eq!(
            columns(&scratch, "audit", &["/action"]),
            ["disable", "enable", "disable"].map(|it| [it; 2]).concat()
        );
    }
}
