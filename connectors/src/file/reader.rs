//! Cuts a file into chunks of whole records. The reader does the I/O and finds boundaries, and decodes nothing.

use std::fs::{File, Metadata};
use std::path::Path;
use std::sync::Arc;

use super::chunk::{Chunk, FileSchema};
use super::merge::{LineMerger, PAST_END};
use crate::format::{Format, Layout, LongFrame, Note, Section, wrapping_field};
use crate::stream::{ByteStream, FileError, HEAD_BYTES, ReadBuffer};

const BAD_BYTES: &str = "it has bytes that are not UTF-8; if all of it is in another encoding, set `encoding`, such as \
                         encoding = \"windows-1252\"";
const SKIPPED_CHUNK_BYTES: usize = 1 << 18;

/// Reads one file of records. Which records it finds depends neither on chunk sizes nor on where it resumed.
pub struct FileReader {
    input: ReadBuffer,
    format: Format,
    layout: Layout,
    /// The layout without its derived fields, as the format gets it.
    read_layout: Layout,
    /// `None` while the file is too short for its format to open it, as before a CSV header.
    schema: Option<Arc<FileSchema>>,
    /// The position of the first record, and the schema there.
    first: Option<(u64, Arc<FileSchema>)>,
    /// The header that applies if the file has none.
    earlier_header: Option<String>,
    merger: Option<LineMerger>,
    /// Where the file counts as ending, whatever follows.
    end: Option<u64>,
    /// A frame over the size limit that is being passed over, and its position.
    long_frame: Option<(Box<dyn LongFrame>, u64)>,
    /// The last byte that was handed out and is not white space.
    last_byte: Option<u8>,
}

impl FileReader {
    /// How the note starts that says a file was [read only up to damage](Layout::ends_at_damage).
    pub const DAMAGE_NOTE: &str = "it is damaged or cut short, and was read only up to there";

    /// Whether a file is EVTX, JSON, or other text, which it calls CSV. That goes by the file's content.
    pub fn format_of(path: &Path, layout: &Layout) -> Result<Format, FileError> {
        let mut input = Self::buffered(ByteStream::open(path, layout.encoding, false)?, layout);
        input.fill(HEAD_BYTES)?;
        let is_evtx = input.stream.is_evtx()? || Format::of_path(path) == Format::EVTX;
        Ok(if is_evtx { Format::EVTX } else { Format::of_content(&input.pending) })
    }

    fn buffered(mut stream: ByteStream, layout: &Layout) -> ReadBuffer {
        stream.ends_at_damage = layout.ends_at_damage;
        ReadBuffer { stream, pending: Vec::new(), position: 0 }
    }

    /// Opens a file, and reads its header if it has one.
    ///
    /// `follow` says that the file may grow. The reader then waits for a header, and for the line end of the last
    /// record, unless the file is compressed.
    pub fn open(path: &Path, layout: &Layout, follow: bool) -> Result<Self, FileError> {
        Self::new(ByteStream::open(path, layout.encoding, follow)?, Some(layout.format_of(path)), layout, None)
    }

    /// Opens a file that may grow. If it lacks a header, an earlier file's [`FileReader::header`] applies.
    pub fn continuing(path: &Path, layout: &Layout, header: Option<&str>) -> Result<Self, FileError> {
        Self::new(ByteStream::open(path, layout.encoding, true)?, Some(layout.format_of(path)), layout, header)
    }

    /// Reads a file that has no extension, so that its content must tell JSON from CSV. Messages call it `name`.
    pub fn of_unnamed(file: File, name: &Path, layout: &Layout) -> Result<Self, FileError> {
        Self::new(ByteStream::new(file, name, layout.encoding, false), layout.format, layout, None)
    }

