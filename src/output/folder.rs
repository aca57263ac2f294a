//! The `--out` folder: one file of JSON lines for each output, and `summary.json` when the run ends.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Counts, Line, Stream};
use crate::error::{Error, Result};
use crate::plan::Plan;

const SUMMARY: &str = "summary.json";
const BUFFER_BYTES: usize = 1 << 18;

pub(crate) struct Folder {
    plan: Arc<Plan>,
    path: PathBuf,
    files: BTreeMap<Stream, BufWriter<File>>,
}

impl Folder {
    /// Makes the folder, or takes an empty one. With `overwrite`, an earlier run's files are removed first.
    pub fn create(path: &Path, plan: &Arc<Plan>, overwrite: bool) -> Result<Self> {
        if path.exists() && !path.is_dir() {
            return Err(Error::Usage(format!("--out {path:?} is not a folder; name a new or empty one")));
        }
        let failed = |cause| Error::writing(format_args!("{path:?}"), &cause);
        fs::create_dir_all(path).map_err(failed)?;
        let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let entries: Vec<PathBuf> = entries.map_err(failed)?;
        if !overwrite && !entries.is_empty() {
            return Err(Error::Usage(format!(
                "--out {path:?} is not empty; name a new folder, or add --overwrite to replace an earlier run's output"
            )));
        }
        let earlier: Vec<_> = entries.iter().filter(|entry| is_output(entry)).collect();
        let inputs: Vec<_> = plan.sources.iter().flat_map(|source| &source.files).flat_map(fs::canonicalize).collect();
        if let Some(input) = earlier.iter().find(|entry| entry.canonicalize().is_ok_and(|it| inputs.contains(&it))) {
            return Err(Error::Usage(format!("--overwrite would remove the input {input:?}; name another --out")));
        }
        earlier.into_iter().try_for_each(fs::remove_file).map_err(failed)?;
        let mut folder = Self { plan: Arc::clone(plan), path: path.to_owned(), files: BTreeMap::new() };
        // An empty file says that the scope found nothing, and a second run into this folder stops here.
        for stream in Stream::all(plan).filter(|stream| matches!(stream, Stream::Correlation(_))) {
            folder.with_file(stream, |_| Ok(()))?;
        }
        Ok(folder)
    }

    fn path_of(&self, stream: Stream) -> PathBuf {
        self.path.join(stream.name(&self.plan) + ".jsonl")
    }

    fn with_file(&mut self, stream: Stream, act: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> Result<()> {
        let outcome = match self.files.get_mut(&stream) {
            Some(file) => act(file),
            None => File::create_new(self.path_of(stream))
                .and_then(|file| act(self.files.entry(stream).or_insert(BufWriter::with_capacity(BUFFER_BYTES, file)))),
        };
        outcome.map_err(|cause| Error::writing(format_args!("{:?}", self.path_of(stream)), &cause))
    }

    pub fn write(&mut self, lines: &[Line<'_>]) -> Result<()> {
        lines.iter().try_for_each(|line| self.with_file(line.stream, |file| file.write_all(line.text)))?;
        let streams: Vec<_> = self.files.keys().copied().collect();
        streams.into_iter().try_for_each(|stream| self.with_file(stream, BufWriter::flush))
    }

    /// The summary appears whole or not at all, so that it can mark a finished replay.
    pub fn write_summary(&self, counts: &Counts) -> Result<()> {
        let (draft, path) = (self.path.join(format!("{SUMMARY}.partial")), self.path.join(SUMMARY));
        fs::write(&draft, format!("{:#}\n", counts.summary(&self.plan)))
            .and_then(|()| fs::rename(&draft, &path))
            .map_err(|cause| Error::writing(format_args!("{path:?}"), &cause))
    }
}

fn is_output(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_stream = name.ends_with(".jsonl") && (name.starts_with("correlation.") || name.starts_with("dlq."));
    is_stream || name.strip_prefix(SUMMARY).is_some_and(|rest| matches!(rest, "" | ".partial"))
}
