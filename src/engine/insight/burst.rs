//! One insight: a burst of correlations about one entity, and what is said of it.

use corrflow_dataflows::runtime::Status;
use corrflow_dataflows::{Confidence, Tick, Time};
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::instant;
use super::members::{FINAL, FIRM, Member, Members, STANDING};
use crate::plan::{Insight, Plan, Severity, TemplateValues};

/// The correlations that make one insight. It is stored in checkpoints.
#[derive(Serialize, Deserialize)]
pub(super) struct Burst {
    pub entity: String,
    /// The time of the correlation that opened it, and the least and greatest of all that have been in it.
    pub opened: Time,
    pub first: Time,
    pub last: Time,
    pub members: Members,
    /// Final correlations that are only counted.
    folded: u64,
    version: u64,
    /// The last version, while that stands.
    shown: Option<Content>,
}

/// What a version says. It is stored in checkpoints.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Content {
    status: Status,
    statement: String,
    severity: Severity,
    confidence: f64,
    action: Option<String>,
    expires_at: Time,
    correlations: u64,
    /// A JSON array.
    evidence: String,
    substance: String,
}

/// What an insight shows of a correlation, each field as it was written.
#[derive(Serialize, Deserialize)]
struct Citation<'a> {
    #[serde(borrow)]
    scope: Option<&'a RawValue>,
    id: Option<&'a RawValue>,
    version: Option<&'a RawValue>,
    status: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gaps: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    idle: Option<&'a RawValue>,
    confidence: Option<&'a RawValue>,
    window: Option<&'a RawValue>,
    counts: Option<&'a RawValue>,
    values: Option<&'a RawValue>,
    evidence: Option<&'a RawValue>,
}

/// A version of an insight.
pub(super) struct Issued {
    pub tick: Tick,
    /// A position in the plan.
    pub insight: usize,
    pub id: String,
    pub entity: String,
    pub opened: Time,
    pub version: u64,
    pub status: Status,
    pub text: String,
    /// A hash of what it claims, whatever the statuses and version numbers.
    pub substance: String,
    /// The name of each scope that it rests on, with that scope's highest confidence.
    pub basis: Vec<(String, f64)>,
}

impl Burst {
    pub fn new(entity: String, time: Time) -> Self {
        let members = Members::default();
        Self { entity, opened: time, first: time, last: time, members, folded: 0, version: 0, shown: None }
    }

    /// Adds a correlation, or a later version of one.
    pub fn set(&mut self, member: Member) {
        (self.first, self.last) = (self.first.min(member.time), self.last.max(member.time));
        self.members.set(member);
    }

    /// Gives the ids of the correlations that are only counted from now on.
    pub fn fold(&mut self) -> Vec<String> {
        let spare = self.members.fold();
        self.folded += spare.len() as u64;
        spare
    }

    /// For each scope of the rule.
    fn strongest(&self, rule: &Insight, statuses: &[Status]) -> Vec<Option<&Member>> {
        (0..rule.scopes.len()).map(|scope| self.members.strongest(scope, statuses)).collect()
    }

    fn suffice(&self, rule: &Insight, statuses: &[Status]) -> bool {
        self.strongest(rule, statuses).iter().flatten().count() >= rule.min_scopes
    }

    /// The next version, if anything has changed. `is_closed` says that nothing can change or join it any more.
    pub fn revise(
        &mut self,
        plan: &Plan,
        insight: usize,
        id: &str,
        is_closed: bool,
        (tick, clock): (Tick, Time),
    ) -> Option<Issued> {
        let rule = &plan.insights[insight];
        let content = if self.suffice(rule, STANDING) {
            let changed = Some(self.content(rule, is_closed)).filter(|it| Some(it) != self.shown.as_ref())?;
            self.shown.insert(changed).clone()
        } else {
            Content { status: Status::Retracted, action: None, ..self.shown.take()? }
        };
        self.version += 1;
        let (version, Content { status, substance, evidence, .. }) = (self.version, &content);
        let head = json!({
            "id": id,
            "version": version,
            "supersedes": (version > 1).then(|| format!("{id}@{}", version - 1)),
            "status": crate::record::status_name(*status),
            "pipeline": plan.name,
            "insight": rule.name,
            "emitted_at": instant(clock),
            "subject": { "class": plan.scopes[rule.scopes[0]].class, "entity": self.entity },
            "statement": content.statement,
            "severity": content.severity,
            "confidence": content.confidence,
            "action": { "recommended": content.action, "irreversible": rule.irreversible },
            "expires_at": instant(content.expires_at),
            "correlations": content.correlations,
        });
        let text = format!("{},\"evidence\":{evidence}}}", head.to_string().strip_suffix('}').unwrap_or_default());
        let basis = rule.scopes.iter().zip(self.strongest(rule, STANDING));
        let basis = basis.filter_map(|(scope, it)| Some((plan.scopes[*scope].name.clone(), it?.confidence))).collect();
        let (id, entity, status, substance) = (id.to_owned(), self.entity.clone(), *status, substance.clone());
        Some(Issued { tick, insight, id, entity, opened: self.opened, version, status, text, substance, basis })
    }

    fn facts(&self, rule: &Insight, statuses: &[Status]) -> TemplateValues<'_> {
        let doubt: f64 = self.strongest(rule, STANDING).iter().flatten().map(|it| 1.0 - it.confidence).product();
        TemplateValues {
            subject: &self.entity,
            count: self.folded + self.members.ids().len() as u64,
            confidence: Confidence::new(1.0 - doubt).get(),
            strongest: self.strongest(rule, statuses).into_iter().map(|it| Some(it?.record.as_str())).collect(),
        }
    }

    fn content(&self, rule: &Insight, is_closed: bool) -> Content {
        let status = match () {
            () if is_closed => Status::Final,
            () if self.suffice(rule, FIRM) => Status::Confirmed,
            () => Status::Provisional,
        };
        // What cannot be undone is advised on the word of final correlations alone.
        let trusted = if rule.irreversible { FINAL } else { STANDING };
        let action = rule.action.as_ref().filter(|_| self.suffice(rule, trusted));
        let facts = self.facts(rule, STANDING);
        let (statement, TemplateValues { confidence, count, .. }) = (rule.statement.fill(&facts), facts);
        let listed = self.members.listed(&self.strongest(rule, STANDING));
        let cited: Vec<Citation<'_>> = listed.iter().filter_map(|it| serde_json::from_str(&it.record).ok()).collect();
        let claims: Vec<_> = cited.iter().map(|it| [it.id, it.window, it.counts, it.values, it.evidence]).collect();
        let claims = serde_json::to_vec(&(&statement, rule.severity, confidence, count, claims)).unwrap_or_default();
        Content {
            status,
            statement,
            severity: rule.severity,
            confidence,
            action: action.map(|action| action.fill(&self.facts(rule, trusted))),
            expires_at: self.last.saturating_add(rule.expires.micros()),
            correlations: count,
            evidence: serde_json::to_string(&cited).unwrap_or_default(),
            substance: blake3::hash(&claims).to_hex()[..16].to_owned(),
        }
    }
}
