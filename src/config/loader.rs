//! Loads a pipeline file, as it is or with edits. Messages about an edited pipeline still point into the file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use glob::Pattern;
use serde::de::DeserializeOwned;

use super::keys::{FEEDBACK, PIPELINE, SOURCE, example_line};
use super::library::Library;
use super::operators::Operators;
use super::toml::{Document, Node, Problems, parse_file, parse_text};
use super::{compile, include, picks, sigma};
use crate::plan::{Plan, Purpose};

/// A pipeline's tree, with all that it includes; its lists and macros; and what became of its Sigma rules.
type Parsed = (Node, Arc<Library>, sigma::Report);

/// A pipeline that has no errors.
pub(crate) struct Loaded {
    pub plan: Plan,
    pub warnings: Problems,
    pub sigma: sigma::Report,
}

/// Reads and checks a pipeline file, and the start of each file that it names.
pub(crate) fn load(path: &Path, purpose: Purpose, operators: &Operators) -> Result<Loaded, Problems> {
    Loader::new(path, purpose, operators).load()
}

/// Reads another kind of TOML file as strictly as a pipeline. See [`Document::read`].
pub(crate) fn read_document<T: DeserializeOwned>(
    path: &Path,
    kind: &str,
    newest: i64,
) -> Result<(T, Document), Problems> {
    Document::read(parse_file(path, kind, example_line)?, kind, newest)
}

/// All that it takes to load one pipeline, as often as a command needs to.
#[derive(Clone, Copy)]
pub(crate) struct Loader<'a> {
    pub path: &'a Path,
    /// The pipeline, if it is in no file. `path` then only names it, and says what its paths are relative to.
    pub text: Option<&'a str>,
    pub purpose: Purpose,
    pub operators: &'a Operators,
    pub inputs: Option<&'a InputFiles>,
    /// The patterns of `--scope`. With none, all scopes are loaded.
    pub picks: &'a [Pattern],
}

/// The files of JSON lines that a rule test reads in place of the pipeline's own inputs.
pub(crate) struct InputFiles {
    /// Each file with its section, such as `sources`, and its name in that section.
    pub files: Vec<(&'static str, String, PathBuf)>,
    /// An empty file for the inputs that are not listed. Tables and aliases keep their own files, if they have any.
    pub empty: PathBuf,
    /// The field that becomes the `arrival` of every source.
    pub arrival: Option<String>,
}

impl<'a> Loader<'a> {
    pub fn new(path: &'a Path, purpose: Purpose, operators: &'a Operators) -> Self {
        Self { path, text: None, purpose, operators, inputs: None, picks: &[] }
    }

    pub fn load(&self) -> Result<Loaded, Problems> {
        self.load_edited(|_| {})
    }

    /// For a pipeline whose scopes are to come from Sigma rules. If none of those can run, it gives only their report.
    pub fn load_rules(&self) -> Result<Result<Loaded, sigma::Report>, Problems> {
        match self.parse()? {
            (root, _, report) if root.children_of(PIPELINE.scopes).is_empty() => Ok(Err(report)),
            parsed => self.compile(parsed, |_| {}).map(Ok),
        }
    }

    /// The names in a section, without the sources that read a scope. There are none if the file does not parse.
    pub fn names(&self, section: &str) -> Vec<String> {
        let root = self.parse().ok().map(|(root, ..)| root);
        let tables = root.iter().filter_map(|root| root.child(section)).flat_map(Node::children);
        tables.filter(|table| !table.has(SOURCE.scope)).map(|table| table.name.clone()).collect()
    }

    /// The kinds of log that its mappings and the shipped ones describe. Each also reads the `extra` fields.
    pub fn log_kinds(&self, extra: &[String]) -> Result<Vec<compile::LogKind>, Problems> {
        let (root, ..) = self.parse()?;
        let kinds = compile::LogKind::all(&root, extra);
        if root.at.problems.has_errors() { Err(root.at.problems.finish()) } else { Ok(kinds) }
    }

    pub(super) fn parse(&self) -> Result<Parsed, Problems> {
        let mut root = match self.text {
            Some(text) => parse_text(self.path, text, example_line)?,
            None => parse_file(self.path, "pipeline", example_line)?,
        };
        let was_faulty = root.at.problems.has_errors();
        let rule_files = include::expand(&mut root, self.path);
        let library = Arc::new(Library::take_from(&mut root));
        // A faulty file, list or macro would be missed wherever it is used.
        let is_incomplete = root.at.problems.has_errors() && (!was_faulty || library.has_faults);
        if is_incomplete {
            return Err(root.at.problems.finish());
        }
        let report = sigma::add(&mut root, &rule_files, &|name| library.texts(name));
        Ok((root, library, report))
    }

    pub(super) fn load_edited(&self, edit: impl FnOnce(&mut Node)) -> Result<Loaded, Problems> {
        self.compile(self.parse()?, edit)
    }

    fn compile(&self, parsed: Parsed, edit: impl FnOnce(&mut Node)) -> Result<Loaded, Problems> {
        let (mut root, library, sigma) = parsed;
        if root.children_of(PIPELINE.scopes).is_empty() && !sigma.skipped.is_empty() {
            sigma.refuse(root.locate(PIPELINE.include));
            return Err(root.at.problems.finish());
        }
        if !self.picks.is_empty() {
            picks::apply(self.picks, &mut root).map_err(|(message, help)| Problems::unplaced(message, &help))?;
        }
        if let Some(inputs) = self.inputs {
            inputs.replace_in(&mut root);
        }
        edit(&mut root);
        let mut plan = compile::plan(&root, &library, self.path, self.purpose, self.operators);
        plan.iter_mut().for_each(|plan| plan.picks = self.picks.iter().map(ToString::to_string).collect());
        // Every time in a test is meant as written. Using it as the arrival keeps it from being taken for an outlier.
        for source in plan.iter_mut().flat_map(|plan| &mut plan.sources).filter(|_| self.inputs.is_some()) {
            source.arrival.get_or_insert_with(|| source.time.clone());
        }
        match (plan, root.at.problems.finish()) {
            (Some(plan), warnings) if !warnings.has_errors() => Ok(Loaded { plan, warnings, sigma }),
            (_, errors) => Err(errors),
        }
    }
}

impl InputFiles {
    fn replace_in(&self, root: &mut Node) {
        for section in [PIPELINE.sources.name(), PIPELINE.tables.name(), PIPELINE.aliases.name()] {
            let is_events = section == PIPELINE.sources.name();
            let tables = root.child_mut(section).into_iter().flat_map(Node::children_mut);
            for table in tables.filter(|table| !table.has(SOURCE.scope)) {
                let given = self.files.iter().find(|(at, name, _)| *at == section && *name == table.name);
                if given.is_none() && !is_events && table.has(SOURCE.path) {
                    continue;
                }
                table.set_text(SOURCE.path, given.map_or(&self.empty, |(.., file)| file).to_string_lossy());
                table.remove(SOURCE.records.name());
                if table.text_of(SOURCE.format) == Some("csv") {
                    table.remove(SOURCE.format.name());
                }
                if let Some(arrival) = self.arrival.as_ref().filter(|_| is_events) {
                    table.set_text(SOURCE.arrival, arrival);
                }
            }
        }
        if let Some(feedback) = root.child_mut(PIPELINE.feedback.name()) {
            feedback.set_text(FEEDBACK.path, self.empty.to_string_lossy());
        }
    }
}
