//! How the leader of a live run starts: it fences the instance before, reads the commit log's last progress record,
//! and loads the checkpoint that this points to.

use std::path::Path;
use std::sync::Arc;

use super::coordinator::Coordinator;
use super::input::LiveLeader;
use super::overload::OverloadDetector;
use super::{ENGINE_TICK, Job, Options};
use crate::base::error::{Error, Result};
use crate::base::log::say;
use crate::base::text::counted;
use crate::engine::{RunState, UseState};
use crate::io::broker::Broker;
use crate::io::ledger::{FileLedger, Ledger};
use crate::io::sinks::{Destination, Folder, FolderLock, Positions, Sinks};
use crate::io::sources::log_names;
use crate::plan::{Plan, Purpose, Stage};
use crate::record::Counts;
use crate::run::health::{Mode, Observer, RoundStats};
use crate::run::launcher::Start;
use crate::state::checkpoint::{CheckpointStore, Header, Loaded, Restored, StateOptions};
use crate::state::commit_log::{self, CommitLog, Manifest};

/// What earlier runs have left.
struct Recovered {
    restored: Option<Restored>,
    checkpoint: Option<Loaded>,
    log: Option<CommitLog>,
    manifests: Vec<Manifest>,
    sinks: Sinks,
}

pub(super) fn take_over(job: &Job, options: &Options<'_>) -> Result<(Start, LiveLeader)> {
    let plan = &job.plan;
    let Recovered { restored, checkpoint, log, manifests, sinks } = match &options.state {
        Some(state) => recover(job, state)?,
        None => {
            say(
                "With no --out and no [kafka] this is a preview: nothing is kept, and the next start reads everything \
                 again.",
            );
            let sinks = Sinks::open(plan, Destination::Stdout, &Positions::new())?;
            Recovered { restored: None, checkpoint: None, log: None, manifests: Vec::new(), sinks }
        }
    };
    let mut restored = restored.unwrap_or_else(|| Restored::fresh(plan, RunState::new(plan, 0)));
    if manifests.first().is_some_and(|manifest| !manifest.shares_tables) {
        restored.run_state.uses = (0..plan.sources.len()).map(UseState::alone).collect();
    }

    let names = Some(log_names::names(&restored.run_state));
    let stats = RoundStats { names, ..RoundStats::at(plan, &restored.run_state, ENGINE_TICK) };
    let earlier = if restored.is_changed { Counts::new(plan) } else { restored.counts.clone() };
    let observer = Observer::new(plan, Mode::Run, options.out, stats, earlier, &job.spellings);
    let retention = job.topics.shortest_retention;
    job.broker.iter().try_for_each(|broker| observer.retention.start(Arc::clone(broker), plan, retention))?;

    let overload = OverloadDetector::new(plan, retention, options.backfill);
    let leader = LiveLeader {
        last_tick: log.as_ref().map_or(0, CommitLog::last_tick),
        manifests,
        coordinator: Coordinator::new(plan, overload, options.state.as_ref().map(|state| state.path.clone())),
        input_health: observer.input_health.clone(),
    };
    Ok((Start { restored, checkpoint, sinks, log, observer, replay: None }, leader))
}

fn recover(job: &Job, state: &StateOptions) -> Result<Recovered> {
    let (plan, path) = (&job.plan, &state.path);
    let mut store = CheckpointStore::open(state, plan, Purpose::Run(job.stage))?;
    let restore = |header: &Header| Restored::from_header(header, plan, &state.reset_scopes);
    // State that will be refused must not cost a healthy instance its place.
    let found = store.list()?;
    store.peek(&found)?.as_ref().map(restore).transpose()?;
    let (destination, ledger) = match (&job.out, &job.broker) {
        (Some(out), _) => take_over_folder(plan, out, &mut store)?,
        (None, Some(broker)) => take_over_topics(plan, job.stage, &**broker, store.path(), found.is_empty())?,
        (None, None) => {
            return Err(Error::Usage("--state needs output that lasts; add --out DIR, or a [kafka] table".to_owned()));
        }
    };
    let mut log = CommitLog::open(ledger)?;
    let sinks = Sinks::open(plan, destination, log.positions())?;
    if log.is_new && !store.list()?.is_empty() {
        return Err(Error::Usage(format!(
            "{path:?} holds checkpoints, but {} is empty, so they belong to other output or it has lost records; \
             name the output that they belong to, or a new --state",
            log.name()
        )));
    }
    let (restored, loaded) = store.load(log.checkpoints(), restore)?;
    let manifests = log.resume(plan, path, loaded.retained.first())?;
    if log.last_tick() > 0 || !manifests.is_empty() {
        let records = manifests.iter().flat_map(|manifest| &manifest.advances).map(|advance| advance.records).sum();
        let (ticks, records) = (counted(manifests.len() as u64, "tick"), counted(records, "record"));
        say(format_args!("Resuming after tick {}; reading {ticks} with {records} again.", log.last_tick()));
    }
    Ok(Recovered { restored, checkpoint: Some(loaded), log: Some(log), manifests, sinks })
}

/// With output in a folder, the lease on the state folder is what fences the instance before.
fn take_over_folder(plan: &Plan, out: &Path, store: &mut CheckpointStore) -> Result<(Destination, Box<dyn Ledger>)> {
    store.take_over()?;
    let (lock, ledger) = (FolderLock::take(out)?, Folder::ledger_path(out));
    if !ledger.exists() {
        lock.clear(plan, false, Some(store.path())).map_err(|error| match error {
            Error::Usage(_) => Error::Usage(format!("--out {out:?} holds something else; name a new or empty folder")),
            other => other,
        })?;
    }
    lock.require_own(plan)?;
    Ok((Destination::Folder(lock), Box::new(FileLedger::open(&ledger)?)))
}

/// With output in Kafka, the transactional id does.
fn take_over_topics(
    plan: &Arc<Plan>,
    stage: Stage,
    broker: &dyn Broker,
    state: &Path,
    has_no_checkpoint: bool,
) -> Result<(Destination, Box<dyn Ledger>)> {
    if stage == Stage::All && plan.generation() > 1 && plan.sources.iter().any(|it| !it.published().is_empty()) {
        return Err(Error::Usage(format!(
            "the canonical topics of generation {} belong to its own ledger; run --stage ingest and --stage correlate",
            plan.generation()
        )));
    }
    // Another pipeline of the same name, which has no state for this ledger, must not cost a healthy instance its
    // place.
    if has_no_checkpoint {
        let (ledger, entries) = broker.peek_ledger(plan, stage)?;
        commit_log::check_without_checkpoint(plan, state, &ledger, &entries)?;
    }
    let (sink, ledger) = broker.take_over(plan, stage)?;
    Ok((Destination::Topics(sink), ledger))
}
