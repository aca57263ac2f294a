//! Moves a reader to a position.
//!
//! What a CSV row means depends on the last header above it, and a container's line on the parts before it. No state
//! holds these, so such a file is passed through up to the position, without being decoded.

use super::joiner::{Joiner, PAST_END};
use super::{FileError, FileReader};
use crate::Format;

const PASSING_BYTES: usize = 1 << 18;

impl FileReader {
    /// Goes on at a value of [`Chunk::position_after`](super::Chunk::position_after), or at the first record for 0.
    ///
    /// A compressed or transcoded file is read again up to there, and so is one that [looks back](Self::looks_back).
    pub fn seek(&mut self, position: u64) -> Result<(), FileError> {
        self.syntax()?;
        let Some((first, syntax)) = self.first.clone() else {
            return if position == 0 { Ok(()) } else { Err(self.source.truncated(position)) };
        };
        let position = position.max(first);
        if !self.looks_back() {
            return self.jump(position);
        } else if position < self.position || self.joiner.is_some() || self.oversized.is_some() {
            self.jump(first)?;
            self.syntax = Some(syntax);
            self.joiner.iter_mut().for_each(|joiner| *joiner = Joiner::default());
        }
        let end = self.end.replace(position);
        let outcome = std::iter::from_fn(|| self.next_chunk(PASSING_BYTES).transpose()).try_for_each(|it| it.map(drop));
        self.end = end;
        outcome?;
        if self.position + self.past_end() < position { Err(self.source.truncated(position)) } else { Ok(()) }
    }

    /// Whether its records depend on lines before them, so that a seek takes as long as the file before it is.
    pub fn looks_back(&self) -> bool {
        matches!(self.layout.format, Format::Csv | Format::Cri)
    }

    /// For a file that [looks back](Self::looks_back), and quicker than a seek: the text of the
    /// [landmark](super::Chunk::landmark) at `start`, whose record is followed by the position `after`. With no `start`,
    /// it only checks that the file reaches so far.
    pub fn into_landmark(mut self, start: Option<u64>, after: u64) -> Result<Vec<u8>, FileError> {
        let (end, mut text) = (after.saturating_sub(self.past_end()), Vec::new());
        self.syntax()?;
        if let Some(start) = start {
            self.jump(start)?;
            let most = self.layout.max_record_bytes.saturating_add(2);
            let len = usize::try_from(after.saturating_sub(start)).map_or(most, |len| len.min(most));
            self.source.fill(&mut self.pending, len)?;
            text.extend(self.pending.iter().take(len));
            match self.joiner {
                Some(_) => text.truncate(memchr::memchr(b'\n', &text).unwrap_or(text.len())),
                None => _ = text.pop_if(|last| matches!(last, b'\n' | b'\r')),
            }
        }
        self.jump(end).map(|()| text)
    }

    pub(super) fn past_end(&self) -> u64 {
        if self.joiner.is_some() { PAST_END } else { 0 }
    }

    fn jump(&mut self, position: u64) -> Result<(), FileError> {
        self.oversized = None;
        match position.checked_sub(self.position).filter(|&ahead| ahead <= self.pending.len() as u64) {
            Some(ahead) => self.discard(ahead as usize),
            None => {
                self.source.seek(position)?;
                self.pending.clear();
                self.position = position;
            }
        }
        Ok(())
    }
}
