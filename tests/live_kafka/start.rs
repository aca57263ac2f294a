//! Where a source's topic is first read from.

use std::thread;
use std::time::{Duration, SystemTime};

use crate::site::{Site, payment};

fn starting(name: &str, start: &str) -> Option<Site> {
    Some(Site::eager(name)?.add("[sources.cards]", &format!("start = \"{start}\"")).with_topics())
}

#[test]
fn earliest_is_the_first_record_that_the_topic_still_holds() {
    let Some(site) = starting("earliest", "earliest") else { return };
    site.produce(0, [payment("p-1", "deleted", 0), payment("p-2", "kept", 1)]);
    site.broker.delete_records(&site.raw(), 0, 1);
    let mut run = site.run("");
    assert_eq!(run.sees(1, || site.entities()), ["kept"]);
}

#[test]
fn latest_skips_what_is_there_at_the_first_start_only() {
    let Some(site) = starting("latest", "latest") else { return };
    site.produce(0, [payment("p-1", "before", 0)]);
    let mut run = site.run("").running();
    site.produce(0, [payment("p-2", "during", 1)]);
    run.sees(1, || site.entities());
    run.stop();

    site.produce(1, [payment("p-3", "while stopped", 2)]);
    assert_eq!(site.run("").sees(2, || site.entities()), ["during", "while stopped"]);
}

#[test]
fn a_time_is_compared_with_the_records_timestamps() {
    let Some(site) = starting("timed", "2000-01-01T00:00:00Z") else { return };
    (0..2).for_each(|partition| site.produce(partition, [payment(&format!("p-{partition}"), "before", 0)]));
    // Timestamps count milliseconds.
    thread::sleep(Duration::from_millis(2));
    let now = jiff::Timestamp::try_from(SystemTime::now()).unwrap();
    let site = site.replace("2000-01-01T00:00:00Z", &now.to_string());
    site.produce(0, [payment("p-2", "after", 1)]);

    let mut run = site.run("").running();
    site.produce(1, [payment("p-3", "later", 2)]);
    assert_eq!(run.sees(2, || site.entities()), ["after", "later"]);
}
