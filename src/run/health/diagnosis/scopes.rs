//! Diagnoses of scopes that refuse their events, give them up, or emit nothing.

use super::{Diagnosis, LATE, Observation, SUSPENDED, roughly, share};
use crate::base::text::{counted, grouped};
use crate::plan::{ScopeIndex, Subject};
use crate::record::Example;
use crate::run::health::Mode;

/// More late events than this share of a scope's get a warning.
const TOLERATED_LATE: f64 = 0.01;
/// Up to one event in so many may have no entity, as some kinds of record name none.
const TOLERATED_UNRESOLVED: u64 = 10;
const FIELDS_LISTED: usize = 12;

/// Diagnoses events that play a role but have no entity. Adds to `keys` each key field that no record had.
pub(super) fn wrong_keys(
    observed: &Observation<'_>,
    index: ScopeIndex,
    keys: &mut Vec<(usize, usize)>,
) -> Vec<Diagnosis> {
    let (scope, counts) = (&observed.plan.scopes[index], &observed.recent.scopes[index]);
    let mut found = Vec::new();
    for input in scope.inputs.iter().filter(|input| counts.unresolved > 0 && !input.usage.is_rows()) {
        let (source, totals) = (&observed.plan.sources[input.source], &observed.totals.sources[input.source]);
        let (name, is_most) = (&source.name, counts.unresolved * 2 > counts.matched());
        let is_many = counts.unresolved * TOLERATED_UNRESOLVED > counts.matched();
        let code = |of_most| if is_most { of_most } else { "no_entity" };
        let is_unseen = |slot: &&usize| totals.unseen.as_ref().is_some_and(|unseen| unseen.contains(slot));
        let (slots, key): (&[usize], _) = match &input.subject {
            Subject::Key(slots) => (slots, source.describe(slots)),
            Subject::Message => (&[], "the Kafka key".to_owned()),
            Subject::Identifiers(_) => (&[], "every identifier".to_owned()),
            Subject::ByRole(_) => (&[], "the key of each role that they play".to_owned()),
            Subject::Fixed(_) => continue,
        };
        let most =
            format!("{} events of scope `{}` have no entity", share(counts.unresolved, counts.matched()), scope.name);
        let examples = ["no_key", "no_alias"].map(|reason| totals.examples.get(reason));
        let (code, what, advice, example) = match (slots.iter().find(is_unseen), examples) {
            (Some(&slot), [Some(example), _]) => {
                keys.push((input.source, slot));
                let what = format!(
                    "scope `{}` finds no entity in source `{name}`: no record has the key field {}",
                    scope.name,
                    source.describe(&[slot])
                );
                let advice = match scope.roles.iter().any(|role| role.has_own_key) {
                    true => "correct the role's `entity_key`".to_owned(),
                    false => format!("correct `{}` in the source's `entities`", input.class),
                };
                ("wrong_key", what, advice + &choices(&source.layout.fields[slot], example), example)
            }
            (_, [_, Some(example)]) if is_many && matches!(input.subject, Subject::Identifiers(_)) => {
                let what = format!("{most}: no alias names the identifiers of source `{name}`");
                let advice = "check that the aliases are read, and that both spell the identifiers alike";
                (code("no_alias"), what, advice.to_owned(), example)
            }
            (_, [Some(example), _]) if is_many => {
                let advice = "check that this is the field that names the entity; dlq.resolution has the records";
                let what = format!("{most}: in source `{name}`, {key} is null, empty or an object");
                (code("wrong_key"), what, advice.to_owned(), example)
            }
            _ => continue,
        };
        let (source, example) = (Some(name.clone()), Some(example.raw.clone()));
        found.push(Diagnosis { source, example, ..Diagnosis::warning(code, what, advice) });
    }
    found
}

/// The end of a piece of advice, which offers the example's fields in place of a `wrong` one.
pub(super) fn choices(wrong: &str, Example { fields, .. }: &Example) -> String {
    let likeness = |field: &String| strsim::jaro_winkler(&wrong.to_lowercase(), &field.to_lowercase());
    let nearest = fields.iter().max_by(|one, other| likeness(one).total_cmp(&likeness(other)));
    match nearest.map(|field| (field, likeness(field))) {
        None => String::new(),
        Some((field, 0.8..)) if field != wrong => format!("; did you mean `{field}`?"),
        Some(_) => format!("; its records have `{}`", fields[..fields.len().min(FIELDS_LISTED)].join("`, `")),
    }
}

