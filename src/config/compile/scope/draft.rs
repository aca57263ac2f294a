//! A scope while it is being read, and what it takes from each of its sources.

use corrflow_dataflows::runtime::SideInputs;
use corrflow_dataflows::{ColumnRequest, Reading, Roles, SettingFault, Setup};

use super::context::Context;
use super::role::{self, Play, RoleDraft};
use super::{broadcast, subject};
use crate::base::suggest;
use crate::config::compile::source::{SourceDraft, Sources};
use crate::config::keys::{ROLE, SCOPE, TableKeys};
use crate::config::operators::OperatorKeys;
use crate::config::toml::Node;
use crate::plan::{ColumnRead, ColumnValue, Content, Input, Scope, Subject, Usage};

/// An event's source is one byte, which also numbers the contexts.
const MAX_SOURCES: usize = 200;

pub(super) struct ScopeDraft<'a> {
    pub table: &'a Node,
    pub roles: Vec<RoleDraft>,
    pub contexts: Vec<Context>,
    /// Whether its operator takes events that have no entity.
    pub takes_unnamed: bool,
}

impl ScopeDraft<'_> {
    /// Whether no context, alias or later record can change an event. `earlier` are the scopes before this one.
    pub fn has_fixed_events(&self, class: &str, earlier: &[Option<Scope>], sources: &Sources) -> bool {
        let only_finals = |scope: &Scope| scope.operator.declaration().windows.are_final_on_arrival();
        let is_fixed = |index: usize| match sources.drafts[index].source.as_ref().map(|source| &source.content) {
            Some(Content::Correlations(upstream)) => {
                earlier.get(*upstream).and_then(Option::as_ref).is_some_and(only_finals)
            }
            Some(Content::Events) => !is_resolved(class, sources),
            _ => false,
        };
        self.contexts.is_empty() && self.sources().into_iter().all(is_fixed)
    }

    pub fn operator_keys(&self) -> OperatorKeys {
        let roles = self.roles.iter().map(|role| (role.name.clone(), ROLE.rest_of(&role.table))).collect();
        OperatorKeys { scope: SCOPE.rest_of(self.table), roles }
    }

    /// Asks for the last columns: those that join side inputs to events, and those of the conditions that read them.
    pub fn side_inputs(&mut self, setup: &mut Setup, sources: &mut Sources) -> SideInputs {
        let mut read = self.sources();
        if read.len() > MAX_SOURCES {
            let message = format!("a scope reads at most {MAX_SOURCES} sources, and this one reads {}", read.len());
            self.table.at_name().error(message, "split the scope");
            read.truncate(MAX_SOURCES);
        }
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
        let is_resolved = is_resolved(class, sources);
        for index in self.sources() {
            self.warn_of_retries(index, &sources.drafts[index]);
            inputs.push(self.input(index, &mut sources.drafts[index], (class, is_resolved), columns));
        }
        inputs.extend(self.contexts.into_iter().map(|context| context.input(class, sources)));
        inputs.into_iter().collect()
    }

    /// The sources of the roles, in the order in which they are first named.
    fn sources(&self) -> Vec<usize> {
        each_once(self.roles.iter().flat_map(RoleDraft::sources))
    }

    fn roles_on(&self, source: usize) -> impl Iterator<Item = (usize, &RoleDraft)> {
        self.roles.iter().enumerate().filter(move |(_, role)| role.on(source).next().is_some())
    }

    /// The node that `keys` lead to in a role's table, or in the scope's.
    fn setting(&self, role: Option<usize>, keys: &[String]) -> &Node {
        role.and_then(|role| self.roles.get(role)).map_or(self.table, |role| &role.table).nearest(keys)
    }

    /// Reports the sources that must name entities of the scope's class and do not. Broadcasts and tables need not,
    /// nor do roles with their own key.
    fn check_class(&self, class: &str, sources: &Sources) {
        let of_entity = || self.contexts.iter().filter(|context| !context.is_table());
        if !subject::is_declared(class) {
            let help = "give the scope an `entity` that this source declares, or look into a table";
            return of_entity()
                .for_each(|it| it.table.at_name().error("there is no entity to have this context", help));
        }
        let needs_class = |source: &usize| {
            let roles = || self.roles_on(*source).map(|(_, role)| role);
            !roles().any(RoleDraft::is_broadcast)
                && roles().flat_map(|role| role.on(*source)).any(|it| !it.table.has(ROLE.entity_key))
        };
        let (of_roles, of_contexts) = (self.sources().into_iter().filter(needs_class), of_entity().map(|it| it.source));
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
        (class, is_resolved): (&str, bool),
        columns: &[Option<&ColumnRequest>],
    ) -> Option<Input> {
        let plays = role::plays(&self.roles, index);
        let broadcast =
            self.roles_on(index).find_map(|(_, role)| role.broadcast.as_ref().zip(role.table.get(ROLE.broadcast)));
        let (usage, mut subject) = match broadcast {
            Some((it, setting)) => (Usage::Broadcast, Some(Subject::Key(source.fields.slots(&it.key, setting)))),
            None => (Usage::Events, subject::of(&plays, class, is_resolved, source)),
        };
        if let Some(Subject::Identifiers(identifiers)) = &mut subject {
            identifiers.quarantines &= !self.takes_unnamed;
        }
        let columns = columns.iter().map(|request| self.column((*request)?, &plays, source)).collect();
        // A source need not have the scope's class. Its canonical records are then taken under its first.
        let classes = source.classes()?;
        let class = classes.first().filter(|_| !classes.contains(&class)).unwrap_or(&class);
        let conditions = |is_deferred| {
            let own = plays.iter().filter(move |play| play.role.is_deferred == is_deferred);
            own.map(|play| (play.alternative.role, play.draft.condition.clone()))
        };
        Some(Input {
            source: index,
            usage,
            revises: source.source.as_ref()?.revises(),
            class: (*class).to_owned(),
            subject: subject?,
            takes_unnamed: self.takes_unnamed,
            conditions: conditions(false).collect(),
            deferred: conditions(true).filter_map(|(index, condition)| Some((index, condition?))).collect(),
            columns,
        })
    }

    /// How a column is read from the source of `plays`. `None` if no role on that source needs it.
    fn column(&self, request: &ColumnRequest, plays: &[Play<'_>], source: &mut SourceDraft) -> Option<ColumnRead> {
        let mut choices = Vec::new();
        // Each role mentions the fields itself, so that a missing one is reported there. The request only knows the
        // first role that asked, which may be on another source.
        for Play { draft, alternative, .. } in plays.iter().filter(|it| request.roles.contains(it.alternative.role)) {
            let asking = self.setting(request.place.role.map(|_| alternative.role), &request.place.keys);
            let mut slot = |name: &String| {
                let (field, setting) = draft.field(name);
                source.fields.slot(field, setting.unwrap_or(asking))
            };
            let value = match &request.reading {
                Reading::Text(names) => ColumnValue::Text(names.0.iter().map(slot).collect()),
                Reading::Json(name) => ColumnValue::Json(slot(name)),
            };
            choices.push((alternative.clone(), value));
        }
        let roles: Roles = choices.iter().map(|(alternative, _)| alternative.role).collect();
        let first = choices.first()?.1.clone();
        let value = if choices.iter().all(|(_, value)| *value == first) { first } else { ColumnValue::Either(choices) };
        Some(ColumnRead { roles, value, uses: request.uses })
    }
}

/// Whether the class has an `[entities.CLASS]` table.
fn is_resolved(class: &str, sources: &Sources) -> bool {
    sources.globals.classes.iter().any(|resolved| resolved.name == class)
}

fn each_once(sources: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut seen = std::collections::HashSet::new();
    sources.filter(|source| seen.insert(*source)).collect()
}
