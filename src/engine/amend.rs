//! Aliases, change data and derived events: records that move, replace or withdraw events admitted before them.
//!
//! A withdrawal is too late when its event would be. A replacement has two halves, and a scope takes both or neither.

use corrflow_dataflows::runtime::{
    Aliases, MovableEvents, Reassignment, RecordTimes, Sign, StoredEvent, UpsertKey, UpsertRow, UpsertState,
};
use corrflow_dataflows::{Duration, INFINITY, Offset, Tick};

use super::Context;
use super::admit::{Admission, Arrival, Refusal};
use super::exchange::EventHeader;
use super::forward::ForwardedRecord;
use crate::base::error::{Error, Result};
use crate::engine::input::{Effect, Match, Target};
use crate::plan::{Content, Identifiers, Plan};
use crate::record::SetAside;

/// What one worker remembers in order to amend events.
pub(super) struct Amends {
    /// By class.
    pub aliases: Vec<Aliases>,
    pub scopes: Vec<Amendable>,
    is_leader: bool,
}

pub(super) struct Amendable {
    pub movers: MovableEvents,
    pub rows: UpsertState,
}

impl Amends {
    pub fn new(plan: &Plan, is_leader: bool, durable: bool) -> Self {
        let aliases = plan.classes.iter().map(|class| {
            let kinds = class.kinds.iter().map(|(name, _)| name.clone()).collect();
            Aliases::new(kinds, class.max_cluster, is_leader && durable)
        });
        let scopes = plan.scopes.iter().map(|scope| {
            let width = scope.operator.declaration().windows.width().unwrap_or_default();
            let life = Duration::from_micros(width.micros() + scope.allowed_lateness.micros());
            Amendable { movers: MovableEvents::new(life, durable), rows: UpsertState::new(durable) }
        });
        Self { aliases: aliases.collect(), scopes: scopes.collect(), is_leader }
    }

    /// Drops what no record of the tick `next` or later can amend.
    pub fn expire(&mut self, context: &Context<'_>, next: Tick) -> Result<()> {
        for (index, (kept, scope)) in self.scopes.iter_mut().zip(&context.plan.scopes).enumerate() {
            kept.movers.expire(context.late_before(index, next));
            if scope.inputs.iter().any(|input| input.revises) {
                let horizons: Vec<_> = scope.inputs.iter().map(|input| context.forgotten(input.source, next)).collect();
                kept.rows.sweep(|input| horizons[usize::from(input)]);
            }
        }
        match self.aliases.iter().zip(&context.plan.classes).find(|(aliases, class)| aliases.bytes() > class.max_bytes)
        {
            Some((_, class)) => Err(Error::Failed(format!(
                "the aliases of `{0}` take more than entities.{0}.max_size, which is {1} bytes; every worker holds \
                 them all, so raise it if there is the memory",
                class.name, class.max_bytes
            ))),
            None => Ok(()),
        }
    }
}

impl Admission<'_> {
    /// Applies an alias, a change or a derived event.
    pub fn amend(&mut self, forwarded_record: &ForwardedRecord) {
        match &self.context.plan.sources[forwarded_record.original.log.source as usize].content {
            Content::Aliases(wanted, rule) => self.link(forwarded_record, wanted, *rule),
            _ => forwarded_record.matches.iter().for_each(|(found, body)| self.replace(forwarded_record, found, body)),
        }
    }

    fn link(&mut self, ForwardedRecord { original, matches, .. }: &ForwardedRecord, wanted: &Identifiers, rule: u8) {
        let (plan, tick, mut changed) = (self.context.plan, original.tick, Vec::new());
        let (class, aliases) = (&plan.classes[wanted.class], &mut self.amends.aliases[wanted.class]);
        let refused: Vec<_> = matches.iter().flat_map(|(_, body)| aliases.link(rule, body, &mut changed)).collect();
        if self.amends.is_leader && !refused.is_empty() {
            self.output.counts.sources[original.log.source as usize].refused += 1;
            let message = format!(
                "linking `{}` would give one {} more than {} identifiers; if it is a placeholder, list it under \
                 `ignore`, else raise `max_cluster`",
                refused.join("`, `"),
                class.name,
                class.max_cluster
            );
            SetAside { plan, original }.refused("cluster_limit", &message, &mut self.output.lines);
        }
        let kept = self.amends.scopes.iter_mut().enumerate();
        for (scope, kept) in kept.filter(|(scope, _)| !changed.is_empty() && plan.scopes[*scope].class == class.name) {
            let late_before = self.context.late_before(scope, tick);
            kept.movers.follow(&changed, aliases, late_before, |Reassignment { position, roles, cells, from, to }| {
                self.output.counts.scopes[scope].moved += 1;
                for (entity, sign) in [(from, Sign::Withdraw), (to, Sign::Add)] {
                    self.outgoing.send_to_entity(entity, EventHeader { tick, scope, sign, position, roles }, cells);
                }
            });
        }
    }

    fn replace(
        &mut self,
        ForwardedRecord { original, shard, effect, is_last, .. }: &ForwardedRecord,
        found: &Match,
        body: &[u8],
    ) {
        let (context, tick, scope) = (self.context, original.tick, found.scope as usize);
        let source = original.log.source as usize;
        let key =
            UpsertKey { shard: *shard, source: found.source, key: original.id.as_deref().unwrap_or_default().into() };
        let before = self.amends.scopes[scope].rows.get(&key, context.forgotten(source, tick));
        // A row's changes may be in different partitions of a canonical topic, and overtake one another there.
        let (origin, may_overtake) = ((original.partition, original.offset), context.plan.sources[source].is_relayed());
        if may_overtake
            && before.is_some_and(|row| row.origin.0 == origin.0 && Offset::of(row.origin.1) >= Offset::of(origin.1))
        {
            return;
        }
        let old = before.and_then(|row| row.event.clone());
        let arrival = Arrival { tick, found, position: original.position(found.source), body, owner_shard: *shard };
        let has_event = found.target != Target::Nowhere;
        let is_same = |old: &StoredEvent| {
            let same_time = old.position.time == original.time || *effect == Effect::Snapshot;
            has_event && same_time && old.roles == found.roles && old.body == body
        };
        let late_half = old.as_ref().map(|old| old.position.time).filter(|it| *it < context.late_before(scope, tick));
        let new_half = self.refusal(arrival).filter(|it| has_event && matches!(it, Refusal::Late(_)));
        let event = match (&old, late_half.map(Refusal::Late).or(new_half)) {
            (Some(same), _) if is_same(same) => {
                self.count_admitted(found);
                old
            }
            (Some(_), Some(refusal)) => {
                self.set_aside(refusal, found, original);
                old
            }
            _ => {
                old.iter().for_each(|old| self.withdraw(tick, found, old.position, old.roles, &old.body));
                let is_taken = has_event && self.admit(arrival, || original.clone());
                is_taken.then(|| StoredEvent { position: arrival.position, roles: found.roles, body: body.to_vec() })
            }
        };
        // A correlation's row goes with its last version, and is never forgotten before.
        let is_derived = matches!(context.plan.sources[source].content, Content::Correlations(_));
        let time = event.as_ref().map_or(original.time, |event| event.position.time);
        let when = RecordTimes { time, arrival: if is_derived { INFINITY } else { original.arrival } };
        let is_needed = !is_last && (event.is_some() || may_overtake);
        self.amends.scopes[scope].rows.set(key, is_needed.then_some(UpsertRow { event, origin, when }));
    }
}
