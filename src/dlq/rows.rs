//! Turns CSV rows that were set aside into JSON objects.
//!
//! A row means nothing without its file's header and dialect, and an entry does not name its file. So the row is looked
//! for, at its offset and with its very bytes, in each of the source's CSV files.

use std::collections::HashMap;
use std::path::PathBuf;

use corrflow_connectors::{FileReader, Format};

use super::entry::Entry;
use crate::error::Result;
use crate::plan::Source;

const CHUNK_BYTES: usize = 1 << 20;

/// By offset and bytes: the object, or why there is none.
pub(super) type Rows = HashMap<(u64, Vec<u8>), Result<String, String>>;

pub(super) fn csv_files(source: &Source) -> impl Iterator<Item = &PathBuf> {
    source.files.iter().filter(|file| match source.layout.format {
        Format::ByExtension => Format::of_path(file) == Format::Csv,
        format => format == Format::Csv,
    })
}

pub(super) fn find<'a>(source: &Source, entries: impl Iterator<Item = &'a Entry>) -> Result<Rows> {
    let (mut wanted, mut rows) = (HashMap::<_, Vec<_>>::new(), Rows::new());
    entries.for_each(|entry| wanted.entry(entry.offset).or_default().push(entry.bytes()));
    let Some(&last) = wanted.keys().max() else { return Ok(rows) };
    for file in csv_files(source) {
        let (mut reader, mut offset) = (FileReader::open(file, &source.layout, true)?, 0);
        while offset <= last
            && let Some(chunk) = reader.next_chunk(CHUNK_BYTES)?
        {
            chunk.decode(|span, row| {
                let raw = chunk.raw(span);
                if wanted.get(&offset).is_some_and(|texts| texts.iter().any(|text| text == raw)) {
                    let object = row.map_err(|flaw| format!("still malformed: {flaw}")).map(|_| {
                        let mut object = Vec::new();
                        chunk.write_object(span, &mut object);
                        String::from_utf8_lossy(&object).into_owned()
                    });
                    let known = rows.entry((offset, raw.to_vec())).or_insert_with(|| object.clone());
                    if *known != object {
                        *known = Err("in two files with different headers".to_owned());
                    }
                }
                offset += 1;
            });
        }
    }
    Ok(rows)
}
