//! Writes `audit` and `dlq.shed`: what was decided, and exactly what was given up.

use std::collections::BTreeMap;

use corrflow_dataflows::runtime::{GapCause, PartitionId, Withheld};
use corrflow_dataflows::{Offset, Position, Tick, Time};
use serde_json::{Value, json};

use crate::base::log::{self, Event, Level};
use crate::plan::{Plan, Scope};
use crate::record::{Lines, Original, Stream, instant, sortable};

/// Within a tick, `dlq.shed` has what went from state, then what was turned away, then what was not emitted.
const FROM_STATE: &[u8] = b"0";
const TURNED_AWAY: &[u8] = b"1";
const WITHHELD: &[u8] = b"2";

/// Writes the records of one tick, about one scope or about none.
pub(crate) struct AuditWriter<'a> {
    pub plan: &'a Plan,
    pub scope: Option<&'a Scope>,
    pub tick: Tick,
    pub clock: Time,
    /// What is added to each audit record.
    pub common: &'a Value,
    /// All workers decide the same, and one writes it down.
    pub is_leader: bool,
    pub lines: &'a mut Lines,
}

impl<'a> AuditWriter<'a> {
    /// For `dlq.shed`, which each worker writes for its own events.
    pub fn of(plan: &'a Plan, scope: usize, tick: Tick, clock: Time, lines: &'a mut Lines) -> Self {
        Self { plan, scope: Some(&plan.scopes[scope]), tick, clock, common: &Value::Null, is_leader: false, lines }
    }

    /// Records keep the order in which they are written.
    pub fn record(&mut self, action: &str, figures: Value) {
        if !self.is_leader {
            return;
        }
        let scope = self.scope.map(|scope| scope.name.as_str());
        let head =
            json!({ "pipeline": self.plan.name, "scope": scope, "action": action, "clock": instant(self.clock) });
        let record = joined([head, self.common.clone(), figures]);
        let warn = |name, message: std::fmt::Arguments<'_>| {
            log::limited(Level::Warning, Event { scope, ..Event::named(name) }, message);
        };
        match (action, scope) {
            ("suspend", Some(scope)) if record["reason"] == "state_budget" => warn(
                "suspended",
                format_args!(
                    "scope `{scope}` is suspended: its state of {} bytes has reached its state_budget of {}, and shedding \
                     makes no room; it takes events again once some of that state has gone, or with a larger budget",
                    record["bytes"], record["budget"]
                ),
            ),
            ("warn", Some(scope)) => warn(
                "state_budget",
                format_args!("scope `{scope}` has used 80% of its state_budget: {}", record["state"]),
            ),
            ("overload", _) => warn(
                "overload",
                format_args!("overload: at step {} with a lag of {} s", record["step"], record["lag_seconds"]),
            ),
            _ => {}
        }
        let order = [&[u8::MAX][..], &self.lines.len().to_be_bytes()];
        self.lines.push(self.tick, Stream::Audit, &order, scope.map(str::as_bytes), |out| {
            out.extend(record.to_string().bytes())
        });
    }

    fn shed(&mut self, order: &[&[u8]], key: Option<&[u8]>, reason: Value, details: Value) {
        let scope = self.scope.map_or("", |scope| &scope.name);
        let head =
            json!({ "pipeline": self.plan.name, "scope": scope, "reason": reason, "clock": instant(self.clock) });
        let (record, order) = (joined([head, details]), [order, &[scope.as_bytes()]].concat());
        self.lines.push(self.tick, Stream::Shed, &order, key, |out| out.extend(record.to_string().bytes()));
    }

    fn event(&self, source: usize, id: Option<&str>, Position { time, partition, offset, .. }: Position) -> Value {
        let (offset, source) = (self.plan.sources[source].offset(offset), &self.plan.sources[source].name);
        let id = id.map_or_else(|| format!("{partition}:{offset}"), str::to_owned);
        joined([
            json!({ "source": source, "id": id, "partition": partition }),
            json!(offset),
            json!({ "time": instant(time) }),
        ])
    }

    /// An event that had been admitted.
    pub fn shed_from_state(&mut self, entity: &str, id: Option<&str>, at: Position) {
        let Some(scope) = self.scope else { return };
        let event =
            joined([self.event(scope.inputs[usize::from(at.source)].source, id, at), json!({ "entity": entity })]);
        let order =
            [FROM_STATE, &sortable(at.time), &[at.source], &at.partition.to_be_bytes(), &at.offset.to_be_bytes()];
        self.shed(
            &[&order[..], &[scope.name.as_bytes(), b"\0", entity.as_bytes()]].concat(),
            Some(entity.as_bytes()),
            json!(GapCause::StateShed),
            event,
        );
    }

    pub fn turned_away(&mut self, cause: GapCause, original: &Original<'_>) {
        let Original { log, after, id, key, .. } = original;
        let event = self.event(log.source as usize, id.as_deref(), original.position(0));
        let item = Offset::of(original.offset).item.map(u16::to_be_bytes);
        let place = [&after.to_be_bytes()[..], item.as_ref().map_or(&[], |item| item)].concat();
        let order = [TURNED_AWAY, &log.source.to_be_bytes(), &log.partition.to_be_bytes(), &place];
        self.shed(&order, key.as_deref(), json!(cause), event);
    }

    /// The scope's events among the offsets `from` up to `to`; how many, if they were read.
    pub fn turned_away_range(&mut self, cause: GapCause, log: PartitionId, [from, to]: [u64; 2], events: Option<u64>) {
        let source = &self.plan.sources[log.source as usize].name;
        let range = json!({ "source": source, "partition": log.partition, "from": from, "to": to, "events": events });
        let order = [TURNED_AWAY, &log.source.to_be_bytes(), &log.partition.to_be_bytes(), &from.to_be_bytes()];
        self.shed(&order, None, json!(cause), range);
    }
}

/// A correlation that would have been final, or an attempt that might have been one.
pub(crate) fn write_withheld(audit: &mut AuditWriter<'_>, id: &str, withheld: &Withheld) {
    let Withheld { identity, end, confidence, reason, .. } = withheld;
    let mut correlation = json!({
        "correlation": id,
        "entity": identity.subject.as_str(),
        "window": { "start": instant(identity.start), "end": instant(*end) },
    });
    if let Some(confidence) = confidence {
        correlation["confidence"] = json!(confidence.get());
    }
    audit.shed(
        &[WITHHELD, &sortable(identity.start), id.as_bytes()],
        Some(identity.subject.as_bytes()),
        json!(reason),
        correlation,
    );
}

fn joined<const N: usize>(objects: [Value; N]) -> Value {
    let fields = |object| if let Value::Object(fields) = object { Some(fields) } else { None };
    Value::Object(objects.into_iter().filter_map(fields).flatten().collect())
}

/// What shut admission_states turned away in one live tick. A record for each event would cost what shutting them is to save.
#[derive(Default)]
pub(crate) struct ShedRanges(pub BTreeMap<(usize, PartitionId, GapCause), ([u64; 2], u64)>);

impl ShedRanges {
    /// Offsets come in order.
    pub fn add(&mut self, scope: usize, cause: GapCause, log: PartitionId, offset: u64) {
        let ([_, to], events) = self.0.entry((scope, log, cause)).or_insert(([offset; 2], 0));
        (*to, *events) = (offset + 1, *events + 1);
    }
}
