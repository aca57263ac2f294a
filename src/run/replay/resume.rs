//! `replay --state`: checkpoints on the way, and going on from the last one.
//!
//! A replay's ticks follow from its files, so it needs no manifests, and with no whole checkpoint left it can always
//! start over. A checkpoint holds the lengths of the output files.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use corrflow_connectors::state::CheckpointId;

use super::stdin::Opener;
use super::writer::{Checkpoints, Destination};
use super::{Options, Start, beginning};
use crate::base::error::{Error, Result};
use crate::base::text::{counted, say};
use crate::cluster::Supervisor;
use crate::engine::input::Spellings;
use crate::engine::{RunState, Snapshot};
use crate::io::sinks::{Claim, Folder, Lengths, UNFINISHED};
use crate::plan::{Plan, Purpose};
use crate::record::Counts;
use crate::state::checkpoint::{Carried, CheckpointWriter, Header, State, StateOptions};

pub(super) fn start(
    plan: &Arc<Plan>,
    options: &Options<'_>,
    (out, wanted): (&Path, &StateOptions),
    spellings: &Spellings,
    supervisor: &mut Supervisor,
) -> Result<Start> {
    let mut state = State::open(wanted, plan, Purpose::Replay)?;
    state.take_over()?;
    let (state, fresh) = (Arc::new(state), beginning(plan, &mut Opener::default(), &[], spellings)?);
    let candidates = state.checkpoints()?;
    state.peek(&candidates)?.map(|header| carry(&header, plan, options, &fresh, wanted)).transpose()?;
    let (loaded, database) = state.load(&candidates)?;
    let (marker, owner) = (out.join(UNFINISHED), state.path().as_os_str().as_encoded_bytes());
    let (carried, lengths, sealed) = match &loaded {
        Some((_, header)) => carry(header, plan, options, &fresh, wanted)?,
        None => (Carried::nothing(plan, fresh), Lengths::new(), false),
    };
    let claim = Claim::take(out)?;
    if loaded.is_none() && fs::read(&marker).ok().is_none_or(|named| named != owner) {
        claim.clear(plan, options.overwrite, Some(state.path()))?;
    } else if !marker.exists() && !Folder::has_summary(out) {
        return Err(Error::Usage(format!(
            "{out:?} does not hold the output of the replay in {:?}; name its --out, or a new --state",
            wanted.path
        )));
    }
    claim.require_own(plan)?;
    if !sealed {
        fs::write(&marker, owner).map_err(|cause| Error::writing(format_args!("{marker:?}"), &cause))?;
    }
    let mut folder = Folder::resume(claim, plan, &lengths)?;
    if sealed {
        say(format_args!("This replay has finished already; its output is in {out:?}."));
        conclude(&folder, &carried.counts)?;
    } else if carried.is_changed {
        folder.trim()?;
    }
    if loaded.is_some() && !sealed {
        say(format_args!("Resuming after {}.", counted(carried.counts.read(), "record")));
    }
    let (checkpoint_writer, recovery, schedule) =
        CheckpointWriter::start(supervisor, plan, &state, database, &carried)?;
    let kept = loaded.map(|(index, _)| candidates[index].clone()).into_iter().collect();
    let saver = Saver {
        plan: Arc::clone(plan),
        batch: options.batch,
        state,
        checkpoint_writer,
        kept,
        run_state: carried.run_state.clone(),
    };
    Ok(Start {
        run_state: Some(carried.run_state).filter(|_| !sealed),
        counts: carried.counts,
        destination: Destination::Folder(folder),
        recovery,
        durable: Some((schedule, Box::new(saver))),
    })
}

/// What to start from, the lengths of the output there, and whether the replay has finished.
fn carry(
    header: &Header,
    plan: &Plan,
    options: &Options<'_>,
    fresh: &RunState,
    state: &StateOptions,
) -> Result<(Carried, Lengths, bool)> {
    let refuse = |why: &str| {
        Error::Usage(format!(
            "{:?} holds a replay that {why}; undo the change, or name a new --state and --out",
            state.path
        ))
    };
    let saved =
        header.replay.as_ref().filter(|saved| (saved.tick_micros, saved.batch) == (plan.tick.micros(), options.batch));
    let saved = saved.ok_or_else(|| refuse("had another `tick` or --batch"))?;
    let carried = Carried::over(header, plan, &state.reset_scopes)?;
    let logs = |run_state: &RunState| run_state.partitions().map(|(id, it)| (id, it.log.clone())).collect::<Vec<_>>();
    if logs(&carried.run_state) != logs(fresh) || header.sources.len() != plan.sources.len() {
        return Err(refuse("read other files, or these when they had other sizes"));
    }
    if saved.sealed && carried.is_changed {
        return Err(refuse("has finished, with another pipeline"));
    }
    Ok((carried, saved.lengths.clone(), saved.sealed))
}

fn conclude(folder: &Folder, counts: &Counts) -> Result<()> {
    folder.write_summary(counts)?;
    let marker: PathBuf = folder.path().join(UNFINISHED);
    let removed = if marker.exists() { fs::remove_file(&marker) } else { Ok(()) };
    removed.map_err(|cause| Error::writing(format_args!("{marker:?}"), &cause))
}

struct Saver {
    plan: Arc<Plan>,
    batch: bool,
    state: Arc<State>,
    checkpoint_writer: CheckpointWriter,
    /// The last two checkpoints, the newer last.
    kept: Vec<CheckpointId>,
    run_state: RunState,
}

impl Saver {
    fn write(&mut self, snapshot: Snapshot, counts: &Counts, folder: &mut Folder, sealed: bool) -> Result<()> {
        let header = Header::new(&self.plan, snapshot.run_state, counts);
        let header = header.for_replay(self.plan.tick.micros(), self.batch, folder.lengths(), sealed);
        self.checkpoint_writer.save(counts.read(), header, snapshot.changes, folder.take_unsynced()?)
    }
}

impl Checkpoints for Saver {
    fn save(&mut self, snapshot: Snapshot, counts: &Counts, folder: &mut Folder) -> Result<()> {
        self.write(snapshot, counts, folder, false)
    }

    fn tend(&mut self, wait: bool) -> Result<()> {
        self.state.check_not_fenced()?;
        while let Some(id) = self.checkpoint_writer.saved(wait)? {
            self.kept.drain(..self.kept.len().saturating_sub(1));
            self.kept.push(id);
            self.checkpoint_writer.prune(self.kept.clone())?;
        }
        Ok(())
    }

    fn seal(&mut self, counts: &Counts, folder: &mut Folder) -> Result<()> {
        folder.trim()?;
        self.write(Snapshot { run_state: self.run_state.clone(), changes: Vec::new() }, counts, folder, true)?;
        self.tend(true)?;
        conclude(folder, counts)
    }
}
