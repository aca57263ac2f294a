//! SIGTERM and SIGINT ask a run that keeps state to stop at a checkpoint. A second signal ends it at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::error::{Error, Result};

static STOP: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static IS_LISTENING: AtomicBool = AtomicBool::new(false);

pub(crate) fn listen() -> Result<()> {
    // A second set of handlers would take the first signal for the second.
    if IS_LISTENING.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    [SIGTERM, SIGINT].into_iter().try_for_each(|signal| {
        flag::register_conditional_default(signal, Arc::clone(&STOP))
            .and_then(|_| flag::register(signal, Arc::clone(&STOP)))
            .map(drop)
            .map_err(|cause| Error::Failed(format!("cannot listen for signals: {cause}")))
    })
}

/// From now on the first signal ends the process, as there is nothing left to save.
pub(crate) fn end_at_once() {
    STOP.store(true, Ordering::Relaxed);
}

pub(crate) fn stop_requested() -> bool {
    STOP.load(Ordering::Relaxed)
}
