//! Why there is no output, or less than there should be, and what to try.
//!
//! Causes are looked for in the order in which a record meets them, and what merely follows from one is left out: a
//! source that cannot be read also stalls its scopes, and those emit nothing.

mod scopes;
mod sources;
mod stalls;
mod times;

use corrflow_dataflows::Duration;

use super::describe::Facts;
use super::{Diagnosis, Report, Severity, now};
use crate::governor::Step;
use crate::output::round_up;

pub(super) const LATE: &str = "late";
pub(super) const STALLED: &str = "stalled_partition";
pub(super) const SUSPENDED: &str = "suspended";
pub(super) const OVERLOAD: &str = "overload";
pub(super) const OUTAGE: &str = "outage";
const UNRESPONSIVE: &str = "unresponsive";

/// A run that has not reported for longer is taken to be stuck, or gone.
const LONGEST_SILENCE: Duration = Duration::from_secs(15);

pub(super) fn diagnose(facts: &Facts<'_>) -> Vec<Diagnosis> {
    let unreadable: Vec<_> = (0..facts.plan.sources.len()).map(|source| sources::unreadable(facts, source)).collect();
    let mut found: Vec<_> = outage(facts).into_iter().chain(overload(facts)).collect();
    found.extend(unreadable.iter().flatten().cloned());
    found.extend((0..unreadable.len()).filter_map(|source| times::wrong_unit(facts, source)));
    let mut keys = Vec::new();
    for (index, scope) in facts.plan.scopes.iter().enumerate() {
        let mut own = scopes::wrong_keys(facts, index, &mut keys);
        own.extend(scopes::late(facts, index));
        own.extend(stalls::stalled(facts, index, |source| unreadable[source].is_none()));
        own.extend(scopes::given_up(facts, index));
        if own.is_empty() && scope.inputs.iter().all(|input| unreadable[input.source].is_none()) {
            own.extend(scopes::fruitless(facts, index));
        }
        found.extend(own.into_iter().map(|it| Diagnosis { scope: Some(scope.name.clone()), ..it }));
    }
    for source in (0..unreadable.len()).filter(|source| unreadable[*source].is_none()) {
        found.extend(sources::missing_fields(facts, source, &keys));
    }
    found.sort_by_key(|diagnosis| diagnosis.severity);
    found
}

fn outage(facts: &Facts<'_>) -> Option<Diagnosis> {
    let outage = facts.beat.as_ref()?.outage.clone()?;
    Some(Diagnosis::warning(OUTAGE, outage, "check the brokers and the network; the run goes on once they answer"))
}

fn overload(facts: &Facts<'_>) -> Option<Diagnosis> {
    let step = Some(facts.vitals.step).filter(|step| *step > Step::None)?;
    let what = format!("input comes faster than it is taken, and the run is at the overload step `{}`", step.name());
    let advice = match facts.plan.overload.last_step > Step::Backpressure {
        true => "add workers or processes; if this is a backlog, use --backfill",
        false => "add workers or processes; the input waits in its log, and nothing is given up",
    };
    Some(Diagnosis::warning(OVERLOAD, what, advice))
}

impl Diagnosis {
    pub(super) fn warning(code: &str, what: impl Into<String>, advice: impl Into<String>) -> Self {
        let (code, what, advice) = (code.to_owned(), what.into(), advice.into());
        Self { code, severity: Severity::Warning, source: None, scope: None, what, advice, example: None }
    }

    fn note(code: &str, what: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { severity: Severity::Note, ..Self::warning(code, what, advice) }
    }

    /// Whether it keeps the run from doing any work.
    pub fn is_standstill(&self) -> bool {
        [OUTAGE, UNRESPONSIVE].contains(&self.code.as_str())
    }
}

impl Report {
    /// A run that is stuck cannot say so itself, so whoever reads its last report does.
    pub(super) fn checked_for_silence(mut self) -> Self {
        let silence = self.reported_at.filter(|_| !self.phase.is_over()).map(|at| now().saturating_sub(at.micros()));
        if let Some(silence) = silence.filter(|silence| *silence > LONGEST_SILENCE.micros()) {
            let what = format!("the run has not reported for {}, so these figures are that old", roughly(silence));
            let advice = "check that it is running, and that its brokers, its disk and its peers answer";
            self.diagnoses.insert(0, Diagnosis::warning(UNRESPONSIVE, what, advice));
        }
        self
    }
}

fn roughly(micros: i64) -> Duration {
    Duration::from_micros(round_up(Duration::from_micros(micros).micros()))
}

/// `part` of `all`, as the start of a sentence about them.
fn share(part: u64, all: u64) -> String {
    if part == all { "all".to_owned() } else { format!("{:.1}% of the", part as f64 * 100.0 / all as f64) }
}
