//! A table's files, read whole, and how they differ from the rows that are held.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use corrflow_connectors::{FileError, FileReader};
use corrflow_dataflows::runtime::{each_value, push_text, split_text};
use corrflow_dataflows::{Roles, Time};

use super::difference::{History, difference};
use crate::engine::HeldRows;
use crate::engine::input::{Block, Extractor, FileDigest, Remark, Target, TimeResolver, record_hash};
use crate::plan::Source;
use crate::record::{EARLIEST, QuarantineReason};
use crate::state::commit_log::table_edit::{RowEffect, TableRow, encode};

const CHUNK_BYTES: usize = 1 << 20;
/// The most that is kept of a row's text, so that it fits a manifest.
const MOST_TEXT_BYTES: usize = 64 << 10;

pub(super) struct TableContents(Vec<TableFile>);

struct TableFile {
    name: String,
    blocks: Vec<Block>,
    /// How many of its records take effect. The last may be left out while it is being written.
    records: usize,
}

/// A record, with the number of its file and its offset there.
#[derive(Clone, Copy)]
struct FileRecord<'a> {
    place: (u32, u64),
    block: &'a Block,
    index: usize,
}

/// A row's cells, and where the file has it.
#[derive(Clone, Copy)]
struct RowVersion<'a>(&'a [u8], Option<FileRecord<'a>>);

impl PartialEq for RowVersion<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl TableFile {
    fn lines(&self, number: u32) -> impl Iterator<Item = FileRecord<'_>> {
        let all = self.blocks.iter().flat_map(|block| (0..block.records().len()).map(move |index| (block, index)));
        let numbered = (0..).zip(all).take(self.records);
        numbered.map(move |(offset, (block, index))| FileRecord { place: (number, offset), block, index })
    }

    fn digest(&self, records: usize) -> FileDigest {
        let mut hasher = blake3::Hasher::new();
        self.lines(0).take(records).for_each(|line| _ = hasher.update(line.block.text(line.index)).update(b"\n"));
        FileDigest { name: self.name.clone(), records, hash: record_hash(hasher.finalize().as_bytes()) }
    }
}

impl FileRecord<'_> {
    fn row(self, effect: RowEffect, has_text: bool) -> TableRow {
        let text = if has_text { self.block.text(self.index) } else { &[] };
        let ((partition, offset), time) = (self.place, self.block.records()[self.index].time.max(EARLIEST));
        let remarks = self.block.decoded.remarks.on(self.index..self.index + 1);
        let non_numbers =
            remarks.iter().filter_map(|(_, it)| if let Remark::NonNumber(it) = it { Some(it.clone()) } else { None });
        let text = encode(&text[..text.len().min(MOST_TEXT_BYTES)]);
        TableRow { partition, offset, time, effect, form: None, text, non_numbers: non_numbers.collect() }
    }
}

impl TableContents {
    pub fn read(source: &Source, extractor: &Extractor, paths: &[PathBuf]) -> Result<Self, FileError> {
        let read = |path: &PathBuf| {
            let (mut reader, mut blocks) = (FileReader::open(path, &source.layout, false)?, Vec::new());
            let mut time_resolver = TimeResolver::default();
            while let Some(chunk) = reader.next_chunk(CHUNK_BYTES)? {
                let mut block = extractor.chunk(chunk);
                time_resolver.resolve(&mut block, source, Some(crate::base::clock::now()));
                blocks.push(block);
            }
            let records = blocks.iter().map(|block| block.records().len()).sum();
            Ok(TableFile { name: source.patterns.name(path), blocks, records })
        };
        paths.iter().map(read).collect::<Result<_, _>>().map(Self)
    }

    pub fn digests(&self) -> Vec<FileDigest> {
        self.0.iter().map(|file| file.digest(file.records)).collect()
    }

    /// Whether the files have only grown since `digests` were taken.
    pub fn extends(&self, digests: &[FileDigest]) -> bool {
        let files: HashMap<_, _> = self.0.iter().map(|file| (&file.name, file)).collect();
        digests.iter().all(|it| files.get(&it.name).is_some_and(|file| file.digest(it.records) == *it))
    }

    /// Leaves out a file's last record, unless that has taken effect already. Says whether it did.
    pub fn drop_last(&mut self, file: usize, digests: &[FileDigest]) -> bool {
        let file = &mut self.0[file];
        let is_new = file.records > digests.iter().find(|it| it.name == file.name).map_or(0, |it| it.records);
        file.records -= usize::from(is_new);
        is_new
    }

