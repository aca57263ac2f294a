//! Admission: the decision whether a scope takes an event.
//!
//! A scope refuses an event that has no entity, comes too late, or is turned away by the governor. Each refusal is
//! counted and written to a `dlq` output. An admitted event is counted and queued for the worker that owns its entity.

use corrflow_dataflows::runtime::{GapCause, ResolvedBy, Sign, is_list, shard_of, split_text};
use corrflow_dataflows::{Offset, Position, Roles, Tick, Time};

use super::amendable::Amendables;
use super::context::Context;
use super::exchange::{EventHeader, ExchangeBuffer};
use super::governor::{AdmissionState, ShedRanges};
use super::input::{Match, Target, is_too_many};
use crate::plan::{Input, Subject};
use crate::record::{Original, Output, SetAside};

/// An event that is offered to one scope.
#[derive(Clone, Copy)]
pub(super) struct Arrival<'a> {
    pub tick: Tick,
    pub found: &'a Match,
    pub position: Position,
    pub body: &'a [u8],
    /// The shard under which it is stored for as long as an alias can move it.
    pub owner_shard: u16,
}

/// Why a scope does not take an event.
#[derive(Clone, Copy)]
pub(super) enum Refusal {
    /// It has no entity. This holds the `reason` for `dlq.resolution`.
    Unresolved(&'static str),
    /// It is too late. This holds its time, or that of the event that it would replace.
    Late(Time),
    /// The governor turns it away.
    Shed(GapCause),
}

/// One worker's admission during one step. Events must be offered in the order of their ticks.
pub(super) struct Admission<'a> {
    pub context: &'a Context<'a>,
    pub amendables: &'a mut Amendables,
    pub outgoing: ExchangeBuffer<'a>,
    /// Set in a live run, which writes one `dlq.shed` record for a range of offsets and not one for each event.
    pub ranges: Option<ShedRanges>,
    /// By scope: the newest time among the events that were turned away.
    pub turned_away: &'a mut [Time],
    pub output: &'a mut Output,
}

