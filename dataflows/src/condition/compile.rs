//! Walks the syntax tree of `sqlparser`, resolving names and refusing the SQL that conditions do not have.

use std::collections::HashMap;

use sqlparser::ast::{
    BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, InTarget, UnaryOperator, Value,
};

use super::definitions::{Definition, Definitions, List, name_in};
use super::fraction::Operation;
use super::functions::{Function, Patterns};
use super::like::{Case, Pattern};
use super::term::{Term, any_equality, any_of};
use super::tree::{Check, Comparison, Numeric, Test, Text, by_length};
use super::{ConditionError, MAX_DEPTH, Resolve, parse};
use crate::number::Number;

/// `IN` and `BETWEEN` repeat their left side, so nesting them could make a short text into a huge tree.
const MAX_TERMS: usize = 250_000;

/// Gives the typed term, and the first warning about it.
pub(super) fn compile(
    expression: &Expr,
    definitions: &Definitions,
    resolve: Resolve<'_>,
) -> Result<(Term, Option<ConditionError>), ConditionError> {
    let (slots, patterns) = Default::default();
    let mut compiler =
        Compiler { resolve, definitions, slots, patterns, warning: None, has_named_macro: false, depth: 0, terms: 0 };
    Ok((compiler.term(expression)?, compiler.warning))
}

impl Definitions {
    /// Adds a macro, after the lists and macros that it names, and gives the first warning about it. `place` tells
    /// messages where it is written.
    pub fn add_macro(
        &mut self,
        name: &str,
        text: &str,
        place: String,
    ) -> Result<Option<ConditionError>, ConditionError> {
        let (expression, mut slots) = (parse::parse(text)?, 0..);
        let (_, warning) = compile(&expression, self, &mut |_| Ok(slots.next().unwrap_or_default()))?;
        self.insert_macro(name, expression, place);
        Ok(warning)
    }
}

struct Compiler<'a> {
    resolve: Resolve<'a>,
    definitions: &'a Definitions,
    /// Whether the error on its way up says already in which macro it arose.
    has_named_macro: bool,
    slots: HashMap<String, usize>,
    patterns: Patterns,
    warning: Option<ConditionError>,
    depth: usize,
    terms: usize,
}

impl<'a> Compiler<'a> {
    fn term(&mut self, expression: &Expr) -> Result<Term, ConditionError> {
        self.terms += 1;
        if self.terms > MAX_TERMS {
            return Err(ConditionError::too_long());
        }
        if self.depth == MAX_DEPTH {
            return Err(ConditionError::too_deep());
        }
        self.depth += 1;
        let term = match expression {
            Expr::Nested(inner) => self.term(inner),
            Expr::Identifier(name) => self.field(name),
            Expr::Value(value) => match &value.value {
                Value::Placeholder(name) => self.expand(name),
                other => constant(other),
            },
            Expr::Function(call) => self.call(&call.name.to_string(), &call.args),
            Expr::UnaryOp { op: sign @ (UnaryOperator::Minus | UnaryOperator::Plus), expr } => {
                let operation = if *sign == UnaryOperator::Minus { Operation::Minus } else { Operation::Plus };
                Term::Number(Numeric::Constant(Some(0_i64.into()))).arithmetic(operation, self.term(expr)?)
            }
            Expr::BinaryOp { left, op, right } => match operation(op) {
                Some(operation) => self.term(left)?.arithmetic(operation, self.term(right)?),
                None => self.binary_test(left, op, right).map(Term::Test),
            },
            _ => self.test(expression).map(Term::Test),
        };
        self.depth -= 1;
        term
    }

    /// A macro stands for its expression, as if that were in parentheses.
    fn expand(&mut self, name: &str) -> Result<Term, ConditionError> {
        let Definition::Macro(body, place) = self.definitions.get(name)? else {
            let help = format!("write FIELD IN {name}, FIELD LIKE {name} or in_network(FIELD, {name})");
            return Err(ConditionError::new(format!("`{name}` is a list, and one value is needed here"), help));
        };
        // What is doubtful in it has been said where it is written.
        let warning = self.warning.take();
        let term = self.term(body).map_err(|mut error| {
            if !std::mem::replace(&mut self.has_named_macro, true) {
                error.message = format!("in the macro `{name}`, at {place}: {}", error.message);
            }
            error
        });
        self.warning = warning;
        term
    }

