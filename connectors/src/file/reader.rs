//! Cuts a file into chunks of whole records. It does the I/O and finds boundaries, and leaves decoding to the chunks.

use std::fs::{File, Metadata};
use std::path::Path;
use std::sync::Arc;

use super::joiner::{Joined, Joiner, PAST_END};
use super::source::Source;
use super::syntax::{EndSearch, Shape, Syntax};
use super::{Chunk, FileError};
use crate::json::{Framing, Names, is_document, is_json, wrapping_field};
use crate::refine::Refinery;
use crate::{Format, Layout};

/// How much of a file's start its shape is told from. More is read only for a CSV header that is not in it.
pub(super) const HEAD_BYTES: usize = 1 << 16;

/// Reads one file of records. Which records it finds depends neither on chunk sizes nor on where it resumed.
pub struct FileReader {
    pub(super) source: Source,
    /// Its fields are those that are not derived.
    pub(super) layout: Layout,
    refinery: Option<Arc<Refinery>>,
    pub(super) follow: bool,
    /// `None` until a CSV header has been read.
    pub(super) syntax: Option<Arc<Syntax>>,
    /// The text of its own CSV header, and of one that applies if it has none.
    pub(super) header: Option<String>,
    pub(super) earlier_header: Option<String>,
    /// The position of the first record, and the syntax there.
    pub(super) first: Option<(u64, Arc<Syntax>)>,
    /// For a container's log.
    pub(super) joiner: Option<Joiner>,
    /// Text that was read but not handed out yet, and its position.
    pub(super) pending: Vec<u8>,
    pub(super) position: u64,
    /// Where the file counts as ending, whatever follows.
    pub(super) end: Option<u64>,
    /// The start of a record over the size limit, while its rest is being dropped.
    pub(super) oversized: Option<(Vec<u8>, EndSearch)>,
    /// Whether what has been handed out ends in a comma.
    ends_in_comma: bool,
}

impl FileReader {
    /// Opens a file and, for CSV, reads its header.
    ///
    /// `follow` says that the file grows: a last record without a line end, or a header, is then waited for,
    /// unless the file is compressed.
    pub fn open(path: &Path, layout: &Layout, follow: bool) -> Result<Self, FileError> {
        Self::at(path, layout, follow, None)
    }

    /// Opens a file that grows. If it is CSV without a header, an earlier file's [`FileReader::header`] applies.
    pub fn continuing(path: &Path, layout: &Layout, header: Option<&str>) -> Result<Self, FileError> {
        Self::at(path, layout, true, header)
    }

    fn at(path: &Path, layout: &Layout, follow: bool, header: Option<&str>) -> Result<Self, FileError> {
        let format = if layout.format == Format::ByExtension { Format::of_path(path) } else { layout.format };
        Self::new(Source::open(path, layout.encoding, follow)?, Layout { format, ..layout.clone() }, follow, header)
    }

    /// Reads a file that has no extension, so that its start must tell JSON from CSV. Messages call it `name`.
    pub fn of_unnamed(file: File, name: &Path, layout: &Layout) -> Result<Self, FileError> {
        Self::new(Source::new(file, name, layout.encoding, false), layout.clone(), false, None)
    }

    fn new(source: Source, mut layout: Layout, follow: bool, header: Option<&str>) -> Result<Self, FileError> {
        let refinery = Refinery::of(&layout).filter(|_| !layout.format.is_lines()).map(Arc::new);
        if let Some(refinery) = &refinery {
            layout.fields = refinery.inputs().to_vec();
        }
        let mut reader = Self {
            source,
            joiner: (layout.format == Format::Cri).then(Joiner::default),
            layout,
            refinery,
            follow,
            syntax: None,
            header: None,
            earlier_header: header.map(str::to_owned),
            first: None,
            pending: Vec::new(),
            position: 0,
            end: None,
            oversized: None,
            ends_in_comma: false,
        };
        if reader.layout.format == Format::ByExtension {
            reader.source.fill(&mut reader.pending, HEAD_BYTES)?;
            reader.layout.format = if is_json(&reader.pending) { Format::Json } else { Format::Csv };
        }
        reader.syntax()?;
        Ok(reader)
    }

