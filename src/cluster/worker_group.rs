//! The workers of a run, in one process or several, and the steps that they take together.
//!
//! Each step is one message between each pair of workers, so no queue holds more than a round or two. A worker that
//! waits for the others decodes input meanwhile.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use timely::communication::{Pull, Push};
use timely::worker::Worker;
use timely::{Bincode, ExchangeData};

/// The worker that commits output and checkpoints.
const LEADER: usize = 0;
/// Messages wake a parked worker; this only bounds how long other work can go unnoticed.
const LONGEST_PARK: Duration = Duration::from_millis(20);

/// One worker's view of them all.
pub(crate) struct WorkerGroup<'a> {
    pub worker: &'a mut Worker,
    /// Does a little work that can be done at any time, and says whether there was any.
    pub spare_time: Box<dyn FnMut() -> bool + 'a>,
}

impl<'a> WorkerGroup<'a> {
    pub fn new(worker: &'a mut Worker) -> Self {
        Self { worker, spare_time: Box::new(|| false) }
    }

    pub fn index(&self) -> usize {
        self.worker.index()
    }

    pub fn size(&self) -> usize {
        self.worker.peers()
    }

    /// All workers must open their channels in the same order.
    pub fn channel<T: ExchangeData>(&mut self) -> Channel<T> {
        // No dataflow has this address: a message wakes the worker and schedules nothing.
        let (pushers, puller) = self.worker.allocate(self.worker.new_identifier(), Rc::new([usize::MAX]));
        Channel { inboxes: pushers.iter().map(|_| VecDeque::new()).collect(), pushers, puller }
    }

    pub fn work_until(&mut self, mut done: impl FnMut() -> bool) {
        loop {
            self.worker.step();
            if done() {
                return;
            }
            let is_busy = self.worker.activations().borrow().empty_for() == Some(Duration::ZERO);
            if !is_busy && !(self.spare_time)() {
                self.worker.step_or_park(Some(LONGEST_PARK));
            }
        }
    }
}

type Envelope<T> = Bincode<(usize, T)>;

/// Carries one kind of message between all workers. Every worker must make the same calls in the same order.
pub(crate) struct Channel<T: ExchangeData> {
    pushers: Vec<Box<dyn Push<Envelope<T>>>>,
    puller: Box<dyn Pull<Envelope<T>>>,
    /// One queue for each sender, because a fast one may be a step ahead.
    inboxes: Vec<VecDeque<T>>,
}

impl<T: ExchangeData> Channel<T> {
    fn send(&mut self, from: usize, to: usize, message: T) {
        if from == to {
            return self.inboxes[to].push_back(message);
        }
        self.pushers[to].send((from, message).into());
        self.pushers[to].done();
    }

    /// The next message of each of the first `senders` workers.
    fn receive(&mut self, group: &mut WorkerGroup<'_>, senders: usize) -> Vec<T> {
        group.work_until(|| {
            while let Some(Bincode { payload: (from, message) }) = self.puller.recv() {
                self.inboxes[from].push_back(message);
            }
            self.inboxes[..senders].iter().all(|inbox| !inbox.is_empty())
        });
        self.inboxes[..senders].iter_mut().filter_map(VecDeque::pop_front).collect()
    }

    /// Gives each worker its message, and returns theirs.
    pub fn exchange(&mut self, group: &mut WorkerGroup<'_>, messages: Vec<T>) -> Vec<T> {
        messages.into_iter().enumerate().for_each(|(to, message)| self.send(group.index(), to, message));
        self.receive(group, group.size())
    }

    /// Gives all workers the same message, and returns theirs.
    pub fn share(&mut self, group: &mut WorkerGroup<'_>, message: T) -> Vec<T>
    where
        T: Clone,
    {
        self.exchange(group, vec![message; group.size()])
    }

    /// Gives the leader a message. The leader gets them all; the others do not wait.
    pub fn gather(&mut self, group: &mut WorkerGroup<'_>, message: T) -> Option<Vec<T>> {
        self.send(group.index(), LEADER, message);
        let senders = if group.index() == LEADER { group.size() } else { 0 };
        Some(self.receive(group, senders)).filter(|_| senders > 0)
    }
}

impl<T: ExchangeData + Clone> Channel<Option<T>> {
    /// Returns the leader's message; the others pass `None`. All wait for all, so the leader cannot run ahead.
    pub fn announce(&mut self, group: &mut WorkerGroup<'_>, message: Option<T>) -> Option<T> {
        self.share(group, message).swap_remove(LEADER)
    }
}
