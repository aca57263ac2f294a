//! One `corrflow` process: its signals and what it says. It is killed when dropped.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use corrflow_test_broker::eventually;

pub struct Process {
    child: Child,
    log: Arc<Mutex<String>>,
    listener: Option<JoinHandle<()>>,
}

impl Process {
    /// A command for [`Process::spawn`]. With SIGXFSZ ignored, a write beyond the limit fails as on a full disk.
    pub fn command(program: &Path) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", r#"trap "" XFSZ; exec "$@""#, "sh"]).arg(program);
        command
    }

    pub fn spawn(command: &mut Command) -> Self {
        // A pipe, because the full disk would silence a log file too.
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let (lines, log) = (BufReader::new(child.stderr.take().unwrap()).lines(), Arc::<Mutex<String>>::default());
        let heard = Arc::clone(&log);
        let listen =
            move || lines.map_while(Result::ok).for_each(|line| heard.lock().unwrap().push_str(&(line + "\n")));
        Self { child, log, listener: Some(thread::spawn(listen)) }
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// Once this gives a status, the log is complete.
    pub fn status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().unwrap()?;
        self.listener.take().into_iter().for_each(|listener| listener.join().unwrap());
        Some(status)
    }

    pub fn wait(&mut self) -> ExitStatus {
        eventually("the process exits", || self.status())
    }

    /// Waits for it to exit with status 1, saying one of `reasons`.
    #[track_caller]
    pub fn expect_failure(&mut self, reasons: &[&str]) {
        let (status, log) = (self.wait(), self.log());
        let is_explained = reasons.iter().any(|reason| log.contains(reason)) && !log.contains("panicked");
        assert!(status.code() == Some(1) && is_explained, "expected one of {reasons:?}, but got {status}:\n{log}");
    }

    /// The process must be alive, so that the signal strikes and its id is still its own.
    #[track_caller]
    pub fn signal(&mut self, name: &str) {
        assert_eq!(self.status(), None, "it ended before SIG{name}:\n{}", self.log());
        let sent = Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.child.id())).status();
        assert!(sent.unwrap().success());
    }

    /// Returns once the kernel has stopped it.
    pub fn freeze(&mut self) {
        self.signal("STOP");
        let path = format!("/proc/{}/status", self.child.id());
        eventually("the process stops", || std::fs::read_to_string(&path).unwrap().contains("State:\tT").then_some(()));
    }

    /// From now on, no file of this process can be written beyond `bytes`.
    pub fn limit_files(&self, bytes: u64) {
        rlimit::prlimit(self.child.id().cast_signed(), rlimit::Resource::FSIZE, Some((bytes, bytes)), None).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            eprintln!("Process {} said:\n{}", self.child.id(), self.log());
        }
    }
}
