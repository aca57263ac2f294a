//! From the text of a condition to the syntax tree of `sqlparser`, within limits that keep the stack safe.

use sqlparser::ast::Expr;
use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::ConditionError;
use super::tokens::tokenize;

const MAX_BYTES: usize = 1 << 20;
const MAX_NESTING: usize = 64;
/// A level of nesting takes the parser some 100 KiB in a debug build, more than the caller's stack may have to spare.
const STACK_BYTES: usize = MAX_NESTING * 256 * 1024;

/// Starting a thread takes longer than reading most conditions, so this much is done on the caller's stack.
const SHALLOW_NESTING: usize = 7;

/// SQL with no extensions. It is given tokens, so it has no say in what a name looks like.
#[derive(Debug)]
struct Plain;

impl Dialect for Plain {
    fn is_identifier_start(&self, _: char) -> bool {
        false
    }

    fn is_identifier_part(&self, _: char) -> bool {
        false
    }

    /// Otherwise a fault after `NOT` would make the parser try again with `NOT` as a name.
    fn is_reserved_for_identifier(&self, _: Keyword) -> bool {
        true
    }
}

pub(super) fn parse(text: &str) -> Result<Expr, ConditionError> {
    if text.len() > MAX_BYTES {
        return Err(ConditionError::new("the condition is too long", "keep it within 1 MiB"));
    }
    let tokens = tokenize(text)?;
    check_parentheses(&tokens)?;
    check_is_null(&tokens)?;
    if let Ok(expression) = parse_tokens(tokens.clone(), SHALLOW_NESTING) {
        return Ok(expression);
    }
    let parser = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(|| parse_tokens(tokens, MAX_NESTING))
        .map_err(|error| {
            ConditionError::new(format!("cannot start a thread to read the condition: {error}"), "free some memory")
        })?;
    parser.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn parse_tokens(tokens: Vec<Token>, max_nesting: usize) -> Result<Expr, ConditionError> {
    let mut parser = Parser::new(&Plain).with_recursion_limit(max_nesting).with_tokens(tokens);
    let example = "a condition looks like kind IN ('a', 'b') AND amount BETWEEN 1 AND 5";
    let expression = parser.parse_expr().map_err(|error| match error {
        ParserError::RecursionLimitExceeded => ConditionError::too_deep(),
        ParserError::ParserError(detail) | ParserError::TokenizerError(detail) => {
            let detail = detail.replace("Expected:", "expected").replace("found: EOF", "found its end");
            ConditionError::new(format!("cannot read the condition: {}", detail.replace("found:", "found")), example)
        }
    })?;
    match parser.peek_token().token {
        Token::EOF => Ok(expression),
        extra => Err(ConditionError::new(format!("unexpected `{extra}` after a complete condition"), example)),
    }
}

fn check_parentheses(tokens: &[Token]) -> Result<(), ConditionError> {
    let mut open = 0_usize;
    for token in tokens {
        match token {
            Token::LParen => open += 1,
            Token::RParen if open == 0 => return Err(ConditionError::new("a `)` closes nothing", "remove it")),
            Token::RParen => open -= 1,
            _ => {}
        }
    }
    if open == 0 { Ok(()) } else { Err(ConditionError::new("a `(` is never closed", "add the missing `)`")) }
}

/// The parser's own message about `IS` would offer SQL that we do not have.
fn check_is_null(tokens: &[Token]) -> Result<(), ConditionError> {
    let [is, not, null] = ["IS", "NOT", "NULL"].map(Token::make_keyword);
    for (index, _) in tokens.iter().enumerate().filter(|(_, token)| **token == is) {
        let rest = &tokens[index + 1..];
        if rest.iter().take(2).find(|token| **token != not) != Some(&null) {
            let help = "compare values with = or <>";
            return Err(ConditionError::new("`IS` must be followed by NULL or NOT NULL", help));
        }
    }
    Ok(())
}