    pub fn unseen(&self) -> Vec<usize> {
        let mut blocks = self.0.iter().flat_map(|file| &file.blocks).map(|block| &block.decoded.unseen);
        let first = blocks.next().cloned().unwrap_or_default();
        blocks.fold(first, |all, unseen| all.into_iter().filter(|slot| unseen.contains(slot)).collect())
    }

    /// The updates that make the held rows the same as the files. Also the rows that cannot be used,
    /// each with a hash that identifies it. A row whose time is after `latest` is one of those.
    pub fn compare(&self, held: &HeldRows<'_>, has_time: bool, latest: Time) -> (Vec<TableRow>, Vec<(u64, TableRow)>) {
        let (mut unusable, mut hashes) = (Vec::new(), BTreeSet::new());
        let mut wanted = HashMap::<&[u8], History<RowVersion<'_>>>::new();
        for line in (0..).zip(&self.0).flat_map(|(number, file)| file.lines(number)) {
            let (block, record) = (line.block, &line.block.records()[line.index]);
            let error = || block.error(line.index).unwrap_or_default().to_owned();
            let effect = match (record.invalid, held.own(block.matches(record))) {
                (Some(QuarantineReason::BadTime), _) => RowEffect::BadTime(error()),
                (Some(_), _) => RowEffect::Malformed(error()),
                (None, None) => continue,
                (None, Some(found)) if found.target == Target::Null => RowEffect::NoKey(found.roles),
                (None, Some(found)) if record.time > latest => {
                    RowEffect::Update(found.roles, encode(block.bytes(&found.body)))
                }
                (None, Some(found)) => {
                    let Some((key, cells)) = split_text(block.bytes(&found.body)).and_then(both) else { continue };
                    for key in each_value(key) {
                        let version = (!found.roles.is_empty()).then_some(RowVersion(cells, Some(line)));
                        wanted.entry(key.as_bytes()).or_default().insert(record.time, version);
                    }
                    continue;
                }
            };
            let mut hash = record_hash(block.text(line.index));
            while !hashes.insert(hash) {
                hash = record_hash(&[hash.to_le_bytes(), (unusable.len() as u64).to_le_bytes()].concat());
            }
            unusable.push((hash, line.row(effect, true)));
        }
        let mut rows = Vec::new();
        let mut differ = |key: &[u8], updates: &[TableUpdate<'_>], wanted: History<RowVersion<'_>>| {
            let history =
                updates.iter().map(|(at, cells)| (at.time, cells.map(|cells| RowVersion(cells, None)))).collect();
            let places: HashMap<_, _> =
                updates.iter().map(|(at, _)| (at.time, (at.partition, at.offset + 1))).collect();
            for (time, version) in difference(history, &wanted, held.late_before.max(EARLIEST), held.ttl) {
                let row = match version.and_then(|RowVersion(cells, line)| Some((cells, line?))) {
                    Some((cells, line)) => {
                        let found = held.own(line.block.matches(&line.block.records()[line.index]));
                        let mut body = Vec::new();
                        [key, cells].into_iter().for_each(|text| push_text(&mut body, text));
                        line.row(
                            RowEffect::Update(found.map(|it| it.roles).unwrap_or_default(), encode(&body)),
                            has_time,
                        )
                    }
                    None => removal(key),
                };
                let (partition, offset) =
                    (row.partition, row.offset).max(places.get(&time).copied().unwrap_or_default());
                rows.push(TableRow { partition, offset, time, ..row });
            }
        };
        held.each_row(&mut |key, updates| {
            differ(key.as_bytes(), updates, wanted.remove(key.as_bytes()).unwrap_or_default());
        });
        wanted.into_iter().for_each(|(key, wanted)| differ(key, &[], wanted));
        (rows, unusable)
    }
}

type TableUpdate<'a> = (corrflow_dataflows::Position, Option<&'a [u8]>);

fn both<'a>((key, rest): (&'a [u8], &'a [u8])) -> Option<(&'a [u8], &'a [u8])> {
    Some((key, split_text(rest)?.0))
}

/// A row that removes a key. Unlike a tombstone it has a cell, so that it takes effect at its own time.
fn removal(key: &[u8]) -> TableRow {
    let (mut cells, mut body) = (Vec::new(), Vec::new());
    push_text(&mut cells, &[]);
    [key, &cells].into_iter().for_each(|text| push_text(&mut body, text));
    let effect = RowEffect::Update(Roles::default(), encode(&body));
    TableRow {
        partition: 0,
        offset: 0,
        time: EARLIEST,
        effect,
        form: None,
        text: String::new(),
        non_numbers: Vec::new(),
    }
}
