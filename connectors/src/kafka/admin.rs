//! Describing topics, creating them and trimming them.

use std::collections::BTreeMap;
use std::time::Duration;

use pollster::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{Offset, TopicPartitionList};

use super::callbacks::{Callbacks, create_client};
use super::error::code_of;
use super::metadata::MetadataClient;
use super::plan::{Existing, Tiering, distinct_specs};
use super::{Client, KafkaError, TopicPlan, TopicSpec};

/// What a run needs to know about a topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicInfo {
    /// The number of partitions.
    pub partitions: u32,
    /// Kafka's id for the topic, which changes when it is created anew. Brokers before 2.8 have none.
    pub id: Option<String>,
    /// Whether the broker may remove records from the middle of the log.
    pub compacted: bool,
    /// For how long after its timestamp a record is safe from compaction. 0 if the broker does not tell.
    pub min_compaction_lag_ms: i64,
    /// For how long it keeps a record; `None` for ever, or if the broker does not tell.
    pub retention_ms: Option<u64>,
    /// How many bytes it keeps of each partition; `None` for no limit.
    pub retention_bytes: Option<u64>,
    /// For how long compaction keeps a tombstone, if the broker tells.
    pub delete_retention_ms: Option<u64>,
    /// The largest batch of records that the broker takes.
    pub max_message_bytes: usize,
}

impl Client {
    /// Describes each topic, in the order given. `None` stands for a topic that does not exist.
    pub fn describe(&self, topics: &[&str]) -> Result<Vec<Option<TopicInfo>>, KafkaError> {
        let admin = Admin::open(self)?;
        let describe = |&topic: &&str| {
            let Some(identity) = admin.metadata.identity(topic)? else { return Ok(None) };
            let config = admin.topic_config(topic)?;
            let number = |name: &str| config.get(name).and_then(|number| number.parse().ok());
            // A topic that is only compacted has limits too, but they do not apply.
            let deletes = config.get("cleanup.policy").is_none_or(|policy| policy.contains("delete"));
            Ok(Some(TopicInfo {
                partitions: identity.partitions,
                id: identity.id,
                compacted: config.get("cleanup.policy").is_some_and(|policy| policy.contains("compact")),
                min_compaction_lag_ms: config.get("min.compaction.lag.ms").and_then(|n| n.parse().ok()).unwrap_or(0),
                retention_ms: number("retention.ms").filter(|_| deletes),
                retention_bytes: number("retention.bytes").filter(|_| deletes),
                delete_retention_ms: number("delete.retention.ms"),
                // Some lookalikes of Kafka do not tell; this is librdkafka's default.
                max_message_bytes: config.get("max.message.bytes").and_then(|n| n.parse().ok()).unwrap_or(1_000_000),
            }))
        };
        topics.iter().map(describe).collect()
    }

    /// Lets the broker delete the records before `offset`.
    pub fn delete_before(&self, topic: &str, partition: u32, offset: u64) -> Result<(), KafkaError> {
        let admin = Admin::open(self)?;
        admin.metadata.require(topic, partition)?;
        let action = format!("delete the records before offset {offset} of topic {topic:?}, partition {partition}");
        admin.metadata.retry(&action, |timeout| {
            // Wrapped round to -1, the offset would mean every record.
            let offset = Offset::Offset(i64::try_from(offset).map_err(|_| Code::OffsetOutOfRange)?);
            let mut list = TopicPartitionList::new();
            list.add_partition_offset(topic, partition.cast_signed(), offset).map_err(|error| code_of(&error))?;
            let done = block_on(admin.client.delete_records(&list, &options(timeout)));
            done.and_then(|done| done.elements().iter().try_for_each(|part| part.error())).map_err(|e| code_of(&e))
        })
    }

    /// Compares the wanted topics with those that exist. Changes nothing.
    pub fn plan_topics(&self, wanted: &[TopicSpec]) -> Result<TopicPlan, KafkaError> {
        let wanted = distinct_specs(wanted)?;
        let admin = Admin::open(self)?;
        let mut plan = TopicPlan::new(admin.tiering()?);
        for spec in wanted {
            let existing = match admin.metadata.identity(&spec.name)? {
                Some(identity) => Some(Existing {
                    partitions: identity.partitions,
                    replication: admin.metadata.replication(&spec.name)?,
                    config: admin.topic_config(&spec.name)?,
                }),
                None => None,
            };
            plan.add(spec.clone(), existing.as_ref());
        }
        Ok(plan)
    }

