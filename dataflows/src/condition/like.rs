//! `LIKE` patterns: `%` is any text and `_` is any one character. There is no escape character.

/// A pattern, split at each `%`. Matching takes at most the product of the two lengths.
#[derive(Clone, Debug)]
pub(super) struct Pattern {
    first: String,
    /// Empty if the pattern has no `%`.
    others: Vec<String>,
}

impl Pattern {
    pub(super) fn new(pattern: &str) -> Self {
        let mut pieces = pattern.split('%').map(str::to_owned);
        Self { first: pieces.next().unwrap_or_default(), others: pieces.collect() }
    }

    pub(super) fn matches(&self, text: &str) -> bool {
        let Some(rest) = strip_start(text, &self.first) else { return false };
        let Some((last, middle)) = self.others.split_last() else { return rest.is_empty() };
        // The earliest place for a piece leaves most room for the others, so no choice is ever revisited.
        let rest = middle.iter().try_fold(rest, |rest, piece| after_first(rest, piece));
        rest.is_some_and(|rest| consume(&mut rest.chars().rev(), last.chars().rev()))
    }
}

fn consume(text: &mut impl Iterator<Item = char>, mut piece: impl Iterator<Item = char>) -> bool {
    piece.all(|wanted| text.next().is_some_and(|found| wanted == '_' || wanted == found))
}

fn strip_start<'a>(text: &'a str, piece: &str) -> Option<&'a str> {
    let mut rest = text.chars();
    consume(&mut rest, piece.chars()).then_some(rest.as_str())
}

fn after_first<'a>(text: &'a str, piece: &str) -> Option<&'a str> {
    if piece.contains('_') {
        text.char_indices().find_map(|(start, _)| strip_start(&text[start..], piece))
    } else {
        text.split_once(piece).map(|(_, rest)| rest)
    }
}

#[cfg(test)]
mod tests {
    use super::Pattern;

    fn naive(pattern: &[char], text: &[char]) -> bool {
        match pattern {
            [] => text.is_empty(),
            ['%', rest @ ..] => (0..=text.len()).any(|skipped| naive(rest, &text[skipped..])),
            [wanted, rest @ ..] => text.first().is_some_and(|c| ['_', *c].contains(wanted)) && naive(rest, &text[1..]),
        }
    }

    #[test]
    fn agrees_with_backtracking() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut pick = |from: &[char]| (0..rng.usize(..7)).map(|_| *rng.choice(from).unwrap()).collect::<Vec<_>>();
            let (pattern, text) = (pick(&['a', 'é', '%', '_']), pick(&['a', 'é', '\n']));
            let found = Pattern::new(&String::from_iter(&pattern)).matches(&String::from_iter(&text));
            assert_eq!(found, naive(&pattern, &text), "{pattern:?} on {text:?}");
        }
    }

    #[test]
    fn many_wildcards_do_not_backtrack() {
        assert!(!Pattern::new(&("%a_".repeat(200) + "%b")).matches(&"a".repeat(10_000)));
    }
}
