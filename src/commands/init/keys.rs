//! Guesses, from names and values, which columns name an event, an entity, a kind and an amount.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::event_time::EventTime;
use super::sample::{Column, Sample};

const ID_WORDS: &str = "id uuid guid";
const ENTITY_WORDS: &str = "customer user username account client member holder caller device sensor host hostname ip \
                            address email phone card pan session order vehicle patient player merchant who entity key";
const KIND_WORDS: &str = "status kind type level outcome result action category state method severity event op";
const AMOUNT_WORDS: &str = "amount total price value cost sum size bytes quantity qty count duration delay";
const TEXT_WORDS: &str = "message msg text note comment description subject content about";
const MOST_KINDS: usize = 20;

pub(super) struct Keys {
    pub event_id: Option<usize>,
    /// The likeliest first.
    pub entities: Vec<usize>,
    /// A column with few values, and the commonest of them.
    pub kind: Option<(usize, String)>,
    pub amount: Option<usize>,
}

pub(super) fn distinct(column: &Column) -> HashSet<&str> {
    column.values().collect()
}

impl Keys {
    pub fn find(sample: &Sample, event_time: &EventTime, entity: Option<usize>) -> Self {
        let columns = || sample.columns.iter().enumerate().filter(|(index, _)| !event_time.columns.contains(index));
        let ids = columns().filter(|(index, _)| Some(*index) != entity && is_event_id(sample, event_time, *index));
        let event_id = ids.min_by_key(|(_, column)| column.name_words().len()).map(|(index, _)| index);
        let others = || columns().filter(|(index, _)| Some(*index) != event_id);
        let mut scored: Vec<_> =
            others().filter_map(|(index, it)| Some((entity_score(it, sample.records)?, index))).collect();
        scored.sort_by_key(|(score, index)| (-score, *index));
        let likely = scored.iter().enumerate().filter(|(rank, (score, _))| *rank == 0 || *score > 0);
        let likely = likely.map(|(_, (_, index))| *index).filter(|index| Some(*index) != entity);
        let entities: Vec<_> = entity.into_iter().chain(likely).collect();
        let rest = || others().filter(|(index, _)| entities.first() != Some(index));
        let kinds = rest().filter(|(_, it)| {
            !it.is_numeric() && !it.is_named(TEXT_WORDS) && (2..=MOST_KINDS).contains(&distinct(it).len())
        });
        let kind = kinds.min_by_key(|(_, column)| !column.is_named(KIND_WORDS)).and_then(|(index, column)| {
            let mut counts = BTreeMap::<_, usize>::new();
            column.values().for_each(|value| *counts.entry(value).or_default() += 1);
            Some((index, counts.into_iter().max_by_key(|(_, count)| *count)?.0.to_owned()))
        });
        let amount = rest().find(|(_, it)| it.is_named(AMOUNT_WORDS) && it.is_numeric()).map(|(index, _)| index);
        Self { event_id, entities, kind, amount }
    }
}

/// A wrong guess would drop events as duplicates, so every record must have an id, and those that share one must be
/// copies of each other.
fn is_event_id(sample: &Sample, event_time: &EventTime, index: usize) -> bool {
    let (column, mut firsts) = (&sample.columns[index], HashMap::new());
    let is_copy = |a: usize, b: usize| {
        sample.columns.iter().enumerate().all(|(at, it)| Some(at) == event_time.arrival || it.cells[a] == it.cells[b])
    };
    column.is_named(ID_WORDS)
        && !column.is_named(ENTITY_WORDS)
        // In Zeek's logs, the fields called `id` hold ports and protocol numbers, which repeat.
        && sample.columns.iter().all(|column| column.name != "id.orig_h")
        && (0..sample.records)
            .filter(|row| event_time.times[*row].is_some())
            .all(|row| column.cells[row].as_ref().is_some_and(|id| is_copy(*firsts.entry(id).or_insert(row), row)))
}

/// `None` for a column that cannot be a key.
fn entity_score(column: &Column, records: usize) -> Option<i64> {
    let (filled, values) = (column.values().count(), distinct(column).len());
    let is_named = column.is_named(ENTITY_WORDS) || column.is_named(ID_WORDS);
    let is_measure = column.is_numeric() && column.values().any(|value| value.contains(['.', '-']));
    let is_amount = column.is_numeric() && column.is_named(AMOUNT_WORDS) && !column.is_named(ID_WORDS);
    if filled == 0 || filled * 2 < records || is_amount || !is_named && (is_measure || column.is_named(AMOUNT_WORDS)) {
        return None;
    }
    let points = [
        (column.is_named(ENTITY_WORDS), 20),
        (column.is_named(ID_WORDS), 10),
        (column.is_address(), 20),
        (column.is_address() && column.is_named("orig src source client"), 10),
        (column.formula.is_some() && filled * 20 < records * 19, -35),
        (values < filled, 10),
        (values == filled && filled > 50, -30),
        (values == 1, -8),
        (column.is_named(KIND_WORDS), -25),
        (column.is_named(TEXT_WORDS), -25),
        (column.is_numeric() && !is_named, -25),
    ];
    Some(
        points.iter().filter(|(holds, _)| *holds).map(|(_, points)| points).sum::<i64>()
            + i64::from(values.ilog2().min(9)),
    )
}
