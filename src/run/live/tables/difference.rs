//! The updates that make a scope's rows for one key read as a table's file does.
//!
//! An update is never withdrawn: a later one at the same time overrides it. So an edit needs nothing but what the scope
//! holds, and comes out right whatever was read before.

use std::collections::{BTreeMap, BTreeSet};

use corrflow_dataflows::{Duration, INFINITY, Time};

/// One key's row over time; `None` removes it.
pub(super) type History<T> = BTreeMap<Time, Option<T>>;

/// The row that an event at `time` sees.
fn row_at<T>(history: &History<T>, time: Time, ttl: Option<Duration>) -> Option<&T> {
    let (from, row) = history.range(..=time).next_back()?;
    row.as_ref().filter(|_| time < lapse(*from, ttl))
}

fn lapse(from: Time, ttl: Option<Duration>) -> Time {
    ttl.map_or(INFINITY, |ttl| from.saturating_add(ttl.micros()))
}

/// What to add to `held` so that every event from `start` on sees what it would in `wanted`.
pub(super) fn difference<T: Clone + PartialEq>(
    mut held: History<T>,
    wanted: &History<T>,
    start: Time,
    ttl: Option<Duration>,
) -> Vec<(Time, Option<T>)> {
    let changes = held.keys().chain(wanted.keys()).flat_map(|from| [*from, lapse(*from, ttl)]);
    let mut times: BTreeSet<_> = changes.filter(|time| (start..INFINITY).contains(time)).chain([start]).collect();
    let mut updates = Vec::new();
    while let Some(time) = times.pop_first() {
        let row = row_at(wanted, time, ttl);
        if row_at(&held, time, ttl) != row {
            // What changed before `start` keeps its own time, unless a held update would then hide it.
            let latest = |history: &History<T>| history.range(..=time).next_back().map(|(from, _)| *from);
            let from = latest(&held).max(latest(wanted));
            let from = from.filter(|from| time == start && (row.is_none() || time < lapse(*from, ttl))).unwrap_or(time);
            held.insert(from, row.cloned());
            updates.push((from, row.cloned()));
            times.extend(Some(lapse(from, ttl)).filter(|lapse| row.is_some() && *lapse < INFINITY));
        }
    }
    updates
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_the_difference_every_time_reads_as_the_file_and_nothing_differs() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..5000 {
            let [mut held, wanted] = [(); 2].map(|()| {
                let updates = (0..random.usize(..6)).map(|_| (random.i64(0..20), random.u8(..4).checked_sub(1)));
                updates.collect::<History<u8>>()
            });
            let (start, ttl) = (random.i64(-2..22), random.bool().then(|| Duration::from_micros(random.i64(1..8))));
            let naive = |history: &History<u8>, time: Time| {
                let (from, row) = history.iter().rfind(|(from, _)| **from <= time)?;
                row.filter(|_| ttl.is_none_or(|ttl| time - from < ttl.micros()))
            };
            held.extend(difference(held.clone(), &wanted, start, ttl));
            (start..40).for_each(|time| assert_eq!(naive(&held, time), naive(&wanted, time), "{held:?} {wanted:?}"));
            assert_eq!(difference(held, &wanted, start, ttl), []);
        }
    }

    #[test]
    fn a_deleted_row_gives_way_to_the_one_before_it() {
        let held = History::from([(1, Some('a')), (5, Some('b')), (9, Some('c'))]);
        assert_eq!(difference(held, &History::from([(1, Some('a')), (9, Some('c'))]), 0, None), [(5, Some('a'))]);
    }
}
