//! Builds a plan from the tables of a pipeline file.
//!
//! Each step reports its problems at the values concerned, and carries on with what it could read. A step that depends
//! on something faulty is skipped without a message, so that one mistake gives one error. A `None` from a step
//! therefore means that an error has been reported already.

mod class;
mod condition;
mod fingerprint;
mod insight;
mod kafka;
mod latency;
mod names;
mod order;
mod overload;
mod scope;
mod source;

use std::path::Path;
use std::sync::Arc;

use corrflow_dataflows::Duration;

pub(crate) use names::made_safe;
pub(crate) use source::LogKind;

use super::keys::{Change, INSIGHT, Key, PIPELINE, SOURCE, TableKeys};
use super::library::Library;
use super::mapping::Mappings;
use super::operators::Operators;
use super::toml::Node;
use crate::base::faults;
use crate::plan::{self, Class, Content, Plan, Purpose, Scope, Source, Stage};
use fingerprint::Fingerprint;
use source::Sources;

/// What sources and scopes need to know of the pipeline as a whole.
#[derive(Clone, Copy)]
struct Globals<'a> {
    /// The folder of the pipeline file, which its paths are relative to.
    folder: &'a Path,
    purpose: Purpose,
    /// `None` without a `[kafka]` table.
    domain: Option<&'a str>,
    generation: u32,
    classes: &'a [Class],
    library: &'a Arc<Library>,
}

pub(super) fn plan(
    root: &Node,
    library: &Arc<Library>,
    path: &Path,
    purpose: Purpose,
    operators: &Operators,
) -> Option<Plan> {
    let root = &PIPELINE.open(root)?;
    let name = names::read(root, PIPELINE.name, "a pipeline");
    let name = name.unwrap_or_else(|| made_safe(&path.file_stem().unwrap_or_default().to_string_lossy()));
    let (tick, checkpoint_interval) = (tick(root), root.optional(PIPELINE.checkpoint_interval));
    let (kafka, domain) = root.get(PIPELINE.kafka).and_then(kafka::read).unzip();
    let domain = domain.flatten().unwrap_or_else(|| name.clone());

    let alias_tables = sections(root, PIPELINE.aliases, "alias source");
    let reference_tables = sections(root, PIPELINE.tables, "table");
    let class_tables = sections(root, PIPELINE.entities, "class");
    let insight_tables = sections(root, PIPELINE.insights, "insight");
    let source_tables = &Mappings::read(root).applied(sections(root, PIPELINE.sources, "source"));
    let ordered = order::of_scopes(root, sections(root, PIPELINE.scopes, "scope"), source_tables);
    let scope_tables: Vec<_> = ordered.iter().map(|(table, _)| *table).collect();

    let classes: Vec<_> = class_tables.iter().filter_map(|node| class::read(node, alias_tables, library)).collect();
    let globals = Globals {
        folder: path.parent().unwrap_or(Path::new("")),
        purpose,
        domain: root.has(PIPELINE.kafka).then_some(&domain),
        generation: kafka.as_ref().map_or(1, |kafka| kafka.generation),
        classes: &classes,
        library,
    };
    let mut sources = Sources::read(alias_tables, source_tables, reference_tables, &scope_tables, globals);
    let mut scopes = Vec::new();
    for (table, depth) in ordered {
        scopes.push(scope::read(table, depth, &scopes, &mut sources, operators));
    }
    let insights: Vec<_> = insight_tables.iter().map(|it| insight::read(it, &scope_tables, &scopes)).collect();
    let feedback = root.get(PIPELINE.feedback).and_then(|node| {
        if insight_tables.is_empty() {
            node.at_name().error("feedback is about insights, and there is none", "add an [insights.NAME] table");
        }
        Some((source::feedback(node, &globals)?, node.clone()))
    });
    let overload = overload::read(root, &scopes);

    let mut sources: Vec<_> = sources.finish(&scopes)?.into_iter().chain(feedback).collect();
    let mut scopes = scopes.into_iter().collect::<Option<Vec<_>>>()?;
    let mut insights = insights.into_iter().collect::<Option<Vec<_>>>()?;
    for (scope, table) in scopes.iter().zip(scope_tables) {
        latency::warn_of_slow_source(scope, table, &sources);
    }
    // These runs only write canonical events.
    if matches!(purpose, Purpose::Run(Stage::Ingest) | Purpose::Rebuild) {
        (scopes, insights) = Default::default();
        sources.retain(|(source, _)| source.canonical.is_some() || matches!(source.content, Content::Aliases(..)));
    }
    let fingerprint = fingerprint(&sources, &scopes, &classes, &insight_tables[..insights.len()], library);
    let sources: Vec<_> = sources.into_iter().map(|(source, _)| source).collect();
    let pools = if faults::is_set("no-shortcuts") { Default::default() } else { plan::Pools::of(&scopes, &sources) };
    Some(Plan {
        rules_read: plan::rules_read(&sources, &scopes),
        name,
        tick,
        checkpoint_interval,
        kafka,
        fingerprint,
        domain,
        sources,
        scopes,
        pools,
        classes,
        insights,
        overload,
        picks: Vec::new(),
        consumers_by_source: plan::ConsumersBySource::default(),
    })
}

fn tick(root: &Node) -> Duration {
    let tick = root.or_default(PIPELINE.tick);
    if tick == Duration::ZERO || tick > Duration::MAX_WINDOW {
        let message = format!("a tick must be above zero and at most {}", Duration::MAX_WINDOW);
        root.locate(PIPELINE.tick).error(message, format!("the default is \"{}\"", PIPELINE.tick.default()));
    }
    tick
}

/// The tables `[KEY.NAME]`, each of which declares one thing of this `kind`.
fn sections<'a, T, P>(root: &'a Node, key: Key<T, P>, kind: &str) -> &'a [Node] {
    let sections = match root.get(key) {
        Some(node) => node.entries(),
        None => (key.is_required() || key.name() == PIPELINE.scopes.name()).then_some(&[][..]),
    };
    let (Some(sections), at, key) = (sections, root.locate(key), key.name()) else { return &[] };
    if sections.is_empty() {
        at.error(format!("the pipeline has no {kind}"), format!("add a [{key}.NAME] table"));
    } else if sections.iter().all(|section| !section.is_table()) {
        let help = format!("name the {kind} in its header, as in [{key}.NAME], in single brackets");
        at.error(format!("expected a table for each {kind}"), help);
        return &[];
    }
    names::check_sections(sections, kind);
    sections
}

/// The fingerprint of all that the output depends on, except the tick.
fn fingerprint(
    sources: &[(Source, Node)],
    scopes: &[Scope],
    classes: &[Class],
    insights: &[Node],
    library: &Library,
) -> String {
    let (mut hash, free) = (Fingerprint::default(), SOURCE.costing(Change::Free));
    for (source, table) in sources {
        hash.text(&source.name)
            .text(&source.fingerprints.log)
            .without(table, &free)
            .definitions(&library.used_in(table));
    }
    hash.texts(scopes.iter().flat_map(|scope| [&scope.name, &scope.fingerprint]));
    hash.texts(classes.iter().flat_map(|class| [&class.name, &class.fingerprint]));
    insights.iter().for_each(|table| _ = hash.text(&table.name).without(table, &INSIGHT.costing(Change::Free)));
    hash.finish()
}
