//! The peers: the Java project in `peers/`, built with Maven, and the JVMs that run it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::background::Background;
use crate::cache::Cache;
use crate::measure::{self, Finished};

const POM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/peers/pom.xml");

const JVM_OPTIONS: &[&str] = &[
    "-XX:+ExitOnOutOfMemoryError",
    // The state is large and read at random. Only Linux has this option, hence the next.
    "-XX:+UseTransparentHugePages",
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
];

/// What survives one collection is window state, which survives many: promote it without copying
/// it between survivor spaces, and give their room to new objects.
const PARALLEL_GC_OPTIONS: &[&str] =
    &["-XX:InitialTenuringThreshold=0", "-XX:MaxTenuringThreshold=0", "-XX:SurvivorRatio=64"];

/// The exit code under `-XX:+ExitOnOutOfMemoryError`.
const OUT_OF_MEMORY: i32 = 3;

/// How the peers' JVMs are run.
#[derive(clap::Args)]
#[command(next_help_heading = "Peers")]
#[group(id = "peers")]
pub struct Settings {
    /// Untimed runs that warm each JVM.
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub warmups: u32,

    /// The garbage collector, by default Parallel, and G1 where latency is measured.
    #[arg(long, value_name = "NAME", value_parser = ["Parallel", "G1", "Serial", "Z", "Shenandoah"])]
    collector: Option<String>,

    /// One more JVM option; -Dflink.KEY=VALUE sets an option of Flink's, and -Dstreams.KEY=VALUE one of Kafka Streams'.
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    jvm_option: Vec<String>,
}

/// What sets one JVM apart.
pub struct Tuning {
    pub heap_mib: u32,
    pub collector: &'static str,
    pub options: Vec<String>,
}

impl Tuning {
    /// For throughput.
    pub fn with_heap(heap_mib: u32) -> Self {
        Self { heap_mib, collector: "Parallel", options: Vec::new() }
    }
}

/// The compiled peers.
#[derive(Clone)]
pub struct Peers<'a> {
    pub settings: &'a Settings,
    cache: &'a Cache,
    classpath: String,
    parallelism: u32,
}

impl<'a> Peers<'a> {
    /// Compiles them into the cache.
    pub fn build(settings: &'a Settings, parallelism: u32, cache: &'a Cache) -> Result<Self> {
        eprintln!("Building the peers");
        let target = cache.path("peers");
        let mut maven = Command::new("mvn");
        maven.args(["--batch-mode", "--quiet", "--file", POM, "compile"]);
        maven.arg(format!("-Dpeer.target={}", target.display()));
        measure::run(&mut maven)
            .and_then(Finished::success)
            .context("cannot build the peers, which need Maven and JDK 17 or later")?;
        let jars = fs::read_to_string(target.join("classpath.txt")).context("Maven did not write the class path")?;
        let classpath = format!("{}:{}", target.join("classes").display(), jars.trim());
        Ok(Self { settings, cache, classpath, parallelism })
    }

    /// Starts a JVM in a folder of its own. `Main.java` tells of the `arguments`.
    pub fn start(&self, name: &str, tuning: &Tuning, arguments: &[&str]) -> Result<Jvm> {
        let (folder, heap_mib) = (self.cache.scratch()?, tuning.heap_mib);
        let collector = self.settings.collector.as_deref().unwrap_or(tuning.collector);
        let mut java = Command::new(java());
        java.current_dir(&folder)
            .args(JVM_OPTIONS)
            .arg(format!("-XX:+Use{collector}GC"))
            .args(if collector == "Parallel" { PARALLEL_GC_OPTIONS } else { &[] })
            .args([format!("-Xms{heap_mib}m"), format!("-Xmx{heap_mib}m")])
            .arg(format!("-Djava.io.tmpdir={}", folder.path().display()))
            .arg(format!("-Dflink.parallelism.default={}", self.parallelism))
            .arg(format!("-Dstreams.num.stream.threads={}", self.parallelism))
            .args(&tuning.options)
            .args(&self.settings.jvm_option)
            .args(["-cp", &self.classpath, "corrflow.peer.Main"])
            .args(arguments);
        Ok(Jvm { process: Background::start(name, &mut java, &folder.path().join("log"))?, folder })
    }
}

/// A JVM that waits for requests.
pub struct Jvm {
    pub process: Background,
    /// Declared last, so that it goes when the process has.
    pub folder: TempDir,
}

/// Why a JVM that was not at fault gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum GaveUp {
    #[error("was stopped after {0:.0?}")]
    TooSlow(Duration),
    #[error("ran out of memory")]
    OutOfMemory,
}

impl Jvm {
    /// Sends a request, and returns the JSON that answers it. The error may be a [`GaveUp`].
    pub fn ask(&mut self, request: &str, limit: Duration) -> Result<String> {
        self.process.tell(request);
        let answer = self.process.await_line(|line| line.starts_with('{'), limit);
        if self.process.status()?.is_some_and(|status| status.code() == Some(OUT_OF_MEMORY)) {
            return Err(GaveUp::OutOfMemory.into());
        }
        answer?.ok_or_else(|| {
            eprint!("{}", self.process.said());
            GaveUp::TooSlow(limit).into()
        })
    }
}

/// The JVM that Maven compiled for.
fn java() -> PathBuf {
    match std::env::var_os("JAVA_HOME") {
        Some(home) if !home.is_empty() => Path::new(&home).join("bin/java"),
        _ => "java".into(),
    }
}
