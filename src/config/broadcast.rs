//! A role's `broadcast` key, and the rules that the broadcast roles of a scope must keep together.

use corrflow_dataflows::runtime::{self, SideInputs};
use corrflow_dataflows::{Declaration, FieldNames, Place, Reading, Setup};
use serde::Deserialize;

use super::report::Report;
use super::role::Draft;

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Broadcast {
    pub key: FieldNames,
    matches: FieldNames,
}

/// Asks for the first role's columns that the broadcast sources are joined by. `sources` are the scope's, in order.
pub(super) fn join(
    roles: &[Draft],
    sources: &[usize],
    setup: &mut Setup,
    report: &mut Report,
) -> Vec<runtime::Broadcast> {
    if let Some(first) = roles.first().filter(|first| first.is_broadcast()) {
        let help = "put first a role whose events have the scope's entity";
        report.error(first.table.at("broadcast"), "the first role is what broadcast roles are joined to", help);
        return Vec::new();
    }
    let join = |(number, source): (u8, &usize)| {
        let own: Vec<_> = roles.iter().enumerate().filter(|(_, role)| role.source == Some(*source)).collect();
        let (index, role) = own.iter().find(|(_, role)| role.is_broadcast())?;
        let broadcast = role.broadcast.as_ref()?;
        let differs =
            |other: &Draft| !other.is_broadcast() || other.broadcast.as_ref().is_some_and(|it| it != broadcast);
        if let Some((_, other)) = own.iter().find(|(_, other)| differs(other)) {
            let message =
                format!("`{}` and `{}` read one source, so they need the same `broadcast`", other.name, role.name);
            report.error(role.table.at("broadcast"), message, "declare the source a second time, under another name");
        }
        let matches = setup.column(0, Reading::Text(broadcast.matches.clone()), Place::role(*index, "broadcast"));
        Some(runtime::Broadcast { source: number, roles: own.iter().map(|(index, _)| *index).collect(), matches })
    };
    (0..).zip(sources).filter_map(join).collect()
}

pub(super) fn check(roles: &[Draft], declaration: Option<&Declaration>, sides: &SideInputs, report: &mut Report) {
    for (index, role) in roles.iter().enumerate().filter(|(_, role)| role.is_broadcast()) {
        let at = role.table.at("broadcast");
        if declaration.is_some_and(|declaration| !declaration.takes_broadcasts()) {
            let help = "use co_occurrence with tumbling, sliding or before/after windows, or look into a table";
            report.error(at, "broadcast events cannot join the windows of this scope", help);
        }
        if sides.fills.iter().any(|fill| fill.roles.contains(index) && sides.lookups[fill.lookup].matches.is_none()) {
            report.error(at, "a broadcast role has no entity, so it has no entity context", "read a table instead");
        }
    }
}
