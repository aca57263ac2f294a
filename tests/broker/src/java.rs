//! Finding Kafka's jars and running classes from them.

use std::env;
use std::io::{self, Seek, Write};
use std::process::Command;
use std::sync::OnceLock;

/// The class path, fetched on first use. `None`, with a note, if the tests that need it are to be skipped.
pub fn classpath() -> Option<&'static str> {
    static FOUND: OnceLock<Result<String, String>> = OnceLock::new();
    let reason = match FOUND.get_or_init(ask_script) {
        Ok(classpath) => return Some(classpath),
        Err(reason) => reason,
    };
    assert!(env::var("CI").as_deref() != Ok("true"), "CI must run the Kafka tests, but: {reason}");
    // Not `eprintln!`, which the test harness swallows when a test passes.
    let _ = writeln!(io::stderr(), "skipped, as there is no Kafka broker to be had: {reason}");
    None
}

fn ask_script() -> Result<String, String> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/kafka.sh");
    let output = Command::new(script).arg("classpath").output().map_err(|error| format!("{script}: {error}"))?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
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
