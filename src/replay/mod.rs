//! `corrflow replay`: files on the clock recorded in them, as fast as they can be read.

mod feed;
mod shelf;
mod worker;
mod writer;

use std::path::Path;
use std::sync::mpsc::{channel, sync_channel};
use std::sync::{Arc, Mutex};

use corrflow_connectors::FileReader;
use corrflow_dataflows::MINUS_INFINITY;
use corrflow_dataflows::runtime::{PartitionClock, PartitionId};

use crate::cli::Account;
use crate::engine::{Standing, Supervisor};
use crate::error::{Error, Result};
use crate::input::{Cursor, Extractor};
use crate::output::{Counts, Folder, Stdout};
use crate::plan::Plan;
use shelf::Shelf;
use worker::{Job, Leader};
use writer::{Destination, Writer};

/// How many rounds may wait to be written.
const ROUNDS_QUEUED: usize = 2;

pub(crate) struct Options<'a> {
    pub out: Option<&'a Path>,
    pub overwrite: bool,
    pub batch: bool,
    pub workers: usize,
}

pub(crate) fn replay(plan: &Arc<Plan>, options: &Options<'_>) -> Result<Account> {
    let mut readers = Vec::new();
    for (source, settings) in (0..).zip(&plan.sources) {
        for (partition, file) in (0..).zip(&settings.files) {
            let extractor = Extractor::new(plan, source as usize, true);
            readers.push((
                PartitionId { source, partition },
                FileReader::open(file, &settings.layout, false)?,
                extractor,
            ));
        }
    }
    let job =
        Arc::new(Job { plan: Arc::clone(plan), shelf: Shelf::new(readers, options.workers), batch: options.batch });
    let standing = beginning(plan)?;
    let destination = match options.out {
        Some(path) => Destination::Folder(Folder::create(path, plan, options.overwrite)?),
        None => Destination::Stdout(Stdout::new(plan)),
    };
    let account = Account { counts: Counts::new(plan), read_before: 0, unkept: Vec::new(), notes: Vec::new() };
    let writer = Writer { job: Arc::clone(&job), destination, account };
    let ((deliveries, delivered), (accounts, account)) = (sync_channel(ROUNDS_QUEUED), channel());
    let leader =
        Mutex::new(Some(Leader { standing, recovery: Box::new(std::iter::empty()), schedule: None, deliveries }));

    let mut supervisor = Supervisor::new();
    supervisor.spawn("writer", move || writer.run(delivered).map(|account| drop(accounts.send(account))))?;
    supervisor.spawn_local_workers(options.workers, move |crew| {
        let leader = leader.lock().ok().filter(|_| crew.index() == 0).and_then(|mut leader| leader.take());
        worker::work(crew, &job, leader)
    })?;
    supervisor.wait()?;
    account.recv().map_err(|_| Error::Abandoned)
}

/// Where a new replay stands: at the tick of the earliest arrival in any file.
fn beginning(plan: &Arc<Plan>) -> Result<Standing> {
    let mut arrivals = Vec::new();
    for (index, source) in plan.sources.iter().enumerate() {
        let extractor = Extractor::new(plan, index, true);
        let first = |file: &_| feed::first_arrival(FileReader::open(file, &source.layout, false)?, &extractor);
        arrivals.push(source.files.iter().map(|file| first(file.as_path())).collect::<Result<Vec<_>>>()?);
    }
    let next = plan.tick.tick_of(arrivals.iter().flatten().flatten().copied().min().unwrap_or(0));
    let start = plan.tick.clock_of(next - 1);
    let partition =
        |first: &Option<_>| (Cursor { arrival: first.unwrap_or(start), ..Cursor::at(0) }, PartitionClock::new(start));
    let partitions = arrivals.iter().map(|files| files.iter().map(partition).collect()).collect();
    Ok(Standing { next, begun: false, partitions, watermarks: vec![MINUS_INFINITY; plan.scopes.len()] })
}
