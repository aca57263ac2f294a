//! The policy: what the state budgets and the current step of overload ask of each scope.

use serde::{Deserialize, Serialize};

use super::GovernorState;
use crate::base::dictionary;
use crate::plan::{Plan, Scope, ScopeIndex, Step};

/// How far a live run is behind its input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lag {
    /// For how long the oldest unread record has waited.
    pub micros: i64,
    /// Offsets of topics, and bytes of files.
    pub backlog: u64,
}

impl Lag {
    pub fn of_all(parts: impl Iterator<Item = Self>) -> Self {
        parts.fold(Self::default(), |all, it| Self {
            micros: all.micros.max(it.micros),
            backlog: all.backlog + it.backlog,
        })
    }
}

/// All that the governor goes by besides the input. It is stored in a manifest whenever it changes.
///
/// It can refer to scopes by position because a manifest is only ever run under the plan whose fingerprint it holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Policy {
    pub step: Step,
    pub lag: Lag,
    /// The policies that scopes have, and each scope's place among them. Without `codes`, there is one for each scope.
    scopes: Vec<ScopePolicy>,
    #[serde(default)]
    codes: Vec<u32>,
    /// The scopes that the user has asked to resume.
    pub resume: Vec<ScopeIndex>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ScopePolicy {
    /// 0 for none.
    pub budget: u64,
    pub suspend: bool,
    /// The scope has `enabled = false`.
    #[serde(default)]
    pub is_disabled: bool,
    /// In millionths.
    pub min_confidence: u32,
    /// The percentage of each new window that is left out.
    pub narrow_by: u8,
    /// The percentage of ticks whose events are turned away.
    pub shed: u8,
    /// Under stored format 1, ids counted against the budget, and a full scope was suspended for good without shedding.
    /// Recovery must decide as the original run did, so those rules hold until the next policy.
    #[serde(default = "stored_without_it")]
    pub is_of_format_1: bool,
}

fn stored_without_it() -> bool {
    true
}

impl Policy {
    pub fn new(plan: &Plan, step: Step, lag: Lag) -> Self {
        let raised = (plan.overload.min_confidence * 1e6).round() as u32;
        let can_skip: Vec<_> = (0..plan.sources.len()).map(|source| plan.can_skip(source)).collect();
        let policy = |scope: &Scope| {
            let takes = |other: Step| other <= step && plan.overload.touches(other, scope);
            // If all its input can be skipped unread, no events need to be turned away.
            let is_skipped = scope.inputs.iter().all(|input| input.usage.is_rows() || can_skip[input.source]);
            ScopePolicy {
                budget: scope.state_budget.unwrap_or(0),
                is_disabled: !scope.is_enabled,
                suspend: takes(Step::Suspend),
                min_confidence: if takes(Step::RaiseThreshold) { raised } else { 0 },
                narrow_by: if takes(Step::Narrow) { 100 - plan.overload.narrow_to } else { 0 },
                shed: if takes(Step::ShedInput) && !is_skipped { plan.overload.max_shed } else { 0 },
                is_of_format_1: false,
            }
        };
        let (scopes, codes) = dictionary::encode(plan.scopes.iter().map(policy));
        Self { step, lag, scopes, codes, resume: Vec::new() }
    }

    pub fn of(&self, scope: ScopeIndex) -> ScopePolicy {
        self.scopes[self.codes.get(scope).map_or(scope, |code| *code as usize)]
    }

    /// Whether the governor goes by this policy already.
    pub fn is_in_force(&self, governor: &GovernorState) -> bool {
        self.step == governor.step && governor.scopes.iter().enumerate().all(|(at, it)| it.policy == self.of(at))
    }
}
