//! One insight: a burst of correlations about one entity, and what is said of it.

use std::collections::{BTreeMap, BTreeSet};

use corrflow_dataflows::runtime::Status;
use corrflow_dataflows::{Confidence, INFINITY, Tick, Time};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::template::Facts;
use super::{Insight, instant};
use crate::plan::Plan;

/// How many correlations an insight lists.
const LISTED: usize = 20;

/// A correlation that stands. It is stored in checkpoints.
#[derive(Serialize, Deserialize)]
pub(super) struct Member {
    /// A position among the insight's scopes.
    pub scope: usize,
    pub time: Time,
    pub status: Status,
    pub record: Value,
}

impl Member {
    fn confidence(&self) -> f64 {
        self.record["confidence"].as_f64().unwrap_or_default()
    }
}

/// It is stored in checkpoints.
#[derive(Serialize, Deserialize)]
pub(super) struct Burst {
    pub entity: String,
    /// The time of the correlation that opened it, and the least and greatest of all that have been in it.
    pub opened: Time,
    pub first: Time,
    pub last: Time,
    /// By their ids.
    pub members: BTreeMap<String, Member>,
    /// Final correlations that are only counted, and the scopes that have any final one.
    folded: u64,
    finals: BTreeSet<usize>,
    version: u64,
    /// The status and content of the last version, while that stands.
    shown: Option<(Status, Value)>,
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
        let (members, finals) = Default::default();
        Self { entity, opened: time, first: time, last: time, members, folded: 0, finals, version: 0, shown: None }
    }

    /// Adds a correlation, or a later version of one.
    pub fn set(&mut self, id: String, member: Member) {
        (self.first, self.last) = (self.first.min(member.time), self.last.max(member.time));
        self.finals.extend((member.status == Status::Final).then_some(member.scope));
        self.members.insert(id, member);
    }

    pub fn is_all_final(&self) -> bool {
        self.members.values().all(|member| member.status == Status::Final)
    }

    fn in_order(&self) -> Vec<(&String, &Member)> {
        let mut members: Vec<_> = self.members.iter().collect();
        members.sort_by_key(|(_, member)| member.time);
        members
    }

    /// Keeps an endless burst small: of its final correlations, the first few and each scope's strongest stay.
    /// Gives the ids of those that went.
    pub fn fold(&mut self) -> Vec<String> {
        let finals: Vec<_> = self.in_order().into_iter().filter(|(_, it)| it.status == Status::Final).collect();
        let strongest: Vec<_> = self.finals.iter().filter_map(|scope| strongest(&finals, *scope)).collect();
        let spare =
            finals.iter().skip(LISTED).filter(|(_, member)| !strongest.iter().any(|it| std::ptr::eq(*it, *member)));
        let spare: Vec<_> = spare.map(|(id, _)| (*id).clone()).collect();
        spare.iter().for_each(|id| _ = self.members.remove(id));
        self.folded += spare.len() as u64;
        spare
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
        let members = self.in_order();
        let strongest: Vec<_> = (0..rule.scopes.len()).map(|scope| strongest(&members, scope)).collect();
        let is_firm =
            |scope: &usize| members.iter().any(|(_, it)| it.scope == *scope && it.status != Status::Provisional);
        let status = match () {
            () if strongest.iter().flatten().count() < rule.min_scopes => Status::Retracted,
            () if is_closed => Status::Final,
            () if (0..rule.scopes.len()).filter(is_firm).count() < rule.min_scopes => Status::Provisional,
            () => Status::Confirmed,
        };
        let basis = rule.scopes.iter().zip(&strongest);
        let basis =
            basis.filter_map(|(scope, it)| Some((plan.scopes[*scope].name.clone(), (*it)?.confidence()))).collect();
        let content = match status {
            Status::Retracted => {
                let (_, mut content) = self.shown.take()?;
                content["action"]["recommended"] = Value::Null;
                content
            }
            _ => {
                let shown = Some((status, self.content(plan, rule, &members, &strongest)))
                    .filter(|it| Some(it) != self.shown.as_ref())?;
                self.shown.insert(shown).1.clone()
            }
        };
        self.version += 1;
        let (version, substance) = (self.version, substance(&content));
        let mut record = json!({
            "id": id,
            "version": version,
            "supersedes": (version > 1).then(|| format!("{id}@{}", version - 1)),
            "status": crate::output::status_name(status),
            "insight": rule.name,
            "emitted_at": instant(clock),
        });
        if let (Some(record), Value::Object(content)) = (record.as_object_mut(), content) {
            record.extend(content);
        }
        let (id, entity, text) = (id.to_owned(), self.entity.clone(), record.to_string());
        Some(Issued { tick, insight, id, entity, opened: self.opened, version, status, text, substance, basis })
    }

    fn content(
        &self,
        plan: &Plan,
        rule: &Insight,
        members: &[(&String, &Member)],
        strongest: &[Option<&Member>],
    ) -> Value {
        let doubt: f64 = strongest.iter().flatten().map(|member| 1.0 - member.confidence()).product();
        let facts = Facts {
            subject: &self.entity,
            count: self.folded + members.len() as u64,
            confidence: Confidence::new(1.0 - doubt).get(),
            strongest: strongest.iter().map(|member| member.map(|member| &member.record)).collect(),
        };
        // What cannot be undone is advised on the word of final correlations alone.
        let finals: Vec<_> = members.iter().copied().filter(|(_, member)| member.status == Status::Final).collect();
        let action = match rule.irreversible {
            true if self.finals.len() < rule.min_scopes => None,
            true => {
                let strongest =
                    (0..rule.scopes.len()).map(|scope| self::strongest(&finals, scope).map(|it| &it.record));
                let facts = Facts { strongest: strongest.collect(), ..facts };
                rule.action.as_ref().map(|action| action.fill(&facts))
            }
            false => rule.action.as_ref().map(|action| action.fill(&facts)),
        };
        let cite = |(_, Member { record, .. }): &(&String, &Member)| {
            let fields = ["scope", "id", "version", "status", "confidence", "window", "counts", "values", "evidence"];
            Value::Object(fields.into_iter().map(|name| (name.to_owned(), record[name].clone())).collect())
        };
        let is_listed = |(index, (_, member)): &(usize, &(&String, &Member))| {
            *index < LISTED || strongest.iter().flatten().any(|it| std::ptr::eq(*it, *member))
        };
        json!({
            "subject": { "class": plan.scopes[rule.scopes[0]].class, "entity": self.entity },
            "statement": rule.statement.fill(&facts),
            "severity": rule.severity,
            "confidence": facts.confidence,
            "action": { "recommended": action, "irreversible": rule.irreversible },
            "expires_at": instant(self.last.checked_add(rule.expires.micros()).unwrap_or(INFINITY)),
            "correlations": facts.count,
            "evidence": members.iter().enumerate().filter(is_listed).map(|(_, it)| cite(it)).collect::<Vec<_>>(),
        })
    }
}

/// The most confident of a scope's members; of equals, the first.
fn strongest<'a>(members: &[(&String, &'a Member)], scope: usize) -> Option<&'a Member> {
    let own = members.iter().rev().map(|(_, member)| *member).filter(|member| member.scope == scope);
    own.max_by(|a, b| a.confidence().total_cmp(&b.confidence()))
}

fn substance(content: &Value) -> String {
    let claims = content["evidence"].as_array().into_iter().flatten();
    let claims = claims.flat_map(|it| ["id", "window", "counts", "values", "evidence"].map(|name| &it[name]));
    let claims: Vec<_> = ["statement", "severity", "confidence", "correlations"]
        .map(|it| &content[it])
        .into_iter()
        .chain(claims)
        .collect();
    blake3::hash(json!(claims).to_string().as_bytes()).to_hex()[..16].to_owned()
}
