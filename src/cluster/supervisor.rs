//! Starts the threads of a run, and ends it at the first failure.
//!
//! A worker that fails cannot tell the others, which wait for it for ever, so nothing is joined after a failure: the
//! process reports it and exits. No half-done round can reach an output, as each needs a word from every worker.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Instant;

use corrflow_dataflows::runtime::{SpillFault, worker_config};
use timely::communication::{AllocatorBuilder, initialize_from};
use timely::worker::Worker;

use super::WorkerGroup;
use crate::base::error::{Error, Result};
use crate::base::threads;

const DEFECT: &str = "corrflow has a defect, shown above; please report it";

pub(crate) struct Supervisor {
    report: Sender<Result<()>>,
    reports: Receiver<Result<()>>,
    running: usize,
}

impl Supervisor {
    pub fn new() -> Self {
        let (report, reports) = channel();
        Self { report, reports, running: 0 }
    }

    /// Starts a thread that the run waits for.
    pub fn spawn(&mut self, name: &str, work: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        let report = self.report.clone();
        let run = move || drop(report.send(guarded(work)));
        threads::spawn(name, run)?;
        self.running += 1;
        Ok(())
    }

    /// A way for a thread that the run does not wait for to end it with a failure.
    pub fn alarm(&self) -> impl Fn(Error) + Send + 'static {
        let report = self.report.clone();
        move |error| drop(report.send(Err(error)))
    }

    /// Starts this process's workers. Worker 0 is handed `leader`.
    pub fn spawn_workers<L: Send + 'static>(
        &mut self,
        allocators: Vec<AllocatorBuilder>,
        leader: Option<L>,
        work: impl Fn(WorkerGroup<'_>, Option<L>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let leader = Mutex::new(leader);
        let report = self.report.clone();
        self.running += allocators.len();
        let guards = initialize_from(allocators, Box::new(()), move |allocator| {
            // Dropping a worker would let its peers take its inputs for complete, and costs time for nothing.
            let mut worker = ManuallyDrop::new(Worker::new(worker_config(), allocator, Some(Instant::now())));
            let leader = leader.lock().ok().filter(|_| worker.index() == 0).and_then(|mut leader| leader.take());
            let _ = report.send(guarded(|| work(WorkerGroup::new(&mut worker), leader)));
        });
        // Dropping the guards would join the threads.
        guards.map(std::mem::forget).map_err(threads::cannot_spawn)
    }

    /// Waits for all threads, or for the first failure.
    pub fn wait(self) -> Result<()> {
        let mut outcome = Ok(());
        for report in self.reports.iter().take(self.running) {
            match report {
                Ok(()) => {}
                Err(Error::Abandoned) => outcome = report,
                Err(cause) => return Err(cause),
            }
        }
        outcome
    }
}

fn guarded(work: impl FnOnce() -> Result<()>) -> Result<()> {
    let crashed = |cause: Box<dyn Any + Send>| match cause.downcast::<SpillFault>() {
        Ok(fault) => Err(Error::Failed(fault.0)),
        Err(_) => Err(crate::cluster::lost_link().unwrap_or_else(|| Error::failed(DEFECT))),
    };
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(crashed)
}
