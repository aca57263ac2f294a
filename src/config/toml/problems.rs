//! The errors and warnings about a file, and how they are shown.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::base::suggest;

/// A file of the wrong kind would otherwise fill the screen.
const MAX_SHOWN: usize = 100;

/// Where in the file something is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Location {
    /// The full key, such as `scopes.fraud.events[0].where`. It is empty for the file as a whole.
    pub key: String,
    /// In bytes.
    pub span: Range<usize>,
}

#[derive(Debug, PartialEq, Eq)]
struct Problem {
    is_error: bool,
    location: Option<Location>,
    message: String,
    help: String,
}

/// Gives a line that sets the key of this name, to show as help.
pub(super) type ExampleOf = fn(&str) -> Option<String>;

/// All that is wrong or doubtful in one file.
#[derive(Debug)]
pub(crate) struct Problems {
    file: String,
    text: String,
    list: Vec<Problem>,
    example_of: ExampleOf,
}

impl Problems {
    pub(super) fn new(file: String, text: String, example_of: ExampleOf) -> Self {
        Self { file, text, list: Vec::new(), example_of }
    }

    /// For a file that could not be read at all.
    pub(super) fn unreadable(message: String, help: &str) -> Self {
        let list = vec![Problem { is_error: true, location: None, message, help: help.to_owned() }];
        Self { file: String::new(), text: String::new(), list, example_of: |_| None }
    }

    pub fn error(&mut self, location: &Location, message: impl Into<String>, help: impl Into<String>) {
        self.add(true, location, message.into(), help.into());
    }

    /// Reports an error from another crate, whose text ends in its help.
    pub fn error_with_help(&mut self, location: &Location, text: &str) {
        let (message, help) = split_help(text);
        self.error(location, message, help);
    }

    pub fn missing_key(&mut self, table: &Location, name: &str) {
        let help = self.example(name).map_or(format!("add {name} = ..."), |line| format!("add a line like {line}"));
        self.error(table, format!("the key `{name}` is missing"), help);
    }

    pub fn empty_field_name(&mut self, location: &Location, key: &str) {
        let help = format!("write it like {}", self.example(key).unwrap_or_default());
        self.error(location, "a field name is empty", help);
    }

    /// Reports that `name` is none of the `known` things of a `kind`, such as "scope".
    pub fn no_such(&mut self, location: &Location, kind: &str, name: &str, known: &[impl AsRef<str>]) {
        self.error(location, format!("there is no {kind} `{name}`"), suggest::choose(name, &format!("{kind}s"), known));
    }

    /// A line that sets the key of this name, if one is known.
    pub(super) fn example(&self, name: &str) -> Option<String> {
        (self.example_of)(name)
    }

    pub fn warn(&mut self, location: &Location, message: impl Into<String>, help: impl Into<String>) {
        self.add(false, location, message.into(), help.into());
    }

    fn add(&mut self, is_error: bool, location: &Location, message: String, help: String) {
        let problem = Problem { is_error, location: Some(location.clone()), message, help };
        if !self.list.iter().rev().take(MAX_SHOWN).any(|earlier| *earlier == problem) {
            self.list.push(problem);
        }
    }

    pub fn has_errors(&self) -> bool {
        self.list.iter().any(|problem| problem.is_error)
    }

    /// Sorts the problems by their place in the file. If there are errors, it drops the warnings, which they often cause.
    pub fn finish(mut self) -> Self {
        if self.has_errors() {
            self.list.retain(|problem| problem.is_error);
        }
        self.list.sort_by_key(|problem| problem.location.as_ref().map(|location| location.span.start));
        self
    }

    /// Whether there is nothing to show.
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// Each problem with the lines that it is about, in ANSI styles. The text ends in a newline.
    pub fn render(&self) -> String {
        let shown = self.list.iter().take(MAX_SHOWN).map(|problem| self.render_one(problem) + "\n");
        let mut parts: Vec<_> = shown.collect();
        if self.list.len() > MAX_SHOWN {
            parts.push(format!("and {} more\n", self.list.len() - MAX_SHOWN));
        }
        parts.join("\n")
    }

    fn render_one(&self, problem: &Problem) -> String {
        let level = if problem.is_error { Level::ERROR } else { Level::WARNING };
        let snippet = problem.location.as_ref().map(|location| {
            let marked = AnnotationKind::Primary.span(self.first_line_of(&location.span));
            Snippet::source(&self.text).path(&self.file).annotation(marked)
        });
        let help = (!problem.help.is_empty()).then(|| Level::HELP.message(printable(&problem.help)));
        Renderer::styled().render(&[level.primary_title(problem.title()).elements(snippet).elements(help)])
    }

    /// The span, cut to one line and to whole characters.
    fn first_line_of(&self, span: &Range<usize>) -> Range<usize> {
        let boundary = |at: usize| (0..=at.min(self.text.len())).rfind(|&at| self.text.is_char_boundary(at));
        let start = boundary(span.start).unwrap_or(0);
        let marked = &self.text[start..boundary(span.end.max(start)).unwrap_or(start)];
        start..start + marked.find(['\r', '\n']).unwrap_or(marked.len())
    }

    /// One line for each problem: `LINE: KEY: message (help)`.
    #[cfg(test)]
    pub fn lines(&self) -> Vec<String> {
        let line = |location: &Location| self.text[..self.first_line_of(&location.span).start].split('\n').count();
        let brief = |it: &Problem| format!("{}: {} ({})", it.location.as_ref().map_or(0, line), it.title(), it.help);
        self.list.iter().map(brief).collect()
    }
}

impl Problem {
    fn title(&self) -> String {
        match &self.location {
            Some(location) if !location.key.is_empty() => printable(&format!("{}: {}", location.key, self.message)),
            _ => printable(&self.message),
        }
    }
}

/// The other crates, and modules, write an error as one text with its help after the last semicolon.
pub(super) fn split_help(text: &str) -> (&str, &str) {
    text.rsplit_once("; ").unwrap_or((text, ""))
}

/// Messages quote names from data files, whose control characters must not reach the terminal.
fn printable(text: &str) -> String {
    crate::base::text::printable(text, usize::MAX)
}
