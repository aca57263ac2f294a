//! Renders versions as JSON. Output can be larger than input, so what a scope repeats is escaped once, beforehand.

use std::io::Write;

use corrflow_connectors::write_json_string;
use corrflow_dataflows::runtime::{Status, Version};
use corrflow_dataflows::{Citation, Column, Content, Identity, Key, Position, Tick, Time};
use serde_json::json;

use super::{Lines, Stream, instant, write_event_id, write_instant, write_number};
use crate::plan::{Plan, Scope};

/// A version as it was written, for the insights and scopes that read it.
pub(crate) struct Emitted {
    pub tick: Tick,
    /// A position in the plan.
    pub scope: usize,
    pub id: String,
    pub number: u64,
    pub status: Status,
    pub subject: Key,
    /// `None` for a retraction.
    pub due: Option<Time>,
    /// The time of the last event in its evidence.
    pub last_cited: Time,
    pub text: Vec<u8>,
}

impl Emitted {
    pub fn is_last(&self) -> bool {
        matches!(self.status, Status::Final | Status::Retracted)
    }
}

pub(crate) fn status_name(status: Status) -> &'static str {
    crate::base::text::STATUS_NAMES[status as usize]
}

struct Role {
    /// `"name":`
    key: Vec<u8>,
    /// A citation up to its id.
    citation: Vec<u8>,
    fields: Vec<(Vec<u8>, Column)>,
}

pub(crate) struct CorrelationWriter {
    name: String,
    /// `,"pipeline":"…","scope":"…"`
    origin: Vec<u8>,
    depth: u32,
    /// Of all sources, by position in the plan.
    sources: Vec<String>,
    roles: Vec<Role>,
    values: Vec<Vec<u8>>,
}

impl CorrelationWriter {
    pub fn new(plan: &Plan, scope: &Scope) -> Self {
        let roles = scope.roles.iter().map(|role| {
            let source = &plan.sources[role.source].name;
            let citation =
                [&b"{\"role\":"[..], &quoted(&role.name), b",\"source\":", &quoted(source), b",\"id\":"].concat();
            let fields = role.fields.iter().map(|(name, column)| (json_key(name), *column)).collect();
            Role { key: json_key(&role.name), citation, fields }
        });
        let values = scope.operator.declaration().values.iter().map(|name| json_key(name)).collect();
        Self {
            name: scope.name.clone(),
            origin: [&b",\"pipeline\":"[..], &quoted(&plan.name), b",\"scope\":", &quoted(&scope.name)].concat(),
            depth: scope.depth,
            sources: plan.sources.iter().map(|it| it.name.clone()).collect(),
            roles: roles.collect(),
            values,
        }
    }

