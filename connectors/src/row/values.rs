//! All the values of a record, whether or not they are wanted fields. They are found only when asked for.

use std::fmt::Debug;

use crate::json_text::{NON_FINITE, string_end, unescape};
use crate::simd::plain_end;

/// Cuts a record that is not JSON into its values.
pub(crate) trait Splitter: Debug + Send + Sync {
    fn each_value(&self, record: &str, visit: &mut dyn FnMut(&str));
}

/// Visits the strings, numbers and truth values of the validated object that `text` starts with.
pub(super) fn each_in_json(text: &str, visit: &mut dyn FnMut(&str)) {
    let (bytes, mut at, mut depth, mut unescaped) = (text.as_bytes(), 0, 0_usize, String::new());
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth <= 1 => return,
            b'}' | b']' => depth -= 1,
            b',' | b':' | ..=b' ' => {}
            b'"' => {
                at = plain_end(bytes, at) + 1;
                let has_escapes = bytes.get(at - 1) != Some(&b'"');
                if has_escapes {
                    at = string_end(bytes, start);
                }
                match &text[start + 1..at - 1] {
                    _ if bytes[at..].trim_ascii_start().starts_with(b":") => {}
                    content if has_escapes => {
                        unescaped.clear();
                        unescaped.reserve(content.len());
                        unescape(content, &mut unescaped);
                        visit(&unescaped);
                    }
                    content => visit(content),
                }
            }
            _ => {
                at += bytes[at..].iter().take_while(|byte| !matches!(**byte, b',' | b'}' | b']' | ..=b' ')).count();
                if byte != b'n' && !NON_FINITE.contains(&&bytes[start..at]) {
                    visit(&text[start..at]);
                }
            }
        }
    }
}
