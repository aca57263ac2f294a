//! Deletes the old part of a ledger topic, on a thread of its own: that can take seconds, and commits must not wait.

use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

use corrflow_connectors::kafka::Client;

use crate::base::error::{Error, Result};
use crate::base::text::warn;

pub(super) struct Trimmer {
    positions: Sender<u64>,
    thread: JoinHandle<()>,
}

impl Trimmer {
    pub fn start(client: Client, ledger: String) -> Result<Self> {
        let (positions, wanted) = channel();
        let trim = move || {
            while let Ok(next) = wanted.recv() {
                // Only space is at stake, and the next checkpoint tries again.
                client.delete_before(&ledger, 0, wanted.try_iter().last().unwrap_or(next)).unwrap_or_else(warn);
            }
        };
        let thread = std::thread::Builder::new().name("trimmer".to_owned()).spawn(trim).map_err(Error::failed)?;
        Ok(Self { positions, thread })
    }

    pub fn delete_before(&self, position: u64) {
        let _ = self.positions.send(position);
    }

    /// Waits until all that was asked for has been tried.
    pub fn finish(self) {
        drop(self.positions);
        let _ = self.thread.join();
    }
}
