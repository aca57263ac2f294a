//! Works out how the records of one source name the scope's entity: by the source's `entities`, or by the `entity_key`
//! of the roles that they play.

use super::role::Play;
use crate::config::compile::source::SourceDraft;
use crate::config::keys::ROLE;
use crate::plan::{RoleKey, Subject};

/// The `entity` of a scope that puts all its events in one group, and the name of that group.
pub(super) const EVERYTHING: &str = "*";

/// Whether sources declare how they name the entities of a scope with this `entity`.
pub(super) fn is_declared(class: &str) -> bool {
    !matches!(class, "" | EVERYTHING)
}

/// `plays` are those on the source. `is_resolved` says whether the class has an `[entities.CLASS]` table.
pub(super) fn of(plays: &[Play<'_>], class: &str, is_resolved: bool, source: &mut SourceDraft) -> Option<Subject> {
    let Some(own) = plays.iter().find_map(|play| play.draft.table.get(ROLE.entity_key)) else {
        return match class {
            "" => Some(Subject::Fixed("")),
            EVERYTHING => Some(Subject::Fixed(EVERYTHING)),
            _ => source.subject(class),
        };
    };
    if is_resolved || class == EVERYTHING {
        let (message, help) = match is_resolved {
            true => (
                format!("the keys of a {class} are resolved from identifiers, so a role cannot have its own"),
                "declare the source a second time, with the other fields as its `identifiers`",
            ),
            false => (format!("entity = \"{EVERYTHING}\" puts all events in one group"), "remove one of the two keys"),
        };
        own.at_name().error(message, help);
        return None;
    }
    let key = |Play { role, draft, alternative }: &Play<'_>| {
        let slots = match draft.table.get(ROLE.entity_key) {
            Some(setting) => source.fields.slots(draft.entity_key.as_ref()?, setting),
            None if class.is_empty() => Vec::new(),
            None => {
                if let Subject::Key(slots) = source.subject(class)? {
                    slots
                } else {
                    return None;
                }
            }
        };
        let is_partial = role.has_partial_key && draft.entity_key.is_some() && slots.len() > 1;
        Some(RoleKey { alternative: alternative.clone(), slots, is_partial })
    };
    let keys: Vec<_> = plays.iter().map(key).collect::<Option<_>>()?;
    // A canonical record comes with its entity, which a plain key would take.
    let is_plain =
        keys.iter().all(|key| key.slots == keys[0].slots && !key.is_partial) && !source.source.as_ref()?.is_relayed();
    Some(if is_plain { Subject::Key(keys[0].slots.clone()) } else { Subject::ByRole(keys) })
}
