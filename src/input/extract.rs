//! Reads from each record what the plan needs of it. Role conditions run here and leave only a bit mask.

use std::ops::Range;
use std::sync::Arc;

use corrflow_connectors::{Chunk, Malformed, MessageDecoder, Row};
use corrflow_dataflows::condition::Fields;
use corrflow_dataflows::runtime::{push_text, shard_of};
use corrflow_dataflows::{Roles, Time};

use super::block::{Block, Decoded, Match, Messages, Raw, Reason, Record, Relayed, UNKNOWN};
use super::canonical::{self, Envelope, EventHead};
use crate::plan::{ColumnValue, Plan, Scope, Source};

/// Decodes the records of one source.
#[derive(Clone)]
pub(crate) struct Extractor {
    plan: Arc<Plan>,
    source: usize,
    /// Each scope that reads the source, and the source's place among its inputs.
    readers: Vec<(usize, usize)>,
    /// Whether the `arrival` key counts, as it does in a replay.
    recorded_clock: bool,
}

impl Extractor {
    pub fn new(plan: &Arc<Plan>, source: usize, recorded_clock: bool) -> Self {
        Self { plan: Arc::clone(plan), source, readers: plan.readers(source).collect(), recorded_clock }
    }

    pub fn chunk(&self, chunk: Chunk) -> Block {
        const TYPICAL_RECORD_BYTES: usize = 128;
        let expected = chunk.len() / TYPICAL_RECORD_BYTES;
        let (mut builder, mut spans) = (self.builder(expected), Vec::with_capacity(expected));
        chunk.decode(|span, row| {
            spans.push(span);
            let record = builder.record(row);
            builder.push(record);
        });
        Block { raw: Raw::File(chunk, spans), decoded: builder.decoded }
    }

    pub fn messages(&self, messages: Box<dyn Messages>) -> Block {
        let mut builder = self.builder(messages.len());
        let mut layout = builder.source.layout.clone();
        if builder.source.is_relayed() {
            layout.max_record_bytes = usize::MAX;
        }
        let mut decoder = MessageDecoder::new(&layout);
        for message in (0..messages.len()).map(|index| messages.get(index)) {
            let place = |record| Record { offset: message.offset, arrival: message.arrival, ..record };
            let record = match message.value {
                value if builder.source.is_relayed() => builder.relayed(value.unwrap_or_default(), &mut decoder, place),
                Some(value) => place(decoder.decode(value, |row| builder.record(row))),
                None => place(builder.flawed(Reason::Malformed, UNKNOWN, "the record has no value".to_owned())),
            };
            builder.push(record);
        }
        Block { raw: Raw::Topic(messages), decoded: builder.decoded }
    }

    fn builder(&self, records: usize) -> Builder<'_> {
        let source = &self.plan.sources[self.source];
        let is_arrival = |slot: &usize| source.arrival.as_ref().is_some_and(|slots| slots.contains(slot));
        let decoded = Decoded {
            records: Vec::with_capacity(records),
            matches: Vec::with_capacity(records),
            bytes: Vec::with_capacity(records * 32),
            unseen: (0..source.layout.fields.len()).filter(|slot| self.recorded_clock || !is_arrival(slot)).collect(),
            ..Decoded::default()
        };
        let inputs = self.readers.iter().map(|&(scope, input)| (scope, input, &self.plan.scopes[scope]));
        let (joined, cells, json) = Default::default();
        Builder { source, inputs: inputs.collect(), recorded_clock: self.recorded_clock, decoded, joined, cells, json }
    }
}

struct Builder<'a> {
    source: &'a Source,
    /// Each scope that reads the source: its number, the source's place among its inputs, and the scope.
    inputs: Vec<(usize, usize, &'a Scope)>,
    recorded_clock: bool,
    decoded: Decoded,
    joined: String,
    cells: Vec<u8>,
    json: Vec<u8>,
}

