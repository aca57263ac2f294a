//! Logs whose records are lines of text. Each is written as a JSON object, and read on as one.
//!
//! So paths, `nulls`, derived fields, canonical records and retries are the same for them as for JSON.

pub(crate) mod cri;
mod pattern;
mod syslog;

use encoding_rs::{Encoding, UTF_8};
pub use pattern::Pattern;

use crate::malformed::Flaw;
use crate::{Format, Layout, write_json_string};

/// The field with a line's free text.
const MESSAGE: &str = "message";

/// Writes records that are not JSON in UTF-8 as that.
#[derive(Clone, Debug)]
pub struct Transcriber {
    format: Format,
    pattern: Option<Pattern>,
    encoding: &'static Encoding,
}

impl Transcriber {
    /// `None` if the layout's messages are JSON in UTF-8 already.
    pub fn of(layout: &Layout) -> Option<Self> {
        let Layout { format, encoding, .. } = *layout;
        (format.is_lines() || encoding != UTF_8).then(|| Self { format, pattern: layout.pattern.clone(), encoding })
    }

    /// Whether records are JSON whose brackets and quotes can be found before they are decoded.
    pub(crate) fn keeps_json_framing(&self) -> bool {
        !self.format.is_lines() && self.encoding.is_single_byte()
    }

    /// Appends a record that is not malformed as a JSON object.
    pub fn write_object(&self, record: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        if self.write(record, out).is_err() {
            out.truncate(start);
            out.extend_from_slice(b"{}");
        }
    }

    /// Says whether bytes were replaced that are not of the encoding.
    pub(crate) fn write(&self, record: &[u8], out: &mut Vec<u8>) -> Result<bool, Flaw> {
        // The runtime splits a line in the midst of a character too.
        let joined = (self.format == Format::Cri).then(|| cri::join(record)).transpose()?;
        let (text, is_damaged) = match &joined {
            Some((_, message)) => self.encoding.decode_without_bom_handling(message),
            None => self.encoding.decode_with_bom_removal(record),
        };
        if !self.format.is_lines() {
            out.extend_from_slice(text.trim().as_bytes());
            return Ok(is_damaged);
        }
        // A crash leaves zeros before the next line, and some senders end a message with one.
        let line = text.trim_start_matches(['\0', '\u{feff}']).trim_end_matches(['\0', '\r', '\n']);
        let mut object = Object::open(out);
        match (joined.as_ref(), &self.pattern) {
            (Some((last, _)), _) => last.write(&text, &mut object),
            _ if self.format == Format::Syslog => syslog::write(line, &mut object)?,
            (None, Some(pattern)) => pattern.write(line, &mut object)?,
            (None, None) => object.text(MESSAGE, line),
        }
        object.close();
        Ok(is_damaged)
    }
}

impl Layout {
    /// The fields that its records can have, if the format settles that. A path may go on below each.
    pub fn possible_fields(&self) -> Option<Vec<String>> {
        let names = match (self.format, &self.pattern) {
            (Format::Syslog, _) => syslog::FIELDS.to_vec(),
            (Format::Cri, _) => cri::FIELDS.to_vec(),
            (Format::Text, Some(pattern)) => pattern.names().collect(),
            (Format::Text, None) => vec![MESSAGE],
            _ => return None,
        };
        Some(names.into_iter().map(str::to_owned).collect())
    }

    /// The slots in which a replaced byte spoils a record. Anyone may put such a byte in a log's message, and the line
    /// must not escape its rules by that.
    pub(crate) fn exact_slots(&self) -> Vec<usize> {
        (0..self.fields.len()).filter(|&slot| !self.format.is_lines() || self.fields[slot] != MESSAGE).collect()
    }
}

/// A JSON object that is being written.
struct Object<'a> {
    out: &'a mut Vec<u8>,
    is_empty: bool,
}

impl<'a> Object<'a> {
    fn open(out: &'a mut Vec<u8>) -> Self {
        out.push(b'{');
        Self { out, is_empty: true }
    }

    /// Its value is to be appended.
    fn key(&mut self, name: &str) -> &mut Vec<u8> {
        self.out.extend((!std::mem::take(&mut self.is_empty)).then_some(b','));
        write_json_string(name, self.out);
        self.out.push(b':');
        self.out
    }

    /// Leaves out a field that has no text.
    fn text<'t>(&mut self, name: &str, text: impl Into<Option<&'t str>>) {
        if let Some(text) = text.into() {
            write_json_string(text, self.key(name));
        }
    }

    fn close(self) {
        self.out.push(b'}');
    }
}
