//! A store and a disk in memory.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use corrflow_dataflows::runtime::{Disk, Horizon, KeyValue, RecordTimes, Store};

#[derive(Clone, Debug, Default)]
pub struct MemoryStore {
    pub rows: BTreeMap<Vec<u8>, Vec<u8>>,
    pub segments: Vec<(RecordTimes, Vec<u8>)>,
}

impl Store for MemoryStore {
    fn append(&mut self, newest: RecordTimes, segment: Vec<u8>) {
        self.segments.push((newest, segment));
    }

    fn expire(&mut self, horizon: Horizon) {
        self.segments.retain(|(newest, _)| !horizon.has_passed(*newest));
    }

    fn put(&mut self, key: Vec<u8>, value: Vec<u8>) {
        self.rows.insert(key, value);
    }

    fn delete(&mut self, key: Vec<u8>) {
        self.rows.remove(&key);
    }
}

#[derive(Clone, Default)]
pub struct MemoryDisk(Arc<Mutex<BTreeMap<Vec<u8>, Vec<u8>>>>);

impl MemoryDisk {
    pub fn is_empty(&self) -> bool {
        self.0.lock().unwrap().is_empty()
    }

    fn range(&self, from: &[u8], to: &[u8]) -> Vec<KeyValue> {
        self.0
            .lock()
            .unwrap()
            .range(from.to_vec()..to.to_vec())
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }
}

impl Disk for MemoryDisk {
    fn put(&self, pairs: &[KeyValue]) {
        self.0.lock().unwrap().extend(pairs.iter().cloned());
    }

    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.0.lock().unwrap().get(key).cloned()
    }

    fn delete(&self, key: &[u8]) {
        self.0.lock().unwrap().remove(key);
    }

    fn scan(&self, from: &[u8], to: &[u8], visit: &mut dyn FnMut(&[u8], &[u8])) {
        self.range(from, to).iter().for_each(|(key, value)| visit(key, value));
    }

    fn clear(&self, from: &[u8], to: &[u8]) {
        self.range(from, to).iter().for_each(|(key, _)| self.delete(key));
    }
}
