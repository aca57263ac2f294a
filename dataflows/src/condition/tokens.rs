//! Splits a condition into the tokens of `sqlparser`.
//!
//! Its own tokenizer would reserve a thousand keywords, many of them common field names. Here a word is a keyword
//! only where our small language has a use for it, so `user`, `end` and even `in` are names. Knowing whether a
//! value or an operator comes next also lets most mistakes be named precisely.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Word};

use super::ConditionError;

/// Each operator can add a level to the syntax tree, which is printed and dropped recursively.
const MAX_OPERATORS: usize = 1000;

/// Longer symbols come first.
const OPERATORS: [(&str, Token); 12] = [
    ("<=", Token::LtEq),
    (">=", Token::GtEq),
    ("<>", Token::Neq),
    ("!=", Token::Neq),
    ("=", Token::Eq),
    ("<", Token::Lt),
    (">", Token::Gt),
    ("+", Token::Plus),
    ("-", Token::Minus),
    ("*", Token::Mul),
    ("/", Token::Div),
    (",", Token::Comma),
];

pub(super) fn tokenize(text: &str) -> Result<Vec<Token>, ConditionError> {
    let mut scanner = Scanner { rest: text.trim(), tokens: Vec::new(), wants_value: true, operators: 0 };
    while !scanner.rest.is_empty() {
        let token = if scanner.wants_value { scanner.value()? } else { scanner.operator()? };
        // The parser wants parentheses after `IN`.
        if matches!(token, Token::Placeholder(_)) && scanner.tokens.last() == Some(&Token::make_keyword("IN")) {
            scanner.tokens.extend([Token::LParen, token, Token::RParen]);
        } else {
            scanner.tokens.push(token);
        }
        scanner.rest = scanner.rest.trim_start();
    }
    match scanner.tokens.last() {
        None => Err(ConditionError::new("the condition is empty", "write one, such as amount > 100")),
        Some(last) if scanner.wants_value => {
            Err(ConditionError::new(format!("the condition ends after `{last}`"), "add what should follow it"))
        }
        Some(_) => Ok(scanner.tokens),
    }
}

struct Scanner<'a> {
    rest: &'a str,
    tokens: Vec<Token>,
    wants_value: bool,
    operators: usize,
}

impl<'a> Scanner<'a> {
    /// Reads a value, or something that may stand before one.
    fn value(&mut self) -> Result<Token, ConditionError> {
        for (symbol, token) in [("(", Token::LParen), ("-", Token::Minus), ("+", Token::Plus)] {
            if self.take(symbol) {
                return Ok(token);
            }
        }
        if self.take_keyword("NOT") {
            return Ok(Token::make_keyword("NOT"));
        }
        self.wants_value = false;
        if let Some(keyword) = ["TRUE", "FALSE", "NULL"].into_iter().find(|keyword| self.take_keyword(keyword)) {
            return Ok(Token::make_keyword(keyword));
        }
        if self.tokens.last() == Some(&Token::LParen) && self.take(")") {
            return Ok(Token::RParen);
        }
        let name = |value, quote_style| Token::Word(Word { value, quote_style, keyword: Keyword::NoKeyword });
        match self.rest.chars().next() {
            Some('\'') => Ok(Token::SingleQuotedString(self.quoted("'")?)),
            Some('"') => Ok(name(self.quoted("\"")?, Some('"'))),
            Some('@') if self.rest[1..].starts_with(|c: char| c.is_alphanumeric() || c == '_') => {
                self.advance(1);
                Ok(Token::Placeholder(format!("@{}", self.advance(self.word().len()))))
            }
            Some('0'..='9' | '.') => Ok(Token::Number(self.number().to_owned(), false)),
            Some(first) if first.is_alphabetic() || first == '_' || first == '$' => {
                let mut word = self.advance(first.len_utf8()).to_owned();
                word += self.advance(self.word().len());
                if word.ends_with('.') && self.rest.starts_with('"') {
                    word += &self.quoted("\"")?;
                }
                Ok(name(word, None))
            }
            _ => Err(self.unexpected("a field, a number or 'text'")),
        }
    }

