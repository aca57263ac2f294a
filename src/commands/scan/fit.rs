//! Whether the rules can find anything in a source's records, so that a wrong mapping does not pass for a clean log.

use std::collections::BTreeMap;

use corrflow_connectors::{FileReader, Row};
use corrflow_dataflows::condition::Condition;

use crate::plan::{LOG_SOURCE, Plan, RowFields};

/// The most records that are looked at, and the most times that a rule is tried on one.
const MOST_RECORDS: usize = 10_000;
const MOST_TRIES: usize = 300_000;
const CHUNK_BYTES: usize = 1 << 16;
/// In a known kind of log, the rules may fail for lack of fields this many times as often as they go by values.
const MOST_LACKING: u64 = 9;

/// The first records of a source, which are of little or no use to the rules.
pub(super) struct Misfit {
    pub records: u64,
    /// The fields that rules test and the records lack, the most wanted first. There are none if the records are of
    /// other log sources than the rules.
    pub lacking: Vec<String>,
}

/// How the tries of a rule on a record of its log source have ended.
#[derive(Default)]
struct Tries {
    by_values: u64,
    for_lack: u64,
    /// How often each slot was lacking.
    slots: BTreeMap<usize, u64>,
}

impl Tries {
    fn add(&mut self, condition: &Condition, row: &Row<'_>) {
        let outcomes = condition.selections(&RowFields(row, |_, _: &str| ()));
        if outcomes.iter().any(|it| it.name == LOG_SOURCE) {
            return;
        }
        let tests = outcomes.iter().flat_map(|it| &it.tests);
        let lacking: Option<Vec<_>> = tests.map(|test| test.slot.filter(|slot| !row.has(*slot))).collect();
        match lacking.filter(|slots| !slots.is_empty()) {
            Some(slots) => {
                self.for_lack += 1;
                slots.into_iter().for_each(|slot| *self.slots.entry(slot).or_default() += 1);
            }
            None => self.by_values += 1,
        }
    }
}

/// `None` as soon as the records prove to be of use. A log whose kind `is_assumed` gets the rules of all kinds, so
/// there it is enough that one rule finds its fields.
pub(super) fn misfit(plan: &Plan, index: usize, is_assumed: bool) -> Option<Misfit> {
    let source = plan.sources.get(index)?;
    let inputs = plan.scopes.iter().flat_map(|scope| &scope.inputs).filter(|input| input.source == index);
    let conditions = inputs.flat_map(|input| &input.conditions).map(|(_, condition)| condition.as_ref());
    let conditions: Vec<&Condition> = conditions.collect::<Option<_>>()?;
    let most = MOST_TRIES.checked_div(conditions.len())?.clamp(1, MOST_RECORDS) as u64;
    let fits = |it: &Tries| it.by_values > 0 && (is_assumed || it.for_lack <= it.by_values * MOST_LACKING);
    let (mut tries, mut records, mut seen) = (Tries::default(), 0, 0);
    'files: for file in &source.files {
        let Ok(mut reader) = FileReader::open(file, &source.layout, false) else { continue };
        while let Ok(Some(chunk)) = reader.next_chunk(CHUNK_BYTES) {
            chunk.decode(|_, row| {
                seen += 1;
                if let Some(row) = row.ok().filter(|_| seen <= most && !fits(&tries)) {
                    records += 1;
                    conditions.iter().for_each(|condition| tries.add(condition, row));
                }
            });
            if seen >= most || fits(&tries) {
                break 'files;
            }
        }
    }
    if records == 0 || fits(&tries) {
        return None;
    }
    let mut slots = Vec::from_iter(tries.slots);
    slots.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let lacking = slots.iter().filter_map(|(slot, _)| source.layout.fields.get(*slot).cloned()).collect();
    Some(Misfit { records, lacking })
}
