//! `LIKE` and `ILIKE` patterns: `%` is any text and `_` is any one character, unless an escape character precedes.

use std::borrow::Cow;

use super::ConditionError;

/// Whether capitals and small letters differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Case {
    /// They do.
    Sensitive,
    /// They do not, in any script.
    Insensitive,
}

/// Where one text stands in another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Placement {
    /// They are equal.
    Whole,
    /// At its start.
    Start,
    /// At its end.
    End,
    /// Anywhere in it.
    Anywhere,
}

/// A pattern, split at each `%`. Matching takes at most the product of the two lengths.
#[derive(Clone, Debug)]
pub(super) struct Pattern {
    first: Piece,
    /// Empty if the pattern has no `%`.
    others: Vec<Piece>,
    pub case: Case,
}

#[derive(Clone, Debug)]
enum Piece {
    Literal(String),
    /// `None` is any character.
    Wild(Vec<Option<char>>),
}

impl Pattern {
    pub(super) fn new(pattern: &str, escape: Option<char>, case: Case) -> Result<Self, ConditionError> {
        let (mut pieces, mut piece, mut rest) = (Vec::new(), Vec::new(), pattern.chars());
        while let Some(sign) = rest.next() {
            match sign {
                _ if Some(sign) == escape => {
                    let escaped = rest.next().filter(|next| ['%', '_', sign].contains(next)).ok_or_else(|| {
                        let message = format!("in the pattern, `{sign}` must be followed by `%`, `_` or `{sign}`");
                        ConditionError::new(message, format!("write {sign}{sign} for the character itself"))
                    })?;
                    piece.push(Some(escaped));
                }
                '%' => pieces.push(std::mem::take(&mut piece)),
                '_' => piece.push(None),
                _ => piece.push(Some(sign)),
            }
        }
        Ok(Self::of_pieces(pieces.into_iter().chain([piece]), case))
    }

    /// The pattern that has any text between these pieces, in which `None` is any character.
    pub(super) fn of_pieces(pieces: impl Iterator<Item = Vec<Option<char>>>, case: Case) -> Self {
        let mut pieces = pieces.map(|mut signs| {
            signs.iter_mut().flatten().filter(|_| case == Case::Insensitive).for_each(|sign| *sign = fold(*sign));
            Piece::new(signs)
        });
        Self { first: pieces.next().unwrap_or(Piece::Literal(String::new())), others: pieces.collect(), case }
    }

    /// Its longest text without a wildcard, where that must be, and whether the pattern asks for nothing else.
    pub(super) fn longest_literal(&self) -> Option<(Placement, String, bool)> {
        let (mut literals, mut has_wild) = (Vec::new(), false);
        for piece in std::iter::once(&self.first).chain(&self.others) {
            match piece {
                Piece::Literal(text) => literals.push(text.clone()),
                Piece::Wild(signs) => {
                    literals.extend(signs.split(Option::is_none).map(|run| run.iter().flatten().collect::<String>()));
                    has_wild = true;
                }
            }
        }
        let is_all = !has_wild && literals.iter().filter(|text| !text.is_empty()).count() <= 1;
        let last = literals.len() - 1;
        let (at, text) = literals.into_iter().enumerate().max_by_key(|(_, text)| text.len())?;
        let placement = match (at == 0, at == last) {
            (true, true) => Placement::Whole,
            _ if text.is_empty() => return None,
            (true, false) => Placement::Start,
            (false, true) => Placement::End,
            (false, false) => Placement::Anywhere,
        };
        Some((placement, text, is_all))
    }

    pub(super) fn matches(&self, text: &str) -> bool {
        self.matches_in_case(&if self.case == Case::Sensitive { text.into() } else { folded(text) })
    }

