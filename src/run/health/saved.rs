//! Saves the status report in the output folder, and loads it from there.
//!
//! The report of thousands of scopes is too large to write every second. While such a run goes on, the file has their
//! [`Figures`] in place of the scopes, and a second file, written once, has their descriptions.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use corrflow_connectors::private;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::ScopeReport;
use super::figures::Figures;
use super::liveness::{RunProcess, is_unlocked};
use super::report::{FORMAT, StatusReport};
use crate::base::error::{Error, Result};
use crate::base::threads::lock;
use crate::base::versioned;
use crate::io::sinks::{DESCRIPTIONS, REPORT};

const MAX_BYTES: u64 = 256 << 20;
/// A run that starts or ends replaces the two files one after the other, so a reader may have to look again.
const ATTEMPTS: usize = 20;
const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(50);

#[derive(Serialize, Deserialize)]
struct Saved<R, F> {
    #[serde(flatten)]
    report: R,
    #[serde(skip_serializing_if = "Option::is_none")]
    figures: Option<F>,
    /// Left out once the run is over.
    #[serde(skip_serializing_if = "Option::is_none")]
    writer: Option<RunProcess>,
}

#[derive(Serialize, Deserialize)]
struct Descriptions {
    format: u32,
    /// That of the reports that they belong to.
    run_id: Option<String>,
    scopes: Arc<[ScopeReport]>,
}

/// Saves a report that has its scopes.
pub(super) fn save_whole(folder: &Path, report: &StatusReport) -> Result<()> {
    save(folder, report, None)?;
    let _ = fs::remove_file(folder.join(DESCRIPTIONS));
    Ok(())
}

/// Saves a report. If it comes with `figures`, the run must have saved its descriptions.
pub(super) fn save(folder: &Path, report: &StatusReport, figures: Option<&Figures>) -> Result<()> {
    let writer = RunProcess::this().filter(|_| !report.phase.is_over());
    replace(folder, REPORT, &Saved { report, figures, writer })
}

pub(super) fn save_descriptions(folder: &Path, report: &StatusReport, scopes: Arc<[ScopeReport]>) -> Result<()> {
    replace(folder, DESCRIPTIONS, &Descriptions { format: FORMAT, run_id: report.run_id.clone(), scopes })
}

/// The file is replaced atomically. Only its owner may read it, as diagnoses quote raw records.
fn replace(folder: &Path, name: &str, content: &impl Serialize) -> Result<()> {
    let (draft, path) = (folder.join(format!("{name}.partial")), folder.join(name));
    let bytes = serde_json::to_vec(content).map_err(Error::failed)?;
    let file = private::file().write(true).create(true).truncate(true).open(&draft);
    file.and_then(|mut file| file.write_all(&bytes))
        .and_then(|()| fs::rename(&draft, &path))
        .map_err(|cause| Error::writing_to(&path, &cause))
}

pub(crate) fn load(folder: &Path) -> Result<StatusReport> {
    SavedReport::new(folder).load()
}

/// The report of a folder, for a reader that asks for it again and again.
pub(crate) struct SavedReport {
    pub folder: PathBuf,
    report: Parsed<Saved<StatusReport, Figures>>,
    descriptions: Parsed<Descriptions>,
}

impl SavedReport {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), report: Parsed(Mutex::default()), descriptions: Parsed(Mutex::default()) }
    }

    pub fn load(&self) -> Result<StatusReport> {
        let (folder, was_unlocked) = (&self.folder, is_unlocked(&self.folder));
        for _ in 0..ATTEMPTS {
            let Some(saved) = self.report.get(&folder.join(REPORT))? else {
                let message = format!("{folder:?} holds no report of a run; name the --out of a run or a replay");
                return Err(Error::Usage(message));
            };
            if let Some(report) = self.complete(&saved)? {
                let fault = saved.writer.as_ref().and_then(|it| it.fault(was_unlocked && is_unlocked(folder)));
                return Ok(report.with_liveness(fault));
            }
            std::thread::sleep(BETWEEN_ATTEMPTS);
        }
        let path = folder.join(DESCRIPTIONS);
        Err(Error::Failed(format!("{path:?} is missing, or is another run's; the run writes it when it next starts")))
    }

    /// `None` if it needs descriptions that are not there.
    fn complete(&self, Saved { report, figures, .. }: &Saved<StatusReport, Figures>) -> Result<Option<StatusReport>> {
        let Some(figures) = figures else { return Ok(Some(report.clone())) };
        let descriptions = self.descriptions.get(&self.folder.join(DESCRIPTIONS))?;
        Ok(descriptions.filter(|it| it.run_id == report.run_id).map(|it| figures.complete(report.clone(), &it.scopes)))
    }

    /// Identifies the saved file itself, because two finished replays can leave reports with the same bytes.
    pub fn saved_at(&self) -> Option<String> {
        self.folder.join(REPORT).metadata().ok().as_ref().map(identity)
    }
}

fn identity(file: &Metadata) -> String {
    format!("{:x}-{:x}-{:x}-{:x}", file.ino(), file.ctime(), file.ctime_nsec(), file.len())
}

/// What a file held when it was last read, and the file's identity then.
struct Parsed<T>(Mutex<Option<(String, Arc<T>)>>);

impl<T: DeserializeOwned> Parsed<T> {
    /// `None` if there is no such file.
    fn get(&self, path: &Path) -> Result<Option<Arc<T>>> {
        let failed = |cause: io::Error| Error::Failed(format!("cannot read {path:?}: {cause}; check its permissions"));
        let file = match File::open(path) {
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
            file => file.map_err(failed)?,
        };
        let (current, mut last) = (identity(&file.metadata().map_err(failed)?), lock(&self.0));
        if last.as_ref().is_none_or(|(known, _)| *known != current) {
            let mut bytes = Vec::new();
            file.take(MAX_BYTES).read_to_end(&mut bytes).map_err(failed)?;
            *last = Some((current, Arc::new(versioned::read(&format!("{path:?}"), FORMAT, &bytes)?)));
        }
        Ok(last.as_ref().map(|(_, content)| Arc::clone(content)))
    }
}

impl StatusReport {
    /// `what` names the source of the bytes in error messages.
    pub fn read(what: &str, bytes: &[u8]) -> Result<Self> {
        versioned::read(what, FORMAT, bytes)
    }
}
