//! Chooses scopes by what they say about themselves. Case never matters.

use super::parameters::{Parameters, refusal};
use crate::base::error::Result;
use crate::plan::{Rule, Severity};
use crate::run::health::ScopeReport;

pub(super) struct RuleFilter {
    severities: Option<Vec<Severity>>,
    /// It also stands for the tags below it, as `attack.t1059` does for `attack.t1059.001`.
    tag: Option<String>,
    /// A part of the `author`, which may name several people.
    author: Option<String>,
    /// Each must be somewhere in the scope's name, id, title, description, tags or author.
    words: Vec<String>,
}

impl RuleFilter {
    pub fn new(given: &Parameters<'_>) -> Result<Self> {
        let get = |name| given.get(name).map(|text| text.trim().to_lowercase());
        let severity = |name: &str| serde_json::from_value(name.trim().into()).ok();
        let severities = get("severity").map(|list| {
            let known: Option<Vec<_>> = list.split(',').map(severity).collect();
            known.ok_or_else(|| refusal("severity", "some of info,low,medium,high,critical"))
        });
        Ok(Self {
            severities: severities.transpose()?,
            tag: get("tag"),
            author: get("author"),
            words: get("text").unwrap_or_default().split_whitespace().map(str::to_owned).collect(),
        })
    }

    pub fn fits(&self, scope: &ScopeReport) -> bool {
        let none = Rule::default();
        let Rule { id, title, severity, tags, author, description, .. } = scope.rule.as_deref().unwrap_or(&none);
        let is_below = |wanted: &str, tag: &str| {
            tag.to_lowercase().strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let has_words = || {
            let texts = [id, title, description, author].into_iter().flatten().chain(tags).chain([&scope.name]);
            let texts: Vec<_> = texts.map(|text| text.to_lowercase()).collect();
            self.words.iter().all(|word| texts.iter().any(|text| text.contains(word)))
        };
        self.severities.as_ref().is_none_or(|wanted| severity.is_some_and(|it| wanted.contains(&it)))
            && self.tag.as_ref().is_none_or(|wanted| tags.iter().any(|tag| is_below(wanted, tag)))
            && self.author.as_ref().is_none_or(|wanted| author.iter().any(|it| it.to_lowercase().contains(wanted)))
            && (self.words.is_empty() || has_words())
    }
}