    /// Gives the text that it added.
    pub fn write<'a>(&self, scope: usize, version: &Version, clock: Time, lines: &'a mut Lines) -> &'a [u8] {
        let Identity { start, subject, first_event } = &version.identity;
        let first_event = first_event.map(position_bytes);
        let order = [&sortable(*start)[..], first_event.as_ref().map_or(&[], |bytes| bytes)];
        let stream = Stream::Correlation(scope as u32);
        lines.push(version.tick, stream, &order, Some(subject.as_bytes()), |out| self.render(version, clock, out))
    }

    pub fn emitted(&self, scope: usize, version: &Version, text: &[u8]) -> Emitted {
        let Version { tick, number, status, due, .. } = *version;
        let (id, subject) = (self.id_text(&version.identity), version.identity.subject.clone());
        let last_cited = version.content.evidence.last().map_or(0, |citation| citation.event.time());
        Emitted { tick, scope, id, number, status, subject, due, last_cited, text: text.to_vec() }
    }

    fn render(&self, version: &Version, clock: Time, out: &mut Vec<u8>) {
        let id = self.id(&version.identity);
        extend(out, &[b"{\"id\":\"", &id, b"\",\"version\":"]);
        write_number(version.number, out);
        if version.number == 1 {
            out.extend_from_slice(b",\"supersedes\":null");
        } else {
            extend(out, &[b",\"supersedes\":\"", &id, b"@"]);
            write_number(version.number - 1, out);
            out.push(b'"');
        }
        extend(out, &[b",\"status\":\"", status_name(version.status).as_bytes(), b"\""]);
        if let Some(other) = &version.replaced_by {
            extend(out, &[b",\"replaced_by\":\"", &self.id(other), b"\""]);
        }
        out.extend_from_slice(&self.origin);
        if self.depth > 0 {
            super::field("depth", out, |out| write_number(self.depth, out));
        }
        if !version.gaps.is_empty() || !version.idle.is_empty() {
            self.render_doubts(version, out);
        }
        out.extend_from_slice(b",\"entity\":");
        write_json_string(&version.identity.subject, out);
        out.extend_from_slice(b",\"window\":{\"start\":");
        write_instant(version.identity.start, out);
        self.render_content(&version.content, clock, out);
    }

    #[cold]
    fn render_doubts(&self, Version { gaps, idle, .. }: &Version, out: &mut Vec<u8>) {
        let gaps =
            gaps.iter().map(|gap| json!({ "reason": gap.cause, "from": instant(gap.from), "to": instant(gap.to) }));
        let idle = idle.iter().map(|source| json!(self.sources[*source]));
        for (name, list) in [("gaps", gaps.collect::<Vec<_>>()), ("idle", idle.collect())] {
            if !list.is_empty() {
                super::field(name, out, |out| out.extend(json!(list).to_string().bytes()));
            }
        }
    }

    pub fn id_text(&self, identity: &Identity) -> String {
        self.id(identity).map(char::from).iter().collect()
    }

    fn render_content(&self, content: &Content, clock: Time, out: &mut Vec<u8>) {
        out.extend_from_slice(b",\"end\":");
        write_instant(content.end, out);
        // Writing to a vector cannot fail.
        let _ = write!(out, "}},\"confidence\":{},\"counts\":{{", content.confidence.get());
        let counts = self.roles.iter().zip(&content.counts).filter_map(|(role, count)| Some((role, (*count)?)));
        separated(counts, out, |(role, count), out| {
            out.extend_from_slice(&role.key);
            write_number(count, out);
        });
        out.extend_from_slice(b"},\"values\":{");
        separated(self.values.iter().zip(&content.values), out, |(key, value), out| {
            out.extend_from_slice(key);
            match value.as_ref().filter(|number| number.is_finite()) {
                Some(number) => drop(write!(out, "{number}")),
                None => out.extend_from_slice(b"null"),
            }
        });
        out.extend_from_slice(b"},\"emitted_at\":");
        write_instant(clock, out);
        out.extend_from_slice(b",\"evidence\":[");
        separated(content.evidence.iter(), out, |citation, out| self.render_citation(citation, out));
        out.extend_from_slice(b"]}");
    }

    fn render_citation(&self, Citation { event, role }: &Citation, out: &mut Vec<u8>) {
        let role = &self.roles[usize::from(*role)];
        out.extend_from_slice(&role.citation);
        write_event_id(event.id(), event.position.partition, event.position.offset, out);
        out.extend_from_slice(b",\"time\":");
        write_instant(event.time(), out);
        if !role.fields.is_empty() {
            out.extend_from_slice(b",\"fields\":{");
            separated(role.fields.iter(), out, |(key, column), out| {
                extend(out, &[key, event.get(*column).unwrap_or("null").as_bytes()]);
            });
            out.push(b'}');
        }
        out.push(b'}');
    }

    /// Ids are promised to stay the same in every release, and entities are chosen by outsiders: hence a fixed layout
    /// and a cryptographic hash.
    fn id(&self, identity: &Identity) -> [u8; 32] {
        let mut hasher = blake3::Hasher::new();
        for text in [self.name.as_str(), &identity.subject] {
            hasher.update(&(text.len() as u64).to_le_bytes()).update(text.as_bytes());
        }
        hasher.update(&sortable(identity.start));
        identity.first_event.iter().for_each(|position| _ = hasher.update(&position_bytes(*position)));
        let hash = hasher.finalize();
        std::array::from_fn(|at| b"0123456789abcdef"[usize::from(hash.as_bytes()[at / 2] >> (4 - at % 2 * 4) & 15)])
    }
}

/// Bytes that sort as the times do.
pub(crate) fn sortable(time: Time) -> [u8; 8] {
    (time ^ Time::MIN).to_be_bytes()
}

fn position_bytes(position: Position) -> Vec<u8> {
    let Position { time, source, partition, offset, .. } = position;
    [&sortable(time)[..], &[source], &partition.to_be_bytes(), &offset.to_be_bytes()].concat()
}

fn quoted(text: &str) -> Vec<u8> {
    let mut out = Vec::new();
    write_json_string(text, &mut out);
    out
}

fn json_key(name: &str) -> Vec<u8> {
    [&quoted(name)[..], b":"].concat()
}

#[inline]
fn extend(out: &mut Vec<u8>, parts: &[&[u8]]) {
    parts.iter().for_each(|part| out.extend_from_slice(part));
}

fn separated<T>(items: impl Iterator<Item = T>, out: &mut Vec<u8>, mut write: impl FnMut(T, &mut Vec<u8>)) {
    for (index, item) in items.enumerate() {
        out.extend((index > 0).then_some(b','));
        write(item, out);
    }
}
