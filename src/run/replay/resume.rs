//! `replay --state`: finds the checkpoint to go on from, and checks that it belongs to these files and this output.
//!
//! A replay's ticks follow from its files, so with no whole checkpoint left it can always start over.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::sources::ReplaySources;
use super::{Found, Options};
use crate::base::error::{Error, Result};
use crate::base::log::say;
use crate::base::text::counted;
use crate::engine::RunState;
use crate::io::sinks::{Destination, Folder, FolderLock, Sinks, UNFINISHED};
use crate::plan::{Plan, Purpose};
use crate::state::checkpoint::{CheckpointStore, Header, Restored, StateOptions, are_tables_level};

pub(super) fn open(
    plan: &Arc<Plan>,
    options: &Options<'_>,
    (out, state): (&Path, &StateOptions),
    sources: &mut ReplaySources,
) -> Result<Found> {
    let mut store = CheckpointStore::open(state, plan, Purpose::Replay)?;
    store.take_over()?;
    let (initial, mut candidates, owner) = (sources.initial_state()?, store.list()?, store.path().to_owned());
    if store.peek(&candidates)?.is_some_and(|header| !are_tables_level(&header, plan)) {
        candidates.clear();
    }
    let restore = |header: &Header| restore(header, plan, options.batch, &initial, state);
    let (restored, loaded) = store.load(&candidates, restore)?;
    let restored = restored.unwrap_or_else(|| Restored::fresh(plan, initial));
    let saved = loaded.header.as_ref().and_then(|header| header.replay.as_ref());
    let is_finished = saved.is_some_and(|saved| saved.sealed);

    // While the replay is unfinished, a marker in the output names the state that may write there again.
    let (lock, marker) = (FolderLock::take(out)?, out.join(UNFINISHED));
    let owner_name = owner.as_os_str().as_encoded_bytes();
    if saved.is_none() && fs::read(&marker).ok().is_none_or(|named| named != owner_name) {
        lock.clear(plan, options.overwrite, Some(&owner))?;
    } else if !marker.exists() && !Folder::has_summary(out) {
        return Err(Error::Usage(format!(
            "{out:?} does not hold the output of the replay in {:?}; name its --out, or a new --state",
            state.path
        )));
    }
    lock.require_own(plan)?;
    if !is_finished {
        fs::write(&marker, owner_name).map_err(|cause| Error::writing_to(&marker, &cause))?;
    }

    let positions = saved.map(|saved| saved.positions.clone()).unwrap_or_default();
    let mut sinks = Sinks::open(plan, Destination::Folder(lock), &positions)?;
    if is_finished {
        say(format_args!("This replay has finished already; its output is in {out:?}."));
        sinks.summarize(&restored.counts)?;
        return Ok(Found::Finished(restored.counts));
    }
    if restored.is_changed {
        sinks.truncate()?;
    }
    if saved.is_some() {
        say(format_args!("Resuming after {}.", counted(restored.counts.read(), "record")));
    }
    Ok(Found::Unfinished(restored, Some(loaded), sinks))
}

/// What the replay keeps of a checkpoint. It refuses one whose ticks would not follow from the files as they are now.
fn restore(header: &Header, plan: &Plan, batch: bool, initial: &RunState, state: &StateOptions) -> Result<Restored> {
    let path = &state.path;
    let refuse = |why: &str| {
        Error::Usage(format!("{path:?} holds a replay that {why}; undo the change, or name a new --state and --out"))
    };
    let saved = header.replay.as_ref().filter(|saved| (saved.tick_micros, saved.batch) == (plan.tick.micros(), batch));
    let saved = saved.ok_or_else(|| refuse("had another `tick` or --batch"))?;
    // The state of the other scopes would be dropped, or they would start in the middle of the input.
    if saved.picks != plan.picks {
        return Err(refuse(&match saved.picks.join(" --scope ") {
            picks if picks.is_empty() => "had no --scope".to_owned(),
            picks => format!("had --scope {picks}"),
        }));
    }
    let mut restored = Restored::from_header(header, plan, &state.reset_scopes)?;
    let RunState { sources, uses, .. } = &mut restored.run_state;
    // The uses of a table that an earlier release read one by one keep their own rows, and are read together.
    for ((source, own), usual) in
        sources.iter_mut().zip(uses).zip(&initial.uses).filter(|((_, it), _)| it.store.is_none())
    {
        if std::mem::replace(&mut own.reader, usual.reader) != usual.reader {
            source.partitions.clear();
        }
    }
    let readers = |state: &RunState| state.uses.iter().map(|it| it.reader).collect::<Vec<_>>();
    let logs = |state: &RunState| state.partitions().map(|(id, it)| (id, it.log.clone())).collect::<Vec<_>>();
    if logs(&restored.run_state) != logs(initial)
        || readers(&restored.run_state) != readers(initial)
        || header.sources.len() != plan.sources.len()
    {
        return Err(refuse("read other files, or these when they had other sizes"));
    }
    if saved.sealed && restored.is_changed {
        return Err(refuse("has finished, with another pipeline"));
    }
    Ok(restored)
}