    fn new(
        stream: ByteStream,
        format: Option<Format>,
        layout: &Layout,
        header: Option<&str>,
    ) -> Result<Self, FileError> {
        let mut input = Self::buffered(stream, layout);
        let format = match format {
            _ if format.is_none_or(Format::is_json) && input.stream.is_evtx()? => Format::EVTX,
            Some(format) => format,
            None => input.fill(HEAD_BYTES).map(|_| Format::of_content(&input.pending))?,
        };
        let layout = Layout { format: Some(format), ..layout.clone() };
        let mut reader = Self {
            input,
            format,
            read_layout: layout.without_derived(),
            layout,
            schema: None,
            first: None,
            earlier_header: header.map(str::to_owned),
            merger: format.0.line_parts().map(LineMerger::new),
            end: None,
            long_frame: None,
            last_byte: None,
        };
        reader.schema()?;
        Ok(reader)
    }

    /// The schema of the next records. It lets the format open the file, if that could not be done before.
    fn schema(&mut self) -> Result<Option<Arc<FileSchema>>, FileError> {
        if self.schema.is_none()
            && let Some(encoding) = self.input.stream.encoding()?
        {
            (self.layout.encoding, self.read_layout.encoding) = (encoding, encoding);
            let syntax = self.format.0.open(&mut self.input, &self.read_layout, self.earlier_header.as_deref())?;
            let (layout, bad_bytes) = (self.layout.clone().into(), Note::new(BAD_BYTES).into());
            self.schema = syntax.map(|syntax| Arc::new(FileSchema { syntax, layout, bad_bytes }));
            self.first = self.schema.clone().map(|schema| (self.input.position, schema));
        }
        Ok(self.schema.clone())
    }

    /// The next records: at most `target_bytes` of them, unless the first needs more.
    ///
    /// `None` is the end of the file. For a followed file it means "nothing new now", and the call may be repeated.
    pub fn next_chunk(&mut self, target_bytes: usize) -> Result<Option<Chunk>, FileError> {
        loop {
            let lines = self.next_frames(target_bytes)?;
            let position = self.input.position;
            let is_over = !self.input.grows() || self.end.is_some_and(|end| end <= position + self.past_end());
            let (Some(merger), Some(schema)) = (&mut self.merger, &self.schema) else { return Ok(lines) };
            let mut merged = Chunk::for_cut_records(schema.clone(), lines.as_ref().map_or(0, Chunk::len));
            match &lines {
                Some(lines) => merger.merge(lines, self.layout.max_record_bytes, &mut merged),
                None if is_over => merger.finish(position, self.end.unwrap_or(u64::MAX), &mut merged),
                None => {}
            }
            if lines.is_none() || merged.has_cut_records() {
                return Ok(Some(merged).filter(Chunk::has_cut_records));
            }
        }
    }

    fn next_frames(&mut self, target_bytes: usize) -> Result<Option<Chunk>, FileError> {
        let (mut wanted, limit) = (target_bytes.max(1), self.layout.max_record_bytes);
        while let Some(schema) = self.schema()? {
            if self.long_frame.is_some() {
                return self.pass_long_frame(schema);
            }
            let (syntax, position) = (&schema.syntax, self.input.position);
            let left = self.end.and_then(|end| end.saturating_sub(position).try_into().ok()).unwrap_or(usize::MAX);
            wanted = wanted.min(left);
            let is_full = self.input.fill(wanted)?;
            let window = &self.input.pending[..wanted.min(self.input.pending.len())];
            let is_last = if is_full { wanted == left } else { self.is_complete() };
            let mut len = if is_last { window.len() } else { syntax.whole_len(window) };
            // A position just past the file's old end lies inside the next line, if the file has grown since.
            if is_last && is_full && self.input.grows() && self.merger.is_some() {
                len = Some(syntax.whole_len(window)).filter(|whole| len - whole <= PAST_END as usize).unwrap_or(len);
            }
            if len > 0 {
                match syntax.section(&mut self.input, len, &self.read_layout)? {
                    Section::Continues(len) => {
                        let bytes = self.input.take(len);
                        self.last_byte = bytes.trim_ascii_end().last().copied().or(self.last_byte);
                        return Ok(Some(Chunk::of_frames(schema, bytes, position)));
                    }
                    Section::Starts(syntax) => {
                        let (layout, bad_bytes) = (schema.layout.clone(), schema.bad_bytes.clone());
                        self.schema = Some(Arc::new(FileSchema { syntax, layout, bad_bytes }));
                    }
                }
            } else if window.len() > limit {
                self.long_frame = Some((syntax.long_frame(window, limit), position));
            } else if is_full && !is_last {
                wanted = wanted.saturating_mul(2);
            } else {
                break;
            }
        }
        Ok(None)
    }

