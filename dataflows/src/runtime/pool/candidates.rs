//! Finds the scopes for which a new event may be in a window that passes their candidate test, without looking at the
//! others.
//!
//! Every window that holds an event lies within one width of it, so a test counts the entity's events there. It may
//! count too many, which only costs a copy. Scopes that differ only in a threshold, or a little in width, have one
//! test. Each test is filed under the least shared role that it needs, and is run only for entities that have that.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::tranches::RoleList;
use super::view::PoolMember;
use crate::event::{Roles, Time};
use crate::runtime::flow::ScopeSet;

/// What some scopes ask of the events within `reach` of a time.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Shape {
    /// An event of one role in each of these.
    needs: Vec<RoleList>,
    /// The roles whose events count.
    reads: RoleList,
    reach: Time,
}

struct Test {
    shape: Shape,
    /// Each scope with the number of events that it needs, the lowest first.
    scopes: Vec<(u32, usize)>,
}

/// The candidate tests of a pool's scopes.
pub(super) struct CandidateTests {
    tests: Vec<Test>,
    /// By role: the tests that are filed under it, those that need the fewest events first.
    filed: Vec<Vec<usize>>,
    /// By role: the [scales](Shape::scale) of the tests that read it.
    scales: Vec<SmallVec<[u8; 4]>>,
}

/// How many events one entity has.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Census {
    events: u32,
    /// Sorted by role.
    by_role: SmallVec<[(u32, u32); 2]>,
    /// By role, scale and the time at that scale. It is made only once the totals have passed a test.
    #[serde(skip)]
    by_time: BTreeMap<(u32, u8, Time), u32>,
}

impl Shape {
    /// Times are counted in cells of two to this power, of which there are from 8 to 32 in the reach.
    fn scale(&self) -> u8 {
        self.reach.ilog2().saturating_sub(3) as u8 & !1
    }

    /// The number of events in the roles that it reads, or `None` if it lacks one that it needs.
    fn count(&self, of_role: impl Fn(usize) -> u32) -> Option<u32> {
        let has_all = self.needs.iter().all(|roles| roles.iter().any(|role| of_role(*role) > 0));
        has_all.then(|| self.reads.iter().map(|role| of_role(*role)).fold(0, u32::saturating_add))
    }
}

impl CandidateTests {
    pub fn new(members: &[PoolMember], flows: &ScopeSet) -> Self {
        let (mut tests, mut known) = (Vec::<Test>::new(), HashMap::default());
        for PoolMember { scope, view } in members {
            let (least, reads) = (flows[*scope].least, view.shared_roles(Roles::ALL).collect::<RoleList>());
            let required = least.roles.iter().map(|role| view.shared_roles(Roles::default().with(role)).collect());
            let mut needs: Vec<RoleList> = required.collect();
            needs.extend(needs.is_empty().then(|| reads.clone()));
            // The roles with the fewest readers have the highest numbers, and are the likeliest to be missing.
            needs.sort_by(|one, other| other.cmp(one));
            let shape = Shape { needs, reads, reach: rounded_up(flows[*scope].reach()) };
            let place = *known.entry(shape).or_insert_with_key(|shape| {
                tests.push(Test { shape: shape.clone(), scopes: Vec::new() });
                tests.len() - 1
            });
            tests[place].scopes.push((least.events, *scope));
        }
        tests.iter_mut().for_each(|test| test.scopes.sort_unstable());
        tests.sort_by_key(|test| test.scopes[0].0);
        let mut readers = Vec::<usize>::new();
        for role in members.iter().flat_map(|member| member.view.shared_roles(Roles::ALL)) {
            readers.resize(readers.len().max(role + 1), 0);
            readers[role] += 1;
        }
        let (mut filed, mut scales) = (vec![Vec::new(); readers.len()], vec![SmallVec::new(); readers.len()]);
        for (place, Test { shape, .. }) in tests.iter().enumerate() {
            let rarest = shape.needs.iter().min_by_key(|roles| roles.iter().map(|role| readers[*role]).max());
            rarest.into_iter().flatten().for_each(|role| filed[*role].push(place));
            for role in &shape.reads {
                let own: &mut SmallVec<_> = &mut scales[*role];
                own.extend((!own.contains(&shape.scale())).then_some(shape.scale()));
            }
        }
        Self { tests, filed, scales }
    }

    /// Adds the scopes to `passed` whose test an entity passes around its event at `time` in `roles`. A scope may be
    /// added twice. `events` gives the times and roles of all that `census` has counted.
    #[inline]
    pub fn find_passed<I: Iterator<Item = (Time, RoleList)>>(
        &self,
        census: &mut Census,
        events: impl Fn() -> I,
        (time, roles): (Time, &[usize]),
        passed: &mut Vec<usize>,
    ) {
        for present in 0..census.by_role.len() {
            for &place in &self.filed[census.by_role[present].0 as usize] {
                let Test { shape, scopes } = &self.tests[place];
                if census.events < scopes[0].0 {
                    break;
                }
                if !shape.reads.iter().any(|role| roles.binary_search(role).is_ok())
                    || shape.count(|role| census.total(role)) < Some(scopes[0].0)
                {
                    continue;
                }
                if census.by_time.is_empty() {
                    events().for_each(|(time, roles)| census.add_time(time, &roles, self));
                }
                let count = shape.count(|role| census.around(time, role, shape));
                passed.extend(scopes.iter().take_while(|(least, _)| Some(*least) <= count).map(|(_, scope)| *scope));
            }
        }
    }
}

impl Census {
    pub fn events(&self) -> u32 {
        self.events
    }

    #[inline]
    pub fn add(&mut self, time: Time, roles: &[usize], tests: &CandidateTests) {
        self.events = self.events.saturating_add(1);
        for role in roles.iter().map(|role| *role as u32) {
            match self.by_role.binary_search_by_key(&role, |it| it.0) {
                Ok(at) => self.by_role[at].1 = self.by_role[at].1.saturating_add(1),
                Err(at) => self.by_role.insert(at, (role, 1)),
            }
        }
        if !self.by_time.is_empty() {
            self.add_time(time, roles, tests);
        }
    }

    fn add_time(&mut self, time: Time, roles: &[usize], tests: &CandidateTests) {
        for (&role, &scale) in roles.iter().flat_map(|role| tests.scales[*role].iter().map(move |it| (role, it))) {
            let count = self.by_time.entry((role as u32, scale, time >> scale)).or_default();
            *count = count.saturating_add(1);
        }
    }

    fn total(&self, role: usize) -> u32 {
        self.by_role.binary_search_by_key(&(role as u32), |it| it.0).map_or(0, |at| self.by_role[at].1)
    }

    fn around(&self, time: Time, role: usize, shape: &Shape) -> u32 {
        let cell = |time: Time| (role as u32, shape.scale(), time >> shape.scale());
        let cells = self.by_time.range(cell(time.saturating_sub(shape.reach))..=cell(time.saturating_add(shape.reach)));
        cells.map(|(_, count)| *count).fold(0, u32::saturating_add)
    }
}

/// Keeps three binary digits, so it adds less than a quarter.
fn rounded_up(reach: Time) -> Time {
    let step = 1 << reach.max(1).ilog2().saturating_sub(2);
    reach.max(1).saturating_add(step - 1) & -step
}
