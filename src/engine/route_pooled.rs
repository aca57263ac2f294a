//! Admits an event to all scopes of a pool at once.
//!
//! Usually they all take it. It is then sent once, and counted by tranche, and the scopes get those counts at the end
//! of the step. Only a scope that may refuse the event is asked, and the event names each that does.

use std::rc::Rc;

use corrflow_dataflows::runtime::{Gain, PoolMember, PoolPacker, Sign, Tranches};
use corrflow_dataflows::{MINUS_INFINITY, Position, Roles, Tick, Time};
use foldhash::HashMap;

use super::admit::{Admission, Arrival};
use super::context::Context;
use super::exchange::EventHeader;
use super::governor::AdmissionState;
use super::input::{Match, Slice, Target};
use crate::plan::{Plan, Pool, ScopeIndex};
use crate::record::Counts;

/// What one worker has counted for the pools, and has yet to count for their scopes.
pub(super) struct PoolRouter {
    pools: Vec<Routed>,
    packer: PoolPacker,
}

struct Routed {
    tranches: Tranches,
    /// By tranche: the step's events, which all open scopes have admitted.
    admitted: Vec<u64>,
    /// It is made at the step's first event.
    gate: Option<Gate>,
}

/// Tells which events all of a pool's open scopes admit during one step.
struct Gate {
    /// The positions of the members that the governor may turn events away from.
    not_open: Vec<usize>,
    /// For each distinct timeline, its scope with the least `allowed_lateness`.
    strictest: Vec<ScopeIndex>,
    tick: Tick,
    /// In that tick, no event from this time on is too late. It is a quick bound until `is_exact`.
    on_time: Time,
    is_exact: bool,
}

impl Gate {
    fn new(pool: &Pool, Context { timelines, lateness, admission_states, .. }: &Context<'_>) -> Self {
        let (mut strictest, allowed) = (HashMap::default(), |scope: usize| lateness[scope].options.allowed_lateness);
        for &PoolMember { scope, .. } in &pool.members {
            let known = strictest.entry(Rc::as_ptr(&timelines[scope])).or_insert(scope);
            *known = if allowed(scope) < allowed(*known) { scope } else { *known };
        }
        let not_open =
            (0..pool.members.len()).filter(|at| admission_states[pool.members[*at].scope] != AdmissionState::Open);
        let (not_open, strictest) = (not_open.collect(), strictest.into_values().collect());
        Self { not_open, strictest, tick: Tick::MIN, on_time: MINUS_INFINITY, is_exact: false }
    }

    #[inline]
    fn is_on_time(&mut self, time: Time, tick: Tick, pool: &Pool, context: &Context<'_>) -> bool {
        if self.tick != tick {
            // Whatever its windows, an event is not too late while results that are due at its time are not final.
            let settled =
                |it: &usize| context.lateness[*it].options.settled(context.timelines[*it].settled.at(tick - 1));
            (self.tick, self.is_exact) = (tick, false);
            self.on_time = self.strictest.iter().map(settled).fold(MINUS_INFINITY, Time::max);
        }
        if time < self.on_time && !std::mem::replace(&mut self.is_exact, true) {
            let late_before = pool.members.iter().map(|member| context.late_before(member.scope, tick));
            self.on_time = late_before.fold(MINUS_INFINITY, Time::max);
        }
        time >= self.on_time
    }
}

impl PoolRouter {
    pub fn new(plan: &Plan) -> Self {
        let routed = |pool: &Pool| Routed { tranches: Tranches::new(&pool.members), admitted: Vec::new(), gate: None };
        Self { pools: plan.pools.all.iter().map(routed).collect(), packer: PoolPacker::default() }
    }

    /// Routes the record at `index` of the slice's block. `matches` are those with pools, in the order of their lanes.
    #[inline(never)]
    pub fn route(&mut self, matches: &[Match], (slice, index): (&Slice, usize), admission: &mut Admission<'_>) {
        let plan = admission.context.plan;
        let pool_of = |found: &Match| plan.pool_input(found.scope as usize).map(|input| input.pool);
        for same in matches.chunk_by(|one, other| pool_of(one) == pool_of(other)) {
            pool_of(&same[0]).into_iter().for_each(|pool| self.route_to(pool, same, (slice, index), admission));
        }
    }

