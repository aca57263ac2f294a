//! Live output in a folder. The files' lengths are its progress, and the ledger lies among them.
//!
//! Lines are visible as soon as they are written, which is after their tick's manifest is durable. So what a crash
//! leaves beyond the committed lengths is exactly what recovery writes again.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use super::Outlet;
use super::ledger::Ledger;
use crate::base::error::{Error, Result};
use crate::io::sinks::{Claim, Folder, Lengths};
use crate::plan::Plan;
use crate::record::{Counts, Line};
use crate::run::Account;
use crate::run::live::manifest::{Entry, Progress};

pub(in crate::run::live) struct Files {
    folder: Folder,
    ledger: Ledger,
    progress: Option<Progress>,
}

impl Files {
    pub fn open(out: &Path, plan: &Arc<Plan>, state: &Path) -> Result<Self> {
        let (claim, path) = (Claim::take(out)?, Folder::ledger_path(out));
        if !path.exists() {
            claim.clear(plan, false, Some(state)).map_err(|error| match error {
                Error::Usage(_) => {
                    Error::Usage(format!("--out {out:?} holds something else; name a new or empty folder"))
                }
                other => other,
            })?;
        }
        claim.require_own(plan)?;
        let ledger = Ledger::open(&path)?;
        let last = ledger.read_from(0)?.pop().map(|entry| Entry::read(&format!("{path:?}"), &entry)).transpose()?;
        let progress = last.and_then(Entry::into_progress);
        let folder = Folder::resume(claim, plan, &progress.as_ref().map(|it| it.lengths.clone()).unwrap_or_default())?;
        Ok(Self { folder, ledger, progress })
    }
}

impl Outlet for Files {
    fn ledger_name(&self) -> String {
        format!("the ledger {:?}", Folder::ledger_path(self.folder.path()))
    }

    fn last_progress(&mut self) -> Result<Option<Progress>> {
        Ok(self.progress.take())
    }

    fn read_from(&mut self, position: u64) -> Result<Vec<Entry>> {
        self.ledger.read_from(position)?.iter().map(|entry| Entry::read(&self.ledger_name(), entry)).collect()
    }

    fn ledger_position(&mut self) -> Result<u64> {
        Ok(self.ledger.roll())
    }

    fn forget_before(&mut self, position: u64) -> Result<()> {
        self.ledger.forget_before(position)
    }

    fn log(&mut self, entry: Entry) -> Result<()> {
        entry.into_bytes().map(|entry| self.ledger.add(&entry))
    }

    fn write(&mut self, lines: &[Line<'_>], _: &mut Account) -> Result<()> {
        self.folder.write(lines)
    }

    fn commit(&mut self, mut progress: Progress) -> Result<()> {
        let synced = self.folder.take_unsynced()?.iter().try_for_each(File::sync_all);
        synced.map_err(|cause| Error::writing(format_args!("{:?}", self.folder.path()), &cause))?;
        // The lengths of removed scopes' files stay, in case the scopes come back.
        progress.lengths.extend(self.folder.lengths());
        self.log(Entry::Progress(progress))?;
        self.ledger.commit()
    }

    fn lengths(&self) -> Lengths {
        self.folder.lengths()
    }

    fn summarize(&mut self, counts: &Counts) -> Result<()> {
        self.folder.write_summary(counts)
    }
}
