//! The thread that asks the broker about a reader's topic, so that the reader never waits for the network.
//!
//! It has a connection of its own: on the reader's, every question would queue behind a waiting fetch.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::BaseConsumer;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::KafkaError;
use super::describe::Identity;
use super::link::{Link, drain};
use super::observer::{Observer, lock};
use super::progress::Ends;

const ENDS_EVERY: Duration = Duration::from_millis(250);
const IDENTITY_EVERY: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(2);
/// One broker may be slow to hear of a new topic, so a single denial is not believed.
const DENIALS_BELIEVED: u32 = 3;

/// What the probe has found out.
pub(super) struct Findings {
    pub identity: Identity,
    /// The partitions to ask about.
    pub partitions: BTreeMap<u32, Watch>,
    /// Why the latest round failed.
    pub outage: Option<KafkaError>,
    denials: u32,
}

impl Findings {
    pub fn topic_is_gone(&self) -> bool {
        self.denials >= DENIALS_BELIEVED
    }
}

#[derive(Default)]
pub(super) struct Watch {
    pub ends: Ends,
    /// Set by the reader when a fetch was out of range, to ask for `bounds`.
    pub wants_bounds: bool,
    pub bounds: Option<(u64, u64)>,
}

pub(super) struct Probe {
    findings: Arc<Mutex<Findings>>,
    /// Sending wakes the thread; dropping ends it.
    running: Option<(SyncSender<()>, JoinHandle<()>)>,
}

impl Probe {
    pub fn start(
        [link, uncommitted]: [Link; 2],
        consumer: Arc<BaseConsumer<Observer>>,
        topic: &str,
        identity: Identity,
    ) -> Result<Self, KafkaError> {
        let findings = Findings { identity, partitions: BTreeMap::new(), outage: None, denials: 0 };
        let findings = Arc::new(Mutex::new(findings));
        let (wake, woken) = mpsc::sync_channel(1);
        let prober = Prober { link, uncommitted, consumer, topic: topic.to_owned(), findings: Arc::clone(&findings) };
        let thread = thread::Builder::new().name("kafka-probe".to_owned()).spawn(move || prober.run(&woken));
        let thread = thread.map_err(|error| KafkaError::Failed {
            action: format!("start a thread to watch topic {topic:?}"),
            detail: error.to_string(),
            hint: None,
        })?;
        Ok(Self { findings, running: Some((wake, thread)) })
    }

    pub fn findings(&self) -> MutexGuard<'_, Findings> {
        lock(&self.findings)
    }

    /// Starts the next round now.
    pub fn wake(&self) {
        if let Some((wake, _)) = &self.running {
            // A full channel means that a round is due already.
            let _ = wake.try_send(());
        }
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        if let Some((wake, thread)) = self.running.take() {
            drop(wake);
            let _ = thread.join();
        }
    }
}

struct Prober {
    link: Link,
    /// To which partitions end after their open transactions.
    uncommitted: Link,
    consumer: Arc<BaseConsumer<Observer>>,
    topic: String,
    findings: Arc<Mutex<Findings>>,
}

impl Prober {
    fn run(self, woken: &Receiver<()>) {
        let mut identified = Instant::now();
        while woken.recv_timeout(ENDS_EVERY) != Err(RecvTimeoutError::Disconnected) {
            // Records go to the partitions' queues. This one gets connection errors, which librdkafka mends itself.
            drain(&self.consumer);
            let mut round = Ok(());
            if identified.elapsed() >= IDENTITY_EVERY {
                round = self.ask_identity();
                identified = Instant::now();
            }
            let round = round.and_then(|()| self.ask_bounds()).and_then(|()| self.ask_ends());
            let explain = |code| self.link.explain(&format!("watch topic {:?}", self.topic), code);
            let outage = self.link.observe(round).err().map(explain);
            lock(&self.findings).outage = outage;
        }
    }

    fn ask_identity(&self) -> Result<(), Code> {
        let answer = self.link.try_identity(&self.topic, TIMEOUT)?;
        let mut findings = lock(&self.findings);
        match answer {
            Some(identity) => (findings.identity, findings.denials) = (identity, 0),
            None => findings.denials = findings.denials.saturating_add(1),
        }
        Ok(())
    }

    fn ask_bounds(&self) -> Result<(), Code> {
        for partition in self.partitions(|watch| watch.wants_bounds && watch.bounds.is_none()) {
            let bounds = self.link.try_bounds(&self.topic, partition, TIMEOUT)?;
            if let Some(watch) = lock(&self.findings).partitions.get_mut(&partition).filter(|watch| watch.wants_bounds)
            {
                watch.bounds = Some(bounds);
            }
        }
        Ok(())
    }

    fn ask_ends(&self) -> Result<(), Code> {
        let partitions = self.partitions(|_| true);
        if partitions.is_empty() {
            return Ok(());
        }
        let started = Instant::now();
        let ends = self.link.try_offsets(&self.topic, &partitions, Offset::End, TIMEOUT)?;
        let written = self.uncommitted.try_offsets(&self.topic, &partitions, Offset::End, TIMEOUT);
        // Nothing else tells this link of a new partition.
        let written =
            self.uncommitted.observe(written).inspect_err(|_| self.uncommitted.refresh(&self.topic, TIMEOUT))?;
        let mut findings = lock(&self.findings);
        for ((partition, end), written) in partitions.iter().zip(ends).zip(written) {
            if let (Some(watch), Some(end)) = (findings.partitions.get_mut(partition), end) {
                watch.ends.record(started, end);
                watch.ends.in_transaction = written > Some(end);
            }
        }
        Ok(())
    }

    fn partitions(&self, wanted: impl Fn(&Watch) -> bool) -> Vec<u32> {
        let findings = lock(&self.findings);
        findings.partitions.iter().filter(|(_, watch)| wanted(watch)).map(|(&partition, _)| partition).collect()
    }
}
