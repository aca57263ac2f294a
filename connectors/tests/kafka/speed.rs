//! Measurements. They check the records and only print the times; run them with `--ignored --nocapture`.

use std::thread;
use std::time::{Duration, Instant};

use corrflow_test_broker::{Broker, eventually};

use crate::support::*;

#[test]
#[ignore = "a measurement"]
fn commit_latency() {
    let Some(broker) = Broker::shared() else { return };
    broker.create_topic("latency", 4, &[]);
    let mut writer = producer(broker, "latency");
    for pause in [Duration::from_millis(50), Duration::ZERO] {
        let transaction = |_| {
            thread::sleep(pause);
            let started = Instant::now();
            (0..100).for_each(|n| writer.send("latency", Some(n % 4), None, &[b'x'; 200]).unwrap());
            writer.commit().unwrap();
            started.elapsed()
        };
        let mut times: Vec<Duration> = (0..200).map(transaction).collect();
        let first = times[0];
        times.sort();
        let [least, p50, p99] = [0, 99, 197].map(|rank| times[rank]);
        println!("100 records, {pause:?} apart: first {first:?}, least {least:?}, p50 {p50:?}, p99 {p99:?}");
    }
    eventually("all are visible", || (broker.read_topic("latency").len() == 40_000).then_some(()));
}

#[test]
#[ignore = "a measurement"]
fn read_throughput() {
    const RECORDS: usize = 2_000_000;
    let Some(broker) = Broker::shared() else { return };
    broker.create_topic("throughput", 1, &[]);
    broker.produce("throughput", 0, std::iter::repeat_n([b'x'; 100], RECORDS));
    let mut reader = reader(broker, "throughput", 0);
    let (started, mut bytes) = (Instant::now(), 0);
    while reader.position(0) < Some(RECORDS as u64) {
        match reader.poll(0, 1 << 20).unwrap() {
            Some(messages) => bytes += messages.bytes(),
            None => thread::sleep(Duration::from_millis(1)),
        }
    }
    println!("{:.0} records of 100 bytes a second", RECORDS as f64 / started.elapsed().as_secs_f64());
    assert_eq!(bytes, RECORDS * 100);
}
