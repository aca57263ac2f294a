//! Diagnoses: why there is no output, or less than there should be, and what to try.
//!
//! Causes are looked for in the order in which a record meets them. What merely follows from a cause is left out: a
//! source that cannot be read also stalls its scopes, and only the source is reported.

mod arrivals;
mod duplicates;
mod library;
mod roles;
mod scopes;
mod sources;
mod stalls;
mod values;

use corrflow_dataflows::Duration;

use super::observation::Observation;
use super::{Diagnosis, Mode, Phase, Severity};
use crate::engine::input::Spellings;
use crate::plan::{FEW_SCOPES, Step};
use crate::record::round_up;

pub(super) const LATE: &str = "late";
pub(super) const STALLED: &str = "stalled_partition";
pub(super) const SUSPENDED: &str = "suspended";
pub(super) const OVERLOAD: &str = "overload";
pub(super) const OUTAGE: &str = "outage";
pub(super) const UNRESPONSIVE: &str = "unresponsive";
pub(super) const TABLE_UNREADABLE: &str = "table_unreadable";

/// A live run gets a note once it has read nothing for so many times its `patience`.
const QUIET: i64 = 10;

pub(super) struct Diagnosed {
    pub diagnoses: Vec<Diagnosis>,
    /// For each scope, the codes of the warnings about it.
    pub warnings: Vec<Vec<String>>,
}

pub(super) fn diagnose(observed: &Observation<'_>) -> Diagnosed {
    let unreadable: Vec<_> =
        (0..observed.plan.sources.len()).map(|source| sources::unreadable(observed, source)).collect();
    let mut found: Vec<_> = [outage(observed), overload(observed), quiet(observed)].into_iter().flatten().collect();
    // The missing fields that have a diagnosis already, by source and slot.
    let mut keys = Vec::new();
    for (source, unreadable) in
        unreadable.iter().enumerate().filter(|(source, _)| !observed.is_read_by_another(*source))
    {
        let arrival = arrivals::wrong(observed, source, &mut keys);
        let mut own = Vec::new();
        if !arrivals::explains_quarantine(observed, source) {
            own.extend(unreadable.clone().or_else(|| sources::quarantined(observed, source)));
        }
        let others = [sources::wrong_time_unit, duplicates::many, sources::stale_table]
            .map(|diagnose| diagnose(observed, source));
        own.extend(arrival.into_iter().chain(others.into_iter().flatten()));
        own.extend(values::non_numbers(observed, source));
        found.extend(own.into_iter().map(|it| it.about_source(&observed.plan.sources[source].name)));
    }
    let is_readable = |source: usize| unreadable[source].is_none();
    let (is_of_library, mut warnings) =
        (library::membership(observed.plan), vec![Vec::new(); observed.plan.scopes.len()]);
    for (index, scope) in observed.plan.scopes.iter().enumerate().filter(|(_, scope)| scope.is_enabled) {
        let mut own = scopes::wrong_keys(observed, index, &mut keys);
        own.extend(scopes::late(observed, index));
        own.extend(stalls::stalled(observed, index, is_readable));
        own.extend(scopes::given_up(observed, index));
        own.extend(values::excluded(observed, index));
        let empty_roles = roles::without_events(observed, index, is_readable);
        own.extend(empty_roles.iter().map(|role| roles::diagnose(observed, index, *role)));
        let has_events = observed.totals.scopes[index].matched() > 0;
        if is_of_library(scope) {
            own.retain(|it| it.severity == Severity::Warning);
        } else if !empty_roles.iter().any(|role| roles::prevents_output(observed, index, *role))
            && (has_events || scope.inputs.iter().all(|input| is_readable(input.source)))
        {
            own.extend(scopes::no_output(observed, index));
        }
        warnings[index].extend(own.iter().filter(|it| it.severity == Severity::Warning).map(|it| it.code.clone()));
        warnings[index].dedup();
        found.extend(own.into_iter().map(|it| Diagnosis { scope: Some(scope.name.clone()), ..it }));
    }
    if observed.plan.scopes.len() > FEW_SCOPES {
        found = library::merged(found);
        found.extend(library::no_output(observed));
    }
    for source in (0..unreadable.len()).filter(|source| is_readable(*source)) {
        found.extend(sources::missing_fields(observed, source, &keys));
    }
    for lookalike in observed.spellings.found() {
        let source = &observed.plan.sources[lookalike.source].name;
        found.push(Diagnosis::note(Spellings::CODE, lookalike.what, lookalike.advice).about_source(source));
    }
    found.sort_by_key(|diagnosis| diagnosis.severity);
    Diagnosed { diagnoses: found, warnings }
}

/// A live run whose input has stopped. One that never had any gets a note for each scope instead.
fn quiet(observed: &Observation<'_>) -> Option<Diagnosis> {
    let is_live = observed.mode == Mode::Run && observed.phase == Phase::Running && observed.totals.read() > 0;
    (is_live && observed.quiet / QUIET > observed.plan.overload.patience.micros()).then(|| {
        let what = format!("no source has given a record for {}", roughly(observed.quiet));
        Diagnosis::note("no_input", what, "if they are not just quiet, check what writes to them")
    })
}

fn outage(observed: &Observation<'_>) -> Option<Diagnosis> {
    let outage = observed.input.as_ref()?.outage.clone()?;
    Some(Diagnosis::warning(OUTAGE, outage, "check the brokers and the network; the run goes on once they answer"))
}

fn overload(observed: &Observation<'_>) -> Option<Diagnosis> {
    let step = Some(observed.stats.step).filter(|step| *step > Step::None)?;
    let what = format!("input comes faster than it is taken, and the run is at the overload step `{}`", step.name());
    let advice = match observed.plan.overload.last_step > Step::Backpressure {
        true => "add workers or processes; if this is a backlog, use --backfill",
        false => "add workers or processes; the input waits in its log, and nothing is given up",
    };
    Some(Diagnosis::warning(OVERLOAD, what, advice))
}

impl Diagnosis {
    pub(super) fn warning(code: &str, what: impl Into<String>, advice: impl Into<String>) -> Self {
        let (code, what, advice) = (code.to_owned(), what.into(), advice.into());
        Self { code, severity: Severity::Warning, source: None, scope: None, scopes: None, what, advice, example: None }
    }

    fn note(code: &str, what: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { severity: Severity::Note, ..Self::warning(code, what, advice) }
    }

    pub(super) fn about_source(self, name: &str) -> Self {
        Self { source: Some(name.to_owned()), ..self }
    }

    /// Whether it keeps the run from doing any work.
    pub fn is_standstill(&self) -> bool {
        self.severity == Severity::Warning && [OUTAGE, UNRESPONSIVE].contains(&self.code.as_str())
    }
}

/// A duration rounded up to a figure that reads well in a message.
pub(super) fn roughly(micros: i64) -> Duration {
    Duration::from_micros(round_up(Duration::from_micros(micros).micros()))
}

/// `part` of `all`, as the start of a sentence about them.
fn share(part: u64, all: u64) -> String {
    if part == all { "all".to_owned() } else { format!("{:.1}% of the", part as f64 * 100.0 / all as f64) }
}
