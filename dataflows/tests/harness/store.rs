//! A store in memory.

use std::collections::BTreeMap;

use corrflow_dataflows::runtime::{Horizon, Newest, Store};

#[derive(Clone, Debug, Default)]
pub struct MemoryStore {
    pub rows: BTreeMap<Vec<u8>, Vec<u8>>,
    pub segments: Vec<(Newest, Vec<u8>)>,
}

impl Store for MemoryStore {
    fn append(&mut self, newest: Newest, segment: Vec<u8>) {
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
