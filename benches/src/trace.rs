//! Traces on disk: one file for each partition, and the pipeline that reads them.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result, ensure};

use crate::cache::Cache;
use crate::flights;
use crate::generator::{Event, PARTITIONS, Shape, Spec};
use crate::workload::Workload;

/// Far beyond any disk, and small enough to multiply.
const MAX_EVENTS: u64 = 1 << 40;
const WRITE_BYTES: usize = 1 << 20;

/// The flags that choose a trace.
#[derive(clap::Args, Clone, Copy)]
pub struct TraceOptions {
    /// The size of every trace that is timed. By default 6 million, but 1 for w3, 2 for w5 and for the part
    /// `scopes`, 3.6 for w7, 4 on Kafka, and 24 for spill. A million take 177 MB of disk.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MAX_EVENTS))]
    pub events: Option<u64>,

    /// The generator's seed.
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
}

impl TraceOptions {
    /// The trace on which a workload is timed.
    pub fn spec(&self, workload: Workload) -> Spec {
        Spec { shape: workload.shape(), ..Spec::new(self.events.unwrap_or(workload.events()), self.seed) }
    }
}

/// A folder that is ready for all engines to read.
pub struct Trace {
    pub workload: Workload,
    pub events: u64,
    dir: PathBuf,
}

impl Trace {
    /// Generates the trace in `dir`, replacing any that is there.
    pub fn write(workload: Workload, spec: Spec, dir: &Path) -> Result<Self> {
        ensure!(
            workload != Workload::W7,
            "w7 is not generated; `--parts corrflow --workload w7` leaves it in the cache"
        );
        Self::of(workload, spec.events, || spec.generate(), dir)
    }

    /// The same for the first `count` of some other events.
    pub fn of<I: Iterator<Item = Event>>(
        workload: Workload,
        count: u64,
        events: impl Fn() -> I + Sync,
        dir: &Path,
    ) -> Result<Self> {
        write_events(|| events().take(count as usize), dir)?;
        Self::with_pipeline(workload, count, dir.to_owned())
    }

    /// Finds the trace in the cache, making it on first use. W7's is of whole years, and may have more events.
    pub fn cached(workload: Workload, spec: Spec, cache: &Cache) -> Result<Self> {
        if workload == Workload::W7 {
            let (dir, events) = flights::years(spec.events, cache)?;
            return Self::with_pipeline(workload, events, dir);
        }
        let name = format!("events-{}-{:016x}", spec.events, fingerprint(spec));
        let dir = cache.entry(&name, |dir| {
            eprintln!("Generating {} events", spec.events);
            write_events(|| spec.generate(), dir)
        })?;
        Self::with_pipeline(workload, spec.events, dir)
    }

    /// The path of corrflow's pipeline file.
    pub fn pipeline(&self) -> PathBuf {
        self.dir.join(format!("{}.toml", self.workload.name()))
    }

    /// Writes another pipeline over the same files, and returns its path.
    pub fn variant(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.dir.join(format!("{name}.toml"));
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// The paths of the event files, in partition order.
    pub fn partitions(&self) -> Vec<PathBuf> {
        match self.workload {
            Workload::W7 => flights::FILES.map(|file| self.dir.join(file)).into(),
            _ => partition_paths(&self.dir).collect(),
        }
    }

    fn with_pipeline(workload: Workload, events: u64, dir: PathBuf) -> Result<Self> {
        let trace = Self { workload, events, dir };
        trace.variant(workload.name(), workload.pipeline())?;
        Ok(trace)
    }
}

fn partition_paths(dir: &Path) -> impl Iterator<Item = PathBuf> {
    (0..PARTITIONS).map(move |partition| dir.join(format!("events-{partition}.jsonl")))
}

fn write_events<I: Iterator<Item = Event>>(events: impl Fn() -> I + Sync, dir: &Path) -> Result<()> {
    let events = &events;
    let write = || {
        fs::create_dir_all(dir)?;
        thread::scope(|scope| {
            let spawn =
                |(partition, path): (usize, PathBuf)| scope.spawn(move || write_partition(events(), partition, &path));
            let writers: Vec<_> = partition_paths(dir).enumerate().map(spawn).collect();
            writers.into_iter().try_for_each(|writer| writer.join().expect("a writer does not panic"))
        })
    };
    write().with_context(|| format!("cannot write a trace to {}", dir.display()))
}

/// Each partition's thread draws every event, which costs little beside writing its own.
fn write_partition(events: impl Iterator<Item = Event>, partition: usize, path: &Path) -> io::Result<()> {
    let (mut file, mut lines) = (File::create(path)?, Vec::new());
    for event in events.filter(|event| event.partition() == partition) {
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