    /// The next records: at most `target_bytes` of them, unless the first needs more.
    ///
    /// `None` is the end of the file. When following, it means "nothing new now", and the call may be repeated.
    pub fn next_chunk(&mut self, target_bytes: usize) -> Result<Option<Chunk>, FileError> {
        loop {
            let lines = self.next_frames(target_bytes)?;
            let is_over = !self.grows() || self.end.is_some_and(|end| end <= self.position + self.past_end());
            let (Some(joiner), Some(syntax)) = (&mut self.joiner, self.syntax.clone()) else { return Ok(lines) };
            let Joined { bytes, records } = match &lines {
                Some(lines) => joiner.join(lines, syntax.max_record_bytes),
                None if is_over => joiner.finish(self.position, self.end.unwrap_or(u64::MAX)),
                None => return Ok(None),
            };
            if lines.is_none() || !records.is_empty() {
                return Ok(Chunk::joined(syntax, bytes, records));
            }
        }
    }

    fn next_frames(&mut self, target_bytes: usize) -> Result<Option<Chunk>, FileError> {
        let mut wanted = target_bytes.max(1);
        while let Some(syntax) = self.syntax()? {
            if self.oversized.is_some() {
                return self.drop_oversized(syntax);
            }
            let left = self.end.and_then(|end| end.saturating_sub(self.position).try_into().ok()).unwrap_or(usize::MAX);
            wanted = wanted.min(left);
            let is_full = self.source.fill(&mut self.pending, wanted)?;
            let window = &self.pending[..wanted.min(self.pending.len())];
            let is_last = if is_full { wanted == left } else { self.has_all() };
            let mut len = if is_last { window.len() } else { syntax.whole_len(window) };
            // A position past a file's end is inside its next line if it has grown since.
            if is_last && is_full && self.grows() && self.joiner.is_some() {
                len = Some(syntax.whole_len(window)).filter(|whole| len - whole <= PAST_END as usize).unwrap_or(len);
            }
            if len > 0 {
                let (position, len) = (self.position, self.rows_above_header(&syntax, len)?);
                if len > 0 {
                    return Ok(Some(Chunk::new(syntax, self.take(len), position)));
                }
            } else if window.len() > syntax.max_record_bytes {
                self.oversized = Some((Chunk::excerpt(window, syntax.max_record_bytes).to_vec(), syntax.end_search()));
            } else if is_full && !is_last {
                wanted = wanted.saturating_mul(2);
            } else {
                break;
            }
        }
        Ok(None)
    }

    /// Once the text has run out: whether no more of it is to be waited for.
    fn has_all(&self) -> bool {
        let reach = self.position + self.pending.len() as u64 + self.past_end();
        !self.grows() || self.joiner.is_some() && self.end.is_some_and(|end| end <= reach)
    }

    /// Makes the file end at a position, so that a record that ends there needs no line end. `None` undoes that.
    pub fn end_at(&mut self, end: Option<u64>) {
        self.end = end;
    }

    /// After [`FileReader::next_chunk`] has given `None`: the end of a last record that still lacks its line end.
    pub fn unfinished(&self) -> Option<u64> {
        let is_unfinished = self.has_begun_record() || self.joiner.as_ref().is_some_and(Joiner::is_open);
        is_unfinished.then(|| self.position + self.pending.len() as u64 + self.past_end())
    }

    fn has_begun_record(&self) -> bool {
        match (&self.oversized, &self.syntax) {
            (Some((_, EndSearch::Json(frame))), _) => frame.has_record(),
            (Some(_), _) => true,
            (None, Some(syntax)) => !syntax.is_gap(&self.pending),
            (None, None) => !self.pending.is_empty(),
        }
    }

    /// Before any chunk is read: the value for [`Layout::records`], if the JSON at the file's start has none of
    /// `fields` but holds an array of objects that have one. With no `fields`, any array of objects will do.
    pub fn wrapping_field(&self, fields: &[String]) -> Option<String> {
        let is_json = matches!(self.syntax.as_ref()?.shape, Shape::Json(..));
        is_json.then(|| wrapping_field(&self.pending, fields)).flatten()
    }

    /// Whether that record is a whole JSON object, so that nothing but its line end can be missing.
    pub fn is_unfinished_whole(&self) -> bool {
        self.layout.format != Format::Csv
            && self.oversized.is_none()
            && self.pending.ends_with(b"}")
            && serde_json::from_slice::<serde_json::Value>(&self.pending).is_ok()
    }

    /// The text of its CSV header, if it has one of its own.
    pub fn header(&self) -> Option<&str> {
        self.header.as_deref()
    }

    /// About how many bytes have not been handed out yet.
    pub fn unread(&self) -> u64 {
        let held = if self.has_begun_record() { self.pending.len() as u64 } else { 0 };
        self.size().unwrap_or(0).saturating_sub(self.consumed()) + held
    }

    /// Of the file that is open, whatever has become of its name.
    pub fn metadata(&self) -> Result<Metadata, FileError> {
        self.source.metadata()
    }