impl<'a> Admission<'a> {
    pub fn input(&self, found: &Match) -> &'a Input {
        &self.context.plan.scopes[found.scope as usize].inputs[usize::from(found.source)]
    }

    /// Why the scope would refuse the event, if it would.
    pub fn refusal(&self, Arrival { tick, found, position, body, .. }: Arrival<'_>) -> Option<Refusal> {
        let input = self.input(found);
        match (&input.subject, split_text(body)) {
            (_, Some((entity, _))) if found.target == Target::Null && is_too_many(entity) => {
                return Some(Refusal::Unresolved("too_many_keys"));
            }
            _ if found.target == Target::Null => return Some(Refusal::Unresolved("no_key")),
            (Subject::Identifiers(wanted), Some((identifiers, _)))
                if wanted.quarantines
                    && self.amendables.aliases[wanted.class].resolve(identifiers).basis == ResolvedBy::Unresolved =>
            {
                return Some(Refusal::Unresolved("no_alias"));
            }
            _ => {}
        }
        let is_late = position.time < self.context.late_before(found.scope as usize, tick);
        let has_time = !self.context.plan.sources[input.source].time.is_empty() || !input.usage.is_rows();
        let (scope, Context { admission_states, lateness, .. }) = (found.scope as usize, self.context);
        // The rows of a table are never shed, as it must stay whole. Narrowing a window does not apply to context.
        let cause = admission_states[scope]
            .turns_away(position.time, &lateness[scope].windows)
            .filter(|cause| !input.usage.is_rows() || !input.usage.is_everywhere() && *cause != GapCause::Narrowed);
        if admission_states[scope] == AdmissionState::Disabled {
            return cause.filter(|_| !input.usage.is_rows()).map(Refusal::Shed);
        }
        let shed = cause.filter(|_| !is_late || input.usage.is_rows());
        shed.map(Refusal::Shed).or((is_late && has_time).then_some(Refusal::Late(position.time)))
    }

    fn turn_away(&mut self, cause: GapCause, found: &Match, original: &Original<'_>) {
        let (scope, input) = (found.scope as usize, self.input(found));
        self.turned_away[scope] = self.turned_away[scope].max(original.time);
        let counts = &mut self.output.counts.scopes[scope];
        *if input.usage.is_rows() { &mut counts.updates_set_aside } else { &mut counts.shed } += 1;
        counts.updates_shed += u64::from(input.usage.is_rows());
        // A range can stand for the events only if all within it are shed, and this worker has read them all.
        let is_plain = cause != GapCause::Narrowed
            && original.partition == original.log.partition
            && !input.revises
            && !input.usage.is_rows()
            && !self.context.plan.sources[input.source].is_relayed();
        match self.ranges.as_mut().filter(|_| is_plain) {
            Some(ranges) => ranges.add(scope, cause, original.log, Offset::of(original.offset).offset),
            None => {
                self.context.audit_writer(scope, original.tick, &mut self.output.lines).turned_away(cause, original)
            }
        }
    }

    /// Writes the `dlq.shed` records for the ranges of offsets that were turned away.
    pub fn write_ranges(&mut self, tick: Tick) {
        for ((scope, log, cause), (offsets, events)) in self.ranges.take().unwrap_or_default().0 {
            let mut audit = self.context.audit_writer(scope, tick, &mut self.output.lines);
            audit.turned_away_range(cause, log, offsets, Some(events));
        }
    }

    /// Counts a refused event, and writes its `dlq` record.
    #[cold]
    pub fn set_aside(&mut self, refusal: Refusal, found: &Match, original: &Original<'_>) {
        if self.context.admission_states[found.scope as usize] == AdmissionState::Disabled {
            let newest = &mut self.turned_away[found.scope as usize];
            return *newest = original.time.max(*newest);
        }
        let (Context { plan, timelines, lateness, .. }, index) = (self.context, found.scope as usize);
        let (aside, scope, is_rows) =
            (SetAside { plan, original }, &plan.scopes[index], self.input(found).usage.is_rows());
        let Output { lines, counts, .. } = &mut *self.output;
        let (counts, watermark) = (&mut counts.scopes[index], timelines[index].settled.at(original.tick - 1));
        if !is_rows {
            counts.roles.set_aside(found.roles);
        }
        match refusal {
            Refusal::Shed(cause) => return self.turn_away(cause, found, original),
            Refusal::Unresolved(reason) => aside.unresolved(scope, reason, lines),
            Refusal::Late(time) => {
                let applies_from = is_rows.then(|| self.context.late_before(index, original.tick));
                aside.late(scope, watermark, applies_from, Some(time).filter(|time| *time != original.time), lines);
            }
        }
        match refusal {
            _ if is_rows => counts.updates_set_aside += 1,
            Refusal::Late(time) => counts.late.record(watermark - lateness[index].windows.first_end(time) + 1),
            _ => counts.unresolved += 1,
        }
    }

    /// Admits an event or sets it aside, and returns whether the scope took it.
    pub fn admit<'r>(&mut self, arrival: Arrival<'_>, original: impl FnOnce() -> Original<'r>) -> bool {
        let (refusal, found) = (self.refusal(arrival), arrival.found);
        if let Some(refusal) = refusal {
            self.set_aside(refusal, found, &original());
        }
        // A late update of context is reported, but still applies to the windows that are not final.
        let is_taken = match refusal {
            Some(Refusal::Late(_)) => self.input(found).usage.is_rows(),
            other => other.is_none(),
        };
        if is_taken {
            self.count_admitted(found);
            self.add(arrival);
        }
        is_taken
    }

    pub fn count_admitted(&mut self, found: &Match) {
        let (is_rows, counts) =
            (self.input(found).usage.is_rows(), &mut self.output.counts.scopes[found.scope as usize]);
        if is_rows { counts.updates += 1 } else { counts.admit(found.roles) }
    }

    fn add(&mut self, Arrival { tick, found, position, body, owner_shard }: Arrival<'_>) {
        let (input, scope, roles) = (self.input(found), found.scope as usize, found.roles);
        let (header, Some((subject, cells))) =
            (EventHeader { tick, lane: scope, sign: Sign::Add, position, roles }, split_text(body))
        else {
            return;
        };
        match &input.subject {
            Subject::Identifiers(wanted) => {
                let entity = self.amendables.aliases[wanted.class].resolve(subject).key;
                self.outgoing.send_to_entity(&entity, header, cells);
                self.amendables.scopes[scope].movable.hold(position, roles, owner_shard, body, entity);
            }
            _ => self.send(input, header, body),
        }
    }

    /// Takes back an event that was admitted and is not too late.
    pub fn withdraw(&mut self, tick: Tick, found: &Match, position: Position, roles: Roles, body: &[u8]) {
        let (input, scope) = (self.input(found), found.scope as usize);
        let header = EventHeader { tick, lane: scope, sign: Sign::Withdraw, position, roles };
        self.output.counts.scopes[scope].withdrawn += 1;
        if !matches!(input.subject, Subject::Identifiers(_)) {
            self.send(input, header, body);
        } else if let Some((entity, (_, cells))) =
            self.amendables.scopes[scope].movable.release(position).zip(split_text(body))
        {
            self.outgoing.send_to_entity(&entity, header, cells);
        }
    }

    pub fn send(&mut self, input: &Input, header: EventHeader, body: &[u8]) {
        let is_for_all = input.usage.is_everywhere();
        match split_text(body) {
            Some((entity, _)) if is_list(entity) => self.outgoing.send_for_each(header, body, is_for_all),
            Some((entity, _)) if !is_for_all => self.outgoing.send_to_shard(shard_of(entity), header, body),
            _ => self.outgoing.send_to_all(header, body),
        }
    }
}
