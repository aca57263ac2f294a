//! What an entity's expired attempts leave to its later ones. It is the only row that attempts store.

use crate::event::Position;
use crate::runtime::store::{StateError, decode, encode};

#[derive(Clone, Default, PartialEq)]
pub(super) struct Claims {
    /// The last event of the last match that became final under `overlap = "skip"`. Later ones must start after it.
    pub last: Option<Position>,
    /// Under `"disjoint"`, the events of final matches whose first event has gone. A restart finds the others again.
    pub events: Vec<Position>,
}

impl Claims {
    pub fn encode(&self) -> Result<Vec<u8>, StateError> {
        encode(&(self.last.unwrap_or(Position::LEAST), &self.events))
    }

    pub fn decode(row: &[u8]) -> Result<Self, StateError> {
        let (last, rest) = postcard::take_from_bytes::<Position>(row)?;
        // A row of format 1 ends here.
        let events = if rest.is_empty() { Vec::new() } else { decode(rest)? };
        Ok(Self { last: (last != Position::LEAST).then_some(last), events })
    }
}
