//! The report that an output folder keeps.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::path::Path;

use corrflow_connectors::private;

use super::report::{FORMAT, Report};
use crate::error::{Error, Result};
use crate::output::REPORT;

const MOST_BYTES: u64 = 64 << 20;

/// It appears whole or not at all. Its diagnoses quote raw records, so it is private.
pub(super) fn save(folder: &Path, report: &Report) -> Result<()> {
    let (draft, path) = (folder.join(format!("{REPORT}.partial")), folder.join(REPORT));
    let bytes = serde_json::to_vec(report).map_err(Error::failed)?;
    let file = private::file().write(true).create(true).truncate(true).open(&draft);
    file.and_then(|mut file| file.write_all(&bytes))
        .and_then(|()| fs::rename(&draft, &path))
        .map_err(|cause| Error::writing(format_args!("{path:?}"), &cause))
}

pub(crate) fn load(folder: &Path) -> Result<Report> {
    let (path, mut bytes) = (folder.join(REPORT), Vec::new());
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
