//! A version of a correlation, as its consumers see it.

use std::fmt;
use std::sync::Arc;

use corrflow_dataflows::number::Number;
use corrflow_dataflows::runtime::{self, GapCause, Status, Version};
use corrflow_dataflows::{Citation, Identity, Offset, Position, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::fields::{ID_PATTERN, Instant, StatusName, Window, event_id, sortable, superseded};
use super::json::{OrderedMap, OutputRecord, Verbatim};
use crate::plan::{Plan, Rule, Scope};

/// One version of a correlation. Records are in the order of their ticks, and within a tick by window start and entity.
/// To get the current state, keep the highest version of each id and drop the retracted ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Correlation {
    /// The same in every run and release. It depends on the scope's name, but not on the pipeline's.
    #[schemars(pattern(ID_PATTERN))]
    pub id: String,
    /// Counts from 1, without gaps.
    #[schemars(range(min = 1))]
    pub version: u64,
    /// The version before, as `ID@VERSION`.
    pub supersedes: Option<String>,
    #[serde(with = "StatusName")]
    pub status: Status,
    /// On a retraction, the id of the correlation that absorbed this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(ID_PATTERN))]
    pub replaced_by: Option<String>,
    /// The pipeline's name.
    #[serde(default)]
    pub pipeline: String,
    /// The scope's name.
    pub scope: String,
    /// If the scope reads other scopes' correlations, 1 more than the greatest depth among them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub depth: Option<u32>,
    /// Where events that the correlation depends on may be missing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Gap>,
    /// If it asserts an absence, the sources that were idle and had not come that far themselves.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub idle: Vec<String>,
    /// The key of the entity that it is about. It is empty for a `single_event` whose event names none.
    pub entity: String,
    /// The event time that it covers.
    pub window: Window,
    /// A score from 0 to 1, with at most six decimals. It is a heuristic until you calibrate it.
    #[schemars(range(min = 0, max = 1))]
    pub confidence: f64,
    /// The number of events in each role.
    pub counts: OrderedMap<u64>,
    /// The scope's values, by name.
    pub values: OrderedMap<Figure>,
    /// The clock of the tick that emitted this version.
    pub emitted_at: Instant,
    /// The scope's title, severity and so on, if it has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<Arc<Rule>>,
    /// The first `max_evidence` events of each role, sorted by time, source, partition, offset and role.
    pub evidence: Vec<Evidence>,
    /// True if evidence was cut to fit the record into its topic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truncated: Option<bool>,
}

/// An event that a correlation rests on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Evidence {
    /// The role that the event plays.
    pub role: String,
    /// The source that it came from.
    pub source: String,
    /// Its `event_id`. Without one, `PARTITION:OFFSET`, followed by `.ITEM` for an event of a batch.
    pub id: String,
    /// In a scan, the file that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// In a scan, its number among that file's records, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<u64>,
    /// Its event time.
    pub time: Instant,
    /// The fields that the role lists, as the producer wrote them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fields: Option<OrderedMap<Verbatim>>,
}

/// A stretch of event time in which the scope may lack events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Gap {
    #[serde(with = "GapReason")]
    pub reason: GapCause,
    /// The first time in the gap.
    pub from: Option<Instant>,
    /// The first time after it, or null while it lasts.
    pub to: Option<Instant>,
}

/// Why events may be missing.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(remote = "GapCause", rename_all = "snake_case")]
enum GapReason {
    /// State was shed to stay within the scope's budget.
    StateShed,
    /// The scope was suspended.
    Suspended,
    /// The scope's windows were narrowed under overload.
    Narrowed,
    /// Input was shed under overload.
    InputShed,
    /// Input was gone before it was read.
    InputLost,
    /// An attempt of a sequence reached its limit. This gap concerns one entity, and the others the whole scope.
    MaxSkipped,
}

/// An exact number, or null if there is none or it is infinite.
#[derive(Clone, Debug, Default, PartialEq, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Figure(#[schemars(with = "Option<f64>")] pub Option<Number>);

