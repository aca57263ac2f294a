//! The `[sources.NAME.derive]` tables: fields that are computed as each record is decoded.

use std::sync::Arc;

use corrflow_dataflows::condition::{ConditionError, Expression};

use super::fields::Fields;
use crate::config::keys::SOURCE;
use crate::config::toml::{Node, decode};
use crate::plan::Derivation;

const MAX_DERIVED: usize = 256;

/// This must run before anything else asks `fields` for a slot, so that a derived field shadows an input of its name.
pub(super) fn read(source: &Node, fields: &mut Fields) {
    let Some(table) = source.get(SOURCE.derive).filter(|it| it.is_table()) else {
        // This reports a value that is no table.
        source.optional(SOURCE.derive);
        return;
    };
    let entries = table.children();
    if entries.len() > MAX_DERIVED {
        table.at.error(format!("a source may derive at most {MAX_DERIVED} fields"), "remove those not in use");
        return;
    }
    for (index, entry) in entries.iter().enumerate() {
        if entry.name.is_empty() {
            entry.at_name().error("a field name is empty", "write it like total = \"price * quantity\"");
        }
        let expression = compile(entry, &entries[index + 1..], fields);
        fields.derive(
            &entry.name,
            entry.text().unwrap_or_default(),
            expression.map(|expression| Arc::new(Derivation(expression)) as _),
        );
    }
}

fn compile(entry: &Node, below: &[Node], fields: &mut Fields) -> Option<Expression> {
    let text = decode::<String>(entry).intact()?;
    let library = Arc::clone(&fields.library);
    let macros = library.macros_naming(&text);
    let compiled = Expression::compile_with(&text, &library.definitions, &mut |name| {
        // Reading the input instead would make the order of keys count, which fingerprints do not see.
        if below.iter().any(|other| other.name == name) {
            let help =
                format!("move it above `{}`; to read the input of that name, rename the derived one", entry.name);
            return Err(ConditionError::new(format!("`{name}` is derived further down"), help));
        }
        Ok(fields.slot_in_condition(name, macros.get(name).copied().unwrap_or(&entry.at)))
    });
    let expression = compiled.map_err(|error| entry.at.error(error.message, error.help)).ok()?;
    if let Some(warning) = expression.warning() {
        entry.at.warn(&warning.message, &warning.help);
    }
    Some(expression)
}
