//! Lists and macros, which conditions name as `@NAME`. Each is read once, however many conditions use it.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use sqlparser::ast::{Expr, Value};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use super::ConditionError;
use super::address::{self, Networks};
use super::like::Case;
use super::like_any::PatternSet;
use super::tokens::tokenize;
use super::tree::by_length;
use crate::number::Number;

/// The lists and macros that conditions can name.
#[derive(Default)]
pub struct Definitions(HashMap<String, Definition>);

pub(super) enum Definition {
    List(Box<List>),
    /// Its syntax tree, and where it is written. It is compiled for each use, since its fields' slots differ.
    Macro(Box<Expr>, String),
}

type PatternSets = HashMap<(Case, Option<char>), Arc<PatternSet>>;

pub(super) struct List {
    pub name: String,
    /// Sorted by [`by_length`], so empty text comes first.
    pub texts: Arc<[Box<str>]>,
    /// Sorted.
    pub numbers: Arc<[Number]>,
    /// These are made at their first use.
    networks: OnceLock<Result<Networks, ConditionError>>,
    patterns: Mutex<PatternSets>,
}

/// What the text of a condition names itself, leaving aside what its macros do.
#[derive(Default)]
pub struct Names {
    /// Its fields.
    pub fields: Vec<String>,
    /// Its lists and macros, without their `@`.
    pub definitions: Vec<String>,
}

impl Names {
    /// There are none in a text that cannot be read.
    pub fn of(text: &str) -> Self {
        let (tokens, mut names) = (tokenize(text).unwrap_or_default(), Self::default());
        for (index, token) in tokens.iter().enumerate() {
            match token {
                Token::Placeholder(name) => names.definitions.push(name[1..].to_owned()),
                Token::Word(word) if word.keyword == Keyword::NoKeyword => {
                    names.fields.extend((tokens.get(index + 1) != Some(&Token::LParen)).then(|| word.value.clone()));
                }
                _ => {}
            }
        }
        names
    }
}

/// The `@NAME` that the expression consists of, if it does.
pub(super) fn name_in(expression: &Expr) -> Option<&str> {
    let Expr::Value(value) = expression else { return None };
    if let Value::Placeholder(name) = &value.value { Some(name) } else { None }
}

impl Definitions {
    /// Adds a list. Its `texts` are compared as text, whatever they look like.
    pub fn add_list(&mut self, name: &str, mut texts: Vec<Box<str>>, mut numbers: Vec<Number>) {
        texts.sort_unstable_by(|left, right| by_length(left, right));
        texts.dedup();
        numbers.sort();
        numbers.dedup();
        let (networks, patterns) = Default::default();
        let list = List { name: name.to_owned(), texts: texts.into(), numbers: numbers.into(), networks, patterns };
        self.0.insert(name.to_owned(), Definition::List(list.into()));
    }

    /// The texts and the numbers of a list, each once, in an order that depends only on them.
    pub fn list(&self, name: &str) -> Option<(&[Box<str>], &[Number])> {
        let Definition::List(list) = self.0.get(name)? else { return None };
        Some((&list.texts, &list.numbers))
    }

    pub(super) fn insert_macro(&mut self, name: &str, expression: Expr, place: String) {
        self.0.insert(name.to_owned(), Definition::Macro(expression.into(), place));
    }

    /// `written` starts with its `@`.
    pub(super) fn get(&self, written: &str) -> Result<&Definition, ConditionError> {
        let name = &written[1..];
        self.0.get(name).ok_or_else(|| {
            let scored = self.0.keys().filter(|_| name.len() < 100).map(|it| (strsim::osa_distance(name, it), it));
            let help = match scored.min().filter(|(distance, _)| *distance <= name.len() / 3) {
                Some((_, nearest)) => format!("did you mean `@{nearest}`?"),
                None => format!("declare it in [lists] or [macros]; a field of this name is written \"{written}\""),
            };
            ConditionError::new(format!("there is no list or macro `{written}`"), help)
        })
    }
}

impl fmt::Debug for Definitions {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_set().entries(self.0.keys()).finish()
    }
}

impl List {
    pub fn networks(&self) -> Result<Networks, ConditionError> {
        let read = || {
            let help = "a network is an address, a / and a number of bits";
            let refuse = |text: &str| ConditionError::new(format!("'{text}' in `@{}` is no network", self.name), help);
            let networks = self.only_texts()?.iter().map(|text| address::network(text).ok_or_else(|| refuse(text)));
            networks.collect::<Result<_, _>>().map(Networks::new)
        };
        self.networks.get_or_init(read).clone()
    }

    pub fn patterns(&self, escape: Option<char>, case: Case) -> Result<Arc<PatternSet>, ConditionError> {
        let mut sets = self.patterns.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (case, escape);
        if let Some(set) = sets.get(&key) {
            return Ok(Arc::clone(set));
        }
        let set = PatternSet::new(self.only_texts()?, escape, case)
            .map_err(|error| ConditionError { message: format!("in `@{}`: {}", self.name, error.message), ..error })?;
        Ok(Arc::clone(sets.entry(key).or_insert(set.into())))
    }

    fn only_texts(&self) -> Result<&[Box<str>], ConditionError> {
        let Some(number) = self.numbers.first() else { return Ok(&self.texts) };
        let message = format!("text is needed here, and `@{}` holds the number {number}", self.name);
        Err(ConditionError::new(message, "put it in quotes"))
    }
}
