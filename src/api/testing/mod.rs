//! A test kit: checks an operator against its own batch result under shuffled and late input.
//!
//! It runs a built program on files, as a user would, so it tests the operator together with the real engine.

mod checks;
mod input;

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use input::Input;

const DEFAULT_SEEDS: u64 = 6;
const MOST_WORKERS: usize = 3;
const SCOPE: &str = "trial";

/// One scope and its events, to be replayed in several orders.
///
/// For each seed, every event is delayed at random, but never until it is too late. The files are replayed on one, two
/// and three workers and with `--batch`. The trial passes if each time
///
/// - every event is admitted or plays no role;
/// - the output is the same bytes on any number of workers;
/// - each id's versions have no gaps and end on `final` or `retracted`;
/// - the final correlations are those of `--batch`, and there is at least one.
#[must_use]
pub struct Trial {
    program: PathBuf,
    scope: String,
    sources: Vec<(String, String)>,
    seeds: std::ops::Range<u64>,
}

/// What a trial saw, summed over its seeds. If nothing was revised, the events put the operator to no hard test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Seen {
    /// Final correlations.
    pub finals: u64,
    /// Versions that changed what the one before them said.
    pub revisions: u64,
    /// Retractions.
    pub retractions: u64,
}

/// Why a trial failed: the seed, the first difference, and the folder in which its files were kept.
#[derive(thiserror::Error)]
#[error("{0}")]
pub struct Failure(String);

/// As plain text, since `unwrap` shows this form.
impl fmt::Debug for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl Trial {
    /// `program` is the path of a built [`Program`](crate::Program), such as `env!("CARGO_BIN_EXE_NAME")`. `scope` is
    /// the keys of one scope as TOML, without the `[scopes.NAME]` header.
    ///
    /// If it has no `allowed_lateness`, that is the time from the first event to the last. If it has no `emit`, the
    /// seeds take turns at `early` and `on_close`.
    pub fn new(program: impl Into<PathBuf>, scope: &str) -> Self {
        Self { program: program.into(), scope: scope.to_owned(), sources: Vec::new(), seeds: 0..DEFAULT_SEEDS }
    }

    /// Adds a source that the scope's roles name. `events` is JSON lines in any order, each with its time in `time`
    /// and its entity in the field that is named like the scope's `entity`.
    pub fn source(mut self, name: &str, events: &str) -> Self {
        self.sources.push((name.to_owned(), events.to_owned()));
        self
    }

    /// Chooses the seeds, by default `0..6`. Each costs four replays.
    pub fn seeds(self, seeds: std::ops::Range<u64>) -> Self {
        Self { seeds, ..self }
    }

    /// Runs the trial, up to its first failure.
    pub fn run(&self) -> Result<Seen, Failure> {
        let input = Input::read(&self.scope, &self.sources).map_err(Failure)?;
        if self.seeds.is_empty() {
            return Err(Failure("the trial has no seed; give it a range such as 0..6".to_owned()));
        }
        let mut seen = Seen::default();
        for seed in self.seeds.clone() {
            let folder = tempfile::tempdir().map_err(|cause| Failure(format!("cannot make a folder: {cause}")))?;
            if let Err(problem) = input.write(seed, folder.path()).and_then(|()| self.check(folder.path(), &mut seen)) {
                return Err(Failure(format!("seed {seed}: {problem}\nits files are in {}", folder.keep().display())));
            }
        }
        Ok(seen)
    }

    fn check(&self, folder: &Path, seen: &mut Seen) -> Result<(), String> {
        let streamed = self.replay(folder, "workers-1", &["--workers", "1"])?;
        let finals = checks::finals(&streamed, seen)?;
        let batch = self.replay(folder, "batch", &["--workers", "1", "--batch"])?;
        checks::same_finals(&finals, &checks::finals(&batch, &mut Seen::default())?)?;
        if finals.is_empty() {
            return Err("the events give no correlation, so nothing was checked; add some that do".to_owned());
        }
        (2..=MOST_WORKERS).try_for_each(|workers| {
            let other = self.replay(folder, &format!("workers-{workers}"), &["--workers", &workers.to_string()])?;
            checks::same_bytes(&streamed, &other, workers)
        })
    }

    /// The scope's output. `--strict` makes an event that is too late, or set aside in any other way, a failure.
    fn replay(&self, folder: &Path, out: &str, flags: &[&str]) -> Result<String, String> {
        let (mut command, out) = (Command::new(&self.program), folder.join(out));
        command.arg("replay").arg(folder.join(input::PIPELINE)).arg("--strict").args(flags).arg("--out").arg(&out);
        let ended = command.output().map_err(|cause| format!("cannot run {:?}: {cause}", self.program))?;
        if !ended.status.success() {
            let said = String::from_utf8_lossy(&ended.stderr);
            return Err(format!("`replay {}` failed ({}):\n{}", flags.join(" "), ended.status, said.trim_end()));
        }
        let path = out.join(format!("correlation.{SCOPE}.jsonl"));
        match std::fs::read_to_string(&path) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(String::new()),
            read => read.map_err(|cause| format!("cannot read {path:?}: {cause}")),
        }
    }
}
