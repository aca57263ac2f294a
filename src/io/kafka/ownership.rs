//! Keeps a pipeline out of the topics that another one writes. Ids do not depend on the pipeline, so a consumer that
//! keeps the last version of each id would take one pipeline's results for the other's.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use corrflow_connectors::kafka::{Client, TopicOwners};
use serde::Deserialize;

use crate::base::error::{Error, Result};
use crate::base::log::warn;
use crate::base::threads::spawn;
use crate::plan::Plan;
use crate::record::Stream;

/// Far below the week for which a broker keeps the name by default.
const RENEW_EVERY: Duration = Duration::from_secs(3600);
/// How many of each partition's last records are looked at, in a topic that has no owner.
const LAST_RECORDS: u64 = 100;

/// The pipeline's topics stay its own while this lives, and for a while after.
pub(super) struct Ownership {
    _stop: Option<Sender<()>>,
}

impl Ownership {
    pub fn take(client: &Client, plan: &Plan, outputs: &[(Stream, String)]) -> Result<Self> {
        let shared = plan.kafka.as_ref().map_or(&[][..], |kafka| &kafka.shared_topics);
        let own = outputs.iter().filter(|(stream, topic)| !is_common(*stream) && !shared.contains(topic));
        let mut topics: Vec<_> = own.map(|(_, topic)| topic.clone()).collect();
        topics.sort();
        topics.dedup();
        if topics.is_empty() {
            return Ok(Self { _stop: None });
        }
        let owners = TopicOwners::open(client)?;
        let known = owners.of(&topics).inspect_err(unprotected).ok();
        for (index, topic) in topics.iter().enumerate() {
            match known.as_ref().and_then(|known| known[index].clone()) {
                None => require_own(plan, topic, other_writer(client, plan, topic)?)?,
                owner => require_own(plan, topic, owner)?,
            }
        }
        if known.is_none() || owners.set(&topics, &plan.name).inspect_err(unprotected).is_err() {
            return Ok(Self { _stop: None });
        }
        // Another may have started at the same moment.
        for (topic, owner) in topics.iter().zip(owners.of(&topics).unwrap_or_default()) {
            require_own(plan, topic, owner)?;
        }
        drop(owners);
        let ((stop, stopped), client, name) = (channel(), client.clone(), plan.name.clone());
        let renew = move || {
            while stopped.recv_timeout(RENEW_EVERY) == Err(RecvTimeoutError::Timeout) {
                TopicOwners::open(&client).and_then(|owners| owners.set(&topics, &name)).unwrap_or_else(warn);
            }
        };
        spawn("owner", renew)?;
        Ok(Self { _stop: Some(stop) })
    }
}

/// These have no ids, and are meant for all pipelines.
fn is_common(stream: Stream) -> bool {
    matches!(stream, Stream::Ingest | Stream::Resolution | Stream::Late | Stream::Shed | Stream::Audit)
}

fn unprotected(error: &impl std::fmt::Display) {
    warn(format_args!("{error}; without that, another pipeline in these topics is noticed only once it has written"));
}

fn require_own(plan: &Plan, topic: &str, writer: Option<String>) -> Result<()> {
    let Some(other) = writer.filter(|name| *name != plan.name) else { return Ok(()) };
    Err(Error::Usage(format!(
        "topic {topic:?} belongs to pipeline {other:?}; give the scope a `topic` or the pipeline a `domain` of its own, \
         or write there too with shared_topics = [{topic:?}] under [kafka]"
    )))
}

/// Records of release 0.1 name no pipeline, and count for no one.
fn other_writer(client: &Client, plan: &Plan, topic: &str) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct Named {
        pipeline: String,
    }
    let names = client.tail(topic, LAST_RECORDS)?.into_iter().filter_map(|it| serde_json::from_slice(&it).ok());
    Ok(names.map(|Named { pipeline }| pipeline).find(|name| *name != plan.name))
}
