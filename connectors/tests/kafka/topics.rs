//! Planning and creating topics, with and without tiered storage.

use corrflow_connectors::kafka::{KafkaError, Retention, TopicSpec};
use corrflow_test_broker::Broker;

use crate::support::*;

const TIERED: Retention = Retention::Tiered { local_days: 7, total_days: 90 };

fn spec(name: &str, partitions: u32, retention: Retention) -> TopicSpec {
    TopicSpec { name: name.to_owned(), partitions, replication: None, retention }
}

/// The topic's settings in the words of Kafka's own tool.
fn described(broker: &Broker, topic: &str) -> String {
    broker.run_tool("org.apache.kafka.tools.TopicCommand", &["--describe", "--topic", topic], "")
}

#[test]
fn missing_topics_are_created_and_existing_ones_left_alone() {
    let Some(broker) = Broker::shared() else { return };
    broker.create_topic("plan.old", 2, &[("cleanup.policy", "compact"), ("retention.ms", "86400000")]);
    let client = client(broker);
    let forever = TopicSpec { replication: Some(1), ..spec("plan.log", 1, Retention::Forever) };
    let wanted = [spec("plan.new", 3, TIERED), forever.clone(), forever, spec("plan.old", 4, Retention::Days(1))];

    let plan = client.plan_topics(&wanted).unwrap();
    let table = "\
topic     partitions  replicas  retention                state
plan.new           3   default  7 days local, 90 in all  create
plan.log           1         1  forever                  create
plan.old           4   default  1 day                    exists but differs: the partition count is 2, not 4; \
cleanup.policy is compact, not delete

The broker has tiered storage.
Existing topics are never altered. Change them with Kafka's own tools if you want to.";
    assert_eq!((plan.to_string().as_str(), plan.is_done()), (table, false));
    assert_eq!(client.describe(&["plan.new"]), Ok(vec![None]));

    client.apply_topics(&plan).unwrap();
    client.apply_topics(&plan).unwrap();
    let again = client.plan_topics(&wanted).unwrap();
    assert_eq!((again.to_string(), again.is_done()), (table.replace("create", "exists"), true));
    let infos = client.describe(&["plan.new", "plan.old"]).unwrap().into_iter().flatten();
    assert_eq!(infos.map(|info| (info.partitions, info.compacted)).collect::<Vec<_>>(), [(3, false), (2, true)]);
    let settings = described(broker, "plan.new");
    for setting in ["remote.storage.enable=true", "local.retention.ms=604800000", "retention.ms=7776000000"] {
        assert!(settings.contains(setting), "{settings}");
    }
}

#[test]
fn without_tiered_storage_only_the_local_days_are_kept() {
    let Some(broker) = exclusive_broker() else { return };
    let client = client(&broker);
    let plan = client.plan_topics(&[spec("untiered", 1, TIERED)]).unwrap();
    let table = "\
topic     partitions  replicas  retention  state
untiered           1   default  7 days *   create

The broker has no tiered storage.
Topics marked * were meant to be tiered, and keep only their local days instead.";
    assert_eq!(plan.to_string(), table);

    client.apply_topics(&plan).unwrap();
    let settings = described(&broker, "untiered");
    assert!(settings.contains("retention.ms=604800000") && !settings.contains("remote"), "{settings}");
}

#[test]
fn impossible_topics_are_refused() {
    let Some(broker) = Broker::shared() else { return };
    let client = client(broker);
    for wanted in [
        vec![spec("no spaces", 1, TIERED)],
        vec![spec("refused", 0, TIERED)],
        vec![spec("refused", 1, Retention::Days(0))],
        vec![spec("refused", 1, Retention::Tiered { local_days: 2, total_days: 1 })],
        vec![spec("refused", 1, TIERED), spec("refused", 2, TIERED)],
    ] {
        assert!(matches!(client.plan_topics(&wanted), Err(KafkaError::InvalidTopic { .. })), "{wanted:?}");
    }
    let plan = client.plan_topics(&[TopicSpec { replication: Some(3), ..spec("refused", 1, TIERED) }]).unwrap();
    let message = client.apply_topics(&plan).unwrap_err().to_string();
    assert!(message.contains("no more replicas than there are brokers"), "{message}");
}

#[test]
fn the_compaction_lag_is_told() {
    let Some(broker) = Broker::shared() else { return };
    broker.create_topic("lagging", 1, &[("cleanup.policy", "compact"), ("min.compaction.lag.ms", "90000")]);
    assert_eq!(client(broker).describe(&["lagging"]).unwrap()[0].as_ref().unwrap().min_compaction_lag_ms, 90_000);
}
