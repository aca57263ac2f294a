//! Finding Kafka's jars and running classes from them.

use std::io::{Seek, Write};
use std::process::Command;
use std::sync::OnceLock;

use corrflow_test_tools::{run_script, skip};

/// The class path, fetched on first use. Without one, the calling test is skipped.
pub fn classpath() -> Option<&'static str> {
    static FOUND: OnceLock<Result<String, String>> = OnceLock::new();
    let found = FOUND.get_or_init(|| run_script("kafka.sh", &["classpath"]));
    found.as_deref().inspect_err(|reason| skip(reason.trim_start_matches("kafka.sh: "))).ok()
}

/// The arguments of `java`, tuned for a quick start and for leaving nothing outside the working folder.
pub fn arguments<'a>(classpath: &'a str, class: &'a str) -> [&'a str; 10] {
    [
        "-Xmx512m",
        "-XX:+UseSerialGC",
        "-XX:TieredStopAtLevel=1",
        "-XX:-UsePerfData",
        "-XX:+UnlockDiagnosticVMOptions",
        "-XX:-BytecodeVerificationRemote",
        "-Djava.io.tmpdir=.",
        "-cp",
        classpath,
        class,
    ]
}

/// Runs a command to its end, and returns its stdout.
pub fn run(command: &mut Command, input: &str) -> String {
    // Unlike a pipe, a file cannot fill up while the command waits for its output to be read.
    let mut stdin = tempfile::tempfile().expect("create a temporary file");
    stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).expect("write a temporary file");
    let output = command.stdin(stdin).output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{}", String::from_utf8_lossy(&output.stderr));
    stdout
}
