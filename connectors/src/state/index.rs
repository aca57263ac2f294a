//! A checkpoint's index: the caller's header, and what each file must contain.
//!
//! ```text
//! corrflow checkpoint <format>\n
//! {"id": ..., "files": [{"name": ..., "size": ..., "hash": ...}, ...]}\n
//! the header, any bytes
//! the BLAKE3 hash of all of the above, 32 bytes
//! ```
//!
//! Later formats must keep the first line and the final hash, so that they are told apart from damage.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{CheckpointId, FORMAT};

pub const FILE: &str = "index";
const MAGIC: &str = "corrflow checkpoint ";

#[derive(Debug, Serialize, Deserialize)]
pub struct Index {
    pub id: CheckpointId,
    pub files: Vec<FileEntry>,
    #[serde(skip)]
    pub header: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileEntry {
    pub name: String,
    pub size: u64,
    pub hash: String,
}

/// Why bytes are not a usable index.
#[derive(Debug, PartialEq)]
pub enum IndexError {
    Damaged(&'static str),
    NewerFormat(u32),
}

impl Index {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = format!("{MAGIC}{FORMAT}\n{}\n", serde_json::json!(self)).into_bytes();
        bytes.extend_from_slice(&self.header);
        let hash = blake3::hash(&bytes);
        bytes.extend_from_slice(hash.as_bytes());
        bytes
    }

    pub fn decode(bytes: &[u8], id: &CheckpointId) -> Result<Self, IndexError> {
        const MALFORMED: IndexError = IndexError::Damaged("is malformed");
        let (body, hash) =
            bytes.split_last_chunk::<{ blake3::OUT_LEN }>().ok_or(IndexError::Damaged("is cut short"))?;
        if blake3::hash(body) != *hash {
            return Err(IndexError::Damaged("fails its checksum"));
        }
        let mut parts = body.splitn(3, |&byte| byte == b'\n');
        let format = parts.next().and_then(|line| str::from_utf8(line).ok()?.strip_prefix(MAGIC)?.parse().ok());
        let format = format.ok_or(MALFORMED)?;
        if format > FORMAT {
            return Err(IndexError::NewerFormat(format));
        }
        let mut index: Self = parts.next().and_then(|line| serde_json::from_slice(line).ok()).ok_or(MALFORMED)?;
        index.header = parts.next().ok_or(MALFORMED)?.to_vec();
        if index.id != *id {
            return Err(IndexError::Damaged("is that of another checkpoint"));
        }
        if index.files.iter().all(FileEntry::is_well_formed) { Ok(index) } else { Err(MALFORMED) }
    }
}

impl FileEntry {
    /// Reads and describes the file `name` in `folder`.
    pub fn of_file(folder: &Path, name: &str) -> io::Result<Self> {
        let mut hasher = blake3::Hasher::new();
        let size = io::copy(&mut BufReader::with_capacity(256 << 10, File::open(folder.join(name))?), &mut hasher)?;
        Ok(Self { name: name.to_owned(), size, hash: hasher.finalize().to_string() })
    }

    pub fn describes(&self, bytes: &[u8]) -> bool {
        bytes.len() as u64 == self.size && blake3::hash(bytes).to_hex().as_str() == self.hash
    }

    /// Whether RocksDB never changes this file or uses its name again while the database is open.
    pub fn is_immutable(&self) -> bool {
        self.name.ends_with(".sst") || self.name.ends_with(".blob")
    }

    /// Names and hashes become paths, which must not lead out of their folder.
    fn is_well_formed(&self) -> bool {
        self.name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && self.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
            && blake3::Hash::from_hex(&self.hash).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn index(name: &str) -> Index {
        let id = CheckpointId::parse("7-1-00000000000000ab-0").unwrap();
        let entry = FileEntry { name: name.to_owned(), size: 0, hash: blake3::hash(b"").to_string() };
        Index { id, files: vec![entry], header: b"two\nlines\0".to_vec() }
    }

    #[test]
    fn every_flipped_byte_and_every_cut_is_damage() {
        let index = index("000004.sst");
        let bytes = index.encode();
        assert_eq!(Index::decode(&bytes, &index.id).unwrap().header, index.header);
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 2;
            assert!(matches!(Index::decode(&flipped, &index.id), Err(IndexError::Damaged(_))), "flip at {at}");
            assert!(matches!(Index::decode(&bytes[..at], &index.id), Err(IndexError::Damaged(_))), "cut at {at}");
        }
    }

    #[test]
    fn a_newer_format_is_not_damage() {
        let mut bytes = format!("{MAGIC}2\nanything").into_bytes();
        bytes.extend(*blake3::hash(&bytes).as_bytes());
        assert_eq!(Index::decode(&bytes, &index("CURRENT").id).unwrap_err(), IndexError::NewerFormat(2));
    }

    #[test]
    fn names_stay_inside_the_checkpoint() {
        for index in ["", "..", "../CURRENT", "a/b", "/a"].map(index) {
            assert_eq!(Index::decode(&index.encode(), &index.id).unwrap_err(), IndexError::Damaged("is malformed"));
        }
    }
}
