//! Rendered records, each with what the leader needs to order and deliver it.

use std::ops::Range;

use corrflow_dataflows::Tick;
use serde::{Deserialize, Serialize};

use crate::plan::Plan;

/// An output: a file of a folder, or a topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Stream {
    Ingest,
    Resolution,
    Late,
    Shed,
    /// Of the scope at this position.
    Correlation(u32),
    /// The events of the source at this position.
    Canonical(u32),
    /// Its watermark, which follows them into every partition of their topic.
    Watermark(u32),
    Audit,
    Insight,
    /// For consumers that acted on an insight that has changed.
    Notice,
}

impl Stream {
    /// Those that a folder can hold.
    pub fn files(plan: &Plan) -> impl Iterator<Item = Self> + use<> {
        let correlations = (0..plan.scopes.len() as u32).map(Self::Correlation);
        let optional = [(!plan.insights.is_empty()).then_some(Self::Insight), plan.feedback().map(|_| Self::Notice)];
        [Self::Ingest, Self::Resolution, Self::Late, Self::Shed, Self::Audit]
            .into_iter()
            .chain(correlations)
            .chain(optional.into_iter().flatten())
    }

    /// The same, and the canonical events.
    pub fn in_folder(plan: &Plan) -> impl Iterator<Item = Self> {
        let published = (0..).zip(&plan.sources).filter(|(_, source)| !source.published().is_empty());
        Self::files(plan).chain(published.map(|(source, _)| Self::Canonical(source)))
    }

    /// Whether it holds raw records or is a `dlq` output, so that its file is for its owner alone.
    pub fn is_private(self) -> bool {
        matches!(self.output(), Self::Ingest | Self::Resolution | Self::Late | Self::Shed | Self::Canonical(_))
    }

    /// The stream whose file or topic takes its records.
    pub fn output(self) -> Self {
        if let Self::Watermark(source) = self { Self::Canonical(source) } else { self }
    }

    pub fn name(self, plan: &Plan) -> String {
        match self {
            Self::Ingest => "dlq.ingest".to_owned(),
            Self::Resolution => "dlq.resolution".to_owned(),
            Self::Late => "dlq.late".to_owned(),
            Self::Shed => "dlq.shed".to_owned(),
            Self::Audit => "audit".to_owned(),
            Self::Insight => format!("insight.{}", plan.domain),
            Self::Notice => format!("notice.{}", plan.domain),
            Self::Canonical(source) | Self::Watermark(source) => {
                plan.sources[source as usize].canonical.as_ref().map(|it| it.topic.clone()).unwrap_or_default()
            }
            Self::Correlation(scope) => format!("correlation.{}", plan.scopes[scope as usize].name),
        }
    }
}

/// One record. Within a tick and a stream, records are sorted by `order`, then by `key`.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    pub tick: Tick,
    pub stream: Stream,
    pub order: &'a [u8],
    /// Its Kafka key.
    pub key: Option<&'a [u8]>,
    /// JSON, and a line break.
    pub text: &'a [u8],
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    tick: Tick,
    stream: Stream,
    /// The order ends where this starts, and the text starts where it ends.
    key: Range<usize>,
    has_key: bool,
    end: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Lines {
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    entries: Vec<Entry>,
}

impl Lines {
    /// Adds a record, whose order is `order` joined and whose JSON `write` appends. Gives that JSON.
    pub fn push(
        &mut self,
        tick: Tick,
        stream: Stream,
        order: &[&[u8]],
        key: Option<&[u8]>,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> &[u8] {
        order.iter().for_each(|part| self.bytes.extend_from_slice(part));
        let key_start = self.bytes.len();
        self.bytes.extend_from_slice(key.unwrap_or_default());
        let key_range = key_start..self.bytes.len();
        write(&mut self.bytes);
        self.bytes.push(b'\n');
        let text = key_range.end..self.bytes.len() - 1;
        self.entries.push(Entry { tick, stream, key: key_range, has_key: key.is_some(), end: self.bytes.len() });
        &self.bytes[text]
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Line<'_>> {
        let starts = std::iter::once(0).chain(self.entries.iter().map(|entry| entry.end));
        starts.zip(&self.entries).map(|(start, Entry { tick, stream, key, has_key, end })| Line {
            tick: *tick,
            stream: *stream,
            order: &self.bytes[start..key.start],
            key: has_key.then(|| &self.bytes[key.clone()]),
            text: &self.bytes[key.end..*end],
        })
    }
}
