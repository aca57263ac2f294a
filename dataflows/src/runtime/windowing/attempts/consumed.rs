//! The events that an entity's final matches have consumed, which later matches must not use. It is the only row that
//! attempts store.

use crate::event::{Position, Time};
use crate::runtime::state::{StateError, decode, encode};

#[derive(Clone, Default, PartialEq)]
pub(super) struct Consumed {
    /// The last event of the last match that became final under `overlap = "skip"`. Later ones must start after it.
    pub last: Option<Position>,
    /// Under `"disjoint"`, the events of final matches whose first event has expired. A restart finds the others again.
    pub events: Vec<Position>,
    /// The latest time at which an expired attempt reached its limit.
    pub capped_at: Option<Time>,
}

impl Consumed {
    pub fn encode(&self) -> Result<Vec<u8>, StateError> {
        encode(&(self.last.unwrap_or(Position::LEAST), &self.events, self.capped_at))
    }

    pub fn decode(row: &[u8]) -> Result<Self, StateError> {
        let (last, rest) = postcard::take_from_bytes::<Position>(row)?;
        // A row of format 1 ends here.
        let (events, capped_at) = if rest.is_empty() { Default::default() } else { decode(rest)? };
        Ok(Self { last: (last != Position::LEAST).then_some(last), events, capped_at })
    }
}
