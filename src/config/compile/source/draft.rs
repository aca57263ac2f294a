//! One source while the scopes are being read, and where its records come from.

use std::path::PathBuf;

use corrflow_connectors::Layout;
use corrflow_dataflows::Duration;

use super::entities::{self, EntityKeys};
use super::fields::Fields;
use super::{derive, format, paths, timing};
use crate::config::compile::fingerprint::Fingerprint;
use crate::config::compile::{Globals, kafka, names};
use crate::config::keys::{Change, SOURCE, TableKeys};
use crate::config::toml::Node;
use crate::plan::{Canonical, Content, Purpose, Scope, Source, SourceFingerprints, Stage, Subject, generation_suffix};

pub(crate) struct SourceDraft {
    pub name: String,
    pub table: Node,
    pub fields: Fields,
    /// How it names the entities of each class. `None` if an error hides that.
    pub entities: Option<Vec<EntityKeys>>,
    /// Whether anything reads it. If not, that gets a warning.
    pub is_read: bool,
    pub has_event_id: bool,
    /// Whether its files are followed as they grow, so that one may be missing because it is being rotated.
    pub is_live: bool,
    pub files: Vec<PathBuf>,
    /// The fingerprint of what it reads, and of how a record becomes an event.
    pub fingerprint: String,
    /// It gets its fields when the draft is finished.
    pub layout: Option<Layout>,
    /// It gets its files and its final layout when the draft is finished.
    pub source: Option<Source>,
    /// For a later use of a table, the position of the first. That has its fields, its files and its layout.
    pub same_as: Option<usize>,
}

/// The fingerprint of the keys that decide what a scope's stored events mean. `log` is what the records are read from.
pub(super) fn event_fingerprint(log: &str, table: &Node) -> String {
    Fingerprint::default().text(log).only(table, &SOURCE.costing(Change::Reset)).finish()
}

impl SourceDraft {
    /// A draft of which nothing has been read yet.
    pub(super) fn blank(name: String, table: &Node, globals: &Globals<'_>) -> Self {
        Self {
            name,
            table: table.clone(),
            fields: Fields::new(globals.library),
            entities: None,
            is_read: false,
            has_event_id: false,
            is_live: false,
            files: Vec::new(),
            fingerprint: String::new(),
            layout: None,
            source: None,
            same_as: None,
        }
    }

    pub(super) fn of_events(table: &Node, globals: &Globals<'_>) -> Self {
        Self::read(table.name.clone(), table, false, globals)
    }

    /// For a reference table or aliases. Their tables have only some of a source's keys, and lack the others.
    pub(super) fn of_side_input(name: String, table: &Node, globals: &Globals<'_>) -> Self {
        Self::read(name, table, true, globals)
    }

    fn read(name: String, table: &Node, is_side: bool, globals: &Globals<'_>) -> Self {
        let is_live = matches!(globals.purpose, Purpose::Run(_));
        let mut draft = Self { is_read: is_side, is_live, ..Self::blank(name, table, globals) };
        let (topic, canonical) = topics(table, globals);
        let reads_files = match globals.purpose {
            Purpose::Replay | Purpose::Scan | Purpose::Rebuild => true,
            Purpose::Validate => table.has(SOURCE.path) || topic.is_none() && canonical.is_none(),
            Purpose::Run(_) | Purpose::ReplayTopics => topic.is_none(),
        };
        if reads_files && table.has(SOURCE.topic) && !table.has(SOURCE.path) {
            let help = "add `path` beside `topic`, or read the topic with `corrflow run` or `replay --topics`";
            table.at.error("a replay reads files, and this source has only a topic", help);
        } else if reads_files && let Some(path) = table.demand(SOURCE.path) {
            draft.files = paths::files(path, globals.folder, is_live);
        }
        draft.layout = format::layout(table, reads_files.then_some(&draft.files[..]));
        let is_lenient = globals.purpose == Purpose::Scan && !is_side;
        draft.layout.iter_mut().for_each(|layout| layout.ends_at_damage = is_lenient);
        format::check_can_follow(table, &draft.files, is_live || !reads_files);
        derive::read(table, &mut draft.fields);
        draft.entities = entities::read(table, globals.classes, &mut draft.fields);
        draft.has_event_id = table.has(SOURCE.event_id) || table.has(SOURCE.primary_key);

        let log = topic.clone().unwrap_or_else(|| "files".to_owned());
        draft.fingerprint = event_fingerprint(&log, table);
        let mut fingerprints = SourceFingerprints { ids: draft.id_fingerprint(&log), log };
        // A rebuild writes canonical events for every source that has entities, whether or not it names a topic.
        let is_rebuilt =
            globals.purpose == Purpose::Rebuild && !is_side && draft.classes().is_some_and(|it| !it.is_empty());
        let canonical = canonical.or_else(|| is_rebuilt.then(|| format!("canonical.{}", draft.name)));
        let canonical = canonical.map(|topic| draft.canonical(topic, globals.purpose));
        let patterns = paths::patterns(table.get(SOURCE.path), globals.folder);
        draft.fields.take_definitions();
        let timed = timing::read(table, draft.layout.as_ref(), is_side, is_live, &mut draft.fields);
        // All readers depend on the lists and macros behind a derived time or id.
        let definitions = draft.fields.take_definitions();
        if !definitions.is_empty() {
            let hash = Fingerprint::default().definitions(&definitions).finish();
            draft.fingerprint += &hash;
            if draft.fields.any_derived(table.get(SOURCE.event_id)) {
                fingerprints.ids += &hash;
            }
        }
        draft.source = timed.map(|it| Source {
            name: draft.name.clone(),
            topic,
            canonical,
            patterns,
            fingerprints,
            is_lenient,
            ..it
        });
        if let Some(source) = draft.source.as_mut().filter(|source| source.is_relayed()) {
            // The deployment that wrote the canonical topic has made these checks, and says what the watermark is.
            (source.max_skew, source.idleness, source.max_future) = (Some(Duration::ZERO), None, Duration::MAX);
        }
        draft
    }

