//! Compiles a key whose value is a condition.

use corrflow_dataflows::condition::{Condition, ConditionError};

use crate::config::keys::{Key, Optional};
use crate::config::toml::Node;

/// `slot_of` gives the slot of each field that the condition names.
pub(super) fn read(
    table: &Node,
    key: Key<String, Optional>,
    slot_of: &mut dyn FnMut(&str) -> Result<usize, ConditionError>,
) -> Option<Condition> {
    let (text, at) = (table.optional(key)?, table.locate(key));
    let condition = Condition::compile(&text, slot_of).map_err(|it| at.error(it.message, it.help)).ok()?;
    if let Some(warning) = condition.warning() {
        at.warn(&warning.message, &warning.help);
    }
    Some(condition)
}