    /// Reads what may follow a value.
    fn operator(&mut self) -> Result<Token, ConditionError> {
        if self.take(")") {
            return Ok(Token::RParen);
        }
        if self.rest.starts_with("-- ") || self.rest.starts_with("/*") {
            let help = "move it outside the quotes, after #";
            return Err(ConditionError::new("a condition cannot hold a comment", help));
        }
        self.operators += usize::from(!self.rest.starts_with(','));
        if self.operators > MAX_OPERATORS {
            return Err(ConditionError::too_long());
        }
        if self.take_keyword("NOT") {
            return Ok(Token::make_keyword("NOT"));
        }
        self.wants_value = true;
        let keywords = ["AND", "OR", "IN", "BETWEEN", "LIKE", "ILIKE", "ESCAPE", "IS"];
        if let Some(keyword) = keywords.into_iter().find(|keyword| self.take_keyword(keyword)) {
            return Ok(Token::make_keyword(keyword));
        }
        if self.take("(") {
            return Ok(Token::LParen);
        }
        let operator = OPERATORS.into_iter().find(|(symbol, _)| self.take(symbol));
        operator.map(|(_, token)| token).ok_or_else(|| self.unexpected("an operator"))
    }

    /// Reads text between quotes, in which a doubled quote stands for one.
    fn quoted(&mut self, quote: &str) -> Result<String, ConditionError> {
        let mut pieces = Vec::new();
        while self.take(quote) {
            let Some(length) = self.rest.find(quote) else {
                let help = format!("add the closing {quote}; write {quote}{quote} for one inside the quotes");
                return Err(ConditionError::new(format!("a {quote} is never closed"), help));
            };
            pieces.push(self.advance(length));
            self.take(quote);
        }
        Ok(pieces.join(quote))
    }

    /// Reads what looks like a number. Whether it is one is checked later.
    fn number(&mut self) -> &'a str {
        let digits = |text: &str| text.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.')).count();
        let mut length = digits(self.rest);
        if let Some(exponent) = self.rest[length..].strip_prefix(['e', 'E']) {
            let unsigned = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
            length = self.rest.len() - unsigned.len() + digits(unsigned);
        }
        self.advance(length)
    }

    /// The word at the start of the rest, which may be empty.
    fn word(&self) -> &'a str {
        let end = self.rest.find(|c: char| !(c.is_alphanumeric() || c == '_' || c == '.'));
        &self.rest[..end.unwrap_or(self.rest.len())]
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn take(&mut self, symbol: &str) -> bool {
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn take_keyword(&mut self, keyword: &str) -> bool {
        let word = self.word();
        word.eq_ignore_ascii_case(keyword) && self.take(word)
    }

    fn unexpected(&self, wanted: &str) -> ConditionError {
        let found: String = match self.word() {
            "" => self.rest.chars().take(1).collect(),
            word => word.to_owned(),
        };
        let place = self.tokens.last().map_or("at the start".to_owned(), |last| format!("after `{last}`"));
        let message = format!("expected {wanted} {place}, found `{found}`");
        let help = match found.as_str() {
            "=" if self.tokens.last() == Some(&Token::Eq) => "compare with a single =",
            "&" => "join conditions with AND",
            "|" => "join conditions with OR",
            "!" => "negate a condition with NOT",
            "[" if self.wants_value => "a list goes in parentheses, such as kind IN ('a', 'b')",
            "‘" | "’" | "“" | "”" | "`" => "use straight quotes: 'text' and \"field name\"",
            ":" | "@" | "#" | "[" => "put a name with unusual characters in double quotes, such as \"geo:city\"",
            _ => return ConditionError::unsupported(message),
        };
        ConditionError::new(message, help)
    }
}
