//! A JSON frame that is too long to hold. Its record may still be short, as after padding or a wrapper's other fields.

use crate::json::Search;

pub(super) struct Overrun {
    search: Search,
    /// The start of what may be the record, up to a byte over the limit, and its place in the frame.
    kept: Vec<u8>,
    kept_from: usize,
    most_kept: usize,
    seen: usize,
}

impl Overrun {
    pub fn new(search: Search, max_record_bytes: usize) -> Self {
        Self { search, kept: Vec::new(), kept_from: 0, most_kept: max_record_bytes.saturating_add(1), seen: 0 }
    }

    /// How many bytes of this piece belong to the frame, if it ends in it.
    pub fn find(&mut self, piece: &[u8]) -> Option<usize> {
        let end = self.search.find(piece);
        let (piece, start) = (&piece[..end.unwrap_or(piece.len())], self.search.earliest_start());
        if std::mem::replace(&mut self.kept_from, start) != start {
            self.kept.clear();
        }
        self.kept.extend(piece.iter().skip(start.saturating_sub(self.seen)).take(self.most_kept - self.kept.len()));
        self.seen += piece.len();
        end
    }

    pub fn has_record(&self) -> bool {
        self.search.record().is_some()
    }

    /// The record, which is cut if it is over the limit, and the frame's length.
    pub fn finish(mut self) -> (Vec<u8>, usize) {
        self.kept.truncate(self.search.record().map_or(0, |record| record.len()));
        (self.kept, self.seen)
    }
}
