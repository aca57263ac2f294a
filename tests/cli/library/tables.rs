//! A table that several scopes use.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::handwritten::{lines, prepare, source};

/// They differ in what they keep of the table, and in how long they can be revised and keep their events.
const USES: [(&str, &str, &str); 6] = [
    ("window = { tumbling = '10s' }", "$row.why", ""),
    ("window = { tumbling = '20s' }\nallowed_lateness = '30s'", "$row.why", ""),
    ("window = { sliding = '40s', every = '5s' }", "$row.why", ""),
    ("window = { session = '4s' }\nallowed_lateness = '5s'", "$row.why", ""),
    ("window = { sliding = '30s', every = '10s' }", "$row.level", ""),
    ("window = { tumbling = '10s' }\nallowed_lateness = '10s'", "$row.why", ", ttl = '25s'"),
];

fn using(name: &str, (window, field, more): (&str, &str, &str)) -> String {
    format!(
        "[scopes.{name}]\nentity = 'customer'\nemit = 'early'\n{window}\n\
         context.row = {{ table = 'list', matches = 'shop'{more} }}\n\
         events = [{{ role = 'pay', source = 'pay', where = '$row', fields = ['{field}'] }}]\n"
    )
}

/// Events, and updates of a table of which some are late, too late or faulty.
fn trace(seed: u64) -> Scratch {
    let (mut random, mut events, mut rows) = (Rng::with_seed(seed), Vec::new(), Vec::new());
    for seen in 100..400 {
        events.push(
            json!({ "at": seen - random.i64(0..8), "seen": seen, "who": random.u8(..3), "shop": random.u8(..5) }),
        );
        if random.u8(..4) == 0 {
            let (shop, at) = (random.u8(..12).checked_sub(1).map(|it| it % 5), seen - random.i64(0..40));
            let row = json!({ "at": at, "seen": seen, "shop": shop, "why": seen, "level": random.u8(..3) });
            rows.push(if random.u8(..20) == 0 { Value::Null } else { row });
        }
    }
    let table = "[tables.list]\npath = 'list.jsonl'\nkey = 'shop'\ntime = 'at'\narrival = 'seen'\n";
    let scopes: String = USES.iter().enumerate().map(|(n, it)| using(&format!("s{n}"), *it)).collect();
    let scratch = prepare(&(source("pay", "") + table + &scopes), &[("pay", &events)]);
    scratch.write("list.jsonl", lines(&rows));
    scratch
}

#[test]
fn each_scope_gets_what_it_would_if_it_had_the_table_to_itself() {
    let scratch = trace(1);
    let all = scratch.run("corrflow replay p.toml --out all --workers 3").expect(0, &[]);
    let rows = scratch.summary("all")["sources"]["s0.row"]["read"].as_u64().unwrap();
    assert!(all.stderr.contains(&format!("read {} records", 300 + rows)), "{}", all.stderr);
    for name in (0..USES.len()).map(|n| format!("s{n}")) {
        scratch.run(&format!("corrflow replay p.toml --out one --overwrite --scope {name}")).expect(0, &[]);
        let source = format!("{name}.row");
        for output in [&format!("correlation.{name}"), "dlq.ingest", "dlq.resolution", "dlq.late"] {
            let [all, one] = ["all", "one"].map(|out| {
                let mut records = scratch.records(&format!("{out}/{output}.jsonl"));
                records.retain(|it| it["scope"] == name || it["source"] == source);
                records
            });
            assert!(all == one && (!all.is_empty() || output == "dlq.late"), "{output} of {name}");
        }
        let [all, one] = ["all", "one"].map(|out| scratch.summary(out));
        assert_eq!(
            (&all["scopes"][&name], &all["sources"][&source]),
            (&one["scopes"][&name], &one["sources"][&source])
        );
    }
}

#[cfg(feature = "state")]
#[test]
fn crashes_and_small_rounds_change_no_byte() {
    let scratch = trace(2);
    scratch.run("corrflow replay p.toml --out plain").expect(0, &[]);
    scratch.edit("p.toml", "tick = '1s'", "tick = '1s'\ncheckpoint_interval = '0s'");
    let mut crashes = 0;
    loop {
        let (fault, workers) = ("CORRFLOW_FAULT=small-rounds,after-checkpoint:12", 1 + crashes % 3);
        let ended = scratch.run(&format!("{fault} corrflow replay p.toml --out out --state state --workers {workers}"));
        if ended.status.is_some() {
            ended.expect(0, &[]);
            break;
        }
        crashes += 1;
    }
    assert!(crashes > 0);
    let outputs =
        |out| Vec::from_iter(scratch.tree(out).into_iter().filter(|(it, _)| it.extension() == Some("jsonl".as_ref())));
    assert_eq!(outputs("out"), outputs("plain"));
}

