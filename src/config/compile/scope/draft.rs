//! A scope while it is being read, and what it takes from each of its sources.

use corrflow_dataflows::runtime::SideInputs;
use corrflow_dataflows::{ColumnRequest, Reading, Roles, SettingFault, Setup};

use super::broadcast;
use super::context::Context;
use super::role::RoleDraft;
use crate::base::suggest;
use crate::config::compile::source::{SourceDraft, Sources};
use crate::config::keys::{ROLE, SCOPE, TableKeys};
use crate::config::operators::OperatorKeys;
use crate::config::toml::Node;
use crate::plan::{ColumnRead, ColumnValue, Input, Subject, Usage};

pub(super) struct ScopeDraft<'a> {
    pub table: &'a Node,
    pub roles: Vec<RoleDraft>,
    pub contexts: Vec<Context>,
}

impl ScopeDraft<'_> {
    pub fn operator_keys(&self) -> OperatorKeys {
        let roles = self.roles.iter().map(|role| (role.name.clone(), ROLE.rest_of(&role.table))).collect();
        OperatorKeys { scope: SCOPE.rest_of(self.table), roles }
    }

    /// Asks for the last columns: those that join side inputs to events, and those of the conditions that read them.
    pub fn side_inputs(&mut self, setup: &mut Setup, sources: &mut Sources) -> SideInputs {
        let read = self.sources();
        let mut sides = SideInputs {
            deferred: self.roles.iter().enumerate().filter_map(|(index, role)| role.deferred(index, setup)).collect(),
            broadcasts: broadcast::join(&self.roles, &read, setup),
            ..SideInputs::default()
        };
        for (number, context) in (read.len() as u8..).zip(&mut self.contexts) {
            let events = read.iter().position(|source| *source == context.source).map(|events| events as u8);
            context.supply(number, events, setup, sources, &mut sides);
            if sides.fills.last().is_none_or(|fill| fill.lookup + 1 < sides.lookups.len()) {
                let help = format!("use ${0} or ${0}.FIELD in a condition or in `fields`", context.table.name);
                context.table.at_name().warn("nothing reads this context", help);
            }
        }
        sides
    }

    /// Leaves out what the operator says of a key that it did not get as written, since that key has its error already.
    pub fn report_operator_faults(&self, faults: Vec<SettingFault>, mut mended: Vec<String>) {
        if self.roles.iter().any(|role| role.name.is_empty()) {
            mended.push(ROLE.role.name().to_owned());
        }
        for SettingFault { place, message, help } in faults {
            let words = message.split(|c: char| !(c.is_alphanumeric() || c == '_'));
            let mut subjects = words.chain(place.keys.iter().map(String::as_str));
            if !subjects.any(|subject| mended.iter().any(|key| key == subject)) {
                self.setting(place.role, &place.keys).at.error(message, help);
            }
        }
    }

    /// One input for each source of the roles, then one for each context. `columns` has `None` for those that a context
    /// supplies.
    pub fn inputs(
        self,
        class: Option<&str>,
        columns: &[Option<&ColumnRequest>],
        sources: &mut Sources,
    ) -> Option<Vec<Input>> {
        if let Some(class) = class {
            self.check_class(class, sources);
        }
        let (class, mut inputs) = (class.unwrap_or_default(), Vec::new());
        for index in self.sources() {
            self.warn_of_retries(index, &sources.drafts[index]);
            inputs.push(self.input(index, &mut sources.drafts[index], class, columns));
        }
        inputs.extend(self.contexts.into_iter().map(|context| context.input(class, sources)));
        inputs.into_iter().collect()
    }

    /// The sources of the roles, in the order in which they are first named.
    fn sources(&self) -> Vec<usize> {
        each_once(self.roles.iter().filter_map(|role| role.source))
    }

    fn roles_on(&self, source: usize) -> impl Iterator<Item = (usize, &RoleDraft)> {
        self.roles.iter().enumerate().filter(move |(_, role)| role.source == Some(source))
    }

    /// The node that `keys` lead to in a role's table, or in the scope's.
    fn setting(&self, role: Option<usize>, keys: &[String]) -> &Node {
        role.and_then(|role| self.roles.get(role)).map_or(self.table, |role| &role.table).nearest(keys)
    }

    /// Reports the sources that must name entities of the scope's class and do not. Broadcasts and tables need not.
    fn check_class(&self, class: &str, sources: &Sources) {
        let of_roles = self.sources().into_iter().filter(|it| !self.roles_on(*it).any(|(_, role)| role.is_broadcast()));
        let of_contexts = self.contexts.iter().filter(|context| !context.is_table()).map(|context| context.source);
        let keyed = each_once(of_roles.chain(of_contexts)).into_iter().map(|index| &sources.drafts[index]);
        let known = keyed.filter_map(|source| Some((&source.name, source.classes()?)));
        let lacking: Vec<_> = known.filter(|(_, classes)| !classes.contains(&class)).collect();
        let Some((first, classes)) = lacking.first() else { return };
        let names: Vec<_> = lacking.iter().map(|(name, _)| format!("`{name}`")).collect();
        let message = match names.as_slice() {
            [only] => format!("the source {only} has no entity class `{class}`"),
            several => format!("the sources {} have no entity class `{class}`", several.join(", ")),
        };
        let declare = format!("declare it in [sources.{first}], as in entities = {{ {class} = \"FIELD\" }}");
        let help = match suggest::nearest(class, classes) {
            Some(_) => suggest::choose(class, "classes", classes),
            None if classes.is_empty() => declare,
            None => format!("{declare}; {}", suggest::choose(class, "classes there", classes)),
        };
        self.table.locate(SCOPE.entity).error(message, help);
    }

    fn warn_of_retries(&self, index: usize, source: &SourceDraft) {
        let weight = self.roles_on(index).find_map(|(_, role)| role.table.child("weight"));
        if let Some(weight) = weight.filter(|_| !source.has_event_id) {
            let name = &source.name;
            let message =
                format!("the source `{name}` has no `event_id`, so a producer's retries would raise confidence");
            let help = format!("in [sources.{name}], set event_id to the field that names an event");
            weight.at.warn(message, help);
        }
    }

    fn input(
        &self,
        index: usize,
        source: &mut SourceDraft,
        class: &str,
        columns: &[Option<&ColumnRequest>],
    ) -> Option<Input> {
        let broadcast =
            self.roles_on(index).find_map(|(_, role)| role.broadcast.as_ref().zip(role.table.get(ROLE.broadcast)));
        let (usage, subject) = match broadcast {
            Some((it, setting)) => (Usage::Broadcast, Some(Subject::Key(source.fields.slots(&it.key, setting)))),
            None => (Usage::Events, source.subject(class)),
        };
        let columns = columns.iter().map(|request| self.column((*request)?, index, source)).collect();
        // A broadcast source need not have the scope's class. Its canonical records are then taken under its first.
        let classes = source.classes()?;
        let class = classes.first().filter(|_| !classes.contains(&class)).unwrap_or(&class);
        let roles = |is_deferred| self.roles_on(index).filter(move |(_, role)| role.is_deferred == is_deferred);
        Some(Input {
            source: index,
            usage,
            revises: source.source.as_ref()?.revises(),
            class: (*class).to_owned(),
            subject: subject?,
            conditions: roles(false).map(|(index, role)| (index, role.condition.clone())).collect(),
            deferred: roles(true).filter_map(|(index, role)| Some((index, role.condition.clone()?))).collect(),
            columns,
        })
    }

    /// How a column is read from the source at `index`. `None` if no role on that source needs it.
    fn column(&self, request: &ColumnRequest, index: usize, source: &mut SourceDraft) -> Option<ColumnRead> {
        let roles: Roles =
            self.roles_on(index).map(|(role, _)| role).filter(|it| request.roles.contains(*it)).collect();
        let mut value = None;
        // Each role mentions the fields itself, so that a missing one is reported there. The request only knows the
        // first role that asked, which may be on another source.
        for role in roles.iter() {
            let setting = self.setting(request.place.role.map(|_| role), &request.place.keys);
            value = Some(match &request.reading {
                Reading::Text(names) => ColumnValue::Text(source.fields.slots(names, setting)),
                Reading::Json(name) => ColumnValue::Json(source.fields.slot(name, setting)),
            });
        }
        Some(ColumnRead { roles, value: value?, uses: request.uses })
    }
}

fn each_once(sources: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut seen = std::collections::HashSet::new();
    sources.filter(|source| seen.insert(*source)).collect()
}
