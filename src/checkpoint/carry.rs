//! Matches a checkpoint with a pipeline that may have changed since.
//!
//! A scope keeps its state if its table, and all that makes events of its sources' records, are the same. No scope's
//! state is dropped unless the user names it.

use super::header::Header;
use crate::engine::Standing;
use crate::error::{Error, Result};
use crate::output::Counts;
use crate::plan::Plan;

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Kept,
    New,
    Changed,
    Removed,
}

/// What a run starts from.
pub(crate) struct Carried {
    pub standing: Standing,
    pub counts: Counts,
    /// Whether the pipeline is not the one that wrote the checkpoint.
    pub is_changed: bool,
    /// The scopes, and the sources' ids, whose stored state is of no more use.
    pub dropped_scopes: Vec<String>,
    pub dropped_ids: Vec<String>,
}

impl Carried {
    pub fn nothing(plan: &Plan, standing: Standing) -> Self {
        let (dropped_scopes, dropped_ids) = Default::default();
        Self { standing, counts: Counts::new(plan), is_changed: false, dropped_scopes, dropped_ids }
    }

    /// A reset applies only to a scope that has changed, so the same command can be used for every restart.
    pub fn over(header: &Header, plan: &Plan, resets: &[String]) -> Result<Self> {
        let fates = scope_fates(header, plan);
        let dropped = fates.iter().filter(|(_, fate)| matches!(fate, Fate::Changed | Fate::Removed));
        let unasked: Vec<_> = dropped.clone().filter(|(name, _)| !resets.iter().any(|reset| reset == name)).collect();
        if !unasked.is_empty() {
            let what = |(name, fate): &&(&str, Fate)| {
                format!("scope `{name}` has {}", if *fate == Fate::Changed { "changed" } else { "been removed" })
            };
            let flags: Vec<_> = unasked.iter().map(|(name, _)| format!("--reset-scope {name}")).collect();
            return Err(Error::Usage(format!(
                "{} since the state was written; undo that, or add {} to drop the open windows",
                unasked.iter().map(what).collect::<Vec<_>>().join(", "),
                flags.join(" ")
            )));
        }
        let mut carried = Self::nothing(plan, Standing { begun: header.begun, ..Standing::new(plan, header.next) });
        carried.is_changed = header.fingerprint != plan.fingerprint;
        carried.dropped_scopes = dropped.map(|(name, _)| (*name).to_owned()).collect();
        for saved in &header.scopes {
            // A scope that starts afresh keeps its watermark, so that it does not emit again what it had made final.
            if let Some(index) = plan.scopes.iter().position(|scope| scope.name == saved.name) {
                (carried.standing.watermarks[index], carried.counts.scopes[index]) =
                    (saved.watermark, saved.counts.clone());
            }
        }
        for saved in &header.sources {
            let now = plan.sources.iter().enumerate().find(|(_, source)| source.name == saved.name);
            if now.is_none_or(|(_, source)| source.fingerprints != saved.fingerprints || !source.deduplicates()) {
                carried.dropped_ids.push(saved.name.clone());
            }
            if let Some((index, _)) = now.filter(|(_, source)| source.fingerprints.log == saved.fingerprints.log) {
                (carried.standing.sources[index], carried.counts.sources[index]) =
                    (saved.standing.clone(), saved.counts.clone());
                carried.counts.sources[index].unseen.take_if(|_| carried.is_changed);
            }
        }
        Ok(carried)
    }
}

fn scope_fates<'a>(header: &'a Header, plan: &'a Plan) -> Vec<(&'a str, Fate)> {
    let present = plan.scopes.iter().map(|scope| {
        let saved = header.scopes.iter().find(|saved| saved.name == scope.name);
        let same = saved.map(|saved| saved.fingerprint == scope.fingerprint);
        (scope.name.as_str(), same.map_or(Fate::New, |same| if same { Fate::Kept } else { Fate::Changed }))
    });
    let removed = header.scopes.iter().filter(|saved| plan.scopes.iter().all(|scope| scope.name != saved.name));
    present.chain(removed.map(|saved| (saved.name.as_str(), Fate::Removed))).collect()
}

/// A line for each scope and source, on what a run of `plan` would keep.
pub(super) fn describe(header: &Header, plan: &Plan) -> Vec<String> {
    let scopes = scope_fates(header, plan).into_iter().map(|(name, fate)| match fate {
        Fate::Kept => format!("scope {name}: unchanged, its state is kept"),
        Fate::New => format!("scope {name}: new, it starts where its sources stand"),
        Fate::Changed => format!("scope {name}: changed, it needs --reset-scope {name}"),
        Fate::Removed => format!("scope {name}: removed, it needs --reset-scope {name}"),
    });
    let sources = plan.sources.iter().map(|source| {
        let fate = match header.sources.iter().find(|saved| saved.name == source.name).map(|saved| &saved.fingerprints)
        {
            Some(saved) if *saved == source.fingerprints => "it goes on where it stood",
            Some(saved) if saved.log == source.fingerprints.log => {
                "it goes on where it stood, and forgets its event ids"
            }
            _ => "new, it is read from its start",
        };
        format!("source {}: {fate}", source.name)
    });
    scopes.chain(sources).collect()
}
