//! Reads Sigma files into rules. Nothing here knows a pipeline's sources, or looks from one rule to another.
//!
//! `rsigma-parser` reads conditions, modifiers, wildcards and time spans. Its reader of whole files is not used: that
//! does not say which rule an error is about, takes only whole numbers as thresholds, and loses how numbers are spelt.

mod correlation;
mod detection;
mod item;
mod pattern;
mod pcre;
mod yaml;

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::Path;

use corrflow_connectors::Encoding;
use corrflow_dataflows::condition::Detection;

pub(super) use correlation::{Correlation, Measure};
pub(super) use detection::{holds_by_default, joined};
pub(crate) use item::Lists;
pub(super) use pattern::Pattern;

use super::report::{Fault, Reason};
use crate::plan::{self, Severity};
use yaml::{Piece, Yaml};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// A file's text, and the rules in it.
pub(super) struct Parsed {
    pub text: String,
    pub documents: Vec<Document>,
}

/// A detection rule, a correlation rule or a filter.
pub(super) struct Document {
    /// Where its title is in the file, in bytes and as the number of a line.
    pub offset: usize,
    pub line: usize,
    /// Equal for documents that say the same.
    pub digest: u64,
    pub about: plan::Rule,
    pub name: Option<String>,
    pub status: Option<String>,
    /// The fields that it wants shown.
    pub fields: Vec<String>,
    pub body: Result<Body, Fault>,
}

pub(super) enum Body {
    Detection(LogSource, Detection),
    Correlation(Correlation),
    /// With the ids or names of the rules that it is for. It has none if it is for all of its log source.
    Filter(LogSource, Detection, Vec<String>),
}

/// A product, a category and a service, in lower case.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct LogSource(pub [Option<String>; 3]);

impl LogSource {
    const KEYS: [&str; 3] = ["product", "category", "service"];

    fn of(document: &Yaml) -> Result<Self, Fault> {
        let section = document.get("logsource").unwrap_or(&Yaml::Null);
        if !matches!(section, Yaml::Null | Yaml::Map(_)) {
            return Err(Reason::Invalid.because("`logsource` is not a map of product, category and service"));
        }
        Ok(Self(Self::KEYS.map(|key| section.text_of(key).map(|name| name.to_lowercase()))))
    }

    pub fn includes(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(own, other)| own.is_none() || own == other)
    }

    pub fn describe(&self) -> String {
        let parts = Self::KEYS.iter().zip(&self.0).filter_map(|(key, name)| Some(format!("{key} {}", name.as_ref()?)));
        Some(Vec::from_iter(parts).join(", ")).filter(|it| !it.is_empty()).unwrap_or_else(|| "any log".to_owned())
    }
}

/// YAML of another kind is passed over, unless the file `is_named` as one of rules.
pub(super) fn file(path: &Path, is_named: bool, lists: Lists<'_>) -> Parsed {
    let text = match text(path) {
        Ok(text) => text,
        Err(fault) => {
            return Parsed { text: String::new(), documents: vec![Document::faulty(&Piece::default(), fault)] };
        }
    };
    let (mut documents, mut templates) = (Vec::new(), Templates::default());
    for piece in yaml::pieces(&text) {
        match piece.parse().and_then(|tree| templates.apply(tree)) {
            Ok(Some(tree)) if is_sigma(&tree) => documents.push(Document::read(&tree, &piece, lists)),
            Ok(_) => {}
            Err(fault) => documents.push(Document::faulty(&piece, fault)),
        }
    }
    if is_named && documents.is_empty() {
        documents.push(Document::faulty(&Piece::default(), Reason::Invalid.because("the file holds no Sigma rule")));
    }
    Parsed { text, documents }
}

/// A file is UTF-8, unless it starts with the mark of UTF-16, as what PowerShell writes does.
fn text(path: &Path) -> Result<String, Fault> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| Reason::Invalid.because(format!("cannot read it: {cause}")))? as u64 > MAX_FILE_BYTES {
        return Err(Reason::Unsupported.because("the file is larger than 16 MiB; split it"));
    }
    let text = match Encoding::for_bom(&bytes) {
        Some((encoding, mark)) => {
            encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]).map(Into::into)
        }
        None => String::from_utf8(bytes).ok(),
    };
    // Files that were joined into one have a mark for each part.
    let text = text.map(|text| text.replace("\n\u{feff}", "\n"));
    text.ok_or_else(|| Reason::Invalid.because("the file is not UTF-8; save it as UTF-8"))
}

