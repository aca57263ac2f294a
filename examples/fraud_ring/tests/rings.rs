//! The built program from end to end: the README's story, the test kit, a naive twin, crashes and bad settings.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use corrflow::testing::Trial;
use serde_json::{Value, json};
use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_fraud-ring");
const PIPELINE: &str = include_str!("../rings.toml");
const HOUR: u64 = 3600;

struct Payment {
    time: u64,
    received: u64,
    account: String,
    /// A device and a card. They draw on the same numbers, which must not link one with the other.
    links: [Option<u32>; 2],
}

/// In order of arrival, over some hours from the epoch.
fn payments(seed: u64, hours: u64) -> Vec<Payment> {
    let mut random = fastrand::Rng::with_seed(seed);
    let payment = |_| {
        let time = random.u64(..hours * HOUR);
        let received = time + if random.bool() { 0 } else { random.u64(..HOUR) };
        let links = [(); 2].map(|()| Some(random.u32(..40)).filter(|_| random.u8(..5) > 0));
        Payment { time, received, account: format!("a{}", random.u32(..60)), links }
    };
    let mut payments: Vec<_> = (0..hours * 35).map(payment).collect();
    payments.sort_by_key(|payment| payment.received);
    payments
}

fn lines(payments: &[Payment]) -> String {
    let line = |(id, Payment { time, received, account, links: [device, card] }): (usize, &Payment)| json!({"id": id, "time": time, "received": received, "account": account, "device": device, "card": card});
    payments.iter().enumerate().map(|payment| line(payment).to_string() + "\n").collect()
}

fn folder(pipeline: &str, payments: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rings.toml"), pipeline).unwrap();
    fs::write(folder.path().join("payments.jsonl"), payments).unwrap();
    folder
}

fn replay(folder: &Path, flags: &str, faults: &str) -> Output {
    let mut command = Command::new(PROGRAM);
    command.args(["replay", "rings.toml", "--strict"]).args(flags.split_whitespace());
    command.current_dir(folder).env("CORRFLOW_FAULT", faults).output().unwrap()
}

fn versions(payments: &str, flags: &str) -> Vec<Value> {
    let ended = replay(folder(PIPELINE, payments).path(), flags, "");
    assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
    serde_json::Deserializer::from_slice(&ended.stdout).into_iter().map(Result::unwrap).collect()
}

#[test]
fn explain_gives_the_versions_and_events_of_an_operator_that_it_does_not_know() {
    let folder = folder(PIPELINE, include_str!("../payments.jsonl"));
    let explain = |entity| {
        let ended =
            Command::new(PROGRAM).args(["explain", "rings.toml", "--entity", entity]).current_dir(&folder).output();
        String::from_utf8(ended.unwrap().stdout).unwrap()
    };
    let (kai, bea) = (explain("kai"), explain("bea"));
    assert!(kai.contains("version 2, retracted") && kai.contains("it has become part of"), "{kai}");
    assert!(bea.contains("gives no reasons") && bea.contains("p-2 of 2026-03-02T09:07:00Z was admitted"), "{bea}");
}

#[test]
fn one_late_payment_merges_two_rings_and_supersedes_both() {
    let versions = versions(include_str!("../payments.jsonl"), "");
    let tell = |it: &Value| {
        json!([it["emitted_at"].as_str().unwrap()[11..16], it["entity"], it["version"], it["status"], it["values"]])
    };
    assert_eq!(
        versions.iter().map(tell).collect::<Vec<_>>(),
        [
            json!(["10:05", "ada", 1, "confirmed", {"accounts": 3}]),
            json!(["10:05", "kai", 1, "confirmed", {"accounts": 3}]),
            json!(["10:20", "ada", 2, "confirmed", {"accounts": 6}]),
            json!(["10:20", "kai", 2, "retracted", {"accounts": 3}]),
            json!(["11:10", "ada", 3, "final", {"accounts": 6}]),
        ]
    );
    assert_eq!(versions[3]["replaced_by"], versions[0]["id"]);
    assert_eq!(versions[4]["counts"], json!({"payment": 7}));
    assert_eq!(versions[4]["evidence"][6]["fields"], json!({"account": "mia", "device": "phone-5", "card": "card-1"}));
}

#[test]
fn shuffled_and_late_input_gives_the_batch_result() {
    for window in [r#"{ tumbling = "1h" }"#, r#"{ sliding = "1h", every = "30m" }"#, r#""global""#] {
        let scope = format!(
            r#"operator = "fraud_ring"
               entity = "account"
               window = {window}
               links = ["device", "card"]
               min_accounts = 3
               events = [{{ role = "payment", source = "payments" }}]"#
        );
        let trial = Trial::new(PROGRAM, &scope).source("payments", &lines(&payments(1, 2)));
        let seen = trial.seeds(0..2).run().unwrap();
        assert!(seen.revisions > 0 && seen.retractions > 0, "{window}: {seen:?}");
    }
}

