//! An input record as it was read, with all that a `dlq` output would say of it. It can be sent to another worker.

use std::borrow::Cow;

use corrflow_dataflows::runtime::PartitionId;
use corrflow_dataflows::{Position, Tick, Tie, Time};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Original<'a> {
    pub tick: Tick,
    /// The partition from which this run read it.
    pub log: PartitionId,
    /// The source that a `dlq` record names. That of `log`, unless a use of a table has read it for another use.
    pub source: u32,
    /// The position in `log` after it. The tick, `log` and this give the order of the input.
    pub after: u64,
    /// The partition in which it was first read. For a canonical event, that was in another deployment.
    pub partition: u32,
    pub offset: u64,
    pub time: Time,
    pub tie: Tie,
    pub arrival: Time,
    pub id: Option<Cow<'a, str>>,
    pub key: Option<Cow<'a, [u8]>>,
    pub text: Cow<'a, [u8]>,
}

impl Original<'_> {
    pub fn into_owned(self) -> Original<'static> {
        let Self { tick, log, source, after, partition, offset, time, tie, arrival, id, key, text } = self;
        let (id, key) = (id.map(|id| id.into_owned().into()), key.map(|key| key.into_owned().into()));
        Original {
            tick,
            log,
            source,
            after,
            partition,
            offset,
            time,
            tie,
            arrival,
            id,
            key,
            text: text.into_owned().into(),
        }
    }

    /// Its place among the events of a scope in which its source has this number.
    pub fn position(&self, source: u8) -> Position {
        Position { time: self.time, source, tie: self.tie, partition: self.partition, offset: self.offset }
    }
}
