//! The state folder of a run: opening it, taking it over, and loading the newest checkpoint that is whole.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use corrflow_connectors::state::{CheckpointId, Database, Lease, Remote, StateError, StateFolder};
use serde::{Deserialize, Serialize};

use super::header::Header;
use super::restore::{self, Restored};
use crate::base::error::{Error, Result};
use crate::base::log::warn;
use crate::base::memory::MemoryLimit;
use crate::plan::{Plan, Purpose, Stage};

/// The names under which a folder records the kind of run that it is for. They are stored.
const KINDS: [(Purpose, &str); 4] = [
    (Purpose::Replay, "replay"),
    (Purpose::Run(Stage::All), "run"),
    (Purpose::Run(Stage::Ingest), "run --stage ingest"),
    (Purpose::Run(Stage::Correlate), "run --stage correlate"),
];

/// Where state is kept, and what the user allows to be dropped from it.
#[derive(Clone)]
pub(crate) struct StateOptions {
    pub path: PathBuf,
    /// `s3://BUCKET/PREFIX`
    pub remote: Option<String>,
    pub reset_scopes: Vec<String>,
}

/// Names a checkpoint. It is stored in the commit log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CheckpointRef {
    /// In a live run, its number is that of the checkpoint's last tick.
    pub id: CheckpointId,
    /// The ledger holds nothing about later ticks before this position. A replay has no ledger, and says 0.
    pub ledger_position: u64,
}

pub(crate) struct CheckpointStore {
    pub(super) folder: StateFolder,
    lease: Option<Lease>,
}

/// The checkpoint that a run starts from, or an empty database if there is none.
pub(crate) struct Loaded {
    pub header: Option<Header>,
    /// That checkpoint and the older ones that are still kept.
    pub retained: Vec<CheckpointRef>,
    pub(super) database: Database,
    pub(super) store: CheckpointStore,
}

impl CheckpointStore {
    pub fn open(options: &StateOptions, plan: &Plan, purpose: Purpose) -> Result<Self> {
        Error::require_state()?;
        let remote =
            options.remote.as_deref().map(Remote::new).transpose().map_err(|it| Error::Usage(it.to_string()))?;
        let kind = KINDS.iter().find(|(known, _)| *known == purpose).map_or("", |(_, kind)| kind);
        let mut folder = StateFolder::open(&options.path, &plan.name, kind, remote)?;
        MemoryLimit::get().into_iter().for_each(|limit| folder.limit_memory(limit.for_database));
        Ok(Self { folder, lease: None })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Makes the instance that uses the folder leave. Where output goes to Kafka, the broker does that.
    pub fn take_over(&mut self) -> Result<()> {
        self.lease = Some(self.folder.take_over()?);
        Ok(())
    }

    pub(super) fn check_not_fenced(&self) -> Result<()> {
        if self.lease.as_ref().is_some_and(Lease::is_revoked) {
            let path = self.path();
            return Err(Error::Failed(format!("fenced: another instance has taken over {path:?}; run one at a time")));
        }
        Ok(())
    }

    /// All checkpoints in the folder and the remote, the newest first.
    pub fn list(&self) -> Result<Vec<CheckpointRef>> {
        Ok(self.folder.checkpoints()?.into_iter().map(|id| CheckpointRef { id, ledger_position: 0 }).collect())
    }

    /// The newest readable header among `candidates`. Nothing is written.
    pub fn peek(&self, candidates: &[CheckpointRef]) -> Result<Option<Header>> {
        first_whole(candidates, |id| self.folder.header(id), drop)?.map(|(_, bytes)| Header::read(&bytes)).transpose()
    }

    /// Loads the first of `candidates` that is whole. `restore` says what the run keeps of it, or refuses it.
    pub fn load(
        self,
        candidates: &[CheckpointRef],
        restore: impl Fn(&Header) -> Result<Restored>,
    ) -> Result<(Option<Restored>, Loaded)> {
        // State that is refused must be left untouched, and loading writes to the folder.
        self.peek(candidates)?.as_ref().map(&restore).transpose()?;
        let load = |id: &CheckpointId| Ok((self.folder.header(id)?, self.folder.load(Some(id))?));
        let tell = |(id, reason)| warn(format_args!("checkpoint {id} is damaged ({reason}); trying the one before"));
        let (index, header, database) = match first_whole(candidates, load, tell)? {
            Some((index, (header, database))) => (index, Some(Header::read(&header)?), database),
            None => (candidates.len(), None, self.folder.load(None)?),
        };
        let restored = header.as_ref().map(restore).transpose()?;
        Ok((restored, Loaded { header, retained: candidates[index..].to_vec(), database, store: self }))
    }
}

fn first_whole<T>(
    candidates: &[CheckpointRef],
    open: impl Fn(&CheckpointId) -> Result<T, StateError>,
    on_damage: impl Fn((CheckpointId, String)),
) -> Result<Option<(usize, T)>> {
    for (index, candidate) in candidates.iter().enumerate() {
        match open(&candidate.id) {
            Err(StateError::Damaged { id, reason, .. }) => on_damage((id, reason)),
            other => return Ok(Some((index, other?))),
        }
    }
    Ok(None)
}

/// Says what a run of the pipeline would keep of the state in `path`. `load` gives the plan for that kind of run.
pub(crate) fn preview(path: &Path, load: &dyn Fn(Purpose) -> Result<Arc<Plan>>, pipeline: &str) -> Result<String> {
    let nothing = format!("{path:?} holds no checkpoint; everything starts afresh");
    let Some(folder) = StateFolder::inspect(path, pipeline)? else { return Ok(nothing) };
    let store = CheckpointStore { folder, lease: None };
    let Some(header) = store.peek(&store.list()?)? else { return Ok(nothing) };
    let purpose = KINDS.iter().find(|(_, kind)| *kind == store.folder.kind()).map_or(Purpose::Replay, |(it, _)| *it);
    let lines = restore::describe(&header, &*load(purpose)?);
    Ok(format!("The state in {path:?}:\n  {}", lines.join("\n  ")))
}
