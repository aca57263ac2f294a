//! Joins a scope's broadcast roles to its first role, and checks the rules that they must keep.

use corrflow_dataflows::runtime::{Broadcast, SideInputs};
use corrflow_dataflows::{Declaration, Place, Reading, Setup};

use super::role::RoleDraft;
use crate::config::keys::ROLE;

/// Asks for the columns of the first role by which broadcast events are joined. `sources` are the scope's, in order.
pub(super) fn join(roles: &[RoleDraft], sources: &[usize], setup: &mut Setup) -> Vec<Broadcast> {
    if let Some(setting) = roles.first().and_then(|first| first.table.get(ROLE.broadcast)) {
        let help = "put first a role whose events have the scope's entity";
        setting.at.error("the first role is what broadcast roles are joined to", help);
        return Vec::new();
    }
    let join = |(number, source): (u8, &usize)| {
        let own: Vec<_> = roles.iter().enumerate().filter(|(_, role)| role.sources().any(|it| it == *source)).collect();
        let (index, role) = own.iter().find(|(_, role)| role.is_broadcast())?;
        let broadcast = role.broadcast.as_ref()?;
        let differs =
            |other: &RoleDraft| !other.is_broadcast() || other.broadcast.as_ref().is_some_and(|it| it != broadcast);
        if let Some((_, other)) = own.iter().find(|(_, other)| differs(other)) {
            let message =
                format!("`{}` and `{}` read one source, so they need the same `broadcast`", other.name, role.name);
            let help = "declare the source a second time, under another name";
            role.table.locate(ROLE.broadcast).error(message, help);
        }
        let place = Place::role(*index, ROLE.broadcast.name());
        let matches = setup.column(0, Reading::Text(broadcast.matches.clone()), place);
        Some(Broadcast { source: number, roles: own.iter().map(|(index, _)| *index).collect(), matches })
    };
    (0..).zip(sources).filter_map(join).collect()
}

pub(super) fn check(roles: &[RoleDraft], declaration: Option<&Declaration>, sides: &SideInputs) {
    for (index, role) in roles.iter().enumerate().filter(|(_, role)| role.is_broadcast()) {
        let at = role.table.locate(ROLE.broadcast);
        for setting in [role.table.get(ROLE.entity_key), role.table.get(ROLE.or)].into_iter().flatten() {
            let help = "remove this key; `broadcast` names the key of its one source";
            setting.at_name().error("this key is not for a broadcast role", help);
        }
        if declaration.is_some_and(|declaration| !declaration.takes_broadcasts()) {
            let help = "use co_occurrence with tumbling, sliding or before/after windows, or look into a table";
            at.error("broadcast events cannot join the windows of this scope", help);
        }
        if sides.fills.iter().any(|fill| fill.roles.contains(index) && sides.lookups[fill.lookup].matches.is_none()) {
            at.error("a broadcast role has no entity, so it has no entity context", "read a table instead");
        }
    }
}
