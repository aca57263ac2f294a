//! The remote copy of the checkpoints: which object holds what.

#[cfg(feature = "s3")]
mod s3;

use std::{env, fmt};

use super::id::Generation;
use super::identity::{self, Identity};
use super::index::FileEntry;
use super::{CheckpointId, StateError};

const CHECKPOINTS: &str = "checkpoints";
const FILES: &str = "files";
const RUNS: &str = "runs";

/// The objects under one prefix of an object store. Keys are relative to that prefix.
trait Bucket: Send + Sync {
    fn get(&self, key: &str) -> Result<Option<Vec<u8>>, StateError>;

    fn put(&self, key: &str, bytes: Vec<u8>) -> Result<(), StateError>;

    /// Up to `limit` keys under `folder`, relative to it.
    fn list(&self, folder: &str, limit: usize) -> Result<Vec<String>, StateError>;

    fn delete(&self, keys: Vec<String>) -> Result<(), StateError>;
}

/// A prefix in S3-compatible storage that keeps a copy of every checkpoint.
pub struct Remote {
    bucket: Box<dyn Bucket>,
    url: String,
}

impl Remote {
    /// Names the storage at `s3://bucket/prefix`. No request is sent yet.
    ///
    /// | Variable | |
    /// |---|---|
    /// | `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` | Required; instance metadata is never asked for keys |
    /// | `AWS_SESSION_TOKEN` | For temporary keys |
    /// | `AWS_ENDPOINT_URL_S3`, `AWS_ENDPOINT_URL` or `AWS_ENDPOINT` | `https://` or `http://`; by default Amazon's |
    /// | `AWS_REGION` or `AWS_DEFAULT_REGION` | By default `us-east-1` |
    pub fn new(url: &str) -> Result<Self, StateError> {
        Self::with_variables(url, |name| env::var(name).ok())
    }

    /// As [`new`](Self::new), but looks the variables up with `variable` and not in the environment.
    pub fn with_variables(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, StateError> {
        #[cfg(feature = "s3")]
        let bucket = s3::S3Bucket::new(url, &variable).map(|bucket| Box::new(bucket) as _);
        #[cfg(not(feature = "s3"))]
        let (bucket, _) =
            (Err("this corrflow was built without S3; build it with the cargo feature \"s3\"".to_owned()), variable);
        Ok(Self { bucket: bucket.map_err(|reason| StateError::RemoteSettings { reason })?, url: url.to_owned() })
    }

    /// True if the prefix has this identity, false if it is empty, and a refusal otherwise.
    pub(super) fn is_claimed_by(&self, wanted: &Identity) -> Result<bool, StateError> {
        // Listing comes first, for the same reason as in `Identity::read`.
        let first = self.bucket.list("", 1)?.pop();
        match (self.bucket.get(identity::FILE)?, first) {
            (Some(bytes), _) => wanted.require_same(&Identity::decode(&bytes, &self.url)?, &self.url).map(|()| true),
            (None, Some(name)) => Err(identity::foreign(self.url.clone(), &name)),
            (None, None) => Ok(false),
        }
    }

    /// The put is not conditional, as not every S3-compatible store supports that.
    pub(super) fn claim(&self, identity: &Identity) -> Result<(), StateError> {
        self.bucket.put(identity::FILE, identity.encode())
    }

    pub(super) fn checkpoints(&self) -> Result<Vec<CheckpointId>, StateError> {
        self.list(CHECKPOINTS, CheckpointId::parse)
    }

    pub(super) fn index(&self, id: &CheckpointId) -> Result<Option<Vec<u8>>, StateError> {
        self.bucket.get(&index_key(id))
    }

    pub(super) fn add_index(&self, id: &CheckpointId, bytes: Vec<u8>) -> Result<(), StateError> {
        self.bucket.put(&index_key(id), bytes)
    }

    pub(super) fn remove_indexes(&self, ids: &[CheckpointId]) -> Result<(), StateError> {
        self.bucket.delete(ids.iter().map(index_key).collect())
    }

    /// Each file's uploader and hash.
    pub(super) fn files(&self) -> Result<Vec<(Generation, String)>, StateError> {
        self.list(FILES, |name| {
            let (generation, hash) = name.split_once('/')?;
            blake3::Hash::from_hex(hash).ok()?;
            Some((Generation::parse(generation)?, hash.to_owned()))
        })
    }

    pub(super) fn file(&self, generation: Generation, entry: &FileEntry) -> Result<Option<Vec<u8>>, StateError> {
        self.bucket.get(&file_key(generation, &entry.hash))
    }

    pub(super) fn add_file(&self, generation: Generation, entry: &FileEntry, bytes: Vec<u8>) -> Result<(), StateError> {
        self.bucket.put(&file_key(generation, &entry.hash), bytes)
    }

    pub(super) fn remove_files(&self, files: &[(Generation, String)]) -> Result<(), StateError> {
        self.bucket.delete(files.iter().map(|(generation, hash)| file_key(*generation, hash)).collect())
    }

    pub(super) fn runs(&self) -> Result<Vec<Generation>, StateError> {
        self.list(RUNS, Generation::parse)
    }

    pub(super) fn add_run(&self, generation: Generation) -> Result<(), StateError> {
        self.bucket.put(&run_key(&generation), Vec::new())
    }

    pub(super) fn remove_runs(&self, generations: &[Generation]) -> Result<(), StateError> {
        self.bucket.delete(generations.iter().map(run_key).collect())
    }

    /// Objects with names that are not ours are passed over, and so never removed.
    fn list<T>(&self, folder: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Vec<T>, StateError> {
        Ok(self.bucket.list(folder, usize::MAX)?.iter().filter_map(|name| parse(name)).collect())
    }
}

/// Shows the address and never the keys.
impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Remote").field(&self.url).finish()
    }
}

fn index_key(id: &CheckpointId) -> String {
    format!("{CHECKPOINTS}/{id}")
}

/// If runs shared uploads, a fenced run could prune a file just as its successor came to rely on it.
fn file_key(generation: Generation, hash: &str) -> String {
    format!("{FILES}/{generation}/{hash}")
}

fn run_key(generation: &Generation) -> String {
    format!("{RUNS}/{generation}")
}
