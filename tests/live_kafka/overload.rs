//! A run that is slowed down goes through every step of overload and back, and accounts for every event. With no
//! `[overload]` table it gives nothing up, and warns of retention.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::Value;

use crate::pipeline::{Pipeline, finals, payment};
use crate::process::{Process, assert_says};

/// `NAME` is spared everything. The others may be degraded, and only `side` reads a topic that can be skipped.
const MORE: &str = r#"
[overload]
max_lag = "2s"
patience = "1s"
suspend_below = 5

[sources.side]
topic = "raw.NAME.side"
time = "at"
event_id = "id"
entities = { customer = "customer" }
max_skew = "0s"

[scopes.NAME_low]
entity = "customer"
window = { tumbling = "1m" }
max_evidence = 100
events = [{ role = "payment", source = "cards", where = "beat IS NULL" }]

[scopes.NAME_mid]
entity = "customer"
priority = 5
window = { tumbling = "1m" }
max_evidence = 100
events = [{ role = "payment", source = "cards", where = "beat IS NULL", weight = 0.2 }]

[scopes.NAME_side]
entity = "customer"
priority = 5
never = ["raise_threshold", "narrow"]
window = { tumbling = "1m" }
max_evidence = 100
events = [{ role = "payment", source = "side", where = "beat IS NULL" }]

[sources.cards]"#;

/// The event at an offset has that as its id and its second. Every tenth is of a rare customer, with little confidence.
fn event(offset: u64) -> String {
    payment(&offset.to_string(), if offset.is_multiple_of(10) { "rare" } else { "often" }, offset)
}

