//! `sequence` from end to end: overlap, choices, indexed equalities, the limit, and state of format 1.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::handwritten::{columns, prepare, source};

/// The exit status of a replay that gave something up.
const INCOMPLETE: i32 = 1;
const PAYMENT: &str = "{ role = 'added', source = 'log', where = \"kind = 'added'\" },
    { role = 'paid', source = 'log', where = \"kind = 'paid'\", provided = 'PROVIDED' }";
const PROCESSES: &str = "{ role = 'editor', source = 'log', where = \"kind = 'editor'\" },
    { role = 'shell', source = 'log', where = \"kind = 'shell'\", provided = 'of = $editor.n' },
    { role = 'script', source = 'log', where = \"kind = 'script'\", provided = 'of = $shell.n' }";

/// An event's kind, and its fields `n` and `of`.
type Event = (&'static str, i64, i64);

/// One entity's events, a second apart. Each one's id is its place.
fn with_events(keys: &str, steps: &str, events: impl IntoIterator<Item = Event>) -> Scratch {
    let record =
        |(at, (kind, n, of))| json!({ "id": at, "at": at, "seen": at, "who": "x", "kind": kind, "n": n, "of": of });
    let records: Vec<Value> = events.into_iter().enumerate().map(record).collect();
    let scope = format!("operator = 'sequence'\nentity = 'customer'\nwithin = '1d'\n{keys}\nevents = [{steps}]");
    prepare(&format!("{}[scopes.s]\n{scope}", source("log", "event_id = 'id'")), &[("log", &records)])
}

/// The ids of each final correlation's events, and the reason of its gap.
#[track_caller]
fn finals(scratch: &Scratch, status: i32) -> Vec<String> {
    scratch.run("corrflow replay p.toml --out out").expect(status, &[]);
    let pointers = ["/status", "/evidence/0/id", "/evidence/1/id", "/evidence/2/id", "/gaps/0/reason"];
    let versions = columns(scratch, "correlation.s", &pointers);
    versions.iter().filter_map(|it| Some(it.strip_prefix("final ")?.replace(" -", ""))).collect()
}

#[track_caller]
fn explained(scratch: &Scratch) -> Value {
    let ended = scratch.run("corrflow explain p.toml --entity x --limit 1000 --json").expect(0, &[]);
    serde_json::from_str::<Value>(&ended.stdout).unwrap()["windows"].take()
}

fn payment(provided: &str) -> String {
    PAYMENT.replace("PROVIDED", provided)
}

#[test]
fn interleaved_matches_are_two_unless_overlap_is_skip() {
    let events = [("added", 1, 0), ("added", 2, 0), ("added", 2, 0), ("paid", 1, 0), ("paid", 2, 0)];
    let [plain, skip, all] = ["max_evidence = 1", "overlap = 'skip'", "overlap = 'all'"]
        .map(|keys| with_events(keys, &payment("n = $added.n"), events));
    assert_eq!(finals(&plain, 0), ["0 3", "1 4"]);
    assert_eq!(finals(&skip, 0), ["0 3"]);
    assert_eq!(finals(&all, 0), ["0 3", "1 4", "2 4"]);
    for (windows, taken) in [(explained(&plain), 1), (explained(&skip), 0)] {
        assert_eq!(windows[2]["reasons"][0]["by"], windows[taken]["id"]);
    }
}

#[test]
fn the_choice_that_ends_first_is_taken() {
    let shells = [("editor", 1, 0), ("shell", 2, 1), ("shell", 3, 1), ("shell", 3, 1)];
    let scratch = with_events("", PROCESSES, [&shells[..], &[("script", 4, 3), ("script", 5, 2)]].concat());
    assert_eq!(finals(&scratch, 0), ["0 2 4"]);
    assert_eq!(explained(&scratch)[0]["stands"], true);

    let reason = &explained(&with_events("", PROCESSES, [&shells[..], &[("script", 4, 9)]].concat()))[0]["reasons"][0];
    let said = ["/role", "/after/id", "/skipped", "/has_other_choices"].map(|it| reason.pointer(it).unwrap().clone());
    assert_eq!(said, [json!("script"), json!("1"), json!(1), json!(true)]);
}

#[test]
fn equality_has_no_limit() {
    let added = (0..1_000).map(|n| ("added", n, 0));
    let paid = (0..1_000).rev().map(|n| ("paid", n, 0));
    let scratch = with_events("max_skipped = 0", &payment("$added.n = n"), added.chain(paid));
    let mut lists = [finals(&scratch, 0), (0..1_000).map(|n| format!("{n} {}", 1_999 - n)).collect()];
    lists.iter_mut().for_each(|list| list.sort());
    assert_eq!(lists[0], lists[1]);

    let editors = (0..500).map(|n| ("editor", n, -1));
    let shells = (1_000..2_000).map(|n| ("shell", n, 0));
    assert_eq!(
        finals(&with_events("", PROCESSES, editors.chain(shells).chain([("script", 0, 1_999)])), 0),
        ["0 1499 1500"]
    );
}

#[test]
fn attempts_that_would_try_the_same_events_share_them() {
    let steps =
        format!("{{ role = 'device', source = 'log', where = \"kind = 'device'\" }}, {}", payment("n = $added.n"));
    let events =
        (0..2_000).flat_map(|n| [("device", 0, 0), ("added", n, 0)]).chain([("paid", 700, 0), ("paid", 1_500, 0)]);
    let scratch = with_events("", &steps, events);
    assert_eq!(finals(&scratch, 0), ["0 1401 4000", "1402 3001 4001"]);

    let events =
        [("device", 0, 0), ("added", 1, 0), ("device", 0, 0), ("added", 2, 0), ("paid", 2, 0), ("device", 0, 0)];
    let windows = explained(&with_events("", &steps, events));
    assert_eq!(windows[1]["reasons"][0]["by"], windows[0]["id"]);
    assert_eq!(windows[2]["reasons"][0]["role"], "added");
}

#[test]
fn choices_do_not_multiply_along_a_chain() {
    let step = |index| match index {
        0 => "{ role = 'r0', source = 'log', where = \"kind = 'start'\" }".to_owned(),
        _ => format!("{{ role = 'r{index}', source = 'log', provided = 'of = $r{}.n' }}", index - 1),
    };
    // Each of 20 steps has 10 events that fit.
    let events = [("start", 0, -1)].into_iter().chain((0..200).map(|at| ("next", at / 10 + 1, at / 10)));
    assert_eq!(finals(&with_events("", &Vec::from_iter((0..=20).map(step)).join(","), events), 0), ["0 1 11"]);
}

#[test]
fn an_attempt_with_no_competitor_has_no_limit_unless_one_is_set() {
    let events = || [("added", 5, 0)].into_iter().chain((0..1_000).map(|_| ("paid", 1, 0))).chain([("paid", 9, 0)]);
    assert_eq!(finals(&with_events("", &payment("n > $added.n"), events()), 0), ["0 1001"]);
    assert_eq!(finals(&with_events("max_skipped = 256", &payment("n > $added.n"), events()), INCOMPLETE), [""; 0]);
}

#[test]
fn what_the_limit_gives_up_is_listed_and_marks_the_results() {
    // The first two attempts have 257 and 256 later ones when they skip their 257th event.
    let added = (0..258).map(|_| ("added", 5, 0));
    let paid = (0..257).map(|_| ("paid", 1, 0)).chain([("paid", 9, 0)]);
    let scratch = with_events("", &payment("n > $added.n"), added.chain(paid));
    assert_eq!(finals(&scratch, INCOMPLETE), ["2 515 max_skipped"]);
    let listed = columns(&scratch, "dlq.shed", &["/reason", "/entity", "/window/start"]);
    assert_eq!(listed, ["max_skipped x 1970-01-01T00:00:00Z", "max_skipped x 1970-01-01T00:00:01Z"]);
    assert_eq!(scratch.summary("out")["scopes"]["s"]["undecided"], 2);
    let windows = explained(&scratch);
    let kinds = [0, 1, 2, 3].map(|index| windows[index]["reasons"][0]["kind"].as_str());
    assert_eq!(kinds, [Some("max_skipped"), Some("max_skipped"), None, Some("overlap")]);
}

#[test]
fn at_the_limit_an_attempt_goes_on_with_its_earliest_choice() {
    let editors = (0..9).map(|_| ("editor", 0, -1));
    let shells = (1..20).map(|n| ("shell", n, 0));
    let steps = PROCESSES.replace("of = $shell.n", "of >= $shell.n");
    let scratch = with_events("max_skipped = 4", &steps, editors.chain(shells).chain([("script", 0, 1)]));
    assert_eq!(finals(&scratch, 0), ["0 9 28 max_skipped"]);
}

/// The run was killed with `dan`'s events after its checkpoint. Under its rules `ann`'s second match was left out for
/// good, `bob`'s, `dan`'s and one of `eve`'s were left out so far, and `cat`'s took the first payee that was added.
#[cfg(feature = "state")]
#[test]
fn open_matches_of_format_1_are_revised_under_the_new_rules_and_finals_stay() {
    let command = "corrflow run p.toml --out out --state state --workers 2";
    let event = |at: i64| format!("{}\n", json!({ "id": at, "at": at, "who": "zed", "kind": "login" }));
    for stop in ["", "TERM", "KILL"] {
        let scratch = Scratch::copy_of("tests/fixtures/format-1-sequence");
        let versions =
            || columns(&scratch, "correlation.s", &["/evidence/0/id", "/evidence/2/id", "/version", "/status"]);
        let before = versions();
        if !stop.is_empty() {
            let running = scratch.start(command).until_it_says("running");
            if stop == "KILL" {
                scratch.append("log.jsonl", &event(69));
                crate::support::eventually("the revisions", || versions().len() > before.len());
            }
            running.signal(stop);
            running.wait();
        }
        let running = scratch.start(command).until_it_says("running");
        scratch.append("log.jsonl", &event(70));
        crate::support::eventually("the revisions", || versions().len() >= before.len() + 5);
        scratch.append("log.jsonl", &event(110));
        crate::support::eventually("the finals", || versions().len() >= before.len() + 12);
        running.stop().expect(0, &["Resuming after"]);
        let mut after = versions().strip_prefix(&before[..]).unwrap().to_vec();
        after.sort();
        let expected = "bob40 bob44 2 final, bob41 bob45 1 confirmed, bob41 bob45 2 final, cat46 cat49 2 confirmed, \
                        cat46 cat49 3 final, dan61 dan65 2 final, dan62 dan66 1 confirmed, dan62 dan66 2 final, \
                        eve51 eve55 2 final, eve52 eve58 1 confirmed, eve52 eve58 2 final, eve56 eve58 2 retracted";
        assert_eq!(after.join(", "), expected, "stopped with {stop:?}");
    }
}
