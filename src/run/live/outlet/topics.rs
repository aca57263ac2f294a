//! Live output in Kafka. One transactional producer writes it, and the ledger, which is a topic of one partition.

use std::collections::HashMap;
use std::sync::Arc;

use corrflow_connectors::kafka::{Client, TransactionalProducer};

use super::Outlet;
use super::ownership::Ownership;
use super::trimmer::Trimmer;
use crate::base::error::{Error, Result};
use crate::base::faults;
use crate::plan::{Plan, Stage};
use crate::record::{Line, Stream, fit_to_limit};
use crate::run::Account;
use crate::run::live::kafka::{self, OVERSIZE_TOPIC};
use crate::run::live::manifest::{Entry, Progress};
use crate::run::live::retention;

pub(in crate::run::live) struct Topics {
    plan: Arc<Plan>,
    client: Client,
    producer: TransactionalProducer,
    ledger: String,
    trimmer: Trimmer,
    _ownership: Ownership,
    /// Each output's topic, and its number of partitions.
    topics: HashMap<Stream, (String, u32)>,
    has_unacknowledged_output: bool,
}

impl Topics {
    /// Fences the instance that ran before.
    pub fn open(client: &Client, plan: &Arc<Plan>, stage: Stage) -> Result<Self> {
        let (ledger, outputs) = (kafka::ledger_topic(plan, stage), kafka::output_topics(plan));
        let names: Vec<_> = outputs.iter().map(|(_, name)| name.as_str()).chain([OVERSIZE_TOPIC, &ledger]).collect();
        let found = kafka::require_topics(client, &names)?;
        if found.last().is_some_and(|ledger| ledger.compacted) {
            return Err(Error::Usage(format!("topic {ledger:?} is compacted; set its cleanup.policy to \"delete\"")));
        }
        found.last().iter().for_each(|info| retention::warn_of_ledger(&ledger, info));
        let ownership = Ownership::take(client, plan, &outputs)?;
        let max_message_bytes = found.iter().map(|topic| topic.max_message_bytes).min().unwrap_or(0);
        let id = format!("corrflow.{ledger}");
        let producer = match () {
            #[cfg(debug_assertions)]
            () if faults::is_set("no-transactions") => {
                TransactionalProducer::open_without_transactions(client, &id, max_message_bytes)?
            }
            () => TransactionalProducer::open(client, &id, max_message_bytes)?,
        };
        let topics =
            outputs.into_iter().zip(found).map(|((stream, name), topic)| (stream, (name, topic.partitions))).collect();
        Ok(Self {
            plan: Arc::clone(plan),
            client: client.clone(),
            producer,
            trimmer: Trimmer::start(client.clone(), ledger.clone())?,
            _ownership: ownership,
            ledger,
            topics,
            has_unacknowledged_output: false,
        })
    }

    fn send(&mut self, line: &Line<'_>) -> Result<()> {
        let ((topic, partitions), value) = (&self.topics[&line.stream], line.text.trim_ascii_end());
        if let Stream::Watermark(_) = line.stream {
            return Ok((0..*partitions).try_for_each(|it| self.producer.send(topic, Some(it), None, value))?);
        }
        let limit = self.producer.max_record_bytes();
        if line.key.map_or(0, <[u8]>::len) + value.len() <= limit {
            return Ok(self.producer.send(topic, None, line.key, value)?);
        }
        let (shortened, notice) = fit_to_limit(&self.plan.name, topic, line, limit);
        shortened.iter().try_for_each(|(key, value)| self.producer.send(topic, None, *key, value))?;
        Ok(self.producer.send(OVERSIZE_TOPIC, None, None, &notice)?)
    }
}

impl Outlet for Topics {
    fn ledger_name(&self) -> String {
        format!("the ledger topic {:?}", self.ledger)
    }

    fn last_progress(&mut self) -> Result<Option<Progress>> {
        let (first, end) = (self.client.bounds(&self.ledger, 0)?.0, self.producer.log_end(&self.ledger)?);
        // Every commit ends on a progress record, but aborted records may follow it, so look ever further back.
        for back in (1..).map(|step| 16u64.saturating_pow(step)) {
            let from = end.saturating_sub(back).max(first);
            let last = self.read_from(from)?.into_iter().rev().find_map(Entry::into_progress);
            if last.is_some() || from == first {
                return Ok(last);
            }
        }
        Ok(None)
    }

    fn read_from(&mut self, position: u64) -> Result<Vec<Entry>> {
        let (first, _) = self.client.bounds(&self.ledger, 0)?;
        let records = self.producer.read_log(&self.ledger, position.max(first))?;
        records.iter().map(|(_, entry)| Entry::read(&self.ledger_name(), entry)).collect()
    }

    fn ledger_position(&mut self) -> Result<u64> {
        Ok(self.producer.log_end(&self.ledger)?)
    }

    fn forget_before(&mut self, position: u64) -> Result<()> {
        self.trimmer.delete_before(position);
        Ok(())
    }

    fn log(&mut self, entry: Entry) -> Result<()> {
        Ok(self.producer.send(&self.ledger, Some(0), None, &entry.into_bytes()?)?)
    }

    fn write(&mut self, lines: &[Line<'_>], _: &mut Account) -> Result<()> {
        self.has_unacknowledged_output = true;
        lines.iter().try_for_each(|line| self.send(line))
    }

    fn commit(&mut self, progress: Progress) -> Result<()> {
        // A delayed request can end a transaction early. In this order that repeats output, and never loses it.
        if std::mem::take(&mut self.has_unacknowledged_output) {
            self.producer.await_acks()?;
            faults::crash_at("output-acknowledged");
        }
        self.log(Entry::Progress(progress))?;
        faults::crash_at("progress-sent");
        Ok(self.producer.commit()?)
    }

    fn close(self: Box<Self>) {
        self.trimmer.finish();
    }
}