    /// All of a pool's `matches` have the same entity, and so the same target.
    fn route_to(&mut self, number: usize, matches: &[Match], at: (&Slice, usize), admission: &mut Admission<'_>) {
        let (context, (slice, index), found) = (admission.context, at, &matches[0]);
        let (pool, routed, packer) = (&context.plan.pools.all[number], &mut self.pools[number], &mut self.packer);
        let mut source = 0;
        packer.clear();
        for (found, input) in matches.iter().filter_map(|it| Some((it, context.plan.pool_input(it.scope as usize)?))) {
            source = input.place;
            let roles = found.roles.iter().map(|role| input.first_role + role);
            packer.add(roles, &input.columns, slice.block.bytes(&found.body));
        }
        let (record, tie) = (&slice.block.records()[index], slice.block.tie(index));
        let partition = slice.block.first_partition(index, slice.id.partition);
        let position = Position { time: record.time, source, tie, partition, offset: record.offset };

        let gate = routed.gate.get_or_insert_with(|| Gate::new(pool, context));
        let readers = || packer.roles().iter().map(|role| &pool.readers[*role]);
        let asks_all = found.target == Target::Null
            || !gate.is_on_time(record.time, slice.tick, pool, context)
            || !gate.not_open.is_empty() && gate.not_open.len() >= readers().map(Vec::len).max().unwrap_or(0);
        if asks_all {
            let mut readers: Vec<_> = readers().flatten().copied().collect();
            readers.sort_unstable();
            readers.dedup();
            if !ask(readers.iter().map(|it| &pool.members[*it]), (found, position), at, packer, admission) {
                return;
            }
        } else {
            ask(gate.not_open.iter().map(|it| &pool.members[*it]), (found, position), at, packer, admission);
            routed.tranches.each(&pool.members, packer.roles(), |tranche, _| {
                routed.admitted.resize(routed.admitted.len().max(tranche + 1), 0);
                routed.admitted[tranche] += 1;
            });
        }
        let header =
            EventHeader { tick: slice.tick, lane: pool.lane, sign: Sign::Add, position, roles: Roles::default() };
        let body = packer.finish(slice.block.bytes(&found.body));
        match found.target {
            Target::Shard(shard) => admission.outgoing.send_to_shard(shard, header, body),
            _ => admission.outgoing.send_for_each(header, body, false),
        }
    }

    /// Ends a step: adds what was counted for the pools to the counts of their scopes.
    pub fn finish(&mut self, context: &Context<'_>, counts: &mut Counts) {
        for (pool, routed) in context.plan.pools.all.iter().zip(&mut self.pools) {
            routed.gate = None;
            for (tranche, events) in routed.admitted.drain(..).enumerate().filter(|(_, events)| *events > 0) {
                for &Gain { member, before, added } in routed.tranches.gains(tranche) {
                    let scope = pool.members[member].scope;
                    if context.admission_states[scope] == AdmissionState::Open {
                        counts.scopes[scope].admit_many(events, before, added);
                    }
                }
            }
        }
    }
}

/// Lets each of these members that reads the packer's event decide for itself. Returns whether any has admitted it.
#[inline]
fn ask<'a>(
    members: impl Iterator<Item = &'a PoolMember>,
    (found, position): (&Match, Position),
    (slice, index): (&Slice, usize),
    packer: &mut PoolPacker,
    admission: &mut Admission<'_>,
) -> bool {
    let mut is_admitted = false;
    for PoolMember { scope, view } in members {
        let (roles, source) =
            (view.own_roles(packer.roles().iter().copied()), view.sources[usize::from(position.source)]);
        if roles.is_empty() {
            continue;
        }
        let (found, position) =
            (&Match { scope: *scope as u32, roles, source, ..found.clone() }, Position { source, ..position });
        let body = slice.block.bytes(&found.body);
        match admission.refusal(Arrival { tick: slice.tick, found, position, body, owner_shard: 0 }) {
            Some(refusal) => {
                admission.set_aside(refusal, found, &slice.original(index));
                packer.refuse(view.number);
            }
            None => {
                admission.count_admitted(found);
                is_admitted = true;
            }
        }
    }
    is_admitted
}
