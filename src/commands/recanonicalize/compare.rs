//! Matches two generations' canonical events by source, partition, offset and class.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};

use corrflow_dataflows::{Key, Offset};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::buckets::Buckets;
use super::changes::{Change, ChangeCounts};
use crate::base::error::{Error, Result};
use crate::base::log::say;
use crate::base::text::json_line;
use crate::commands::common::print;
use crate::commands::dlq::{INGEST, scan_entries};
use crate::io::read_back::OutputLocation;
use crate::plan::Plan;
use crate::record::{Canonical, CanonicalEvent, ResolutionMethod};

pub(super) struct Generation {
    pub location: OutputLocation,
    /// The names of the outputs that hold its canonical events. Some may not exist.
    pub outputs: Vec<String>,
}

/// A raw record's source, partition and offset.
type Origin = (String, u32, u64);

/// The entity that one generation gave a record, in one class.
#[derive(Serialize, Deserialize)]
struct Assignment {
    id: Option<Key>,
    entity: Option<Key>,
    /// Whether it has an entity, and not just an identifier that is linked to none.
    is_resolved: bool,
}

/// Something that an output says about a raw record.
#[derive(Serialize, Deserialize)]
enum Fact {
    /// The side, which is 0 for the old generation and 1 for the new, and the class.
    Event(usize, String, Assignment),
    Quarantined,
}

/// All that the two generations say about one raw record.
#[derive(Default)]
struct RecordFacts {
    by_class: BTreeMap<String, [Option<Assignment>; 2]>,
    is_quarantined: bool,
}

impl RecordFacts {
    fn add(&mut self, fact: Fact) {
        match fact {
            Fact::Event(side, class, assignment) => self.by_class.entry(class).or_default()[side] = Some(assignment),
            Fact::Quarantined => self.is_quarantined = true,
        }
    }
}

fn change(assignments: &[Option<Assignment>; 2], is_quarantined: bool) -> Change {
    match assignments {
        [None, _] => Change::New,
        [_, None] if is_quarantined => Change::NewlyQuarantined,
        [_, None] => Change::Gone,
        [Some(old), Some(new)] if old.entity == new.entity => Change::Unchanged,
        [Some(_), Some(new)] if new.entity.is_none() => Change::NewlyQuarantined,
        [Some(old), Some(new)] if old.entity.is_none() || !old.is_resolved && new.is_resolved => Change::NewlyResolved,
        _ => Change::Moved,
    }
}

/// Prints the summary. With `json` it prints each change instead, and the summary goes to standard error.
pub(super) fn print_changes(plan: &Plan, old: &Generation, new: &Generation, json: bool) -> Result<()> {
    let (mut counts, mut stdout) = (ChangeCounts::new(), BufWriter::new(std::io::stdout()));
    let failed = |cause| Error::writing("to standard output", &cause);
    gather(plan, [old, new])?.fold(RecordFacts::add, |(source, partition, offset), facts| {
        for (class, assignments) in &facts.by_class {
            let change = change(assignments, facts.is_quarantined);
            let [from, to] =
                assignments.each_ref().map(|it| it.as_ref().and_then(|assignment| assignment.entity.as_deref()));
            counts.count(change, class, from.zip(to))?;
            if json && change != Change::Unchanged {
                let id = assignments.iter().flatten().next_back().and_then(|assignment| assignment.id.as_ref());
                let Offset { offset, item } = Offset::of(offset);
                let mut record = json!({
                    "change": change, "source": source, "partition": partition, "offset": offset, "id": id,
                    "class": class, "from": from, "to": to,
                });
                item.into_iter().for_each(|item| record["item"] = item.into());
                writeln!(stdout, "{}", json_line(&record)).map_err(failed)?;
            }
        }
        Ok(())
    })?;
    stdout.flush().map_err(failed)?;
    if json { counts.summary().map(say) } else { counts.summary().and_then(print) }
}

fn gather(plan: &Plan, generations: [&Generation; 2]) -> Result<Buckets<Origin, Fact>> {
    let mut facts = Buckets::new();
    for (side, Generation { location, outputs }) in generations.into_iter().enumerate() {
        for output in outputs {
            let exists = location.scan(output, |stored| match Canonical::read(stored.value) {
                Ok((Canonical::Event(event), _)) => {
                    let CanonicalEvent { source, partition, offset, item, id, class, entity, rule, .. } = event;
                    let has_own_key = rule.flatten().is_some_and(|rule| rule.by == ResolutionMethod::OwnKey);
                    let assignment = Assignment { is_resolved: entity.is_some() && !has_own_key, id, entity };
                    let origin = (source.into(), partition, Offset { offset, item }.packed());
                    facts.add(&origin, &Fact::Event(side, class.into(), assignment))
                }
                Ok((Canonical::Watermark(_), _)) => Ok(()),
                Err(cause) => Err(Error::Failed(format!(
                    "record {} in partition {} of {output} is not a canonical event (column {}); only corrflow may write there",
                    stored.place.1,
                    stored.place.0,
                    cause.column()
                ))),
            })?;
            if !exists && side == 0 {
                say(format_args!("note: there is no {output}, so all events of its source count as new"));
            }
        }
    }
    scan_entries(&generations[1].location, INGEST, Some(plan), |entry, _| {
        let offset = entry.origin.place().packed();
        facts.add(&(entry.origin.source, entry.origin.partition, offset), &Fact::Quarantined)
    })?;
    Ok(facts)
}
