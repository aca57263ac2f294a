//! What a scope reads from each of its sources, once its roles and its module are known.

use corrflow_dataflows::runtime::SideInputs;
use corrflow_dataflows::{ColumnRequest, Reading, Roles, SettingFault, Setup, Windows};

use super::context::Context;
use super::deserializer::Keys;
use super::fingerprint::Fingerprint;
use super::node::Node;
use super::report::Report;
use super::source;
use super::sources::Sources;
use super::table::Table;
use super::{broadcast, role, suggest};
use crate::plan::{ColumnRead, ColumnValue, Content, Input, Scope, Subject, Usage};

/// The keys of a scope that can change without a loss of state.
const LIMITS: Keys = &["topic", "priority", "state_budget", "never", "max_broadcast_size"];

/// A scope's table and its roles.
pub(super) struct Draft {
    pub table: Table,
    pub roles: Vec<role::Draft>,
}

impl Draft {
    /// The sources, in the order in which the roles first name them.
    pub fn sources(&self) -> Vec<usize> {
        let mut sources = Vec::new();
        for source in self.roles.iter().filter_map(|role| role.source) {
            if !sources.contains(&source) {
                sources.push(source);
            }
        }
        sources
    }

    /// Asks for the last columns: those that join side inputs and decide conditions on them.
    pub fn sides(
        &self,
        contexts: &mut [Context],
        setup: &mut Setup,
        sources: &mut Sources,
        report: &mut Report,
    ) -> SideInputs {
        let read = self.sources();
        let mut sides = SideInputs {
            deferred: self.roles.iter().enumerate().filter_map(|(index, role)| role.deferred(index, setup)).collect(),
            broadcasts: broadcast::join(&self.roles, &read, setup, report),
            ..SideInputs::default()
        };
        for (number, context) in (read.len() as u8..).zip(contexts) {
            let events = read.iter().position(|source| *source == context.source).map(|events| events as u8);
            context.supply(number, events, setup, sources, &mut sides);
            if sides.fills.last().is_none_or(|fill| fill.lookup + 1 < sides.lookups.len()) {
                let help = format!("use ${0} or ${0}.FIELD in a condition or in `fields`", context.table.node.name);
                report.warn(&context.table.node.at_name(), "nothing reads this context", help);
            }
        }
        sides
    }

    /// Refuses what a global window cannot do, and gives the fingerprint of the scope with all that it reads.
    pub fn check_inputs(
        &self,
        node: &Node,
        is_global: bool,
        inputs: &[Input],
        earlier: &[Option<Scope>],
        sources: &mut Sources,
        report: &mut Report,
    ) -> Option<String> {
        let mut fingerprint = Fingerprint::default();
        fingerprint.without(node, LIMITS);
        for input in inputs {
            let source = &sources.drafts[input.source];
            if is_global && (input.revises || input.usage.is_rows() || matches!(input.subject, Subject::Identifiers(_)))
            {
                let message = format!("a global window cannot take an event back, which `{}` may ask for", source.name);
                report.error(&self.setting(None, &["window".to_owned()]).at, message, "use a window that ends");
            }
            fingerprint.text(&source.fingerprint);
            source.naming(&input.class).iter().for_each(|naming| naming.add_to(&mut fingerprint));
            if let Content::Correlations(upstream) = source.source.as_ref()?.content {
                let upstream = earlier.get(upstream)?.as_ref()?;
                if upstream.operator.declaration().windows == Windows::Global {
                    let message = "the correlations of a global window have no time, so they cannot be events";
                    report.error(&source.node.get("scope")?.at, message, "give that scope a window that ends");
                }
                fingerprint.text(&upstream.fingerprint);
            }
        }
        let fingerprint = fingerprint.finish();
        // A scope that starts afresh needs all of each table again.
        let tables = inputs.iter().filter(|input| input.usage.is_rows() && input.usage.is_everywhere());
        for input in tables {
            sources.drafts[input.source].source.as_mut()?.fingerprints.log += &fingerprint;
        }
        Some(fingerprint)
    }

    pub fn roles_on(&self, source: usize) -> impl Iterator<Item = (usize, &role::Draft)> {
        self.roles.iter().enumerate().filter(move |(_, role)| role.source == Some(source))
    }

    fn setting(&self, role: Option<usize>, keys: &[String]) -> &Node {
        role.and_then(|role| self.roles.get(role)).map_or(&self.table, |role| &role.table).node.nearest(keys)
    }

    /// Leaves out what the module says at or about a key that it did not get as written.
    pub fn report_faults(&self, faults: Vec<SettingFault>, mut mended: Vec<String>, report: &mut Report) {
        if self.roles.iter().any(|role| role.name.is_empty()) {
            mended.push("role".to_owned());
        }
        for SettingFault { place, message, help } in faults {
            let words = message.split(|c: char| !(c.is_alphanumeric() || c == '_'));
            let mut subjects = words.chain(place.keys.iter().map(String::as_str));
            if !subjects.any(|subject| mended.iter().any(|key| key == subject)) {
                report.error(&self.setting(place.role, &place.keys).at, message, help);
            }
        }
    }

    /// Reports those of the sources in `read` that do not name entities of the scope's class.
    pub fn check_class(&self, class: &str, read: &[usize], sources: &Sources, report: &mut Report) {
        let known =
            read.iter().filter_map(|&index| Some((&sources.drafts[index].name, sources.drafts[index].classes()?)));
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
        report.error(self.table.at("entity"), message, help);
    }

    pub fn warn_of_retries(&self, index: usize, source: &source::Draft, report: &mut Report) {
        let weight = self.roles_on(index).find_map(|(_, role)| role.table.node.get("weight"));
        if let Some(weight) = weight.filter(|_| !source.has_event_id) {
            let name = &source.name;
            let message =
                format!("the source `{name}` has no `event_id`, so a producer's retries would raise confidence");
            report.warn(
                &weight.at,
                message,
                format!("in [sources.{name}], set event_id to the field that names an event"),
            );
        }
    }

    /// `columns` has `None` for those that a context supplies.
    pub fn input(
        &self,
        index: usize,
        source: &mut source::Draft,
        class: &str,
        columns: &[Option<&ColumnRequest>],
    ) -> Option<Input> {
        let broadcast =
            self.roles_on(index).find_map(|(_, role)| role.broadcast.as_ref().zip(role.table.get("broadcast")));
        let (usage, subject) = match broadcast {
            Some((broadcast, setting)) => {
                (Usage::Broadcast, Some(Subject::Key(source.fields.slots(&broadcast.key, setting))))
            }
            None => (Usage::Events, source.subject(class)),
        };
        let column = |request: &Option<&ColumnRequest>| {
            let request = (*request)?;
            let needing = self.roles_on(index).map(|(role, _)| role).filter(|role| request.roles.contains(*role));
            let needing: Vec<_> = needing.collect();
            let mut value = None;
            // The request names only the first role that asked, which may be on another source.
            for role in &needing {
                let setting = self.setting(request.place.role.map(|_| *role), &request.place.keys);
                value = Some(match &request.reading {
                    Reading::Text(names) => ColumnValue::Text(source.fields.slots(names, setting)),
                    Reading::Json(name) => ColumnValue::Json(source.fields.slot(name, setting)),
                });
            }
            Some(ColumnRead { roles: Roles::from_iter(needing), value: value?, uses: request.uses })
        };
        let columns = columns.iter().map(column).collect();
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
}
