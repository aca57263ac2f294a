//! Kafka as a source, a sink and a ledger, and the commands' work on topics. The client is in `corrflow_connectors`.

mod checks;
mod ledger;
mod load;
mod ownership;
mod provision;
mod retained;
mod retention;
mod retries;
mod sink;
mod source;
mod topics;

use std::sync::{Arc, Mutex};

use corrflow_connectors::kafka::{self, Client, TransactionalProducer};
use corrflow_dataflows::Time;

use super::broker::{Broker, InputTopics, OpenPartition, RetentionRisk, RetryWriter, StoredRecord, Unread};
use super::ledger::Ledger;
use super::sinks::Sink;
use super::sources::{RetryReader, SourceReader};
use crate::base::error::{Error, Result};
use crate::engine::input::Extractor;
use crate::plan::{Kafka, Plan, Setting, Stage, Start};
use ledger::TopicLedger;
use ownership::Ownership;
use sink::TopicSink;
use topics::{ledger_topic, require_topics};

/// Checks the settings and reads the secrets. The first request makes the connection.
pub(super) fn connect(settings: &Kafka) -> Result<Client> {
    let brokers = match &settings.brokers {
        Setting::Plain(brokers) => brokers.clone(),
        Setting::Env(name) => std::env::var(name).map_err(|_| {
            Error::Usage(format!("`kafka.brokers` is to come from the variable {name}, which is not set"))
        })?,
    };
    let convert = |(name, setting): &(String, Setting)| match setting.clone() {
        Setting::Plain(value) => (name.clone(), kafka::Setting::Plain(value)),
        Setting::Env(variable) => (name.clone(), kafka::Setting::Env(variable)),
    };
    Ok(Client::new(&brokers, &settings.settings.iter().map(convert).collect::<Vec<_>>())?)
}

impl Broker for Client {
    fn check_inputs(&self, plan: &Plan) -> Result<InputTopics> {
        checks::check_inputs(self, plan)
    }

    fn follow(&self, topic: &str, start: Start, extractor: Extractor) -> Result<Box<dyn SourceReader>> {
        Ok(Box::new(source::TopicSource::open(self, topic, start, extractor)?))
    }

    fn follow_retries(&self, topic: &str) -> Box<dyn RetryReader> {
        Box::new(retries::RetryTopic::new(self, topic))
    }

    fn retained(&self, topic: &str, from: Time) -> Result<Vec<OpenPartition>> {
        retained::partitions(self, topic, from)
    }

    fn retention_risks(&self, plan: &Plan, unread: &[Unread]) -> Result<Vec<RetentionRisk>> {
        retention::risks(self, plan, unread)
    }

    fn peek_ledger(&self, plan: &Plan, stage: Stage) -> Result<(String, Vec<Vec<u8>>)> {
        let topic = ledger_topic(plan, stage);
        Ok((ledger::name(&topic), self.tail(&topic, u64::MAX)?))
    }

    fn take_over(&self, plan: &Arc<Plan>, stage: Stage) -> Result<(Box<dyn Sink>, Box<dyn Ledger>)> {
        let (ledger, outputs) = (ledger_topic(plan, stage), topics::output_topics(plan));
        let names = outputs.iter().map(|(_, name)| name.as_str()).chain([topics::OVERSIZE_TOPIC, &ledger]);
        let found = require_topics(self, &names.collect::<Vec<_>>())?;
        found.last().iter().try_for_each(|info| checks::check_ledger(&ledger, info))?;
        let ownership = Ownership::take(self, plan, &outputs)?;
        let max_message_bytes = found.iter().map(|topic| topic.max_message_bytes).min().unwrap_or(0);
        let id = format!("corrflow.{ledger}");
        let producer = Arc::new(Mutex::new(match () {
            #[cfg(debug_assertions)]
            () if crate::base::faults::is_set("no-transactions") => {
                TransactionalProducer::open_without_transactions(self, &id, max_message_bytes)?
            }
            () => TransactionalProducer::open(self, &id, max_message_bytes)?,
        }));
        let topics = outputs.into_iter().zip(found).map(|((stream, name), topic)| (stream, (name, topic.partitions)));
        let sink = TopicSink::new(plan, Arc::clone(&producer), topics.collect(), ownership);
        Ok((Box::new(sink), Box::new(TopicLedger::open(self, ledger, producer)?)))
    }

    fn provision(&self, plan: &Plan, settings: &Kafka, apply: bool) -> Result<String> {
        provision::provision(self, plan, settings, apply)
    }

    fn load(&self, live: &Plan, with_files: &Plan) -> Result<String> {
        load::load(self, live, with_files)
    }

    fn scan(&self, topic: &str, each: &mut dyn FnMut(StoredRecord<'_>) -> Result<()>) -> Result<bool> {
        if topics::describe(self, topic)?.is_none() {
            return Ok(false);
        }
        Client::scan(self, topic, |partition, kafka::Message { offset, key, value, .. }| {
            each(StoredRecord { place: (partition, offset), key, value: value.unwrap_or_default() })
        })?;
        Ok(true)
    }

    fn send(&self, topic: &str, key: &[u8], value: &[u8]) -> Result<()> {
        require_topics(self, &[topic])?;
        Ok(self.send_one(topic, key, value)?)
    }

    fn require_ledger(&self, plan: &Plan, stage: Stage) -> Result<()> {
        let ledger = ledger_topic(plan, stage);
        if topics::describe(self, &ledger)?.is_none() || self.bounds(&ledger, 0)?.1 == 0 {
            return Err(Error::Usage(format!(
                "no run has written to the ledger {ledger:?}; give the --stage or --out that the pipeline runs with"
            )));
        }
        Ok(())
    }

    fn write_retries(&self, plan: &Plan, topic: &str) -> Result<Box<dyn RetryWriter>> {
        Ok(Box::new(retries::RetryProducer::open(self, plan, topic)?))
    }
}
