//! Values in the two common forms of `key=value` text: logfmt and ArcSight's Common Event Format.
//!
//! Both are read from the start, so that what looks like a pair inside another's value is not taken for one. Of a key
//! that is repeated the first counts, since text that others control is usually appended.

use std::borrow::Cow;

/// The header of an event after `CEF:`, by the names of ArcSight's dictionary.
const CEF_HEADER: [&str; 7] =
    ["version", "deviceVendor", "deviceProduct", "deviceVersion", "deviceEventClassId", "name", "severity"];

/// A way to write pairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairs {
    /// `user=ann msg="no entry"`
    Logfmt,
    /// `CEF:0|Acme|Wall|1|7|Scan|5|suser=ann msg=no entry`
    Cef,
}

impl Pairs {
    /// The value of a key, with its escapes undone.
    pub(super) fn value<'a>(self, text: &'a str, key: &str) -> Option<Cow<'a, str>> {
        match self {
            Self::Logfmt => logfmt(text).find(|(own, _)| *own == key).map(|(_, value)| value.text()),
            Self::Cef => cef(text).find(|(own, _)| *own == key).map(|(_, value)| value.text()),
        }
    }

    /// The keys that the text has, in order.
    pub fn keys(self, text: &str) -> Vec<&str> {
        match self {
            Self::Logfmt => logfmt(text).map(|(key, _)| key).collect(),
            Self::Cef => cef(text).map(|(key, _)| key).collect(),
        }
    }
}

/// A value as written, and the characters that a backslash escapes in it.
struct Written<'a>(&'a str, &'static str);

impl<'a> Written<'a> {
    /// Any other backslash stays, as in a Windows path that its writer did not escape.
    fn text(self) -> Cow<'a, str> {
        let Self(mut rest, escaped) = self;
        if !rest.contains('\\') {
            return rest.into();
        }
        let mut text = String::new();
        while let Some((before, after)) = rest.split_once('\\') {
            text.push_str(before);
            let code = || u32::from_str_radix(after.get(1..5)?, 16).ok().and_then(char::from_u32);
            let (character, len) = match after.chars().next().filter(|next| escaped.contains(*next)) {
                Some('n') => ('\n', 1),
                Some('r') => ('\r', 1),
                Some('t') => ('\t', 1),
                Some('u') => code().map_or(('\\', 0), |character| (character, 5)),
                Some(itself) => (itself, 1),
                None => ('\\', 0),
            };
            text.push(character);
            rest = &after[len..];
        }
        (text + rest).into()
    }
}

/// The index of the first `wanted` that no backslash escapes.
fn find_unescaped(text: &str, wanted: u8) -> Option<usize> {
    let mut is_escaped = false;
    text.bytes().position(|byte| {
        let is_it = !is_escaped && byte == wanted;
        is_escaped = !is_escaped && byte == b'\\';
        is_it
    })
}

/// The text up to a closing quote, and what follows that. A line that was cut short has none.
fn quoted(text: &str) -> (&str, &str) {
    find_unescaped(text, b'"').map_or((text, ""), |close| (&text[..close], &text[close + 1..]))
}

/// Words without `=` are passed over, so a log's prefix does no harm.
fn logfmt(mut rest: &str) -> impl Iterator<Item = (&str, Written<'_>)> {
    std::iter::from_fn(move || {
        loop {
            rest = rest.trim_start();
            if let Some(inside) = rest.strip_prefix('"') {
                rest = quoted(inside).1;
                continue;
            }
            let (key, after) = rest.split_at(rest.find(|it: char| it == '=' || it.is_whitespace())?);
            rest = after;
            let Some(after) = after.strip_prefix('=') else { continue };
            let (value, escaped);
            ((value, rest), escaped) = match after.strip_prefix('"') {
                Some(inside) => (quoted(inside), "\\\"nrtu"),
                None => (after.split_at(after.find(char::is_whitespace).unwrap_or(after.len())), ""),
            };
            return Some((key, Written(value, escaped)));
        }
    })
}