    /// For text that has been [`folded`] if the pattern ignores case.
    pub(super) fn matches_in_case(&self, text: &str) -> bool {
        let Some(rest) = self.first.strip_start(text) else { return false };
        let Some((last, middle)) = self.others.split_last() else { return rest.is_empty() };
        // The earliest place for a piece leaves most room for the others, so no choice is ever revisited.
        middle.iter().try_fold(rest, |rest, piece| piece.after_first(rest)).is_some_and(|rest| last.ends(rest))
    }
}

/// The text without differences of case.
pub(super) fn folded(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.to_ascii_lowercase().into() } else { text.chars().map(fold).collect() }
}

/// One character for one, so that `_` counts alike in both cases. The way through the capital joins σ and ς.
fn fold(sign: char) -> char {
    if sign.is_ascii() {
        return sign.to_ascii_lowercase();
    }
    let mut capitals = sign.to_uppercase();
    let capital = capitals.next().filter(|_| capitals.len() == 0).unwrap_or(sign);
    capital.to_lowercase().next().unwrap_or(sign)
}

impl Piece {
    fn new(signs: Vec<Option<char>>) -> Self {
        signs.iter().copied().collect::<Option<String>>().map_or(Self::Wild(signs), Self::Literal)
    }

    fn strip_start<'a>(&self, text: &'a str) -> Option<&'a str> {
        match self {
            Self::Literal(piece) => text.strip_prefix(piece),
            Self::Wild(signs) => {
                let mut rest = text.chars();
                consume(&mut rest, signs.iter()).then_some(rest.as_str())
            }
        }
    }

    fn after_first<'a>(&self, text: &'a str) -> Option<&'a str> {
        match self {
            Self::Literal(piece) => text.split_once(piece).map(|(_, rest)| rest),
            Self::Wild(_) => text.char_indices().find_map(|(start, _)| self.strip_start(&text[start..])),
        }
    }

    fn ends(&self, text: &str) -> bool {
        match self {
            Self::Literal(piece) => text.ends_with(piece),
            Self::Wild(signs) => consume(&mut text.chars().rev(), signs.iter().rev()),
        }
    }
}

fn consume<'a>(text: &mut impl Iterator<Item = char>, mut signs: impl Iterator<Item = &'a Option<char>>) -> bool {
    signs.all(|wanted| text.next().is_some_and(|found| wanted.is_none_or(|wanted| wanted == found)))
}

#[cfg(test)]
mod tests {
    use super::{Case, Pattern};

    /// `!` is the escape character.
    fn naive(pattern: &[char], text: &[char]) -> bool {
        match pattern {
            [] => text.is_empty(),
            ['!', wanted, rest @ ..] => text.first() == Some(wanted) && naive(rest, &text[1..]),
            ['%', rest @ ..] => (0..=text.len()).any(|skipped| naive(rest, &text[skipped..])),
            [wanted, rest @ ..] => text.first().is_some_and(|c| ['_', *c].contains(wanted)) && naive(rest, &text[1..]),
        }
    }

    #[test]
    fn agrees_with_backtracking() {
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..20_000 {
            let mut pick = |from: &[&str]| (0..rng.usize(..6)).map(|_| *rng.choice(from).unwrap()).collect::<String>();
            let pattern = pick(&["a", "É", "%", "%", "_", "_", "!%", "!_", "!!"]);
            let text = pick(&["a", "A", "é", "É", "\n", "%", "_", "!"]);
            let case = [Case::Sensitive, Case::Insensitive][round % 2];
            let signs = |text: &str| match case {
                Case::Sensitive => text.chars().collect::<Vec<_>>(),
                Case::Insensitive => text.to_lowercase().chars().collect(),
            };
            let found = Pattern::new(&pattern, Some('!'), case).unwrap().matches(&text);
            assert_eq!(found, naive(&signs(&pattern), &signs(&text)), "{pattern:?} on {text:?}, {case:?}");
        }
    }

    #[test]
    fn many_wildcards_do_not_backtrack() {
        let pattern = Pattern::new(&("%a_".repeat(200) + "%b"), None, Case::Insensitive).unwrap();
        assert!(!pattern.matches(&"a".repeat(10_000)));
    }
}