    fn list_named(&self, expression: &Expr) -> Option<&'a List> {
        if let Definition::List(list) = self.definitions.get(name_in(expression)?).ok()? { Some(list) } else { None }
    }

    fn test(&mut self, expression: &Expr) -> Result<Test, ConditionError> {
        let (negated, test) = match expression {
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => (true, self.term(expr)?.into_test()?),
            Expr::IsNull(expr) => (false, self.term(expr)?.null_test()),
            Expr::IsNotNull(expr) => (true, self.term(expr)?.null_test()),
            Expr::Between { expr, negated, low, high } => {
                let from = self.compare(expr, Comparison::AtLeast, low)?;
                (*negated, Test::Between([from, self.compare(expr, Comparison::AtMost, high)?].into()))
            }
            Expr::In { expr, target: InTarget::List(items), negated, .. } => (*negated, self.is_in(expr, items)?),
            Expr::Like { negated, any: false, expr, pattern, escape_char } => {
                (*negated, self.like(expr, pattern, escape_char.as_deref(), Case::Sensitive)?)
            }
            Expr::ILike { negated, any: false, expr, pattern, escape_char } => {
                (*negated, self.like(expr, pattern, escape_char.as_deref(), Case::Insensitive)?)
            }
            Expr::Tuple(_) => return Err(ConditionError::new("a list needs IN before it", "write kind IN ('a', 'b')")),
            _ => return Err(ConditionError::unsupported("the condition uses SQL that is not supported")),
        };
        Ok(if negated { Test::Not(Box::new(test)) } else { test })
    }

    fn like(&mut self, text: &Expr, pattern: &Expr, escape: Option<&Expr>, case: Case) -> Result<Test, ConditionError> {
        let character = |escape| {
            quoted_text(escape).and_then(|text| text.parse().ok()).ok_or_else(|| {
                let help = "write it like name LIKE '100!%' ESCAPE '!'";
                ConditionError::new("ESCAPE needs one character in single quotes", help)
            })
        };
        let misused = || {
            let word = if case == Case::Sensitive { "LIKE" } else { "ILIKE" };
            ConditionError::new(
                format!("{word} needs a field on its left and a pattern in single quotes on its right"),
                format!("write it like name {word} 'card_%'"),
            )
        };
        let text = self.term(text)?;
        if let Some(list) = self.list_named(pattern) {
            let patterns = list.patterns(escape.map(character).transpose()?, case)?;
            return Ok(Check::LikeAny(text.into_text().ok_or_else(misused)?, patterns).into());
        }
        let (Term::Text(_) | Term::Computed(_), Term::Text(Text::Constant(pattern))) = (&text, self.term(pattern)?)
        else {
            return Err(misused());
        };
        let compiled = Pattern::new(&pattern, escape.map(character).transpose()?, case)?;
        match text {
            text if pattern.is_empty() => text.compare(Comparison::Equal, Term::Text(Text::Constant(pattern))),
            Term::Text(text) => Ok(Test::Like(text, compiled)),
            Term::Computed(text) => Ok(Check::Like(text, compiled).into()),
            _ => Ok(Test::Constant(None)),
        }
    }

    fn call(&mut self, name: &str, arguments: &FunctionArguments) -> Result<Term, ConditionError> {
        let function = Function::named(name)?;
        let unsupported = || ConditionError::unsupported(format!("this way of calling `{name}` is not supported"));
        let FunctionArguments::List(list) = arguments else { return Err(unsupported()) };
        let arguments = list.args.iter().map(|argument| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(argument)) => Ok(argument),
            _ => Err(unsupported()),
        });
        let mut arguments: Vec<_> = arguments.collect::<Result<_, _>>()?;
        let takes_lists = name.eq_ignore_ascii_case("in_network") && !arguments.is_empty();
        let named = arguments.extract_if(usize::from(takes_lists).., |it| takes_lists && self.list_named(it).is_some());
        let lists: Vec<_> = named.filter_map(|it| self.list_named(it)).collect();
        let terms: Vec<_> = arguments.into_iter().map(|it| self.term(it)).collect::<Result<_, _>>()?;
        if lists.is_empty() {
            return function.call(terms, &mut self.patterns);
        }
        let address = terms[0].clone().into_text();
        let help = "write it like in_network(src_ip, @office)";
        let address = address.ok_or_else(|| ConditionError::new("`in_network` needs an address first", help))?;
        let in_list = |list: &List| Ok(Check::InNetwork(address.clone(), list.networks()?, Vec::new()).into());
        let mut tests: Vec<_> = lists.into_iter().map(in_list).collect::<Result<_, ConditionError>>()?;
        if terms.len() > 1 {
            tests.push(function.call(terms, &mut self.patterns)?.into_test()?);
        }
        Ok(Term::Test(any_of(tests)))
    }

    fn is_in(&mut self, left: &Expr, items: &[Expr]) -> Result<Test, ConditionError> {
        let (mut tests, mut values) = (Vec::new(), Vec::new());
        for item in items {
            match self.list_named(item) {
                Some(list) => tests.extend(self.term(left)?.tests_for(list)?),
                None => values.push(item),
            }
        }
        if tests.is_empty() || !values.is_empty() {
            tests.push(self.is_among(left, &values)?);
        }
        Ok(any_of(tests))
    }

    fn is_among(&mut self, left: &Expr, items: &[&Expr]) -> Result<Test, ConditionError> {
        // Computed once, and not once for each item.
        if matches!(left, Expr::Function(_))
            && let Some(mut list) = items.iter().copied().map(quoted_text).collect::<Option<Vec<_>>>()
            && list.iter().all(|item| !item.is_empty())
            && let Term::Computed(text) = self.term(left)?
        {
            list.sort_by(|left, right| by_length(left, right));
            return Ok(Check::In(text, list.into()).into());
        }
        let equalities = items.iter().map(|item| self.compare(left, Comparison::Equal, item));
        Ok(any_equality(equalities.collect::<Result<_, _>>()?))
    }

    fn binary_test(&mut self, left: &Expr, operator: &BinaryOperator, right: &Expr) -> Result<Test, ConditionError> {
        let sign = match operator {
            BinaryOperator::And => return self.chain(left, operator, right).map(Test::All),
            BinaryOperator::Or => return self.chain(left, operator, right).map(Test::Any),
            BinaryOperator::Eq => Comparison::Equal,
            BinaryOperator::NotEq => Comparison::NotEqual,
            BinaryOperator::Lt => Comparison::Less,
            BinaryOperator::LtEq => Comparison::AtMost,
            BinaryOperator::Gt => Comparison::Greater,
            BinaryOperator::GtEq => Comparison::AtLeast,
            _ => return Err(ConditionError::unsupported(format!("`{operator}` is not supported"))),
        };
        // `1 < n < 5` would compare the truth of `1 < n` with 5.
        if matches!(left, Expr::BinaryOp { op, .. } if operation(op).is_none()) {
            return Err(ConditionError::new("comparisons cannot be chained", "join them with AND, or use BETWEEN"));
        }
        self.compare(left, sign, right)
    }

    /// Flattens `a OR b OR c` in a loop, so that its length does not count as depth.
    fn chain(&mut self, mut left: &Expr, joint: &BinaryOperator, last: &Expr) -> Result<Vec<Test>, ConditionError> {
        let mut parts = vec![last];
        while let Expr::BinaryOp { left: earlier, op, right } = left
            && op == joint
        {
            parts.push(right);
            left = earlier;
        }
        parts.push(left);
        parts.into_iter().rev().map(|part| self.term(part)?.into_test()).collect()
    }

    fn compare(&mut self, left: &Expr, sign: Comparison, right: &Expr) -> Result<Test, ConditionError> {
        let (left_term, right_term) = (self.term(left)?, self.term(right)?);
        if matches!(left_term, Term::Null) || matches!(right_term, Term::Null) {
            self.warn("a comparison with NULL is never true".to_owned(), "write IS NULL or IS NOT NULL".to_owned());
        }
        if let (Expr::Identifier(plain), Expr::Identifier(quoted)) = (left, right)
            && matches!(sign, Comparison::Equal | Comparison::NotEqual)
            && plain.quote_style.is_none()
            && quoted.quote_style.is_some()
        {
            let help = format!("{}; if you do mean the field, quote both names", single_quotes(quoted));
            self.warn(format!("{quoted} in double quotes is the name of a field, not text"), help);
        }
        left_term.compare(sign, right_term)
    }

    fn field(&mut self, name: &Ident) -> Result<Term, ConditionError> {
        if name.value.is_empty() {
            return Err(ConditionError::new("\"\" names no field", "empty text is written ''"));
        }
        if let Some(&slot) = self.slots.get(&name.value) {
            return Ok(Term::Text(Text::Field(slot)));
        }
        let slot = (self.resolve)(&name.value).map_err(|mut error| {
            if name.quote_style.is_some() {
                error.help = format!("double quotes name a field; {}. Otherwise: {}", single_quotes(name), error.help);
            }
            error
        })?;
        self.slots.insert(name.value.clone(), slot);
        Ok(Term::Text(Text::Field(slot)))
    }

    /// Only the first is kept: a whole list in the wrong quotes is one mistake.
    fn warn(&mut self, message: String, help: String) {
        self.warning.get_or_insert(ConditionError { message, help });
    }
}

