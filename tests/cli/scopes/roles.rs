//! Roles that span several sources or name the entity themselves, and the values that keep a whole distribution.

use serde_json::{Value, json};

use crate::support::handwritten::{assert_refused, columns, replay, source};

fn timed(records: Vec<Value>) -> Vec<Value> {
    let at = |(mut record, at): (Value, i64)| {
        record["seen"] = at.into();
        record["at"] = record.get("at").cloned().unwrap_or(at.into());
        record
    };
    records.into_iter().zip(1..).map(at).collect()
}

const PASSED_ON: &str = r#"
[scopes.passed_on]
operator = "sequence"
entity = "account"
within = "1m"
allowed_lateness = "1m"
events = [
  { role = "received", source = "pay", entity_key = "payee" },
  { role = "sent", source = "pay", entity_key = "payer" },
]
"#;

#[test]
fn the_payee_of_one_step_is_the_payer_of_the_next() {
    let transfers = timed(vec![
        json!({ "at": 1, "payer": "bob", "payee": "cat" }),
        // At one time, the order of the file decides, whichever key names the entity.
        json!({ "at": 1, "payer": "ann", "payee": ["bob", "dan"] }),
        json!({ "payer": "eve", "payee": "eve" }),
        json!({ "payer": "dan" }),
        json!({ "amount": 1 }),
    ]);
    let scratch = replay(&(source("pay", "") + PASSED_ON), &[("pay", &transfers)]);
    let shown = ["/entity", "/status", "/evidence/0/id", "/evidence/1/id"];
    assert_eq!(columns(&scratch, "correlation.passed_on", &shown), ["dan final 0:1 0:3"]);
    let counts = &scratch.summary("out")["scopes"]["passed_on"];
    assert_eq!(json!([counts["admitted"], counts["unresolved"], counts["unmatched"]]), json!([4, 1, 0]));
    let words = ["0:0 of 1970-01-01T00:00:01Z was admitted as `sent`", "was admitted as `received`"];
    scratch.run("corrflow explain p.toml --entity bob").expect(0, &words);
    scratch.run("corrflow explain p.toml").expect(2, &["add --entity KEY"]);
    scratch.write("typo.toml", source("pay", "") + &PASSED_ON.replace("payee", "payr").replace("payer", "payr"));
    assert!(scratch.run("corrflow replay typo.toml").stderr.contains("correct the role's `entity_key`"));
    assert_refused(
        &scratch,
        &[
            ("\"account\"", "'*'", "puts all events in one group"),
            (", entity_key = \"payer\"", "", "has no entity class `account`"),
            ("\"payer\"", "'payer', or = [{ source = 'pay', times = 2 }]", "it holds for the whole role"),
            ("\"payer\"", "'payer', or = { source = 'pay' }", "expected a list of tables"),
            ("\"payer\"", "'payer', or = [{ source = 'pays' }]", "did you mean `pay`?"),
            ("\"payer\"", "'payer', rename = { a = '' }", "rename"),
        ],
    );
}

#[test]
fn a_changed_row_is_withdrawn_from_each_entity_that_it_named() {
    let change = |id: u8, at: i64, payer: &str, payee: &str| {
        let seen = if payee == "eve" { 9 } else { at };
        json!({ "op": "u", "source": {}, "after": { "id": id, "at": at, "seen": seen, "payer": payer, "payee": payee } })
    };
    let changes =
        [change(1, 1, "ann", "bob"), change(2, 2, "bob", "cat"), change(3, 5, "x", "y"), change(1, 1, "ann", "eve")];
    let pipeline = source("pay", "format = 'debezium'\nchanges = 'revise'\nprimary_key = 'id'") + PASSED_ON;
    let scratch = replay(&pipeline, &[("pay", &changes)]);
    assert_eq!(columns(&scratch, "correlation.passed_on", &["/entity", "/status"]), ["bob confirmed", "bob retracted"]);
}

#[test]
fn alternatives_share_one_count_and_each_names_its_own_fields() {
    let pipeline = source("windows", "")
        + &source("ssh", "")
        + r#"
[scopes.spraying]
entity = "customer"
window = { tumbling = "1m" }
values = { sent = "sum($failure.bytes)" }

[[scopes.spraying.events]]
role = "failure"
min = 3
distinct = "user"
fields = ["user"]
source = "windows"
where = "code < 2"
rename = { user = "Target" }
or = [
  { source = "windows", where = "code IN (1, 2)", entity_key = "origin", rename = { user = "Subject" } },
  { source = "ssh", rename = { bytes = "size" } },
]

[[scopes.spraying.events]]
role = "any"
source = "windows"
fields = ["user"]
"#;
    let windows = timed(vec![
        json!({ "code": 1, "who": "h", "origin": "h", "Target": "ann", "Subject": "x", "user": "plain", "bytes": 1 }),
        json!({ "code": 2, "who": "other", "origin": "h", "Target": "x", "Subject": "bob", "bytes": 2 }),
    ]);
    let ssh = ["ann", "cat"].map(|user| json!({ "at": 5, "seen": 5, "who": "h", "user": user, "size": 4 }));
    let scratch = replay(&pipeline, &[("windows", &windows), ("ssh", &ssh)]);
    let [record] = &scratch.records("out/correlation.spraying.jsonl")[..] else { panic!("not one correlation") };
    assert_eq!(json!([record["counts"], record["values"]]), json!([{ "failure": 3, "any": 1 }, { "sent": 7 }]));
    let cited = |it: &Value| format!("{} {} {}", it["role"], it["source"], it["fields"]["user"]).replace('"', "");
    assert_eq!(
        record["evidence"].as_array().unwrap().iter().map(cited).collect::<Vec<_>>(),
        ["failure windows ann", "any windows plain", "failure windows bob", "failure ssh cat"]
    );
}

