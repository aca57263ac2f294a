//! Turns CSV rows and log lines that were set aside into JSON objects.
//!
//! A row means nothing without its file's header and dialect, and an entry does not name its file. So the row is looked
//! for, with its very bytes, in each of the source's CSV files and those that were rotated from them. One at its offset
//! counts first, though after a rotation it lies before that.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use corrflow_connectors::{FileReader, MessageDecoder, mended_json};

use super::entry::DlqEntry;
use crate::base::error::Result;
use crate::base::paths::folder_of;
use crate::plan::Source;

const CHUNK_BYTES: usize = 1 << 20;

/// By offset and bytes: the object, or why there is none.
pub(super) type Rows = HashMap<(u64, Vec<u8>), Result<String, String>>;

/// A record that needs no header, as an object.
pub(super) fn object(source: &Source, raw: &[u8]) -> Result<String, String> {
    // A file in any other encoding was UTF-8 before it was cut into records.
    let mut layout = source.layout.clone();
    if source.topic.is_none() && !layout.encoding.is_single_byte() {
        layout.encoding = layout.of_objects().encoding;
    }
    if let (true, Ok(json)) = (layout.is_plain_json(), str::from_utf8(raw)) {
        return Ok(json.to_owned());
    }
    // Once bad bytes are replaced, nothing would tell whether they were in a field that is used.
    let mut decoder = MessageDecoder::new(&layout);
    // The events of a batch are tried one by one.
    if decoder.split(raw).is_none() || mended_json(raw).as_bytes() != raw {
        decoder.decode(raw, |row| row.map(drop)).map_err(|flaw| format!("still malformed: {flaw}"))?;
    }
    let mut object = Vec::new();
    match layout.is_plain_json() {
        true => object.extend_from_slice(raw),
        false => layout.write_object(raw, &mut object),
    }
    Ok(mended_json(&object).into_owned())
}

pub(super) fn csv_files(source: &Source) -> impl Iterator<Item = &PathBuf> {
    source.files.iter().filter(|file| source.layout.format_of(file).has_header())
}

/// Those files that are there, and those beside them whose names go on from theirs.
fn with_rotated(source: &Source) -> BTreeSet<PathBuf> {
    let mut files: BTreeSet<_> = csv_files(source).cloned().collect();
    let folders: BTreeSet<_> = csv_files(source).map(|file| folder_of(file)).collect();
    let stems: BTreeSet<_> = csv_files(source).filter_map(|file| file.file_name()?.to_str()).collect();
    for entry in folders.iter().flat_map(|folder| folder.read_dir()).flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_rotated = name.match_indices(['.', '-', '_']).any(|(at, _)| stems.contains(&name[..at]));
        let opens = || FileReader::open(&entry.path(), &source.layout, true).is_ok();
        files.extend((is_rotated && entry.path().is_file() && opens()).then(|| entry.path()));
    }
    files.retain(|file| file.exists());
    files
}

pub(super) fn find<'a>(source: &Source, entries: impl Iterator<Item = &'a DlqEntry>) -> Result<Rows> {
    let (mut wanted, [mut rows, mut elsewhere]) = (HashMap::<_, Vec<_>>::new(), [Rows::new(), Rows::new()]);
    entries.for_each(|entry| wanted.entry(entry.text.bytes()).or_default().push(entry.origin.offset));
    wanted.values_mut().for_each(|offsets| offsets.sort_unstable());
    let Some(&last) = wanted.values().flatten().max() else { return Ok(rows) };
    for file in with_rotated(source) {
        let (mut reader, mut offset) = (FileReader::open(&file, &source.layout, true)?, 0);
        while offset <= last
            && let Some(chunk) = reader.next_chunk(CHUNK_BYTES)?
        {
            chunk.decode(|span, row| {
                let raw = chunk.raw(span);
                if let Some(offsets) = wanted.get(raw) {
                    let object = row.map_err(|flaw| format!("still malformed: {flaw}")).map(|_| {
                        let mut object = Vec::new();
                        chunk.write_object(span, &mut object);
                        String::from_utf8_lossy(&object).into_owned()
                    });
                    // Those found elsewhere are filed under the first offset that has these bytes.
                    let (found, at) = if offsets.binary_search(&offset).is_ok() {
                        (&mut rows, offset)
                    } else {
                        (&mut elsewhere, offsets[0])
                    };
                    let known = found.entry((at, raw.to_vec())).or_insert_with(|| object.clone());
                    if *known != object {
                        *known = Err("in two files with different headers".to_owned());
                    }
                }
                offset += 1;
            });
        }
    }
    for (raw, offsets) in wanted {
        let first = (offsets[0], raw);
        let Some(object) = elsewhere.get(&first) else { continue };
        for offset in offsets {
            rows.entry((offset, first.1.clone())).or_insert_with(|| object.clone());
        }
    }
    Ok(rows)
}
