//! Groups more items than memory holds: they are spread by key over temporary files, and read back a file at a time.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufReader, BufWriter, Seek};
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::error::{Error, Result};

const BUCKETS: u64 = 256;

pub(super) struct Buckets<K, V> {
    files: BTreeMap<u64, BufWriter<File>>,
    items: PhantomData<(K, V)>,
}

fn failed(cause: impl Into<io::Error>) -> Error {
    Error::writing(format_args!("a temporary file in {:?} (TMPDIR)", std::env::temp_dir()), &cause.into())
}

impl<K: Hash + Ord + Serialize + DeserializeOwned, V: Serialize + DeserializeOwned> Buckets<K, V> {
    pub fn new() -> Self {
        Self { files: BTreeMap::new(), items: PhantomData }
    }

    pub fn add(&mut self, key: &K, value: &V) -> Result<()> {
        use std::collections::btree_map::Entry;
        let mut hasher = DefaultHasher::new();
        key.hash(&mut hasher);
        let file = match self.files.entry(hasher.finish() % BUCKETS) {
            Entry::Occupied(file) => file.into_mut(),
            Entry::Vacant(place) => place.insert(BufWriter::new(tempfile::tempfile().map_err(failed)?)),
        };
        serde_json::to_writer(file, &(key, value)).map_err(failed)
    }

    /// Folds each key's values, in the order in which they were added, and calls `each` with the result.
    pub fn fold<A: Default>(self, add: impl Fn(&mut A, V), mut each: impl FnMut(K, A) -> Result<()>) -> Result<()> {
        for file in self.files.into_values() {
            let (mut file, mut groups) = (file.into_inner().map_err(failed)?, BTreeMap::<K, A>::new());
            file.rewind().map_err(failed)?;
            for item in serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter() {
                let (key, value) = item.map_err(failed)?;
                add(groups.entry(key).or_default(), value);
            }
            groups.into_iter().try_for_each(|(key, group)| each(key, group))?;
        }
        Ok(())
    }
}
