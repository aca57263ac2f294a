//! The key-value store under checkpoints and spilled state. It is a trait so that the rest compiles without RocksDB.

use std::path::Path;

use super::StateError;

/// A key and its value.
pub type KeyValue = (Box<[u8]>, Box<[u8]>);

/// An ordered map of bytes that any thread can use. Nothing in it survives a crash, except in a checkpoint.
pub trait KeyValueStore: Send + Sync {
    /// Sets the value of a key.
    fn put(&self, key: &[u8], value: &[u8]) -> Result<(), StateError>;
    /// Sets the values of several keys in one write.
    fn put_all(&self, pairs: &[(Vec<u8>, Vec<u8>)]) -> Result<(), StateError>;
    /// The value of a key.
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StateError>;
    /// Removes a key, if it is there.
    fn delete(&self, key: &[u8]) -> Result<(), StateError>;
    /// Removes every key that starts with `prefix`, at a cost that does not depend on their number.
    fn delete_prefix(&self, prefix: &[u8]) -> Result<(), StateError>;
    /// Removes the keys from `from` up to but not including `to`. Files that hold no other keys go at once.
    fn clear(&self, from: &[u8], to: &[u8]) -> Result<(), StateError>;
    /// Visits, in order, the keys from `from` up to but not including `to`.
    fn scan(&self, from: &[u8], to: &[u8], visit: &mut dyn FnMut(&[u8], &[u8])) -> Result<(), StateError>;
    /// Every key with its value, in key order.
    fn iter(&self) -> Box<dyn Iterator<Item = Result<KeyValue, StateError>> + '_>;
    /// Saves the present content in a new folder, with hard links to the files that cannot change, and syncs it.
    fn checkpoint(&self, folder: &Path) -> Result<(), StateError>;
}