impl Correlation {
    /// The record of a version that `scope` emitted at `clock`.
    pub fn new(plan: &Plan, scope: &Scope, version: &Version, clock: Time) -> Self {
        let (id, content) = (correlation_id(&scope.name, &version.identity), &version.content);
        let counts = scope.roles.iter().zip(&content.counts).filter_map(|(role, count)| Some((&role.name, (*count)?)));
        let values = content.values.iter().map(Figure::new);
        Self {
            version: version.number,
            supersedes: superseded(&id, version.number),
            id,
            status: version.status,
            replaced_by: version.replaced_by.as_ref().map(|other| correlation_id(&scope.name, other)),
            pipeline: plan.name.clone(),
            scope: scope.name.clone(),
            depth: (scope.depth > 0).then_some(scope.depth),
            gaps: version.gaps.iter().map(Gap::from).collect(),
            idle: version.idle.iter().map(|source| plan.sources[*source].name.clone()).collect(),
            entity: version.identity.subject.to_string(),
            window: Window::new(version.identity.start, content.end),
            confidence: content.confidence.get(),
            counts: counts.collect(),
            values: scope.operator.declaration().values.into_iter().zip(values).collect(),
            emitted_at: Instant(clock),
            rule: scope.rule.clone(),
            evidence: content.evidence.iter().map(|citation| Evidence::new(plan, scope, citation)).collect(),
            truncated: None,
        }
    }

    pub fn stands(&self) -> bool {
        self.status != Status::Retracted
    }

    /// The counts and then the values, each with its name.
    pub fn figures(&self) -> impl Iterator<Item = (&str, String)> {
        let counts = self.counts.iter().map(|(role, count)| (role, count.to_string()));
        counts.chain(self.values.iter().map(|(name, value)| (name, value.to_string())))
    }
}

impl OutputRecord for Correlation {
    const IS_PLAIN: bool = true;
}

impl Evidence {
    fn new(plan: &Plan, scope: &Scope, Citation { event, role }: &Citation) -> Self {
        let other = scope.other_sources(usize::from(*role)).find(|(place, _)| *place == event.position.source);
        let role = &scope.roles[usize::from(*role)];
        let value = |column| Verbatim(event.get(column).unwrap_or("null").to_owned());
        let fields = role.fields.iter().map(|(name, column)| (name, value(*column)));
        Self {
            role: role.name.clone(),
            source: plan.sources[other.map_or(role.source, |(_, source)| source)].name.clone(),
            id: event_id(event.id(), event.position.partition, Offset::of(event.position.offset)),
            file: None,
            record: None,
            time: Instant(event.time()),
            fields: (!role.fields.is_empty()).then(|| fields.collect()),
        }
    }
}

impl From<&runtime::Gap> for Gap {
    fn from(gap: &runtime::Gap) -> Self {
        Self { reason: gap.cause, from: Instant::finite(gap.from), to: Instant::finite(gap.to) }
    }
}

impl Figure {
    pub fn new(value: &Option<Number>) -> Self {
        Self(value.clone().filter(Number::is_finite))
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(number) => number.fmt(out),
            None => out.write_str("null"),
        }
    }
}

impl Serialize for Figure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Verbatim(self.to_string()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Figure {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |Verbatim(text): Verbatim| Number::parse(&text).ok_or_else(|| de::Error::custom("not a number"));
        Option::deserialize(deserializer)?.map(parse).transpose().map(Self)
    }
}

/// The public id of a correlation of the scope with this name.
pub(crate) fn correlation_id(scope: &str, identity: &Identity) -> String {
    id_digits(scope, identity).map(char::from).iter().collect()
}

/// Ids must stay the same in every release, so the hash's input has a fixed layout. Outsiders choose the entities, so
/// the hash is a cryptographic one.
pub(super) fn id_digits(scope: &str, identity: &Identity) -> [u8; 32] {
    let mut hasher = blake3::Hasher::new();
    for text in [scope, &identity.subject] {
        hasher.update(&(text.len() as u64).to_le_bytes()).update(text.as_bytes());
    }
    hasher.update(&sortable(identity.start));
    if let Some(position) = identity.first_event {
        hasher.update(&position_bytes(position));
    }
    let hash = hasher.finalize();
    std::array::from_fn(|at| b"0123456789abcdef"[usize::from(hash.as_bytes()[at / 2] >> (4 - at % 2 * 4) & 15)])
}

pub(super) fn position_bytes(position: Position) -> Vec<u8> {
    let Position { time, source, partition, offset, .. } = position;
    [&sortable(time)[..], &[source], &partition.to_be_bytes(), &offset.to_be_bytes()].concat()
}
