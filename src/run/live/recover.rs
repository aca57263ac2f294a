//! What a live run starts from: the ledger's last word, the checkpoint that it points to, and the manifests after it.
//! The earlier instance has been fenced by now, so none of them can change.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use corrflow_connectors::state::Database;

use super::committer::{RELEASE, Resumed};
use super::manifest::{Entry, Manifest, Progress};
use super::outlet::Outlet;
use crate::base::error::{Error, Result};
use crate::base::text::{counted, say};
use crate::engine::RunState;
use crate::plan::Plan;
use crate::state::checkpoint::{Carried, State, StateOptions};

pub(super) struct Recovered {
    pub carried: Carried,
    pub database: Database,
    /// The number of the checkpoint's last tick.
    pub number: u64,
    pub manifests: Vec<Manifest>,
    pub resumed: Resumed,
}

pub(super) fn recover(
    plan: &Plan,
    state: &State,
    options: &StateOptions,
    outlet: &mut dyn Outlet,
) -> Result<Recovered> {
    let (ledger, path) = (outlet.ledger_name(), &options.path);
    let progress = outlet.last_progress()?;
    if progress.is_none() && !state.checkpoints()?.is_empty() {
        return Err(Error::Usage(format!(
            "{path:?} holds checkpoints, but {ledger} is empty, so they belong to other output or it has lost records; \
             name the output that they belong to, or a new --state"
        )));
    }
    let mut progress = progress.unwrap_or_default();
    let candidates: Vec<_> = progress.checkpoints.iter().map(|pointer| pointer.id.clone()).collect();
    let (loaded, database) = state.load(&candidates)?;
    progress.checkpoints.drain(..loaded.as_ref().map_or(candidates.len(), |(index, _)| *index));
    let (number, position) = progress.checkpoints.first().map_or((0, 0), |it| (it.id.number(), it.ledger_position));
    let (manifests, digests) = since(outlet.read_from(position)?, number);
    let last_manifest = number + manifests.len() as u64;
    check(plan, path, &ledger, &manifests, number..progress.done_through)?;
    let carried = match &loaded {
        Some((_, header)) => Carried::over(header, plan, &options.reset_scopes)?,
        None => Carried::nothing(plan, RunState::new(plan, 0)),
    };
    if last_manifest > 0 {
        let records = manifests.iter().flat_map(|manifest| &manifest.moves).map(|moved| moved.records).sum();
        let (ticks, records) = (counted(manifests.len() as u64, "tick"), counted(records, "record"));
        say(format_args!("Resuming after tick {number}; reading {ticks} with {records} again."));
    }
    Ok(Recovered { carried, database, number, manifests, resumed: Resumed { progress, digests, last_manifest } })
}

/// Refuses a ledger that a run with no checkpoint cannot go on from. It needs no fencing first.
pub(super) fn check_without_checkpoint(plan: &Plan, path: &Path, ledger: &str, entries: Vec<Entry>) -> Result<()> {
    let done = entries.iter().filter_map(|it| if let Entry::Progress(it) = it { Some(it.done_through) } else { None });
    let done_through = done.max().unwrap_or(0);
    check(plan, path, ledger, &since(entries, 0).0, 0..done_through)
}

/// `ticks` go from the checkpoint's to the last whose output is committed.
fn check(plan: &Plan, path: &Path, ledger: &str, manifests: &[Manifest], ticks: Range<u64>) -> Result<()> {
    let last = ticks.start + manifests.len() as u64;
    let namesake = match ticks.start {
        0 => format!(". If {ledger} is another pipeline's, give this one another `name`, or another --out"),
        _ => String::new(),
    };
    if !manifests.iter().map(|manifest| manifest.number).eq(ticks.start + 1..=last) || last < ticks.end {
        return Err(Error::Failed(format!(
            "{path:?} holds no whole checkpoint that {ledger} can be continued from; restore the folder, or give the \
             --state and --state-remote that this pipeline ran with. To start over, which emits everything again, remove \
             both the folder and the ledger{namesake}"
        )));
    }
    if manifests.iter().any(|manifest| manifest.pipeline != plan.fingerprint) {
        return Err(Error::Usage(format!(
            "the pipeline has changed, and its last run did not stop at a checkpoint; run the earlier pipeline once more, \
             stop it with SIGTERM, and then make the change{namesake}"
        )));
    }
    Ok(())
}

/// The manifests after tick `number`, and the digests of their output if this release computed them all.
fn since(entries: Vec<Entry>, number: u64) -> (Vec<Manifest>, Option<HashMap<u64, String>>) {
    let (mut manifests, mut known) = (Vec::new(), Some(HashMap::new()));
    for entry in entries {
        match entry {
            Entry::Manifest(manifest) => manifests.extend(Some(manifest).filter(|manifest| manifest.number > number)),
            Entry::Progress(Progress { release, digests, .. }) => {
                known.take_if(|_| release != RELEASE);
                known.iter_mut().for_each(|known| known.extend(digests.iter().cloned()));
            }
        }
    }
    (manifests, known)
}
