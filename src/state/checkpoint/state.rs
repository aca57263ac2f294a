//! The state folder of a run: opening it, and finding the newest checkpoint that is whole.

use std::path::Path;
use std::sync::Arc;

use corrflow_connectors::state::{CheckpointId, Database, Lease, Remote, StateError, StateFolder};

use super::{Header, StateOptions, carry};
use crate::base::error::{Error, Result};
use crate::base::memory::Limit;
use crate::base::text::warn;
use crate::plan::{Plan, Purpose, Stage};

/// The names under which a folder knows what it is for. They are stored.
const KINDS: [(Purpose, &str); 4] = [
    (Purpose::Replay, "replay"),
    (Purpose::Run(Stage::All), "run"),
    (Purpose::Run(Stage::Ingest), "run --stage ingest"),
    (Purpose::Run(Stage::Correlate), "run --stage correlate"),
];

pub(crate) struct State {
    pub(super) folder: StateFolder,
    lease: Option<Lease>,
}

impl State {
    pub fn open(options: &StateOptions, plan: &Plan, purpose: Purpose) -> Result<Self> {
        let remote =
            options.remote.as_deref().map(Remote::new).transpose().map_err(|it| Error::Usage(it.to_string()))?;
        let kind = KINDS.iter().find(|(known, _)| *known == purpose).map_or("", |(_, kind)| kind);
        let mut folder = StateFolder::open(&options.path, &plan.name, kind, remote)?;
        Limit::get().into_iter().for_each(|limit| folder.limit_memory(limit.for_database));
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

    pub fn check_not_fenced(&self) -> Result<()> {
        if self.lease.as_ref().is_some_and(Lease::is_revoked) {
            let path = self.path();
            return Err(Error::Failed(format!("fenced: another instance has taken over {path:?}; run one at a time")));
        }
        Ok(())
    }

    /// Newest first.
    pub fn checkpoints(&self) -> Result<Vec<CheckpointId>> {
        Ok(self.folder.checkpoints()?)
    }

    /// The newest readable header among `candidates`. Nothing is written.
    pub fn peek(&self, candidates: &[CheckpointId]) -> Result<Option<Header>> {
        first_whole(candidates, |id| self.folder.header(id), drop)?.map(|(_, bytes)| Header::read(&bytes)).transpose()
    }

    /// Opens the first of `candidates` that is whole, and says which it is. Without one, the database is empty.
    pub fn load(&self, candidates: &[CheckpointId]) -> Result<(Option<(usize, Header)>, Database)> {
        // A header that cannot be read is refused before loading writes anything.
        self.peek(candidates)?;
        let load = |id: &CheckpointId| Ok((self.folder.header(id)?, self.folder.load(Some(id))?));
        let tell = |(id, reason)| warn(format_args!("checkpoint {id} is damaged ({reason}); trying the one before"));
        match first_whole(candidates, load, tell)? {
            Some((index, (header, database))) => Ok((Some((index, Header::read(&header)?)), database)),
            None => Ok((None, self.folder.load(None)?)),
        }
    }
}

fn first_whole<T>(
    candidates: &[CheckpointId],
    open: impl Fn(&CheckpointId) -> Result<T, StateError>,
    on_damage: impl Fn((CheckpointId, String)),
) -> Result<Option<(usize, T)>> {
    for (index, id) in candidates.iter().enumerate() {
        match open(id) {
            Err(StateError::Damaged { id, reason, .. }) => on_damage((id, reason)),
            other => return Ok(Some((index, other?))),
        }
    }
    Ok(None)
}

/// What a run of the pipeline would keep of the state in `path`. `load` gives the plan for the state's kind of run.
pub(crate) fn preview(path: &Path, load: &dyn Fn(Purpose) -> Result<Arc<Plan>>, pipeline: &str) -> Result<String> {
    let nothing = format!("{path:?} holds no checkpoint; everything starts afresh");
    let Some(folder) = StateFolder::inspect(path, pipeline)? else { return Ok(nothing) };
    let state = State { folder, lease: None };
    let Some(header) = state.peek(&state.checkpoints()?)? else { return Ok(nothing) };
    let purpose = KINDS.iter().find(|(_, kind)| *kind == state.folder.kind()).map_or(Purpose::Replay, |(it, _)| *it);
    let lines = carry::describe(&header, &*load(purpose)?);
    Ok(format!("The state in {path:?}:\n  {}", lines.join("\n  ")))
}
