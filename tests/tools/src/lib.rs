//! Finds the programs that tests need, and skips a test that lacks one.
//!
//! Rust's test harness cannot skip a test once it runs, so a skipped test returns early and counts as passed. [`skip`]
//! leaves a line in the output, from which `make test` names those tests at its end.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, thread};

/// Reports that the calling test is skipped for this reason. Under `CI=true` it fails the test instead.
///
/// Call it on the test's own thread, which has the test's name.
#[track_caller]
pub fn skip(reason: &str) {
    assert!(env::var("CI").as_deref() != Ok("true"), "CI must run every test, but: {reason}");
    let line = format!("SKIPPED {}: {}\n", thread::current().name().unwrap_or("?"), reason.replace('\n', " "));
    // Not `eprintln!`, whose output the harness hides when a test passes.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Whether a program is installed. If it is not, the calling test is [skipped](skip).
#[track_caller]
pub fn has(program: &str) -> bool {
    // Debian has logrotate in /usr/sbin, which is not on an ordinary user's PATH.
    let path = env::var_os("PATH").unwrap_or_default();
    let is_installed = env::split_paths(&path).chain(["/usr/sbin".into()]).any(|folder| folder.join(program).is_file());
    if !is_installed {
        skip(&format!("{program} is not installed"));
    }
    is_installed
}

/// The path of a MinIO server, which is fetched on first use. Without one, the calling test is [skipped](skip).
pub fn minio() -> Option<PathBuf> {
    run_script("minio.sh", &[]).inspect_err(|reason| skip(reason)).ok().map(PathBuf::from)
}

/// Runs one of the project's `scripts`, and gives its standard output or, if it fails, its standard error.
pub fn run_script(name: &str, arguments: &[&str]) -> Result<String, String> {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts").join(name);
    let output =
        Command::new(&script).args(arguments).output().map_err(|error| format!("{}: {error}", script.display()))?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}
