//! Chooses first scopes that the samples give correlations for.

use std::collections::HashMap;

use corrflow_dataflows::Duration;

use super::Source;
use super::keys::distinct;

const WIDTHS_SECONDS: [i64; 8] = [60, 300, 900, 3_600, 21_600, 86_400, 7 * 86_400, 30 * 86_400];
const MOST_ROLES: usize = 8;

pub(super) struct StarterScope {
    /// Each role's source, and the column of its entity. Without a column, all its events belong to one entity.
    pub roles: Vec<(usize, Option<usize>)>,
    pub width: Duration,
    /// The `min` of each role.
    pub min: usize,
}

/// Puts every source in one scope. Sources that name the same entities at the same times share a scope.
pub(super) fn choose(sources: &[Source], is_entity_given: bool) -> Vec<StarterScope> {
    let (mut starters, mut left): (_, Vec<_>) = (Vec::new(), (0..sources.len()).collect());
    while !left.is_empty() {
        let first = left.remove(0);
        let keys =
            |source: usize| sources[source].keys.entities.iter().copied().take(if is_entity_given { 1 } else { 5 });
        let joined = keys(first).map(|key| {
            let mut roles = vec![(first, Some(key))];
            for other in left.iter().copied().take(MOST_ROLES - 1) {
                let with = |own| [&roles[..], &[(other, Some(own))]].concat();
                let mut shared = keys(other).filter(|own| overlap(sources, (first, key), (other, *own)));
                roles = shared.find(|own| width(sources, &with(*own), 1).is_some()).map_or(roles.clone(), with);
            }
            roles
        });
        let roles = joined.min_by_key(|roles| std::cmp::Reverse(roles.len())).unwrap_or(vec![(first, None)]);
        left.retain(|source| roles.iter().all(|(taken, _)| taken != source));
        let mins = if roles.len() > 1 { 1..=1 } else { 1..=2 };
        let found = mins.rev().find_map(|min| Some((width(sources, &roles, min)?, min)));
        let (width, min) = found.unwrap_or((Duration::from_secs(WIDTHS_SECONDS[0]), 1));
        starters.push(StarterScope { roles, width, min });
    }
    starters
}

/// Whether a good part of the values of one column are in the other.
fn overlap(sources: &[Source], a: (usize, usize), b: (usize, usize)) -> bool {
    let [a, b] = [a, b].map(|(source, column)| distinct(&sources[source].sample.columns[column]));
    a.intersection(&b).count() * 4 >= a.len().min(b.len())
}

/// The shortest tumbling window that matches often enough to show something, else one that matches at all.
fn width(sources: &[Source], roles: &[(usize, Option<usize>)], min: usize) -> Option<Duration> {
    let matches = WIDTHS_SECONDS.map(Duration::from_secs).map(|width| {
        let mut panes = HashMap::<_, Vec<usize>>::new();
        for (role, (source, key)) in roles.iter().enumerate() {
            let Source { sample, event_time, keys, .. } = &sources[*source];
            let mut ids = std::collections::HashSet::new();
            for (row, time) in event_time.times.iter().enumerate() {
                let entity = key.map_or(Some(""), |key| sample.columns[key].cells[row].as_deref());
                if let Some(pane) = entity.zip(time.map(|time| width.tick_of(time)))
                    && keys.event_id.is_none_or(|id| ids.insert(&sample.columns[id].cells[row]))
                {
                    panes.entry(pane).or_insert_with(|| vec![0; roles.len()])[role] += 1;
                }
            }
        }
        (width, panes.values().filter(|counts| counts.iter().all(|count| *count >= min)).count(), panes.len())
    });
    let often = matches.iter().find(|(_, matches, panes)| *matches > 0 && matches * 50 >= *panes);
    often.or(matches.iter().find(|(_, matches, _)| *matches > 0)).map(|(width, ..)| *width)
}
