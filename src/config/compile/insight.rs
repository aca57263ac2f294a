//! Reads an `[insights.NAME]` table.

use super::fingerprint::Fingerprint;
use crate::base::suggest;
use crate::config::keys::{Change, INSIGHT, TableKeys};
use crate::config::toml::{Node, Problems};
use crate::plan::{Insight, Scope, Template};

/// `scopes` are in the plan's order, with `None` for a faulty one, and `scope_tables` are their tables.
pub(super) fn read(
    node: &Node,
    scope_tables: &[&Node],
    scopes: &[Option<Scope>],
    problems: &mut Problems,
) -> Option<Insight> {
    let table = INSIGHT.open(node, problems)?;
    let (statement, action) = (table.required(INSIGHT.statement, problems), table.optional(INSIGHT.action, problems));
    let severity = table.or_default(INSIGHT.severity, problems);
    let irreversible = table.or_default(INSIGHT.irreversible, problems);
    if irreversible && !table.has(INSIGHT.action) {
        let help = "add one, such as action = \"Close the account\"";
        problems.error(table.locate(INSIGHT.irreversible), "there is no action", help);
    }
    let suppress = table.or_default(INSIGHT.suppress, problems);
    let expires = table.or_default(INSIGHT.expires, problems);
    let min_scopes = table.or_default(INSIGHT.min_scopes, problems);
    let positions = positions(&table, scope_tables, problems)?;
    if !(1..=positions.len()).contains(&min_scopes) {
        let message = format!("the insight cannot need {min_scopes} of its {} scopes", positions.len());
        problems.error(table.locate(INSIGHT.min_scopes), message, format!("write 1 to {}", positions.len()));
    }
    let own: Vec<_> = positions.iter().map(|position| scopes[*position].as_ref()).collect::<Option<_>>()?;
    if let Some(other) = own.iter().find(|scope| scope.class != own[0].class) {
        let message =
            format!("`{}` is about a {}, and `{}` about a {}", own[0].name, own[0].class, other.name, other.class);
        let help = "an insight is about one entity, so list scopes of one class";
        problems.error(table.locate(INSIGHT.scopes), message, help);
    }
    let places: Vec<_> = own.iter().map(|scope| (scope.name.as_str(), scope.figure_paths())).collect();
    let mut template = |text: Option<String>, at| {
        Template::parse(&text?, &places).map_err(|(message, help)| problems.error(at, message, help)).ok()
    };
    let statement = template(statement, table.locate(INSIGHT.statement));
    let action = template(action, table.locate(INSIGHT.action));
    let mut hash = Fingerprint::default();
    hash.only(node, &INSIGHT.costing(Change::Reset));
    own.iter().for_each(|scope| _ = hash.text(&scope.fingerprint));
    Some(Insight {
        name: node.name.clone(),
        fingerprint: hash.finish(),
        scopes: positions,
        min_scopes,
        statement: statement?,
        severity,
        action,
        irreversible,
        suppress,
        expires,
    })
}

/// The position in the plan of each scope that the insight lists.
fn positions(table: &Node, scopes: &[&Node], problems: &mut Problems) -> Option<Vec<usize>> {
    let (listed, at) = (table.required(INSIGHT.scopes, problems)?, table.locate(INSIGHT.scopes));
    let names: Vec<_> = scopes.iter().map(|scope| &scope.name).collect();
    if listed.is_empty() {
        problems.error(at, "the list names no scope", suggest::choose("", "scopes", &names));
        return None;
    }
    let mut positions = Vec::new();
    for name in &listed {
        let position = names.iter().position(|other| *other == name);
        if position.is_none() {
            problems.no_such(at, "scope", name, &names);
        } else if positions.contains(&position) {
            problems.error(at, format!("`{name}` is listed twice"), "list each scope once");
        }
        positions.push(position);
    }
    positions.into_iter().collect()
}
