//! Writing in transactions.
//!
//! A failed transaction is never aborted so as to go on with the same producer: a delayed request to end one
//! transaction could then end the next. The first failure is final, and the next holder of the id settles what is open.

use std::time::{Duration, Instant};

use rdkafka::error::{KafkaError as RdError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use super::callbacks::{Callbacks, create_client};
use super::error::{code_of, hint};
use super::metadata::check_topic_name;
use super::settings::rejected;
use super::{Client, KafkaError};

const DEFAULTS: &[(&str, &str)] = &[
    // Every commit waits this out once.
    ("linger.ms", "2"),
    // A transaction that starts while the last one's markers are being written is told to retry.
    ("retry.backoff.ms", "10"),
    ("queue.buffering.max.kbytes", "65536"),
    // How long a missing topic is waited for.
    ("topic.metadata.propagation.max.ms", "10000"),
];

/// Covers the headers of a batch and of a record, about 100 bytes, and growth when the broker compresses.
const FRAMING_BYTES: usize = 256;
/// The range of librdkafka's `message.max.bytes`.
const MESSAGE_BYTES: (usize, usize) = (1_000, 1_000_000_000);
/// The wrapper's `poll` always uses up its timeout, so this is the granularity of every wait.
const SLICE: Duration = Duration::from_millis(1);

const NO_COORDINATOR: &str = "with fewer than three brokers, lower `transaction.state.log.replication.factor` and \
                              `transaction.state.log.min.isr` on them";
const OUTCOME_UNKNOWN: &str = "it may still be committed; restart once the broker is back, and recovery will find out";

/// An idempotent, transactional producer. Keys go to the partitions that the Java client would choose.
///
/// After any error but [`KafkaError::RecordTooLarge`], every write fails with that same error.
pub struct TransactionalProducer {
    producer: BaseProducer<Callbacks>,
    pub(super) client: Client,
    id: String,
    transactional: bool,
    max_record_bytes: usize,
    in_transaction: bool,
    sent: u64,
    failure: Option<KafkaError>,
}

impl Client {
    /// Writes one small record outside any transaction, and waits until the brokers have it.
    pub fn send_one(&self, topic: &str, key: &[u8], value: &[u8]) -> Result<(), KafkaError> {
        let mut producer = TransactionalProducer::connect(self, "corrflow", MESSAGE_BYTES.1, false)?;
        producer.send(topic, None, Some(key), value)?;
        producer.await_acks()
    }
}

impl TransactionalProducer {
    /// Takes over `transactional_id`: fences its earlier holders, and settles the transaction that they left open.
    ///
    /// `max_message_bytes` is the smallest limit among the topics to be written.
    pub fn open(client: &Client, transactional_id: &str, max_message_bytes: usize) -> Result<Self, KafkaError> {
        let producer = Self::connect(client, transactional_id, max_message_bytes, true)?;
        let time_limit = client.settings.request_timeout() * 2;
        producer.retry("start transactions", time_limit, NO_COORDINATOR, |producer, timeout| {
            producer.init_transactions(timeout)
        })?;
        Ok(producer)
    }

    /// A producer whose records are visible at once and which fences nobody, to show that tests notice the difference.
    #[cfg(debug_assertions)]
    pub fn open_without_transactions(
        client: &Client,
        transactional_id: &str,
        max_message_bytes: usize,
    ) -> Result<Self, KafkaError> {
        Self::connect(client, transactional_id, max_message_bytes, false)
    }

    fn connect(client: &Client, id: &str, max_message_bytes: usize, transactional: bool) -> Result<Self, KafkaError> {
        let settings = &client.settings;
        if id.is_empty() || id.len() > i16::MAX as usize || id.contains('\0') {
            return Err(rejected("transactional.id", "must be 1 to 32767 bytes without NUL"));
        }
        if max_message_bytes < MESSAGE_BYTES.0 {
            return Err(rejected("max.message.bytes", "must be at least 1000 on every topic written"));
        }
        let chosen = settings.number("message.max.bytes").and_then(|bytes| usize::try_from(bytes).ok());
        let limit = max_message_bytes.min(chosen.unwrap_or(MESSAGE_BYTES.1)).max(MESSAGE_BYTES.0);
        // Tells a wrong address or password from a missing coordinator: to the producer, all are timeouts.
        client.metadata()?.any_broker()?;

        let bytes = limit.to_string();
        let fixed = [("enable.idempotence", "true"), ("partitioner", "murmur2_random"), ("message.max.bytes", &bytes)];
        let mut config = settings.config(DEFAULTS, &fixed);
        if transactional {
            config.set("transactional.id", id);
        }
        // A record larger than the whole queue would wait for room forever.
        let queue_bytes = config.get("queue.buffering.max.kbytes").and_then(|kib| kib.parse::<usize>().ok());
        let limit = limit.min(queue_bytes.map_or(usize::MAX, |kib| kib.saturating_mul(1024)));
        Ok(Self {
            producer: create_client(settings, &config)?,
            client: client.clone(),
            id: id.to_owned(),
            transactional,
            max_record_bytes: limit.saturating_sub(FRAMING_BYTES),
            in_transaction: false,
            sent: 0,
            failure: None,
        })
    }

    /// The size of key and value that is sure to fit.
    pub fn max_record_bytes(&self) -> usize {
        self.max_record_bytes
    }

    /// Queues a record, in a new transaction if none is open. Waits while the queue is full.
    ///
    /// Without a `partition`, the key chooses one.
    pub fn send(
        &mut self,
        topic: &str,
        partition: Option<u32>,
        key: Option<&[u8]>,
        value: &[u8],
    ) -> Result<(), KafkaError> {
        let bytes = key.map_or(0, <[u8]>::len) + value.len();
        if bytes > self.max_record_bytes {
            return Err(KafkaError::RecordTooLarge { topic: topic.to_owned(), bytes, limit: self.max_record_bytes });
        }
        self.unless_failed(|this| {
            check_topic_name(topic)?;
            let mut record = BaseRecord::<[u8], [u8]>::to(topic).payload(value);
            record.key = key;
            // Wrapped round to -1, the partition would be left to the partitioner.
            record.partition = partition.map(|partition| i32::try_from(partition).unwrap_or(i32::MAX));
            if this.transactional && !this.in_transaction {
                this.producer.begin_transaction().map_err(|error| this.explain("begin a transaction", &error))?;
                this.in_transaction = true;
            }
            this.enqueue(record)
        })
    }

    /// Waits until the brokers have taken every record sent so far.
    pub fn await_acks(&mut self) -> Result<(), KafkaError> {
        self.unless_failed(|this| {
            let started = Instant::now();
            while this.producer.context().acknowledged() < this.sent {
                this.wait(started)?;
            }
            Ok(())
        })
    }

    /// Commits the open transaction, if there is one. Readers see it a moment later.
    pub fn commit(&mut self) -> Result<(), KafkaError> {
        // The wrapper's commit would wait for them too, but in steps of 100 ms.
        self.await_acks()?;
        self.unless_failed(|this| {
            if std::mem::take(&mut this.in_transaction) {
                let time_limit = this.client.stall_limit();
                this.retry("commit a transaction", time_limit, OUTCOME_UNKNOWN, |producer, timeout| {
                    producer.commit_transaction(timeout)
                })?;
            }
            Ok(())
        })
    }

    fn unless_failed(&mut self, step: impl FnOnce(&mut Self) -> Result<(), KafkaError>) -> Result<(), KafkaError> {
        if self.failure.is_none() {
            self.failure = step(self).err();
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn enqueue(&mut self, mut record: BaseRecord<'_, [u8], [u8]>) -> Result<(), KafkaError> {
        let mut full_since = None;
        while let Err((error, returned)) = self.producer.send(record) {
            if code_of(&error) != Code::QueueFull {
                // A record that failed earlier is the cause, and this error only its consequence.
                self.producer.poll(SLICE);
                self.check_deliveries()?;
                return Err(self.explain(&format!("write to topic {:?}", returned.topic), &error));
            }
            self.wait(*full_since.get_or_insert_with(Instant::now))?;
            record = returned;
        }
        self.sent += 1;
        // Records stay in memory until their reports are collected.
        if self.sent.is_multiple_of(256) {
            self.producer.poll(Duration::ZERO);
        }
        Ok(())
    }

    /// One step of a wait for delivery reports.
    fn wait(&self, started: Instant) -> Result<(), KafkaError> {
        self.producer.poll(SLICE);
        self.check_deliveries()?;
        if started.elapsed() > self.client.stall_limit() || self.producer.client().fatal_error().is_some() {
            return Err(self.explain("write records", &RdError::MessageProduction(Code::MessageTimedOut)));
        }
        Ok(())
    }

    fn check_deliveries(&self) -> Result<(), KafkaError> {
        self.producer.context().undelivered().map_or(Ok(()), |(topic, code)| {
            Err(self.explain(&format!("write to topic {topic:?}"), &RdError::MessageProduction(*code)))
        })
    }

    /// Repeats a transactional call while librdkafka says that it may be resumed.
    fn retry(
        &self,
        action: &str,
        time_limit: Duration,
        timeout_hint: &'static str,
        call: impl Fn(&BaseProducer<Callbacks>, Duration) -> KafkaResult<()>,
    ) -> Result<(), KafkaError> {
        let deadline = Instant::now() + time_limit;
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            match call(&self.producer, left.max(SLICE)) {
                Ok(()) => return Ok(()),
                Err(RdError::Transaction(error)) if error.is_retriable() && Instant::now() >= deadline => {
                    let detail = self.client.settings.redact(&error.string());
                    let action = format!("{action} as {:?}", self.id);
                    return Err(KafkaError::Failed { action, detail, hint: Some(timeout_hint) });
                }
                Err(RdError::Transaction(error)) if error.is_retriable() => self.producer.poll(SLICE * 20),
                Err(error) => return Err(self.explain(action, &error)),
            }
        }
    }

    fn explain(&self, action: &str, error: &RdError) -> KafkaError {
        // After a fatal error, calls and deliveries fail with codes that hide it.
        let (code, detail) = self.producer.client().fatal_error().unwrap_or_else(|| match error {
            RdError::Transaction(error) => (error.code(), error.string()),
            other => (code_of(other), code_of(other).to_string()),
        });
        if matches!(code, Code::Fenced | Code::ProducerFenced | Code::InvalidProducerEpoch) {
            return KafkaError::Fenced { transactional_id: self.id.clone() };
        }
        let detail = self.client.settings.redact(&detail);
        KafkaError::Failed { action: format!("{action} as {:?}", self.id), detail, hint: hint(code) }
    }
}
