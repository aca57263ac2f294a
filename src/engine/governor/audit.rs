//! Writes `audit` and `dlq.shed`: what was decided, and exactly what was given up.

use std::collections::BTreeMap;

use corrflow_dataflows::runtime::{GapCause, PartitionId, Withheld};
use corrflow_dataflows::{Offset, Position, Tick, Time};
use serde_json::json;

use crate::base::log::{self, Level, LogEvent};
use crate::plan::{Plan, Scope, ScopeIndex};
use crate::record::{
    Audit, AuditAction, AuditFigures, BudgetFigures, Instant, Lines, Original, OverloadFigures, Shed, ShedItem,
    ShedReason, Stream, Window, correlation_id, event_id, sortable,
};

/// Sort keys. Within a tick, `dlq.shed` lists what was shed from state, then what was turned away, then what was
/// withheld.
const FROM_STATE: &[u8] = b"0";
const TURNED_AWAY: &[u8] = b"1";
const WITHHELD: &[u8] = b"2";

/// Writes the records of one tick, about one scope or about none.
pub(crate) struct AuditWriter<'a> {
    pub plan: &'a Plan,
    pub scope: Option<&'a Scope>,
    pub tick: Tick,
    pub clock: Time,
    /// Set while the decisions follow from a new step of overload, whose figures each record then has.
    pub overload: Option<OverloadFigures>,
    /// All workers decide the same, and one writes it down.
    pub is_leader: bool,
    pub lines: &'a mut Lines,
}

impl<'a> AuditWriter<'a> {
    /// For `dlq.shed`, which each worker writes for its own events.
    pub fn of(plan: &'a Plan, scope: ScopeIndex, tick: Tick, clock: Time, lines: &'a mut Lines) -> Self {
        Self { plan, scope: Some(&plan.scopes[scope]), tick, clock, overload: None, is_leader: false, lines }
    }

    /// Records keep the order in which they are written.
    pub fn record(&mut self, action: AuditAction, figures: AuditFigures) {
        if !self.is_leader {
            return;
        }
        let (scope, figures) =
            (self.scope.map(|it| it.name.as_str()), AuditFigures { overload: self.overload, ..figures });
        warn_of(action, scope, &figures);
        let reason = figures.budget.map(|_| "state_budget").or(figures.overload.map(|_| "overload"));
        let record = Audit {
            pipeline: self.plan.name.clone(),
            scope: scope.map(str::to_owned),
            action,
            clock: Instant(self.clock),
            reason: reason.map(str::to_owned),
            figures,
        };
        let order = [&[u8::MAX][..], &self.lines.len().to_be_bytes()];
        self.lines.push(self.tick, Stream::Audit, &order, scope.map(str::as_bytes), &record);
    }

    fn shed(&mut self, order: &[&[u8]], key: Option<&[u8]>, reason: ShedReason, item: ShedItem) {
        let (pipeline, scope) = (self.plan.name.clone(), self.scope.map_or("", |scope| &scope.name));
        let record = Shed { pipeline, scope: scope.to_owned(), reason, clock: Instant(self.clock), item };
        self.lines.push(self.tick, Stream::Shed, &[order, &[scope.as_bytes()]].concat(), key, &record);
    }

    fn event(&self, source: usize, id: Option<&str>, at: Position, entity: Option<&str>) -> ShedItem {
        let source = &self.plan.sources[source];
        let place = source.offset(at.offset);
        ShedItem::Event {
            source: source.name.clone(),
            id: event_id(id, at.partition, place),
            partition: at.partition,
            offset: place.offset,
            item: place.item,
            time: Instant(at.time),
            entity: entity.map(str::to_owned),
        }
    }

    /// Records an event that had been admitted, and was shed from state.
    pub fn shed_from_state(&mut self, entity: &str, id: Option<&str>, at: Position) {
        let Some(scope) = self.scope else { return };
        let event = self.event(scope.inputs[usize::from(at.source)].source, id, at, Some(entity));
        let order =
            [FROM_STATE, &sortable(at.time), &[at.source], &at.partition.to_be_bytes(), &at.offset.to_be_bytes()];
        let order = [&order[..], &[scope.name.as_bytes(), b"\0", entity.as_bytes()]].concat();
        self.shed(&order, Some(entity.as_bytes()), ShedReason::StateShed, event);
    }

