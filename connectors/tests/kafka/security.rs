//! TLS with SCRAM, and secrets that stay secret.

use std::env;
use std::process::Command;

use corrflow_connectors::kafka::{Client, KafkaError, Setting, TopicReader, TransactionalProducer};
use corrflow_test_broker::{Broker, Secure};

use crate::support::*;

const TEST: &str = "security::scram_over_tls_works_and_no_output_shows_a_password";

/// Runs itself as a child, which is how a test gets environment variables and sees librdkafka's log.
#[test]
fn scram_over_tls_works_and_no_output_shows_a_password() {
    if let Ok(address) = env::var("SECURE_ADDRESS") {
        return println!("outcome: {:?}", round_trip(&address).map_err(|error| error.to_string()));
    }
    let Some(broker) = Broker::shared() else { return };
    broker.create_topic("secure", 1, &[]);
    let Secure { address, ca_file, mechanism, username, password } = broker.secure();
    let run = |password: &str, mechanism: &str, trusted: bool| {
        let mut child = Command::new(env::current_exe().unwrap());
        child.args(["--exact", TEST, "--nocapture"]).envs(trusted.then_some(("CA_FILE", ca_file)));
        child.env("SECURE_ADDRESS", address).env("MECHANISM", mechanism);
        let output = child.env("LOGIN", username).env("PASSWORD", password).output().unwrap();
        let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(stderr.contains("librdkafka: "), "no log in {stderr}");
        assert!(!stdout.contains(password) && !stderr.contains(password));
        stdout.lines().find_map(|line| Some(line.split_once("outcome: ")?.1.to_owned())).unwrap()
    };

    assert_eq!(run(password, mechanism, true), r#"Ok(["hello"])"#);
    for (outcome, reason) in [
        (run("not-the-password", mechanism, true), "invalid credentials"),
        (run(password, "SCRAM-SHA-256", true), "Unsupported SASL mechanism"),
        (run(password, mechanism, false), "certificate verify failed"),
    ] {
        assert!(outcome.contains("cannot log in to Kafka") && outcome.contains(reason), "{outcome}");
    }
}

fn round_trip(address: &str) -> Result<Vec<String>, KafkaError> {
    let mut settings = plain(&[
        ("security.protocol", "SASL_SSL"),
        ("debug", "conf,security,broker"),
        ("socket.connection.setup.timeout.ms", "120000"),
    ]);
    let variables = [
        ("sasl.mechanism", "MECHANISM"),
        ("sasl.username", "LOGIN"),
        ("sasl.password", "PASSWORD"),
        ("ssl.ca.location", "CA_FILE"),
    ];
    let set = variables.into_iter().filter(|(_, variable)| env::var_os(variable).is_some());
    settings.extend(set.map(|(name, variable)| (name.to_owned(), Setting::Env(variable.to_owned()))));
    let client = Client::new(address, &settings)?;
    println!("{client:?}");

    // librdkafka reports a refusal only once, and a second call must still know of it.
    let _ = client.bounds("secure", 0);
    let limit = client.describe(&["secure"])?[0].as_ref().unwrap().max_message_bytes;
    let mut writer = TransactionalProducer::open(&client, "secure", limit)?;
    writer.send("secure", None, None, b"hello")?;
    writer.commit()?;
    assert_eq!(writer.read_log("secure", 0)?.len(), 1);
    let mut reader = TopicReader::open(&client, "secure")?;
    reader.add(0, 0)?;
    Ok(catch_up(&mut reader, 0))
}
