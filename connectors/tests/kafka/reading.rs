//! What a reader hands out, and what it says about its progress.

use corrflow_connectors::kafka::{KafkaError, Message, TopicReader};
use corrflow_test_broker::{Broker, eventually};

use crate::support::*;

#[test]
fn open_and_aborted_transactions_are_hidden_and_markers_are_passed() {
    let Some(broker) = Broker::shared() else { return };
    broker.create_topic("hidden", 1, &[]);
    let mut reader = reader(broker, "hidden", 0);
    let mut first = producer(broker, "hidden");
    write(&mut first, "hidden", &["a", "b"]);
    first.commit().unwrap();
    write(&mut first, "hidden", &["open"]);

    assert_eq!(catch_up(&mut reader, 0), ["a", "b"]);
    assert_eq!((reader.position(0), reader.progress(0).behind), (Some(3), false));
    assert_eq!(client(broker).bounds("hidden", 0), Ok((0, 3)));
    assert_eq!(first.log_end("hidden"), Ok(4));

    // The log now ends in an aborted record and its marker.
    let mut second = producer(broker, "hidden");
    settle(broker, &second, "hidden");
    assert_eq!(catch_up(&mut reader, 0), [""; 0]);
    assert_eq!((reader.position(0), reader.progress(0).lag), (Some(5), 0));

    write(&mut second, "hidden", &["c"]);
    second.commit().unwrap();
    settle(broker, &second, "hidden");
    assert_eq!(catch_up(&mut reader, 0), ["c"]);
    assert_eq!(broker.console_consume("hidden", 3), "a\nb\nc\n");
}

#[test]
fn a_partition_can_be_left_unread_or_moved_without_disturbing_another() {
    let Some(broker) = Broker::shared() else { return };
    broker.create_topic("apart", 2, &[]);
    // More than is prefetched.
    let many = numbers(0..120_000);
    broker.produce("apart", 0, &many);
    broker.produce("apart", 1, numbers(0..10));
    let mut reader = reader(broker, "apart", 0);
    reader.add(1, 4).unwrap();
    assert_eq!(catch_up(&mut reader, 1), numbers(4..10));
    let unread = reader.progress(0);
    assert_eq!((unread.caught_up_at, unread.behind, unread.lag), (None, true, 120_000));

    assert_eq!(eventually("a record comes", || reader.poll(0, 0).unwrap()).len(), 1);
    reader.add(1, 2).unwrap();
    assert_eq!(eventually("a probe answers", || Some(reader.progress(1).lag).filter(|&lag| lag > 0)), 8);
    assert_eq!(catch_up(&mut reader, 1), numbers(2..10));
    let batch = reader.poll(0, 5).unwrap().unwrap();
    assert_eq!((batch.len(), batch.bytes(), batch.get(4).offset), (5, 5, 5));
    assert!(catch_up(&mut reader, 0) == many[6..]);

    // Prefetched records from before a move are dropped.
    reader.add(0, 0).unwrap();
    eventually("a record comes", || reader.poll(0, 1).unwrap());
    reader.add(0, 119_998).unwrap();
    assert_eq!(catch_up(&mut reader, 0), many[119_998..]);
}

#[test]
fn the_brokers_timestamps_are_told_from_the_producers() {
    let Some(broker) = Broker::shared() else { return };
    let first = |topic, stamps| {
        // The broker compresses, which shows that zstd can be read.
        broker.create_topic(topic, 1, &[("message.timestamp.type", stamps), ("compression.type", "zstd")]);
        broker.produce_keyed(topic, [("key", "")]);
        let mut reader = reader(broker, topic, 0);
        eventually("a record comes", || reader.poll(0, 100).unwrap())
    };
    let created = first("created", "CreateTime");
    let timestamp_ms = created.get(0).timestamp_ms;
    let expected = Message { offset: 0, key: Some(b"key"), value: Some(b""), appended_at_ms: None, timestamp_ms };
    assert_eq!(created.get(0), expected);

    let appended = first("appended", "LogAppendTime");
    let at = appended.get(0).appended_at_ms.unwrap();
    assert_eq!(appended.get(0).timestamp_ms, Some(at));
    assert!((1..=at).contains(&timestamp_ms.unwrap()));
    let client = client(broker);
    let offsets = [i64::MIN, -1, at, at + 1, i64::MAX].map(|millis| client.offset_at("appended", 0, millis).unwrap());
    assert_eq!(offsets, [0, 0, 0, 1, 1]);
}

