//! Finds the scopes that can share one buffer of events, a *pool*, so that each event is decoded and stored once for
//! all of them. The results are the same as without pools.

use corrflow_dataflows::condition::Condition;
use corrflow_dataflows::runtime::{self, PoolView};
use corrflow_dataflows::{ColumnUses, Roles};

use super::{ColumnRead, ColumnValue, Content, Input, Scope, Source, Subject, Usage};

/// Scopes with the same sources, entity, tumbling window and lateness.
pub(crate) struct Pool {
    /// A pool reads its sources as a scope does. It has one role for each distinct source and condition of its scopes.
    pub inputs: Vec<Input>,
    pub views: Vec<PoolView>,
}

/// A pool has at most [`Roles::MAX`] roles and as many scopes. Scopes that do not fit start another pool.
pub(crate) fn pools(scopes: &[Scope], sources: &[Source]) -> Vec<Pool> {
    let mut groups = Vec::<Vec<usize>>::new();
    for (index, scope) in scopes.iter().enumerate().filter(|(_, scope)| can_share(scope, sources)) {
        let has_room = |group: &[usize]| {
            let all = group.iter().chain([&index]).map(|it| &scopes[*it]);
            group.len() < Roles::MAX && distinct_roles(all).len() <= Roles::MAX
        };
        match groups.iter_mut().find(|group| are_alike(&scopes[group[0]], scope) && has_room(group)) {
            Some(group) => group.push(index),
            None => groups.push(vec![index]),
        }
    }
    groups.iter().filter(|group| group.len() > 1).map(|group| Pool::of(group, scopes)).collect()
}

fn can_share(scope: &Scope, sources: &[Source]) -> bool {
    let is_plain = |input: &Input| {
        matches!((&input.usage, &input.subject), (Usage::Events, Subject::Key(_)))
            && matches!(sources[input.source].content, Content::Events)
            && !input.columns.iter().flatten().any(|column| matches!(column.value, ColumnValue::Either(_)))
    };
    runtime::Pool::suits(&scope.operator.declaration()) && scope.inputs.iter().all(is_plain)
}

/// Scopes that are alike have the same watermark, so an event is too late for all of them or for none.
fn are_alike(one: &Scope, other: &Scope) -> bool {
    let is_in_other = |input: &Input| {
        other
            .inputs
            .iter()
            .any(|it| it.source == input.source && it.class == input.class && it.subject == input.subject)
    };
    one.operator.declaration().windows == other.operator.declaration().windows
        && (one.allowed_lateness, one.inputs.len()) == (other.allowed_lateness, other.inputs.len())
        && one.inputs.iter().all(is_in_other)
}

/// A source and a condition.
type SharedRole<'a> = (usize, Option<&'a Condition>);

/// The scope's roles, each with its position in the scope.
fn roles(scope: &Scope) -> impl Iterator<Item = (usize, SharedRole<'_>)> {
    scope.inputs.iter().flat_map(|input| input.conditions.iter().map(|(role, it)| (*role, (input.source, it.as_ref()))))
}

fn is_same(one: SharedRole<'_>, other: SharedRole<'_>) -> bool {
    one.0 == other.0 && one.1.map(Condition::text) == other.1.map(Condition::text)
}

fn distinct_roles<'a>(scopes: impl Iterator<Item = &'a Scope>) -> Vec<SharedRole<'a>> {
    let mut distinct = Vec::new();
    for (_, role) in scopes.flat_map(roles) {
        if !distinct.iter().any(|known| is_same(*known, role)) {
            distinct.push(role);
        }
    }
    distinct
}

impl Pool {
    fn of(group: &[usize], scopes: &[Scope]) -> Self {
        let shared = distinct_roles(group.iter().map(|it| &scopes[*it]));
        let input = |first: &Input| {
            let on_source = shared.iter().enumerate().filter(|(_, (source, _))| *source == first.source);
            Input {
                source: first.source,
                usage: Usage::Events,
                revises: false,
                class: first.class.clone(),
                subject: first.subject.clone(),
                takes_unnamed: first.takes_unnamed,
                conditions: on_source.map(|(role, (_, condition))| (role, condition.cloned())).collect(),
                deferred: Vec::new(),
                columns: Vec::new(),
            }
        };
        let mut pool = Self { inputs: scopes[group[0]].inputs.iter().map(input).collect(), views: Vec::new() };
        group.iter().for_each(|index| pool.add(*index, &scopes[*index], &shared));
        pool
    }

    fn add(&mut self, index: usize, scope: &Scope, shared: &[SharedRole<'_>]) {
        let own =
            |shared: &SharedRole<'_>| roles(scope).filter(|(_, it)| is_same(*it, *shared)).map(|it| it.0).collect();
        let mut view =
            PoolView { scope: index, roles: shared.iter().map(own).collect(), sources: vec![], columns: vec![] };
        for input in &mut self.inputs {
            for (place, own) in (0..).zip(&scope.inputs).filter(|(_, own)| own.source == input.source) {
                view.sources.push(place);
                view.columns.push(add_columns(&own.columns, &view.roles, &mut input.columns));
            }
        }
        self.views.push(view);
    }
}

/// Gives each of a scope's columns a place of its own among the `shared` ones. The scope's events are then never larger
/// than the pool's, which the governor relies on when it bounds the scope's growth.
fn add_columns(
    own: &[Option<ColumnRead>],
    roles: &[Roles],
    shared: &mut Vec<Option<ColumnRead>>,
) -> Vec<(usize, Roles)> {
    let mut places = Vec::<(usize, Roles)>::new();
    for column in own {
        let (value, having) =
            (column.as_ref().map(|it| &it.value), column.as_ref().map(|it| it.roles).unwrap_or_default());
        let fits =
            |at: &usize| shared[*at].as_ref().map(|it| &it.value) == value && places.iter().all(|it| it.0 != *at);
        let place = (0..shared.len()).find(fits).unwrap_or(shared.len());
        if place == shared.len() {
            shared.push(value.map(|value| ColumnRead {
                roles: Roles::default(),
                value: value.clone(),
                uses: ColumnUses::default(),
            }));
        }
        let in_pool = |own: Roles| (0..roles.len()).filter(|role| roles[*role].meets(own)).collect();
        if let Some((shared, own)) = shared[place].as_mut().zip(column.as_ref()) {
            shared.roles = shared.roles.union(in_pool(having));
            // The other uses are those of sequences and context, which join no pool.
            shared.uses.as_number = shared.uses.as_number.union(in_pool(own.uses.as_number));
        }
        places.push((place, having));
    }
    places
}
