//! All that a chaos test runs: a broker, input that keeps coming, and the `corrflow` processes, which it restarts.

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use corrflow_test_broker::{Broker, Options, eventually};
use fastrand::Rng;
use tempfile::TempDir;

use crate::deployment::{Deployment, Topology};
use crate::files::{self, Files};
use crate::input::{Input, SOURCES};
use crate::process::Process;

pub const PIPELINE: &str = include_str!("pipeline.toml");
pub const SCOPES: [&str; 3] = ["tumbling", "session", "sliding"];

pub fn canonical_topic(source: &str) -> String {
    format!("canonical.chaos.{source}")
}

pub struct Harness {
    // Fields are dropped in order: the processes go before their folder and their broker.
    pub deployment: Option<Deployment>,
    pub topology: Topology,
    /// The `corrflow` under test.
    pub program: PathBuf,
    /// For `CORRFLOW_FAULT`, in every deployment.
    pub switches: &'static str,
    pub random: Rng,
    launches: Cell<u32>,
    pub input: Input,
    pub files: Files,
    folder: TempDir,
    pub broker: Broker,
}

impl Harness {
    /// Starts the broker and the input. `None` if the test is skipped, for want of a broker or of `logrotate`.
    pub fn start(program: PathBuf, seed: u64) -> Option<Self> {
        if !corrflow_test_tools::has("logrotate") {
            return None;
        }
        let (broker, folder) = (Broker::start(Options::default())?, tempfile::tempdir().unwrap());
        fs::write(folder.path().join("pipeline.toml"), [PIPELINE, files::PIPELINE].concat()).unwrap();
        Files::prepare(folder.path());
        SOURCES.iter().for_each(|source| fs::write(folder.path().join(format!("{source}.jsonl")), "").unwrap());
        let mut apply = Command::new(&program);
        apply.args(["topics", "apply", "pipeline.toml"]).current_dir(&folder).env("CHAOS_BROKERS", broker.address());
        let applied = apply.output().unwrap();
        assert!(applied.status.success(), "{}", String::from_utf8_lossy(&applied.stderr));

        let mut random = Rng::with_seed(seed);
        let follower = broker.follow(&SOURCES.map(canonical_topic).each_ref().map(String::as_str));
        Some(Self {
            deployment: None,
            topology: Topology { processes: 1, workers: 2 },
            program,
            switches: "",
            launches: Cell::new(0),
            input: Input::start(broker.writer(), follower, random.fork()),
            files: Files::start(
                folder.path(),
                broker.follow(&[&format!("correlation.{}", files::SCOPE)]),
                random.fork(),
            ),
            random,
            folder,
            broker,
        })
    }

    /// Starts a deployment that the caller looks after. All share one state folder.
    pub fn launch(&self, topology: Topology, switch: &str) -> Deployment {
        // Restarts go back and forth between spilling and not.
        let memory = if self.launches.replace(self.launches.get() + 1) % 3 == 1 { "tiny-memory" } else { "" };
        Deployment::start(topology, || {
            let mut command = Process::command(&self.program);
            command.args(["run", "pipeline.toml", "--state", "state"]).current_dir(&self.folder);
            command.env("CHAOS_BROKERS", self.broker.address());
            command
                .env("CORRFLOW_FAULT", format!("{},{switch},{memory}", self.switches))
                .env("TMPDIR", self.folder.path());
            command
        })
    }

    /// The deployment, which is started if there is none. It may still be recovering.
    pub fn started(&mut self) -> &mut Deployment {
        let deployment = self.deployment.take().unwrap_or_else(|| self.launch(self.topology, ""));
        self.deployment.insert(deployment)
    }

    /// The deployment, once it has recovered.
    pub fn running(&mut self) -> &mut Deployment {
        self.supervise("the run has recovered", &[], |harness| harness.started().has_recovered());
        self.started()
    }

    /// Stops the deployment with SIGTERM, if there is one.
    pub fn stop(&mut self) {
        if self.deployment.is_some() {
            self.running();
        }
        self.deployment.take().into_iter().for_each(Deployment::stop);
    }

    /// Waits until an event that is yet to be sent has come out.
    pub fn await_output(&mut self) {
        self.await_output_despite(&[]);
    }

    /// The same, and starts the deployment again whenever it fails for one of these reasons.
    pub fn await_output_despite(&mut self, allowed_failures: &[&str]) {
        let sent = self.input.progress().sent;
        self.supervise("new input comes out", allowed_failures, |harness| harness.input.progress().published > sent);
    }

    /// Waits until a result has come out that saw the table as it is now.
    pub fn await_table(&mut self) {
        self.supervise("the table is in effect", &[], |harness| harness.files.is_table_in_effect());
    }

    /// Ends the input, waits until all of it has come out, and stops the deployment.
    pub fn finish(&mut self) {
        self.await_output();
        self.input.end();
        self.files.end();
        self.supervise("all visits are final", &[], |harness| harness.files.is_all_final());
        self.supervise("all input has come out", &[], |harness| harness.input.progress().is_all_published());
        self.stop();
    }

    fn supervise(&mut self, what: &str, allowed_failures: &[&str], mut is_done: impl FnMut(&mut Self) -> bool) {
        eventually(what, || {
            if self.started().has_lost_a_process() {
                self.started().processes.iter_mut().for_each(|process| process.expect_failure(allowed_failures));
                self.deployment = None;
                return None;
            }
            self.files.is_table_in_effect();
            is_done(self).then_some(())
        });
    }
}
