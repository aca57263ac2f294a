//! Matches a checkpoint with a pipeline that may have changed since it was written.
//!
//! A scope keeps its state if its fingerprint is the same: that covers its own settings and those that turn its
//! sources' records into events. The state of a scope or an insight is dropped only if the user names it.

use std::collections::{HashMap, HashSet};

use corrflow_dataflows::runtime::PoolMember;

use super::header::{Header, SavedLayout};
use super::keys::{self, prefix_of};
use super::tables;
use crate::base::error::{Error, Result};
use crate::base::text::{abridged, counted};
use crate::engine::{RunState, StoredLayout};
use crate::plan::{FEW_SCOPES, Plan};
use crate::record::{Counts, RoleCounts};

#[derive(Clone, Copy, PartialEq)]
enum Difference {
    Kept,
    New,
    Changed,
    Removed,
}

/// What a run starts from.
pub(crate) struct Restored {
    pub run_state: RunState,
    pub counts: Counts,
    /// Whether the pipeline is not the one that wrote the checkpoint.
    pub is_changed: bool,
    /// The prefixes of the keys whose stored state is of no more use.
    pub dropped: Vec<Vec<u8>>,
}

impl Restored {
    pub fn fresh(plan: &Plan, run_state: RunState) -> Self {
        Self { run_state, counts: Counts::new(plan), is_changed: false, dropped: Vec::new() }
    }

    /// A reset applies only to a scope that has changed, so the same command can be used for every restart.
    pub fn from_header(header: &Header, plan: &Plan, resets: &[String]) -> Result<Self> {
        let mut dropped = differences(header, plan);
        dropped.retain(|(.., difference)| matches!(difference, Difference::Changed | Difference::Removed));
        require_resets(&dropped, resets)?;
        let mut restored = Self::fresh(plan, RunState { begun: header.begun, ..RunState::new(plan, header.next) });
        restored.run_state.follows_format_1 = header.follows_format_1();
        restored.run_state.rules_read.clone_from(&header.rules_read);
        restored.is_changed = header.fingerprint != plan.fingerprint;
        for (kind, name, _) in dropped {
            let kinds = if kind == "scope" { &[keys::SCOPE, keys::AMENDS][..] } else { &[keys::INSIGHT] };
            restored.dropped.extend(kinds.iter().map(|kind| prefix_of(*kind, name)));
        }
        // If a class has changed, its alias sources count as new and are read again.
        for (name, fingerprint) in &header.classes {
            if !plan.classes.iter().any(|class| class.name == *name && class.fingerprint == *fingerprint) {
                restored.dropped.push(prefix_of(keys::CLASS, name));
            }
        }
        restored.dropped.extend(plan.feedback().is_none().then(|| prefix_of(keys::FEEDBACK, "")));
        for (insight, versions) in plan.insights.iter().zip(&mut restored.counts.insights) {
            *versions =
                header.insights.iter().find(|saved| saved.name == insight.name).map_or([0; 4], |it| it.versions);
        }
        let governor = &mut restored.run_state.governor;
        (governor.step, governor.last_tick) = (header.step, header.last_tick.unwrap_or(governor.last_tick));
        let places: HashMap<_, usize> = plan.scopes.iter().map(|scope| scope.name.as_str()).zip(0..).collect();
        for saved in &header.scopes {
            // A scope that starts afresh keeps its watermark, so that it does not emit again what it had made final.
            if let Some(&index) = places.get(saved.id.name()) {
                (restored.run_state.watermarks[index], restored.counts.scopes[index]) =
                    (saved.reached(), saved.counts.clone());
                let roles = &mut restored.counts.scopes[index].roles;
                if plan.scopes[index].fingerprint != saved.fingerprint {
                    *roles = RoleCounts::default();
                } else {
                    roles.is_partial |= !header.counts_roles && saved.counts.matched() > 0;
                    let governed = &mut restored.run_state.governor.scopes[index];
                    *governed = saved.governed.clone();
                    restored.is_changed.then(|| governed.settle_losses());
                }
            }
        }
        let sources: HashMap<_, _> = plan.sources.iter().enumerate().map(|it| (&it.1.name, it)).collect();
        for saved in &header.sources {
            let now = sources.get(&saved.name).copied();
            if now.is_none_or(|(_, source)| source.fingerprints != saved.fingerprints || !source.deduplicates()) {
                restored.dropped.push(prefix_of(keys::IDS, &saved.name));
            } else if let Some((index, _)) = now {
                restored.run_state.governor.ids[index] = saved.ids.clone();
            }
            if let Some((index, _)) = now.filter(|(_, source)| source.fingerprints.log == saved.fingerprints.log) {
                (restored.run_state.sources[index], restored.counts.sources[index]) =
                    (saved.state.clone(), saved.counts.clone());
                restored.counts.sources[index].unseen.take_if(|_| restored.is_changed);
            }
        }
        restored.keep_layouts(header, plan);
        let unused = tables::restore(header, plan, &mut restored.run_state);
        restored.dropped.extend(unused.iter().map(|store| prefix_of(keys::TABLE, store)));
        Ok(restored)
    }

