//! Moves a reader to a position.
//!
//! What a CSV row means depends on the last header above it, and a container's line depends on the partial lines before
//! it. Checkpoints hold neither, so such a file is read again up to the position, without being decoded.

use super::merge::LineMerger;
use super::reader::FileReader;
use crate::stream::FileError;

const SKIPPED_CHUNK_BYTES: usize = 1 << 18;

impl FileReader {
    /// Goes on at a value of [`Chunk::position_after`](super::Chunk::position_after), or at the first record for 0.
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
            self.merger.iter_mut().for_each(LineMerger::reset);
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

    /// Whether its records depend on the lines before them, so that a seek has to read all of those.
    pub fn looks_back(&self) -> bool {
        self.format.has_header() || self.merger.is_some()
    }

    /// Reads the text of the [landmark](super::Chunk::landmark) at `start`, whose record ends at the position `after`.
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
}
