//! A ledger in files, for output that goes to a folder.
//!
//! Each file is named by its position, a number. Each line is one commit: a checksum, then its entries, all separated
//! by tabs. A line that was torn can only be the last, and is dropped.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use corrflow_connectors::private;

use super::Ledger;
use crate::base::error::{Error, Result};

const CHECKSUM_CHARS: usize = 16;

pub(crate) struct FileLedger {
    folder: PathBuf,
    positions: Vec<u64>,
    /// The last file, once this run has written to it.
    file: Option<File>,
    pending: Vec<u8>,
}

impl FileLedger {
    pub fn open(folder: &Path) -> Result<Self> {
        let names = private::create_folder(folder).and_then(|()| fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>());
        let names = names.map_err(|cause| Error::writing_to(folder, &cause))?;
        let mut positions: Vec<_> = names.iter().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        positions.sort_unstable();
        Ok(Self { folder: folder.to_owned(), positions, file: None, pending: Vec::new() })
    }

    fn path(&self, position: u64) -> PathBuf {
        self.folder.join(format!("{position:012}"))
    }

    /// Makes the next commit start a file, and gives its position. Every run starts one, so none follows a torn line.
    fn roll(&mut self) -> u64 {
        self.file = None;
        self.positions.last().map_or(0, |last| last + 1)
    }

    fn write_line(&mut self, line: &[u8]) -> io::Result<()> {
        let mut file = match self.file.take() {
            Some(file) => file,
            None => {
                let position = self.roll();
                let file = private::file().write(true).create_new(true).open(self.path(position))?;
                self.positions.push(position);
                [&self.folder, &self.folder.join("..")].into_iter().try_for_each(|it| File::open(it)?.sync_all())?;
                file
            }
        };
        file.write_all(line)?;
        self.file.insert(file).sync_data()
    }
}

impl Ledger for FileLedger {
    fn name(&self) -> String {
        format!("the ledger {:?}", self.folder)
    }

    fn read_from(&mut self, position: u64) -> Result<Vec<Vec<u8>>> {
        let mut entries = Vec::new();
        for path in self.positions.iter().filter(|it| **it >= position).map(|it| self.path(*it)) {
            let bytes = fs::read(&path).map_err(|cause| Error::Failed(format!("cannot read {path:?}: {cause}")))?;
            let mut lines = bytes.split_inclusive(|byte| *byte == b'\n').peekable();
            while let Some(line) = lines.next() {
                match line.strip_suffix(b"\n").and_then(|line| line.split_at_checked(CHECKSUM_CHARS)) {
                    Some((sum, commit)) if sum == checksum(commit).as_bytes() => {
                        entries.extend(commit.split(|byte| *byte == b'\t').skip(1).map(<[u8]>::to_vec));
                    }
                    _ if lines.peek().is_none() => {}
                    _ => return Err(Error::Failed(format!("{path:?} is damaged; restore it from a backup"))),
                }
            }
        }
        Ok(entries)
    }

    fn end(&mut self) -> Result<u64> {
        Ok(self.roll())
    }

    fn append(&mut self, entry: &[u8]) -> Result<()> {
        self.pending.push(b'\t');
        self.pending.extend_from_slice(entry);
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        let commit = std::mem::take(&mut self.pending);
        self.write_line(&[checksum(&commit).as_bytes(), &commit, b"\n"].concat())
            .map_err(|cause| Error::writing_to(&self.folder, &cause))
    }

    fn trim(&mut self, position: u64) -> Result<()> {
        for old in self.positions.extract_if(.., |it| *it < position).collect::<Vec<_>>() {
            fs::remove_file(self.path(old)).map_err(|cause| Error::writing_to(&self.folder, &cause))?;
        }
        Ok(())
    }
}

fn checksum(commit: &[u8]) -> String {
    blake3::hash(commit).to_hex()[..CHECKSUM_CHARS].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_torn_anywhere_is_dropped_whole_and_earlier_damage_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let mut ledger = FileLedger::open(folder.path()).unwrap();
        for commit in [["a", "b"], ["c", "d"]] {
            commit.iter().for_each(|entry| ledger.append(entry.as_bytes()).unwrap());
            ledger.commit().unwrap();
        }
        let whole = fs::read(ledger.path(0)).unwrap();
        assert_eq!(ledger.read_from(0).unwrap(), [b"a", b"b", b"c", b"d"]);
        for length in whole.len() / 2..whole.len() {
            fs::write(ledger.path(0), &whole[..length]).unwrap();
            assert_eq!(ledger.read_from(0).unwrap(), [b"a", b"b"]);
        }
        fs::write(ledger.path(0), [b"x", &whole[1..]].concat()).unwrap();
        assert!(ledger.read_from(0).unwrap_err().to_string().contains("is damaged"));
    }
}
