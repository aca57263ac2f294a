//! The uses of `[tables.NAME]` tables. The first use of a table has its draft, and later ones take their slots from that.

use std::collections::HashMap;

use corrflow_dataflows::Duration;

use super::draft::SourceDraft;
use super::{Sources, side};
use crate::config::compile::fingerprint::Fingerprint;
use crate::config::toml::Node;
use crate::plan::{ColumnValue, Input, ScopeIndex, Source, Subject, TableUse, Usage};

/// A table that a scope has used.
pub(super) struct UsedTable {
    /// The position of its first use.
    first: usize,
    /// As it is before a scope's fingerprint is added to it.
    source: Option<Source>,
    subject: Subject,
    usage: Usage,
    /// The position of the first use of each form.
    forms: HashMap<String, usize>,
}

impl Sources<'_> {
    /// Adds a use of the table at `node`. Returns its position, the key of its rows and what is done with them.
    pub fn use_table(&mut self, node: &Node, name: String) -> Option<(usize, Subject, Usage)> {
        let index = self.drafts.len();
        match self.used_tables.get(&node.name) {
            Some(used) => {
                let used = used.as_ref()?;
                self.drafts.push(SourceDraft {
                    source: used.source.clone().map(|source| Source { name: name.clone(), ..source }),
                    fingerprint: self.drafts[used.first].fingerprint.clone(),
                    same_as: Some(used.first),
                    ..SourceDraft::blank(name, node, &self.globals)
                });
            }
            None => {
                let used = side::table(node, name, &self.globals).map(|(draft, subject, usage)| {
                    let source = draft.source.clone();
                    self.drafts.push(draft);
                    UsedTable { first: index, source, subject, usage, forms: HashMap::new() }
                });
                self.used_tables.insert(node.name.clone(), used);
            }
        }
        let used = self.used_tables.get(&node.name)?.as_ref()?;
        Some((index, used.subject.clone(), used.usage.clone()))
    }

    /// Completes the use of a table that is the `input` at `place` of a scope.
    pub fn finish_use(&mut self, input: &Input, (scope, place): (ScopeIndex, u8), ttl: Option<Duration>) -> Option<()> {
        let used = self.used_tables.get_mut(&self.drafts[input.source].table.name)?.as_mut()?;
        let (first, mut hash) = (&self.drafts[used.first], Fingerprint::default());
        // Forms are stored as the names of rows, so this must stay as it is.
        hash.text(&first.table.name).text(&first.fingerprint).text(&ttl.map_or(0, Duration::micros).to_string());
        for column in input.columns.iter().flatten() {
            let (kind, slots) = match &column.value {
                ColumnValue::Text(slots) if column.uses.keeps_empty => ("text or empty", &slots[..]),
                ColumnValue::Text(slots) => ("text", &slots[..]),
                ColumnValue::Json(slot) => ("json", std::slice::from_ref(slot)),
                ColumnValue::Either(_) => return None,
            };
            // What is no number is counted as the rows are decoded, which is done for the first use of each form.
            let checks = [column.uses.as_number, column.uses.ranked].map(|roles| u8::from(!roles.is_empty()));
            hash.text(&format!("{kind} {} {}", checks[0], checks[1]));
            slots.iter().for_each(|slot| first.fields.add_to(&mut hash, *slot));
        }
        let form = hash.finish();
        let first_alike = *used.forms.entry(form.clone()).or_insert(input.source);
        let table_use =
            TableUse { scope, place, ttl, form, first: used.first, first_alike, is_first: used.first == input.source };
        self.drafts[input.source].source.as_mut()?.table_use = Some(table_use);
        Some(())
    }
}
