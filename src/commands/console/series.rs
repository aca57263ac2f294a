//! Decides which scopes have metrics of their own, so that the number of series is bounded.
//!
//! The other scopes are added up by severity. Which scopes a sum covers follows from the pipeline alone, and is part of
//! its labels. So no counter falls or jumps when rules are added, removed or changed: a new series begins.

use std::collections::BTreeMap;

use glob::Pattern;

use super::parameters::{Parameters, refusal};
use crate::base::error::Result;
use crate::plan::MANY_SCOPES;
use crate::record::name_of;
use crate::run::health::ScopeReport;

/// One scope, or the sum of several.
pub(super) struct Series<'a> {
    labels: Vec<(&'static str, String)>,
    pub scopes: Vec<&'a ScopeReport>,
}

impl<'a> Series<'a> {
    /// The parameter `scope` has globs for further scopes that are to have their own.
    pub fn all(scopes: &'a [ScopeReport], given: &Parameters<'_>) -> Result<Vec<Self>> {
        let globs = given.get("scope").into_iter().flat_map(|globs| globs.split(',')).map(Pattern::new);
        let globs = globs.collect::<Result<Vec<_>, _>>().map_err(|_| refusal("scope", "globs, such as login_*,vpn"))?;
        let (mut all, mut others, mut room) = (Vec::new(), BTreeMap::<_, Vec<_>>::new(), MANY_SCOPES);
        for scope in scopes {
            let is_usual = room > 0 && (scopes.len() <= MANY_SCOPES || !scope.included);
            room -= usize::from(is_usual);
            if is_usual || globs.iter().any(|glob| glob.matches(&scope.name)) {
                all.push(Self { labels: vec![("scope", scope.name.clone())], scopes: vec![scope] });
            } else {
                others.entry(scope.rule.as_ref().and_then(|rule| rule.severity)).or_default().push(scope);
            }
        }
        // No scope's name has a colon.
        all.extend(others.into_iter().map(|(severity, scopes)| {
            let name = format!("others:{}", severity.map_or("none".to_owned(), name_of));
            Self { labels: vec![("scope", name), ("members", digest(&scopes))], scopes }
        }));
        Ok(all)
    }

    /// `None` for a sum.
    pub fn single(&self) -> Option<&'a ScopeReport> {
        self.scopes.first().copied().filter(|_| self.labels.len() == 1)
    }

    pub fn labels_with<'b>(&'b self, more: &[(&'b str, &'b str)]) -> Vec<(&'b str, &'b str)> {
        self.labels.iter().map(|(name, value)| (*name, value.as_str())).chain(more.iter().copied()).collect()
    }

    /// Adds up the figures that have the same name.
    pub fn sums<I: IntoIterator<Item = (&'a str, u64)>>(
        &self,
        figures: impl Fn(&'a ScopeReport) -> I,
    ) -> BTreeMap<&'a str, u64> {
        let mut sums = BTreeMap::<_, u64>::new();
        for (name, figure) in self.scopes.iter().flat_map(|scope| figures(scope)) {
            let sum = sums.entry(name).or_default();
            *sum = sum.saturating_add(figure);
        }
        sums
    }
}

fn digest(scopes: &[&ScopeReport]) -> String {
    let mut names: Vec<_> = scopes.iter().map(|scope| scope.name.as_str()).collect();
    names.sort_unstable();
    blake3::hash(names.join(" ").as_bytes()).to_hex()[..8].to_owned()
}
