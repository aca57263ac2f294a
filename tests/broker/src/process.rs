//! A process and a folder that do not outlive the test, even if it is killed.
//!
//! Each has a shell that waits for the end of its stdin and then cleans up. The kernel closes that pipe however the
//! test process ends. The shells have process groups of their own, so a signal to the test's group does not take them
//! too.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// Runs its arguments. Whichever ends first, they or stdin, the other is killed.
const SUPERVISE: &str = r#"
exec 3<&0
"$@" </dev/null &
job=$!
{ read -r _ <&3; kill -KILL "$job"; } &
watcher=$!
wait "$job"
kill -KILL "$watcher" 2>/dev/null
"#;

/// The second try is for a broker that was still writing during the first.
const REMOVE: &str = r#"read -r _; rm -rf "$1" 2>/dev/null || { sleep 2; rm -rf "$1"; }"#;

/// A shell that is told to clean up, and waited for, when this is dropped.
struct Watchdog(Child);

impl Watchdog {
    fn spawn(shell: &mut Command) -> Self {
        Self(shell.stdin(Stdio::piped()).process_group(0).spawn().expect("run sh"))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // Closes stdin first.
        let _ = self.0.wait();
    }
}

pub struct Process(Watchdog);

impl Process {
    /// Starts `command`, with its output in the file `log`.
    pub fn spawn(command: &Command, log: &Path) -> Self {
        let log = File::create(log).expect("create the broker's log");
        let mut shell = Command::new("sh");
        shell.args(["-c", SUPERVISE, "sh"]).arg(command.get_program()).args(command.get_args());
        shell.current_dir(command.get_current_dir().unwrap_or(Path::new(".")));
        Self(Watchdog::spawn(shell.stdout(log.try_clone().expect("share the broker's log")).stderr(log)))
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.0.0.try_wait(), Ok(None))
    }
}

/// A temporary folder.
pub struct Folder {
    path: PathBuf,
    _watchdog: Watchdog,
}

impl Folder {
    pub fn new() -> Self {
        let path = tempfile::TempDir::with_prefix("corrflow-broker-").expect("create a temporary folder").keep();
        let mut shell = Command::new("sh");
        shell.args(["-c", REMOVE, "sh"]).arg(&path).stdout(Stdio::null()).stderr(Stdio::null());
        Self { _watchdog: Watchdog::spawn(&mut shell), path }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}
