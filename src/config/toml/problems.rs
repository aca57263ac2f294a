//! The errors and warnings about a file, and how they are shown.
//!
//! Every [`Location`] in a file holds a handle on that file's [`Problems`]. So whoever has a value can report a problem
//! with it and carry on.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::base::suggest;
use crate::base::threads::lock;

/// A file of the wrong kind would otherwise fill the screen.
const MAX_SHOWN: usize = 100;
/// With more problems than this, those of one kind are shown as one.
const MAX_UNFOLDED: usize = 12;
const MAX_KINDS_OF_WARNING: usize = 4;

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

/// All that is wrong or doubtful in a file and in those that it includes. Its clones share one list.
#[derive(Clone, Debug)]
pub(crate) struct Problems {
    /// The file that locations with this handle point into.
    file: Arc<SourceFile>,
    list: Arc<Mutex<List>>,
    example_of: ExampleOf,
}

#[derive(Debug)]
struct SourceFile {
    /// Files are numbered in the order in which they are read.
    number: usize,
    name: String,
    text: String,
    /// Whether it is in another language, from which nodes were made.
    is_translated: bool,
}

#[derive(Debug, Default)]
struct List {
    problems: Vec<(Arc<SourceFile>, Problem)>,
    has_errors: bool,
    last_file: usize,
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

    /// Whether it is in another file than the one that was read first.
    pub fn is_included(&self) -> bool {
        self.problems.file.number > 0
    }

    /// The folder of its file, which the paths in that file are relative to.
    pub fn folder(&self) -> &Path {
        Path::new(&self.problems.file.name).parent().unwrap_or(Path::new(""))
    }

    pub fn is_translated(&self) -> bool {
        self.problems.file.is_translated
    }

    /// The file and the line, as in `scopes/fraud.toml:12`.
    pub fn place(&self) -> String {
        self.problems.file.place(Some(&self.span))
    }

    fn report(&self, is_error: bool, message: &str, help: String) {
        let title = if self.key.is_empty() { message.to_owned() } else { format!("{}: {message}", self.key) };
        self.problems.add(Problem { is_error, span: Some(self.span.clone()), title, help });
    }
}

impl Problems {
    pub(super) fn new(name: &str, text: &str, example_of: ExampleOf) -> Self {
        let file = SourceFile { number: 0, name: name.to_owned(), text: text.to_owned(), is_translated: false };
        Self { file: Arc::new(file), list: Arc::default(), example_of }
    }

    /// A handle on the same list, for locations in another file.
    pub fn for_file(&self, name: &str, text: &str) -> Self {
        self.with_file(name, text, false)
    }

    /// The same for a file that is not TOML.
    pub fn for_translated_file(&self, name: &str, text: &str) -> Self {
        self.with_file(name, text, true)
    }

    fn with_file(&self, name: &str, text: &str, is_translated: bool) -> Self {
        let mut list = lock(&self.list);
        list.last_file += 1;
        let file = SourceFile { number: list.last_file, name: name.to_owned(), text: text.to_owned(), is_translated };
        Self { file: Arc::new(file), ..self.clone() }
    }

    /// For a file that could not be read at all, or another error that has no place in it.
    pub fn unplaced(title: String, help: &str) -> Self {
        let problems = Self::new("", "", |_| None);
        problems.add(Problem { is_error: true, span: None, title, help: help.to_owned() });
        problems
    }

    /// What several scopes use is looked at several times, so a problem that repeats is kept once.
    fn add(&self, problem: Problem) {
        let mut list = lock(&self.list);
        list.has_errors |= problem.is_error;
        let mut recent = list.problems.iter().rev().take(MAX_SHOWN);
        if !recent.any(|(file, earlier)| file.number == self.file.number && *earlier == problem) {
            list.problems.push((Arc::clone(&self.file), problem));
        }
    }

    pub fn has_errors(&self) -> bool {
        lock(&self.list).has_errors
    }

    /// Sorts the problems by their file and their place in it. If there are errors, it drops the warnings, which they
    /// often cause.
    pub fn finish(self) -> Self {
        let mut list = lock(&self.list);
        if list.has_errors {
            list.problems.retain(|(_, problem)| problem.is_error);
        }
        list.problems.sort_by_key(|(file, problem)| (file.number, problem.span.as_ref().map(|span| span.start)));
        drop(list);
        self
    }

