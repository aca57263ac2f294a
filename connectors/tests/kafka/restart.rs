//! A broker that is killed under readers and writers.

use std::thread;
use std::time::Instant;

use corrflow_connectors::kafka::KafkaError;
use corrflow_test_broker::eventually;

use crate::support::*;

#[test]
fn readers_and_open_transactions_ride_out_a_restart() {
    let Some(broker) = exclusive_broker() else { return };
    broker.create_topic("sturdy", 1, &[]);
    broker.produce("sturdy", 0, ["before"]);
    let mut reader = reader(&broker, "sturdy", 0);
    assert_eq!(catch_up(&mut reader, 0), ["before"]);
    let topic = reader.topic();
    let (mut committing, mut sending) = (producer(&broker, "committing"), producer(&broker, "sending"));
    write(&mut committing, "sturdy", &["acknowledged"]);

    broker.kill();
    let killed = Instant::now();
    sending.send("sturdy", None, None, b"queued").unwrap();
    let commits = [committing, sending].map(|mut writer| thread::spawn(move || writer.commit().map(|()| writer)));
    eventually("the outage is seen", || reader.outage().filter(|why| matches!(why, KafkaError::Unreachable { .. })));
    assert!(reader.poll(0, 1).unwrap().is_none());
    assert!(reader.progress(0).caught_up_at.unwrap() < killed, "a silent broker must not look like an idle one");

    broker.restart();
    let [mut writer, _] = commits.map(|commit| commit.join().unwrap().unwrap());
    write(&mut writer, "sturdy", &["after"]);
    writer.commit().unwrap();
    settle(&broker, &writer, "sturdy");
    assert_eq!(catch_up(&mut reader, 0), ["acknowledged", "queued", "after"]);
    assert_eq!(reader.topic(), topic);
    eventually("the outage is over", || reader.outage().is_none().then_some(()));
}