    /// A scope that has changed or gone leaves the layouts of pools for good, and a layout goes with its last scope.
    fn keep_layouts(&mut self, header: &Header, plan: &Plan) {
        let before: HashMap<_, _> = header.scopes.iter().map(|it| (it.id.name(), &it.fingerprint)).collect();
        let scopes = plan.scopes.iter().enumerate().filter(|(_, it)| before.get(&*it.name) == Some(&&it.fingerprint));
        let kept: HashMap<_, _> = scopes.map(|(index, scope)| (scope.name.as_str(), index)).collect();
        for SavedLayout { number, scopes } in &header.layouts {
            let members = scopes
                .iter()
                .filter_map(|(id, view)| Some(PoolMember { scope: *kept.get(id.name())?, view: view.clone() }));
            let mut members: Vec<_> = members.collect();
            members.sort_by_key(|member| member.scope);
            match members.is_empty() {
                true => self.dropped.push(prefix_of(keys::LAYOUT, &number.to_string())),
                false => self.run_state.layouts.push(StoredLayout { number: *number, members }),
            }
        }
    }
}

/// Refuses to drop state that the user has not named in `resets`.
fn require_resets(dropped: &[(&str, &str, Difference)], resets: &[String]) -> Result<()> {
    let (mut changes, mut flags) = (Vec::new(), Vec::new());
    for (kind, name, difference) in dropped.iter().filter(|(_, name, _)| !resets.iter().any(|reset| reset == name)) {
        let what = if *difference == Difference::Changed { "changed" } else { "been removed" };
        changes.push(format!("{kind} `{name}` has {what}"));
        flags.push(format!("--reset-scope {name}"));
    }
    if flags.is_empty() {
        return Ok(());
    }
    let advice = format!("undo that, or add {} to drop the open windows", flags.join(" "));
    Err(Error::Usage(format!("{} since the state was written; {advice}", abridged(changes, FEW_SCOPES))))
}

/// For each scope and insight: which of the two it is, its name, and how it differs from the checkpoint's.
fn differences<'a>(header: &'a Header, plan: &'a Plan) -> Vec<(&'static str, &'a str, Difference)> {
    let scopes = header.scopes.iter().map(|it| ("scope", it.id.name(), &it.fingerprint));
    let saved: Vec<_> =
        scopes.chain(header.insights.iter().map(|it| ("insight", it.name.as_str(), &it.fingerprint))).collect();
    let scopes = plan.scopes.iter().map(|it| ("scope", it.name.as_str(), &it.fingerprint));
    let now: Vec<_> =
        scopes.chain(plan.insights.iter().map(|it| ("insight", it.name.as_str(), &it.fingerprint))).collect();
    let before: HashMap<_, _> = saved.iter().map(|&(kind, name, fingerprint)| ((kind, name), fingerprint)).collect();
    let remaining: HashSet<_> = now.iter().map(|&(kind, name, _)| (kind, name)).collect();
    let present = now.iter().map(|&(kind, name, fingerprint)| {
        let same = before.get(&(kind, name)).map(|before| *before == fingerprint);
        (kind, name, same.map_or(Difference::New, |same| if same { Difference::Kept } else { Difference::Changed }))
    });
    let removed = saved.iter().filter(|old| !remaining.contains(&(old.0, old.1)));
    present.chain(removed.map(|&(kind, name, _)| (kind, name, Difference::Removed))).collect()
}

/// A line for each scope and source, on what a run of `plan` would keep. Many unchanged scopes share one line.
pub(super) fn describe(header: &Header, plan: &Plan) -> Vec<String> {
    let mut differences = differences(header, plan);
    let is_summed_up = |it: &mut (&str, &str, Difference)| {
        plan.scopes.len() > FEW_SCOPES && it.0 == "scope" && it.2 == Difference::Kept
    };
    let unchanged = Some(differences.extract_if(.., is_summed_up).count() as u64).filter(|count| *count > 0);
    let unchanged = unchanged.map(|count| format!("{}: unchanged, the state is kept", counted(count, "scope")));
    let scopes = differences.into_iter().map(|(kind, name, difference)| match difference {
        Difference::Kept => format!("{kind} {name}: unchanged, its state is kept"),
        Difference::New => format!("{kind} {name}: new, it starts where its sources stand"),
        Difference::Changed => format!("{kind} {name}: changed, it needs --reset-scope {name}"),
        Difference::Removed => format!("{kind} {name}: removed, it needs --reset-scope {name}"),
    });
    let sources =
        plan.sources.iter().filter(|it| plan.scopes.len() <= FEW_SCOPES || !it.is_later_use()).map(|source| {
            let now = &source.fingerprints;
            let difference = match header.sources.iter().find(|saved| saved.name == source.name) {
                Some(saved) if saved.fingerprints == *now => "it goes on where it stood",
                Some(saved) if saved.fingerprints.log == now.log => {
                    "it goes on where it stood, and forgets its event ids"
                }
                _ if source.table_use.is_some() => "new, it gets the whole table",
                _ => "new, it is read from its start",
            };
            format!("source {}: {difference}", source.name)
        });
    unchanged.into_iter().chain(scopes).chain(sources).collect()
}
