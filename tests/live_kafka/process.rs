//! A `corrflow` process that a test watches, and that ends with the test.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use corrflow_test_broker::eventually;
use tempfile::NamedTempFile;

/// It only keeps a broken test from hanging.
const PATIENCE: Duration = Duration::from_secs(240);
/// Most looks connect to the broker, which takes time from the run that is being waited for.
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

pub struct Process {
    child: Child,
    /// Both standard output and standard error.
    log: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let handle = || log.as_file().try_clone().unwrap();
        let child = command.stdin(Stdio::null()).stdout(handle()).stderr(handle()).spawn().unwrap();
        Self { child, log }
    }

    /// How many Kafka clients it has. librdkafka starts one thread of this name for each.
    #[cfg(target_os = "linux")]
    pub fn clients(&self) -> usize {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap().flatten();
        let names = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("comm")).ok());
        names.filter(|name| name.trim() == "rdk:main").count()
    }

    pub fn said(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into_owned()
    }

    /// Waits until `look` gives a value, and fails if the process ends first.
    #[track_caller]
    pub fn until<T>(&mut self, what: &str, mut look: impl FnMut() -> Option<T>) -> T {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let status = self.child.try_wait().unwrap();
            if let Some(value) = look() {
                return value;
            }
            assert!(status.is_none() && Instant::now() < deadline, "never saw {what} ({status:?}):\n{}", self.said());
            thread::sleep(BETWEEN_LOOKS);
        }
    }

    /// Waits until `read` gives at least `count` things.
    #[track_caller]
    pub fn sees<T>(&mut self, count: usize, read: impl Fn() -> Vec<T>) -> Vec<T> {
        self.until(&format!("{count} records"), || Some(read()).filter(|found| found.len() >= count))
    }

    /// Waits until `read` gives just this.
    #[track_caller]
    pub fn until_equal(&mut self, expected: &[&str], read: impl Fn() -> Vec<String>) {
        let mut last = Vec::new();
        self.until(&format!("{expected:?}"), || {
            let found = read();
            if found != last {
                println!("saw {found:?}");
                last = found;
            }
            (last == expected).then_some(())
        });
    }

    #[track_caller]
    pub fn running(self) -> Self {
        self.until_it_says(": running;")
    }

    #[track_caller]
    pub fn until_it_says(mut self, words: &str) -> Self {
        let log = self.log.path().to_owned();
        self.until(words, || fs::read_to_string(&log).ok()?.contains(words).then_some(()));
        self
    }

    /// Waits for its end, and gives all that it said.
    #[track_caller]
    pub fn exits(mut self, code: i32) -> String {
        let status = eventually("corrflow exits", || self.child.try_wait().unwrap());
        assert_eq!(status.code(), Some(code), "{}", self.said());
        self.said()
    }

    /// Sends SIGTERM, which must end it well.
    #[track_caller]
    pub fn stop(self) -> String {
        let process = self.running();
        let sent = Command::new("sh").args(["-c", "kill -TERM $0", &process.child.id().to_string()]).status();
        assert!(sent.unwrap().success());
        process.exits(0)
    }

    /// Sends SIGKILL.
    pub fn kill(self) {}
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        // The test harness shows this only if the test fails.
        println!("corrflow said:\n{}", self.said());
    }
}

#[track_caller]
pub fn assert_says(said: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(said.contains(phrase), "no {phrase:?} in:\n{said}");
    }
}
