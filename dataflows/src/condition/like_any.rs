//! `LIKE @list`: whether text fits any of many patterns.
//!
//! One pass over the text finds the patterns whose longest literal part it holds, and only those are tried.

use std::collections::BTreeMap;

use aho_corasick::AhoCorasick;

use super::ConditionError;
use super::like::{Case, Pattern, folded};

#[derive(Debug)]
pub(super) struct PatternSet {
    case: Case,
    literals: AhoCorasick,
    /// The patterns that need each of those literals.
    by_literal: Vec<Vec<Pattern>>,
    /// Those that are nothing but wildcards.
    others: Vec<Pattern>,
}

impl PatternSet {
    pub fn new(patterns: &[Box<str>], escape: Option<char>, case: Case) -> Result<Self, ConditionError> {
        let mut by_literal = BTreeMap::<String, Vec<_>>::new();
        for text in patterns {
            let pattern = Pattern::new(text, escape, case)?;
            by_literal
                .entry(pattern.longest_literal().map(|(_, text, _)| text).unwrap_or_default())
                .or_default()
                .push(pattern);
        }
        let others = by_literal.remove("").unwrap_or_default();
        let literals = AhoCorasick::new(by_literal.keys())
            .map_err(|error| ConditionError::new(format!("there are too many patterns: {error}"), "split the list"))?;
        Ok(Self { case, literals, by_literal: by_literal.into_values().collect(), others })
    }

    pub fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.by_literal.iter().flatten().chain(&self.others)
    }

    pub fn matches(&self, text: &str) -> bool {
        let text = if self.case == Case::Sensitive { text.into() } else { folded(text) };
        let any_fits = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches_in_case(&text));
        // A literal can occur many times, and its patterns are tried only once.
        let mut tried = foldhash::HashSet::default();
        let mut found = self.literals.find_overlapping_iter(&*text).map(|found| found.pattern().as_usize());
        any_fits(&self.others) || found.any(|literal| tried.insert(literal) && any_fits(&self.by_literal[literal]))
    }
}

#[cfg(test)]
mod tests {
    use super::{Case, Pattern, PatternSet};

    #[test]
    fn agrees_with_trying_each_pattern() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..2000 {
            let mut pick = |from: &[&str]| -> Box<str> {
                (0..random.usize(1..6)).map(|_| *random.choice(from).unwrap()).collect::<String>().into()
            };
            let patterns: Vec<_> = (0..round % 5).map(|_| pick(&["a", "b", "É", "%", "%", "_", "!%"])).collect();
            let case = [Case::Sensitive, Case::Insensitive][round % 2];
            let set = PatternSet::new(&patterns, Some('!'), case).unwrap();
            for _ in 0..10 {
                let text = pick(&["a", "A", "b", "é", "É", "%"]);
                let expected = patterns.iter().any(|it| Pattern::new(it, Some('!'), case).unwrap().matches(&text));
                assert_eq!(set.matches(&text), expected, "{patterns:?} on {text:?}, {case:?}");
            }
        }
    }
}
