//! `--memory`: how the limit is shared out, and the disk that takes what does not fit.
//!
//! The limit is the process's, as the allocator is, so it is set once and read wherever state is made. Spilling starts
//! when the process holds half of it.

mod disk;
mod system;

use std::ffi::c_long;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use clap::Args;
use corrflow_connectors::state::SpillFolder;
use corrflow_dataflows::runtime::{Disk, Spill};
use indicatif::HumanBytes;

pub(crate) use disk::remove_spilled;
pub(crate) use system::peak_bytes;

use crate::base::error::Result;
use crate::base::faults;
use crate::base::log::warn;
use crate::base::size::Size;

/// Below this, the program and the input in flight leave nothing for state.
const LEAST: u64 = 64 << 20;
/// About how much the program and the input in flight take.
const FIXED: usize = 40 << 20;
/// Below this, buffers and huge pages that only add speed are too large a part of the limit.
const AMPLE: u64 = 256 << 20;
/// What a machine is taken to have if it does not tell.
const USUAL_MACHINE: u64 = 8 << 30;
/// No process grows by more bytes in a millisecond.
const FASTEST_GROWTH: u64 = 4 << 20;
const WATCH_EVERY: Duration = Duration::from_millis(500);
/// How long the allocator keeps memory that was freed.
const PROMPT_PURGE_MS: c_long = 25;
const LIVE_PURGE_MS: c_long = 500;

static LIMIT: OnceLock<MemoryLimit> = OnceLock::new();

#[derive(Args)]
pub(crate) struct MemoryFlags {
    /// Keep each process within about this much memory, such as 4GiB, by moving cold state to disk; the results are the
    /// same [default: half of what the machine or cgroup has]
    #[arg(long, value_name = "SIZE", value_parser = parse)]
    memory: Option<u64>,
    /// The folder for the state that is moved to disk [default: $TMPDIR, or else /var/tmp]
    #[arg(long, value_name = "DIR")]
    spill: Option<PathBuf>,
}

fn parse(text: &str) -> Result<u64, String> {
    let Size(bytes) = text.parse()?;
    (bytes >= LEAST)
        .then_some(bytes)
        .ok_or_else(|| format!("that leaves no room for state; give {}MiB or more", LEAST >> 20))
}

/// The other half is for what cannot be spilled, for the page cache and for other programs.
fn usual_bytes() -> u64 {
    let available = system::available(Path::new("/")).unwrap_or(USUAL_MACHINE);
    if faults::is_set("small-machine") { LEAST } else { (available / 2).max(LEAST) }
}

/// /tmp is often kept in memory.
fn usual_folder() -> PathBuf {
    std::env::var_os("TMPDIR").filter(|path| !path.is_empty()).unwrap_or("/var/tmp".into()).into()
}

impl MemoryFlags {
    /// Sets the limit before any state is made. What the user has named is tried at once, and not hours into a run.
    pub fn apply(&self) -> Result<()> {
        let is_tiny = faults::is_set("tiny-memory");
        if self.memory.is_some() || self.spill.is_some() || is_tiny {
            let mut limit = MemoryLimit::of(self.memory.unwrap_or_else(usual_bytes));
            let mut disk = Some(disk::open(&self.spill.clone().unwrap_or_else(usual_folder), limit.for_database)?);
            if let Some(disk) = disk.take_if(|_| is_tiny) {
                (limit.spill, limit.unsaved) = (Spill::new(1 << 10), 8 << 10);
                limit.spill.start(disk);
            }
            LIMIT.get_or_init(|| if is_tiny { limit } else { limit.watched(disk) });
        }
        Ok(())
    }
}

/// The limit and its shares. Three eighths of what is not [`FIXED`] are for state that can be spilled, and an eighth of
/// the whole for each database. The rest is for checkpoints on their way to disk, and for what the dataflows hold.
#[derive(Clone)]
pub(crate) struct MemoryLimit {
    bytes: u64,
    /// What each RocksDB database may take.
    pub for_database: usize,
    /// How much new state may wait for a checkpoint.
    pub unsaved: usize,
    pub spill: Spill,
}

impl MemoryLimit {
    /// The default limit, unless flags have set another. `None` in a build without RocksDB, which cannot spill.
    pub fn get() -> Option<&'static Self> {
        let usual = || {
            // Killed processes may have left spilled state there.
            SpillFolder::sweep(&usual_folder());
            Self::of(usual_bytes()).watched(None)
        };
        cfg!(feature = "state").then(|| LIMIT.get_or_init(usual))
    }

    /// Whether memory goes before speed from the start.
    pub fn is_tight() -> bool {
        Self::get().is_some_and(|limit| limit.bytes < AMPLE)
    }

    fn of(bytes: u64) -> Self {
        let all = usize::try_from(bytes).unwrap_or(usize::MAX);
        // The database sets aside address space by the size of its buffers, and gains little from more.
        let for_database = (all / 8).min(1 << 30);
        Self { bytes, for_database, unsaved: all / 16, spill: Spill::new((all - FIXED) / 8 * 3) }
    }

    /// Starts the thread that starts spilling, to `disk` or else to the usual folder.
    fn watched(self, disk: Option<Box<dyn Disk>>) -> Self {
        if self.bytes < AMPLE {
            do_without_huge_pages();
        }
        let limit = self.clone();
        if let Err(cause) = super::threads::spawn("memory", move || limit.watch(disk)) {
            warn(format_args!("all state stays in memory: {cause}"));
        }
        self
    }

    /// Where the system does not tell what the process holds, spilling starts at once.
    fn watch(&self, disk: Option<Box<dyn Disk>>) {
        while let Some(room) = system::resident_bytes().and_then(|resident| (self.bytes / 2).checked_sub(resident)) {
            std::thread::sleep(Duration::from_millis(room / FASTEST_GROWTH + 10).min(WATCH_EVERY));
        }
        do_without_huge_pages();
        match disk.map_or_else(|| disk::open(&usual_folder(), self.for_database), Ok) {
            Ok(disk) => self.spill.start(disk),
            // The run may well fit in what is left.
            Err(cause) => return warn(format_args!("all state stays in memory, which is getting short: {cause}")),
        }
        let mut tolerated = self.bytes.saturating_add(self.bytes / 4);
        while let Some(resident) = system::resident_bytes() {
            if resident > tolerated {
                warn(format_args!(
                    "this process holds {}, more than its --memory of {}; windows that can be emitted, a tick's output, \
                     aliases and insights are never spilled, so raise it, or narrow the scopes with `where` or `min`",
                    HumanBytes(resident),
                    HumanBytes(self.bytes)
                ));
                tolerated = 2 * resident;
            }
            std::thread::sleep(WATCH_EVERY);
        }
    }
}

/// Huge pages are faster, but one that is in use at all counts whole.
fn do_without_huge_pages() {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
}

/// A replay goes through many windows in the second for which freed memory would otherwise stay resident.
pub(crate) fn return_promptly() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PROMPT_PURGE_MS);
}

/// Keeps freed memory for longer: the next live tick needs it again, and the system would first clear it. Under a tight
/// limit it does nothing.
pub(crate) fn keep_between_ticks() {
    if !MemoryLimit::is_tight() {
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, LIVE_PURGE_MS);
    }
}

/// What the run's account says of the limit.
pub(crate) fn note() -> Option<String> {
    let MemoryLimit { bytes, spill, .. } = MemoryLimit::get()?;
    let written = Some(spill.written()).filter(|written| *written > 0)?;
    Some(format!("{} of state went to disk, to stay within a --memory of {}", HumanBytes(written), HumanBytes(*bytes)))
}
