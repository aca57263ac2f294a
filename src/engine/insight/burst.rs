//! One insight: a burst of correlations about one entity, and the versions that say what it comes to.

use std::sync::Arc;

use corrflow_dataflows::runtime::Status;
use corrflow_dataflows::{Confidence, Tick, Time};
use serde::{Deserialize, Serialize};

use super::members::{CONFIRMED_OR_FINAL, FINAL, Member, Members, NOT_RETRACTED};
use super::template::TemplateValues;
use crate::plan::{Insight, Plan, Severity};
use crate::record::{
    Action, CitedCorrelation, InsightVersion, Instant, Subject, Verbatim, json_in_string, plain_json, superseded,
};

/// The correlations that make one insight. It is stored in checkpoints.
#[derive(Serialize, Deserialize)]
pub(super) struct Burst {
    pub entity: String,
    /// The time of the correlation that opened it.
    pub opened: Time,
    /// The earliest time of any correlation that has been in it.
    pub first: Time,
    /// The latest such time.
    pub last: Time,
    pub members: Members,
    /// The number of final correlations that have been dropped from `members`.
    folded: u64,
    version: u64,
    /// What the last version said, unless that was a retraction.
    shown: Option<Content>,
}

/// The part of a version whose change makes a new one. It is stored in checkpoints.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Content {
    status: Status,
    statement: String,
    severity: Severity,
    confidence: f64,
    action: Option<String>,
    expires_at: Time,
    correlations: u64,
    #[serde(with = "json_in_string")]
    evidence: Vec<Arc<CitedCorrelation>>,
    substance: String,
}

/// A new version of an insight, with what is needed to order it and to follow its feedback.
pub(super) struct Revision {
    pub tick: Tick,
    /// The position in the plan of its `[insights.NAME]` table.
    pub insight: usize,
    pub opened: Time,
    pub record: InsightVersion,
    /// A hash of what it claims. Statuses and version numbers are no part of that.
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

    /// Drops the correlations that only need to be counted from now on, and returns their ids.
    pub fn fold(&mut self) -> Vec<String> {
        let spare = self.members.fold();
        self.folded += spare.len() as u64;
        spare
    }

    /// The next version, if anything has changed. `is_closed` says that nothing can change or join the burst any more.
    pub fn revise(
        &mut self,
        plan: &Plan,
        insight: usize,
        id: &str,
        is_closed: bool,
        (tick, clock): (Tick, Time),
    ) -> Option<Revision> {
        let rule = &plan.insights[insight];
        let content = if self.has_enough_scopes(rule, NOT_RETRACTED) {
            let changed = Some(self.content(rule, is_closed)).filter(|it| Some(it) != self.shown.as_ref())?;
            self.shown.insert(changed).clone()
        } else {
            Content { status: Status::Retracted, action: None, ..self.shown.take()? }
        };
        self.version += 1;
        let record = InsightVersion {
            id: id.to_owned(),
            version: self.version,
            supersedes: superseded(id, self.version),
            status: content.status,
            pipeline: plan.name.clone(),
            insight: rule.name.clone(),
            emitted_at: Instant(clock),
            subject: Subject { class: plan.scopes[rule.scopes[0]].class.clone(), entity: self.entity.clone() },
            statement: content.statement,
            severity: content.severity,
            confidence: content.confidence,
            action: Action { recommended: content.action, irreversible: rule.irreversible },
            expires_at: Instant::finite(content.expires_at),
            correlations: content.correlations,
            evidence: content.evidence,
            truncated: None,
        };
        let basis = self.strongest(rule, NOT_RETRACTED).into_iter().flatten();
        let basis = basis.map(|member| (member.record.scope.clone(), member.confidence)).collect();
        Some(Revision { tick, insight, opened: self.opened, record, substance: content.substance, basis })
    }

    /// The most confident member of each of the rule's scopes, among those that have one of the `statuses`.
    fn strongest(&self, rule: &Insight, statuses: &[Status]) -> Vec<Option<&Member>> {
        (0..rule.scopes.len()).map(|scope| self.members.strongest(scope, statuses)).collect()
    }

    fn has_enough_scopes(&self, rule: &Insight, statuses: &[Status]) -> bool {
        self.strongest(rule, statuses).iter().flatten().count() >= rule.min_scopes
    }

    fn template_values(&self, rule: &Insight, statuses: &[Status]) -> TemplateValues<'_> {
        let doubt: f64 = self.strongest(rule, NOT_RETRACTED).iter().flatten().map(|it| 1.0 - it.confidence).product();
        TemplateValues {
            subject: &self.entity,
            count: self.folded + self.members.ids().len() as u64,
            confidence: Confidence::new(1.0 - doubt).get(),
            strongest: self.strongest(rule, statuses).into_iter().map(|it| Some(&*it?.record)).collect(),
        }
    }

    fn content(&self, rule: &Insight, is_closed: bool) -> Content {
        let status = if is_closed {
            Status::Final
        } else if self.has_enough_scopes(rule, CONFIRMED_OR_FINAL) {
            Status::Confirmed
        } else {
            Status::Provisional
        };
        // An action that cannot be undone must not rest on a correlation that can still be retracted.
        let trusted = if rule.irreversible { FINAL } else { NOT_RETRACTED };
        let action = rule.action.as_ref().filter(|_| self.has_enough_scopes(rule, trusted));
        let values = self.template_values(rule, NOT_RETRACTED);
        let (statement, TemplateValues { confidence, count, .. }) = (values.fill(&rule.statement), values);
        let listed = self.members.listed(&self.strongest(rule, NOT_RETRACTED));
        let evidence: Vec<_> = listed.into_iter().map(|member| Arc::clone(&member.record)).collect();
        // Checkpoints hold this hash, so a change to its input would send notices about insights that have not changed.
        let cited: Vec<_> =
            evidence.iter().map(|it| (&it.id, it.window, &it.counts, &it.values, &it.evidence)).collect();
        let claim = (&statement, rule.severity, confidence, count, Verbatim(plain_json(&cited)));
        let substance = blake3::hash(&serde_json::to_vec(&claim).unwrap_or_default()).to_hex()[..16].to_owned();
        Content {
            status,
            statement,
            severity: rule.severity,
            confidence,
            action: action.map(|action| self.template_values(rule, trusted).fill(action)),
            expires_at: self.last.saturating_add(rule.expires.micros()),
            correlations: count,
            evidence,
            substance,
        }
    }
}
