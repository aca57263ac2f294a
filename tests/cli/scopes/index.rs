//! Many scopes write the same with the index of conditions as without it, down to the remarks in the summary.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::Scratch;

const SOURCES: &str = r#"
[sources.plain]
path = "plain.jsonl"
time = "at"
entities = { customer = "who" }
max_skew = "0s"
derive = { double = "amount * 2" }

[sources.changed]
path = "changed.jsonl"
format = "debezium"
changes = "revise"
primary_key = "id"
time = "at"
entities = { customer = "who" }
max_skew = "0s"
"#;

const CONDITIONS: [&str; 12] = [
    "shop = 's#'",
    "shop = 's#' AND amount > 3",
    "amount > # AND shop IN ('s1', 's#')",
    "kind = 'pay' AND note ILIKE '%N#%'",
    "note LIKE 'n#%' AND kind = 'pay' AND desk <> 2",
    "kind = 'pay' AND desk = #",
    "desk IN (#, 1) OR lower(note) LIKE '%n#'",
    "NOT (shop = 's#' OR amount < 5)",
    "trim(note) > # AND shop = 's2'",
    "shop = 's#' AND note <> $last.note",
    "shop IN ('s#') AND kind <> 'pay'",
    "",
];

fn event(random: &mut Rng, number: u64) -> Value {
    let mut event =
        json!({ "id": random.u8(..40), "at": 1_800_000_000 + number, "who": format!("c{}", random.u8(..5)) });
    let [shop, note] = ["s", "n"].map(|letter| json!(format!("{letter}{}", random.u8(..6))));
    let usual =
        [json!(random.choice(["pay", "pay", "call"])), shop, note, json!(random.u8(..9)), json!(random.u8(..6))];
    for (name, value) in ["kind", "shop", "note", "amount", "desk"].into_iter().zip(usual) {
        event[name] = match random.u8(..24) {
            0 | 1 => continue,
            2 => json!("n/a"),
            3 => json!([value, "s1", 2]),
            4 => json!(""),
            _ => value,
        };
    }
    event
}

fn scratch(seed: u64) -> Scratch {
    let (scratch, random, mut pipeline) = (Scratch::new(), &mut Rng::with_seed(seed), SOURCES.to_owned());
    let (mut plain, mut changed) = (String::new(), String::new());
    for number in 0..200 {
        plain += &format!("{}\n", event(random, number));
        let (op, image) = if random.u8(..6) == 0 { ("d", "before") } else { ("u", "after") };
        let time = (1_800_000_000 + number) * 1000;
        changed += &format!("{}\n", json!({ "op": op, image: event(random, number), "ts_ms": time }));
    }
    for number in 0..3 * CONDITIONS.len() {
        let condition = CONDITIONS[number % CONDITIONS.len()].replace('#', &random.u8(..3).to_string());
        let has_context = condition.contains('$');
        let source = if number < CONDITIONS.len() && !has_context { "changed" } else { "plain" };
        let context = if has_context { "context.last = { source = 'plain', ttl = '1h' }" } else { "" };
        let filter = if condition.is_empty() { String::new() } else { format!(", where = \"{condition}\"") };
        pipeline += &format!(
            "[scopes.s{number}]\nentity = 'customer'\nwindow = {{ tumbling = '{}s' }}\nallowed_lateness = '1h'\n{context}\n\
             events = [{{ role = 'one', source = '{source}'{filter} }}, \
             {{ role = 'two', source = '{source}', where = \"shop = 's4' AND desk > 1\", min = 0 }}]\n",
            random.u8(50..53)
        );
    }
    for (name, text) in [("plain.jsonl", plain), ("changed.jsonl", changed), ("p.toml", pipeline)] {
        scratch.write(name, text);
    }
    scratch
}

#[test]
fn the_index_changes_no_byte() {
    for seed in 0..2 {
        let scratch = scratch(seed);
        let plain = scratch.run("CORRFLOW_FAULT=no-shortcuts corrflow replay p.toml --out plain");
        let indexed = scratch.run("corrflow replay p.toml --out indexed --workers 2");
        assert!(matches!(plain.status, Some(0 | 1)) && plain.status == indexed.status, "{}", plain.stderr);
        assert_eq!(scratch.tree("indexed"), scratch.tree("plain"), "seed {seed}");
        let summary = scratch.summary("plain").to_string();
        assert!(summary.contains("n/a") && summary.contains("excluded"), "{summary}");
        assert!(scratch.records("plain/correlation.s0.jsonl").len() > 5);
    }
}
