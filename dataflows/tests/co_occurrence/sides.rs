//! Broadcast roles, entity context and tables give the versions of a naive evaluation. Source 1 is the side input.

use std::collections::BTreeMap;
use std::sync::Arc;

use corrflow_dataflows::condition::Condition;
use corrflow_dataflows::runtime::{Broadcast, DeferredCondition, Lookup, LookupColumn, SideInputs};
use corrflow_dataflows::{Duration, MINUS_INFINITY, Place, Reading, Roles, Setup, Time};
use fastrand::Rng;

use crate::harness::{Kind, Match, Plan, Record, Scope, Trace, Traffic, Twin, expect, for_seeds, pick, run};
use crate::twin::Settings;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Side {
    /// The last role is joined by `card`.
    Broadcast,
    /// An event's `amount` is that of its entity's row, and the first role needs one of at least 1.
    Context { ttl: Time },
    /// The same, with the row that its `card` names.
    Table { ttl: Option<Time> },
}

#[derive(Debug)]
struct Sided(Settings, Side);

fn is_side(record: &Record) -> bool {
    record.position.source == 1
}

impl Sided {
    fn trace(&self, rng: &mut Rng, traffic: Traffic) -> Trace {
        // A removal is forgotten in time, so an update that is too late is tried only without them.
        let has_stragglers = self.1 != Side::Broadcast && rng.u8(..3) == 0;
        let withdrawals = !has_stragglers && rng.bool();
        let mut trace = Trace::random(rng, self, traffic, withdrawals);
        let (last, lateness, mut watermark) = (self.roles() - 1, trace.lateness, MINUS_INFINITY);
        for input in &mut trace.ticks {
            for (_, record) in &mut input.updates {
                // A function of the record, so that a withdrawal stays that of its addition.
                let dice = record.position.offset * 7 % 10;
                record.position.source = u8::from(dice < 4);
                if self.1 == Side::Broadcast {
                    let others = record.roles.without(Roles::default().with(last));
                    record.roles = match is_side(record) {
                        true => Roles::default().with(last),
                        false => Some(others).filter(|roles| !roles.is_empty()).unwrap_or(others.with(0)),
                    };
                } else if is_side(record) {
                    record.roles =
                        if dice == 0 && !has_stragglers { Roles::default() } else { Roles::default().with(0) };
                    record.position.time -= if has_stragglers { dice as Time * 9 } else { 0 };
                    let is_in_time = |time: &Time| watermark < self.first_end(*time) + lateness;
                    record.fields.insert("from", (record.time()..).find(is_in_time).unwrap().to_string());
                }
                if is_side(record) && !matches!(self.1, Side::Context { .. }) {
                    record.entity = record.field("card").unwrap_or("k0").to_owned();
                }
            }
            watermark = input.reached.settled;
        }
        trace
    }

    fn filled(&self, event: &Record, records: &BTreeMap<&str, Vec<&Record>>) -> Option<Record> {
        let (key, ttl) = match self.1 {
            Side::Context { ttl } => (Some(event.entity.as_str()), Some(ttl)),
            Side::Table { ttl } => (event.field("card"), ttl),
            Side::Broadcast => return Some(event.clone()),
        };
        let holds = |it: &&&Record| is_side(it) && it.field("from").unwrap().parse::<Time>().unwrap() <= event.time();
        let latest = key.and_then(|key| records.get(key)?.iter().rfind(holds));
        let row = latest.filter(|it| !it.roles.is_empty() && ttl.is_none_or(|ttl| event.time() < it.time() + ttl));
        let mut event = event.clone();
        event.fields.remove("amount");
        event.fields.extend(row.and_then(|row| row.field("amount")).map(|amount| ("amount", amount.to_owned())));
        if !event.field("amount").and_then(|it| it.parse::<f64>().ok()).is_some_and(|amount| amount >= 1.0) {
            event.roles = event.roles.without(Roles::default().with(0));
        }
        Some(event).filter(|event| !event.roles.is_empty())
    }
}

