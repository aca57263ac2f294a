//! Encoded records on their way from a worker to the sinks, each with what is needed to order and deliver it.

use std::ops::Range;

use corrflow_dataflows::Tick;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::correlation::Correlation;
use super::encoding::Encoding;
use super::json::OutputRecord;
use crate::plan::Plan;

/// The output that a record belongs to. Within a tick, records are written in the order of these variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Stream {
    Ingest,
    Resolution,
    Late,
    Shed,
    /// The versions of the scope at this position in the plan.
    Correlation(u32),
    /// The canonical events of the source at this position in the plan.
    Canonical(u32),
    /// Its watermark, which follows them into every partition of their topic.
    Watermark(u32),
    Audit,
    Insight,
    Notice,
}

impl Stream {
    /// The outputs that any run of `plan` writes.
    pub fn files(plan: &Plan) -> impl Iterator<Item = Self> + use<> {
        let with_output = (0..).zip(&plan.scopes).filter(|(_, scope)| scope.has_output);
        let correlations = Vec::from_iter(with_output.map(|(index, _)| Self::Correlation(index)));
        let optional = [(!plan.insights.is_empty()).then_some(Self::Insight), plan.feedback().map(|_| Self::Notice)];
        [Self::Ingest, Self::Resolution, Self::Late, Self::Shed, Self::Audit]
            .into_iter()
            .chain(correlations)
            .chain(optional.into_iter().flatten())
    }

    /// Those outputs, and the canonical events that it publishes.
    pub fn in_folder(plan: &Plan) -> impl Iterator<Item = Self> {
        let published = (0..).zip(&plan.sources).filter(|(_, source)| !source.published().is_empty());
        Self::files(plan).chain(published.map(|(source, _)| Self::Canonical(source)))
    }

    pub fn is_dlq(self) -> bool {
        matches!(self, Self::Ingest | Self::Resolution | Self::Late | Self::Shed)
    }

    /// Whether it can hold raw input, so that only its owner may read its file.
    pub fn is_private(self) -> bool {
        self.is_dlq() || matches!(self.output(), Self::Canonical(_))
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
    /// For a correlation, the record in the [`Encoding`] that a sink has asked for. Otherwise empty.
    pub encoded: &'a [u8],
}

impl Line<'_> {
    /// Reads the record back. That is for the few that are looked at again, such as an example for a diagnosis.
    pub fn read<R: OutputRecord + DeserializeOwned>(&self) -> Option<R> {
        serde_json::from_slice(self.text).ok()
    }
}

/// Where one record is in the buffer of [`Lines`].
#[derive(Clone, Serialize, Deserialize)]
struct Span {
    tick: Tick,
    stream: Stream,
    /// A record's bytes are its order, its key, its text and its encoding, one after another.
    key: Range<usize>,
    has_key: bool,
    text_end: usize,
    end: usize,
}

/// One worker's records, in one buffer, so that a record costs no allocation.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Lines {
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    spans: Vec<Span>,
}

impl Lines {
    /// Encodes a record. The parts of `order` are joined.
    pub fn push(
        &mut self,
        tick: Tick,
        stream: Stream,
        order: &[&[u8]],
        key: Option<&[u8]>,
        record: &impl OutputRecord,
    ) {
        self.push_with(tick, stream, order, key, |out| record.write_json(out));
    }

    /// The same for a record whose JSON `write` appends. Returns that JSON.
    pub(super) fn push_with(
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
        let (text, end) = (key_range.end..self.bytes.len() - 1, self.bytes.len());
        self.spans.push(Span { tick, stream, key: key_range, has_key: key.is_some(), text_end: end, end });
        &self.bytes[text]
    }

    /// Adds another encoding to the record that was pushed last, which is `correlation`.
    pub fn encode_last(&mut self, encoding: Encoding, correlation: &Correlation) {
        if let Some(span) = self.spans.last_mut() {
            encoding.encode(correlation, &mut self.bytes);
            span.end = self.bytes.len();
        }
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Line<'_>> {
        let starts = std::iter::once(0).chain(self.spans.iter().map(|span| span.end));
        starts.zip(&self.spans).map(|(start, Span { tick, stream, key, has_key, text_end, end })| Line {
            tick: *tick,
            stream: *stream,
            order: &self.bytes[start..key.start],
            key: has_key.then(|| &self.bytes[key.clone()]),
            text: &self.bytes[key.end..*text_end],
            encoded: &self.bytes[*text_end..*end],
        })
    }
}
