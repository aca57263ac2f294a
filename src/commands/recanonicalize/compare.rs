//! Matches two generations' canonical events by source, partition, offset and class.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};

use corrflow_dataflows::Offset;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::buckets::Buckets;
use super::tally::{Change, Tally};
use crate::base::error::{Error, Result};
use crate::base::text::{json_line, say};
use crate::commands::common::print;
use crate::commands::dlq::{INGEST, scan_entries};
use crate::io::store::Store;
use crate::plan::Plan;

pub(super) struct Generation {
    pub store: Store,
    /// Those that hold its canonical events, if they exist.
    pub outputs: Vec<String>,
}

/// A raw record's source, partition and offset.
type Origin = (String, u32, u64);

#[derive(Deserialize)]
struct Event {
    source: String,
    partition: u32,
    offset: u64,
    item: Option<u16>,
    id: Option<String>,
    class: String,
    entity: Option<String>,
    rule: Option<Rule>,
}

#[derive(Deserialize)]
struct Rule {
    by: String,
}

/// What one generation made of a record, in one class.
#[derive(Serialize, Deserialize)]
struct Reading {
    id: Option<String>,
    entity: Option<String>,
    /// Whether it has an entity, and not just an identifier that is linked to none.
    is_resolved: bool,
}

#[derive(Serialize, Deserialize)]
enum Finding {
    /// The side, which is 0 for the old generation and 1 for the new, and the class.
    Event(usize, String, Reading),
    Quarantined,
}

#[derive(Default)]
struct Findings {
    by_class: BTreeMap<String, [Option<Reading>; 2]>,
    is_quarantined: bool,
}

impl Findings {
    fn add(&mut self, finding: Finding) {
        match finding {
            Finding::Event(side, class, reading) => self.by_class.entry(class).or_default()[side] = Some(reading),
            Finding::Quarantined => self.is_quarantined = true,
        }
    }
}

fn change(readings: &[Option<Reading>; 2], is_quarantined: bool) -> Change {
    match readings {
        [None, _] => Change::New,
        [_, None] if is_quarantined => Change::NewlyQuarantined,
        [_, None] => Change::Gone,
        [Some(old), Some(new)] if old.entity == new.entity => Change::Unchanged,
        [Some(_), Some(new)] if new.entity.is_none() => Change::NewlyQuarantined,
        [Some(old), Some(new)] if old.entity.is_none() || !old.is_resolved && new.is_resolved => Change::NewlyResolved,
        _ => Change::Moved,
    }
}

/// Prints the summary; with `json`, each change, and the summary on standard error.
pub(super) fn report(plan: &Plan, old: &Generation, new: &Generation, json: bool) -> Result<()> {
    let (mut tally, mut stdout) = (Tally::new(), BufWriter::new(std::io::stdout()));
    let failed = |cause| Error::writing("to standard output", &cause);
    gather(plan, [old, new])?.fold(Findings::add, |(source, partition, offset), findings| {
        for (class, readings) in &findings.by_class {
            let change = change(readings, findings.is_quarantined);
            let [from, to] = readings.each_ref().map(|it| it.as_ref().and_then(|reading| reading.entity.as_deref()));
            tally.count(change, class, from.zip(to))?;
            if json && change != Change::Unchanged {
                let id = readings.iter().flatten().next_back().and_then(|reading| reading.id.as_ref());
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
    if json { tally.summary().map(say) } else { tally.summary().and_then(print) }
}

fn gather(plan: &Plan, generations: [&Generation; 2]) -> Result<Buckets<Origin, Finding>> {
    #[derive(Deserialize)]
    struct Head {
        kind: String,
    }
    let mut findings = Buckets::new();
    for (side, Generation { store, outputs }) in generations.into_iter().enumerate() {
        for output in outputs {
            let exists = store.scan(output, |stored| match serde_json::from_slice(stored.value) {
                Ok(Event { source, partition, offset, item, id, class, entity, rule }) => {
                    let is_resolved = entity.is_some() && rule.is_none_or(|rule| rule.by != "own_key");
                    let reading = Reading { id, entity, is_resolved };
                    findings.add(&(source, partition, Offset { offset, item }.packed()), &Finding::Event(side, class, reading))
                }
                Err(_) if serde_json::from_slice(stored.value).is_ok_and(|it: Head| it.kind == "watermark") => Ok(()),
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
    scan_entries(&generations[1].store, INGEST, Some(plan), |entry, _| {
        findings.add(&(entry.source.clone(), entry.partition, entry.place().packed()), &Finding::Quarantined)
    })?;
    Ok(findings)
}