fn quoted_text(expression: &Expr) -> Option<Box<str>> {
    let Expr::Value(value) = expression else { return None };
    if let Value::SingleQuotedString(text) = &value.value { Some(text.as_str().into()) } else { None }
}

fn single_quotes(name: &Ident) -> String {
    format!("for text, write '{}'", name.value.replace('\'', "''"))
}

fn operation(operator: &BinaryOperator) -> Option<Operation> {
    match operator {
        BinaryOperator::Plus => Some(Operation::Plus),
        BinaryOperator::Minus => Some(Operation::Minus),
        BinaryOperator::Multiply => Some(Operation::Times),
        BinaryOperator::Divide => Some(Operation::Divide),
        _ => None,
    }
}

fn constant(value: &Value) -> Result<Term, ConditionError> {
    match value {
        Value::Null => Ok(Term::Null),
        Value::Boolean(truth) => Ok(Term::Test(Test::Constant(Some(*truth)))),
        Value::SingleQuotedString(text) => Ok(Term::Text(Text::Constant(text.as_str().into()))),
        Value::Number(digits, _) => match Number::parse(digits) {
            None => {
                Err(ConditionError::new(format!("`{digits}` is not a number"), format!("for text, write '{digits}'")))
            }
            number => Ok(Term::Number(Numeric::Constant(number))),
        },
        _ => Err(ConditionError::unsupported(format!("`{value}` is not supported"))),
    }
}
