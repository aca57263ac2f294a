//! Applies the records that amend events admitted earlier: aliases, change data and derived events.
//!
//! An alias moves events to another entity. A change or a derived event withdraws the old event of its row and adds the
//! new one. If either half is too late for a scope, that scope takes neither, and keeps the old event.

use corrflow_dataflows::runtime::{Reassignment, RecordTimes, Sign, StoredEvent, UpsertKey, UpsertRow};
use corrflow_dataflows::{INFINITY, Offset};

use super::admit::{Admission, Arrival, Refusal};
use super::exchange::EventHeader;
use super::forward::ForwardedRecord;
use super::input::{Effect, Match, Target};
use crate::plan::{Content, Identifiers};
use crate::record::SetAside;

impl Admission<'_> {
    /// Applies an alias, a change or a derived event.
    pub fn amend(&mut self, record: &ForwardedRecord) {
        match &self.context.plan.sources[record.original.log.source as usize].content {
            Content::Aliases(wanted, rule) => self.link(record, wanted, *rule),
            _ => record.matches.iter().for_each(|(found, body)| self.replace(record, found, body)),
        }
    }

    /// Joins the identifiers of an alias record, and moves the events whose entity has changed as a result.
    fn link(&mut self, ForwardedRecord { original, matches, .. }: &ForwardedRecord, wanted: &Identifiers, rule: u8) {
        let (plan, tick, mut changed) = (self.context.plan, original.tick, Vec::new());
        let (class, aliases) = (&plan.classes[wanted.class], &mut self.amendables.aliases[wanted.class]);
        let refused: Vec<_> = matches.iter().flat_map(|(_, body)| aliases.link(rule, body, &mut changed)).collect();
        if self.amendables.is_leader && !refused.is_empty() {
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
        let kept = self.amendables.scopes.iter_mut().enumerate();
        for (scope, kept) in kept.filter(|(scope, _)| !changed.is_empty() && plan.scopes[*scope].class == class.name) {
            let late_before = self.context.late_before(scope, tick);
            kept.movable.follow(&changed, aliases, late_before, |Reassignment { position, roles, cells, from, to }| {
                self.output.counts.scopes[scope].moved += 1;
                for (entity, sign) in [(from, Sign::Withdraw), (to, Sign::Add)] {
                    let header = EventHeader { tick, lane: scope, sign, position, roles };
                    self.outgoing.send_to_entity(entity, header, cells);
                }
            });
        }
    }

    /// Makes a record the current version of its row, in the scope that `found` names.
    fn replace(&mut self, record: &ForwardedRecord, found: &Match, body: &[u8]) {
        let ForwardedRecord { original, shard, effect, is_last, .. } = record;
        let (context, tick, scope) = (self.context, original.tick, found.scope as usize);
        let source = original.log.source as usize;
        let key =
            UpsertKey { shard: *shard, source: found.source, key: original.id.as_deref().unwrap_or_default().into() };
        let before = self.amendables.scopes[scope].rows.get(&key, context.forgotten(source, tick));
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
        // The row of a correlation must not expire: it is removed when the correlation's last version comes.
        let is_derived = matches!(context.plan.sources[source].content, Content::Correlations(_));
        let time = event.as_ref().map_or(original.time, |event| event.position.time);
        let when = RecordTimes { time, arrival: if is_derived { INFINITY } else { original.arrival } };
        let is_needed = !is_last && (event.is_some() || may_overtake);
        self.amendables.scopes[scope].rows.set(key, is_needed.then_some(UpsertRow { event, origin, when }));
    }
}
