//! The sentence for each fact of an explanation. Both the text and the JSON contain these.

use std::fmt::{self, Display, Formatter};

use corrflow_dataflows::{INFINITY, MINUS_INFINITY};

use super::explanation::{Cause, Disposition, EventRef, LeftOut, Moment, WhyNot};
use crate::base::text::{counted, printable};
use crate::engine::{FieldTest, Objection};
use crate::record::{Correlation, Instant, OrderedMap, status_name};

const MAX_ID_CHARS: usize = 60;
const OTHER_CHOICES: &str = "; no other choice of events for the earlier steps is a match either";

impl Display for Moment {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            MINUS_INFINITY => out.write_str("minus infinity"),
            INFINITY => out.write_str("the end of time"),
            time => out.write_str(&Instant(time).to_string()),
        }
    }
}

impl Display for EventRef {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.source, printable(&self.id, MAX_ID_CHARS))?;
        if self.time.0 > crate::record::EARLIEST { write!(out, " of {}", self.time) } else { Ok(()) }
    }
}

impl Display for Disposition {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Admitted { roles, if_context } => {
                let unsure = if_context.iter().map(|role| format!("`{role}` if its context allows"));
                let roles: Vec<_> = roles.iter().map(|role| format!("`{role}`")).chain(unsure).collect();
                write!(out, "was admitted as {}", roles.join(" and "))
            }
            Self::Update => write!(out, "updated the context"),
            Self::Withdrawn => write!(out, "was withdrawn by a change"),
            Self::MovedHere { from } => write!(out, "was moved here from {from:?} by an alias"),
            Self::MovedAway { to } => write!(out, "was moved to {to:?} by an alias"),
            Self::NoChange => {
                write!(out, "changed nothing: it repeats its row, or no alias linked it to this entity yet")
            }
            Self::NoRole { selections, .. } if selections.iter().any(Objection::is_of_log_source) => {
                write!(out, "is not of the rule's log source")
            }
            Self::NoRole { selections, .. } if !selections.is_empty() => {
                write!(out, "does not match: {}", Vec::from_iter(selections.iter().map(outcome)).join(", and "))
            }
            Self::NoRole { null_fields, .. } if null_fields.is_empty() => {
                write!(out, "plays no role: no `where` is true of it")
            }
            Self::NoRole { null_fields, .. } => {
                let fields = printable(&null_fields.join("` and `"), 200);
                write!(
                    out,
                    "plays no role, only because the test of `{fields}` is null: that is missing, empty or unreadable"
                )
            }
            Self::Duplicate => write!(out, "was dropped as a duplicate of an earlier record with its id"),
            Self::Quarantined { reason, message: Some(message) } => {
                write!(out, "was quarantined as {reason}: {message}")
            }
            Self::Quarantined { reason, .. } => write!(out, "was quarantined as {reason}: it is beyond `max_future`"),
            Self::Unresolved { reason } => write!(out, "could not be resolved ({reason})"),
            Self::Late { watermark, needs } => {
                write!(
                    out,
                    "came too late, at watermark {watermark}; allowed_lateness = \"{needs}\" would have kept it"
                )
            }
            Self::Shed { reason } => write!(out, "was given up by the scope ({reason})"),
        }
    }
}

fn outcome(Objection { role, selection, holds, .. }: &Objection) -> String {
    let of_role = role.as_ref().map(|role| format!(" of `{role}`")).unwrap_or_default();
    format!("`{selection}`{of_role} {}", if *holds { "excludes it" } else { "failed" })
}

impl Disposition {
    /// A line for each test of a Sigma rule that kept the record from matching.
    pub fn failed_tests(&self) -> Vec<String> {
        let Self::NoRole { selections, .. } = self else { return Vec::new() };
        let line = |selection: &str, FieldTest { test, holds, value }: &FieldTest| {
            let value = value.as_ref().map(|value| format!("; the value is {value}")).unwrap_or_default();
            format!("{selection}: it is {holds} that {test}{value}")
        };
        selections.iter().flat_map(|it| it.tests.iter().map(|test| line(&it.selection, test))).collect()
    }
}

impl Display for LeftOut {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.example.event, self.example.disposition)?;
        if self.count > 1 { write!(out, " (and {} more like it)", self.count - 1) } else { Ok(()) }
    }
}

impl Display for Cause {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Event { event, disposition, is_late: false } => write!(out, "{event} {disposition}"),
            Self::Event { event, disposition, .. } => {
                write!(out, "{event} {disposition}, after the correlation was due")
            }
            Self::MoreEvents { count } => {
                write!(out, "{} came or went in that tick", counted(*count as u64, "more event"))
            }
            Self::Watermark { watermark, passed, is_final } => {
                let what = if *is_final { "nothing can revise it" } else { "it is due" };
                write!(out, "the watermark reached {watermark}; {what} from {passed} on")
            }
            Self::EndOfInput => write!(out, "the input ended"),
            Self::Governor => write!(out, "the scope, or one that it reads, gave up events in this stretch of time"),
            Self::OtherEntities => write!(out, "the operator found this in other entities' events"),
        }
    }
}

