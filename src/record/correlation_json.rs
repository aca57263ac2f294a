//! The fast ways to write and to search the JSON of a [`Correlation`](super::Correlation).
//!
//! A scope can write more bytes than it reads, so its versions are written straight from the dataflow's values, and the
//! names that they repeat are escaped once, beforehand. A test holds the result against the type's serde form.

use std::io::Write;

use corrflow_connectors::write_json_string;
use corrflow_dataflows::runtime::Version;
use corrflow_dataflows::{Citation, Column, Content, Identity, Offset, Position, Time};
use memchr::{memchr, memmem};

use super::correlation::{Gap, id_digits, position_bytes};
use super::fields::{Instant, Window, sortable, status_name, write_instant};
use super::json::{write_field, write_number, write_plain};
use super::lines::{Lines, Stream};
use crate::plan::{Plan, Scope};

/// Writes the versions of one scope.
pub(crate) struct CorrelationWriter {
    scope_name: String,
    /// `,"pipeline":"…","scope":"…"`, and the depth if there is any.
    origin: Vec<u8>,
    /// The `rule` if there is one, and `,"evidence":`.
    before_evidence: Vec<u8>,
    /// The names of all sources, by position in the plan.
    sources: Vec<String>,
    roles: Vec<RoleJson>,
    /// `"name":` for each of the scope's values.
    values: Vec<Vec<u8>>,
}

struct RoleJson {
    /// `"name":`
    key: Vec<u8>,
    /// An item of the evidence, up to the value of its `id`.
    evidence_start: Vec<u8>,
    /// The same for the sources of its alternatives, by their places in the scope.
    other_starts: Vec<(u8, Vec<u8>)>,
    fields: Vec<(Vec<u8>, Column)>,
}

impl CorrelationWriter {
    pub fn new(plan: &Plan, scope: &Scope) -> Self {
        let roles = scope.roles.iter().enumerate().map(|(index, role)| {
            let start = |source: usize| {
                let (name, source) = (quoted(&role.name), quoted(&plan.sources[source].name));
                [&b"{\"role\":"[..], &name, b",\"source\":", &source, b",\"id\":"].concat()
            };
            RoleJson {
                key: json_key(&role.name),
                evidence_start: start(role.source),
                other_starts: scope.other_sources(index).map(|(place, source)| (place, start(source))).collect(),
                fields: role.fields.iter().map(|(name, column)| (json_key(name), *column)).collect(),
            }
        });
        let mut origin = [&b",\"pipeline\":"[..], &quoted(&plan.name), b",\"scope\":", &quoted(&scope.name)].concat();
        if scope.depth > 0 {
            write_field("depth", &mut origin, |out| write_number(scope.depth, out));
        }
        let mut before_evidence = Vec::new();
        if let Some(rule) = &scope.rule {
            write_field("rule", &mut before_evidence, |out| write_plain(rule, out));
        }
        before_evidence.extend_from_slice(b",\"evidence\":");
        Self {
            scope_name: scope.name.clone(),
            origin,
            before_evidence,
            sources: plan.sources.iter().map(|source| source.name.clone()).collect(),
            roles: roles.collect(),
            values: scope.operator.declaration().values.iter().map(|name| json_key(name)).collect(),
        }
    }

