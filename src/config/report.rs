//! Faults and warnings about a pipeline file, and how they are shown.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// A file of the wrong kind would otherwise fill the screen.
const MAX_SHOWN: usize = 100;

/// Where in the file something is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Location {
    /// The full key, such as `scopes.fraud.events[0].where`. It is empty for the file as a whole.
    pub key: String,
    /// In bytes.
    pub span: Range<usize>,
}

#[derive(Debug, PartialEq, Eq)]
struct Diagnostic {
    is_error: bool,
    location: Option<Location>,
    message: String,
    help: String,
}

/// All that is wrong or doubtful in one file.
#[derive(Debug)]
pub(crate) struct Report {
    file: String,
    text: String,
    diagnostics: Vec<Diagnostic>,
}

impl Report {
    pub(super) fn new(file: String, text: String) -> Self {
        Self { file, text, diagnostics: Vec::new() }
    }

    /// A report on a file that could not be read at all.
    pub(super) fn unreadable(message: String, help: &str) -> Self {
        let diagnostics = vec![Diagnostic { is_error: true, location: None, message, help: help.to_owned() }];
        Self { file: String::new(), text: String::new(), diagnostics }
    }

    pub(super) fn error(&mut self, location: &Location, message: impl Into<String>, help: impl Into<String>) {
        self.add(true, location, message.into(), help.into());
    }

    /// Reports an error that came as one text.
    pub(super) fn error_in_one(&mut self, location: &Location, text: &str) {
        let (message, help) = split_help(text);
        self.error(location, message, help);
    }

    pub(super) fn warn(&mut self, location: &Location, message: impl Into<String>, help: impl Into<String>) {
        self.add(false, location, message.into(), help.into());
    }

    fn add(&mut self, is_error: bool, location: &Location, message: String, help: String) {
        let diagnostic = Diagnostic { is_error, location: Some(location.clone()), message, help };
        if !self.diagnostics.iter().rev().take(MAX_SHOWN).any(|earlier| *earlier == diagnostic) {
            self.diagnostics.push(diagnostic);
        }
    }

    pub(super) fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.is_error)
    }

    /// Puts the report in the order of the file. Warnings wait until there are no errors, which often cause them.
    pub(super) fn finish(mut self) -> Self {
        if self.has_errors() {
            self.diagnostics.retain(|diagnostic| diagnostic.is_error);
        }
        self.diagnostics.sort_by_key(|diagnostic| diagnostic.location.as_ref().map(|location| location.span.start));
        self
    }

    /// Whether there is nothing to show.
    pub(crate) fn is_empty(&self) -> bool {
        self.diagnostics.is_empty()
    }

    /// Each diagnostic with the lines that it is about, in ANSI styles. The text ends in a newline.
    pub(crate) fn render(&self) -> String {
        let shown = self.diagnostics.iter().take(MAX_SHOWN).map(|diagnostic| self.render_one(diagnostic) + "\n");
        let mut parts: Vec<_> = shown.collect();
        if self.diagnostics.len() > MAX_SHOWN {
            parts.push(format!("and {} more\n", self.diagnostics.len() - MAX_SHOWN));
        }
        parts.join("\n")
    }

    fn render_one(&self, diagnostic: &Diagnostic) -> String {
        let level = if diagnostic.is_error { Level::ERROR } else { Level::WARNING };
        let snippet = diagnostic.location.as_ref().map(|location| {
            let marked = AnnotationKind::Primary.span(self.first_line_of(&location.span));
            Snippet::source(&self.text).path(&self.file).annotation(marked)
        });
        let help = (!diagnostic.help.is_empty()).then(|| Level::HELP.message(printable(&diagnostic.help)));
        Renderer::styled().render(&[level.primary_title(diagnostic.title()).elements(snippet).elements(help)])
    }

    /// The span, cut to one line and to whole characters.
    fn first_line_of(&self, span: &Range<usize>) -> Range<usize> {
        let boundary = |at: usize| (0..=at.min(self.text.len())).rfind(|&at| self.text.is_char_boundary(at));
        let start = boundary(span.start).unwrap_or(0);
        let marked = &self.text[start..boundary(span.end.max(start)).unwrap_or(start)];
        start..start + marked.find(['\r', '\n']).unwrap_or(marked.len())
    }

    /// One line for each diagnostic: `LINE: KEY: message (help)`.
    #[cfg(test)]
    pub(super) fn lines(&self) -> Vec<String> {
        let line = |location: &Location| self.text[..self.first_line_of(&location.span).start].split('\n').count();
        let brief = |it: &Diagnostic| format!("{}: {} ({})", it.location.as_ref().map_or(0, line), it.title(), it.help);
        self.diagnostics.iter().map(brief).collect()
    }
}

impl Diagnostic {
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
