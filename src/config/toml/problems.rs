//! The errors and warnings about a file, and how they are shown.
//!
//! Every [`Location`] in a file holds a handle on that file's [`Problems`]. So whoever has a value can report a problem
//! with it and carry on.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::base::suggest;
use crate::base::threads::lock;

/// A file of the wrong kind would otherwise fill the screen.
const MAX_SHOWN: usize = 100;

/// Gives a line that sets the key of this name, to show as help.
pub(super) type ExampleOf = fn(&str) -> Option<String>;

/// Where in a file something is.
#[derive(Clone)]
pub(crate) struct Location {
    /// The full key, such as `scopes.fraud.events[0].where`. It is empty for the file as a whole.
    pub key: String,
    /// In bytes.
    pub span: Range<usize>,
    pub problems: Problems,
}

/// All that is wrong or doubtful in one file. Its clones share one list.
#[derive(Clone, Debug)]
pub(crate) struct Problems {
    file: Arc<str>,
    text: Arc<str>,
    list: Arc<Mutex<Vec<Problem>>>,
    example_of: ExampleOf,
}

#[derive(Debug, PartialEq, Eq)]
struct Problem {
    is_error: bool,
    /// `None` if the file could not be read at all.
    span: Option<Range<usize>>,
    /// The key, if there is one, and the message.
    title: String,
    help: String,
}

impl Location {
    pub fn error(&self, message: impl AsRef<str>, help: impl Into<String>) {
        self.report(true, message.as_ref(), help.into());
    }

    pub fn warn(&self, message: impl AsRef<str>, help: impl Into<String>) {
        self.report(false, message.as_ref(), help.into());
    }

    /// Reports an error from another crate, whose text ends in its help.
    pub fn error_with_help(&self, text: &str) {
        let (message, help) = split_help(text);
        self.error(message, help);
    }

    /// Reports that the table here lacks a key.
    pub fn missing_key(&self, name: &str) {
        let help = self.example(name).map_or(format!("add {name} = ..."), |line| format!("add a line like {line}"));
        self.error(format!("the key `{name}` is missing"), help);
    }

    pub fn empty_field_name(&self, key: &str) {
        self.error("a field name is empty", format!("write it like {}", self.example(key).unwrap_or_default()));
    }

    /// Reports that `name` is none of the `known` things of a `kind`, such as "scope".
    pub fn no_such(&self, kind: &str, name: &str, known: &[impl AsRef<str>]) {
        self.error(format!("there is no {kind} `{name}`"), suggest::choose(name, &format!("{kind}s"), known));
    }

    pub(super) fn example(&self, key: &str) -> Option<String> {
        (self.problems.example_of)(key)
    }

    /// A table that several scopes use is read several times, so a problem that repeats is kept once.
    fn report(&self, is_error: bool, message: &str, help: String) {
        let title = if self.key.is_empty() { message.to_owned() } else { format!("{}: {message}", self.key) };
        let problem = Problem { is_error, span: Some(self.span.clone()), title, help };
        let mut list = lock(&self.problems.list);
        if !list.iter().rev().take(MAX_SHOWN).any(|earlier| *earlier == problem) {
            list.push(problem);
        }
    }
}

impl Problems {
    pub(super) fn new(file: &str, text: &str, example_of: ExampleOf) -> Self {
        Self { file: file.into(), text: text.into(), list: Arc::default(), example_of }
    }

    /// For a file that could not be read at all.
    pub(super) fn unreadable(title: String, help: &str) -> Self {
        let problem = Problem { is_error: true, span: None, title, help: help.to_owned() };
        Self { list: Arc::new(Mutex::new(vec![problem])), ..Self::new("", "", |_| None) }
    }

    pub fn has_errors(&self) -> bool {
        lock(&self.list).iter().any(|problem| problem.is_error)
    }

    /// Sorts the problems by their place in the file. If there are errors, it drops the warnings, which they often
    /// cause.
    pub fn finish(self) -> Self {
        if self.has_errors() {
            lock(&self.list).retain(|problem| problem.is_error);
        }
        lock(&self.list).sort_by_key(|problem| problem.span.as_ref().map(|span| span.start));
        self
    }

    /// Whether there is nothing to show.
    pub fn is_empty(&self) -> bool {
        lock(&self.list).is_empty()
    }

    /// Each problem with the lines that it is about, in ANSI styles. The text ends in a newline.
    pub fn render(&self) -> String {
        let list = lock(&self.list);
        let mut parts: Vec<_> = list.iter().take(MAX_SHOWN).map(|problem| self.render_one(problem) + "\n").collect();
        if list.len() > MAX_SHOWN {
            parts.push(format!("and {} more\n", list.len() - MAX_SHOWN));
        }
        parts.join("\n")
    }

    fn render_one(&self, problem: &Problem) -> String {
        let level = if problem.is_error { Level::ERROR } else { Level::WARNING };
        let snippet = problem.span.as_ref().map(|span| {
            let marked = AnnotationKind::Primary.span(self.first_line_of(span));
            Snippet::source(&*self.text).path(&*self.file).annotation(marked)
        });
        let help = (!problem.help.is_empty()).then(|| Level::HELP.message(printable(&problem.help)));
        Renderer::styled().render(&[level.primary_title(printable(&problem.title)).elements(snippet).elements(help)])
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
        let line = |span: &Range<usize>| self.text[..self.first_line_of(span).start].split('\n').count();
        let brief = |it: &Problem| format!("{}: {} ({})", it.span.as_ref().map_or(0, line), it.title, it.help);
        lock(&self.list).iter().map(brief).collect()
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
