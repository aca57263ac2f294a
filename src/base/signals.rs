//! SIGTERM and SIGINT ask a run that keeps state to stop at a checkpoint. A second signal ends it at once.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::base::error::{Error, Result};
use crate::base::threads::spawn;

static STOP: AtomicBool = AtomicBool::new(false);
static IS_LISTENING: AtomicBool = AtomicBool::new(false);
static IS_HANDLED: AtomicBool = AtomicBool::new(false);
static CLEAN_UP: OnceLock<fn()> = OnceLock::new();

pub(crate) fn listen() -> Result<()> {
    IS_LISTENING.store(true, Ordering::Relaxed);
    handle()
}

/// Has `clean_up` run before one of these signals ends the process.
pub(crate) fn before_dying(clean_up: fn()) -> Result<()> {
    CLEAN_UP.get_or_init(|| clean_up);
    handle()
}

fn handle() -> Result<()> {
    // A second set of handlers would take the first signal for the second.
    if IS_HANDLED.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    let act = |signal| {
        if STOP.swap(true, Ordering::Relaxed) || !IS_LISTENING.load(Ordering::Relaxed) {
            CLEAN_UP.get().into_iter().for_each(|clean_up| clean_up());
            let _ = emulate_default_handler(signal);
        }
    };
    let mut signals = Signals::new([SIGTERM, SIGINT])
        .map_err(|cause| Error::Failed(format!("cannot listen for signals: {cause}")))?;
    spawn("signals", move || signals.forever().for_each(act)).map(drop)
}

/// From now on the first signal ends the process, as there is nothing left to save.
pub(crate) fn end_at_once() {
    STOP.store(true, Ordering::Relaxed);
}

pub(crate) fn stop_requested() -> bool {
    STOP.load(Ordering::Relaxed) && IS_LISTENING.load(Ordering::Relaxed)
}
