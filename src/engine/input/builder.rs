//! Turns rows into a block's records: reads each row's times and id, checks them, and matches it against the scopes.
//!
//! This runs for every record, so the usual path is inlined and the rare ones are kept out of line.

use corrflow_connectors::{Change, Malformed, MessageDecoder, Parsed, Row};
use corrflow_dataflows::runtime::{push_list, push_text, shard_of};
use corrflow_dataflows::{Key, Offset, Roles, Tie, Time};

use super::block::{Decoded, Effect, Match, Message, Record, Relayed, Target, UNKNOWN, UnresolvedTime};
use super::changes::{self, TableChange};
use super::indexed::IndexedMatcher;
use super::keys::{self, key, time_text};
use super::matching::{self, Consumer, Incoming, Scratch, append, match_input};
use crate::plan::{Content, Plan, Source, Subject};
use crate::record::{CANONICAL_FORMAT, Canonical, CanonicalEvent, EARLIEST, Feedback, Instant, QuarantineReason};

const UNLINKING: &str = "the record removes an alias, but a link between identifiers cannot be taken back";
const KEY_WITHHELD: &str = "the update has Debezium's placeholder for the table's `key`, so the row stays as it was; \
                            give the database's table REPLICA IDENTITY FULL";

pub(super) struct BlockBuilder<'a> {
    pub plan: &'a Plan,
    pub source: &'a Source,
    /// The inputs to try one by one. There are none if the source has an index, which a table never has.
    pub consumers: Vec<Consumer<'a>>,
    pub indexed: Option<IndexedMatcher<'a>>,
    pub reads_arrival: bool,
    pub decoded: Decoded,
    pub scratch: Scratch,
}

/// The message for a record that has no value in the fields of a setting.
#[cold]
fn missing_value(source: &Source, row: &Row<'_>, slots: &[usize], setting: &str) -> String {
    let is_several = |slot: &usize| row.items(*slot).is_some_and(|mut items| items.nth(1).is_some());
    match slots.iter().any(is_several) {
        true => format!(
            "{} is a list, and `{setting}` takes one value; if the items are events, set `records`",
            source.describe(slots)
        ),
        false => format!("{} is null or missing; check `{setting}`", source.describe(slots)),
    }
}

/// Returns a canonical record and, for an event, its own fields as JSON. An error is the message for `dlq.ingest`.
fn open_canonical(value: &[u8]) -> Result<(Canonical<Key>, &[u8]), String> {
    let foreign = |cause| format!("not a canonical record ({cause}); only corrflow may write to this topic");
    let (record, data) = Canonical::read(value).map_err(foreign)?;
    match record.format() {
        ..=CANONICAL_FORMAT => Ok((record, data)),
        newer => Err(format!("the record has canonical format {newer}; read it with the newer corrflow that wrote it")),
    }
}