impl Display for WhyNot {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooFew { role, count, min, distinct } => {
                let had = counted(*count, if *distinct { "distinct value" } else { "event" });
                write!(out, "role `{role}` has {had}, and needs {min}")
            }
            Self::TooMany { role, count, max } => write!(out, "role `{role}` counts {count}, and its `max` is {max}"),
            Self::Having { having, values } => {
                write!(out, "having = {having:?} is not true of {}", pairs(values, None))
            }
            Self::MinConfidence { confidence, min_confidence } => {
                write!(out, "its confidence is {confidence}, and `min_confidence` is {min_confidence}")
            }
            Self::MissingStep { role, after, skipped, provided, next, has_other_choices } => {
                write!(out, "step `{role}` does not follow {after} within the window")?;
                if let Some(provided) = provided.as_ref().filter(|_| *skipped > 0) {
                    write!(out, "; provided = {provided:?} is not true of {}", counted(*skipped as u64, "such event"))?;
                }
                next.iter().try_for_each(|next| write!(out, "; the next after the window is {next}"))?;
                out.write_str(if *has_other_choices { OTHER_CHOICES } else { "" })
            }
            Self::ForbiddenStep { role, event, has_other_choices } => {
                let others = if *has_other_choices { OTHER_CHOICES } else { "" };
                write!(out, "{event} fits step `{role}`, which must be absent{others}")
            }
            Self::MaxSkipped => {
                write!(out, "it was given up at the limit on the events that it skips or tries; raise `max_skipped`")
            }
            Self::Overlap { by } => {
                let by = by.as_deref().unwrap_or("an earlier match");
                write!(out, "it is a match, but overlaps {by}; overlap = \"all\" would keep both")
            }
            Self::NoBaseline => write!(out, "the entity has no earlier window within `horizon`, and so no baseline"),
            Self::NotObserved { role } => write!(out, "role `{role}` has no value in this window"),
            Self::WarmingUp { role } => write!(out, "role `{role}` has fewer earlier observations than `warm_up`"),
            Self::NoDeparture { role, observed, baseline, spread, score, threshold, direction } => write!(
                out,
                "role `{role}` observed {observed} against a baseline of {baseline} with a spread of {spread}; that \
                 scores {score}, and needs {threshold} {}",
                if direction == "both" { "to either side" } else { direction }
            ),
            Self::NoValue => write!(out, "its `value` is null, so it is ignored"),
            Self::SeenBefore { value, event } => {
                write!(out, "\"{value}\" is not new: {event} had it, within `horizon`")
            }
            Self::Learning { since, until } => write!(
                out,
                "it has a new value, but the entity is learning until {until}; it has been known since {since}"
            ),
            Self::NotDue { watermark, needs } => {
                write!(out, "it holds so far, but waits for the watermark to reach {needs}; that is at {watermark}")
            }
            Self::Undecided { due, input_ends } => {
                write!(out, "it is undecided: it rests on an absence until {due}, and the input ends at {input_ends}")
            }
            Self::GivenUp { reason: Some(reason) } => write!(out, "it holds, but the scope withheld it ({reason})"),
            Self::GivenUp { reason: None } => write!(out, "the scope gave up events that it depends on"),
            Self::Absorbed { by } => write!(out, "it has become part of {by}"),
            Self::WindowGone => write!(out, "the events that opened the window have gone, or play no role any more"),
            Self::UnknownEntity { similar } if similar.is_empty() => {
                write!(out, "no record names this entity, or any other; check the sources' `entities`")
            }
            Self::UnknownEntity { similar } => {
                let similar: Vec<_> = similar.iter().map(|name| format!("{name:?}")).collect();
                write!(out, "no record names this entity; the most similar are {}", similar.join(", "))
            }
            Self::NotYet { first } => write!(out, "its first record is taken only at {first}"),
            Self::NothingThen { nearest } => write!(out, "none holds that time; the nearest record is {nearest}"),
            Self::NoneAdmitted => write!(out, "none of its records was admitted"),
            Self::NoFirstRole { role } => write!(out, "only an event of role `{role}` opens one, and there is none"),
            Self::Context => write!(out, "with their context, its events play no role that opens one"),
            Self::Operator => write!(out, "the operator found nothing in its events, and gives no reasons"),
        }
    }
}

/// `name=value` for each, with the value before where that differs.
fn pairs<T: std::fmt::Display + PartialEq>(now: &OrderedMap<T>, before: Option<&OrderedMap<T>>) -> String {
    let pair = |(name, value)| match before.and_then(|before| before.get(name)).filter(|old| *old != value) {
        Some(old) => format!("{name}={value} (was {old})"),
        None => format!("{name}={value}"),
    };
    now.iter().map(pair).collect::<Vec<_>>().join(" ")
}

pub(super) fn version(current: &Correlation, before: Option<&Correlation>) -> String {
    let mut text = format!("version {}, {}, at {}", current.version, status_name(current.status), current.emitted_at);
    if current.stands() {
        let counts = pairs(&current.counts, before.map(|it| &it.counts));
        let figures = [counts, pairs(&current.values, before.map(|it| &it.values))].join(" ");
        text += &format!(": confidence {}, {}", current.confidence, figures.trim());
        if before.is_some_and(|before| before.window != current.window) {
            text += &format!("; it now ends at {}", Moment(current.window.range().end));
        }
        if !current.gaps.is_empty() {
            text += "; events may be missing";
        }
        if !current.idle.is_empty() {
            text += &format!("; the absence rests on idle {}", current.idle.join(", "));
        }
    }
    text
}