/// What stands before `CEF:`, such as a syslog header, is passed over.
fn cef(text: &str) -> impl Iterator<Item = (&str, Written<'_>)> {
    let (mut rest, mut header) = (text.split_once("CEF:").map(|(_, event)| event), CEF_HEADER.into_iter());
    std::iter::from_fn(move || {
        let text = rest.take()?;
        if let Some(name) = header.next() {
            let end = find_unescaped(text, b'|');
            rest = end.map(|end| &text[end + 1..]);
            return Some((name, Written(text[..end.unwrap_or(text.len())].trim(), "\\|")));
        }
        let (start, equals) = next_cef_key(text, true)?;
        let after = &text[equals + 1..];
        let end = next_cef_key(after, false).map_or(after.len(), |(start, _)| start);
        rest = Some(&after[end..]);
        Some((&text[start..equals], Written(after[..end].trim_end(), "\\=nr")))
    })
}

/// Where the next key starts, and where its `=` is. A value may hold spaces, and a URL's `=` may be unescaped.
fn next_cef_key(text: &str, may_be_first: bool) -> Option<(usize, usize)> {
    let is_in_key = |it: char| it.is_ascii_alphanumeric() || "_.-[]".contains(it);
    text.match_indices('=').find_map(|(equals, _)| {
        let before = text[..equals].trim_end_matches(is_in_key);
        let is_apart = before.ends_with(char::is_whitespace) || before.is_empty() && may_be_first;
        (is_apart && before.len() < equals).then_some((before.len(), equals))
    })
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::Pairs::{self, Cef, Logfmt};

    #[track_caller]
    fn reads(pairs: Pairs, text: &str, expected: &[(&str, &str)]) {
        let found: Vec<_> = pairs.keys(text).into_iter().map(|key| (key, pairs.value(text, key).unwrap())).collect();
        assert_eq!(found, expected.iter().map(|(key, value)| (*key, (*value).into())).collect::<Vec<_>>());
    }

    #[test]
    fn logfmt_values_may_be_quoted_and_hide_no_pairs() {
        let text = r#"INFO "a id=1" msg="no \"user=root\"\n\u00e9" user=C:\new url=/?a=b empty= flag cut="so f"#;
        let rest = [("user", r"C:\new"), ("url", "/?a=b"), ("empty", ""), ("cut", "so f")];
        reads(Logfmt, text, &[&[("msg", "no \"user=root\"\né")], &rest[..]].concat());
        assert_eq!(Logfmt.value("ruser=a user=b user=c", "user").unwrap(), "b");
    }

    #[test]
    fn cef_has_a_header_and_values_with_spaces() {
        let text = r"gate CEF:0|Acme|Wall \| 2|1.0|7|Port scan|5|src=192.0.2.7 msg=a dst\=b | c\\d\n  request=/?a=b c=";
        let header = super::CEF_HEADER.into_iter().zip(["0", "Acme", "Wall | 2", "1.0", "7", "Port scan", "5"]);
        let pairs = [("src", "192.0.2.7"), ("msg", "a dst=b | c\\d\n"), ("request", "/?a=b"), ("c", "")];
        reads(Cef, text, &header.chain(pairs).collect::<Vec<_>>());
        reads(Cef, "src=192.0.2.7", &[]);
    }

    #[test]
    fn what_is_written_reads_back_and_damage_causes_no_panic() {
        let pieces = ["x", "é", " ", "=", "\"", "\\", "|", "\n", " k1=", "\\u00", "CEF:"];
        for seed in 0..3000 {
            let random = &mut Rng::with_seed(seed);
            let mut noise = || (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
            let values = [noise() + "x", noise() + "x", noise() + "x"];
            let escaped = |value: &str, sign: &str| {
                value.replace('\\', r"\\").replace(sign, &format!("\\{sign}")).replace('\n', r"\n")
            };
            let (mut logfmt, mut cef) = (String::new(), "CEF:0|a|b|1|2|c|3|".to_owned());
            for (index, value) in values.iter().enumerate() {
                logfmt += &format!("k{index}=\"{}\" ", escaped(value, "\""));
                cef += &format!("k{index}={} ", escaped(value, "="));
            }
            let damage = noise();
            for (pairs, mut text) in [(Logfmt, logfmt), (Cef, cef)] {
                assert_eq!(["k0", "k1", "k2"].map(|key| pairs.value(&text, key).unwrap().into_owned()), values);
                let (at, _) = text.char_indices().nth(random.usize(..text.chars().count())).unwrap();
                text.replace_range(at..if random.bool() { at } else { text.len() }, &damage);
                assert!(pairs.keys(&text).iter().all(|key| pairs.value(&text, key).is_some()), "seed {seed}");
            }
        }
    }
}
