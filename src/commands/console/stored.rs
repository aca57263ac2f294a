//! A version of a correlation as a search finds it: a line of an output file, or the values that a run keeps in memory.

use corrflow_dataflows::Time;

use crate::record::{Correlation, CorrelationLine, Window, status_name};
use crate::run::health::CachedVersion;

/// A method gives `None` for a line that is damaged.
#[derive(Clone, Copy)]
pub(super) enum Stored<'a> {
    Line(CorrelationLine<'a>),
    Cached(&'a CachedVersion),
}

impl<'a> Stored<'a> {
    pub fn id(self) -> Option<&'a str> {
        match self {
            Self::Line(line) => line.id(),
            Self::Cached(cached) => Some(cached.id()),
        }
    }

    pub fn is_first(self) -> bool {
        match self {
            Self::Line(line) => line.is_first_version(),
            Self::Cached(cached) => cached.kept.version.number == 1,
        }
    }

    pub fn status_name(self) -> Option<&'a str> {
        match self {
            Self::Line(line) => line.status_name(),
            Self::Cached(cached) => Some(status_name(cached.kept.version.status)),
        }
    }

    pub fn emitted_at(self) -> Option<Time> {
        match self {
            Self::Line(line) => line.emitted_at().map(|instant| instant.0),
            Self::Cached(cached) => Some(cached.kept.emitted_at),
        }
    }

    pub fn window(self) -> Option<Window> {
        match self {
            Self::Line(line) => line.window(),
            Self::Cached(cached) => Some(cached.kept.window()),
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Line(line) => line.0.len(),
            Self::Cached(cached) => cached.kept.bytes(),
        }
    }

    /// The whole record, which takes far longer than any of its parts.
    pub fn record(self) -> Option<Correlation> {
        match self {
            Self::Line(line) => serde_json::from_slice(line.0).ok(),
            Self::Cached(cached) => Some(cached.record()),
        }
    }
}

/// The versions that a search is for. Each variant also has text that their lines hold, to skip the others quickly.
pub(super) enum Wanted<'a> {
    Id(&'a str, Vec<u8>),
    /// The start of the entity.
    Entity(&'a str, Vec<u8>),
}

impl<'a> Wanted<'a> {
    pub fn id(id: &'a str) -> Self {
        Self::Id(id, CorrelationLine::start_for(id))
    }

    pub fn entity(start: &'a str) -> Self {
        Self::Entity(start, CorrelationLine::entity_pattern(start))
    }

    pub fn pattern(&self) -> &[u8] {
        let (Self::Id(_, pattern) | Self::Entity(_, pattern)) = self;
        pattern
    }

    pub fn is_line(&self, line: CorrelationLine<'_>) -> bool {
        match self {
            Self::Id(_, pattern) => line.0.starts_with(pattern),
            Self::Entity(_, pattern) => line.has_entity(pattern),
        }
    }

    pub fn is_cached(&self, cached: &CachedVersion) -> bool {
        match self {
            Self::Id(id, _) => cached.id() == *id,
            Self::Entity(start, _) => cached.kept.version.identity.subject.starts_with(start),
        }
    }
}
