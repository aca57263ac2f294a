//! Rewrites the spellings that mean one thing in PCRE, which Sigma's regular expressions follow, and another in the
//! `regex` crate.

use std::str::Chars;

pub(super) fn translated(pattern: &str) -> String {
    let (mut out, mut rest) = (String::new(), pattern.chars());
    while let Some(character) = rest.next() {
        match character {
            '\\' => _ = escape(&mut rest, &mut out),
            '[' => class(&mut rest, &mut out),
            '{' if !is_repetition(rest.as_str()) => out.push_str("\\{"),
            // It also matches before a final line break.
            '$' => out.push_str("\\n?$"),
            _ => out.push(character),
        }
    }
    out
}

/// Copies what follows a backslash. Returns whether that is a class, such as `\w`.
fn escape(rest: &mut Chars<'_>, out: &mut String) -> bool {
    let escaped = rest.next();
    match escaped {
        Some(literal) if matches!(literal, '<' | '>') || !literal.is_ascii() => out.push(literal),
        Some('h') => out.push_str("[\\t\\p{Zs}]"),
        Some('e') => out.push_str("\\x1b"),
        Some('Z') => out.push_str("\\n?\\z"),
        Some('0') if !rest.as_str().starts_with(|c: char| c.is_digit(8)) => out.push_str("\\x00"),
        Some(letter @ ('p' | 'P' | 'x')) if rest.as_str().starts_with('{') => {
            out.extend(['\\', letter].into_iter().chain(rest.take_while(|c| *c != '}')).chain(['}']));
        }
        other => out.extend(['\\'].into_iter().chain(other)),
    }
    escaped.is_some_and(|letter| "dDwWsShpP".contains(letter))
}

/// Copies what follows a `[`. PCRE's classes do not nest, and have no operators such as `&&` and `--`.
fn class(rest: &mut Chars<'_>, out: &mut String) {
    out.push('[');
    if rest.as_str().starts_with('^') {
        out.extend(rest.next());
    }
    let (start, mut can_start_range, mut ends_range) = (out.len(), false, false);
    while let Some(character) = rest.next() {
        let ahead = rest.as_str();
        let starts_class = ["\\d", "\\D", "\\w", "\\W", "\\s", "\\S"].iter().any(|it| ahead.starts_with(it));
        let mut is_single = true;
        match character {
            ']' if out.len() > start => return out.push(']'),
            '-' if can_start_range && !starts_class && !ahead.starts_with(']') => {
                out.push('-');
                (can_start_range, ends_range) = (false, true);
                continue;
            }
            '\\' => is_single = !escape(rest, out),
            '[' if is_named_class(ahead) => {
                out.extend(['['].into_iter().chain(rest.take_while(|c| *c != ']')).chain([']']));
                is_single = false;
            }
            '[' | ']' | '&' | '~' | '-' => out.extend(['\\', character]),
            _ => out.push(character),
        }
        can_start_range = !std::mem::take(&mut ends_range) && is_single;
    }
}

/// Whether the text after a `[` is like `:alpha:]`.
fn is_named_class(ahead: &str) -> bool {
    ahead.strip_prefix(':').is_some_and(|it| it.trim_start_matches(|c: char| c.is_ascii_lowercase()).starts_with(":]"))
}

/// Whether the text after a `{` is like `2}`, `2,}` or `2,5}`. After any other, the brace is a character.
fn is_repetition(ahead: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let after_least = ahead.trim_start_matches(is_digit);
    let after_most = after_least.strip_prefix(',').map_or(after_least, |most| most.trim_start_matches(is_digit));
    after_least.len() < ahead.len() && after_most.starts_with('}')
}
