//! Sends admitted events to the workers that own their entities.
//!
//! Events travel packed as bytes, in *lanes*: one for each scope, and after those the lanes of pools.

use corrflow_dataflows::runtime::{Placement, Sign, each_value, push_event, push_text, shard_of, split_text};
use corrflow_dataflows::{Position, Roles, Tick};
use serde::{Deserialize, Serialize};

use crate::cluster::{Channel, WorkerGroup};
use crate::record::Counts;

/// One lane's events, from one worker to another.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Events {
    pub lane: usize,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    /// Each tick, and where its events start.
    ticks: Vec<(Tick, usize)>,
}

impl Events {
    /// The events of all ticks.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

/// One lane's events from all senders, sorted by tick.
pub(super) fn by_tick(received: &[Vec<Events>], lane: usize) -> Vec<(Tick, &[u8])> {
    let own = received.iter().filter_map(|lanes| Some(&lanes[lanes.binary_search_by_key(&lane, |it| it.lane).ok()?]));
    let parts = own.flat_map(|Events { bytes, ticks, .. }| {
        let ends = ticks.iter().skip(1).map(|(_, start)| *start).chain([bytes.len()]);
        ticks.iter().zip(ends).map(|((tick, start), end)| (*tick, &bytes[*start..end]))
    });
    let mut parts: Vec<_> = parts.collect();
    parts.sort_by_key(|(tick, _)| *tick);
    parts
}

/// An event, or its withdrawal, without its body.
#[derive(Clone, Copy)]
pub(super) struct EventHeader {
    pub tick: Tick,
    pub lane: usize,
    pub sign: Sign,
    pub position: Position,
    pub roles: Roles,
}

fn with_entity(entity: &str, cells: &[u8]) -> Vec<u8> {
    let mut body = Vec::with_capacity(entity.len() + cells.len() + 2);
    push_text(&mut body, entity.as_bytes());
    body.extend_from_slice(cells);
    body
}

/// What one worker has to send. It is filled in the order of the ticks.
pub(super) struct ExchangeBuffer<'a> {
    placement: &'a Placement,
    /// By worker and lane.
    outgoing: Vec<Vec<Events>>,
}

impl<'a> ExchangeBuffer<'a> {
    pub fn new(placement: &'a Placement, workers: usize, lanes: usize) -> Self {
        Self { placement, outgoing: vec![vec![Events::default(); lanes]; workers] }
    }

    #[inline(always)]
    fn send_to_worker(&mut self, worker: usize, header: EventHeader, body: &[u8]) {
        let Events { bytes, ticks, .. } = &mut self.outgoing[worker][header.lane];
        if ticks.last().is_none_or(|(last, _)| *last != header.tick) {
            ticks.push((header.tick, bytes.len()));
        }
        push_event(bytes, header.sign, header.position, header.roles, body);
    }

    #[inline(always)]
    pub fn send_to_shard(&mut self, shard: u16, header: EventHeader, body: &[u8]) {
        self.send_to_worker(self.placement.worker(shard), header, body);
    }

    pub fn send_to_all(&mut self, header: EventHeader, body: &[u8]) {
        (0..self.outgoing.len()).for_each(|worker| self.send_to_worker(worker, header, body));
    }

    /// Sends a copy for each key in the list that `body` has as its entity. Where its roles differ between them, those
    /// of each key follow the cells.
    #[cold]
    pub fn send_for_each(&mut self, mut header: EventHeader, body: &[u8], is_for_all: bool) {
        let Some((list, rest)) = split_text(body) else { return };
        let mut own_roles = split_text(rest).map_or(&[][..], |(_, after)| after);
        let cells = &rest[..rest.len() - own_roles.len()];
        for key in each_value(list) {
            if let Some((roles, later)) = split_text(own_roles) {
                (header.roles, own_roles) = (roles.iter().map(|role| usize::from(*role)).collect(), later);
            }
            match is_for_all {
                true => self.send_to_all(header, &with_entity(key, cells)),
                false => self.send_to_entity(key, header, cells),
            }
        }
    }

    /// Sends an event whose body is `cells`, its packed columns, with `entity` in front.
    pub fn send_to_entity(&mut self, entity: &str, header: EventHeader, cells: &[u8]) {
        self.send_to_shard(shard_of(entity.as_bytes()), header, &with_entity(entity, cells));
    }

    /// Exchanges the events with all workers, and returns those for this one, by sender and lane. Lanes without
    /// events are left out.
    pub fn send(
        self,
        group: &mut WorkerGroup<'_>,
        channel: &mut Channel<Vec<Events>>,
        counts: &mut Counts,
    ) -> Vec<Vec<Events>> {
        let sent = self.outgoing.iter().enumerate().filter(|(to, _)| *to != group.index()).flat_map(|(_, it)| it);
        counts.exchanged_bytes += sent.map(|events| events.bytes.len() as u64).sum::<u64>();
        let filled = |lanes: Vec<Events>| {
            let numbered = lanes.into_iter().enumerate().map(|(lane, events)| Events { lane, ..events });
            numbered.filter(|events| !events.bytes.is_empty()).collect()
        };
        channel.exchange(group, self.outgoing.into_iter().map(filled).collect())
    }
}
