//! Reads an `[insights.NAME]` table.

use std::collections::{HashMap, HashSet};

use super::fingerprint::Fingerprint;
use crate::base::suggest;
use crate::config::keys::{Change, INSIGHT, TableKeys};
use crate::config::toml::{Location, Node};
use crate::plan::{Insight, Scope, Template};

/// `scopes` are in the plan's order, with `None` for a faulty one, and `scope_tables` are their tables.
pub(super) fn read(node: &Node, scope_tables: &[&Node], scopes: &[Option<Scope>]) -> Option<Insight> {
    let table = INSIGHT.open(node)?;
    let (statement, action) = (table.required(INSIGHT.statement), table.optional(INSIGHT.action));
    let severity = table.or_default(INSIGHT.severity);
    let irreversible = table.or_default(INSIGHT.irreversible);
    if irreversible && !table.has(INSIGHT.action) {
        let help = "add one, such as action = \"Close the account\"";
        table.locate(INSIGHT.irreversible).error("there is no action", help);
    }
    let suppress = table.or_default(INSIGHT.suppress);
    let expires = table.or_default(INSIGHT.expires);
    let min_scopes = table.or_default(INSIGHT.min_scopes);
    let positions = positions(&table, scope_tables)?;
    if !(1..=positions.len()).contains(&min_scopes) {
        let message = format!("the insight cannot need {min_scopes} of its {} scopes", positions.len());
        table.locate(INSIGHT.min_scopes).error(message, format!("write 1 to {}", positions.len()));
    }
    let own: Vec<_> = positions.iter().map(|position| scopes[*position].as_ref()).collect::<Option<_>>()?;
    if let Some(unnamed) = own.iter().find(|scope| scope.class.is_empty()) {
        let message = format!("an insight is about one entity, and `{}` names none", unnamed.name);
        table.locate(INSIGHT.scopes).error(message, "give that scope an `entity`");
    } else if let Some(other) = own.iter().find(|scope| scope.class != own[0].class) {
        let message =
            format!("`{}` is about a {}, and `{}` about a {}", own[0].name, own[0].class, other.name, other.class);
        let help = "an insight is about one entity, so list scopes of one class";
        table.locate(INSIGHT.scopes).error(message, help);
    }
    let places: Vec<_> = own.iter().map(|scope| (scope.name.as_str(), scope.figure_paths())).collect();
    let template = |text: Option<String>, at: &Location| {
        Template::parse(&text?, &places).map_err(|(message, help)| at.error(message, help)).ok()
    };
    let statement = template(statement, table.locate(INSIGHT.statement));
    let action = template(action, table.locate(INSIGHT.action));
    let mut hash = Fingerprint::default();
    hash.only(node, &INSIGHT.costing(Change::Reset)).texts(own.iter().map(|scope| &scope.fingerprint));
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
fn positions(table: &Node, scopes: &[&Node]) -> Option<Vec<usize>> {
    let (listed, at) = (table.required(INSIGHT.scopes)?, table.locate(INSIGHT.scopes));
    let names: Vec<_> = scopes.iter().map(|scope| &scope.name).collect();
    if listed.is_empty() {
        at.error("the list names no scope", suggest::choose("", "scopes", &names));
        return None;
    }
    let by_name: HashMap<_, _> = names.iter().copied().zip(0..).collect();
    let (mut positions, mut seen) = (Vec::new(), HashSet::new());
    for name in &listed {
        let position = by_name.get(name).copied();
        if position.is_none() {
            at.no_such("scope", name, &names);
        } else if !seen.insert(position) {
            at.error(format!("`{name}` is listed twice"), "list each scope once");
        }
        positions.push(position);
    }
    positions.into_iter().collect()
}
