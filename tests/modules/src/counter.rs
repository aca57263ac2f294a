//! `counter`: each pane's counts, first events and total, as `co_occurrence` gives them, or with a mistake to order.

use std::collections::HashMap;
use std::sync::Arc;

use corrflow::module::{
    Collection, Digest, Event, EventModule, Field, Finding, Number, Outline, Pane, Windows, digest,
};
use serde::Deserialize;

const MAX_EVIDENCE: usize = 3;

#[derive(Deserialize)]
pub struct Counter {
    window: Windows,
    amount: Field,
    mistake: Option<Mistake>,
    /// It panics if it is shown more additions and retractions than this.
    most_updates: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mistake {
    KeepsFirstArrival,
    TellsWorkers,
    UndeclaredField,
    MissingRole,
    Due,
    NextWindow,
    OtherSubject,
    OneSubject,
    ExtraValue,
    ExtraCount,
    StrayRole,
    Negates,
    Panics,
}

impl EventModule for Counter {
    fn declare(&mut self, scope: &mut Outline<'_>) -> Windows {
        match self.mistake {
            Some(Mistake::UndeclaredField) => {}
            Some(Mistake::MissingRole) => _ = scope.role("refund"),
            _ => scope.read("amount", &mut self.amount),
        }
        scope.value("total");
        self.window.clone()
    }

    fn correlate<'scope>(&'static self, events: Collection<'scope, (Pane, Event)>) -> Collection<'scope, Finding> {
        let (workers, mut firsts, mut updates) = (events.inner.scope().peers(), HashMap::new(), 0);
        let events = events.filter(move |(pane, event)| {
            updates += 1;
            assert!(self.most_updates.is_none_or(|most| updates <= most), "too many updates");
            self.mistake != Some(Mistake::KeepsFirstArrival)
                || *firsts.entry(pane.clone()).or_insert(event.position) == event.position
        });
        let findings =
            digest(events, MAX_EVIDENCE, &[&self.amount]).map(move |(pane, it)| self.find(pane, &it, workers));
        if self.mistake == Some(Mistake::Negates) { findings.negate() } else { findings }
    }
}

impl Counter {
    fn find(&self, Pane { window, entity }: Pane, events: &Digest, workers: usize) -> Finding {
        let mut finding = Finding::about(entity, window).with_events(events).with_value(events.sum(&self.amount));
        let content = Arc::make_mut(&mut finding.content);
        match self.mistake {
            Some(Mistake::TellsWorkers) => content.values[0] = Some(Number::from(workers as u64)),
            Some(Mistake::Due) => finding.due -= 1,
            Some(Mistake::NextWindow) => {
                content.end += window.end - window.start;
                (finding.identity.start, finding.due) = (window.end, content.end);
            }
            Some(Mistake::OtherSubject) => finding.identity.subject.push('!'),
            Some(Mistake::OneSubject) => finding.identity.subject = "all".into(),
            Some(Mistake::ExtraValue) => content.values.push(None),
            Some(Mistake::ExtraCount) => content.counts.resize(9, None),
            Some(Mistake::StrayRole) => content.evidence[0].role = 200,
            Some(Mistake::Panics) => panic!("a slip of the user's"),
            _ => {}
        }
        finding
    }
}
