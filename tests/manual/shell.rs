//! Runs command lines in a scratch folder. Only addresses are changed, so that pages can run side by side.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use corrflow_test_broker::eventually;
use tempfile::{NamedTempFile, TempDir};

use crate::project;

const USUAL_BROKER: &str = "127.0.0.1:9092";

pub struct Shell {
    // Declared first, so that they have ended before their folder is removed.
    live: Vec<Process>,
    folder: TempDir,
    broker: Option<String>,
    peers: String,
}

struct Process {
    line: String,
    child: Child,
    log: NamedTempFile,
}

impl Shell {
    /// The folder starts with the clone's examples and scripts.
    pub fn new(broker: Option<&str>) -> Self {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let peers = listeners.map(|it| it.local_addr().unwrap().to_string()).join(",");
        let shell = Self { live: Vec::new(), folder: TempDir::new().unwrap(), broker: broker.map(Into::into), peers };
        let mut copy = Command::new("cp");
        assert!(
            copy.arg("-R").args(["examples", "scripts"].map(project)).arg(shell.path("")).status().unwrap().success()
        );
        shell
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, text: &str) {
        // Without a test broker, nothing may reach one that happens to run on this machine.
        let broker = self.broker.as_deref().unwrap_or("127.0.0.1:0");
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text.replace(USUAL_BROKER, broker)).unwrap();
    }

    /// Runs a line to its end, or leaves it going once it says that it is up. Gives what it printed so far.
    pub fn run(&mut self, line: &str) -> String {
        let Some(sign) = sign_of_life(line) else { return self.finish(line, self.command(&self.addressed(line))) };
        if let Some(process) = self.live.iter().find(|process| process.line == line) {
            return process.said();
        }
        let joins = line.starts_with("scripts/") || line.contains("--process 1");
        if !joins {
            self.stop();
        }
        self.live.push(Process::spawn(line, self.command(&format!("exec {}", self.addressed(line)))));
        // In a cluster it is process 0 that speaks, once the other has come.
        let speaker = match () {
            () if line.contains("--process 0") => return String::new(),
            () if line.contains("--process 1") => 0,
            () => self.live.len() - 1,
        };
        eventually(&format!("`{line}` is up"), || {
            self.live.iter_mut().for_each(Process::assert_going);
            Some(self.live[speaker].said()).filter(|said| said.contains(sign))
        })
    }

    /// The same, but standard output is a terminal if the command is one that ends. Standard error follows it.
    pub fn run_on_terminal(&mut self, line: &str) -> String {
        if sign_of_life(line).is_some() {
            return self.run(line);
        }
        let mut command = self.command(r#"script -qec "$LINE 2>.stderr" /dev/null; code=$?; cat .stderr; exit $code"#);
        command.env("LINE", self.addressed(line)).env("SHELL", "/bin/sh");
        self.finish(line, command)
    }

    pub fn has_live_command(&mut self) -> bool {
        self.live.iter_mut().for_each(Process::assert_going);
        !self.live.is_empty()
    }

    /// Sends SIGTERM to what is going, which must end well.
    pub fn stop(&mut self) {
        for process in &self.live {
            self.command(&format!("kill -TERM {}", process.child.id())).status().unwrap();
        }
        for mut process in self.live.drain(..) {
            let status = process.wait();
            // Java reports the signal.
            assert!(status.success() || process.line.starts_with("scripts/"), "{status}: {}", process.story());
        }
    }

    fn finish(&self, line: &str, command: Command) -> String {
        let mut process = Process::spawn(line, command);
        let status = process.wait();
        assert!(status.success(), "{status}: {}", process.story());
        process.said()
    }

    fn addressed(&self, line: &str) -> String {
        if line == "corrflow status" {
            let said = self.live.first().expect("a console to ask").said();
            return format!("{line} {}", said.split("http://").nth(1).unwrap().split('/').next().unwrap());
        }
        let line = line.replace("a:7300,b:7300", &self.peers);
        match line.split_once(" --listen") {
            Some((before, after)) => {
                format!("{before} --listen 0 {}", after.trim_start().trim_start_matches(char::is_numeric))
            }
            None if line.starts_with("corrflow console") => line + " --listen 0",
            None => line,
        }
    }

    fn command(&self, line: &str) -> Command {
        let programs = Path::new(env!("CARGO_BIN_EXE_corrflow")).parent().unwrap();
        let mut command = Command::new("bash");
        command.args(["-o", "pipefail", "-c", line]).current_dir(self.folder.path()).env("NO_COLOR", "1");
        command.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        command.env("CORRFLOW_KAFKA_PORT", self.broker.as_ref().map_or("0", |it| it.rsplit(':').next().unwrap()));
        if line.contains('~') {
            command.env("HOME", self.folder.path());
        }
        command
    }
}

/// What a command that goes on until it is stopped says once it is up.
fn sign_of_life(line: &str) -> Option<&'static str> {
    match () {
        () if line.starts_with("corrflow run ") => Some(": running;"),
        () if line.starts_with("corrflow console ") || line.contains(" --listen") => Some("until SIGTERM"),
        () if line.starts_with("scripts/kafka.sh read ") => Some("}\n"),
        () => None,
    }
}

impl Process {
    fn spawn(line: &str, mut command: Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let handle = || File::options().append(true).open(log.path()).unwrap();
        let child = command.stdin(Stdio::null()).stdout(handle()).stderr(handle()).spawn().unwrap();
        Self { line: line.to_owned(), child, log }
    }

    fn said(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into_owned()
    }

    fn story(&self) -> String {
        format!("`{}` said:\n{}", self.line, self.said())
    }

    fn assert_going(&mut self) {
        assert!(self.child.try_wait().unwrap().is_none(), "ended too soon: {}", self.story());
    }

    fn wait(&mut self) -> ExitStatus {
        eventually(&format!("`{}` ends", self.line), || self.child.try_wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
