//! The `[scopes.NAME]` tables: the keys that a scope has under every operator, and what it reads from each source.

use corrflow_dataflows::runtime::Emit;
use corrflow_dataflows::{ColumnRequest, Place, Reading, Roles, SettingFault, Setup, Windows};

use super::decode::decode;
use super::deserializer::Keys;
use super::fingerprint::Fingerprint;
use super::node::Node;
use super::operators::{self, Kind, Operators};
use super::report::Report;
use super::size::Size;
use super::source::{self, Sources};
use super::table::{Schema, Table};
use super::{role, suggest};
use crate::plan::{ColumnRead, ColumnValue, Input, Role, Scope, Slots};

pub(super) const KEYS: Keys = &["operator", "entity", "allowed_lateness", "emit", "priority", "state_budget", "events"];

pub(super) fn read(node: &Node, sources: &mut Sources, operators: &Operators, report: &mut Report) -> Option<Scope> {
    let kind = kind(node, operators, report);
    let downwards = "it belongs to a role, so move it below a [[...events]] header";
    let schema = Schema::of(KEYS)
        .with_module(kind.and_then(|kind| kind.scope_keys))
        .beside(role::KEYS, downwards)
        .beside(kind.and_then(|kind| kind.role_keys).unwrap_or(&[]), downwards)
        .beside(source::KEYS, "it belongs to a source, so move it below a [sources.NAME] header");
    let table = Table::open(node, &schema, report)?;
    let class: Option<String> = table.required("entity", report);
    let allowed_lateness = table.optional("allowed_lateness", report).unwrap_or_default();
    let emit = table.optional("emit", report);
    // Checked only: the plan has no use for these two.
    table.optional::<u32>("priority", report);
    table.optional::<Size>("state_budget", report);
    let draft = Draft { roles: role::read_all(&table, kind, sources, report), table };

    let mut setup = Setup::default();
    let built = kind.map(|kind| (kind.build)(&draft.table, &draft.roles, &mut setup, report)).unwrap_or_default();
    let roles = draft.roles.iter().enumerate().map(|(index, role)| planned_role(index, role, &mut setup)).collect();
    let (columns, faults) = setup.finish();
    draft.report_faults(faults, built.mended, report);

    let read = draft.sources();
    if let Some(class) = &class {
        draft.check_class(class, &read, sources, report);
    }
    let input = |&index: &usize| {
        let source = &mut sources.0[index];
        draft.warn_of_retries(index, source, report);
        let entity = class.as_ref().and_then(|class| source.entity_slots(class));
        draft.input(index, source, entity.unwrap_or_default(), &columns)
    };
    let inputs = read.iter().map(input).collect();

    let operator = built.operator.filter(|_| !report.has_errors())?;
    let is_global = operator.declaration().windows == Windows::Global;
    let emit = emit.unwrap_or(if is_global { Emit::Early } else { Emit::OnClose });
    let (class, mut fingerprint) = (class?, Fingerprint::default());
    fingerprint.without(node, &["priority", "state_budget"]);
    for source in read.iter().map(|index| &sources.0[*index]) {
        source.entity_fields(&class).iter().fold(fingerprint.text(&source.fingerprint), |hash, field| hash.text(field));
    }
    Some(Scope {
        name: node.name.clone(),
        fingerprint: fingerprint.finish(),
        class,
        operator,
        allowed_lateness,
        emit,
        roles,
        inputs,
    })
}

/// The module decides which keys the table may have, so it is found first, through any misspelling.
fn kind<'a>(scope: &Node, operators: &'a Operators, report: &mut Report) -> Option<&'a Kind> {
    let default = operators.get(operators::DEFAULT);
    let misspelt = || scope.children().iter().find(|entry| suggest::nearest(&entry.name, &["operator"]).is_some());
    let Some(setting) = scope.get("operator").or_else(misspelt).filter(|_| scope.is_table()) else { return default };
    let name: String = decode(setting, report).intact()?;
    operators.get(&name).or_else(|| {
        let names = operators.names();
        report.error(
            &setting.at,
            format!("there is no operator `{name}`"),
            suggest::choose(&name, "operators", &names),
        );
        operators.get(suggest::nearest(&name, &names)?)
    })
}

fn planned_role(index: usize, role: &role::Draft, setup: &mut Setup) -> Role {
    let field =
        |name: &String| (name.clone(), setup.column(index, Reading::Json(name.clone()), Place::role(index, "fields")));
    Role { name: role.name.clone(), fields: role.fields.iter().map(field).collect() }
}

struct Draft {
    table: Table,
    roles: Vec<role::Draft>,
}

impl Draft {
    /// The sources, in the order in which the roles first name them.
    fn sources(&self) -> Vec<usize> {
        let mut sources = Vec::new();
        for source in self.roles.iter().filter_map(|role| role.source) {
            if !sources.contains(&source) {
                sources.push(source);
            }
        }
        sources
    }

    fn roles_on(&self, source: usize) -> impl Iterator<Item = (usize, &role::Draft)> {
        self.roles.iter().enumerate().filter(move |(_, role)| role.source == Some(source))
    }

    fn setting(&self, role: Option<usize>, keys: &[String]) -> &Node {
        role.and_then(|role| self.roles.get(role)).map_or(&self.table, |role| &role.table).node.nearest(keys)
    }

    /// Leaves out what the module says at or about a key that it did not get as written.
    fn report_faults(&self, faults: Vec<SettingFault>, mut mended: Vec<String>, report: &mut Report) {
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

    fn check_class(&self, class: &str, read: &[usize], sources: &Sources, report: &mut Report) {
        let known = read.iter().filter_map(|&index| Some((&sources.0[index].name, sources.0[index].classes()?)));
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

    fn warn_of_retries(&self, index: usize, source: &source::Draft, report: &mut Report) {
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

    fn input(&self, index: usize, source: &mut source::Draft, entity: Slots, columns: &[ColumnRequest]) -> Input {
        let column = |request: &ColumnRequest| {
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
            Some(ColumnRead { roles: Roles::from_iter(needing), value: value? })
        };
        let conditions = self.roles_on(index).map(|(index, role)| (index, role.condition.clone())).collect();
        Input { source: index, entity, conditions, columns: columns.iter().map(column).collect() }
    }
}
