//! Reads back what a run has written, from its folder or from its topics.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};

#[cfg(feature = "kafka")]
use corrflow_connectors::kafka::Client;

use crate::base::error::{Error, Result};
use crate::plan::Plan;

/// Where a run's outputs are.
pub(crate) enum OutputLocation {
    Folder(PathBuf),
    #[cfg(feature = "kafka")]
    Topics(Client),
}

/// A record of an output.
pub(crate) struct StoredRecord<'a> {
    /// Its partition and offset. In a file, 0 and the number of its line, from 0.
    pub place: (u32, u64),
    pub key: Option<&'a [u8]>,
    pub value: &'a [u8],
}

impl OutputLocation {
    pub fn folder(path: &Path) -> Result<Self> {
        match path.is_dir() {
            true => Ok(Self::Folder(path.to_owned())),
            false => Err(Error::Usage(format!("there is no folder {path:?}; name the --out of an earlier run"))),
        }
    }

    pub fn topics(plan: &Plan) -> Result<Self> {
        match &plan.kafka {
            None => Err(Error::Usage("the pipeline names no Kafka cluster; add --out DIR".to_owned())),
            #[cfg(feature = "kafka")]
            Some(settings) => crate::io::kafka::connect(settings).map(Self::Topics),
            #[cfg(not(feature = "kafka"))]
            Some(_) => Err(Error::not_built("kafka")),
        }
    }

    /// Calls `each` with every whole line or committed record that the output has now. Returns whether the output exists.
    pub fn scan(&self, output: &str, mut each: impl FnMut(StoredRecord<'_>) -> Result<()>) -> Result<bool> {
        match self {
            Self::Folder(folder) => scan_file(&folder.join(format!("{output}.jsonl")), &mut each),
            #[cfg(feature = "kafka")]
            Self::Topics(client) if client.describe(&[output])?.iter().all(Option::is_none) => Ok(false),
            #[cfg(feature = "kafka")]
            Self::Topics(client) => client
                .scan(output, |partition, it| {
                    each(StoredRecord {
                        place: (partition, it.offset),
                        key: it.key,
                        value: it.value.unwrap_or_default(),
                    })
                })
                .map(|()| true),
        }
    }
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