    pub fn turned_away(&mut self, cause: GapCause, original: &Original<'_>) {
        let Original { log, after, id, key, .. } = original;
        let event = self.event(log.source as usize, id.as_deref(), original.position(0), None);
        let item = Offset::of(original.offset).item.map(u16::to_be_bytes);
        let place = [&after.to_be_bytes()[..], item.as_ref().map_or(&[], |item| item)].concat();
        let order = [TURNED_AWAY, &log.source.to_be_bytes(), &log.partition.to_be_bytes(), &place];
        self.shed(&order, key.as_deref(), cause.into(), event);
    }

    /// Records that the scope's events from offset `from` up to `to` were turned away. `events` counts them, if they
    /// were read.
    pub fn turned_away_range(&mut self, cause: GapCause, log: PartitionId, [from, to]: [u64; 2], events: Option<u64>) {
        let source = self.plan.sources[log.source as usize].name.clone();
        let range = ShedItem::Offsets { source, partition: log.partition, from, to, events };
        let order = [TURNED_AWAY, &log.source.to_be_bytes(), &log.partition.to_be_bytes(), &from.to_be_bytes()];
        self.shed(&order, None, cause.into(), range);
    }

    /// Records a correlation that was withheld, or an attempt of a sequence that was given up.
    pub fn withheld(&mut self, withheld: &Withheld) {
        let Withheld { identity, end, confidence, reason, .. } = withheld;
        let id = correlation_id(self.scope.map_or("", |scope| &scope.name), identity);
        let item = ShedItem::Correlation {
            correlation: id.clone(),
            entity: identity.subject.to_string(),
            window: Window::new(identity.start, *end),
            confidence: confidence.map(|confidence| confidence.get()),
        };
        let order = [WITHHELD, &sortable(identity.start), id.as_bytes()];
        self.shed(&order, Some(identity.subject.as_bytes()), (*reason).into(), item);
    }
}

/// Logs the decisions that whoever operates the run should hear of at once.
fn warn_of(action: AuditAction, scope: Option<&str>, figures: &AuditFigures) {
    let (name, message) = match (action, scope.zip(figures.budget), figures.overload) {
        (AuditAction::Suspend, Some((scope, BudgetFigures { budget, bytes, .. })), _) => (
            "suspended",
            format!(
                "scope `{scope}` is suspended: its state of {bytes} bytes has reached its state_budget of {budget}, and \
                 shedding makes no room; it takes events again once some of that state has gone, or with a larger budget"
            ),
        ),
        (AuditAction::Warn, Some((scope, BudgetFigures { state, .. })), _) => {
            ("state_budget", format!("scope `{scope}` has used 80% of its state_budget: {}", json!(state)))
        }
        (AuditAction::Overload, _, Some(OverloadFigures { step, lag_seconds, .. })) => {
            ("overload", format!("overload: at step {} with a lag of {lag_seconds:?} s", json!(step)))
        }
        _ => return,
    };
    log::limited(Level::Warning, LogEvent { scope, ..LogEvent::named(name) }, message);
}

/// The ranges of offsets that were turned away in one live tick, each with its number of events. Writing a record for
/// each event would cost the very time that turning them away is meant to save.
#[derive(Default)]
pub(crate) struct ShedRanges(pub BTreeMap<(ScopeIndex, PartitionId, GapCause), ([u64; 2], u64)>);

impl ShedRanges {
    /// Offsets come in order.
    pub fn add(&mut self, scope: ScopeIndex, cause: GapCause, log: PartitionId, offset: u64) {
        let ([_, to], events) = self.0.entry((scope, log, cause)).or_insert(([offset; 2], 0));
        (*to, *events) = (offset + 1, *events + 1);
    }
}
