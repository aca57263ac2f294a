//! The ways in which events play a role: as the role's own table says, or as one of its `or` tables does. Each has a
//! source and a `where`, and may name the entity and the role's fields in its own way.

use std::collections::BTreeMap;

use corrflow_dataflows::FieldNames;
use corrflow_dataflows::condition::Condition;

use crate::config::compile::source::Sources;
use crate::config::keys::{ALTERNATIVE, Allowed, ROLE, TableKeys};
use crate::config::toml::{Node, Value};

pub(super) struct AlternativeDraft {
    pub table: Node,
    pub source: Option<usize>,
    pub condition: Option<Condition>,
    pub entity_key: Option<FieldNames>,
    pub rename: BTreeMap<String, String>,
}

impl AlternativeDraft {
    /// Reads all but `where`. A role's own table has the same keys for this as an `or` table.
    fn read(table: Node, sources: &mut Sources) -> Self {
        let source = table.required(ROLE.source).and_then(|name| sources.find(&name, table.locate(ROLE.source)));
        let (entity_key, rename) = (table.optional(ROLE.entity_key), table.optional(ROLE.rename).unwrap_or_default());
        if rename.values().any(String::is_empty) {
            table.locate(ROLE.rename).empty_field_name(ROLE.rename.name());
        }
        Self { table, source, condition: None, entity_key, rename }
    }

    /// The record's field for a name that the role is read by, and the setting that names the field, if that is not
    /// the one that asked for it.
    pub fn field<'a>(&'a self, name: &'a str) -> (&'a str, Option<&'a Node>) {
        let setting = self.table.get(ROLE.rename).and_then(|rename| rename.child(name));
        (self.rename.get(name).map_or(name, String::as_str), setting)
    }
}

/// The alternatives of the role with this table. The first is its own.
pub(super) fn read_all(role: &Node, role_keys: &[&'static str], sources: &mut Sources) -> Vec<AlternativeDraft> {
    let of_role = "it holds for the whole role, so move it above the role's first [[...or]] header";
    let allowed = Allowed::keys(ALTERNATIVE.names()).misplaced(&ROLE.names(), of_role).misplaced(role_keys, of_role);
    let others = match role.get(ROLE.or).map(|others| &others.value) {
        Some(Value::List(others)) => &others[..],
        None | Some(Value::Broken) => &[],
        Some(_) => {
            let help = "write or = [{ source = \"NAME\" }], or start each with [[...events.or]], in double brackets";
            role.locate(ROLE.or).error("expected a list of tables", help);
            &[]
        }
    };
    let tables = std::iter::once(role.clone()).chain(others.iter().filter_map(|table| allowed.open(table)));
    tables.map(|table| AlternativeDraft::read(table, sources)).collect()
}
