//! Windows-1252, in which spreadsheets save CSV with no mark to say so.
//!
//! Any bytes are valid in it, so it is assumed only for rows that then look like Western European text.

use std::borrow::Cow;

use encoding_rs::WINDOWS_1252;

/// Whether `bytes` hold a well-formed UTF-8 character beyond ASCII, which other encodings rarely do by chance.
pub(super) fn shows_utf8(bytes: &[u8]) -> bool {
    bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii())
}

/// The row as Windows-1252, unless it looks like binary data, damaged UTF-8 or another script.
pub(super) fn western(row: &[u8]) -> Option<Cow<'_, str>> {
    // Words of other scripts consist wholly of high bytes; Western ones have few in a row.
    const MAX_HIGH_RUN: usize = 3;
    let is_unlikely = |byte: &u8| matches!(byte, 0..=8 | 0x0e..=0x1f | 0x7f | 0x81 | 0x8d | 0x8f | 0x90 | 0x9d | 0xff);
    let has_long_run = row.split(u8::is_ascii).any(|run| run.len() > MAX_HIGH_RUN);
    let is_western = !(row.iter().any(is_unlikely) || has_long_run || shows_utf8(row));
    is_western.then(|| WINDOWS_1252.decode_without_bom_handling(row).0)
}

/// The row as UTF-8 if it is that, else as Windows-1252.
pub(super) fn lenient(row: &[u8]) -> Cow<'_, str> {
    str::from_utf8(row).map_or_else(|_| WINDOWS_1252.decode_without_bom_handling(row).0, Cow::Borrowed)
}
