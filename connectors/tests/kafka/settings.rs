//! What is refused without a broker.

use std::net::TcpListener;

use corrflow_connectors::kafka::{Client, KafkaError, Setting, TopicReader, TransactionalProducer};

use crate::support::plain;

/// A port of our own that never answers.
fn silent_port() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

#[test]
fn bad_settings_are_refused_with_their_reason() {
    let (_port, address) = silent_port();
    let text = |value: &str| Setting::Plain(value.to_owned());
    for (name, setting, reason) in [
        ("max.block.ms", text("5"), "is unknown"),
        ("linger.ms", text("soon"), "is not accepted"),
        ("client.id", text("a\0b"), "NUL"),
        ("sasl.password", text("hunter2"), "is a secret"),
        ("ssl.key.pem", text("hunter2"), "is a secret"),
        ("sasl.password", Setting::Env("CORRFLOW_NEVER_SET".to_owned()), "CORRFLOW_NEVER_SET, which is not set"),
        ("sasl.password", Setting::Env("a=\0".to_owned()), "which is not set"),
        ("linger.ms", Setting::Env("PATH".to_owned()), "does not accept the value of the environment variable PATH"),
        ("acks", text("1"), "can only be \"all\""),
        ("topic.request.required.acks", text("0"), "can only be \"all\""),
        ("enable.idempotence", text("false"), "twice"),
        ("isolation.level", text("read_uncommitted"), "aborted records"),
        ("auto.offset.reset", text("latest"), "skipped"),
        ("transactional.id", text("mine"), "cannot be set"),
    ] {
        let message = Client::new(&address, &[(name.to_owned(), setting.clone())]).unwrap_err().to_string();
        assert!(message.contains(name) && message.contains(reason), "{message}");
        assert!(!format!("{message} {setting:?}").contains("hunter2"));
    }
    assert!(Client::new(&address, &plain(&[("linger.ms", "1"), ("queue.buffering.max.ms", "2")])).is_err());
    assert!(Client::new(" ", &[]).is_err());
    assert!(Client::new(&address, &plain(&[("acks", "all"), ("compression.type", "zstd")])).is_ok());
}

#[test]
fn a_forgotten_mechanism_is_pointed_out() {
    let (_port, address) = silent_port();
    let client = Client::new(&address, &plain(&[("security.protocol", "SASL_SSL")])).unwrap();
    let message = client.describe(&["topic"]).unwrap_err().to_string();
    assert!(message.contains("set `sasl.mechanism`"), "{message}");
}

#[test]
fn a_silent_broker_and_bad_names_are_errors() {
    let (_port, address) = silent_port();
    let client = Client::new(&address, &plain(&[("socket.connection.setup.timeout.ms", "1000")])).unwrap();
    for error in [client.describe(&["topic"]).err(), TransactionalProducer::open(&client, "id", 1 << 20).err()] {
        assert!(matches!(&error, Some(KafkaError::Unreachable { brokers, .. }) if *brokers == address), "{error:?}");
    }
    for name in ["", ".", "a b", "a\0b", &"x".repeat(250)] {
        assert!(matches!(client.bounds(name, 0), Err(KafkaError::InvalidTopic { .. })));
        assert!(matches!(TopicReader::open(&client, name), Err(KafkaError::InvalidTopic { .. })));
    }
    for (id, limit) in [("", 1 << 20), ("a\0b", 1 << 20), ("id", 0)] {
        assert!(matches!(TransactionalProducer::open(&client, id, limit), Err(KafkaError::Setting { .. })));
    }
}