/// The numbers of accounts and of payments of each ring, by hour and name, found by union-find.
fn twin(payments: &[Payment]) -> BTreeMap<(u64, String), (u64, u64)> {
    type Account<'a> = (u64, &'a str);
    fn root<'a>(parents: &BTreeMap<Account<'a>, Account<'a>>, account: Account<'a>) -> Account<'a> {
        parents.get(&account).map_or(account, |parent| root(parents, *parent))
    }
    let (mut parents, mut first_users, mut counts) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for payment in payments {
        let account = (payment.time / HOUR, payment.account.as_str());
        *counts.entry(account).or_insert(0) += 1;
        for link in payment.links.iter().enumerate().filter(|(_, value)| value.is_some()) {
            let other = *first_users.entry((account.0, link)).or_insert(account);
            let (one, other) = (root(&parents, account), root(&parents, other));
            if one != other {
                parents.insert(one.max(other), one.min(other));
            }
        }
    }
    let mut rings = BTreeMap::new();
    for (account, count) in counts {
        let (hour, name) = root(&parents, account);
        let (accounts, payments) = rings.entry((hour, name.to_owned())).or_insert((0, 0));
        (*accounts, *payments) = (*accounts + 1, *payments + count);
    }
    rings.retain(|_, (accounts, _)| *accounts >= 3);
    rings
}

#[test]
fn the_final_rings_are_those_of_union_find() {
    let mut merges = 0;
    for seed in 0..8 {
        let payments = payments(seed, 4);
        let versions = versions(&lines(&payments), &format!("--workers {}", seed % 3 + 1));
        let ring = |it: &Value| {
            let hour = it["window"]["start"].as_str().unwrap()[11..13].parse().unwrap();
            let sizes = (it["values"]["accounts"].as_u64().unwrap(), it["counts"]["payment"].as_u64().unwrap());
            assert_eq!(it["evidence"].as_array().unwrap().len() as u64, sizes.1.min(20));
            ((hour, it["entity"].as_str().unwrap().to_owned()), sizes)
        };
        let finals: BTreeMap<_, _> = versions.iter().filter(|it| it["status"] == "final").map(ring).collect();
        assert_eq!(finals, twin(&payments), "seed {seed}");
        // Rings only grow, so each that is retracted has gone into another, which is emitted in the same tick.
        for gone in versions.iter().filter(|it| it["status"] == "retracted") {
            let heir = |it: &Value| it["id"] == gone["replaced_by"] && it["emitted_at"] == gone["emitted_at"];
            assert!(versions.iter().any(heir), "seed {seed}: {gone}");
            merges += 1;
        }
    }
    assert!(merges > 0);
}

/// Only a debug build has the switches to crash.
#[cfg(all(feature = "state", debug_assertions))]
#[test]
fn killed_again_and_again_on_other_worker_counts_it_writes_the_bytes_of_one_run() {
    let on_close = format!("checkpoint_interval = \"0s\"\n{PIPELINE}");
    let early = on_close.replace("min_accounts = 3", "min_accounts = 3\nemit = \"early\"");
    for pipeline in [&on_close, &early] {
        let (folder, mut resumes) = (folder(pipeline, &lines(&payments(2, 4))), 0);
        assert!(replay(folder.path(), "--out plain", "").status.success());
        for kills in 0.. {
            let step = ["after-checkpoint:2", "before-checkpoint:2", "after-output:5"][kills % 3];
            let flags = format!("--out out --state state --workers {}", kills % 4 + 1);
            let ended = replay(folder.path(), &flags, &format!("small-rounds,{step}"));
            let said = String::from_utf8_lossy(&ended.stderr);
            resumes += usize::from(said.contains("Resuming after"));
            if ended.status.code().is_some() {
                assert!(ended.status.success(), "{said}");
                break;
            }
        }
        assert!(resumes >= 3, "only {resumes} resumes");
        for file in ["correlation.rings.jsonl", "summary.json"] {
            let [out, plain] = ["out", "plain"].map(|run| fs::read(folder.path().join(run).join(file)).unwrap());
            assert!(!out.is_empty() && out == plain, "{file} differs");
        }
    }
}

#[test]
fn a_bad_setting_gets_a_located_message() {
    let cases = [
        ("min_accounts = 3", "min_accounts = 1", "rings.min_accounts: a ring has at least two accounts", ":18:16"),
        ("min_accounts = 3", "min_acounts = 3", "did you mean `min_accounts`?", ":18:1"),
        ("min_accounts = 3", "min_accounts = \"3\"", "remove the quotes", ":18:16"),
        ("[\"device\", \"card\"]", "[\"device\", 7]", "scopes.rings.links[1]: expected a field name", ":17:20"),
        ("tumbling", "session", "use a tumbling, sliding or global window", ":15:10"),
        ("\"fraud_ring\"", "\"fraud_rings\"", "did you mean `fraud_ring`?", ":13:12"),
    ];
    for (old, new, message, place) in cases {
        let ended = replay(folder(&PIPELINE.replacen(old, new, 1), "").path(), "", "");
        let said = String::from_utf8_lossy(&ended.stderr);
        assert_eq!(ended.status.code(), Some(2), "{said}");
        assert!(said.contains(message) && said.contains(&format!("rings.toml{place}\n")), "{said}");
        assert_eq!(said.matches("rings.toml:").count(), 1, "{said}");
    }
}
