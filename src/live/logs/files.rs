//! Files that grow. Each is a partition, known by its name; an unterminated last line waits.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use corrflow_connectors::{FileError, FileReader, Layout};

use super::{Headway, Log, Lost, Polled};
use crate::engine::PartitionStanding;
use crate::error::Result;
use crate::input::{Cursor, Extractor};
use crate::live::manifest::Loss;
use crate::pipeline::Patterns;

struct File {
    name: String,
    path: PathBuf,
    /// `None` if the name leads to no file, or not to the one that was being read.
    reader: Option<(FileReader, Inode)>,
    position: u64,
    headway: Headway,
}

type Inode = Option<(u64, u64)>;

fn inode(path: &Path) -> Inode {
    path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

pub(super) struct Files {
    layout: Layout,
    patterns: Patterns,
    extractor: Extractor,
    files: HashMap<u32, File>,
}

impl Files {
    pub fn new(layout: Layout, patterns: Patterns, extractor: Extractor) -> Self {
        Self { layout, patterns, extractor, files: HashMap::new() }
    }
}

impl Log for Files {
    fn open(&mut self, partition: u32, log: &str, cursor: &Cursor) -> Result<()> {
        let path = self.patterns.path(log);
        let reader = open(&path, &self.layout, cursor)?;
        let headway = Headway { behind: true, ..Headway::default() };
        self.files.insert(partition, File { name: log.to_owned(), path, reader, position: cursor.position, headway });
        Ok(())
    }

    fn poll(&mut self, partition: u32, max_bytes: usize) -> Result<Polled> {
        let Some(file) = self.files.get_mut(&partition) else { return Ok(Polled::Nothing) };
        // Asked first: what is written to a file just before it is replaced must still be read.
        let (now, named) = (Instant::now(), inode(&file.path));
        if file.reader.is_none() && file.position == 0 {
            file.reader = open(&file.path, &self.layout, &Cursor::at(0))?;
        }
        let is_replaced = match file.reader.as_mut().map(|(reader, inode)| (reader.next_chunk(max_bytes), *inode)) {
            Some((Ok(Some(chunk)), _)) => {
                let block = self.extractor.chunk(chunk);
                file.position =
                    block.records().len().checked_sub(1).map_or(file.position, |last| block.position_after(last));
                let size = file.path.metadata().map_or(0, |metadata| metadata.len());
                (file.headway.behind, file.headway.backlog) = (true, size.saturating_sub(file.position));
                return Ok(Polled::Records(block));
            }
            Some((Err(FileError::Truncated { .. }), _)) => true,
            Some((Err(error), _)) => return Err(error.into()),
            Some((Ok(None), inode)) => named.is_some() && named != inode,
            // A file that was removed, as old ones are, is merely silent.
            None => named.is_some() && file.position > 0,
        };
        file.headway = Headway { caught_up_at: Some(now), ..Headway::default() };
        if !is_replaced {
            return Ok(Polled::Nothing);
        }
        let message =
            format!("{:?} was cut short or replaced after {} bytes of it were read", file.path, file.position);
        Ok(Polled::Lost(Lost { reason: Loss::Replaced, message, log: file.name.clone(), position: 0 }))
    }

    fn headway(&mut self, partition: u32) -> Headway {
        self.files.get(&partition).map(|file| file.headway).unwrap_or_default()
    }

    fn discover(&mut self, known: &[PartitionStanding]) -> Result<Vec<(String, u64)>> {
        let mut seen: HashSet<_> = known.iter().map(|partition| partition.log.clone()).collect();
        Ok(self.patterns.names().into_iter().filter(|name| seen.insert(name.clone())).map(|name| (name, 0)).collect())
    }
}

fn open(path: &Path, layout: &Layout, cursor: &Cursor) -> Result<Option<(FileReader, Inode)>, FileError> {
    let inode @ Some(_) = inode(path) else { return Ok(None) };
    let mut reader = FileReader::open(path, layout, true)?;
    if !cursor.is_in(&mut reader)? {
        return Ok(None);
    }
    match if cursor.position > 0 { reader.seek(cursor.position) } else { Ok(()) } {
        Err(FileError::Truncated { .. }) => Ok(None),
        outcome => outcome.map(|()| Some((reader, inode))),
    }
}
