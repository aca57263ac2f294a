//! Handing a folder from one instance to the next.
//!
//! The holder locks `lease`. A successor holds a shared lock on `knock` for as long as it waits, and the holder looks
//! for that. Nothing is written, so a request cannot outlive the process that made it, and works on a full disk.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::StateError;
use super::disk::LockFile;

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The sole right to a state folder, until this is dropped or the process ends.
#[derive(Debug)]
#[must_use = "the folder is free again once the lease is dropped"]
pub struct Lease {
    _held: LockFile,
    request: LockFile,
    revoked: AtomicBool,
}

impl Lease {
    pub(super) fn take(folder: &Path, timeout: Duration) -> Result<Self, StateError> {
        let (held, request) = (LockFile::open(folder.join("lease"))?, LockFile::open(folder.join("knock"))?);
        let start = Instant::now();
        let mut has_asked = false;
        while !held.try_lock()? {
            if start.elapsed() >= timeout {
                return Err(StateError::Busy { path: folder.to_owned(), seconds: timeout.as_secs() });
            }
            // This fails if the holder is looking at that very moment.
            has_asked = has_asked || request.try_lock_shared()?;
            thread::sleep(POLL_INTERVAL);
        }
        request.unlock();
        Ok(Self { _held: held, request, revoked: AtomicBool::new(false) })
    }

    /// Whether another instance has asked for the folder. Once true it stays true. Costs two system calls.
    ///
    /// The folder remains ours until the lease is dropped, so there is time for a last checkpoint.
    pub fn is_revoked(&self) -> bool {
        match self.request.try_lock() {
            Ok(true) => self.request.unlock(),
            Ok(false) => self.revoked.store(true, Ordering::Relaxed),
            // Staying is safe: we still hold the lease, and a successor gives up with a message.
            Err(_) => {}
        }
        self.revoked.load(Ordering::Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_successor_that_gave_up_leaves_no_request_behind() {
        let folder = tempfile::tempdir().unwrap();
        let frozen = Lease::take(folder.path(), Duration::ZERO).unwrap();
        assert!(matches!(Lease::take(folder.path(), 3 * POLL_INTERVAL), Err(StateError::Busy { .. })));
        assert!(!frozen.is_revoked());
    }
}
