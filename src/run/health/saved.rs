//! Saves the status report in the output folder, and loads it from there.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use corrflow_connectors::private;
use serde::{Deserialize, Serialize};

use super::liveness::{RunProcess, is_unlocked};
use super::report::{FORMAT, StatusReport};
use crate::base::error::{Error, Result};
use crate::base::versioned;
use crate::io::sinks::REPORT;

const MAX_BYTES: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
struct Saved<R> {
    #[serde(flatten)]
    report: R,
    /// Left out once the run is over.
    #[serde(skip_serializing_if = "Option::is_none")]
    writer: Option<RunProcess>,
}

/// The file is replaced atomically. Only its owner may read it, as diagnoses quote raw records.
pub(super) fn save(folder: &Path, report: &StatusReport) -> Result<()> {
    let (draft, path) = (folder.join(format!("{REPORT}.partial")), folder.join(REPORT));
    let writer = RunProcess::this().filter(|_| !report.phase.is_over());
    let bytes = serde_json::to_vec(&Saved { report, writer }).map_err(Error::failed)?;
    let file = private::file().write(true).create(true).truncate(true).open(&draft);
    file.and_then(|mut file| file.write_all(&bytes))
        .and_then(|()| fs::rename(&draft, &path))
        .map_err(|cause| Error::writing_to(&path, &cause))
}

pub(crate) fn load(folder: &Path) -> Result<StatusReport> {
    let (path, mut bytes, was_unlocked) = (folder.join(REPORT), Vec::new(), is_unlocked(folder));
    match File::open(&path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes)) {
        Ok(_) => {
            let Saved::<StatusReport> { report, writer } = versioned::read(&format!("{path:?}"), FORMAT, &bytes)?;
            Ok(report.with_liveness(writer.and_then(|writer| writer.fault(was_unlocked && is_unlocked(folder)))))
        }
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Err(Error::Usage(format!("{folder:?} holds no report of a run; name the --out of a run or a replay")))
        }
        Err(cause) => Err(Error::Failed(format!("cannot read {path:?}: {cause}; check its permissions"))),
    }
}

/// Identifies the saved file itself, because two finished replays can leave reports with the same bytes.
pub(crate) fn saved_at(folder: &Path) -> Option<String> {
    let file = folder.join(REPORT).metadata().ok()?;
    Some(format!("{:x}-{:x}-{:x}", file.ino(), file.ctime(), file.ctime_nsec()))
}

impl StatusReport {
    /// `what` names the source of the bytes in error messages.
    pub fn read(what: &str, bytes: &[u8]) -> Result<Self> {
        versioned::read(what, FORMAT, bytes)
    }
}
