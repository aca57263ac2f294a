//! Runs the real program in a scratch folder.

pub mod all_features;
pub mod browser;
pub mod evtx;
pub mod handwritten;
pub mod library;
pub mod mixed;
pub mod pumps;
#[cfg(feature = "state")]
pub mod rotated_log;
pub mod web;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Scratch {
    folder: TempDir,
    runs: AtomicUsize,
}

/// How a command ended. `status` is `None` if a signal ended it.
#[derive(Debug)]
pub struct Ended {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    #[track_caller]
    pub fn expect(self, status: i32, words: &[&str]) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        assert!(!self.stderr.contains("panicked"), "{}", self.stderr);
        for word in words {
            assert!(self.stderr.contains(word) || self.stdout.contains(word), "no {word:?} in {self:#?}");
        }
        self
    }
}

/// A process, which is killed when this is dropped.
pub struct Running {
    child: Child,
    logs: [PathBuf; 2],
}

impl Running {
    pub fn signal(&self, name: &str) {
        let command = format!("kill -s {name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(&self.logs[1]).unwrap()
    }

    #[track_caller]
    pub fn until_it_says(mut self, words: &str) -> Self {
        eventually(words, || {
            let has_ended = self.has_ended();
            assert!(!has_ended || self.stderr().contains(words), "it ended: {}", self.stderr());
            self.stderr().contains(words)
        });
        self
    }

    #[track_caller]
    pub fn wait(mut self) -> Ended {
        eventually("the process's end", || self.has_ended());
        let [stdout, stderr] = self.logs.each_ref().map(|log| fs::read_to_string(log).unwrap());
        Ended { status: self.child.wait().unwrap().code(), stdout, stderr }
    }

    #[track_caller]
    pub fn stop(self) -> Ended {
        self.signal("TERM");
        self.wait()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(240);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The last version of each correlation that ends on `final`, without what depends on the ticks.
pub fn finals(records: Vec<Value>) -> BTreeMap<String, Value> {
    let finals = records.into_iter().filter(|record| record["status"] == "final");
    finals
        .map(|it| (it["id"].to_string(), json!([it["window"], it["confidence"], it["values"], it["evidence"]])))
        .collect()
}

/// Free addresses on loopback, for `--peers`.
pub fn free_peers(count: usize) -> String {
    let listeners: Vec<_> = (0..count).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
    listeners.iter().map(|listener| listener.local_addr().unwrap().to_string()).collect::<Vec<_>>().join(",")
}

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

impl Scratch {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), runs: AtomicUsize::new(0) }
    }

    /// Starts with a copy of one of the project's folders.
    pub fn copy_of(folder: &str) -> Self {
        let scratch = Self::new();
        assert!(
            Command::new("cp")
                .arg("-R")
                .args([project(folder).join("."), scratch.path("")])
                .status()
                .unwrap()
                .success()
        );
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn append(&self, name: &str, content: &str) {
        File::options().append(true).create(true).open(self.path(name)).unwrap().write_all(content.as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.path(name)).unwrap();
        assert!(text.contains(old), "no {old:?} in {name}");
        self.write(name, text.replacen(old, new, 1));
    }

    /// The whole lines of a file of JSON records, which need not exist.
    pub fn records(&self, name: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.path(name)).unwrap_or_default();
        let lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn summary(&self, folder: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(folder).join("summary.json")).unwrap()).unwrap()
    }

    /// A hash of every file below a folder.
    pub fn tree(&self, folder: &str) -> BTreeMap<PathBuf, String> {
        let (mut files, mut folders) = (BTreeMap::new(), vec![self.path(folder)]);
        while let Some(next) = folders.pop() {
            for path in fs::read_dir(next).unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_dir() {
                    folders.push(path);
                } else {
                    let hash = blake3::hash(&fs::read(&path).unwrap()).to_hex()[..16].to_owned();
                    files.insert(path.strip_prefix(self.path(folder)).unwrap().to_owned(), hash);
                }
            }
        }
        files
    }

    /// Starts a shell command line in the folder, in which `corrflow` is the program under test.
    pub fn start(&self, line: &str) -> Running {
        let run = self.runs.fetch_add(1, Ordering::Relaxed);
        let logs = ["stdout", "stderr"].map(|stream| self.path(&format!(".{stream}-{run}")));
        let mut command = Command::new("sh");
        command.args(["-c", &line.replacen("corrflow ", "exec \"$PROGRAM\" ", 1)]).current_dir(self.folder.path());
        command.env("PROGRAM", env!("CARGO_BIN_EXE_corrflow")).env_remove("CORRFLOW_CLUSTER_SECRET");
        command.stdout(File::create(&logs[0]).unwrap()).stderr(File::create(&logs[1]).unwrap());
        Running { child: command.spawn().unwrap(), logs }
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Ended {
        self.start(line).wait()
    }
}
