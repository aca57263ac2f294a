//! A real Kafka broker for tests. librdkafka's mock neither fences nor hides aborted records, so it cannot stand in.
//!
//! ```no_run
//! use corrflow_test_broker::{Broker, Options};
//!
//! let Some(broker) = Broker::start(Options::default()) else { return };
//! broker.create_topic("letters", 1, &[]);
//! broker.produce("letters", 0, ["a", "b"]);
//! assert_eq!(broker.read_topic("letters").len(), 2);
//! ```
//!
//! This is test code: whatever goes wrong is a panic.

#![cfg(feature = "kafka")]

mod clients;
mod config;
mod java;
mod process;
mod topics;

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

pub use clients::{Follower, Writer};
use config::Ports;
pub use config::Secure;
use process::{Folder, Process};
pub use topics::Record;

/// How long anything may take. It only keeps a broken test from hanging, so it allows for a very busy machine.
const PATIENCE: Duration = Duration::from_secs(240);

/// What kind of broker to start.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Turns on tiered storage, with a folder as the remote tier, and moves segments there within seconds.
    pub tiered: bool,
    /// Adds a SASL_SSL listener: see [`Broker::secure`].
    pub secure: bool,
    /// More lines for `server.properties`, such as `"log.message.timestamp.type=LogAppendTime"`.
    pub properties: Vec<String>,
}

/// One KRaft node on free loopback ports.
///
/// The node and its folder go when this is dropped, or when the test process ends in any way. So tests may
/// share one in a `static`.
pub struct Broker {
    // Declared first, so that it has ended before its folder is removed.
    process: Mutex<Option<Process>>,
    folder: Folder,
    classpath: &'static str,
    address: String,
    secure: Option<Secure>,
}

impl Broker {
    /// Starts a broker and waits until it serves.
    ///
    /// Where Java or the jars cannot be had, it reports the calling test as skipped and returns `None`.
    pub fn start(options: Options) -> Option<Self> {
        let classpath = java::classpath()?;
        let mut log = String::new();
        // Another process may take a port between its choice here and the broker's use of it.
        for _ in 0..3 {
            let (folder, ports) = (Folder::new(), free_ports());
            let secure = options.secure.then(|| Secure::create(folder.path(), ports.secure));
            let properties = config::properties(&options, &ports, folder.path());
            fs::write(folder.path().join("server.properties"), properties).expect("write the broker's settings");
            let address = format!("127.0.0.1:{}", ports.plain);
            let broker = Self { process: Mutex::new(None), folder, classpath, address, secure };
            broker.format();
            match broker.launch() {
                Ok(()) => return Some(broker),
                Err(failure) => log = failure,
            }
            if !log.contains("Address already in use") {
                break;
            }
        }
        panic!("the broker did not start:\n{log}");
    }

    /// The broker that the tests of this process share, with tiered storage and a secure listener. Each test must use
    /// topics and ids of its own. `None` as for [`Broker::start`].
    pub fn shared() -> Option<&'static Self> {
        static SHARED: OnceLock<Option<Broker>> = OnceLock::new();
        let start = || Self::start(Options { tiered: true, secure: true, ..Options::default() });
        Self::is_available().then(|| SHARED.get_or_init(start))?.as_ref()
    }

    /// Whether a broker can be started. If not, it reports the calling test as skipped.
    pub fn is_available() -> bool {
        java::classpath().is_some()
    }

    /// The plaintext listener, as `host:port`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// The SASL_SSL listener. Panics unless [`Options::secure`] was set.
    pub fn secure(&self) -> &Secure {
        self.secure.as_ref().expect("the broker was started without `secure`")
    }

    /// The folder that holds the broker's log segments, in `<topic>-<partition>`.
    pub fn data_folder(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// Ends the broker with SIGKILL, and waits until it is gone. Its data stays.
    pub fn kill(&self) {
        *self.process() = None;
    }

    /// Kills the broker if it runs, then starts it on the same ports and data, and waits until it serves.
    pub fn restart(&self) {
        self.kill();
        self.launch().unwrap_or_else(|log| panic!("the broker did not restart:\n{log}"));
    }

    /// A command that runs a main class from Kafka's jars, such as `org.apache.kafka.tools.TopicCommand`.
    pub fn java(&self, class: &str) -> Command {
        let mut command = Command::new("java");
        command.args(java::arguments(self.classpath, class)).current_dir(self.folder.path());
        command
    }

    /// Runs one of Kafka's tools against this broker, with `input` as its stdin, and returns its stdout.
    pub fn run_tool(&self, class: &str, arguments: &[&str], input: &str) -> String {
        java::run(self.java(class).args(["--bootstrap-server", &self.address]).args(arguments), input)
    }

    /// The first `count` committed values of `topic`, one a line, as Kafka's own console consumer reads them.
    pub fn console_consume(&self, topic: &str, count: usize) -> String {
        let (count, timeout) = (count.to_string(), PATIENCE.as_millis().to_string());
        let what = ["--topic", topic, "--from-beginning", "--isolation-level", "read_committed"];
        let limits = ["--max-messages", &count, "--timeout-ms", &timeout];
        self.run_tool("org.apache.kafka.tools.consumer.ConsoleConsumer", &[&what[..], &limits].concat(), "")
    }

    fn format(&self) {
        let mut command = self.java("kafka.tools.StorageTool");
        command.args(["format", "--cluster-id", "Y29ycmZsb3ctdGVzdHMtMQ", "--config", "server.properties"]);
        if let Some(Secure { mechanism, username, password, .. }) = &self.secure {
            command.arg("--add-scram").arg(format!("{mechanism}=[name={username},password={password}]"));
        }
        java::run(&mut command, "");
    }

    /// The error is the broker's log.
    fn launch(&self) -> Result<(), String> {
        let log = self.folder.path().join("broker.log");
        let mut process = Process::spawn(self.java("kafka.Kafka").arg("server.properties"), &log);
        let deadline = Instant::now() + PATIENCE;
        while !read(&log).contains("Kafka Server started") {
            if process.has_ended() || Instant::now() > deadline {
                return Err(read(&log));
            }
            thread::sleep(Duration::from_millis(50));
        }
        *self.process() = Some(process);
        Ok(())
    }

    fn process(&self) -> MutexGuard<'_, Option<Process>> {
        self.process.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Calls `attempt` until it gives a value. Panics after some minutes, saying that `what` did not happen.
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

fn free_ports() -> Ports {
    // All are held at once, so that they differ.
    let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").expect("bind a loopback port"));
    let [plain, controller, secure] = listeners.map(|listener| listener.local_addr().expect("a bound port").port());
    Ports { plain, controller, secure }
}
