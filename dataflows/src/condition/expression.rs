//! Any term of the condition language, evaluated for its value.

use std::borrow::Cow;
use std::ops::ControlFlow;

use sqlparser::ast::{BinaryOperator, Expr};

use super::definitions::{Definition, Definitions, name_in};
use super::term::Term;
use super::tree::Text;
use super::{Combination, ConditionError, Fields, compile, parse};
use crate::number::Number;

/// A compiled expression. Unlike a [`Condition`](super::Condition), it need not be true or false.
///
/// ```
/// use corrflow_dataflows::condition::{Expression, Fields, Value};
///
/// struct Line(&'static str);
/// impl Fields for Line {
///     fn text(&self, _slot: usize) -> Option<&str> {
///         Some(self.0)
///     }
/// }
///
/// let user = Expression::compile("regexp_extract(line, 'user=([a-z]+)', 1)", &mut |_name| Ok(0)).unwrap();
/// assert_eq!(user.evaluate(&Line("login user=ann")), Value::Text("ann".into()));
/// assert_eq!(user.evaluate(&Line("restart")), Value::Null);
/// ```
#[derive(Clone, Debug)]
pub struct Expression {
    term: Term,
    warning: Option<ConditionError>,
}

/// A side of a comparison, and the slots that it reads.
pub(crate) type Side = (Expression, Vec<usize>);

/// What an [`Expression`] gives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    /// SQL's null.
    Null,
    /// Text, which is also what a field on its own gives.
    Text(Cow<'a, str>),
    /// A number.
    Number(Number),
    /// True or false.
    Truth(bool),
}

impl Expression {
    /// Compiles `text`. `resolve` gives the slot of each name in it, once, without its quotes.
    pub fn compile(
        text: &str,
        resolve: &mut dyn FnMut(&str) -> Result<usize, ConditionError>,
    ) -> Result<Self, ConditionError> {
        Self::compile_with(text, &Definitions::default(), resolve)
    }

    /// The same for an expression that may name lists and macros.
    pub fn compile_with(
        text: &str,
        definitions: &Definitions,
        resolve: &mut dyn FnMut(&str) -> Result<usize, ConditionError>,
    ) -> Result<Self, ConditionError> {
        let (term, warning) = compile::compile(&parse::parse(text)?, definitions, resolve)?;
        Ok(Self { term, warning })
    }

    /// For each part that `AND` joins in a condition, if it is an `=`: the two sides, with the slots that they read.
    /// `names` has the name of each slot. Comparisons of truth values do not count, as they read text in another way.
    pub(crate) fn equalities(condition: &str, definitions: &Definitions, names: &[String]) -> Vec<Option<[Side; 2]>> {
        let side = |expression: &Expr| {
            let mut slots = Vec::new();
            let compiled = compile::compile(expression, definitions, &mut |name| {
                let slot = names.iter().position(|other| other == name).inspect(|slot| slots.push(*slot));
                slot.ok_or_else(|| ConditionError::new(format!("`{name}` has no slot"), "compile the condition first"))
            });
            let (term, warning) = compiled.ok().filter(|(term, _)| !matches!(term, Term::Test(_)))?;
            Some((Self { term, warning }, slots))
        };
        let (whole, mut found) = (parse::parse(condition), Vec::new());
        let mut parts: Vec<_> = whole.iter().collect();
        while let Some(part) = parts.pop() {
            match part {
                Expr::Nested(inner) => parts.push(inner),
                Expr::BinaryOp { left, op: BinaryOperator::And, right } => parts.extend([&**left, &**right]),
                Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => {
                    found.push(side(left).zip(side(right)).map(<[_; 2]>::from));
                }
                _ => match name_in(part).map(|name| definitions.get(name)) {
                    Some(Ok(Definition::Macro(body, _))) => parts.push(body),
                    _ => found.push(None),
                },
            }
        }
        found
    }

    /// Its value for one record.
    pub fn evaluate<'a>(&'a self, fields: &'a impl Fields) -> Value<'a> {
        let value = match &self.term {
            Term::Null => None,
            Term::Text(text) => text.evaluate(fields).map(|text| Value::Text(text.into())),
            Term::Computed(text) => text.evaluate(fields).map(Value::Text),
            Term::Number(number) => number.evaluate(fields).map(Value::Number),
            Term::Test(test) => test.decide(fields).map(Value::Truth),
        };
        value.unwrap_or(Value::Null)
    }

    /// Where it reads a list and is no test: visits its value for each item, with that item's address.
    /// Gives whether there were few enough, or `None` if it has just one value.
    pub fn each_value(
        &self,
        fields: &impl Fields,
        mut visit: impl FnMut(Value<'_>, &str) -> ControlFlow<()>,
    ) -> Option<bool> {
        (fields.has_lists() && !matches!(self.term, Term::Test(_))).then_some(())?;
        let (mut slots, mut has_items) = (Vec::new(), false);
        self.term.reads(&mut |slot, _| slots.push(slot));
        let is_whole = Combination::each(fields, &slots, &mut |combination| {
            let Some(address) = combination.address() else { return ControlFlow::Break(()) };
            has_items = true;
            visit(self.evaluate(combination), address)
        });
        has_items.then_some(is_whole)
    }

    /// For a record of which it is null: whether that is as empty text is, which `= ''` tells from null.
    pub fn is_empty_text(&self, fields: &impl Fields) -> bool {
        matches!(&self.term, Term::Computed(text) if text.or_empty(fields).is_some_and(|text| text.is_empty()))
    }

    /// The slot of the field that it consists of, if it is no more than that.
    pub fn as_field(&self) -> Option<usize> {
        if let Term::Text(Text::Field(slot)) = self.term { Some(slot) } else { None }
    }

    /// The first thing that is valid but probably not meant.
    pub fn warning(&self) -> Option<&ConditionError> {
        self.warning.as_ref()
    }
}
