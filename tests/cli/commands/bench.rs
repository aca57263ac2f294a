//! `corrflow bench`. No figure is held against a speed: only against the rate that was offered, and one another.

use serde_json::Value;

use crate::support::mixed;

#[test]
fn it_computes_what_a_replay_does_and_never_outruns_its_rate() {
    let scratch = mixed::scratch(200);
    scratch.run("corrflow replay mixed.toml --out plain").expect(0, &[]);
    let read = scratch.summary("plain")["sources"]["events"]["read"].take();
    for (out, flags) in [("flat", ""), ("paced", "--rate 200")] {
        let ended = scratch.run(&format!("corrflow bench mixed.toml --json --out {out} {flags}")).expect(0, &[]);
        assert_eq!(scratch.tree(out), scratch.tree("plain"), "{out}");
        let figures: Value = serde_json::from_str(&ended.stdout).unwrap();
        let figure = |pointer| figures.pointer(pointer).unwrap().as_f64().unwrap();
        assert_eq!(figures["records"], read);
        assert!(flags.is_empty() || figure("/events_per_second") <= 200.0, "{figures}");
        let times = [0.0, figure("/latency_ms/p50"), figure("/latency_ms/p99.9"), 1002.0 * figure("/seconds")];
        assert!(times.is_sorted() && times[1] > 0.0 && figure("/cpu_seconds") > 0.0, "{figures}");
    }
}

#[test]
fn it_prints_a_table_and_no_output() {
    let scratch = mixed::scratch(50);
    let ended = scratch.run("corrflow bench mixed.toml").expect(0, &["Events a second", "Peak memory", "p99.9"]);
    assert!(!ended.stdout.contains('{'), "{}", ended.stdout);
    scratch.run("corrflow bench mixed.toml --rate 0").expect(2, &["--rate"]);
    scratch.run("corrflow bench mixed.toml --peers 127.0.0.1:1 --process 0").expect(2, &["one process"]);
}
