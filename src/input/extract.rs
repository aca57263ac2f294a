//! Reads from each record what the plan needs of it. Role conditions run here and leave only a bit mask.

use std::ops::Range;
use std::sync::Arc;

use corrflow_connectors::{Chunk, Malformed, Row};
use corrflow_dataflows::condition::Fields;
use corrflow_dataflows::runtime::{push_text, shard_of};
use corrflow_dataflows::{Roles, Time};

use super::block::{Block, Decoded, Match, Raw, Reason, Record, UNKNOWN};
use crate::plan::{ColumnValue, Input, Plan, Source};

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
            builder.add(row);
        });
        Block { raw: Raw::File(chunk, spans), decoded: builder.decoded }
    }

    fn builder(&self, records: usize) -> Builder<'_> {
        let source = &self.plan.sources[self.source];
        let decoded = Decoded {
            records: Vec::with_capacity(records),
            matches: Vec::with_capacity(records),
            bytes: Vec::with_capacity(records * 32),
            complaints: Vec::new(),
            unseen: (0..source.layout.fields.len()).collect(),
        };
        let inputs = self.readers.iter().map(|&(scope, input)| (scope, input, &self.plan.scopes[scope].inputs[input]));
        let (joined, cells, json) = Default::default();
        Builder { source, inputs: inputs.collect(), recorded_clock: self.recorded_clock, decoded, joined, cells, json }
    }
}

struct Builder<'a> {
    source: &'a Source,
    inputs: Vec<(usize, usize, &'a Input)>,
    recorded_clock: bool,
    decoded: Decoded,
    joined: String,
    cells: Vec<u8>,
    json: Vec<u8>,
}

impl Builder<'_> {
    #[inline]
    fn add(&mut self, row: Result<&Row<'_>, Malformed>) {
        let record = match row {
            Ok(row) => self.read(row),
            Err(malformed) => self.flawed(Reason::Malformed, UNKNOWN, malformed.to_string()),
        };
        self.decoded.records.push(record);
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
            self.offer(row, index, &id);
        }
        Record { time, arrival, offset: 0, flaw: None, id, matches: first_match..self.decoded.matches.len() as u32 }
    }

    /// Notes the roles that the record plays in one scope, and what that scope keeps of it.
    #[inline]
    fn offer(&mut self, row: &Row<'_>, index: usize, id: &Range<u32>) {
        let (scope, source, input) = self.inputs[index];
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
        let entity = key(row, &input.entity, &mut self.joined).map(str::as_bytes);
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
            Some(text) => format!(
                "{name} is {:?}, which is not a time in the years 1000 to 9000; check `time_format`",
                text.chars().take(SHOWN).collect::<String>()
            ),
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
    #[inline]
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
#[inline]
fn key<'a>(row: &'a Row<'_>, slots: &[usize], joined: &'a mut String) -> Option<&'a str> {
    join(row, slots, '|', joined, |part, joined| {
        for character in part.chars() {
            joined.extend(matches!(character, '\\' | '|').then_some('\\'));
            joined.push(character);
        }
    })
}

#[inline]
fn time_text<'a>(row: &'a Row<'_>, slots: &[usize], joined: &'a mut String) -> Option<&'a str> {
    join(row, slots, ' ', joined, |part, joined| joined.push_str(part))
}

#[inline]
fn join<'a>(
    row: &'a Row<'_>,
    slots: &[usize],
    separator: char,
    joined: &'a mut String,
    push: impl Fn(&str, &mut String),
) -> Option<&'a str> {
    if let [slot] = slots {
        return row.text(*slot);
    }
    joined.clear();
    for slot in slots {
        push(row.text(*slot)?, joined);
        joined.push(separator);
    }
    joined.strip_suffix(separator)
}