#[cfg(feature = "state")]
mod restarts {
    use super::super::live::{send, start};
    use super::*;
    use crate::support::handwritten::columns;

    fn asking(name: &str, field: &str) -> String {
        using(name, ("window = { tumbling = '10s' }", field, "")).replace("'shop'", "'who'").replace("early", "final")
    }

    fn told(scratch: &Scratch, scope: &str) -> String {
        let fields = ["/entity", "/evidence/0/fields/$row.why", "/evidence/0/fields/$row.level"];
        columns(scratch, &format!("correlation.{scope}"), &fields).join(", ").replace(" -", "")
    }

    /// Two scopes had each read the table. The run was killed with an edit and two bad rows after its checkpoint.
    #[test]
    fn a_run_in_which_each_use_was_read_alone_recovers() {
        let scratch = Scratch::copy_of("tests/fixtures/format-2-tables");
        let mut running = start(&scratch, "--state state --workers 2");
        scratch.append("list.csv", "cy,new,5\n");
        send(&scratch, &mut running, &[(3, "cy")]);
        running.stop().expect(0, &["Resuming after"]);
        scratch.append("p.toml", &asking("added", "$row.why"));
        let mut running = start(&scratch, "--state state");
        send(&scratch, &mut running, &[(11, "ann"), (20, "di")]);
        running.stop().expect(0, &[]);
        assert_eq!(told(&scratch, "added"), "ann debt");
        assert!(told(&scratch, "why").starts_with("ann debt, bob fraud, cy new,"), "{}", told(&scratch, "why"));
        assert!(
            told(&scratch, "level").starts_with("ann 1, bob 2, cy 5,") && told(&scratch, "level").ends_with("ann 1")
        );
    }

    #[test]
    fn so_does_a_replay() {
        let scratch = Scratch::copy_of("tests/fixtures/format-2-tables");
        scratch.run("corrflow replay replay.toml --out plain").expect(0, &[]);
        let resumed = "corrflow replay replay.toml --out replay/out --state replay/state --workers 2";
        scratch.run(resumed).expect(0, &["Resuming after"]);
        for scope in ["why", "level"] {
            let [resumed, plain] =
                ["replay/out", "plain"].map(|it| scratch.records(&format!("{it}/correlation.{scope}.jsonl")));
            assert_eq!(resumed, plain);
        }
        assert_eq!(scratch.summary("replay/out"), scratch.summary("plain"));
    }

    #[test]
    fn scopes_that_come_and_go_get_the_whole_table_and_its_edits() {
        let (a, b) = (asking("a", "$row.why"), asking("b", "$row.level"));
        let table = "[tables.list]\npath = 'list.csv'\nkey = 'who'\n";
        let scratch = prepare(&(source("pay", "") + table + &a + &b), &[("pay", &[])]);
        let replace = |rows: &str| {
            scratch.write("next", format!("who,why,level\n{rows}"));
            std::fs::rename(scratch.path("next"), scratch.path("list.csv")).unwrap();
        };
        let ask = |running: &mut _, at: i64| send(&scratch, running, &[(at, "ann"), (at, "bob"), (at + 10, "cy")]);
        replace("ann,old,1\n");
        let mut running = start(&scratch, "--workers 2");
        ask(&mut running, 0);
        running.stop().expect(0, &[]);

        // `a` has read for both, and goes. `c` can take the rows of `b`, and `d` needs those that `a` had.
        scratch.edit("p.toml", &a, &(asking("c", "$row.level") + &asking("d", "$row.why")));
        let mut running = start(&scratch, "--reset-scope a --workers 3");
        ask(&mut running, 20);
        replace("ann,new,1\nbob,new,2\n");
        ask(&mut running, 40);
        drop(running);
        replace("bob,new,3\n");
        let mut running = start(&scratch, "--reset-scope a");
        ask(&mut running, 60);
        running.stop().expect(0, &[]);
        let mut running = start(&scratch, "");
        ask(&mut running, 80);
        running.stop().expect(0, &[]);
        assert_eq!(
            ["a", "b", "c", "d"].map(|scope| told(&scratch, scope)),
            [
                "ann old",
                "ann 1, ann 1, ann 1, bob 2, bob 3, bob 3",
                "ann 1, ann 1, bob 2, bob 3, bob 3",
                "ann old, ann new, bob new, bob new, bob new"
            ]
        );
    }
}