impl Builder<'_> {
    #[inline]
    fn push(&mut self, record: Record) {
        self.decoded.records.push(record);
        self.decoded.entities.resize(self.decoded.records.len() * self.source.published().len(), 0..0);
    }

    #[inline]
    fn record(&mut self, row: Result<&Row<'_>, Malformed>) -> Record {
        match row {
            Ok(row) => self.read(row),
            Err(malformed) => self.flawed(Reason::Malformed, UNKNOWN, malformed.to_string()),
        }
    }

    /// A record of a canonical topic. `place` puts a record that has no origin of its own where it was read.
    fn relayed(&mut self, value: &[u8], decoder: &mut MessageDecoder, place: impl Fn(Record) -> Record) -> Record {
        let read = canonical::open(value).and_then(|envelope| match envelope {
            Envelope::Watermark { time, idle } => {
                let record = Record { time, flaw: None, ..Record::flawed(Reason::Malformed, UNKNOWN) };
                Ok((place(record), Relayed::Watermark { idle }))
            }
            Envelope::Event(head, data) => {
                decoder.decode(data, |row| row.map(|row| self.relayed_event(&head, row)).map_err(|it| it.to_string()))
            }
        });
        let unreadable = |complaint| (place(self.flawed(Reason::Malformed, UNKNOWN, complaint)), Relayed::Unreadable);
        let (record, relayed) = read.unwrap_or_else(unreadable);
        self.decoded.relayed.push(relayed);
        record
    }

    fn relayed_event(&mut self, head: &EventHead, row: &Row<'_>) -> (Record, Relayed) {
        self.decoded.unseen.retain(|slot| !row.has(*slot));
        let entity = head.entity.as_deref().filter(|entity| !entity.is_empty());
        let text = head.id.as_deref().unwrap_or_default().as_bytes();
        let dedup_key = append(&mut self.decoded.bytes, |bytes| {
            bytes.extend_from_slice(&shard_of(entity.unwrap_or_default().as_bytes()).to_le_bytes());
            push_text(bytes, head.class.as_bytes());
            bytes.extend_from_slice(text);
        });
        let id = dedup_key.end - text.len() as u32..dedup_key.end;
        let first_match = self.decoded.matches.len() as u32;
        for index in 0..self.inputs.len() {
            match self.inputs[index] {
                (.., scope) if scope.class == head.class => self.offer(row, index, &id, Some(entity)),
                (scope, ..) => {
                    let other =
                        Match { scope: scope as u32, roles: Roles::default(), source: 0, shard: None, body: 0..0 };
                    self.decoded.matches.push(other);
                }
            }
        }
        let matches = first_match..self.decoded.matches.len() as u32;
        let record = Record { time: head.time, arrival: head.arrival, offset: head.offset, flaw: None, id, matches };
        (record, Relayed::Event { partition: head.partition, dedup_key })
    }

    #[inline]
    fn read(&mut self, row: &Row<'_>) -> Record {
        let source = self.source;
        if !self.decoded.unseen.is_empty() {
            self.decoded.unseen.retain(|slot| !row.has(*slot));
        }
        let time = self.time(row, &source.time);
        let arrival = match &source.arrival {
            _ if !self.recorded_clock => UNKNOWN,
            Some(slots) => self.time(row, slots),
            None => time,
        };
        if time == UNKNOWN {
            let complaint = self.bad_time(row);
            return self.flawed(Reason::BadTime, arrival, complaint);
        }
        let mut id = 0..0;
        if let Some(slots) = &source.event_id {
            let Some(text) = key(row, slots, &mut self.joined) else {
                let complaint = format!("{} is null or missing; check `event_id`", source.describe(slots));
                return Record { time, ..self.flawed(Reason::MissingId, arrival, complaint) };
            };
            id = append(&mut self.decoded.bytes, |bytes| bytes.extend_from_slice(text.as_bytes()));
        }
        let first_match = self.decoded.matches.len() as u32;
        for index in 0..self.inputs.len() {
            self.offer(row, index, &id, None);
        }
        for (_, slots) in source.published() {
            let entity = key(row, slots, &mut self.joined).unwrap_or_default();
            self.decoded.entities.push(append(&mut self.decoded.bytes, |bytes| bytes.extend(entity.as_bytes())));
        }
        Record { time, arrival, offset: 0, flaw: None, id, matches: first_match..self.decoded.matches.len() as u32 }
    }

    /// Notes the roles that the record plays in one scope, and what that scope keeps of it.
    /// `resolved` is its entity, where another deployment has read that already.
    #[inline]
    fn offer(&mut self, row: &Row<'_>, index: usize, id: &Range<u32>, resolved: Option<Option<&str>>) {
        let (scope, source, Scope { inputs, .. }) = self.inputs[index];
        let input = &inputs[source];
        let played = input.conditions.iter().filter(|(_, test)| test.as_ref().is_none_or(|it| it.holds(&Slots(row))));
        let roles: Roles = played.map(|(role, _)| *role).collect();
        if roles.is_empty() {
            return;
        }
        self.cells.clear();
        push_text(&mut self.cells, &self.decoded.bytes[id.start as usize..id.end as usize]);
        for column in &input.columns {
            let value = match column.as_ref().filter(|column| column.roles.meets(roles)).map(|column| &column.value) {
                None => &[],
                Some(ColumnValue::Text(slots)) => key(row, slots, &mut self.joined).unwrap_or_default().as_bytes(),
                Some(ColumnValue::Json(slot)) => {
                    self.json.clear();
                    row.write_json(*slot, &mut self.json);
                    &self.json[..]
                }
            };
            push_text(&mut self.cells, value);
        }
        let entity = resolved.unwrap_or_else(|| key(row, &input.entity, &mut self.joined)).map(str::as_bytes);
        let body = append(&mut self.decoded.bytes, |bytes| {
            push_text(bytes, entity.unwrap_or_default());
            push_text(bytes, &self.cells);
        });
        let shard = entity.map(shard_of);
        self.decoded.matches.push(Match { scope: scope as u32, roles, source: source as u8, shard, body });
    }

    #[inline]
    fn time(&mut self, row: &Row<'_>, slots: &[usize]) -> Time {
        time_text(row, slots, &mut self.joined).and_then(|text| self.source.time_parser.parse(text)).unwrap_or(UNKNOWN)
    }

    #[cold]
    fn bad_time(&mut self, row: &Row<'_>) -> String {
        const SHOWN: usize = 60;
        let name = self.source.describe(&self.source.time);
        match time_text(row, &self.source.time, &mut self.joined) {
            None => format!("{name} is null or missing; check `time`"),
            Some(text) => {
                let shown: String = text.chars().take(SHOWN).collect();
                format!("{name} is {shown:?}, which is not a usable time; {}", self.source.time_parser.advice(text))
            }
        }
    }

    #[cold]
    fn flawed(&mut self, flaw: Reason, arrival: Time, complaint: String) -> Record {
        self.decoded.complaints.push((self.decoded.records.len(), complaint));
        Record::flawed(flaw, arrival)
    }
}

