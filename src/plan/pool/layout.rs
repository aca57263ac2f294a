//! Numbers a pool's sources, roles and columns, and says how they are decoded and what they are to each scope.

use std::cmp::Reverse;

use corrflow_dataflows::condition::Condition;
use corrflow_dataflows::runtime::{PoolMember, PoolView};
use corrflow_dataflows::{ColumnUses, Roles};
use foldhash::HashMap;

use super::grouping;
use super::{Pool, PoolInput, Pools};
use crate::plan::{Alternative, ColumnRead, ColumnValue, Input, RoleKey, Scope, ScopeIndex, Subject, Usage};

/// One of the pool's roles.
struct Role<'a> {
    /// The pool's number for its source.
    place: usize,
    condition: Option<&'a Condition>,
    /// The positions of the members that read it, each with the roles that it plays there.
    readers: Vec<(usize, Roles)>,
}

/// The pool's columns: each source, value and whether empty text is kept, with its number.
#[derive(Default)]
struct Columns<'a>(HashMap<(usize, Value<'a>, bool), usize>);

#[derive(PartialEq, Eq, Hash)]
enum Value<'a> {
    Text(&'a [usize]),
    Json(usize),
}

impl<'a> Columns<'a> {
    fn number(&mut self, place: usize, column: &'a ColumnRead) -> usize {
        let value = match &column.value {
            ColumnValue::Json(slot) => Value::Json(*slot),
            ColumnValue::Text(slots) => Value::Text(slots),
            // A scope with such a column joins no pool.
            ColumnValue::Either(_) => Value::Text(&[]),
        };
        let next = self.0.len();
        *self.0.entry((place, value, column.uses.keeps_empty)).or_insert(next)
    }
}

/// Adds the pool of the scopes in `group`.
pub(super) fn add_pool(group: &[ScopeIndex], scopes: &[Scope], pools: &mut Pools) {
    let mut sources: Vec<_> = scopes[group[0]].inputs.iter().map(|input| input.source).collect();
    sources.sort_unstable();
    // Each member's inputs in the order of the pool's sources, with its own numbers for them.
    let inputs_of = |scope: &ScopeIndex| {
        let mut inputs: Vec<(u8, &Input)> = (0..=u8::MAX).zip(&scopes[*scope].inputs).collect();
        inputs.sort_by_key(|(_, input)| input.source);
        inputs
    };
    let inputs: Vec<_> = group.iter().map(inputs_of).collect();
    let (roles, mut columns) = (roles(group, scopes, &sources), Columns::default());

    let mut members: Vec<_> = (0..group.len()).map(|at| member(at, group[at], &inputs[at], &mut columns)).collect();
    for (number, role) in roles.iter().enumerate() {
        role.readers.iter().for_each(|(member, own)| members[*member].view.roles.push((number, *own)));
    }

    // Every column of an input costs each of its events a little, so roles with one reader are kept apart.
    let (lane, mut first_role) = (scopes.len() + pools.inputs.len(), 0);
    let alike =
        roles.chunk_by(|one, other| (one.place, one.readers.len() > 1) == (other.place, other.readers.len() > 1));
    for roles in alike.flat_map(|alike| alike.chunks(Roles::MAX)) {
        let place = roles[0].place;
        let (input, columns) = input(roles, |member| inputs[member][place].1, &mut columns);
        pools.inputs.push(PoolInput { pool: pools.all.len(), place: place as u8, input, first_role, columns });
        first_role += roles.len();
    }
    let readers = roles.iter().map(|role| role.readers.iter().map(|(member, _)| *member).collect()).collect();
    pools.all.push(Pool { members, readers, lane });
}

/// By source, and then those with the most readers first.
fn roles<'a>(group: &[ScopeIndex], scopes: &'a [Scope], sources: &[usize]) -> Vec<Role<'a>> {
    let (mut roles, mut numbers) = (Vec::new(), HashMap::default());
    for (member, scope) in group.iter().enumerate() {
        for grouping::SharedRole { key, condition, own } in grouping::roles(&scopes[*scope]) {
            let number = *numbers.entry(key).or_insert_with(|| {
                roles.push(Role { place: sources.partition_point(|it| *it < key.0), condition, readers: Vec::new() });
                roles.len() - 1
            });
            roles[number].readers.push((member, own));
        }
    }
    roles.sort_by_key(|role| (role.place, Reverse(role.readers.len())));
    roles
}

/// It has no roles yet.
fn member<'a>(number: usize, scope: ScopeIndex, inputs: &[(u8, &'a Input)], shared: &mut Columns<'a>) -> PoolMember {
    let columns = inputs.iter().enumerate().map(|(place, (_, input))| {
        let own =
            input.columns.iter().map(|column| Some((shared.number(place, column.as_ref()?), column.as_ref()?.roles)));
        own.map(Option::unwrap_or_default).collect()
    });
    let (columns, sources) = (columns.collect(), inputs.iter().map(|(own, _)| *own).collect());
    PoolMember { scope, view: PoolView { number, roles: Vec::new(), sources, columns } }
}

/// The input that decodes these roles with every column that one of their readers has for them, and the pool's numbers
/// of those columns. `input_of` gives a member's input on their source.
fn input<'a>(
    roles: &[Role<'a>],
    input_of: impl Fn(usize) -> &'a Input,
    shared: &mut Columns<'a>,
) -> (Input, Vec<usize>) {
    let (mut columns, mut numbers, mut places) = (Vec::new(), Vec::new(), HashMap::default());
    for (role, Role { place, readers, .. }) in roles.iter().enumerate() {
        for &(member, own_roles) in readers {
            for own in input_of(member).columns.iter().flatten().filter(|own| own.roles.meets(own_roles)) {
                let number = shared.number(*place, own);
                let at = *places.entry(number).or_insert_with(|| {
                    let uses = ColumnUses { keeps_empty: own.uses.keeps_empty, ..ColumnUses::default() };
                    columns.push(ColumnRead { roles: Roles::default(), value: own.value.clone(), uses });
                    numbers.push(number);
                    numbers.len() - 1
                });
                let ColumnRead { roles, uses, .. } = &mut columns[at];
                let with_role = |all: Roles, own: Roles| if own.meets(own_roles) { all.with(role) } else { all };
                *roles = roles.with(role);
                uses.as_number = with_role(uses.as_number, own.uses.as_number);
                uses.ranked = with_role(uses.ranked, own.uses.ranked);
            }
        }
    }
    let any = input_of(roles[0].readers[0].0);
    let subject = match &any.subject {
        Subject::ByRole(keys) => {
            let of_role = |role| RoleKey { alternative: Alternative { role, condition: None }, ..keys[0].clone() };
            Subject::ByRole((0..roles.len()).map(of_role).collect())
        }
        other => other.clone(),
    };
    let input = Input {
        source: any.source,
        usage: Usage::Events,
        revises: false,
        class: any.class.clone(),
        subject,
        takes_unnamed: false,
        conditions: roles.iter().map(|role| role.condition.cloned()).enumerate().collect(),
        deferred: Vec::new(),
        columns: columns.into_iter().map(Some).collect(),
    };
    (input, numbers)
}