    /// Whether there is nothing to show.
    pub fn is_empty(&self) -> bool {
        lock(&self.list).problems.is_empty()
    }

    /// The problems with the lines that they are about, in ANSI styles. The text ends in a newline.
    ///
    /// A mistake that a library makes in a thousand scopes is shown once, and counted.
    pub fn render(&self) -> String {
        let list = &lock(&self.list).problems;
        if list.len() <= MAX_UNFOLDED {
            return list.iter().map(|(file, it)| file.render(it, None)).collect::<Vec<_>>().join("\n");
        }
        let (mut kinds, mut numbers) = (Vec::<Vec<_>>::new(), HashMap::new());
        for entry in list {
            let number = *numbers.entry(entry.1.kind()).or_insert(kinds.len());
            kinds.resize_with(kinds.len().max(number + 1), Vec::new);
            kinds[number].push(entry);
        }
        let most = if list[0].1.is_error { MAX_SHOWN } else { MAX_KINDS_OF_WARNING };
        let first_of = |alike: &Vec<&(Arc<SourceFile>, Problem)>| {
            let note = alike.get(1).map(|(file, next)| {
                format!("and {} more like it, the next at {}", alike.len() - 1, file.place(next.span.as_ref()))
            });
            alike[0].0.render(&alike[0].1, note)
        };
        let mut parts: Vec<_> = kinds.iter().take(most).map(first_of).collect();
        let others = kinds.iter().skip(most).map(Vec::len).sum::<usize>();
        parts.extend((others > 0).then(|| format!("and {others} more; `corrflow validate --all` shows them\n")));
        parts.join("\n")
    }

    /// The same with none left out.
    pub fn render_all(&self) -> String {
        lock(&self.list).problems.iter().map(|(file, it)| file.render(it, None)).collect::<Vec<_>>().join("\n")
    }

    /// One line for each problem: `LINE: KEY: message (help)`. The name of an included file comes first.
    #[cfg(test)]
    pub fn lines(&self) -> Vec<String> {
        let brief = |(file, it): &(Arc<SourceFile>, Problem)| {
            let name = if file.number == 0 { String::new() } else { format!("{}:", file.name) };
            format!("{name}{}: {} ({})", it.span.as_ref().map_or(0, |span| file.line_of(span)), it.title, it.help)
        };
        lock(&self.list).problems.iter().map(brief).collect()
    }
}

impl Problem {
    /// Its message, without the key and the names that it quotes.
    fn kind(&self) -> String {
        let message = self.title.split_once(": ").map_or(&*self.title, |(_, message)| message);
        message.split(['`', '"']).step_by(2).collect()
    }
}

impl SourceFile {
    fn place(&self, span: Option<&Range<usize>>) -> String {
        format!("{}:{}", self.name, span.map_or(1, |span| self.line_of(span)))
    }

    fn render(&self, problem: &Problem, note: Option<String>) -> String {
        let level = if problem.is_error { Level::ERROR } else { Level::WARNING };
        let snippet = problem.span.as_ref().map(|span| {
            let marked = AnnotationKind::Primary.span(self.first_line_of(span));
            Snippet::source(&*self.text).path(printable(&self.name)).annotation(marked)
        });
        let help = (!problem.help.is_empty()).then(|| Level::HELP.message(printable(&problem.help)));
        let note = note.map(|note| Level::NOTE.message(printable(&note)));
        let report = level.primary_title(printable(&problem.title)).elements(snippet).elements(help).elements(note);
        Renderer::styled().render(&[report]) + "\n"
    }

    /// The span, cut to one line and to whole characters.
    fn first_line_of(&self, span: &Range<usize>) -> Range<usize> {
        let boundary = |at: usize| (0..=at.min(self.text.len())).rfind(|&at| self.text.is_char_boundary(at));
        let start = boundary(span.start).unwrap_or(0);
        let marked = &self.text[start..boundary(span.end.max(start)).unwrap_or(start)];
        start..start + marked.find(['\r', '\n']).unwrap_or(marked.len())
    }

    fn line_of(&self, span: &Range<usize>) -> usize {
        1 + memchr::memchr_iter(b'\n', &self.text.as_bytes()[..self.first_line_of(span).start]).count()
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
