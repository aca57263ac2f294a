//! Decodes the records that `corrflow dlq replay` has fed in again. Each keeps the partition and offset that it had.

use corrflow_dataflows::Offset;

use super::block::{Block, Effect, Message, Messages, Target, UNKNOWN};
use super::extract::Extractor;
use crate::plan::Plan;
use crate::record::Retry;

/// Decodes retries of the extractor's source, each with the position after it in the log.
pub(crate) fn decode_retries(plan: &Plan, extractor: &Extractor, retries: Vec<(u64, Retry)>) -> Block {
    let origins: Vec<_> =
        retries.iter().map(|(after, it)| (*after, it.partition, it.offset, it.scope.clone())).collect();
    let mut block = extractor.messages(Box::new(Batch(retries)));
    let decoded = &mut block.decoded;
    for record in &mut decoded.records {
        let Offset { offset: in_log, item } = Offset::of(record.offset);
        let index = origins.partition_point(|(after, ..)| after.saturating_sub(1) < in_log);
        let Some((_, partition, offset, scope)) = origins.get(index) else { continue };
        decoded.origins.push(*partition);
        record.offset = Offset { offset: *offset, item }.packed();
        if let Some(scope) = scope {
            record.effect = Effect::Again;
            let matches = &mut decoded.matches[record.matches.start as usize..record.matches.end as usize];
            let others = matches.iter_mut().filter(|found| plan.scopes[found.scope as usize].name != *scope);
            others.for_each(|found| found.target = Target::OtherScope);
        }
    }
    block
}

struct Batch(Vec<(u64, Retry)>);

impl Messages for Batch {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn bytes(&self) -> usize {
        self.0.iter().map(|(_, retry)| retry.text.len()).sum()
    }

    fn get(&self, index: usize) -> Message<'_> {
        let (after, Retry { key, text, is_batch, .. }) = &self.0[index];
        let (offset, key, value) = (after.saturating_sub(1), key.as_deref(), Some(text.as_bytes()));
        Message { offset, item: None, may_be_batch: *is_batch, key, value, arrival: UNKNOWN, written: UNKNOWN }
    }
}