pub(super) fn late(observed: &Observation<'_>, index: ScopeIndex) -> Option<Diagnosis> {
    let (scope, counts) = (&observed.plan.scopes[index], &observed.recent.scopes[index]);
    let late = counts.late.count();
    let share = Some(late as f64 / (late + counts.admitted) as f64).filter(|share| *share > TOLERATED_LATE)?;
    let events = format!("{:.1}% of the events of scope `{}`", share * 100.0, scope.name);
    let (what, mut advice) = if observed.mode == Mode::Run && !observed.phase.is_over() {
        let (most, nearly_all) = (counts.late.needed_for(0.99)?, counts.late.needed_for(0.999)?);
        let advice = format!("allowed_lateness = \"{most}\" would cover 99% of those, and \"{nearly_all}\" 99.9%");
        (format!("{events} keep coming too late"), advice)
    } else {
        let (most, all) = (counts.late.needed_for(0.9)?, counts.late.needed_for(1.0)?);
        let more = all.micros() - scope.allowed_lateness.micros();
        let skews = scope.inputs.iter().map(|input| &observed.plan.sources[input.source]).filter_map(|source| {
            Some(format!("max_skew = \"{}\" on source `{}`", roughly(source.max_skew?.micros() + more), source.name))
        });
        let advice = format!(
            "to keep them all, set allowed_lateness = \"{all}\" on the scope{}. Or set {}, which delays every result",
            if most < all { format!(" (\"{most}\" keeps nine in ten)") } else { String::new() },
            skews.collect::<Vec<_>>().join(" and "),
        );
        (format!("{events} came too late to count ({})", counted(late, "event")), advice)
    };
    if share > 0.5 {
        advice += match observed.mode {
            Mode::Replay => {
                ". With so many, check that `time` and `arrival` are the right fields, in the same zone, and that no \
                 file is newest first; --batch takes any order"
            }
            Mode::Run => ". With so many, check `time_zone`, the producers' clocks, and that no old data is being sent",
        };
    }
    Some(Diagnosis::warning(LATE, what, advice))
}

pub(super) fn given_up(observed: &Observation<'_>, index: ScopeIndex) -> Option<Diagnosis> {
    let (name, counts) = (&observed.plan.scopes[index].name, &observed.recent.scopes[index]);
    let again =
        "the audit output says why, and dlq.shed which. `corrflow replay --from --to` computes such a stretch again";
    if observed.stats.suspended[index] {
        let remedy = match observed.mode {
            Mode::Run => "unless overload has suspended it, raise or remove its state_budget",
            Mode::Replay => "raise or remove its state_budget",
        };
        let shed = grouped(observed.totals.scopes[index].shed);
        let what = format!("scope `{name}` is suspended, and gave up events ({shed})");
        return Some(Diagnosis::warning(SUSPENDED, what, format!("{remedy}; {again}")));
    }
    let lost = Some(counts.events_given_up() + counts.withheld).filter(|lost| *lost > 0)?;
    let is_sequence = observed.plan.scopes[index].operator.declaration().follows_pattern();
    let again = match is_sequence && counts.events_given_up() == 0 {
        true => "dlq.shed says which, and why. For `max_skipped`, add an equality to `provided`, or raise that key",
        false => again,
    };
    let what = format!("scope `{name}` gave up events or correlations ({})", grouped(lost));
    Some(Diagnosis::warning("shed", what, again))
}

/// The scope has emitted nothing. This is noted even beside a warning, which may not be the only cause.
pub(super) fn no_output(observed: &Observation<'_>, index: ScopeIndex) -> Option<Diagnosis> {
    let (name, counts) = (&observed.plan.scopes[index].name, &observed.totals.scopes[index]);
    let inputs = observed.plan.scopes[index].inputs.iter().filter(|input| !input.usage.is_rows());
    let has_read = inputs.map(|input| &observed.totals.sources[input.source]).any(|source| source.read > 0);
    Some(match () {
        () if counts.emitted() > 0 => return None,
        // A pipeline that has been mended still has the counts of what it set aside.
        () if counts.tried() == 0 && has_read => return None,
        () if counts.matched() > 0 && counts.matched() == counts.unresolved => return None,
        () if counts.tried() == 0 => Diagnosis::note(
            "no_input",
            format!("scope `{name}` has been offered no event"),
            "check the `path`, or the `topic` and `start`, of its sources",
        ),
        () if counts.matched() == 0 => Diagnosis::note(
            "nothing_matches",
            format!("no event plays a role in scope `{name}` ({} tried)", grouped(counts.tried())),
            "check each `where`; text is compared exactly",
        ),
        () => Diagnosis::note(
            "no_correlation",
            format!("scope `{name}` has admitted {} and emitted nothing", counted(counts.admitted, "event")),
            format!(
                "{}`corrflow explain` tells what an entity lacks; check too that all sources spell an entity alike",
                if observed.mode == Mode::Run { "a window closes only when later events come. " } else { "" }
            ),
        ),
    })
}
