//! All the rules of a pipeline: their scope names, their references to one another, and their filters.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use corrflow_dataflows::condition::Detection;

use super::read::{Body, Document, LogSource, Parsed, holds_by_default};
use super::report::{Fault, Reason, Report, Skipped};
use crate::config::compile::made_safe;
use crate::config::include::RuleFile;
use crate::config::toml::{Location, Node};

/// It leaves room for the endings of the scopes and sources that serve a correlation rule.
const MAX_NAME: usize = 70;
const ID_CHARACTERS: usize = 8;

pub(super) struct Rule {
    pub document: Document,
    pub at: Location,
    /// Its file and line.
    pub place: String,
    /// The name of its scope.
    pub name: String,
    /// Whether `include` has the path of its very file.
    pub is_named: bool,
    /// Why it does not run. A rule whose body is faulty is left out from the start.
    pub left_out: Option<Fault>,
    file: usize,
}

pub(super) struct Catalog {
    pub rules: Vec<Rule>,
    /// The names of all scopes.
    pub names: Names,
    /// The rules with each id and with each `name`, but for copies.
    known_as: HashMap<String, Vec<usize>>,
}

/// Names that differ in more than case.
pub(super) struct Names {
    taken: HashSet<String>,
    /// The last number that was put after each name.
    numbers: HashMap<String, usize>,
}

impl Names {
    pub fn of(tables: &[Node]) -> Self {
        Self { taken: tables.iter().map(|table| table.name.to_ascii_lowercase()).collect(), numbers: HashMap::new() }
    }

    /// The `wanted` name if it is free, and else that name with a number.
    pub fn take(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while !self.taken.insert(name.to_ascii_lowercase()) {
            let number = self.numbers.entry(wanted.to_owned()).or_insert(1);
            *number += 1;
            name = format!("{wanted}-{number}");
        }
        name
    }
}

impl Rule {
    pub fn is_retired(&self) -> bool {
        matches!(self.document.status.as_deref(), Some("deprecated" | "unsupported"))
    }
}

impl Catalog {
    /// `scopes` are the pipeline's own.
    pub fn new(files: &[RuleFile], parsed: Vec<Parsed>, scopes: &[Node]) -> Self {
        let mut catalog = Self { rules: Vec::new(), names: Names::of(scopes), known_as: HashMap::new() };
        for (index, (file, Parsed { text, documents })) in files.iter().zip(parsed).enumerate() {
            let problems = file.at.problems.for_translated_file(&file.path.display().to_string(), &text);
            for (number, document) in documents.into_iter().enumerate() {
                let at = Location { key: String::new(), span: document.offset..text.len(), problems: problems.clone() };
                let (name, left_out) = (name(&document, &file.path, number), document.body.as_ref().err().cloned());
                let place = format!("{}:{}", file.path.display(), document.line);
                catalog.rules.push(Rule { document, at, place, name, is_named: file.is_named, left_out, file: index });
            }
        }
        catalog.register();
        catalog.apply_filters();
        catalog
    }

    /// Leaves out copies, and makes the other rules known by their ids and names.
    fn register(&mut self) {
        let mut originals = HashMap::new();
        // Of two rules that want one name, it goes to the one that will run.
        let mut order = Vec::from_iter(0..self.rules.len());
        order.sort_by_key(|index| self.rules[*index].left_out.is_some() || self.rules[*index].is_retired());
        for index in order {
            let first = *originals.entry(self.rules[index].document.digest).or_insert(index);
            if first != index && self.rules[index].left_out.is_none() {
                let detail = format!("the same is at {}", self.rules[first].place);
                self.rules[index].left_out = Some(Reason::Duplicate.because(detail));
                continue;
            }
            let rule = &mut self.rules[index];
            rule.name = self.names.take(&rule.name);
            let keys = rule.document.about.id.iter().chain(&rule.document.name).map(|key| key.to_lowercase());
            HashSet::<_>::from_iter(keys).into_iter().for_each(|key| self.known_as.entry(key).or_default().push(index));
            self.warn_of_shared_id(index);
        }
    }

    /// Both rules run, since a rule that was made from another often keeps its id by mistake.
    fn warn_of_shared_id(&self, index: usize) {
        let rule = &self.rules[index];
        let first = rule.document.about.id.iter().flat_map(|id| self.called(id)).next().map(|it| &self.rules[*it]);
        if let Some(first) = first.filter(|it| it.file != rule.file && rule.left_out.is_none() && !rule.is_retired()) {
            let message = format!("another rule has the same id, at {}", first.place);
            rule.at.warn(message, "both run, but their alerts have one `rule.id`; give this one a new id");
        }
    }

    fn called(&self, reference: &str) -> &[usize] {
        self.known_as.get(&reference.trim().to_lowercase()).map_or(&[], Vec::as_slice)
    }

