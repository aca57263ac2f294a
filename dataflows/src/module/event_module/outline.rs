//! What an event module declares: the fields it reads, the values it gives and the faults in its settings.

use serde::Deserialize;

use super::EventModule;
use super::audit::ModuleFault;
use crate::event::{Column, Event};
use crate::module::Declaration;
use crate::module::setup::{FieldNames, Place, Reading, Setup};
use crate::number::Number;

/// A setting that names a field of the records, or a list of fields that form one key.
///
/// Pass it to [`Outline::read`] before it is used on events.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "FieldNames")]
pub struct Field {
    names: FieldNames,
    column: Option<Column>,
}

impl Field {
    /// The field's text in `event`, or `None` for null.
    pub fn text<'a>(&self, event: &'a Event) -> Option<&'a str> {
        event.get(self.column())
    }

    /// The field's value in `event`, if that can mean one number.
    pub fn number(&self, event: &Event) -> Option<Number> {
        Number::read(self.text(event)?)
    }

    pub(super) fn column(&self) -> Column {
        self.column.unwrap_or_else(|| {
            let names = self.names.0.join(", ");
            ModuleFault::raise(format!(
                "an operator uses the field `{names}` and has not declared it; pass it to `Outline::read` in `declare`"
            ))
        })
    }
}

impl From<FieldNames> for Field {
    fn from(names: FieldNames) -> Self {
        Self { names, column: None }
    }
}

impl From<&str> for Field {
    fn from(name: &str) -> Self {
        FieldNames::from(name).into()
    }
}

/// The scope that a module is being set up for. Each `key` is the name of the setting that a message should point at.
pub struct Outline<'a> {
    roles: &'a [String],
    setup: &'a mut Setup,
    values: Vec<String>,
    rests_on_absence: bool,
}

impl<'a> Outline<'a> {
    pub(super) fn of(module: &mut impl EventModule, roles: &'a [String], setup: &'a mut Setup) -> Declaration {
        let mut outline = Self { roles, setup, values: Vec::new(), rests_on_absence: false };
        let windows = module.declare(&mut outline);
        Declaration { values: outline.values, rests_on_absence: outline.rests_on_absence, ..Declaration::new(windows) }
    }

    /// The names of the scope's roles, of which there is at least one. A role's number is its place here.
    pub fn roles(&self) -> &[String] {
        self.roles
    }

    /// The number of a role that the scope must have.
    pub fn role(&mut self, name: &str) -> usize {
        self.roles.iter().position(|role| role == name).unwrap_or_else(|| {
            let help = format!("add it, or rename one of {}", self.roles.join(", "));
            self.fault("events", format!("this operator needs a role `{name}`"), help);
            0
        })
    }

    /// Makes the events of every role carry `field`.
    pub fn read(&mut self, key: &str, field: &mut Field) {
        (0..self.roles.len()).for_each(|role| self.read_in_role(role, key, field));
    }

    /// Makes the events of one role carry `field`. The sources of the other roles need not have it.
    pub fn read_in_role(&mut self, role: usize, key: &str, field: &mut Field) {
        if role >= self.roles.len() {
            let message = format!("this operator reads `{key}` in the role numbered {role}, counting from 0");
            return self.fault("events", message, "add the missing roles");
        }
        field.column = Some(self.setup.column(role, Reading::Text(field.names.clone()), Place::scope(&[key])));
    }

    /// Names the next of the values that each finding has.
    pub fn value(&mut self, name: &str) {
        if self.values.iter().any(|other| other == name) {
            self.fault("operator", format!("this operator has two values named `{name}`"), "rename one");
        }
        self.values.push(name.to_owned());
    }

    /// Says that a finding can rest on events not having happened, which the end of a file cannot prove.
    pub fn rests_on_absence(&mut self) {
        self.rests_on_absence = true;
    }

    /// Reports what is wrong with a setting and what to try. Carry on, so that the user hears of all faults at once.
    pub fn fault(&mut self, key: &str, message: impl Into<String>, help: impl Into<String>) {
        self.setup.fault(Place::scope(&[key]), message, help);
    }
}
