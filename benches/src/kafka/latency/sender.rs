//! Sends the events to Kafka as they fall due, whatever becomes of them.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use corrflow_test_broker::Broker;
use rdkafka::ClientContext;
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};

use super::schedule::Schedule;
use crate::kafka::stage::INPUT;

/// Records go in bursts this far apart, to spare the cores. Their wait counts as latency.
const BURST: Duration = Duration::from_millis(10);
const CONNECT: Duration = Duration::from_secs(60);

/// A producer for the input topic.
pub struct Sender(ThreadedProducer<Deliveries>);

impl Sender {
    /// Connects now, so that the first records need not wait for it.
    pub fn connect(broker: &Broker) -> Result<Self> {
        let mut config = broker.client_config();
        // Idempotence keeps the order, on which the watermark depends. The linger makes one batch of a burst.
        config.set("enable.idempotence", "true").set("linger.ms", "2").set("queue.buffering.max.messages", "1000000");
        let producer: ThreadedProducer<_> = config.create_with_context(Deliveries::default())?;
        producer.client().fetch_metadata(Some(INPUT), CONNECT).context("cannot reach the broker")?;
        Ok(Self(producer))
    }

    /// Sends until `stop`. Returns how far acknowledgements fell behind the schedule once record `from` was due,
    /// and fails if that is more than `allowed`.
    pub fn send(&self, schedule: &Schedule, from: u64, allowed: Duration, stop: &AtomicBool) -> Result<Duration> {
        let (mut events, mut json) = (schedule.events(), Vec::new());
        let (mut sent, mut longest) = (0, Duration::ZERO);
        let deliveries = self.0.context();
        while !stop.load(Ordering::Relaxed) {
            if let Some(failure) = deliveries.failure.get() {
                bail!("the broker did not take an event: {failure}");
            }
            let now = Instant::now();
            let due = schedule.due_by(now);
            if due > from {
                let backlog = now - schedule.due(deliveries.acknowledged.load(Ordering::Relaxed)).min(now);
                ensure!(backlog <= allowed, "the generator could not hold its rate: it fell {backlog:.1?} behind");
                longest = longest.max(backlog);
            }
            for event in events.by_ref().take((due - sent) as usize) {
                json.clear();
                event.write_json(&mut json);
                let record = BaseRecord::<(), _>::to(INPUT).partition(event.partition() as i32).payload(&json);
                self.0.send(record).map_err(|(error, _)| error).context("the generator could not hold its rate")?;
            }
            sent = due;
            thread::sleep(BURST.saturating_sub(now.elapsed()));
        }
        Ok(longest)
    }
}

#[derive(Default)]
struct Deliveries {
    acknowledged: AtomicU64,
    failure: OnceLock<KafkaError>,
}

impl ClientContext for Deliveries {}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        match result {
            Ok(_) => _ = self.acknowledged.fetch_add(1, Ordering::Relaxed),
            Err((error, _)) => _ = self.failure.set(error.clone()),
        }
    }
}
