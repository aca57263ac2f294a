//! The lines that container runtimes write for Kubernetes: a time, a stream, tags and a part of the container's line.

use std::borrow::Cow;

use super::{MESSAGE, Object};
use crate::malformed::Flaw;

pub(super) const FIELDS: [&str; 3] = ["time", "stream", MESSAGE];
pub(crate) const STREAMS: [&str; 2] = ["stdout", "stderr"];

pub(crate) struct Line<'a> {
    time: &'a str,
    /// An index of [`STREAMS`].
    pub stream: usize,
    /// Whether the stream's next line goes on with this one.
    pub is_partial: bool,
    content: &'a [u8],
}

impl<'a> Line<'a> {
    pub fn read(line: &'a [u8]) -> Option<Self> {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let mut parts = line.splitn(4, |&byte| byte == b' ');
        let (time, stream, tags) = (str::from_utf8(parts.next()?).ok()?, parts.next()?, parts.next()?);
        let is_partial = match tags {
            [first @ (b'P' | b'F')] | [first @ (b'P' | b'F'), b':', ..] => *first == b'P',
            _ => return None,
        };
        let stream = STREAMS.iter().position(|name| name.as_bytes() == stream)?;
        let time = time.trim_start_matches(['\0', '\u{feff}']);
        Some(Self { time, stream, is_partial, content: parts.next().unwrap_or_default() })
    }

    pub(super) fn write(&self, message: &str, object: &mut Object<'_>) {
        for (name, text) in FIELDS.into_iter().zip([self.time, STREAMS[self.stream], message]) {
            object.text(name, text);
        }
    }
}

/// The last of a record's lines, and the content of them all.
///
/// The record has the time of that line. That is where it stands in the file, so an earlier time could make it late.
pub(super) fn join(record: &[u8]) -> Result<(Line<'_>, Cow<'_, [u8]>), Flaw> {
    let mut lines = record.strip_suffix(b"\n").unwrap_or(record).split(|&byte| byte == b'\n').map(Line::read);
    let mut last = lines.next().flatten().ok_or(Flaw::NotCri)?;
    let mut content = Cow::Borrowed(last.content);
    for line in lines {
        last = line.filter(|line| last.is_partial && line.stream == last.stream).ok_or(Flaw::NotCri)?;
        content.to_mut().extend_from_slice(last.content);
    }
    Ok((last, content))
}
