//! A ledger in a topic of one partition. A commit is a Kafka transaction.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use corrflow_connectors::kafka::{Client, TransactionalProducer};

use crate::base::error::Result;
use crate::base::faults;
use crate::base::log::warn;
use crate::base::threads::{lock, spawn};
use crate::io::ledger::Ledger;

pub(super) struct TopicLedger {
    client: Client,
    topic: String,
    producer: Arc<Mutex<TransactionalProducer>>,
    /// Deleting records can take seconds and commits must not wait, so a thread of its own does that.
    trim_requests: Sender<u64>,
    trimmer: JoinHandle<()>,
}

pub(super) fn name(topic: &str) -> String {
    format!("the ledger topic {topic:?}")
}

impl TopicLedger {
    pub fn open(client: &Client, topic: String, producer: Arc<Mutex<TransactionalProducer>>) -> Result<Self> {
        let ((trim_requests, requests), admin, trimmed) = (channel(), client.clone(), topic.clone());
        let trimmer = spawn("trimmer", move || {
            while let Ok(next) = requests.recv() {
                // A failure only costs space, and the next checkpoint tries again.
                admin.delete_before(&trimmed, 0, requests.try_iter().last().unwrap_or(next)).unwrap_or_else(warn);
            }
        })?;
        Ok(Self { client: client.clone(), topic, producer, trim_requests, trimmer })
    }
}

impl Ledger for TopicLedger {
    fn name(&self) -> String {
        name(&self.topic)
    }

    fn read_from(&mut self, position: u64) -> Result<Vec<Vec<u8>>> {
        let (first, _) = self.client.bounds(&self.topic, 0)?;
        let records = lock(&self.producer).read_log(&self.topic, position.max(first))?;
        Ok(records.into_iter().map(|(_, entry)| entry).collect())
    }

    fn end(&mut self) -> Result<u64> {
        Ok(lock(&self.producer).log_end(&self.topic)?)
    }

    fn append(&mut self, entry: &[u8]) -> Result<()> {
        Ok(lock(&self.producer).send(&self.topic, Some(0), None, entry)?)
    }

    fn commit(&mut self) -> Result<()> {
        faults::crash_at("progress-sent");
        Ok(lock(&self.producer).commit()?)
    }

    fn trim(&mut self, position: u64) -> Result<()> {
        let _ = self.trim_requests.send(position);
        Ok(())
    }

    fn close(self: Box<Self>) {
        drop(self.trim_requests);
        let _ = self.trimmer.join();
    }
}