#[test]
fn every_step_is_taken_in_order_and_undone_in_reverse() {
    let Some(pipeline) = Pipeline::new("overload") else { return };
    let spared =
        "priority = 9\nmax_evidence = 100\nnever = [\"suspend\", \"raise_threshold\", \"narrow\", \"shed_input\"]";
    let pipeline = pipeline
        .replace("[sources.cards]", MORE)
        .add("[scopes.NAME]", spared)
        .replace("partitions = 2", "partitions = 1");
    let (pipeline, side) = (pipeline.with_topics(), "raw.overload.side");
    let slow = || Process::spawn(pipeline.command("run --workers 2").env("CORRFLOW_FAULT", "slow")).running();
    let steps = || {
        pipeline
            .values("audit.NAME")
            .into_iter()
            .filter(|it| it["action"] == "overload")
            .map(|it| it["step"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let (mut run, is_enough) = (slow(), AtomicBool::new(false));
    let produced = std::thread::scope(|scope| {
        let producer = scope.spawn(|| {
            let batch = |batch: &u64| {
                [&pipeline.raw(), side]
                    .iter()
                    .for_each(|topic| pipeline.broker.produce(topic, 0, (batch * 200..(batch + 1) * 200).map(event)));
                std::thread::sleep(Duration::from_millis(150));
            };
            (0..1000).take_while(|_| !is_enough.load(Ordering::Relaxed)).inspect(batch).count() as u64 * 200
        });
        run.until("input being shed", || {
            let shed = pipeline.values("dlq.shed");
            let has = |scope: &str| shed.iter().any(|it| it["scope"] == scope && it["reason"] == "input_shed");
            (has("overload_mid") && has("overload_side")).then_some(())
        });
        is_enough.store(true, Ordering::Relaxed);
        producer.join().unwrap()
    });
    run.kill();
    let mut run = pipeline.run("");
    run.until("the way down", || (steps().last()? == "none").then_some(()));
    let mut order = steps();
    order.drain(
        ..order
            .iter()
            .rposition(|step| step == "suspend")
            .and_then(|down| order[..down].iter().rposition(|step| step == "backpressure"))
            .unwrap(),
    );
    let up = ["backpressure", "suspend", "raise_threshold", "narrow", "shed_input"];
    assert_eq!(order, [&up[..], &["narrow", "raise_threshold", "suspend", "backpressure", "none"]].concat());

    let end = produced + 120;
    for topic in [&pipeline.raw(), side] {
        pipeline.broker.produce(topic, 0, (produced..end).map(event).chain([crate::pipeline::beat(0, end + 600)]));
    }
    let last_is_in = |scope: &str| cited(&pipeline.values(&format!("correlation.{scope}"))).contains(&(end - 1));
    run.until("the last windows", || {
        ["NAME", "NAME_low", "NAME_mid", "NAME_side"].into_iter().all(last_is_in).then_some(())
    });
    run.stop();

    pipeline.spawn("replay --topics --batch --out again --from 2023-01-01").exits(0);
    let again =
        |scope: &str| std::fs::read_to_string(pipeline.path(&format!("again/correlation.{scope}.jsonl"))).unwrap();
    let again = |scope: &str| finals(again(scope).lines().map(|line| serde_json::from_str(line).unwrap()).collect());
    assert_eq!(pipeline.finals(), again("overload"));
    let shed = pipeline.values("dlq.shed");
    for scope in ["overload_low", "overload_mid", "overload_side"] {
        let (emitted, whole) = (finals(pipeline.values(&format!("correlation.{scope}"))), again(scope));
        assert!(emitted.iter().all(|it| it.get("gaps").is_some() || whole.contains(it)), "{scope}");
        let by_id: BTreeMap<_, _> = whole.iter().map(|it| (it["id"].to_string(), it.clone())).collect();
        let (mut turned_away, mut withheld) = (BTreeSet::new(), Vec::new());
        for record in shed.iter().filter(|it| it["scope"] == scope) {
            match (record["offset"].as_u64(), record["from"].as_u64().zip(record["to"].as_u64())) {
                (Some(offset), _) => assert!(turned_away.insert(offset)),
                (_, Some((from, to))) => assert!((from..to).all(|offset| turned_away.insert(offset))),
                _ => withheld.push(by_id[&record["correlation"].to_string()].clone()),
            }
        }
        let used = cited(&emitted);
        assert!(!turned_away.is_empty() && used.is_disjoint(&turned_away), "{scope}");
        assert_eq!(&(&used | &turned_away) | &cited(&withheld), (0..end).collect(), "{scope}");
    }
    let reasons: BTreeSet<_> = shed.iter().map(|it| it["reason"].as_str().unwrap()).collect();
    assert_eq!(reasons, ["below_threshold", "input_shed", "narrowed", "suspended"].into());
}

fn cited(correlations: &[Value]) -> BTreeSet<u64> {
    correlations
        .iter()
        .flat_map(|it| it["evidence"].as_array().unwrap())
        .map(|it| it["id"].as_str().unwrap().parse().unwrap())
        .collect()
}

/// A run with no `[overload]` table, on a topic of one partition with these settings.
fn retaining(name: &str, settings: &[(&str, &str)]) -> Option<Pipeline> {
    let pipeline = Pipeline::eager(name)?;
    pipeline.broker.create_topic(&pipeline.raw(), 1, settings);
    Some(pipeline.with_topics())
}

fn slowly(pipeline: &Pipeline) -> Process {
    Process::spawn(pipeline.command("run --workers 1").env("CORRFLOW_FAULT", "slow")).running()
}

const ALERT: &str = "retention may delete input before it is read";

#[test]
fn after_a_stop_the_age_of_unread_records_raises_the_alert_and_nothing_is_given_up() {
    let Some(pipeline) = retaining("aging", &[("retention.ms", "3600000")]) else { return };
    let payments = (0..20_000).map(|offset| payment(&offset.to_string(), "ann", 0));
    pipeline.broker.produce_aged(&pipeline.raw(), 0, Duration::from_secs(40 * 60), payments);
    let said = slowly(&pipeline).until_it_says(ALERT).stop();
    assert_says(&said, &["partition 0 of source `cards`", "over half of the 1h", "retention.ms", "[retention]"]);

    let mut run = pipeline.run("");
    run.until("every event", || (pipeline.correlations().last()?["counts"]["payment"] == 20_000).then_some(()));
    assert!(!run.stop().contains("[retention]") && pipeline.values("dlq.shed").is_empty());
}

#[test]
fn so_does_their_size_and_a_fresh_backlog_with_room_does_not() {
    let limited = |name, bytes| retaining(name, &[("retention.ms", "3600000"), ("retention.bytes", bytes)]);
    let Some((full, roomy)) = limited("filling", "4000000").zip(limited("roomy", "40000000")) else { return };
    [&full, &roomy].iter().for_each(|pipeline| pipeline.produce(0, (0..25_000).map(event)));
    let roomy_run = slowly(&roomy);
    assert_says(&slowly(&full).until_it_says(ALERT).stop(), &["over half of the 3.81 MiB", "retention.bytes"]);
    assert!(!roomy_run.stop().contains("retention"));
}

#[test]
fn a_restart_without_the_table_undoes_every_step_but_backpressure() {
    let Some(pipeline) = retaining("relenting", &[]) else { return };
    let table = "[overload]\nmax_lag = \"1s\"\npatience = \"1s\"\nsuspend_below = 1\n";
    let pipeline = pipeline.replace("[sources.cards]", &format!("{table}[sources.cards]"));
    let actions = || crate::pipeline::columns(&pipeline.values("audit.NAME"), &["/action"]);
    let (mut run, mut produced) = (slowly(&pipeline), 0);
    run.until("a suspension", || {
        pipeline.produce(0, (produced..produced + 500).map(event));
        produced += 500;
        actions().contains(&"suspend".to_owned()).then_some(())
    });
    run.kill();
    let pipeline = pipeline.replace(table, "");
    let mut run = pipeline.run("").running();
    pipeline.produce(0, [payment("last", "zoe", produced)]);
    run.until("a new result", || pipeline.entities().contains(&"zoe".to_owned()).then_some(()));
    let audit = pipeline.values("audit.NAME");
    let since: Vec<_> = audit.iter().skip_while(|it| it["action"] != "suspend").skip(1).take(2).collect();
    assert_eq!(
        crate::pipeline::columns(since, &["/action", "/step"]),
        ["overload backpressure", "resume backpressure"]
    );
}
