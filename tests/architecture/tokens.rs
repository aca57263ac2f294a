//! Splits Rust source that compiles into words, signs and bracketed groups. Comments and literals are dropped.
//!
//! With `proc-macro2` as a dev-dependency, cargo would build all that depends on it once more for the tests.

#[derive(Clone)]
pub enum Token {
    Word(String),
    Sign(char),
    /// The opening bracket, and what is inside.
    Group(char, Vec<Token>),
}

impl Token {
    pub fn is(&self, text: &str) -> bool {
        match self {
            Self::Word(word) => word == text,
            Self::Sign(sign) => text.chars().eq([*sign]),
            Self::Group(..) => false,
        }
    }
}

/// Consumes `text` up to its end, or up to the bracket that closes the current group.
pub fn split(text: &mut &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        if let Some(rest) = after_comment(text).or_else(|| after_string(text)).or_else(|| after_char(text)) {
            *text = rest;
            continue;
        }
        let word_length = text.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(text.len());
        let (token, rest) = text.split_at(word_length.max(first.len_utf8()));
        *text = rest;
        match first {
            _ if word_length > 0 => tokens.push(Token::Word(token.to_owned())),
            '(' | '[' | '{' => tokens.push(Token::Group(first, split(text))),
            ')' | ']' | '}' => break,
            _ if first.is_whitespace() => {}
            _ => tokens.push(Token::Sign(first)),
        }
    }
    tokens
}

fn after_comment(text: &str) -> Option<&str> {
    if text.starts_with("//") {
        return Some(text.split_once('\n').map_or("", |(_, rest)| rest));
    }
    Some(text.strip_prefix("/*")?.split_once("*/")?.1)
}

fn after_string(text: &str) -> Option<&str> {
    if let Some(raw) = text.strip_prefix('r').or_else(|| text.strip_prefix("br")) {
        let (hashes, quoted) = raw.split_at(raw.find(|it| it != '#')?);
        return Some(quoted.strip_prefix('"')?.split_once(&format!("\"{hashes}"))?.1);
    }
    let mut inside = text.strip_prefix('"')?.chars();
    loop {
        match inside.next()? {
            '"' => return Some(inside.as_str()),
            '\\' => drop(inside.next()),
            _ => {}
        }
    }
}

/// `None` for a lifetime, which has no closing quote.
fn after_char(text: &str) -> Option<&str> {
    let mut inside = text.strip_prefix('\'')?.chars();
    if inside.next()? == '\\' {
        inside.next();
        return Some(inside.as_str().split_once('\'')?.1);
    }
    inside.as_str().strip_prefix('\'')
}
