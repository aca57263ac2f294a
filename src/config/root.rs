//! The keys at the top of a pipeline file, and the order in which its tables are read into a plan.

use std::path::Path;

use corrflow_dataflows::Duration;

use super::deserializer::Keys;
use super::fingerprint::Fingerprint;
use super::node::Node;
use super::operators::Operators;
use super::report::Report;
use super::source::Surroundings;
use super::sources::{Sections, Sources};
use super::table::{self, Schema, Table};
use super::{class, insight, kafka, latency, names, overload, scope, side_source, writeback};
use crate::plan::{Content, Plan, Purpose, Stage};

pub(super) const KEYS: Keys = &[
    "name",
    "tick",
    "checkpoint_interval",
    "max_depth",
    "kafka",
    "entities",
    "aliases",
    "tables",
    "sources",
    "scopes",
    "insights",
    "feedback",
    "overload",
];
const DEFAULT_TICK: Duration = Duration::from_micros(100_000);

pub(super) fn plan(
    root: &Node,
    path: &Path,
    purpose: Purpose,
    operators: &Operators,
    report: &mut Report,
) -> Option<Plan> {
    let table = Table::open(root, &Schema::of(KEYS), report)?;
    let name = table.optional::<String>("name", report);
    if let Some(name) = &name {
        names::check(name, "a pipeline", table.at("name"), report);
    }
    let tick = table.optional("tick", report).unwrap_or(DEFAULT_TICK);
    if tick == Duration::ZERO || tick > Duration::MAX_WINDOW {
        let message = format!("a tick must be above zero and at most {}", Duration::MAX_WINDOW);
        report.error(table.at("tick"), message, format!("the default is \"{DEFAULT_TICK}\""));
    }

    let checkpoint_interval = table.optional("checkpoint_interval", report);

    let name = name.unwrap_or_else(|| names::made_safe(&path.file_stem().unwrap_or_default().to_string_lossy()));
    let (kafka, domain) = table.get("kafka").and_then(|node| kafka::read(node, &name, report)).unzip();
    let domain = domain.unwrap_or_else(|| name.clone());
    let [aliases, tables, class_tables, insight_tables] =
        [("aliases", "alias source"), ("tables", "table"), ("entities", "class"), ("insights", "insight")]
            .map(|(key, kind)| if table.get(key).is_some() { sections(&table, key, kind, report) } else { &[] });
    let classes: Vec<_> = class_tables.iter().filter_map(|node| class::read(node, aliases, report)).collect();
    let folder = path.parent().unwrap_or(Path::new(""));
    let generation = kafka.as_ref().map_or(1, |kafka| kafka.generation);
    let surroundings = Surroundings {
        folder,
        purpose,
        domain: table.get("kafka").map(|_| domain.as_str()),
        generation,
        classes: &classes,
    };
    let declared = Sections { aliases, sources: sections(&table, "sources", "source", report), tables };
    let ordered = writeback::in_order(&table, sections(&table, "scopes", "scope", report), declared.sources, report);
    let scope_tables: Vec<_> = ordered.iter().map(|(node, _)| *node).collect();
    let (mut sources, mut scopes) = (Sources::read(&declared, &scope_tables, surroundings, report), Vec::new());
    for scope in ordered {
        scopes.push(scope::read(scope, &scopes, &mut sources, operators, report));
    }
    let named: Vec<_> =
        scope_tables.iter().zip(&scopes).map(|(node, scope)| (node.name.as_str(), scope.as_ref())).collect();
    let insights: Vec<_> = insight_tables.iter().map(|node| insight::read(node, &named, report)).collect();
    let feedback = table.get("feedback").and_then(|node| {
        if insight_tables.is_empty() {
            report.error(
                &node.at_name(),
                "feedback is about insights, and there is none",
                "add an [insights.NAME] table",
            );
        }
        Some((side_source::feedback(node, &surroundings, report)?, node.clone()))
    });
    let overload = overload::read(table.get("overload"), &scopes, report);
    let mut sources: Vec<_> = sources.finish(&scopes, report)?.into_iter().chain(feedback).collect();
    let mut scopes = scopes.into_iter().collect::<Option<Vec<_>>>()?;
    let mut insights = insights.into_iter().collect::<Option<Vec<_>>>()?;
    scopes
        .iter()
        .zip(&scope_tables)
        .for_each(|(scope, node)| latency::warn_of_slow_source(scope, node, &sources, report));
    if matches!(purpose, Purpose::Run(Stage::Ingest) | Purpose::Rebuild) {
        (scopes, insights) = Default::default();
        sources.retain(|(source, _)| source.canonical.is_some() || matches!(source.content, Content::Aliases(..)));
    }

    let mut fingerprint = Fingerprint::default();
    for (source, table) in &sources {
        fingerprint.text(&source.name).text(&source.fingerprints.log).without(table, &["path", "start", "latency"]);
    }
    scopes.iter().for_each(|scope| _ = fingerprint.text(&scope.name).text(&scope.fingerprint));
    classes.iter().for_each(|class| _ = fingerprint.text(&class.name).text(&class.fingerprint));
    insights.iter().zip(insight_tables).for_each(|(_, table)| _ = fingerprint.text(&table.name).without(table, &[]));
    let (fingerprint, sources): (_, Vec<_>) = (fingerprint.finish(), sources.into_iter().map(|it| it.0).collect());
    Some(Plan {
        pools: if crate::base::faults::is_set("no-shortcuts") {
            Vec::new()
        } else {
            crate::plan::pools(&scopes, &sources)
        },
        name,
        tick,
        checkpoint_interval,
        kafka,
        fingerprint,
        domain,
        sources,
        scopes,
        classes,
        insights,
        overload,
    })
}

/// The tables `[KEY.NAME]`, of which there must be one.
fn sections<'a>(root: &'a Table, key: &str, kind: &str, report: &mut Report) -> &'a [Node] {
    let Some(sections) = root.get(key).map_or(Some(&[][..]), |node| table::entries(node, report)) else { return &[] };
    if sections.is_empty() {
        report.error(root.at(key), format!("the pipeline has no {kind}"), format!("add a [{key}.NAME] table"));
    } else if sections.iter().all(|section| !section.is_table()) {
        let help = format!("name the {kind} in its header, as in [{key}.NAME], in single brackets");
        report.error(root.at(key), format!("expected a table for each {kind}"), help);
        return &[];
    }
    names::check_sections(sections, kind, report);
    sections
}
