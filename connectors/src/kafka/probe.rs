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
use super::callbacks::{Callbacks, lock};
use super::describe::TopicIdentity;
use super::metadata::{MetadataClient, drain};
use super::progress::EndOffsets;

const ENDS_EVERY: Duration = Duration::from_millis(250);
const IDENTITY_EVERY: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(2);
/// One broker may be slow to hear of a new topic, so a single answer that it does not exist is not believed.
const MISSES_UNTIL_GONE: u32 = 3;

/// What the probe has found out.
pub(super) struct TopicStatus {
    pub identity: TopicIdentity,
    /// The partitions to ask about.
    pub partitions: BTreeMap<u32, PartitionStatus>,
    /// Why the latest round failed.
    pub outage: Option<KafkaError>,
    misses: u32,
}

impl TopicStatus {
    pub fn topic_is_gone(&self) -> bool {
        self.misses >= MISSES_UNTIL_GONE
    }
}

#[derive(Default)]
pub(super) struct PartitionStatus {
    pub ends: EndOffsets,
    /// Set by the reader when a fetch was out of range, to ask for `bounds`.
    pub wants_bounds: bool,
    pub bounds: Option<(u64, u64)>,
}

pub(super) struct Probe {
    status: Arc<Mutex<TopicStatus>>,
    /// Sending wakes the thread; dropping ends it.
    running: Option<(SyncSender<()>, JoinHandle<()>)>,
}

impl Probe {
    pub fn start(
        [metadata, uncommitted]: [MetadataClient; 2],
        consumer: Arc<BaseConsumer<Callbacks>>,
        topic: &str,
        identity: TopicIdentity,
    ) -> Result<Self, KafkaError> {
        let status = TopicStatus { identity, partitions: BTreeMap::new(), outage: None, misses: 0 };
        let status = Arc::new(Mutex::new(status));
        let (wake, woken) = mpsc::sync_channel(1);
        let prober =
            ProbeThread { metadata, uncommitted, consumer, topic: topic.to_owned(), status: Arc::clone(&status) };
        let thread = thread::Builder::new().name("kafka-probe".to_owned()).spawn(move || prober.run(&woken));
        let thread = thread.map_err(|error| KafkaError::Failed {
            action: format!("start a thread to watch topic {topic:?}"),
            detail: error.to_string(),
            hint: None,
        })?;
        Ok(Self { status, running: Some((wake, thread)) })
    }

    pub fn status(&self) -> MutexGuard<'_, TopicStatus> {
        lock(&self.status)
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

struct ProbeThread {
    metadata: MetadataClient,
    /// A client for which partitions end after their open transactions.
    uncommitted: MetadataClient,
    consumer: Arc<BaseConsumer<Callbacks>>,
    topic: String,
    status: Arc<Mutex<TopicStatus>>,
}

impl ProbeThread {
    fn run(self, woken: &Receiver<()>) {
        let mut identified = Instant::now();
        while woken.recv_timeout(ENDS_EVERY) != Err(RecvTimeoutError::Disconnected) {
            // Records go to the partitions' queues. This one gets connection errors, which librdkafka recovers from.
            drain(&self.consumer);
            let mut round = Ok(());
            if identified.elapsed() >= IDENTITY_EVERY {
                round = self.ask_identity();
                identified = Instant::now();
            }
            let round = round.and_then(|()| self.ask_bounds()).and_then(|()| self.ask_ends());
            let explain = |code| self.metadata.explain(&format!("watch topic {:?}", self.topic), code);
            let outage = self.metadata.collect_errors(round).err().map(explain);
            lock(&self.status).outage = outage;
        }
    }

    fn ask_identity(&self) -> Result<(), Code> {
        let answer = self.metadata.try_identity(&self.topic, TIMEOUT)?;
        let mut status = lock(&self.status);
        match answer {
            Some(identity) => (status.identity, status.misses) = (identity, 0),
            None => status.misses = status.misses.saturating_add(1),
        }
        Ok(())
    }

    fn ask_bounds(&self) -> Result<(), Code> {
        for partition in self.partitions(|probed| probed.wants_bounds && probed.bounds.is_none()) {
            let bounds = self.metadata.try_bounds(&self.topic, partition, TIMEOUT)?;
            if let Some(probed) = lock(&self.status).partitions.get_mut(&partition).filter(|probed| probed.wants_bounds)
            {
                probed.bounds = Some(bounds);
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
        let ends = self.metadata.try_offsets(&self.topic, &partitions, Offset::End, TIMEOUT)?;
        let written = self.uncommitted.try_offsets(&self.topic, &partitions, Offset::End, TIMEOUT);
        // Nothing else tells this client of a new partition.
        let written =
            self.uncommitted.collect_errors(written).inspect_err(|_| self.uncommitted.refresh(&self.topic, TIMEOUT))?;
        let mut status = lock(&self.status);
        for ((partition, end), written) in partitions.iter().zip(ends).zip(written) {
            if let (Some(probed), Some(end)) = (status.partitions.get_mut(partition), end) {
                probed.ends.record(started, end);
                probed.ends.in_transaction = written > Some(end);
            }
        }
        Ok(())
    }

    fn partitions(&self, wanted: impl Fn(&PartitionStatus) -> bool) -> Vec<u32> {
        let status = lock(&self.status);
        status.partitions.iter().filter(|(_, probed)| wanted(probed)).map(|(&partition, _)| partition).collect()
    }
}
