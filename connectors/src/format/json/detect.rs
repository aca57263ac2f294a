//! Tells from the start of some input whether it is JSON, and how its records are laid out.

use super::decoder::ObjectDecoder;
use super::extent::{ValueEnd, is_padding};
use super::framing::Framing;
use super::names::Names;
use crate::format::Decoder;
use crate::json_text::string_end;
use crate::row::Row;

/// Whether a file that starts with `head` is a *document*: an array of objects, or objects that each span several
/// lines. JSON lines whose first line is damaged are not.
pub(super) fn is_document(head: &[u8]) -> bool {
    let mut head = head[head.iter().take_while(|byte| is_padding(**byte)).count()..].trim_ascii();
    // A comment above a document is one malformed record. If it hid the document, every line would be malformed.
    while matches!(head, [b'#' | b'`', ..] | [b'/', b'/', ..]) || is_caption(first_line(head)) {
        head = head[first_line(head).len()..].trim_ascii_start();
    }
    let has_line_break = |bytes: &[u8]| memchr::memchr2(b'\n', b'\r', bytes).is_some();
    let Some(elements) = head.strip_prefix(b"[") else {
        return first_object(head).is_some_and(has_line_break);
    };
    let elements = elements.trim_ascii_start();
    let Some(first) = first_object(elements) else {
        // The first object may be damaged, or longer than the head.
        let opens_alone = has_line_break(&head[..head.len() - elements.len()]);
        return elements == b"]" || (elements.starts_with(b"{") && (opens_alone || !has_line_break(head)));
    };
    let is_one_of_many_lines =
        ValueEnd::default().find(head).is_some_and(|end| end < head.len() && !has_line_break(&head[..end]));
    matches!(elements[first.len()..].trim_ascii_start(), [b',' | b']', ..]) && !is_one_of_many_lines
}

fn first_line(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len())]
}

/// Whether it is a line such as `Record 7`, which evtx_dump writes above each object.
pub(super) fn is_caption(line: &[u8]) -> bool {
    line.trim_ascii().strip_prefix(b"Record ").is_some_and(|number| number.iter().all(u8::is_ascii_digit))
}

/// Whether the text is JSON: a document, or lines of which one of the first opens an object.
pub(crate) fn is_json(head: &[u8]) -> bool {
    const LINES: usize = 10;
    let lines =
        head.split(|byte| matches!(byte, b'\n' | b'\r')).map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    let opens_object = |line: &[u8]| line.strip_prefix(b"{").is_some_and(|it| it.trim_ascii_start().starts_with(b"\""));
    head.trim_ascii().is_empty() || is_document(head) || lines.take(LINES).any(opens_object)
}

/// The valid object that `bytes` start with.
fn first_object(bytes: &[u8]) -> Option<&[u8]> {
    let object = &bytes[..ValueEnd::default().find(bytes)?];
    ObjectDecoder::new(Names::new(&[])).decode(object).is_ok().then_some(object)
}

impl Row<'_> {
    /// The value for `records`, if this JSON record lacks `fields` and holds an array of objects that have one.
    pub fn wrapping_field(&self, fields: &[String]) -> Option<String> {
        let record = Some(self.record.as_bytes().trim_ascii_start()).filter(|record| record.starts_with(b"{"))?;
        wrapping_field(&record[..ValueEnd::default().find(record).unwrap_or(record.len())], fields)
    }
}

/// The value for `records` if `head` is the start of JSON whose objects have none of `fields`, but hold an array of
/// objects that have one. With no `fields`, any array of objects will do.
pub(crate) fn wrapping_field(head: &[u8], fields: &[String]) -> Option<String> {
    const MOST_TRIED: usize = 16;
    let mut arrays = Vec::new();
    let mut is_wanted = false;
    each_key(head, |path, value| {
        is_wanted |= fields.iter().any(|field| field == path);
        let holds_objects = value.strip_prefix(b"[").is_some_and(|items| items.trim_ascii_start().starts_with(b"{"));
        if holds_objects && arrays.len() < MOST_TRIED && !arrays.iter().any(|known| known == path) {
            arrays.push(path.to_owned());
        }
    });
    let mut decoder = ObjectDecoder::new(Names::new(fields));
    let mut has_field = |item: &[u8]| {
        decoder.decode(item).is_ok_and(|row| (0..fields.len()).any(|slot| row.has(slot)) || fields.is_empty())
    };
    arrays.into_iter().filter(|_| !is_wanted).find(|path| {
        let framing = Framing::Wrapped(path.as_str().into());
        framing.records(head).take(MOST_TRIED).any(|item| has_field(&head[item]))
    })
}

/// Calls `each` with the dotted path of every key, unless that is very long, and the bytes from its value on.
fn each_key(bytes: &[u8], mut each: impl FnMut(&str, &[u8])) {
    const MAX_PATH_BYTES: usize = 256;
    // For each open object, the length of the path that leads to it.
    let (mut path, mut open, mut at) = (String::new(), Vec::new(), 0);
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'{' => open.push(path.len()),
            b'}' => path.truncate(open.pop().unwrap_or(0)),
            b'"' => {
                at = string_end(bytes, start);
                let (Some(value), Some(&outer)) = (bytes[at..].trim_ascii_start().strip_prefix(b":"), open.last())
                else {
                    continue;
                };
                path.truncate(outer);
                path.extend((outer > 0).then_some('.'));
                path += &serde_json::from_slice::<String>(&bytes[start..at]).unwrap_or_default();
                if path.len() <= MAX_PATH_BYTES {
                    each(&path, value.trim_ascii_start());
                }
            }
            _ => {}
        }
    }
}
