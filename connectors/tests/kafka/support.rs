//! Clients for the tests, and ways to wait for a reader.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use corrflow_connectors::kafka::{Client, KafkaError, Setting, TopicReader, TransactionalProducer};
use corrflow_test_broker::{Broker, Options, eventually};

/// A plain broker that the caller has to itself, and may restart.
pub fn exclusive_broker() -> Option<MutexGuard<'static, Broker>> {
    static BROKER: LazyLock<Option<Mutex<Broker>>> =
        LazyLock::new(|| Broker::start(Options::default()).map(Mutex::new));
    Some(Broker::is_available().then(|| BROKER.as_ref())??.lock().unwrap_or_else(PoisonError::into_inner))
}

pub fn plain(settings: &[(&str, &str)]) -> Vec<(String, Setting)> {
    settings.iter().map(|&(name, value)| (name.to_owned(), Setting::Plain(value.to_owned()))).collect()
}

/// A client with patience for a busy machine.
pub fn client(broker: &Broker) -> Client {
    client_with(broker, &[])
}

pub fn client_with(broker: &Broker, settings: &[(&str, &str)]) -> Client {
    let patience = [("socket.connection.setup.timeout.ms", "120000"), ("transaction.timeout.ms", "300000")];
    Client::new(broker.address(), &plain(&[&patience, settings].concat())).unwrap()
}

pub fn producer(broker: &Broker, id: &str) -> TransactionalProducer {
    TransactionalProducer::open(&client(broker), id, 1 << 20).unwrap()
}

/// Sends values to partition 0, and waits until they are in the log.
pub fn write(producer: &mut TransactionalProducer, topic: &str, values: &[&str]) {
    values.iter().for_each(|value| producer.send(topic, Some(0), None, value.as_bytes()).unwrap());
    producer.await_acks().unwrap();
}

pub fn reader(broker: &Broker, topic: &str, offset: u64) -> TopicReader {
    let mut reader = TopicReader::open(&client(broker), topic).unwrap();
    reader.add(0, offset).unwrap();
    reader
}

/// The values up to the end that the partition has now.
pub fn catch_up(reader: &mut TopicReader, partition: u32) -> Vec<String> {
    let (now, mut values) = (Instant::now(), Vec::new());
    eventually("the reader has caught up", || {
        while let Some(messages) = reader.poll(partition, 1 << 20).unwrap() {
            values.extend(messages.iter().map(|message| String::from_utf8_lossy(message.value.unwrap()).into_owned()));
        }
        reader.progress(partition).caught_up_at.filter(|&at| at > now)
    });
    values
}

/// Waits until no transaction is open in partition 0: a commit returns before its markers are written.
pub fn settle(broker: &Broker, producer: &TransactionalProducer, topic: &str) {
    let client = client(broker);
    eventually("the markers are written", || {
        (client.bounds(topic, 0).unwrap().1 == producer.log_end(topic).unwrap()).then_some(())
    });
}

pub fn next_error(reader: &mut TopicReader, partition: u32) -> KafkaError {
    eventually("the reader fails", || reader.poll(partition, 1 << 20).err())
}

pub fn numbers(range: std::ops::Range<u32>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}