struct Slots<'a>(&'a Row<'a>);

impl Fields for Slots<'_> {
    #[inline(always)]
    fn text(&self, slot: usize) -> Option<&str> {
        self.0.text(slot)
    }
}

#[inline]
fn append(bytes: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) -> Range<u32> {
    let start = bytes.len() as u32;
    write(bytes);
    start..bytes.len() as u32
}

/// One field's text, or several joined with `|`, with `\` and `|` in them escaped.
#[inline(always)]
fn key<'a>(row: &'a Row<'_>, slots: &[usize], joined: &'a mut String) -> Option<&'a str> {
    if let [slot] = slots { row.text(*slot) } else { join(row, slots, '|', &['\\', '|'], joined) }
}

#[inline(always)]
fn time_text<'a>(row: &'a Row<'_>, slots: &[usize], joined: &'a mut String) -> Option<&'a str> {
    if let [slot] = slots { row.text(*slot) } else { join(row, slots, ' ', &[], joined) }
}

fn join<'a>(
    row: &Row<'_>,
    slots: &[usize],
    separator: char,
    escaped: &[char],
    joined: &'a mut String,
) -> Option<&'a str> {
    joined.clear();
    for slot in slots {
        let mut rest = row.text(*slot)?;
        while let Some(at) = rest.find(escaped) {
            joined.extend([&rest[..at], "\\", &rest[at..=at]]);
            rest = &rest[at + 1..];
        }
        joined.push_str(rest);
        joined.push(separator);
    }
    joined.strip_suffix(separator)
}