#[test]
fn a_partial_key_leaves_null_parts_empty() {
    let pipeline = source("log", "")
        + "[scopes.s]\nentity = 'pair'\nwindow = { tumbling = '1m' }\n"
        + "events = [{ role = 'r', source = 'log', entity_key = ['a', 'b'], partial_key = true }]";
    let records = timed(vec![
        json!({ "a": "x|", "b": 1 }),
        json!({ "a": "x|" }),
        json!({ "a": "", "b": [1, 2] }),
        json!({ "c": 1 }),
    ]);
    let scratch = replay(&pipeline, &[("log", &records)]);
    assert_eq!(columns(&scratch, "correlation.s", &["/entity"]), [r"x\||", r"x\||1", "|1", "|2"]);
    assert_eq!(scratch.records("out/dlq.resolution.jsonl").len(), 1);
}

#[test]
fn percentiles_and_shares_are_exact_however_the_events_are_split() {
    let pipeline = source("log", "nulls = ['-']")
        + r#"
[scopes.s]
entity = "*"
window = { tumbling = "1m" }
emit = "early"
events = [{ role = "r", source = "log" }]
[scopes.s.values]
least = "percentile($r.n, 0)"
half = "median($r.n)"
high = "PERCENTILE($r.n, 97.5)"
most = "percentile($r.n, 100)"
rare = "min_share($r.n)"
common = "max_share($r.n)"
"#;
    let numbers = [json!(0.3), json!("-"), json!([0.1, 7]), json!(0.1), json!(2), json!([0.2, 0.1, 0.4])];
    let scratch = replay(&pipeline, &[("log", &timed(numbers.map(|n| json!({ "n": n })).to_vec()))]);
    let last = scratch.records("out/correlation.s.jsonl").pop().unwrap();
    let expected = json!({ "least": 0.1, "half": 0.25, "high": 6.125, "most": 7, "rare": 12.5, "common": 37.5 });
    assert_eq!(json!([last["entity"], last["status"], last["values"]]), json!(["*", "final", expected]));
    assert_refused(&scratch, &[("n, 100", "n, 101", "from 0 to 100"), ("n, 100", "n", "from 0 to 100")]);
}

#[test]
fn many_scopes_with_alternatives_and_own_keys_give_the_same_bytes_without_shortcuts() {
    let windows = ["{ tumbling = '20s' }", "{ rolling = '20s' }", "{ sliding = '20s', every = '10s' }"];
    let scope = |number: usize| {
        let (window, kind, key) = (windows[number % 3], number % 4, ["payer", "payee"][number / 12]);
        format!(
            "[scopes.s{number}]\nentity = 'account'\nwindow = {window}\nallowed_lateness = '10s'\n\
             values = {{ half = 'median($r.n)', top = 'max_share($r.n)' }}\nhaving = 'half > 2 AND top < 90'\n\
             events = [{{ role = 'r', source = 'pay', where = \"kind = 'k{kind}'\", min = 3, entity_key = 'payer', or = [\
             {{ source = 'pay', where = \"kind = 'k4'\", entity_key = '{key}', rename = {{ n = '{}' }} }}] }}]\n",
            ["n", "m"][number / 6 % 2]
        )
    };
    let mut random = fastrand::Rng::with_seed(3);
    let transfer = |step: i64| {
        let ([payer, payee, n, m], seen) = ([3, 3, 9, 9].map(|most| random.u8(..most)), 100 + step / 2);
        let (at, kind) = (seen - random.i64(0..8), format!("k{}", random.u8(..6)));
        json!({ "at": at, "seen": seen, "kind": kind, "payer": payer, "payee": payee, "n": n, "m": m })
    };
    let pipeline = source("pay", "") + &(0..24).map(scope).collect::<String>();
    let scratch = replay(&pipeline, &[("pay", &(0..300).map(transfer).collect::<Vec<_>>())]);
    scratch.run("CORRFLOW_FAULT=no-shortcuts corrflow replay p.toml --out plain --workers 1").expect(0, &[]);
    for number in 0..24 {
        let [fast, plain] = ["out", "plain"].map(|out| scratch.records(&format!("{out}/correlation.s{number}.jsonl")));
        assert!(!fast.is_empty() && fast == plain, "s{number}");
    }
}