fn is_sigma(document: &Yaml) -> bool {
    let has = |wanted: &str| document.entries().iter().any(|(key, _)| key.eq_ignore_ascii_case(wanted));
    has("detection") || has("correlation") || has("logsource") || has("title") && has("filter")
}

/// What the documents of a file with the key `action` leave for later ones.
#[derive(Default)]
struct Templates {
    global: Option<Yaml>,
    previous: Option<Yaml>,
}

impl Templates {
    /// The whole rule, unless the document is only a template.
    fn apply(&mut self, document: Yaml) -> Result<Option<Yaml>, Fault> {
        let base = match document.text_of("action").as_deref() {
            Some(action @ ("global" | "reset")) => {
                self.global = Some(document).filter(|_| action == "global");
                return Ok(None);
            }
            Some("repeat") if self.previous.is_none() => {
                return Err(Reason::Invalid.because("it has `action: repeat`, and no rule comes before it"));
            }
            Some("repeat") => self.previous.take(),
            _ => self.global.clone(),
        };
        self.previous = Some(base.unwrap_or(Yaml::Null).overlaid(document));
        Ok(self.previous.clone())
    }
}

impl Document {
    fn read(tree: &Yaml, piece: &Piece<'_>, lists: Lists<'_>) -> Self {
        let mut hasher = DefaultHasher::new();
        tree.hash(&mut hasher);
        let (offset, line) = place_of_title(piece);
        let authors = Some(tree.texts_of("author").join(", ")).filter(|authors| !authors.is_empty());
        let about = plan::Rule {
            id: tree.text_of("id"),
            title: tree.text_of("title"),
            severity: tree.text_of("level").and_then(|level| severity(&level)),
            tags: tree.texts_of("tags"),
            author: authors,
            description: tree.text_of("description"),
            references: tree.texts_of("references"),
        };
        Self {
            offset,
            line,
            digest: hasher.finish(),
            about,
            name: tree.text_of("name"),
            status: tree.text_of("status").map(|status| status.to_lowercase()),
            fields: tree.texts_of("fields"),
            body: Body::read(tree, lists),
        }
    }

    /// One that could not be parsed. Its text may still show how it is called.
    fn faulty(piece: &Piece<'_>, fault: Fault) -> Self {
        let value = |key| line_of(piece.text, key).map(|(_, value)| value.trim().trim_matches(['\'', '"']).to_owned());
        let about = plan::Rule { id: value("id:"), title: value("title:"), ..plan::Rule::default() };
        let (offset, line) = place_of_title(piece);
        Self {
            offset,
            line,
            digest: 0,
            about,
            name: value("name:"),
            status: None,
            fields: Vec::new(),
            body: Err(fault),
        }
    }
}

impl Body {
    fn read(tree: &Yaml, lists: Lists<'_>) -> Result<Self, Fault> {
        match ["correlation", "detection", "filter"].map(|key| tree.get(key)) {
            [Some(section), ..] => correlation::read(tree, section).map(Self::Correlation),
            [_, Some(section), _] => {
                Ok(Self::Detection(LogSource::of(tree)?, detection::read(section, "timeframe", lists)?))
            }
            [.., Some(section)] if section.get("rules").is_none() => {
                Err(Reason::Invalid.because("the filter has no `rules`; list them, or write `rules: any`"))
            }
            [.., Some(section)] => {
                let rules = Some(section.texts_of("rules")).filter(|rules| *rules != ["any"]).unwrap_or_default();
                Ok(Self::Filter(LogSource::of(tree)?, detection::read(section, "rules", lists)?, rules))
            }
            _ => Err(Reason::Invalid.because("it has no `detection`, `correlation` or `filter`")),
        }
    }
}

fn severity(level: &str) -> Option<Severity> {
    match level.to_lowercase().as_str() {
        "informational" | "info" => Some(Severity::Info),
        "low" => Some(Severity::Low),
        "medium" => Some(Severity::Medium),
        "high" => Some(Severity::High),
        "critical" => Some(Severity::Critical),
        _ => None,
    }
}

fn place_of_title(piece: &Piece<'_>) -> (usize, usize) {
    let offset = line_of(piece.text, "title:").map_or(0, |(offset, _)| offset);
    (piece.offset + offset, piece.lines_before + piece.text[..offset].matches('\n').count() + 1)
}

/// Where the first line that starts with `key` is, and the rest of that line.
fn line_of<'a>(text: &'a str, key: &str) -> Option<(usize, &'a str)> {
    let (offset, _) = text.match_indices(key).find(|(at, _)| *at == 0 || text[..*at].ends_with('\n'))?;
    Some((offset, text[offset + key.len()..].lines().next()?))
}
