//! Reads back what a run has written, from its folder or from its topics.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::broker::{Broker, StoredRecord};
use crate::base::error::{Error, Result};
use crate::plan::Plan;

/// Where a run's outputs are.
pub(crate) enum OutputLocation {
    Folder(PathBuf),
    Topics(Arc<dyn Broker>),
}

impl OutputLocation {
    pub fn folder(path: &Path) -> Result<Self> {
        match path.is_dir() {
            true => Ok(Self::Folder(path.to_owned())),
            false => Err(Error::Usage(format!("there is no folder {path:?}; name the --out of an earlier run"))),
        }
    }

    pub fn topics(plan: &Plan) -> Result<Self> {
        broker_of(plan).map(Self::Topics)
    }

    /// Calls `each` with every whole line or committed record that the output has now. Returns whether the output
    /// exists.
    pub fn scan(&self, output: &str, mut each: impl FnMut(StoredRecord<'_>) -> Result<()>) -> Result<bool> {
        match self {
            Self::Folder(folder) => scan_file(&folder.join(format!("{output}.jsonl")), &mut each),
            Self::Topics(broker) => broker.scan(output, &mut each),
        }
    }
}

/// The cluster that holds a pipeline's output, for a command that was given no `--out`.
pub(crate) fn broker_of(plan: &Plan) -> Result<Arc<dyn Broker>> {
    let no_cluster = || Error::Usage("the pipeline names no Kafka cluster; add --out DIR".to_owned());
    super::connect(plan.kafka.as_ref().ok_or_else(no_cluster)?)
}

fn scan_file(path: &Path, each: &mut dyn FnMut(StoredRecord<'_>) -> Result<()>) -> Result<bool> {
    let failed = |cause| Error::Failed(format!("cannot read {path:?}: {cause}; check the path and its permissions"));
    let file = match File::open(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(false),
        file => file.map_err(failed)?,
    };
    // `dlq replay` makes the run append to this file, so the scan stops at the length that it has now.
    let length = file.metadata().map_err(failed)?.len();
    let (mut file, mut line) = (BufReader::new(std::io::Read::take(file, length)), Vec::new());
    for number in 0.. {
        line.clear();
        file.read_until(b'\n', &mut line).map_err(failed)?;
        let Some(value) = line.strip_suffix(b"\n") else { break };
        each(StoredRecord { place: (0, number), key: None, value })?;
    }
    Ok(true)
}
