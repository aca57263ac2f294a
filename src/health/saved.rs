//! The report that an output folder keeps.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::Path;

use super::report::{FORMAT, Report};
use crate::error::{Error, Result};

const NAME: &str = ".corrflow-status.json";
const MOST_BYTES: u64 = 64 << 20;

/// It appears whole or not at all.
pub(super) fn save(folder: &Path, report: &Report) -> Result<()> {
    let (draft, path) = (folder.join(format!("{NAME}.partial")), folder.join(NAME));
    fs::write(&draft, serde_json::to_vec(report).map_err(Error::failed)?)
        .and_then(|()| fs::rename(&draft, &path))
        .map_err(|cause| Error::writing(format_args!("{path:?}"), &cause))
}

pub(crate) fn load(folder: &Path) -> Result<Report> {
    let (path, mut bytes) = (folder.join(NAME), Vec::new());
    match File::open(&path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes)) {
        Ok(_) => Report::read(&format!("{path:?}"), &bytes).map(Report::checked_for_silence),
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Err(Error::Usage(format!("{folder:?} holds no report of a run; name the --out of a run or a replay")))
        }
        Err(cause) => Err(Error::Failed(format!("cannot read {path:?}: {cause}; check its permissions"))),
    }
}

impl Report {
    /// `what` names it in messages.
    pub fn read(what: &str, bytes: &[u8]) -> Result<Self> {
        crate::versioned::read(what, FORMAT, bytes)
    }
}
