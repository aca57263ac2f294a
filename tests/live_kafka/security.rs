//! TLS with SCRAM, and a password that shows nowhere.

use std::fs;
use std::path::Path;

use crate::pipeline::{Pipeline, payment};
use crate::process::{Process, assert_says};

fn contents(folder: &Path) -> Vec<String> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: &Path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    paths.flat_map(|path| if path.is_dir() { contents(&path) } else { vec![read(&path)] }).collect()
}

#[test]
fn a_run_logs_in_over_tls_and_keeps_the_password_to_itself() {
    let Some(pipeline) = Pipeline::eager("secure") else { return };
    let secure = pipeline.broker.secure();
    let settings = format!(
        "security.protocol = \"SASL_SSL\"\nssl.ca.location = {:?}\nsasl.mechanism = {:?}\nsasl.username = {:?}\n\
         sasl.password = {{ env = \"KAFKA_PASSWORD\" }}\ndebug = \"all\"",
        secure.ca_file, secure.mechanism, secure.username
    );
    let pipeline = pipeline.replace("\"BROKERS\"", "{ env = \"KAFKA_ADDRESS\" }").add("[kafka.settings]", &settings);
    let spawn = |words: &str, password: Option<&str>| {
        let mut command = pipeline.command(words);
        command.env("KAFKA_ADDRESS", &secure.address).env_remove("KAFKA_PASSWORD");
        Process::spawn(command.envs(password.map(|password| ("KAFKA_PASSWORD", password))))
    };
    assert_says(&spawn("run", None).exits(2), &["`sasl.password`", "KAFKA_PASSWORD, which is not set"]);
    let refused = spawn("run", Some("not-the-password")).exits(1);
    assert_says(&refused, &["cannot log in to Kafka"]);
    assert!(!refused.contains("not-the-password"));

    let mut seen = vec![spawn("topics apply", Some(secure.password)).exits(0)];
    pipeline.produce(0, [payment("p-1", "c-1", 0)]);
    let mut run = spawn("run --workers 1 --state state", Some(secure.password));
    assert_eq!(run.sees(1, || pipeline.entities()), ["c-1"]);
    seen.push(run.stop());
    assert!(seen.iter().all(|said| said.contains("librdkafka: ")));

    let (state, ledger) = (contents(&pipeline.path("state")), pipeline.values("manifest.NAME"));
    assert!(!state.is_empty() && !ledger.is_empty());
    seen.extend(state.into_iter().chain(ledger.iter().chain(&pipeline.correlations()).map(ToString::to_string)));
    assert!(seen.iter().all(|text| !text.contains(secure.password)));
}

#[test]
fn a_password_in_the_pipeline_file_is_refused_without_being_shown() {
    let Some(pipeline) = Pipeline::new("careless") else { return };
    let pipeline = pipeline.add("[kafka.settings]", "sasl.password = \"written-down\"");
    let said = pipeline.run("").exits(2);
    assert_says(&said, &["`sasl.password`", "is a secret"]);
    assert!(!said.contains("written-down"), "{said}");
}
