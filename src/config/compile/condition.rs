//! Compiles a key whose value is a condition.

use corrflow_dataflows::condition::{Condition, ConditionError};

use crate::config::keys::{Key, Optional};
use crate::config::library::Library;
use crate::config::toml::{Location, Node};

/// Gives the slot of a field, which is named at that location: in the condition itself, or in a macro.
type SlotOf<'a> = &'a mut dyn FnMut(&str, &Location) -> Result<usize, ConditionError>;

pub(super) fn read(
    table: &Node,
    key: Key<String, Optional>,
    library: &Library,
    slot_of: SlotOf<'_>,
) -> Option<Condition> {
    let (text, at) = (table.optional(key)?, table.locate(key));
    let macros = library.macros_naming(&text);
    let resolve = &mut |name: &str| slot_of(name, macros.get(name).copied().unwrap_or(at));
    let compiled = Condition::compile_with(&text, &library.definitions, resolve);
    let condition = compiled.map_err(|it| at.error(it.message, it.help)).ok()?;
    if let Some(warning) = condition.warning() {
        at.warn(&warning.message, &warning.help);
    }
    Some(condition)
}
