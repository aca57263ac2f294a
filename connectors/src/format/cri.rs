//! The logs that container runtimes write for Kubernetes. Each line has a time, a stream, tags and a message.
//!
//! The runtime splits a long message over several lines, and tags all but the last as partial. A record is all of them.

use std::borrow::Cow;

use super::lines::{LineEnd, Lines, MESSAGE};
use super::{Codec, DecodeError, Layout, LinePart, Opened, ReadLinePart};
use crate::json_text::ObjectWriter;
use crate::stream::ReadBuffer;

const FIELDS: [&str; 3] = ["time", "stream", MESSAGE];
const STREAMS: [&str; 2] = ["stdout", "stderr"];
const NOT_CRI: DecodeError = DecodeError::Invalid(
    "not a container log line: it does not start with a time, stdout or stderr, and F or P; check `format`",
);

pub(super) struct Cri;

impl Codec for Cri {
    fn name(&self) -> &'static str {
        "cri"
    }

    fn description(&self) -> &'static str {
        "A container's log, as Kubernetes keeps it. Lines that the runtime has split are merged."
    }

    fn to_json(&self, record: &[u8], layout: &Layout, out: &mut Vec<u8>) -> Result<bool, DecodeError> {
        // The runtime may split a character too, so the text is decoded only after it has been merged.
        let (last, message) = merge(record).ok_or(NOT_CRI)?;
        let (message, is_lossy) = layout.encoding.decode_without_bom_handling(&message);
        let mut object = ObjectWriter::open(out);
        // The record stands in the file where its last line does, so an earlier line's time could make it late.
        for (name, text) in FIELDS.into_iter().zip([last.time, STREAMS[last.part.stream], &message]) {
            object.text(name, text);
        }
        object.close();
        Ok(is_lossy)
    }

    fn open(&self, _: &mut ReadBuffer, layout: &Layout, _: Option<&str>) -> Opened {
        // A container's carriage returns, as in a progress bar, go into its log as they are.
        Ok(Some(Box::new(Lines { layout: layout.clone(), line_end: LineEnd::FeedOnly })))
    }

    fn fields<'a>(&self, _: &'a Layout) -> Option<Vec<&'a str>> {
        Some(FIELDS.into())
    }

    fn line_parts(&self) -> Option<ReadLinePart> {
        Some(|line| Some(Line::read(line)?.part))
    }
}

struct Line<'a> {
    time: &'a str,
    part: LinePart,
    message: &'a [u8],
}

impl<'a> Line<'a> {
    fn read(line: &'a [u8]) -> Option<Self> {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let mut words = line.splitn(4, |&byte| byte == b' ');
        let (time, stream, tags) = (str::from_utf8(words.next()?).ok()?, words.next()?, words.next()?);
        let is_partial = match tags {
            [first @ (b'P' | b'F')] | [first @ (b'P' | b'F'), b':', ..] => *first == b'P',
            _ => return None,
        };
        let stream = STREAMS.iter().position(|name| name.as_bytes() == stream)?;
        let time = time.trim_start_matches(['\0', '\u{feff}']);
        Some(Self { time, part: LinePart { stream, is_partial }, message: words.next().unwrap_or_default() })
    }
}

/// The last of a record's lines, and the message of them all.
fn merge(record: &[u8]) -> Option<(Line<'_>, Cow<'_, [u8]>)> {
    let mut lines = record.strip_suffix(b"\n").unwrap_or(record).split(|&byte| byte == b'\n').map(Line::read);
    let mut last = lines.next()??;
    let mut message = Cow::Borrowed(last.message);
    for line in lines {
        last = line.filter(|line| last.part.is_partial && line.part.stream == last.part.stream)?;
        message.to_mut().extend_from_slice(last.message);
    }
    Some((last, message))
}
