//! Opens the records of a canonical topic, for the deployment that correlates them.

use corrflow_dataflows::Key;

use crate::record::{CANONICAL_FORMAT, Canonical};

/// Returns the record and, for an event, its own fields as a JSON object. An error is the message for `dlq.ingest`.
pub(super) fn open(value: &[u8]) -> Result<(Canonical<Key>, &[u8]), String> {
    let foreign = |cause| format!("not a canonical record ({cause}); only corrflow may write to this topic");
    let (record, data) = Canonical::read(value).map_err(foreign)?;
    match record.format() {
        ..=CANONICAL_FORMAT => Ok((record, data)),
        newer => Err(format!("the record has canonical format {newer}; read it with the newer corrflow that wrote it")),
    }
}

/// The Kafka key and the fields that an event had where it was first read.
pub(super) fn original(value: &[u8]) -> Option<(Option<Vec<u8>>, &[u8])> {
    let (Canonical::Event(event), data) = Canonical::read(value).ok()? else { return None };
    Some((event.raw_key(), data))
}
