//! Starting threads and taking locks.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{Builder, JoinHandle};

use super::error::{Error, Result};

/// Starts a thread. Unlike [`std::thread::spawn`], it does not panic when the system has none left.
pub(crate) fn spawn<T: Send + 'static>(name: &str, work: impl FnOnce() -> T + Send + 'static) -> Result<JoinHandle<T>> {
    Builder::new().name(name.to_owned()).spawn(work).map_err(cannot_spawn)
}

pub(crate) fn cannot_spawn(cause: impl std::fmt::Display) -> Error {
    Error::Failed(format!("cannot start a thread: {cause}; try fewer --workers"))
}

/// Takes a lock even if its last holder panicked. That panic is reported, and ends the run anyway.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
