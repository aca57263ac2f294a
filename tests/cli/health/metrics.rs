//! `/metrics` and the alert rules, as Prometheus's own tool judges them.

use corrflow_test_tools::has;

use crate::health::diagnoses::stalled;
use crate::support::web::Served;
use crate::support::{Scratch, eventually, project};

#[test]
fn a_live_run_has_valid_metrics_and_all_that_the_alerts_and_the_manual_name() {
    let scratch = stalled();
    let served = Served::start(&scratch, "corrflow run p.toml --out out --workers 2");
    eventually("the stall", || served.get("/metrics").body.contains("stalled_partition"));
    served.until("all records", |report| report["sources"][0]["read"] == 1001);
    let metrics = served.get("/metrics").body;
    let samples = [
        r#"corrflow_ready{pipeline="p"} 1"#,
        r#"corrflow_partition_records_total{pipeline="p",source="orders",partition="0"} 1000"#,
        r#"corrflow_scope_events_total{pipeline="p",scope="each",outcome="admitted"} 1001"#,
        r#"corrflow_scope_watermark_timestamp_seconds{pipeline="p",scope="each"} 1700000000"#,
        r#"corrflow_scope_settled_timestamp_seconds{pipeline="p",scope="each"} 1700000000"#,
        r#"corrflow_scope_held_by{pipeline="p",scope="each",source="orders",partition="1"} 1"#,
    ];
    samples.iter().for_each(|sample| assert!(metrics.lines().any(|line| line == *sample), "no {sample} in {metrics}"));
    let [alerts, manual] =
        ["deploy/alerts.yml", "docs/reference/monitoring.md"].map(|it| std::fs::read_to_string(project(it)).unwrap());
    for name in alerts.split(|it: char| it != '_' && !it.is_alphanumeric()).filter(|it| it.starts_with("corrflow_")) {
        assert!(metrics.contains(&format!("\n{name}{{")), "{name}");
    }
    for name in metrics.lines().filter_map(|line| line.strip_prefix("# TYPE corrflow_")?.split(' ').next()) {
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
    assert!(metrics.contains("corrflow_tick_latency_seconds_bucket{pipeline=\"p\",le=\"+Inf\"}"));
    if has("promtool") {
        scratch.write("metrics.txt", metrics);
        scratch.run("promtool check metrics < metrics.txt").expect(0, &[]);
    }
}

#[test]
fn the_alerts_fire_when_they_should() {
    if has("promtool") {
        Scratch::copy_of("deploy").run("promtool test rules alerts.test.yml").expect(0, &["SUCCESS"]);
    }
}
