//! What was assumed in order to read a file, kept so that the user can be told.

use std::sync::atomic::{AtomicBool, Ordering};

/// A remark that any decoding thread may find to be due.
#[derive(Debug)]
pub(crate) struct Note {
    text: String,
    due: AtomicBool,
}

impl Note {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), due: AtomicBool::new(false) }
    }

    pub fn raise(&self) {
        // Reading first keeps the cache line shared between threads.
        if !self.due.load(Ordering::Relaxed) {
            self.due.store(true, Ordering::Relaxed);
        }
    }

    pub fn if_raised(&self) -> Option<String> {
        self.due.load(Ordering::Relaxed).then(|| self.text.clone())
    }
}