#[test]
fn a_lost_offset_is_named_until_the_reader_is_moved() {
    let Some(broker) = Broker::shared() else { return };
    broker.create_topic("lost", 1, &[]);
    broker.produce("lost", 0, numbers(0..10));
    let client = client(broker);
    client.delete_before("lost", 0, 6).unwrap();
    assert_eq!(client.bounds("lost", 0), Ok((6, 10)));
    assert!(client.delete_before("lost", 0, u64::MAX).is_err() && client.delete_before("lost", 0, 11).is_err());
    let lost = |wanted, beyond_end| KafkaError::OffsetLost {
        topic: "lost".to_owned(),
        partition: 0,
        wanted,
        first_retained: 6,
        beyond_end,
    };

    let mut reader = reader(broker, "lost", 2);
    assert_eq!(next_error(&mut reader, 0), lost(2, None));
    assert!(reader.poll(0, 1).unwrap_err().to_string().contains("offsets 2 to 5 were deleted"));
    reader.add(0, 11).unwrap();
    assert_eq!(next_error(&mut reader, 0), lost(11, Some(10)));
    assert!(reader.progress(0).behind);
    reader.add(0, 6).unwrap();
    assert_eq!(catch_up(&mut reader, 0), numbers(6..10));

    let producer = producer(broker, "lost");
    assert_eq!(producer.read_log("lost", 5), Err(lost(5, None)));
    assert_eq!(producer.read_log("lost", 11), Err(lost(11, Some(10))));
}

#[test]
fn new_partitions_are_noticed() {
    let Some(broker) = Broker::shared() else { return };
    broker.create_topic("grows", 1, &[]);
    let client = client(broker);
    let mut reader = reader(broker, "grows", 0);
    let (_, id) = reader.topic();
    assert_eq!(catch_up(&mut reader, 0), [""; 0]);
    let missing = KafkaError::NoSuchPartition { topic: "grows".to_owned(), partition: 2 };
    assert_eq!(client.bounds("grows", 0), Ok((0, 0)));
    assert_eq!(client.bounds("grows", 2), Err(missing.clone()));
    assert_eq!(reader.poll(2, 1).unwrap_err(), missing);
    assert!(reader.add(u32::MAX, 0).is_err() && reader.add(0, u64::MAX).is_err());

    broker.add_partitions("grows", 3);
    broker.produce("grows", 2, ["new"]);
    eventually("the count is three", || (reader.topic() == (3, id.clone())).then_some(()));
    assert_eq!(client.bounds("grows", 2), Ok((0, 1)));
    reader.add(2, 0).unwrap();
    assert_eq!(catch_up(&mut reader, 2), ["new"]);
}

#[test]
fn a_deleted_topic_is_an_error_and_a_recreated_one_has_another_id() {
    let Some(broker) = Broker::shared() else { return };
    broker.create_topic("reborn", 1, &[]);
    broker.produce("reborn", 0, numbers(0..5));
    let mut reader = reader(broker, "reborn", 0);
    assert_eq!(catch_up(&mut reader, 0).len(), 5);
    let old_id = reader.topic().1.unwrap();
    let described = broker.run_tool("org.apache.kafka.tools.TopicCommand", &["--describe", "--topic", "reborn"], "");
    assert!(described.contains(&format!("TopicId: {old_id}\t")), "{old_id} is not in {described}");

    broker.delete_topic("reborn");
    let gone = KafkaError::NoSuchTopic { topic: "reborn".to_owned() };
    assert_eq!(next_error(&mut reader, 0), gone);
    assert_eq!(TopicReader::open(&client(broker), "reborn").err(), Some(gone));

    broker.create_topic("reborn", 1, &[]);
    broker.produce("reborn", 0, ["again"]);
    let new_id = eventually("the id changes", || reader.topic().1.filter(|id| *id != old_id));
    assert_eq!(client(broker).describe(&["reborn"]).unwrap()[0].as_ref().unwrap().id, Some(new_id));
    reader.add(0, 0).unwrap();
    assert_eq!(catch_up(&mut reader, 0), ["again"]);
}

#[test]
fn segments_in_the_remote_tier_are_read() {
    let Some(broker) = Broker::shared() else { return };
    let config = [("remote.storage.enable", "true"), ("local.retention.ms", "1"), ("segment.bytes", "1048576")];
    broker.create_topic("remote", 1, &config);
    let mut aborted = producer(broker, "remote");
    write(&mut aborted, "remote", &["aborted"]);
    let mut writer = producer(broker, "remote");
    let values: Vec<String> = (0..3_000).map(|number| format!("{number:01000}")).collect();
    write(&mut writer, "remote", &values.iter().map(String::as_str).collect::<Vec<_>>());
    writer.commit().unwrap();
    settle(broker, &writer, "remote");

    let first_segment = broker.data_folder().join("remote-0/00000000000000000000.log");
    assert!(first_segment.parent().unwrap().exists());
    eventually("the first segment has left the broker's disk", || (!first_segment.exists()).then_some(()));
    assert_eq!(client(broker).bounds("remote", 0).unwrap().0, 0);
    assert!(catch_up(&mut reader(broker, "remote", 0), 0) == values);
}
