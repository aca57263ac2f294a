//! What a module may do while it is configured: ask for columns, and report faults in its settings.

use std::fmt;
use std::sync::Arc;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::condition::{Condition, Definitions, NumberUse};
use crate::event::{Column, Roles};

/// One field, or a list of fields that form a composite key.
#[derive(Clone, Debug, PartialEq, Eq, schemars::JsonSchema)]
#[schemars(title = "Key", extend("type" = ["string", "array"], "minItems" = 1))]
pub struct FieldNames(pub Vec<String>);

impl From<&str> for FieldNames {
    fn from(name: &str) -> Self {
        Self(vec![name.to_owned()])
    }
}

impl<'de> Deserialize<'de> for FieldNames {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany;
        impl<'de> Visitor<'de> for OneOrMany {
            type Value = Vec<String>;
            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("a field name in quotes, or a list of them")
            }
            fn visit_str<E: Error>(self, name: &str) -> Result<Self::Value, E> {
                Ok(vec![name.to_owned()])
            }
            fn visit_seq<A: SeqAccess<'de>>(self, mut names: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| names.next_element().transpose()).collect()
            }
        }
        let names = deserializer.deserialize_any(OneOrMany)?;
        if names.is_empty() || names.iter().any(String::is_empty) {
            return Err(D::Error::custom("a field name is missing; write one, such as \"customer_id\""));
        }
        Ok(Self(names))
    }
}

/// How a column is read from a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reading {
    /// As a key: the field's text, or several joined with `|`.
    Text(FieldNames),
    /// As the JSON that evidence shows.
    Json(String),
}

/// A column, and the roles whose events must carry it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnRequest {
    /// What to read.
    pub reading: Reading,
    /// Other events leave the column null.
    pub roles: Roles,
    /// The setting that first asked for it.
    pub place: Place,
    /// What is done with its text.
    pub uses: ColumnUses,
}

/// How a column is used. The decoder needs to know, as only it sees a record once and can count its bad values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ColumnUses {
    /// The roles in which it is read as a number.
    pub as_number: Roles,
    /// Those in which it is ranked against another field.
    pub ranked: Roles,
    /// Whether empty text must stay apart from null.
    pub keeps_empty: bool,
}

/// A setting of a scope or of one of its roles, for a message to point at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The role whose table holds the setting, or `None` for the scope's own table.
    pub role: Option<usize>,
    /// The keys that lead from that table to the setting.
    pub keys: Vec<String>,
}

impl Place {
    /// A setting in the scope's table, such as `["values", "total"]`.
    pub fn scope(keys: &[&str]) -> Self {
        Self { role: None, keys: keys.iter().map(|&key| key.to_owned()).collect() }
    }

    /// A setting in a role's table.
    pub fn role(role: usize, key: &str) -> Self {
        Self { role: Some(role), keys: vec![key.to_owned()] }
    }
}

/// Something wrong with a setting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingFault {
    /// Which setting.
    pub place: Place,
    /// What is wrong.
    pub message: String,
    /// What to try.
    pub help: String,
}

/// Collects the columns and faults of one scope.
#[derive(Debug, Default)]
pub struct Setup {
    columns: Vec<ColumnRequest>,
    faults: Vec<SettingFault>,
    context: Vec<String>,
    /// Whether it is known that no event of the scope is ever withdrawn.
    #[doc(hidden)]
    pub has_fixed_events: bool,
    /// The roles that give some fields other names. They share no column with other roles.
    #[doc(hidden)]
    pub renaming: Roles,
    /// The fields that the operator adds to the evidence.
    #[doc(hidden)]
    pub computed_fields: Vec<(&'static str, Column)>,
    definitions: Arc<Definitions>,
}

impl Setup {
    /// For a scope whose `context` table has these names.
    #[doc(hidden)]
    pub fn with_context(context: Vec<String>) -> Self {
        Self { context, ..Self::default() }
    }

    /// For a pipeline that has these lists and macros.
    #[doc(hidden)]
    #[must_use]
    pub fn with_definitions(self, definitions: Arc<Definitions>) -> Self {
        Self { definitions, ..self }
    }

    /// The lists and macros that conditions can name.
    #[doc(hidden)]
    pub fn definitions(&self) -> Arc<Definitions> {
        Arc::clone(&self.definitions)
    }

    /// Whether `name` is `$CONTEXT` or `$CONTEXT.FIELD`. Such a name can be read as a column like any field.
    pub fn is_context(&self, name: &str) -> bool {
        let head = name.strip_prefix('$').and_then(|name| name.split('.').next());
        self.context.iter().any(|context| Some(context.as_str()) == head)
    }

    /// Makes every event of `role` carry a value. `place` is the setting to blame if the source lacks the field.
    pub fn column(&mut self, role: usize, reading: Reading, place: Place) -> Column {
        self.column_for(Roles::default().with(role), reading, place)
    }

    /// As [`Setup::column`], for several roles.
    pub fn column_for(&mut self, roles: Roles, reading: Reading, place: Place) -> Column {
        let can_share = |others: Roles| others == roles || !others.union(roles).meets(self.renaming);
        let known = self.columns.iter().position(|column| column.reading == reading && can_share(column.roles));
        let index = known.unwrap_or_else(|| {
            self.columns.push(ColumnRequest { reading, roles: Roles::default(), place, uses: ColumnUses::default() });
            self.columns.len() - 1
        });
        self.columns[index].roles = self.columns[index].roles.union(roles);
        Column(index)
    }

    /// Asks for a count of the events of `role` in which the column holds something other than a number.
    pub fn expect_number(&mut self, role: usize, column: Column) {
        if let Some(ColumnRequest { uses, .. }) = self.columns.get_mut(column.0) {
            uses.as_number = uses.as_number.with(role);
        }
    }

    /// Adds a field to the evidence of every role, whose JSON the operator puts into the column itself.
    pub(crate) fn computed_field(&mut self, name: &'static str) -> Column {
        // No field has this name, and no role reads it.
        let column = self.column_for(Roles::default(), Reading::Json(String::new()), Place::scope(&[]));
        self.computed_fields.push((name, column));
        column
    }

    /// Notes what a condition does with its `columns`: for each slot, the role whose events are read, and the column.
    #[doc(hidden)]
    pub fn note_uses(&mut self, condition: &Condition, columns: &[(usize, Column)]) {
        for (slot, usage) in condition.numbers() {
            let (role, column) = columns[slot];
            let uses = &mut self.columns[column.0].uses;
            let roles = if usage == NumberUse::Always { &mut uses.as_number } else { &mut uses.ranked };
            *roles = roles.with(role);
        }
        for (_, column) in columns.iter().filter(|_| condition.tests_for_empty()) {
            self.columns[column.0].uses.keeps_empty = true;
        }
    }

    /// The columns that have been asked for so far.
    #[doc(hidden)]
    pub fn requests(&self) -> &[ColumnRequest] {
        &self.columns
    }

    /// Reports a fault. Carry on afterwards, so that the user hears of all faults at once.
    pub fn fault(&mut self, place: Place, message: impl Into<String>, help: impl Into<String>) {
        self.faults.push(SettingFault { place, message: message.into(), help: help.into() });
    }

    /// The columns, in the order in which events carry them, and the faults.
    #[doc(hidden)]
    pub fn finish(self) -> (Vec<ColumnRequest>, Vec<SettingFault>) {
        (self.columns, self.faults)
    }
}
