//! Turns a source's chunks, messages or correlations into blocks.

use std::sync::Arc;

use corrflow_connectors::{Change, Chunk, MessageDecoder};
use corrflow_dataflows::runtime::Version;
use corrflow_dataflows::{Offset, Time};

use super::batches::{self, Unbatched};
use super::block::{Block, Decoded, Effect, Messages, Raw, Record};
use super::builder::BlockBuilder;
use super::indexed::IndexedMatcher;
use super::matching::{Consumer, Incoming, Scratch, append};
use super::spellings::Spellings;
use crate::plan::{Plan, Source};
use crate::record::CorrelationRows;

/// Decodes the records of one source.
#[derive(Clone)]
pub(crate) struct Extractor {
    plan: Arc<Plan>,
    source: usize,
    /// The slots of the fields that some record should have.
    expected: Vec<usize>,
    /// Whether arrival times come from the records, as in a replay, and not from a clock.
    reads_arrival: bool,
    /// Whether its messages are retries, which are JSON whatever the source's records are.
    is_for_retries: bool,
    spellings: Spellings,
}

impl Extractor {
    pub fn new(plan: &Arc<Plan>, source: usize, reads_arrival: bool) -> Self {
        let Source { layout, arrival, .. } = &plan.sources[source];
        let is_arrival = |slot: &usize| arrival.as_ref().is_some_and(|slots| slots.contains(slot));
        let needed = (0..layout.fields.len()).filter(|slot| !layout.paths.contains_key(&layout.fields[*slot]));
        let expected = needed.filter(|slot| reads_arrival || !is_arrival(slot)).collect();
        let (plan, spellings) = (Arc::clone(plan), Spellings::default());
        Self { plan, source, expected, reads_arrival, is_for_retries: false, spellings }
    }

    /// An extractor for retries. It uses no pools, because a retry may be meant for just one scope.
    pub fn for_retries(plan: &Arc<Plan>, source: usize) -> Self {
        Self { is_for_retries: true, ..Self::new(plan, source, false) }
    }

    /// Compares the keys that it decodes with those of the run's other extractors.
    pub fn sharing(self, spellings: &Spellings) -> Self {
        Self { spellings: spellings.clone(), ..self }
    }

    pub fn chunk(&self, chunk: Chunk) -> Block {
        const TYPICAL_RECORD_BYTES: usize = 128;
        let expected = chunk.len() / TYPICAL_RECORD_BYTES;
        let (mut builder, mut spans) = (self.builder(expected), Vec::with_capacity(expected));
        chunk.decode(|span, row| {
            spans.push(span);
            let record = builder.record(row, None);
            builder.push(record);
        });
        self.block(Raw::File(chunk, spans), builder)
    }

    pub fn messages(&self, mut messages: Box<dyn Messages>) -> Block {
        let source = &self.plan.sources[self.source];
        let has_objects = self.is_for_retries || source.is_relayed();
        let mut layout = if has_objects { source.layout.of_objects() } else { source.layout.clone() };
        if source.is_relayed() {
            layout.max_record_bytes = usize::MAX;
        }
        let mut decoder = MessageDecoder::new(&layout);
        let mut is_unbatched = false;
        loop {
            if (is_unbatched || layout.records.is_none() || source.is_relayed())
                && let Some(mut builder) = self.read(&*messages, &mut decoder, is_unbatched)
            {
                builder.decoded.message_layout = (!layout.is_plain_json()).then(|| layout.into());
                return self.block(Raw::Topic(messages), builder);
            }
            (messages, is_unbatched) = (Box::new(Unbatched::new(messages, &decoder)), true);
        }
    }

    /// Returns `None` on meeting a message that is a batch, so that the caller can split the messages and try again.
    /// Only those that fail as single records are tested for that, so the others cost nothing.
    fn read(
        &self,
        messages: &dyn Messages,
        decoder: &mut MessageDecoder,
        is_unbatched: bool,
    ) -> Option<BlockBuilder<'_>> {
        let mut builder = self.builder(messages.len());
        for message in (0..messages.len()).map(|index| messages.get(index)) {
            let offset = Offset { offset: message.offset, item: message.item }.packed();
            let place = |record| Record { offset, arrival: message.arrival, ..record };
            let record = match message.value {
                value if builder.source.is_relayed() => builder.relayed(value.unwrap_or_default(), decoder, place),
                Some(value) => place(decoder.decode(value, |row| match row {
                    Ok(row) if row.change() == Some(Change::Tombstone) => builder.tombstone(&message),
                    row => builder.record(row, message.key),
                })),
                None => place(builder.tombstone(&message)),
            };
            if record.invalid.is_some() && !builder.source.is_relayed() && batches::split(decoder, &message).is_some() {
                is_unbatched.then_some(())?;
                let error = format!("the record is a batch of over {} events; send smaller ones", Offset::MAX_ITEMS);
                builder.decoded.errors.last_mut().into_iter().for_each(|(_, own)| own.clone_from(&error));
            }
            builder.push(record);
        }
        Some(builder)
    }

    fn block(&self, raw: Raw, builder: BlockBuilder<'_>) -> Block {
        self.spellings.sample(&self.plan, self.source, &builder.decoded);
        Block { raw, decoded: builder.decoded }
    }

    /// Makes events of versions of correlations, each with its id and the clock at which it was emitted.
    pub fn correlations<'a>(
        &self,
        rows: &mut CorrelationRows,
        versions: impl ExactSizeIterator<Item = (&'a str, &'a Version, Time)>,
    ) -> Decoded {
        let mut builder = self.builder(versions.len());
        for (id, version, clock) in versions {
            let row = &rows.row(&self.plan, id, version, clock);
            let id = append(&mut builder.decoded.bytes, |bytes| bytes.extend_from_slice(id.as_bytes()));
            let first = builder.decoded.matches.len() as u32;
            builder.match_inputs(Incoming { row, id: &id, entity: None, message_key: None }, Effect::Set, None);
            builder.push(Record { id, matches: first..builder.decoded.matches.len() as u32, ..Record::BLANK });
        }
        builder.decoded
    }

    fn builder(&self, records: usize) -> BlockBuilder<'_> {
        let (plan, source) = (&*self.plan, &self.plan.sources[self.source]);
        let decoded = Decoded {
            records: Vec::with_capacity(records),
            matches: Vec::with_capacity(records),
            bytes: Vec::with_capacity(records * 32),
            unseen: self.expected.clone(),
            ..Decoded::default()
        };
        let all = plan.consumers(self.source, !self.is_for_retries);
        let indexed = IndexedMatcher::new(plan, all);
        let unindexed = if indexed.is_none() { &all.inputs[..] } else { &[] };
        let (consumers, reads_arrival) =
            (unindexed.iter().map(|it| Consumer::new(plan, *it)).collect(), self.reads_arrival);
        BlockBuilder { plan, source, consumers, indexed, reads_arrival, decoded, scratch: Scratch::default() }
    }
}
