//! Compiles a key whose value is a condition.

use corrflow_dataflows::condition::{Condition, ConditionError};

use crate::config::keys::{Key, Optional};
use crate::config::toml::{Node, Problems};

/// `slot_of` gives the slot of each field that the condition names.
pub(super) fn read(
    table: &Node,
    key: Key<String, Optional>,
    problems: &mut Problems,
    slot_of: &mut dyn FnMut(&str) -> Result<usize, ConditionError>,
) -> Option<Condition> {
    let (text, at) = (table.optional(key, problems)?, table.locate(key));
    let condition = Condition::compile(&text, slot_of).map_err(|it| problems.error(at, it.message, it.help)).ok()?;
    if let Some(warning) = condition.warning() {
        problems.warn(at, &warning.message, &warning.help);
    }
    Some(condition)
}