    /// Adds a version to the output of the scope at this position in the plan, and returns its JSON.
    pub fn write<'a>(&self, scope: usize, version: &Version, clock: Time, lines: &'a mut Lines) -> &'a [u8] {
        let Identity { start, subject, first_event } = &version.identity;
        let first_event = first_event.map(position_bytes);
        let order = [&sortable(*start)[..], first_event.as_ref().map_or(&[], |bytes| bytes)];
        let (stream, key) = (Stream::Correlation(scope as u32), Some(subject.as_bytes()));
        lines.push_with(version.tick, stream, &order, key, |out| self.write_version(version, clock, out))
    }

    fn write_version(&self, version: &Version, clock: Time, out: &mut Vec<u8>) {
        let id = id_digits(&self.scope_name, &version.identity);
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
            extend(out, &[b",\"replaced_by\":\"", &id_digits(&self.scope_name, other), b"\""]);
        }
        out.extend_from_slice(&self.origin);
        if !version.gaps.is_empty() || !version.idle.is_empty() {
            self.write_gaps_and_idle(version, out);
        }
        out.extend_from_slice(b",\"entity\":");
        write_json_string(&version.identity.subject, out);
        out.extend_from_slice(b",\"window\":{\"start\":");
        write_instant(version.identity.start, out);
        self.write_content(&version.content, clock, out);
    }

    #[cold]
    fn write_gaps_and_idle(&self, Version { gaps, idle, .. }: &Version, out: &mut Vec<u8>) {
        if !gaps.is_empty() {
            write_field("gaps", out, |out| write_plain(&gaps.iter().map(Gap::from).collect::<Vec<_>>(), out));
        }
        if !idle.is_empty() {
            let names: Vec<_> = idle.iter().map(|source| &self.sources[*source]).collect();
            write_field("idle", out, |out| write_plain(&names, out));
        }
    }

    fn write_content(&self, content: &Content, clock: Time, out: &mut Vec<u8>) {
        out.extend_from_slice(b",\"end\":");
        write_instant(content.end, out);
        // Writing to a vector cannot fail.
        let _ = write!(out, "}},\"confidence\":{},\"counts\":", content.confidence.get());
        self.write_counts(content, out);
        out.extend_from_slice(b",\"values\":");
        self.write_values(content, out);
        out.extend_from_slice(b",\"emitted_at\":");
        write_instant(clock, out);
        out.extend_from_slice(&self.before_evidence);
        self.write_evidence(content, out);
        out.push(b'}');
    }

    #[inline]
    pub(super) fn write_counts(&self, content: &Content, out: &mut Vec<u8>) {
        out.push(b'{');
        let counts = self.roles.iter().zip(&content.counts).filter_map(|(role, count)| Some((role, (*count)?)));
        separated(counts, out, |(role, count), out| {
            out.extend_from_slice(&role.key);
            write_number(count, out);
        });
        out.push(b'}');
    }

    #[inline]
    pub(super) fn write_values(&self, content: &Content, out: &mut Vec<u8>) {
        out.push(b'{');
        separated(self.values.iter().zip(&content.values), out, |(key, value), out| {
            out.extend_from_slice(key);
            match value.as_ref().filter(|number| number.is_finite()) {
                Some(number) => drop(write!(out, "{number}")),
                None => out.extend_from_slice(b"null"),
            }
        });
        out.push(b'}');
    }

    #[inline]
    pub(super) fn write_evidence(&self, content: &Content, out: &mut Vec<u8>) {
        out.push(b'[');
        separated(content.evidence.iter(), out, |citation, out| self.write_citation(citation, out));
        out.push(b']');
    }

    fn write_citation(&self, Citation { event, role }: &Citation, out: &mut Vec<u8>) {
        let role = &self.roles[usize::from(*role)];
        let other = role.other_starts.iter().find(|(place, _)| *place == event.position.source);
        out.extend_from_slice(other.map_or(&role.evidence_start, |(_, start)| start));
        match event.id() {
            Some(id) => write_json_string(id, out),
            None => write_place(event.position, out),
        }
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
}

/// The id of an event that has no `event_id`.
fn write_place(position: Position, out: &mut Vec<u8>) {
    let Offset { offset, item } = Offset::of(position.offset);
    out.push(b'"');
    write_number(position.partition, out);
    out.push(b':');
    write_number(offset, out);
    if let Some(item) = item {
        out.push(b'.');
        write_number(item, out);
    }
    out.push(b'"');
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

/// A correlation's line in a file, from which single fields can be taken without parsing all of it. That makes a
/// gigabyte searchable within a request. The first match of a key is the right one, because the rule and the evidence
/// come last.
#[derive(Clone, Copy)]
pub(crate) struct CorrelationLine<'a>(pub &'a [u8]);

impl<'a> CorrelationLine<'a> {
    /// The text with which each version of this correlation starts.
    pub fn start_for(id: &str) -> Vec<u8> {
        format!("{{\"id\":\"{id}\",").into_bytes()
    }

    /// Text that a line holds if its entity starts with `prefix`. A field of the evidence can hold it too.
    pub fn entity_pattern(prefix: &str) -> Vec<u8> {
        let mut pattern = [&b",\"entity\":"[..], &quoted(prefix)].concat();
        pattern.pop();
        pattern
    }

    /// Whether its own entity fits an [`entity_pattern`](Self::entity_pattern).
    pub fn has_entity(self, pattern: &[u8]) -> bool {
        memmem::find(self.0, b",\"entity\":").is_some_and(|at| self.0[at..].starts_with(pattern))
    }

    pub fn id(self) -> Option<&'a str> {
        text_after(self.0, b"{\"id\":\"")
    }

    pub fn is_first_version(self) -> bool {
        self.0.split(|byte| *byte == b',').nth(1) == Some(b"\"version\":1")
    }

    pub fn status_name(self) -> Option<&'a str> {
        text_after(self.0, b",\"status\":\"")
    }

    pub fn emitted_at(self) -> Option<Instant> {
        Instant::parse(text_after(self.0, b"},\"emitted_at\":\"")?)
    }

    pub fn is_same_but_for_rule(self, other: Self) -> bool {
        let around_rule = |Self(line): Self| {
            let evidence = memmem::find(line, b",\"evidence\":[")?;
            let rule = memmem::find(&line[..evidence], b"\",\"rule\":{").map_or(evidence, |at| at + 1);
            Some((&line[..rule], &line[evidence..]))
        };
        around_rule(self).is_some_and(|parts| Some(parts) == around_rule(other))
    }

    pub fn window(self) -> Option<Window> {
        const KEY: &[u8] = b",\"window\":";
        let rest = &self.0[memmem::find(self.0, KEY)? + KEY.len()..];
        serde_json::from_slice(&rest[..=memchr(b'}', rest)?]).ok()
    }
}

/// The string that follows the first `key`. It must have no escapes.
fn text_after<'a>(line: &'a [u8], key: &[u8]) -> Option<&'a str> {
    let rest = &line[memmem::find(line, key)? + key.len()..];
    str::from_utf8(&rest[..memchr(b'"', rest)?]).ok()
}
