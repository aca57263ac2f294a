//! Reads bytes as a file and keeps all that a caller can see of each record.

use std::io::Write;

use corrflow_connectors::{FileError, FileReader, Format, Layout, Row};
use tempfile::NamedTempFile;

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub text: Option<String>,
    pub json: String,
    pub has: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub raw: Vec<u8>,
    pub position_after: u64,
    pub fields: Result<Vec<Field>, String>,
}

pub fn layout(format: Format, fields: &[&str]) -> Layout {
    let fields = fields.iter().map(|&field| field.to_owned()).collect();
    Layout { nulls: vec!["NA".to_owned()], ..Layout::new(format, fields) }
}

pub fn file_of(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    file
}

pub fn fields(row: &Row<'_>, layout: &Layout) -> Vec<Field> {
    let field = |slot| {
        let mut json = Vec::new();
        row.write_json(slot, &mut json);
        Field { text: row.text(slot).map(str::to_owned), json: String::from_utf8(json).unwrap(), has: row.has(slot) }
    };
    (0..layout.fields.len()).map(field).collect()
}

/// Every record that the reader has now.
pub fn drain(reader: &mut FileReader, layout: &Layout, chunk_bytes: usize) -> Result<Vec<Record>, FileError> {
    let mut records = Vec::new();
    while let Some(chunk) = reader.next_chunk(chunk_bytes)? {
        chunk.decode(|span, row| {
            let fields = row.map(|row| fields(row, layout)).map_err(|malformed| malformed.to_string());
            records.push(Record { raw: chunk.raw(span).to_vec(), position_after: chunk.position_after(span), fields });
        });
    }
    Ok(records)
}

/// A file's records in [`brief`], and the reader's notes.
pub fn read(bytes: impl AsRef<[u8]>, layout: &Layout) -> Result<(Vec<String>, Vec<String>), FileError> {
    let mut reader = FileReader::open(file_of(bytes).path(), layout, false)?;
    Ok((brief(&drain(&mut reader, layout, 1 << 16)?), reader.notes()))
}

/// Each record's texts joined by `|`, with `-` for null, or `!` for a malformed one.
pub fn brief(records: &[Record]) -> Vec<String> {
    let texts = |fields: &Vec<Field>| {
        fields.iter().map(|field| field.text.as_deref().unwrap_or("-")).collect::<Vec<_>>().join("|")
    };
    records.iter().map(|record| record.fields.as_ref().map_or("!".to_owned(), texts)).collect()
}

pub fn pick<T: Copy>(random: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Inserts, removes or replaces a few bytes.
pub fn damage(random: &mut fastrand::Rng, bytes: &mut Vec<u8>, alphabet: &[u8]) {
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..3));
        bytes.splice(start..end, random.bool().then(|| pick(random, alphabet)));
    }
}

/// How many seeds a randomized test tries: `usual`, times `FUZZ_SCALE` if that is set.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..usual * std::env::var("FUZZ_SCALE").map_or(1, |scale| scale.parse().unwrap())
}
