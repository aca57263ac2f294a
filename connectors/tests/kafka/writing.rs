//! Transactions, fencing, partitioning and size limits.

use std::thread;

use corrflow_connectors::kafka::{KafkaError, TransactionalProducer};
use corrflow_test_broker::{Broker, eventually};

use crate::support::*;

fn placement(broker: &Broker, topic: &str) -> Vec<(u32, Option<Vec<u8>>)> {
    broker.read_topic(topic).into_iter().map(|record| (record.partition, record.key)).collect()
}

#[test]
fn a_second_holder_fences_the_first_wherever_that_is() {
    let Some(broker) = Broker::shared() else { return };
    broker.create_topic("fenced", 1, &[]);
    let fenced = Err(KafkaError::Fenced { transactional_id: "fenced".to_owned() });
    let send = |zombie: &mut TransactionalProducer| {
        zombie.send("fenced", None, None, b"zombie").and_then(|()| zombie.await_acks())
    };

    let mut before_commit = producer(broker, "fenced");
    write(&mut before_commit, "fenced", &["aborted"]);
    let mut while_sending = producer(broker, "fenced");
    assert_eq!(before_commit.commit(), fenced);
    assert_eq!(send(&mut before_commit), fenced);

    write(&mut while_sending, "fenced", &["aborted"]);
    let mut between_transactions = producer(broker, "fenced");
    assert_eq!(send(&mut while_sending), fenced);
    assert_eq!(while_sending.commit(), fenced);

    write(&mut between_transactions, "fenced", &["kept"]);
    between_transactions.commit().unwrap();
    let last = producer(broker, "fenced");
    assert_eq!(send(&mut between_transactions), fenced);
    assert_eq!(last.read_log("fenced", 0), Ok(vec![(4, b"kept".to_vec())]));
}

#[test]
fn the_log_is_read_past_a_transaction_that_was_open() {
    let Some(broker) = Broker::shared() else { return };
    broker.create_topic("log", 1, &[]);
    let (mut slow, mut quick) = (producer(broker, "log-slow"), producer(broker, "log-quick"));
    assert_eq!((quick.read_log("log", 0), quick.commit()), (Ok(vec![]), Ok(())));
    write(&mut slow, "log", &["open"]);
    write(&mut quick, "log", &["behind it"]);
    quick.commit().unwrap();
    assert_eq!(client(broker).bounds("log", 0), Ok((0, 0)));

    let reading = thread::spawn(move || quick.read_log("log", 0));
    let successor = producer(broker, "log-slow");
    assert_eq!(reading.join().unwrap(), Ok(vec![(1, b"behind it".to_vec())]));
    assert_eq!(successor.read_log("log", 2), Ok(vec![]));
}

#[test]
fn keys_go_where_the_java_client_puts_them() {
    let Some(broker) = Broker::shared() else { return };
    broker.create_topic("by-java", 7, &[]);
    broker.create_topic("by-us", 7, &[]);
    let keys: Vec<String> = (0..200).map(|n| format!("{}{n}", "k".repeat(n % 9))).chain([String::new()]).collect();
    let lines: String = keys.iter().map(|key| format!("{key}\tvalue\n")).collect();
    let arguments = ["--topic", "by-java", "--reader-property", "parse.key=true"];
    broker.run_tool("org.apache.kafka.tools.ConsoleProducer", &arguments, &lines);

    let mut writer = producer(broker, "by-us");
    keys.iter().for_each(|key| writer.send("by-us", None, Some(key.as_bytes()), b"value").unwrap());
    writer.commit().unwrap();
    let ours = eventually("all are visible", || Some(placement(broker, "by-us")).filter(|all| all.len() == keys.len()));
    assert_eq!(ours, placement(broker, "by-java"));
}

#[test]
fn records_and_batches_stay_within_the_topics_limit_and_a_full_queue_waits() {
    let Some(broker) = Broker::shared() else { return };
    broker.create_topic("small", 1, &[("max.message.bytes", "4000")]);
    let client = client_with(broker, &[("queue.buffering.max.messages", "100")]);
    let limit = client.describe(&["small"]).unwrap()[0].as_ref().unwrap().max_message_bytes;
    let mut writer = TransactionalProducer::open(&client, "small", limit).unwrap();
    let largest = vec![b'x'; writer.max_record_bytes()];

    let refused = writer.send("small", None, Some(b"k"), &largest);
    assert!(matches!(refused, Err(KafkaError::RecordTooLarge { bytes, limit, .. }) if bytes == limit + 1));
    for size in (0..500).chain([largest.len(); 3]) {
        writer.send("small", None, None, &largest[..size]).unwrap();
    }
    writer.commit().unwrap();
    assert_eq!(writer.read_log("small", 0).unwrap().len(), 503);
}

#[test]
fn a_failed_delivery_is_final_and_commits_nothing() {
    let Some(broker) = Broker::shared() else { return };
    broker.create_topic("torn", 1, &[("max.message.bytes", "4000")]);
    let mut writer = producer(broker, "torn");
    write(&mut writer, "torn", &["half"]);
    writer.send("torn", None, None, &[0; 5000]).unwrap();

    let failure = writer.commit().unwrap_err();
    assert!(failure.to_string().contains("max.message.bytes"), "{failure}");
    assert_eq!(writer.send("torn", None, None, b"more"), Err(failure));
    assert_eq!(producer(broker, "torn").read_log("torn", 0), Ok(vec![]));
}

#[test]
fn writing_creates_no_topic() {
    let Some(broker) = Broker::shared() else { return };
    let client = client_with(broker, &[("topic.metadata.propagation.max.ms", "100")]);
    let mut writer = TransactionalProducer::open(&client, "nowhere", 1 << 20).unwrap();
    let failure = writer.send("nowhere", None, None, b"value").and_then(|()| writer.commit()).unwrap_err().to_string();
    assert!(failure.contains("topic \"nowhere\"") && failure.contains("none is created"), "{failure}");
    assert_eq!(client.describe(&["nowhere"]), Ok(vec![None]));
}

#[cfg(debug_assertions)]
#[test]
fn without_transactions_records_show_before_their_commit() {
    let Some(broker) = Broker::shared() else { return };
    broker.create_topic("bare", 1, &[]);
    let mut writer = TransactionalProducer::open_without_transactions(&client(broker), "bare", 1 << 20).unwrap();
    write(&mut writer, "bare", &["early"]);
    assert_eq!(broker.read_topic("bare")[0].value, b"early");
    assert_eq!(writer.commit(), Ok(()));
}