    /// The fingerprint of what the source's remembered ids mean.
    fn id_fingerprint(&self, log: &str) -> String {
        let mut keys = vec![SOURCE.event_id.name()];
        keys.extend(self.fields.any_derived(self.table.get(SOURCE.event_id)).then_some(SOURCE.derive.name()));
        Fingerprint::default().text(log).only(&self.table, &keys).finish()
    }

    fn canonical(&mut self, topic: String, purpose: Purpose) -> Canonical {
        self.is_read = true;
        if self.entities.as_ref().is_some_and(Vec::is_empty) {
            let help = "give the source `entities`, such as { customer = \"holder.id\" }";
            self.table.locate(SOURCE.canonical).error("canonical events are keyed by entity, and there is none", help);
        }
        let is_written = matches!(purpose, Purpose::Run(Stage::All | Stage::Ingest) | Purpose::Rebuild);
        let classes = self.entities.iter().flatten().filter(|_| is_written);
        let written = classes.filter_map(|it| Some((it.class.clone(), it.subject(&mut self.fields)?))).collect();
        Canonical { topic, is_read: purpose == Purpose::Run(Stage::Correlate), written }
    }

    /// The source's entity classes, unless an error hides them.
    pub fn classes(&self) -> Option<Vec<&str>> {
        Some(self.entities.as_ref()?.iter().map(|keys| keys.class.as_str()).collect())
    }

    pub fn entity_keys(&self, class: &str) -> Option<&EntityKeys> {
        self.entities.as_ref()?.iter().find(|keys| keys.class == class)
    }

    /// How its records name an entity of the class. The fields concerned get their slots.
    pub fn subject(&mut self, class: &str) -> Option<Subject> {
        self.entities.as_ref()?.iter().find(|keys| keys.class == class)?.subject(&mut self.fields)
    }

    /// Checks that the source has the fields that the scopes have asked for.
    pub(super) fn finish(self, scopes: &[Option<Scope>]) -> Option<(Source, Node)> {
        if !self.is_read {
            let help = format!("give a role source = \"{}\", or remove the source", self.name);
            self.table.at_name().warn("no scope reads this source", help);
        }
        let layout = Layout { paths: self.fields.paths(&self.table).into(), ..self.layout? };
        self.fields.check_in_lines(&layout);
        self.fields.check_in_files(&self.files, &layout, self.is_live, self.table.locate(SOURCE.path));
        let mut source = self.source?;
        if !source.is_lenient {
            self.fields.check_wrapping(&self.files, &layout, &source.time, self.is_live, &self.table);
        }
        if let Content::Correlations(scope) = source.content {
            source.correlation_fields = self.fields.in_correlations(scopes[scope].as_ref()?);
        }
        let time = if let [slot] = source.time[..] { Some((slot, source.time_parser.clone())) } else { None };
        let old_rows = matches!(source.content, Content::Table);
        let layout = Layout { fields: self.fields.read, derived: self.fields.derived, time, old_rows, ..layout };
        Some((Source { files: self.files, layout, ..source }, self.table))
    }
}

/// The topic that this run reads the source from, and the source's canonical topic if this run uses it.
fn topics(table: &Node, globals: &Globals<'_>) -> (Option<String>, Option<String>) {
    let raw = kafka::input_topic(table, SOURCE.topic);
    let kind = names::read(table, SOURCE.canonical, "a canonical type");
    if let Some(key) = table.get(SOURCE.topic).or(table.get(SOURCE.canonical)).filter(|_| globals.domain.is_none()) {
        key.at.error(kafka::NO_CLUSTER, "add a [kafka] table with brokers = \"HOST:9092\"");
    }
    let (domain, generation) = (globals.domain.unwrap_or_default(), generation_suffix(globals.generation));
    let canonical = kind.map(|kind| format!("canonical.{domain}.{kind}{generation}"));
    match globals.purpose {
        Purpose::Replay | Purpose::Scan | Purpose::Rebuild => (None, None),
        Purpose::ReplayTopics => (raw, None),
        Purpose::Run(Stage::Correlate) => (canonical.clone().or(raw), canonical),
        Purpose::Run(_) | Purpose::Validate => (raw, canonical),
    }
}
