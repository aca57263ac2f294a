//! Spilling: a memory allowance that all buffers and maps share, and a disk for what does not fit in it.
//!
//! The disk is scratch space, and is gone with the process. No output and no checkpoint depends on what was spilled, or
//! when. Sizes are not even estimated until there is a disk, so a run that fits in memory pays nothing.

use std::cell::Cell;
use std::fmt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::store::{decode, encode};

/// Writes are handed over in batches of about this size.
const BATCH_BYTES: usize = 256 << 10;

/// A key and its value.
pub type KeyValue = (Vec<u8>, Vec<u8>);

/// An ordered map of bytes. A method that fails calls [`SpillFault::raise`].
pub trait Disk: Send + Sync {
    /// Sets the values of these keys.
    fn put(&self, pairs: &[KeyValue]);
    /// The value of a key.
    fn get(&self, key: &[u8]) -> Option<Vec<u8>>;
    /// Removes a key.
    fn delete(&self, key: &[u8]);
    /// Visits, in order, the keys from `from` up to but not including `to`. `visit` may use the disk.
    fn scan(&self, from: &[u8], to: &[u8], visit: &mut dyn FnMut(&[u8], &[u8]));
    /// Removes the keys from `from` up to but not including `to`.
    fn clear(&self, from: &[u8], to: &[u8]);
}

/// Why spilled state could not be written or read back.
#[derive(Debug)]
pub struct SpillFault(pub String);

impl SpillFault {
    /// Unwinds the worker, with no panic message: it must not compute one more step with state missing.
    pub fn raise(message: String) -> ! {
        std::panic::resume_unwind(Box::new(Self(message)))
    }
}

struct Shared {
    disk: OnceLock<Box<dyn Disk>>,
    allowance: usize,
    /// The sum of all reservations, and their number.
    held: AtomicUsize,
    reservations: AtomicUsize,
    /// How many keyspaces have been handed out.
    keyspaces: AtomicU64,
    written: AtomicU64,
}

/// The allowance and the disk of one process.
#[derive(Clone)]
pub struct Spill(Arc<Shared>);

impl fmt::Debug for Spill {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Spill({} bytes)", self.0.allowance)
    }
}

impl Spill {
    /// Once it has [started](Self::start), what can be spilled may take about `allowance` bytes of memory.
    pub fn new(allowance: usize) -> Self {
        let (disk, held, reservations, keyspaces, written) = Default::default();
        Self(Arc::new(Shared { disk, allowance, held, reservations, keyspaces, written }))
    }

    /// Starts spilling to `disk`. It can be called at any moment and from any thread; a second disk is ignored.
    pub fn start(&self, disk: Box<dyn Disk>) {
        let _ = self.0.disk.set(disk);
    }

    /// Nothing is written before the start, so this never waits.
    fn disk(&self) -> &dyn Disk {
        &**self.0.disk.wait()
    }

    /// How many bytes have gone to the disk.
    pub fn written(&self) -> u64 {
        self.0.written.load(Relaxed)
    }

    pub(crate) fn reserve(&self) -> Reservation {
        self.0.reservations.fetch_add(1, Relaxed);
        Reservation { spill: self.clone(), bytes: 0 }
    }
}

/// The part of the allowance that one buffer or map is using.
pub(crate) struct Reservation {
    spill: Spill,
    bytes: usize,
}

impl Reservation {
    pub fn allowance(&self) -> usize {
        self.spill.0.allowance
    }

    /// Whether spilling has started. Until then its owner need not work out its size.
    #[inline]
    pub fn is_active(&self) -> bool {
        self.spill.0.disk.get().is_some()
    }

    /// Notes how much memory its owner holds.
    #[inline]
    pub fn set(&mut self, bytes: usize) {
        if bytes != self.bytes {
            self.spill.0.held.fetch_add(bytes.wrapping_sub(std::mem::replace(&mut self.bytes, bytes)), Relaxed);
        }
    }

    /// Notes the size, and returns whether the owner should spill. Large owners spill first, and tiny ones never.
    pub fn is_over(&mut self, bytes: usize) -> bool {
        self.set(bytes);
        let Shared { allowance, held, reservations, .. } = &*self.spill.0;
        self.is_active()
            && held.load(Relaxed) + bytes / 4 > *allowance
            && bytes > allowance / (4 * reservations.load(Relaxed))
    }

    pub fn keyspace(&self) -> Keyspace {
        let number = self.spill.0.keyspaces.fetch_add(1, Relaxed);
        Keyspace { spill: self.spill.clone(), number, is_used: Cell::new(false) }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.set(0);
        self.spill.0.reservations.fetch_sub(1, Relaxed);
    }
}

/// A private range of the disk's keys, which is cleared when this is dropped.
pub(crate) struct Keyspace {
    spill: Spill,
    number: u64,
    is_used: Cell<bool>,
}

impl Keyspace {
    fn key(&self, key: &[u8]) -> Vec<u8> {
        [&self.number.to_be_bytes(), key].concat()
    }

    fn end(&self) -> [u8; 8] {
        (self.number + 1).to_be_bytes()
    }

    /// Keys in order are written fastest.
    pub fn put<K: AsRef<[u8]>>(&self, pairs: impl IntoIterator<Item = (K, Vec<u8>)>) {
        let (mut pairs, mut batch, mut bytes) = (pairs.into_iter().peekable(), Vec::new(), 0);
        while let Some((key, value)) = pairs.next() {
            let key = self.key(key.as_ref());
            bytes += key.len() + value.len();
            batch.push((key, value));
            if bytes + batch.len() * size_of::<KeyValue>() >= BATCH_BYTES || pairs.peek().is_none() {
                self.is_used.set(true);
                self.spill.disk().put(&batch);
                self.spill.0.written.fetch_add(std::mem::take(&mut bytes) as u64, Relaxed);
                batch.clear();
            }
        }
    }

    pub fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.spill.disk().get(&self.key(key))
    }

    pub fn delete(&self, key: &[u8]) {
        self.spill.disk().delete(&self.key(key));
    }

    /// Visits the keys from `from` on, and before `to` if there is one.
    pub fn scan(&self, from: &[u8], to: Option<&[u8]>, mut visit: impl FnMut(&[u8], &[u8])) {
        let to = to.map_or_else(|| self.end().to_vec(), |to| self.key(to));
        self.spill.disk().scan(&self.key(from), &to, &mut |key, value| visit(&key[size_of::<u64>()..], value));
    }
}

impl Drop for Keyspace {
    fn drop(&mut self) {
        if self.is_used.get() && !std::thread::panicking() {
            self.spill.disk().clear(&self.key(&[]), &self.end());
        }
    }
}

pub(crate) fn encode_spilled(value: &impl Serialize) -> Vec<u8> {
    encode(value).unwrap_or_else(|cause| SpillFault::raise(format!("cannot spill state: {cause}; {ADVICE}")))
}

pub(crate) fn decode_spilled<T: DeserializeOwned>(bytes: &[u8]) -> T {
    decode(bytes).unwrap_or_else(|cause| SpillFault::raise(format!("cannot read spilled state: {cause}; {ADVICE}")))
}

const ADVICE: &str = "a module's `Summary` must come back from its serde form";
