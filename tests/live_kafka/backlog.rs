//! Catching up, falling silent, and partitions that appear or lie in the remote tier.

use corrflow_test_broker::eventually;

use crate::process::assert_says;
use crate::site::{Site, beat, payment, with};

/// Payments of about 4 kB, spread evenly over twenty minutes.
fn bulk(customer: &str, count: u64) -> impl Iterator<Item = String> {
    let padded =
        move |it| with(&payment(&format!("{customer}-{it}"), customer, it * 1200 / count), "pad", "x".repeat(4000));
    (0..count).map(padded)
}

fn payments(site: &Site) -> u64 {
    site.finals().iter().map(|it| it["counts"]["payment"].as_u64().unwrap()).sum()
}

#[test]
fn a_backlog_of_uneven_partitions_makes_nothing_late_or_idle() {
    let Some(site) = Site::new("backlog") else { return };
    // Any wait for the busy partition is longer than this, and its 20 MB need at least three ticks.
    let site = site.add("[sources.cards]", "idle_timeout = \"1ms\"\nmax_silence = \"1ms\"").with_topics();
    site.produce(0, bulk("busy", 5000).chain([beat(0, 1200)]));
    site.produce(1, bulk("calm", 20).chain([beat(1, 1200)]));
    let mut run = site.run("");
    run.sees(40, || site.finals());
    assert_says(&run.stop(), &["5,020 admitted", " 0 late"]);
    assert_eq!(payments(&site), 5020);
}

#[test]
fn after_max_silence_results_are_final_without_a_partition() {
    let Some(site) = Site::new("silent") else { return };
    let site = site.add("[sources.cards]", "idle_timeout = \"1s\"\nmax_silence = \"2s\"").with_topics();
    site.produce(0, [payment("p-1", "c-1", 0), beat(0, 60)]);
    let mut run = site.run("");
    assert_eq!(run.sees(1, || site.finals())[0]["entity"], "c-1");

    site.produce(1, [payment("p-2", "c-2", 1)]);
    assert_eq!(run.sees(1, || site.values("dlq.late"))[0]["id"], "p-2");
}

#[test]
fn a_new_partition_is_read_from_its_start() {
    let Some(site) = Site::eager("growing") else { return };
    let site = site.add("[sources.cards]", "start = \"latest\"").with_topics();
    let mut run = site.run("").running();
    site.broker.add_partitions(&site.raw(), 3);
    site.produce(2, [payment("p-1", "while running", 0)]);
    run.sees(1, || site.entities());
    run.stop();

    site.broker.add_partitions(&site.raw(), 4);
    site.produce(3, [payment("p-2", "while stopped", 1)]);
    assert_eq!(site.run("").sees(2, || site.entities()), ["while running", "while stopped"]);
}

#[test]
fn segments_in_the_remote_tier_are_read() {
    let Some(site) = Site::new("remote") else { return };
    let config = [("remote.storage.enable", "true"), ("local.retention.ms", "1"), ("segment.bytes", "1048576")];
    site.broker.create_topic(&site.raw(), 1, &config);
    let site = site.with_topics();
    site.produce(0, bulk("c-1", 700).chain([beat(0, 1200)]));
    let first_segment = site.broker.data_folder().join("raw.remote.customer-0/00000000000000000000.log");
    assert!(first_segment.parent().unwrap().exists());
    eventually("the first segment has left the broker's disk", || (!first_segment.exists()).then_some(()));

    site.run("").sees(20, || site.finals());
    assert_eq!(payments(&site), 700);
}