impl BlockBuilder<'_> {
    #[inline(always)]
    pub fn push(&mut self, record: Record) {
        self.decoded.records.push(record);
        if self.source.canonical.is_some() {
            self.decoded.entities.resize(self.decoded.records.len() * self.source.published().len(), [0..0, 0..0]);
        }
    }

    #[inline(always)]
    pub fn record(&mut self, row: Result<&Row<'_>, Malformed>, message_key: Option<&[u8]>) -> Record {
        match row {
            Ok(row) => self.read(row, message_key),
            Err(malformed) => self.malformed(malformed),
        }
    }

    /// A Kafka record without a value removes a table's row.
    pub fn tombstone(&mut self, message: &Message<'_>) -> Record {
        let is_change = self.source.layout.has_changes();
        match (&self.source.content, matching::text_key(message.key)) {
            (Content::Table, Some(key)) => {
                let first = self.decoded.matches.len() as u32;
                if is_change {
                    self.change_table(None, message.key);
                } else {
                    let body = matching::body(&mut self.decoded.bytes, key, &[]);
                    let removal =
                        |it: &Consumer<'_>| Match { body: body.clone(), ..it.without_role(Target::Everywhere) };
                    self.decoded.matches.extend(self.consumers.iter().map(removal));
                }
                let time = if self.source.time.is_empty() { EARLIEST } else { message.written.max(EARLIEST) };
                Record { time, effect: Effect::Set, matches: first..self.decoded.matches.len() as u32, ..Record::BLANK }
            }
            _ if is_change => Record::BLANK,
            (Content::Aliases(..), _) => self.malformed(UNLINKING),
            (Content::Table, None) => self.malformed("a tombstone needs the row's key as its Kafka key"),
            _ => self.malformed("the record has no value"),
        }
    }

    /// Reads a record of a canonical topic. An event brings its own offset and arrival; `place` gives them to all else.
    pub fn relayed(&mut self, value: &[u8], decoder: &mut MessageDecoder, place: impl Fn(Record) -> Record) -> Record {
        let read = open_canonical(value).and_then(|(record, data)| match record {
            Canonical::Watermark(record) => {
                let (time, idle, settled) = (record.relay().watermark, record.relay().idle, record.settled_relay());
                Ok((place(Record { time, ..Record::BLANK }), Relayed::Watermark { idle, settled }))
            }
            Canonical::Event(head) => {
                decoder.decode(data, |row| row.map(|row| self.relayed_event(&head, row)).map_err(|it| it.to_string()))
            }
        });
        let (record, relayed) = read.unwrap_or_else(|error| (place(self.malformed(error)), Relayed::Unreadable));
        self.decoded.relayed.push(relayed);
        record
    }

    fn relayed_event(&mut self, head: &CanonicalEvent<Key>, row: &Row<'_>) -> (Record, Relayed) {
        self.decoded.unseen.retain(|slot| !row.has(*slot));
        // The ingest stage has quarantined the records for which this fails.
        _ = self.source.tie_break.map(|slot| self.rank(row, slot));
        let entity = head.entity.as_deref().filter(|entity| !entity.is_empty());
        let text = head.id.as_deref().unwrap_or_default().as_bytes();
        let dedup_key = append(&mut self.decoded.bytes, |bytes| {
            bytes.extend_from_slice(&shard_of(entity.unwrap_or_default().as_bytes()).to_le_bytes());
            push_text(bytes, head.class.as_bytes());
            bytes.extend_from_slice(text);
        });
        let (id, effect) = (dedup_key.end - text.len() as u32..dedup_key.end, self.effect(row));
        let mut list = Vec::new();
        head.entities.iter().for_each(|entities| push_list(&mut list, entities));
        let entity = Some(&list[..]).filter(|list| !list.is_empty()).or(entity.map(str::as_bytes));
        let first = self.decoded.matches.len() as u32;
        let record = Incoming { row, id: &id, entity: Some(entity), message_key: None };
        self.match_inputs(record, effect, Some(&head.class));
        let CanonicalEvent { time: Instant(time), arrival: Instant(arrival), offset, item, partition, .. } = *head;
        let offset = Offset { offset, item }.packed();
        let matches = first..self.decoded.matches.len() as u32;
        (Record { time, arrival, offset, invalid: None, effect, id, matches }, Relayed::Event { partition, dedup_key })
    }

    #[inline]
    fn effect(&self, row: &Row<'_>) -> Effect {
        match row.change() {
            Some(change) if !change.has_row() => Effect::Nothing,
            Some(Change::Delete) if self.source.revises() => Effect::Delete,
            Some(Change::Snapshot) => Effect::Snapshot,
            _ => Effect::Set,
        }
    }

    #[inline(always)]
    fn read(&mut self, row: &Row<'_>, message_key: Option<&[u8]>) -> Record {
        let (source, effect) = (self.source, self.effect(row));
        if effect == Effect::Nothing {
            return self.without_row(row);
        }
        if !self.decoded.unseen.is_empty() {
            self.decoded.unseen.retain(|slot| !row.has(*slot));
        }
        let mut time = self.time(row, &source.time, false);
        let arrival = match &source.arrival {
            _ if !self.reads_arrival => UNKNOWN,
            Some(slots) => self.time(row, slots, true),
            None => time,
        };
        if time == UNKNOWN {
            // A delete may carry nothing but its primary key.
            if !source.time.is_empty() && effect != Effect::Delete {
                if source.is_lenient {
                    return self.untimed(row);
                }
                let error = self.bad_time(row);
                return self.invalid(QuarantineReason::BadTime, arrival, error);
            }
            time = EARLIEST;
        }
        if let Some(slot) = source.tie_break
            && let Err(error) = self.rank(row, slot)
        {
            return self.invalid(QuarantineReason::Malformed, arrival, error);
        }
        let mut id = 0..0;
        if let Some(slots) = &source.event_id {
            let Some(text) = key(row, slots, &mut self.scratch.joined) else {
                let setting = if matches!(source.content, Content::Events) { "event_id" } else { "primary_key" };
                let error = missing_value(source, row, slots, setting);
                return Record { time, ..self.invalid(QuarantineReason::MissingId, arrival, error) };
            };
            id = append(&mut self.decoded.bytes, |bytes| bytes.extend_from_slice(text));
        }
        let first = self.decoded.matches.len() as u32;
        if row.change().is_some() && matches!(source.content, Content::Table) {
            let change = TableChange { source, row: Some(row), message_key };
            if self.consumers.iter().any(|consumer| change.withholds_key(consumer)) {
                return Record { time, ..self.invalid(QuarantineReason::Malformed, arrival, KEY_WITHHELD.to_owned()) };
            }
            self.change_table(Some(row), message_key);
        } else {
            self.match_inputs(Incoming { row, id: &id, entity: None, message_key }, effect, None);
        }
        if self.consumers.is_empty()
            && let Err(error) = self.read_for_no_scope(row)
        {
            return self.invalid(QuarantineReason::Malformed, arrival, error);
        }
        if source.canonical.is_some() {
            self.note_entities(&row.for_entities());
        }
        let matches = first..self.decoded.matches.len() as u32;
        Record { time, arrival, offset: 0, invalid: None, effect, id, matches }
    }

    /// `class` is the entity class of a canonical record, which is meant only for the inputs of that class.
    #[inline(always)]
    pub fn match_inputs(&mut self, record: Incoming<'_>, effect: Effect, class: Option<&Key>) {
        if let Some(indexed) = &mut self.indexed {
            return indexed.match_inputs(record, (effect, class), &mut self.scratch, &mut self.decoded);
        }
        for consumer in &self.consumers {
            match effect {
                _ if class.is_some_and(|class| consumer.input.class != *class) => {}
                Effect::Delete if consumer.input.revises => {
                    self.decoded.matches.push(consumer.without_role(Target::Nowhere))
                }
                _ => match_input(record, *consumer, &self.plan.classes, &mut self.scratch, &mut self.decoded),
            }
        }
    }

    #[inline(never)]
    fn change_table(&mut self, row: Option<&Row<'_>>, message_key: Option<&[u8]>) {
        let change = TableChange { source: self.source, row, message_key };
        for consumer in &self.consumers {
            let plain = row.and_then(|row| {
                let record = Incoming { row, id: &(0..0), entity: None, message_key };
                match_input(record, *consumer, &self.plan.classes, &mut self.scratch, &mut self.decoded);
                self.decoded.matches.pop()
            });
            let update = change.update(*consumer, plain, &mut self.decoded);
            self.decoded.matches.push(update);
        }
    }

    /// A record without a time, in a source that [takes those](Source::is_lenient). It has no arrival either.
    #[cold]
    fn untimed(&mut self, row: &Row<'_>) -> Record {
        let (plan, first) = (self.plan, self.decoded.matches.len());
        self.match_inputs(Incoming { row, id: &(0..0), entity: None, message_key: None }, Effect::Set, None);
        let needs_time = |found: &mut Match| {
            plan.scopes.get(found.scope as usize).is_none_or(|it| it.operator.declaration().windows.have_late_events())
        };
        self.decoded.matches.extract_if(first.., needs_time).for_each(drop);
        self.decoded.unstamped.push(self.decoded.records.len());
        Record { effect: Effect::Set, matches: first as u32..self.decoded.matches.len() as u32, ..Record::BLANK }
    }

    /// A change that is about no row.
    #[inline(always)]
    fn without_row(&mut self, row: &Row<'_>) -> Record {
        if row.change() != Some(Change::Truncate) || matches!(self.source.content, Content::Events) {
            return Record::BLANK;
        }
        self.malformed("a truncate names no rows, so nothing was withdrawn; delete the rows instead")
    }

    /// Packs an alias, which every worker gets, or feedback, which goes to the owner of its insight.
    fn read_for_no_scope(&mut self, row: &Row<'_>) -> Result<(), String> {
        let (bytes, start) = (&mut self.decoded.bytes, self.decoded.matches.len());
        let from = bytes.len() as u32;
        let target = match &self.source.content {
            Content::Aliases(..) if row.change() == Some(Change::Delete) => return Err(UNLINKING.to_owned()),
            Content::Aliases(wanted, _) => {
                keys::identifiers(row, wanted, &self.plan.classes[wanted.class], bytes);
                Target::Everywhere
            }
            Content::Feedback(_) => Target::Shard(Feedback::read(row)?.pack(bytes)),
            _ => return Ok(()),
        };
        let body = from..bytes.len() as u32;
        self.decoded.matches.insert(start, Match { scope: 0, roles: Roles::default(), source: 0, target, body });
        Ok(())
    }

    /// Keeps the entities that the canonical record will name.
    fn note_entities(&mut self, row: &Row<'_>) {
        let (bytes, joined) = (&mut self.decoded.bytes, &mut self.scratch.joined);
        for (_, subject) in self.source.published() {
            self.decoded.entities.push(match subject {
                Subject::Key(slots) => {
                    let mut list = Vec::new();
                    let entity = keys::entity(row, slots, joined, &mut list).filter(|it| !keys::is_too_many(it));
                    [append(bytes, |bytes| bytes.extend(entity.unwrap_or_default())), 0..0]
                }
                Subject::Identifiers(wanted) => [keys::identifiers, keys::write_identifiers]
                    .map(|write| append(bytes, |bytes| write(row, wanted, &self.plan.classes[wanted.class], bytes))),
                Subject::Message | Subject::Fixed(_) | Subject::ByRole(_) => [0..0, 0..0],
            });
        }
    }

    #[inline(always)]
    fn time(&mut self, row: &Row<'_>, slots: &[usize], is_arrival: bool) -> Time {
        if row.change().is_some() {
            return changes::time(self.source, &self.consumers, row, slots);
        }
        let text = if let [slot] = slots { row.text(*slot) } else { None };
        match text.and_then(|text| self.source.time_parser.read_common(text)) {
            Some(time) => time,
            None => self.uncommon_time(row, slots, is_arrival),
        }
    }

    #[inline(never)]
    fn uncommon_time(&mut self, row: &Row<'_>, slots: &[usize], is_arrival: bool) -> Time {
        let text = time_text(row, slots, &mut self.scratch.joined);
        match text.and_then(|text| self.source.time_parser.read(text)) {
            Some(Parsed::Exact(time)) => time,
            Some(parsed) => {
                let index = self.decoded.records.len();
                self.decoded.unresolved_times.push(UnresolvedTime { index, is_arrival, parsed });
                parsed.first().unwrap_or(0)
            }
            None => UNKNOWN,
        }
    }

    /// Notes the record's rank by `tie_break`.
    #[inline(never)]
    fn rank(&mut self, row: &Row<'_>, slot: usize) -> Result<(), String> {
        let Some(text) = row.text(slot) else { return Ok(()) };
        let tie = Tie::of(text, &self.source.time_parser).ok_or_else(|| {
            let (name, shown) = (self.source.describe(&[slot]), crate::base::text::printable(text, 60));
            format!(
                "{name} is \"{shown}\", and `tie_break` takes a number, a time, a name that ends in a number or up to \
                 10 bytes of text; `derive` one from it"
            )
        })?;
        self.decoded.ties.resize(self.decoded.records.len(), Tie::NONE);
        self.decoded.ties.push(tie);
        Ok(())
    }

    #[cold]
    fn bad_time(&mut self, row: &Row<'_>) -> String {
        const SHOWN: usize = 60;
        let name = self.source.describe(&self.source.time);
        match time_text(row, &self.source.time, &mut self.scratch.joined) {
            None => match row.wrapping_field(&self.source.layout.telling_fields(&self.source.time)) {
                Some(field) => format!("{name} is in the items of an array; set records = {field:?}"),
                None => missing_value(self.source, row, &self.source.time, "time"),
            },
            Some(text) => {
                let shown: String = text.chars().take(SHOWN).collect();
                format!("{name} is {shown:?}, which is not a usable time; {}", self.source.time_parser.advice(text))
            }
        }
    }

    /// A record of which nothing can be read, not even its arrival.
    #[inline(always)]
    pub fn malformed(&mut self, error: impl ToString) -> Record {
        self.invalid(QuarantineReason::Malformed, UNKNOWN, error.to_string())
    }

    /// Inlined, because otherwise every record, quarantined or not, would be returned through memory.
    #[inline(always)]
    fn invalid(&mut self, reason: QuarantineReason, arrival: Time, error: String) -> Record {
        self.push_error(error);
        Record::invalid(reason, arrival)
    }

    #[cold]
    fn push_error(&mut self, error: String) {
        self.decoded.errors.push((self.decoded.records.len(), error));
    }
}