    /// Reads to the end of the frame that is too long to hold, and returns what is kept of it.
    fn pass_long_frame(&mut self, schema: Arc<FileSchema>) -> Result<Option<Chunk>, FileError> {
        while let Some((frame, _)) = &mut self.long_frame {
            let is_full = self.input.fill(HEAD_BYTES)?;
            let end = frame.find_end(&self.input.pending);
            self.input.discard(end.unwrap_or(self.input.pending.len()));
            let is_at_end = !is_full && self.is_complete() || self.end.is_some_and(|end| end <= self.input.position);
            if end.is_some() || is_at_end {
                break;
            } else if !is_full {
                return Ok(None);
            }
        }
        Ok(self.long_frame.take().map(|(frame, position)| {
            let mut chunk = Chunk::for_cut_records(schema, 0);
            match frame.finish() {
                Ok(record) => chunk.push(&record, position, self.input.position, false),
                Err(excerpt) => chunk.push(&excerpt, position, self.input.position, true),
            }
            chunk
        }))
    }

    /// Once the stream has run out: whether there is nothing more to wait for.
    fn is_complete(&self) -> bool {
        !self.input.grows() || self.merger.is_some() && self.end.is_some_and(|end| end <= self.input.end() + PAST_END)
    }

    /// How far past the file's end a position can be.
    fn past_end(&self) -> u64 {
        if self.merger.is_some() { PAST_END } else { 0 }
    }

    /// Goes on at a value of [`Chunk::position_after`], or at the first record for 0.
    ///
    /// A compressed or transcoded file is read again up to there, and so is one that [looks back](Self::looks_back).
    pub fn seek(&mut self, position: u64) -> Result<(), FileError> {
        self.schema()?;
        let Some((first, schema)) = self.first.clone() else {
            return if position == 0 { Ok(()) } else { Err(self.input.stream.truncated(position)) };
        };
        let position = position.max(first);
        if !self.looks_back() {
            return self.jump(position);
        } else if position < self.input.position || self.merger.is_some() || self.long_frame.is_some() {
            self.jump(first)?;
            self.schema = Some(schema);
            self.merger = self.format.0.line_parts().map(LineMerger::new);
        }
        let end = self.end.replace(position);
        let skipped =
            std::iter::from_fn(|| self.next_chunk(SKIPPED_CHUNK_BYTES).transpose()).try_for_each(|it| it.map(drop));
        self.end = end;
        skipped?;
        if self.input.position + self.past_end() < position {
            Err(self.input.stream.truncated(position))
        } else {
            Ok(())
        }
    }

    /// Whether its records depend on the lines before them: a CSV row on the last header above it, or a container's
    /// line on the partial lines before it. Checkpoints hold neither, so a seek has to read those lines again.
    pub fn looks_back(&self) -> bool {
        self.format.has_header() || self.merger.is_some()
    }

    /// Reads the text of the [landmark](Chunk::landmark) at `start`, whose record ends at the position `after`.
    /// With no `start`, it only checks that the file is that long.
    ///
    /// For a file that [looks back](Self::looks_back) this is much quicker than a seek, but reading cannot go on.
    pub fn into_landmark(mut self, start: Option<u64>, after: u64) -> Result<Vec<u8>, FileError> {
        let (end, mut text) = (after.saturating_sub(self.past_end()), Vec::new());
        self.schema()?;
        if let Some(start) = start {
            self.jump(start)?;
            let most = self.layout.max_record_bytes.saturating_add(2);
            let len = usize::try_from(after.saturating_sub(start)).map_or(most, |len| len.min(most));
            self.input.fill(len)?;
            text.extend(self.input.pending.iter().take(len));
            match self.merger {
                Some(_) => text.truncate(memchr::memchr(b'\n', &text).unwrap_or(text.len())),
                None => _ = text.pop_if(|last| matches!(last, b'\n' | b'\r')),
            }
        }
        self.jump(end).map(|()| text)
    }

