//! The retry log of a run that writes to Kafka: a topic of one partition, which `corrflow dlq replay` creates.

use std::thread::JoinHandle;

use corrflow_connectors::kafka::{Client, KafkaError, Progress, TopicReader};

use super::source::data_loss;
use crate::base::error::Result;
use crate::base::log::warn;
use crate::base::threads::spawn;
use crate::io::sources::ReadProgress;
use crate::io::sources::retries::{Fetched, RetryReader};

pub(super) struct RetryTopic {
    client: Client,
    name: String,
    reader: Option<TopicReader>,
    /// The broker is asked on another thread, as an outage must not hold up the worker.
    question: Option<JoinHandle<u64>>,
}

impl RetryTopic {
    pub fn new(client: &Client, name: &str) -> Self {
        Self { client: client.clone(), name: name.to_owned(), reader: None, question: None }
    }
}

impl RetryReader for RetryTopic {
    fn end(&mut self, wait: bool) -> u64 {
        if wait {
            return match self.client.bounds(&self.name, 0) {
                Ok((_, end)) => end,
                Err(KafkaError::NoSuchTopic { .. }) => 0,
                Err(error) => {
                    warn(format_args!("{error}; until that is mended, what `corrflow dlq replay` feeds is not read"));
                    0
                }
            };
        }
        let end = self.question.take_if(|it| it.is_finished()).and_then(|it| it.join().ok()).unwrap_or(0);
        if end == 0 && self.question.is_none() {
            let (client, name) = (self.client.clone(), self.name.clone());
            self.question = spawn("retries", move || client.bounds(&name, 0).map_or(0, |it| it.1)).ok();
        }
        end
    }

    fn seek(&mut self, position: u64) -> Result<()> {
        let reader = self.reader.take().map_or_else(|| TopicReader::open(&self.client, &self.name), Ok)?;
        Ok(self.reader.insert(reader).add(0, position)?)
    }

    fn fetch(&mut self, max_bytes: usize) -> Result<Fetched> {
        match self.reader.as_mut().map_or(Ok(None), |reader| reader.poll(0, max_bytes)) {
            Ok(messages) => {
                let messages = messages.iter().flat_map(|messages| messages.iter());
                Ok(Fetched::Records(
                    messages.map(|it| (it.offset + 1, it.value.unwrap_or_default().to_vec())).collect(),
                ))
            }
            Err(error) => Ok(Fetched::Lost(data_loss(error, "")?)),
        }
    }

    fn progress(&mut self) -> ReadProgress {
        self.reader.as_mut().map_or_else(ReadProgress::default, |reader| {
            let Progress { caught_up_at, behind, .. } = reader.progress(0);
            ReadProgress { caught_up_at, behind, position: reader.position(0), ..ReadProgress::default() }
        })
    }
}
