//! Generated traces on disk: one file for each partition, and the pipeline that reads them.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result};

use crate::cache::Cache;
use crate::generator::{PARTITIONS, Shape, Spec};
use crate::workload::Workload;

/// Far beyond any disk, and small enough to multiply.
const MAX_EVENTS: u64 = 1 << 40;
const WRITE_BYTES: usize = 1 << 20;

/// The flags that choose a trace.
#[derive(clap::Args, Clone, Copy)]
pub struct TraceOptions {
    /// The size of the trace, by default 6 million for w1, 2 for w5 and 14 for spill. A million take 177 MB of disk.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MAX_EVENTS))]
    events: Option<u64>,

    /// The generator's seed.
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
}

impl TraceOptions {
    /// The size of a workload's trace. Flink CEP is slow, and would take most of the benchmark's time on W1's.
    pub fn events(&self, workload: Workload) -> u64 {
        self.events.unwrap_or(match workload {
            Workload::W1 => 6_000_000,
            Workload::W5 => 2_000_000,
            Workload::Spill => 14_000_000,
        })
    }
}

/// A folder that is ready for both engines to read.
pub struct Trace {
    pub workload: Workload,
    pub events: u64,
    dir: PathBuf,
}

impl Trace {
    /// Generates the trace in `dir`, replacing any that is there.
    pub fn write(workload: Workload, spec: Spec, dir: &Path) -> Result<Self> {
        write_events(spec, dir)?;
        Self::with_pipeline(workload, spec, dir.to_owned())
    }

    /// Finds the trace in the cache, generating it on first use. All workloads read the same events.
    pub fn cached(workload: Workload, spec: Spec, cache: &Cache) -> Result<Self> {
        let name = format!("events-{}-{:016x}", spec.events, fingerprint(spec));
        let dir = cache.entry(&name, |dir| {
            eprintln!("Generating {} events", spec.events);
            write_events(spec, dir)
        })?;
        Self::with_pipeline(workload, spec, dir)
    }

    /// The path of corrflow's pipeline file.
    pub fn pipeline(&self) -> PathBuf {
        self.dir.join(format!("{}.toml", self.workload.name()))
    }

    /// The paths of the event files, in partition order.
    pub fn partitions(&self) -> impl Iterator<Item = PathBuf> {
        partition_paths(&self.dir)
    }

    fn with_pipeline(workload: Workload, spec: Spec, dir: PathBuf) -> Result<Self> {
        let trace = Self { workload, events: spec.events, dir };
        fs::write(trace.pipeline(), workload.pipeline())
            .with_context(|| format!("cannot write {}", trace.pipeline().display()))?;
        Ok(trace)
    }
}

fn partition_paths(dir: &Path) -> impl Iterator<Item = PathBuf> {
    (0..PARTITIONS).map(move |partition| dir.join(format!("events-{partition}.jsonl")))
}

fn write_events(spec: Spec, dir: &Path) -> Result<()> {
    let write = || {
        fs::create_dir_all(dir)?;
        thread::scope(|scope| {
            let spawn =
                |(partition, path): (usize, PathBuf)| scope.spawn(move || write_partition(spec, partition, &path));
            let writers: Vec<_> = partition_paths(dir).enumerate().map(spawn).collect();
            writers.into_iter().try_for_each(|writer| writer.join().expect("a writer does not panic"))
        })
    };
    write().with_context(|| format!("cannot write a trace to {}", dir.display()))
}

/// Each partition's thread draws every event, which costs little beside writing its own.
fn write_partition(spec: Spec, partition: usize, path: &Path) -> io::Result<()> {
    let (mut file, mut lines) = (File::create(path)?, Vec::new());
    for event in spec.generate().filter(|event| event.partition() == partition) {
        event.write_json(&mut lines);
        lines.push(b'\n');
        if lines.len() >= WRITE_BYTES {
            file.write_all(&lines)?;
            lines.clear();
        }
    }
    file.write_all(&lines)?;
    // Without this the kernel would write the trace back during the timed runs.
    file.sync_all()
}

/// Hashes the first lines, so that a change to the generator does not find a stale trace.
fn fingerprint(spec: Spec) -> u64 {
    let mut hasher = DefaultHasher::new();
    for event in spec.generate().take(if spec.shape == Shape::Duplicates { 50_000 } else { 20_000 }) {
        event.json().hash(&mut hasher);
    }
    hasher.finish()
}
