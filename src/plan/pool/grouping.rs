//! Decides which scopes share a pool: those that are linked by roles whose events a pool could keep from them.
//!
//! A scope that shares no such role joins no pool, as it would only pay for a second buffer.

use std::collections::BTreeMap;

use corrflow_dataflows::condition::Condition;
use corrflow_dataflows::runtime::Pool;
use corrflow_dataflows::{Declaration, Roles};
use foldhash::HashMap;

use crate::plan::{ColumnValue, Content, Input, Scope, ScopeIndex, Source, Subject, Usage};

/// A pool's buffer costs about as much as that of a sliding window, and a tumbling window's far less. So a pool takes
/// two scopes, or four if their windows are tumbling.
const LEAST_WEIGHT: usize = 4;

/// A source and the text of a condition.
pub(super) type RoleId<'a> = (usize, Option<&'a str>);

/// One of a scope's conditions, and the roles that an event plays by it.
pub(super) struct SharedRole<'a> {
    pub key: RoleId<'a>,
    pub condition: Option<&'a Condition>,
    pub own: Roles,
}

/// How a source's records name their entity, where that is the same for all roles.
#[derive(PartialEq, Eq, Hash)]
enum Naming<'a> {
    Key(&'a [usize]),
    Fixed(&'a str),
    /// The slots, and whether parts may be null.
    ByRole(&'a [usize], bool),
}

/// Each source of a scope, with the class and the naming of its entities. Scopes that agree in this have the same
/// watermarks, and the same entity for each event.
type Origin<'a> = BTreeMap<usize, (&'a str, Naming<'a>)>;

/// The scopes of each pool, in the order of the plan.
pub(super) fn groups(scopes: &[Scope], sources: &[Source]) -> Vec<Vec<ScopeIndex>> {
    let (mut origins, mut first_readers) = (HashMap::default(), HashMap::default());
    let (mut parents, mut weights): (Vec<_>, _) = ((0..scopes.len()).collect(), vec![0; scopes.len()]);
    // A disabled scope would have to refuse each event.
    for (index, scope) in scopes.iter().enumerate().filter(|(_, scope)| scope.is_enabled) {
        let declaration = scope.operator.declaration();
        let Some(origin) = origin(scope, sources).filter(|_| Pool::suits(&declaration)) else { continue };
        let next = origins.len();
        let origin = *origins.entry(origin).or_insert(next);
        weights[index] = weight(&declaration);
        for role in roles(scope).into_iter().filter(|role| Pool::can_hold_back(&declaration, role.own)) {
            let other = *first_readers.entry((origin, role.key)).or_insert(index);
            let (own, other) = (root(&mut parents, index), root(&mut parents, other));
            parents[own.max(other)] = own.min(other);
        }
    }
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    (0..scopes.len()).for_each(|scope| groups.entry(root(&mut parents, scope)).or_default().push(scope));
    let pays = |group: &Vec<ScopeIndex>| group.iter().map(|scope| weights[*scope]).sum::<usize>() >= LEAST_WEIGHT;
    groups.into_values().filter(pays).collect()
}

fn weight(declaration: &Declaration) -> usize {
    if declaration.windows.is_tumbling() { 1 } else { 2 }
}

/// The first scope of the group, as in any union-find.
fn root(parents: &mut [ScopeIndex], mut scope: ScopeIndex) -> ScopeIndex {
    while parents[scope] != scope {
        parents[scope] = parents[parents[scope]];
        scope = parents[scope];
    }
    scope
}

/// `None` unless the scope takes only plain events, whose entity and columns do not depend on how they play a role.
fn origin<'a>(scope: &'a Scope, sources: &[Source]) -> Option<Origin<'a>> {
    let of_input = |input: &'a Input| {
        let is_plain = matches!((&input.usage, &sources[input.source].content), (Usage::Events, Content::Events))
            && !input.takes_unnamed
            && !input.columns.iter().flatten().any(|column| matches!(column.value, ColumnValue::Either(_)));
        Some((input.source, (input.class.as_str(), naming(&input.subject).filter(|_| is_plain)?)))
    };
    scope.inputs.iter().map(of_input).collect()
}

fn naming(subject: &Subject) -> Option<Naming<'_>> {
    match subject {
        Subject::Key(slots) => Some(Naming::Key(slots)),
        Subject::Fixed(entity) => Some(Naming::Fixed(entity)),
        Subject::ByRole(keys) => {
            let mut all = keys.iter().map(|key| Naming::ByRole(&key.slots, key.is_partial));
            all.next().filter(|first| all.all(|other| other == *first))
        }
        Subject::Message | Subject::Identifiers(_) => None,
    }
}

/// The scope's distinct conditions.
pub(super) fn roles(scope: &Scope) -> Vec<SharedRole<'_>> {
    let (mut roles, mut places) = (Vec::new(), HashMap::default());
    for input in &scope.inputs {
        for (role, condition) in &input.conditions {
            let (key, condition) = ((input.source, condition.as_ref().map(Condition::text)), condition.as_ref());
            let place = *places.entry(key).or_insert_with(|| {
                roles.push(SharedRole { key, condition, own: Roles::default() });
                roles.len() - 1
            });
            roles[place].own = roles[place].own.with(*role);
        }
    }
    roles
}