    /// Whether it is gzip or zstd.
    pub fn is_compressed(&self) -> bool {
        self.source.is_compressed()
    }

    /// A number that changes when the file grows, and not when it is gzipped: its uncompressed size, modulo 2³².
    pub fn length(&self) -> u32 {
        self.source.length()
    }

    /// The file's size on disk; `None` for a pipe.
    pub fn size(&self) -> Option<u64> {
        self.source.size()
    }

    /// How many bytes on disk have been read or sought past.
    pub fn consumed(&self) -> u64 {
        self.source.consumed()
    }

    /// What was assumed in order to read the file, such as an encoding, for the user to see.
    ///
    /// Decoding adds to this, so ask once the chunks are decoded. The notes do not name the file.
    pub fn notes(&self) -> Vec<String> {
        let Some(syntax) = &self.syntax else { return vec!["it has no header, and so no records".to_owned()] };
        let notes = match &syntax.shape {
            Shape::Csv(table) => table.notes(),
            _ if self.position == 0 && self.pending.is_empty() => vec!["it is empty".to_owned()],
            Shape::Json(_, Framing::Document | Framing::Wrapped(_)) if self.ends_in_comma && self.has_ended() => {
                vec!["it ends after a comma, inside its array, so it may have been cut short".to_owned()]
            }
            _ => Vec::new(),
        };
        notes.into_iter().chain(syntax.bad_bytes.if_raised()).collect()
    }

    fn has_ended(&self) -> bool {
        !self.grows() && self.pending.is_empty() && self.size().is_none_or(|size| size <= self.consumed())
    }

    pub(super) fn grows(&self) -> bool {
        self.follow && !self.is_compressed()
    }

    pub(super) fn syntax(&mut self) -> Result<Option<Arc<Syntax>>, FileError> {
        if self.syntax.is_none()
            && let Some(encoding) = self.source.encoding()?
        {
            self.layout.encoding = encoding;
            let shape = match self.layout.format {
                Format::Csv => self.read_header()?.map(|table| Shape::Csv(table.into())),
                Format::Syslog | Format::Cri | Format::Text => Some(Shape::Lines(self.layout.clone().into())),
                Format::Json | Format::Debezium | Format::ByExtension => Some(self.read_json_start()?),
            };
            self.syntax = shape.map(|shape| Arc::new(Syntax::new(shape, &self.layout, self.refinery.clone())));
            self.first = self.syntax.clone().map(|syntax| (self.position, syntax));
        }
        Ok(self.syntax.clone())
    }

    fn read_json_start(&mut self) -> Result<Shape, FileError> {
        self.source.fill(&mut self.pending, HEAD_BYTES)?;
        let names = self.refinery.as_deref().map_or_else(|| Names::new(&self.layout.fields), Refinery::names);
        let framing = match &self.layout.records {
            Some(field) => Framing::Wrapped(field.as_str().into()),
            // The shape of a growing file must not depend on how much of it was there at first.
            None if !self.follow && is_document(&self.pending) => Framing::Document,
            None => Framing::Lines,
        };
        Ok(Shape::Json(names.with_nulls(&self.layout.nulls), framing))
    }

    fn drop_oversized(&mut self, syntax: Arc<Syntax>) -> Result<Option<Chunk>, FileError> {
        while let Some((_, search)) = &mut self.oversized {
            let is_full = self.source.fill(&mut self.pending, HEAD_BYTES)?;
            let end = search.find(&self.pending);
            self.discard(end.unwrap_or(self.pending.len()));
            if end.is_some() || !is_full && self.has_all() || self.end.is_some_and(|end| end <= self.position) {
                break;
            } else if !is_full {
                return Ok(None);
            }
        }
        Ok(self.oversized.take().map(|(excerpt, search)| match search {
            EndSearch::Json(frame) => {
                let (record, len) = frame.finish();
                Chunk::of_long_frame(syntax, record, self.position - len as u64..self.position)
            }
            _ => Chunk::oversized(syntax, excerpt, self.position),
        }))
    }

    /// Hands out the first `len` pending bytes. Usually only the short rest is copied.
    fn take(&mut self, len: usize) -> Vec<u8> {
        self.position += len as u64;
        self.ends_in_comma = self.pending[..len].trim_ascii_end().last().map_or(self.ends_in_comma, |it| *it == b',');
        if len < self.pending.capacity() / 2 {
            // A small chunk should not hold on to a large buffer.
            return self.pending.drain(..len).collect();
        }
        let rest = self.pending.split_off(len);
        std::mem::replace(&mut self.pending, rest)
    }

    pub(super) fn discard(&mut self, len: usize) {
        self.position += len as u64;
        self.pending.drain(..len);
    }
}