    /// The rule that the rule at `from` means by an id or a name. One in its own file comes before any other.
    pub fn find(&self, from: usize, reference: &str) -> Result<usize, Fault> {
        let rank = |index: &usize| (self.rules[*index].file != self.rules[from].file, self.rules[*index].is_retired());
        let best = self.called(reference).iter().map(rank).min();
        let mut found = self.called(reference).iter().filter(|index| Some(rank(index)) == best);
        match (found.next(), found.next()) {
            (Some(only), None) => Ok(*only),
            (Some(one), Some(other)) => {
                let [one, other] = [one, other].map(|index| &self.rules[*index].place);
                Err(Reason::Reference.because(format!("`{reference}` could be the rule at {one} or that at {other}")))
            }
            _ => Err(Reason::Reference.because(format!("no included rule has the id or name `{reference}`"))),
        }
    }

    fn apply_filters(&mut self) {
        let mut filters = Vec::from_iter((0..self.rules.len()).filter(|index| self.rules[*index].left_out.is_none()));
        filters.retain(|index| matches!(self.rules[*index].document.body, Ok(Body::Filter(..))));
        // Their order is part of the fingerprints of the rules, so it must not follow from the folders.
        filters.sort_by(|a, b| self.rules[*a].name.cmp(&self.rules[*b].name));
        for index in filters {
            let filter = &self.rules[index];
            let Ok(Body::Filter(logsource, condition, references)) = &filter.document.body else { continue };
            let (targets, kept) = (self.targets(filter, logsource, references), kept_by(filter, condition));
            if targets.is_empty() {
                let detail = format!("the filter is for no included detection rule of {}", logsource.describe());
                self.rules[index].left_out = Some(Reason::Reference.because(detail));
            }
            for target in targets {
                match &mut self.rules[target].document.body {
                    Ok(Body::Detection(_, Detection::All(parts))) => parts.push(kept.clone()),
                    Ok(Body::Detection(_, other)) => *other = Detection::All(vec![other.clone(), kept.clone()]),
                    _ => {}
                }
            }
        }
    }

    fn targets(&self, filter: &Rule, logsource: &LogSource, references: &[String]) -> Vec<usize> {
        let fits = |index: &usize| matches!(&self.rules[*index].document.body, Ok(Body::Detection(own, _)) if logsource.includes(own));
        if references.is_empty() {
            return (0..self.rules.len()).filter(fits).collect();
        }
        let (found, missed): (Vec<_>, Vec<_>) = references.iter().partition(|it| self.called(it).iter().any(fits));
        if let Some(missed) = missed.first().filter(|_| !found.is_empty()) {
            let message = format!("`{missed}` is no included detection rule of {}", logsource.describe());
            filter.at.warn(message, "the filter holds for its other rules; check its `rules` and its `logsource`");
        }
        let mut targets: Vec<_> = found.into_iter().flat_map(|it| self.called(it)).copied().filter(fits).collect();
        targets.sort_unstable();
        targets.dedup();
        targets
    }

    pub fn report(self) -> Report {
        let (count, mut skipped) = (self.rules.len(), Vec::new());
        for Rule { document: Document { about, name, .. }, place, left_out, .. } in self.rules {
            let skip = |fault| Skipped { place, title: about.title.or(name), id: about.id, fault };
            skipped.extend(left_out.map(skip));
        }
        Report { loaded: count - skipped.len(), skipped }
    }
}

/// The rule's `name`, or else that of its file and the start of its id. `number` is its place in that file.
fn name(document: &Document, path: &Path, number: usize) -> String {
    let safe = |text: &str, most: usize| made_safe(text).chars().take(most).collect::<String>();
    let stem = safe(&path.file_stem().unwrap_or_default().to_string_lossy(), MAX_NAME - ID_CHARACTERS - 1);
    let is_uuid = |id: &str| id.len() == 36 && id.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    match (&document.name, &document.about.id) {
        (Some(name), _) => safe(name, MAX_NAME),
        (_, Some(id)) if is_uuid(id) => format!("{stem}-{}", safe(id, ID_CHARACTERS).to_ascii_lowercase()),
        (_, Some(id)) => safe(&format!("{stem}-{id}"), MAX_NAME),
        _ if number == 0 => stem,
        _ => format!("{stem}-{}", number + 1),
    }
}

/// The events that a filter lets through. The specification's condition describes those to drop, as in `selection`.
/// That of pySigma describes those to keep, as in `not selection`. Either way, what the selections describe is dropped.
fn kept_by(filter: &Rule, condition: &Detection) -> Detection {
    let named = with_prefix(condition, &filter.name);
    if holds_by_default(condition) {
        return named;
    }
    let help = "pySigma would keep only those events; put `not` before the condition, and both drop them";
    filter.at.warn("this filter drops the events for which its condition is true", help);
    Detection::Not(named.into())
}

/// Keeps a filter's selections apart from those of the rule, for `explain`.
fn with_prefix(detection: &Detection, prefix: &str) -> Detection {
    let each = |parts: &[Detection]| parts.iter().map(|part| with_prefix(part, prefix)).collect();
    match detection {
        Detection::All(parts) => Detection::All(each(parts)),
        Detection::Any(parts) => Detection::Any(each(parts)),
        Detection::Not(part) => Detection::Not(with_prefix(part, prefix).into()),
        Detection::Selection(name, part) => Detection::Selection(format!("{prefix}.{name}"), part.clone()),
        test => test.clone(),
    }
}
