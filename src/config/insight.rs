//! The `[insights.NAME]` tables.

use corrflow_dataflows::Duration;

use super::deserializer::Keys;
use super::fingerprint::Fingerprint;
use super::node::Node;
use super::report::Report;
use super::table::{Schema, Table};
use super::{suggest, writeback};
use crate::plan::{Insight, Scope, Severity, Template};

pub(super) const KEYS: Keys =
    &["scopes", "min_scopes", "statement", "severity", "action", "irreversible", "suppress", "expires"];
const DEFAULT_EXPIRES: Duration = Duration::from_secs(86_400);

/// `scopes` are in the plan's order, each with its name, and `None` if it is faulty.
pub(super) fn read(node: &Node, scopes: &[(&str, Option<&Scope>)], report: &mut Report) -> Option<Insight> {
    let table = Table::open(node, &Schema::of(KEYS), report)?;
    let (statement, action) =
        (table.required::<String>("statement", report), table.optional::<String>("action", report));
    let severity = table.optional("severity", report).unwrap_or(Severity::Medium);
    let irreversible = table.optional("irreversible", report).unwrap_or(false);
    if irreversible && table.get("action").is_none() {
        report.error(table.at("irreversible"), "there is no action", "add one, such as action = \"Close the account\"");
    }
    let suppress = table.optional("suppress", report).unwrap_or_default();
    let expires = table.optional("expires", report).unwrap_or(DEFAULT_EXPIRES);
    let min_scopes = table.optional("min_scopes", report).unwrap_or(1);
    let positions = positions(&table, scopes, report)?;
    if !(1..=positions.len()).contains(&min_scopes) {
        let message = format!("the insight cannot need {min_scopes} of its {} scopes", positions.len());
        report.error(table.at("min_scopes"), message, format!("write 1 to {}", positions.len()));
    }
    let own: Vec<_> = positions.iter().map(|position| scopes[*position].1).collect::<Option<_>>()?;
    if let Some(other) = own.iter().find(|scope| scope.class != own[0].class) {
        let message =
            format!("`{}` is about a {}, and `{}` about a {}", own[0].name, own[0].class, other.name, other.class);
        report.error(table.at("scopes"), message, "an insight is about one entity, so list scopes of one class");
    }
    let places: Vec<_> = own.iter().map(|scope| (scope.name.as_str(), writeback::figures(scope))).collect();
    let mut template = |key, text: Option<String>| {
        Template::parse(&text?, &places).map_err(|(message, help)| report.error(table.at(key), message, help)).ok()
    };
    let (statement, action) = (template("statement", statement), template("action", action));
    let mut fingerprint = Fingerprint::default();
    own.iter()
        .fold(fingerprint.only(node, &["scopes", "min_scopes", "suppress"]), |hash, it| hash.text(&it.fingerprint));
    Some(Insight {
        name: node.name.clone(),
        fingerprint: fingerprint.finish(),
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

fn positions(table: &Table, scopes: &[(&str, Option<&Scope>)], report: &mut Report) -> Option<Vec<usize>> {
    let (wanted, at) = (table.required::<Vec<String>>("scopes", report)?, table.at("scopes"));
    let names: Vec<_> = scopes.iter().map(|(name, _)| *name).collect();
    if wanted.is_empty() {
        report.error(at, "the list names no scope", suggest::choose("", "scopes", &names));
        return None;
    }
    let position = |(index, name): (usize, &String)| {
        let found = names.iter().position(|other| other == name);
        if found.is_none() {
            report.error(at, format!("there is no scope `{name}`"), suggest::choose(name, "scopes", &names));
        } else if wanted[..index].contains(name) {
            report.error(at, format!("`{name}` is listed twice"), "list each scope once");
        }
        found
    };
    wanted.iter().enumerate().map(position).collect::<Vec<_>>().into_iter().collect()
}