    fn jump(&mut self, position: u64) -> Result<(), FileError> {
        self.long_frame = None;
        self.input.seek(position)
    }

    /// Makes the file end at a position, so that a record that ends there needs no line end. `None` undoes that.
    pub fn end_at(&mut self, end: Option<u64>) {
        self.end = end;
    }

    /// After [`FileReader::next_chunk`] has returned `None`: the end of a last record that still lacks its line end.
    pub fn unfinished(&self) -> Option<u64> {
        let is_unfinished = self.has_begun_record() || self.merger.as_ref().is_some_and(LineMerger::is_open);
        is_unfinished.then(|| self.input.end() + self.past_end())
    }

    /// Whether that record is a whole JSON object, so that only its line end can be missing.
    pub fn is_unfinished_whole(&self) -> bool {
        !self.format.has_header()
            && self.long_frame.is_none()
            && self.input.pending.ends_with(b"}")
            && serde_json::from_slice::<serde_json::Value>(&self.input.pending).is_ok()
    }

    fn has_begun_record(&self) -> bool {
        match (&self.long_frame, &self.schema) {
            (Some((frame, _)), _) => frame.has_record(),
            (None, Some(schema)) => !schema.syntax.is_gap(&self.input.pending),
            (None, None) => !self.input.pending.is_empty(),
        }
    }

    /// Before any chunk is read: the value for [`Layout::records`], if the JSON at the file's start has none of
    /// `fields` but holds an array of objects that have one. With no `fields`, any array of objects will do.
    pub fn wrapping_field(&self, fields: &[String]) -> Option<String> {
        (self.schema.is_some() && self.format.is_json()).then(|| wrapping_field(&self.input.pending, fields))?
    }

    /// The text of a followed file's header, if it has one of its own.
    pub fn header(&self) -> Option<&str> {
        self.first.as_ref()?.1.syntax.header()
    }

    /// About how many bytes have not been handed out yet.
    pub fn unread(&self) -> u64 {
        let held = if self.has_begun_record() { self.input.pending.len() as u64 } else { 0 };
        self.size().unwrap_or(0).saturating_sub(self.consumed()) + held
    }

    /// The metadata of the open file, even if it has been renamed or removed.
    pub fn metadata(&self) -> Result<Metadata, FileError> {
        self.input.stream.metadata()
    }

    /// Whether it is gzip or zstd.
    pub fn is_compressed(&self) -> bool {
        self.input.stream.is_compressed()
    }

    /// A number that changes when the file grows, and not when it is gzipped: its uncompressed size, modulo 2³².
    pub fn length(&self) -> u32 {
        self.input.stream.length()
    }

    /// The file's size on disk; `None` for a pipe.
    pub fn size(&self) -> Option<u64> {
        self.input.stream.size()
    }

    /// How many bytes on disk have been read or skipped.
    pub fn consumed(&self) -> u64 {
        self.input.stream.consumed()
    }

    /// What was assumed in order to read the file, such as an encoding, for the user to see.
    ///
    /// Decoding adds to this, so ask once the chunks are decoded. The notes do not name the file.
    pub fn notes(&self) -> Vec<String> {
        let Some(schema) = &self.schema else { return vec!["it has no header, and so no records".to_owned()] };
        let is_all_read = self.input.pending.is_empty() && self.size().is_none_or(|size| size <= self.consumed());
        let notes = if self.input.end() == 0 && !self.format.has_header() {
            vec!["it is empty".to_owned()]
        } else {
            schema.syntax.notes(self.last_byte.filter(|_| is_all_read && !self.input.grows()))
        };
        let damage = self.input.stream.damage.as_ref().map(|cause| format!("{}: {cause}", Self::DAMAGE_NOTE));
        notes.into_iter().chain(damage).chain(schema.bad_bytes.if_raised()).collect()
    }
}
