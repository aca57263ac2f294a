//! A broker with the topics of a workload, and corrflow on it.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use corrflow_test_broker::{Broker, Options};
use tempfile::TempDir;

use crate::background::Background;
use crate::cache::Cache;
use crate::corrflow::Corrflow;
use crate::generator::PARTITIONS;
use crate::workload::Workload;

/// The topic of events. The peers know it too, and [`OUTPUT`].
pub const INPUT: &str = "raw.events.customer";
/// The topic of correlations.
pub const OUTPUT: &str = "correlation.decline_and_call";
/// How long an engine may take to start or to stop.
pub const PATIENCE: Duration = Duration::from_secs(120);

const FILES: &str = r#"path = ["events-0.jsonl", "events-1.jsonl"]"#;

/// What all engines share.
pub struct Stage<'a> {
    pub broker: Broker,
    pub workload: Workload,
    corrflow: &'a Corrflow,
    folder: TempDir,
}

impl<'a> Stage<'a> {
    /// Starts the broker, and creates the topics.
    pub fn set_up(workload: Workload, corrflow: &'a Corrflow, cache: &Cache) -> Result<Self> {
        eprintln!("Starting a Kafka broker");
        let broker = Broker::start(Options::default()).context("this part needs Java and Kafka's jars")?;
        let stage = Self { broker, workload, corrflow, folder: cache.scratch()? };
        stage.create_output();
        stage.deploy("topics", 1000)?;
        Ok(stage)
    }

    /// Makes the output empty for the next run.
    pub fn clear_output(&self) {
        self.broker.delete_topic(OUTPUT);
        self.create_output();
    }

    /// Starts corrflow and waits until it reads its input. Under a name that has run before, it resumes.
    pub fn start_corrflow(&self, name: &str, checkpoint_ms: u32) -> Result<Background> {
        let pipeline = self.deploy(name, checkpoint_ms)?;
        let mut command = self.corrflow.command("run", &pipeline);
        command.arg("--state").arg(pipeline.with_extension("state"));
        let mut engine = Background::start("corrflow", &mut command, &pipeline.with_extension("log"))?;
        let running = engine.await_line(|line| line.contains(": running"), PATIENCE)?;
        running.with_context(|| format!("corrflow did not start in {PATIENCE:?}:\n{}", engine.said().trim_end()))?;
        Ok(engine)
    }

    fn create_output(&self) {
        self.broker.create_topic(OUTPUT, PARTITIONS as u32, &[("message.timestamp.type", "LogAppendTime")]);
    }

    /// Writes the workload's pipeline with a topic in the place of its files, and creates the topics that it lacks.
    fn deploy(&self, name: &str, checkpoint_ms: u32) -> Result<PathBuf> {
        let brokers = self.broker.address();
        let head = format!(
            "name = \"{name}\"\ncheckpoint_interval = \"{checkpoint_ms}ms\"\n\
             kafka = {{ brokers = \"{brokers}\", partitions = {PARTITIONS} }}"
        );
        let text = self.workload.edited(FILES, &format!("topic = \"{INPUT}\""));
        let pipeline = self.folder.path().join(format!("{name}.toml"));
        fs::write(&pipeline, text.replace(&format!("name = \"{}\"", self.workload.name()), &head))
            .context("cannot write the pipeline")?;
        self.corrflow.ask(&["topics", "apply"], &pipeline)?;
        Ok(pipeline)
    }
}
