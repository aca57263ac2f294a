//! Kafka, as far as exactly-once processing needs it.
//!
//! A [`Client`] holds the settings and answers questions about topics. A [`TopicReader`] reads committed records from
//! offsets that its caller keeps, so no consumer group ever moves them. A [`TransactionalProducer`] writes in
//! transactions and stops for good at its first failure: the way on is to restart and recover.

mod admin;
mod callbacks;
mod client;
mod describe;
mod error;
mod log;
mod messages;
mod metadata;
mod owners;
mod plan;
mod probe;
mod producer;
mod progress;
mod reader;
mod settings;

pub use admin::TopicInfo;
pub use client::Client;
pub use error::KafkaError;
pub use messages::{Message, Messages};
pub use owners::TopicOwners;
pub use plan::{Retention, TopicPlan, TopicSpec};
pub use producer::TransactionalProducer;
pub use progress::Progress;
pub use reader::TopicReader;
pub use settings::Setting;
