//! Tells whether the run behind a report is still working.
//!
//! A run that is stuck, frozen or dead cannot say so itself, so the reader of its last report adds that diagnosis.

use std::fs::{self, File, TryLockError};
use std::path::Path;

use corrflow_dataflows::Duration;
use serde::{Deserialize, Serialize};

use super::diagnosis::{UNRESPONSIVE, roughly};
use super::{Diagnosis, Severity, StatusReport};
use crate::base::clock::now;

/// A run that has not reported for longer gets a note, and then a warning.
const DOUBTFUL_SILENCE: Duration = Duration::from_secs(5);
const LONGEST_SILENCE: Duration = Duration::from_secs(15);

/// The process that writes a folder's report, as `/proc` describes it. Other systems than Linux give `None`.
#[derive(Serialize, Deserialize)]
pub(super) struct RunProcess {
    /// The kernel's boot id. Process ids and locks can be checked only under the same kernel.
    boot: String,
    pid: u32,
    /// Its start time, which tells it from a later process with the same id, or one in another container.
    started: String,
}

#[derive(Clone, Copy)]
pub(super) enum ProcessFault {
    Dead,
    Frozen,
}

impl RunProcess {
    pub fn this() -> Option<Self> {
        let (boot, (_, started)) = (boot()?, state_and_start("self")?);
        Some(Self { boot, pid: std::process::id(), started })
    }

    /// `is_unlocked` says whether its folder was unlocked both before and after the report was read.
    pub fn fault(&self, is_unlocked: bool) -> Option<ProcessFault> {
        boot().filter(|boot| *boot == self.boot)?;
        match state_and_start(&self.pid.to_string()).filter(|(_, started)| *started == self.started) {
            Some((state, _)) if state == "T" => Some(ProcessFault::Frozen),
            _ => is_unlocked.then_some(ProcessFault::Dead),
        }
    }
}

/// A run holds a lock on its folder for as long as it lives. This test takes a shared lock for an instant, which does
/// not turn away a run that is starting, as that keeps trying for a second.
pub(super) fn is_unlocked(folder: &Path) -> bool {
    File::open(folder).map_err(TryLockError::Error).and_then(|folder| folder.try_lock_shared()).is_ok()
}

fn boot() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().map(|id| id.trim().to_owned())
}

/// Fields 3 and 22 of a process's `stat`, which come after its name in brackets.
fn state_and_start(process: &str) -> Option<(String, String)> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace().map(str::to_owned);
    Some((fields.next()?, fields.nth(18)?))
}

impl StatusReport {
    /// Adds a diagnosis if the run has a `fault`, or has not reported for a while.
    pub(super) fn with_liveness(mut self, fault: Option<ProcessFault>) -> Self {
        let Some(reported) = self.reported_at.filter(|_| !self.phase.is_over()) else { return self };
        let silence = now().saturating_sub(reported.micros());
        let age = roughly((silence / 1_000_000).max(1) * 1_000_000);
        let (what, advice) = match fault {
            Some(ProcessFault::Dead) => (
                format!("the run is no longer running, and these figures are {age} old"),
                "it was killed, or it failed; see what it last wrote to standard error, and start it again",
            ),
            Some(ProcessFault::Frozen) => (
                format!("the run's process is frozen, and these figures are {age} old"),
                "it got SIGSTOP or Ctrl-Z; `fg` or SIGCONT lets it go on",
            ),
            None if silence > DOUBTFUL_SILENCE.micros() => (
                format!("the run has not reported for {age}, so these figures are that old"),
                "check that it is running, and that its brokers, its disk and its peers answer",
            ),
            None => return self,
        };
        let is_sure = fault.is_some() || silence > LONGEST_SILENCE.micros();
        let severity = if is_sure { Severity::Warning } else { Severity::Note };
        self.diagnoses.insert(0, Diagnosis { severity, ..Diagnosis::warning(UNRESPONSIVE, what, advice) });
        self
    }

    pub fn is_unresponsive(&self) -> bool {
        self.diagnoses.iter().any(|diagnosis| diagnosis.code == UNRESPONSIVE)
    }
}