    /// Creates the topics that the plan found missing, and waits until they can be used. Alters no topic.
    pub fn apply_topics(&self, plan: &TopicPlan) -> Result<(), KafkaError> {
        let admin = Admin::open(self)?;
        plan.missing().try_for_each(|(spec, config)| admin.create(spec, &config))
    }
}

/// An admin client. It lives for one call, as nothing can empty its queue of connection errors.
struct Admin<'a> {
    client: AdminClient<Callbacks>,
    metadata: &'a MetadataClient,
}

impl<'a> Admin<'a> {
    fn open(client: &'a Client) -> Result<Self, KafkaError> {
        let admin = create_client(&client.settings, &client.settings.config(&[], &[]))?;
        Ok(Self { client: admin, metadata: client.metadata()? })
    }

    /// Empty if the broker refused: the wrapper drops the error of a single resource.
    fn try_config(&self, resource: ResourceSpecifier<'_>, timeout: Duration) -> Result<BTreeMap<String, String>, Code> {
        let answers = block_on(self.client.describe_configs([&resource], &options(timeout)));
        let answer = answers.map_err(|error| code_of(&error))?.pop().ok_or(Code::Fail)??;
        Ok(answer.entries.into_iter().filter_map(|entry| Some((entry.name, entry.value?))).collect())
    }

    fn topic_config(&self, topic: &str) -> Result<BTreeMap<String, String>, KafkaError> {
        let action = format!("read the configuration of topic {topic:?}, which takes the DescribeConfigs right");
        let mut refusals = 0;
        self.metadata.retry(&action, |timeout| {
            let config = self.try_config(ResourceSpecifier::Topic(topic), timeout)?;
            if !config.is_empty() {
                return Ok(config);
            }
            // The broker that answered may not have heard of a new topic yet.
            refusals += 1;
            Err(if refusals < 20 { Code::UnknownTopic } else { Code::TopicAuthorizationFailed })
        })
    }

    fn tiering(&self) -> Result<Tiering, KafkaError> {
        let broker = ResourceSpecifier::Broker(self.metadata.any_broker()?);
        let config =
            self.metadata.retry("read the broker's configuration", |timeout| self.try_config(broker, timeout))?;
        Ok(match config.get("remote.log.storage.system.enable") {
            Some(enabled) if enabled == "true" => Tiering::Present,
            None if config.is_empty() => Tiering::Unknown,
            _ => Tiering::Absent,
        })
    }

    fn create(&self, spec: &TopicSpec, config: &[(&str, String)]) -> Result<(), KafkaError> {
        // -1 leaves the number of replicas to the broker.
        let replication = TopicReplication::Fixed(spec.replication.map_or(-1, i32::from));
        let topic = NewTopic::new(&spec.name, spec.partitions.cast_signed(), replication);
        let topic = config.iter().fold(topic, |topic, (name, value)| topic.set(name, value));
        let action = format!("create topic {:?}", spec.name);
        self.metadata.retry(&action, |timeout| {
            let answers = block_on(self.client.create_topics([&topic], &options(timeout)));
            match answers.map_err(|error| code_of(&error))?.pop().ok_or(Code::Fail)? {
                // An attempt that timed out, or another process, got there first.
                Ok(_) | Err((_, Code::TopicAlreadyExists)) => Ok(()),
                Err((_, code)) => Err(code),
            }
        })?;
        self.metadata.retry(&action, |timeout| {
            let identity = self.metadata.try_identity(&spec.name, timeout)?.ok_or(Code::UnknownTopic)?;
            let partitions: Vec<u32> = (0..identity.partitions).collect();
            self.metadata.try_offsets(&spec.name, &partitions, Offset::End, timeout).map(drop)
        })
    }
}

fn options(timeout: Duration) -> AdminOptions {
    // These calls make the broker work, and librdkafka refuses timeouts over an hour.
    let timeout = timeout.clamp(Duration::from_secs(5), Duration::from_secs(60));
    AdminOptions::new().request_timeout(Some(timeout)).operation_timeout(Some(timeout))
}