impl Twin for Sided {
    fn scope(&self) -> Scope {
        self.0.scope_with(|setup: &mut Setup| {
            let mut column = |name: &str| {
                let read = |role| setup.column(role, Reading::Text(name.into()), Place::role(role, "where"));
                (0..self.roles()).map(read).collect::<Vec<_>>()[0]
            };
            let (card, amount) = (column("card"), column("amount"));
            let (matches, ttl) = match self.1 {
                Side::Context { ttl } => (None, Some(ttl)),
                Side::Table { ttl } => (Some(card), ttl),
                Side::Broadcast => {
                    let broadcast =
                        Broadcast { source: 1, roles: Roles::default().with(self.roles() - 1), matches: card };
                    return SideInputs { broadcasts: vec![broadcast], ..SideInputs::default() };
                }
            };
            let condition = Condition::compile("amount >= 1", &mut |_| Ok(0)).unwrap();
            SideInputs {
                broadcasts: Vec::new(),
                lookups: vec![Lookup { source: 1, matches, ttl: ttl.map(Duration::from_micros), events: None }],
                fills: vec![LookupColumn {
                    column: amount,
                    roles: (0..self.roles()).collect(),
                    lookup: 0,
                    field: Some(0),
                }],
                deferred: vec![DeferredCondition {
                    role: 0,
                    condition,
                    columns: vec![amount],
                    names: vec!["amount".into()],
                }],
            }
        })
    }

    fn roles(&self) -> usize {
        self.0.roles()
    }

    fn scale(&self, rng: &mut Rng) -> (Time, Time) {
        self.0.scale(rng)
    }

    fn first_end(&self, time: Time) -> Time {
        self.0.first_end(time)
    }

    fn rests_on_absence(&self) -> bool {
        self.0.rests_on_absence()
    }

    fn with_sides(&self, records: &BTreeMap<&str, Vec<&Record>>) -> Option<BTreeMap<String, Vec<Record>>> {
        let broadcast = || records.values().flatten().filter(|it| is_side(it) && self.1 == Side::Broadcast);
        let seen = |own: &[&Record]| {
            let own = own.iter().filter(|it| !is_side(it)).copied().chain(broadcast().map(|it| &**it));
            let mut events: Vec<_> = own.filter_map(|event| self.filled(event, records)).collect();
            events.sort_by_key(|event| event.position);
            events
        };
        Some(records.iter().map(|(entity, own)| ((*entity).to_owned(), seen(own))).collect())
    }

    fn matches(&self, events: &[&Record]) -> Vec<Match> {
        let own: Vec<_> = events.iter().copied().filter(|it| !is_side(it)).collect();
        let judge = |(start, end): (Time, Time)| {
            let inside = || events.iter().copied().filter(|it| (start..end).contains(&it.time()));
            let is_named = |key: &str| inside().any(|it| it.roles.contains(0) && it.field("card") == Some(key));
            let counted: Vec<_> = inside().filter(|it| !is_side(it) || is_named(&it.entity)).collect();
            Some(Match { start, first_event: None, due: end, said: self.0.judge(&counted, end)? })
        };
        self.0.shape.windows(&own).into_iter().filter_map(judge).collect()
    }

    fn swallowed_by(&self, events: &[&Record], start: Time) -> Option<Time> {
        self.0.swallowed_by(events, start)
    }
}

fn check(kinds: &[Kind], side: fn(&mut Rng) -> Side) {
    let (mut cases, mut with_output) = (0, 0);
    for_seeds(150, |rng| {
        let (kind, side) = (pick(rng, kinds), side(rng));
        let settings = std::iter::repeat_with(|| Settings::random(rng, kind)).find(|it| it.roles() > 1).unwrap();
        let twin = Sided(settings, side);
        let traffic = if side != Side::Broadcast && rng.u8(..20) == 0 { Traffic::Busy } else { Traffic::Light };
        let trace = Arc::new(twin.trace(rng, traffic));
        let plan = if rng.bool() { Plan::straight(rng, &trace) } else { Plan::interrupted(rng, &trace) };
        let expected = expect(&twin, &trace);
        run(&twin.scope(), &trace, &plan).assert_is(&expected, &(&twin, trace.emit, trace.lateness, &plan));
        cases += 1;
        with_output += u64::from(!expected.lines.is_empty());
    });
    assert!(with_output >= cases / 5, "only {with_output} of {cases} traces have a correlation");
}

const REVISABLE: [Kind; 4] = [Kind::Tumbling, Kind::Sliding, Kind::Around, Kind::Session];

#[test]
fn broadcast_events_join_the_windows_that_name_their_key() {
    check(&REVISABLE[..3], |_| Side::Broadcast);
}

#[test]
fn an_event_sees_its_entitys_context_as_of_its_time() {
    check(&REVISABLE, |rng| Side::Context { ttl: pick(rng, &[1, 5, 20, 1000]) });
}

#[test]
fn an_event_sees_a_table_as_of_its_time() {
    check(&REVISABLE, |rng| Side::Table { ttl: pick(rng, &[None, None, Some(20)]) });
}
