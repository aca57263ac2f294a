//! `--memory`: how the limit is shared out, and the disk that takes what does not fit.
//!
//! The limit is the process's, as the allocator is, so it is set once and read wherever state is made.

#[cfg(feature = "state")]
mod disk;

use std::ffi::c_long;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use clap::Args;
use corrflow_dataflows::runtime::Spill;
use indicatif::HumanBytes;

use crate::error::{Error, Result};
use crate::pipeline::Size;
use crate::text::warn;

/// Below this, the program and the input in flight leave nothing for state.
const LEAST: u64 = 64 << 20;
/// About what those take.
const FIXED: usize = 40 << 20;
const WATCH_EVERY: Duration = Duration::from_millis(500);
/// How long the allocator keeps memory that was freed.
const PROMPT_PURGE_MS: c_long = 25;
const LIVE_PURGE_MS: c_long = 500;

static LIMIT: OnceLock<Limit> = OnceLock::new();

#[derive(Args)]
pub(crate) struct Limiting {
    /// Keep each process within about this much memory, such as 4GiB, by moving cold state to disk; the results are the
    /// same
    #[arg(long, value_name = "SIZE", value_parser = parse)]
    memory: Option<u64>,
    /// Where that state goes [default: $TMPDIR, or else /var/tmp]
    #[arg(long, value_name = "DIR", requires = "memory")]
    spill: Option<PathBuf>,
}

fn parse(text: &str) -> Result<u64, String> {
    let Size(bytes) = text.parse()?;
    (bytes >= LEAST)
        .then_some(bytes)
        .ok_or_else(|| format!("that leaves no room for state; give {}MiB or more", LEAST >> 20))
}

/// Three eighths of what is not [`FIXED`] are for state that can be spilled, and an eighth of all for each database. The
/// rest is for the checkpoints on their way, and what the dataflows hold.
pub(crate) struct Limit {
    bytes: usize,
    /// What each RocksDB database may take.
    pub for_database: usize,
    /// How much new state may wait for a checkpoint.
    pub unsaved: usize,
    pub spill: Spill,
}

impl Limit {
    /// `None` without `--memory`.
    pub fn get() -> Option<&'static Self> {
        LIMIT.get()
    }
}

impl Limiting {
    /// Does `work` under the limit, if there is one, and then removes what was spilled.
    pub fn apply<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let is_tiny = crate::faults::is_set("tiny-memory");
        let Some(bytes) =
            self.memory.or(is_tiny.then_some(1 << 30)).map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX))
        else {
            return work();
        };
        // Huge pages are faster, but one that is in use at all counts whole.
        #[cfg(target_os = "linux")]
        let _ = rustix::thread::disable_transparent_huge_pages(true);
        // /tmp is often kept in memory.
        let usual = || std::env::var_os("TMPDIR").filter(|path| !path.is_empty()).unwrap_or("/var/tmp".into()).into();
        let for_database = bytes / 8;
        let (_folder, disk) = disk::open(&self.spill.clone().unwrap_or_else(usual), for_database)?;
        let (allowance, unsaved) = if is_tiny { (1 << 10, 8 << 10) } else { ((bytes - FIXED) / 8 * 3, bytes / 16) };
        let limit = LIMIT.get_or_init(|| Limit { bytes, for_database, unsaved, spill: Spill::new(disk, allowance) });
        std::thread::Builder::new().name("memory".into()).spawn(|| watch(limit)).map_err(Error::failed)?;
        work()
    }
}

#[cfg(not(feature = "state"))]
mod disk {
    use super::{Error, Result};

    pub fn open(_: &std::path::Path, _: usize) -> Result<((), Box<dyn corrflow_dataflows::runtime::Disk>)> {
        Err(Error::not_built("state"))
    }
}

/// A replay goes through many windows in the second for which freed memory would otherwise stay resident.
pub(crate) fn return_promptly() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PROMPT_PURGE_MS);
}

/// What a live tick frees the next one needs, and the system would clear it again. A limit goes first.
pub(crate) fn keep_between_ticks() {
    if Limit::get().is_none() {
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, LIVE_PURGE_MS);
    }
}

/// What the run's account says of the limit.
pub(crate) fn note() -> Option<String> {
    let written = Limit::get()?.spill.written();
    (written > 0).then(|| format!("--memory: {} of state went to disk", HumanBytes(written)))
}

/// Warns when the limit is passed by a quarter, and again at each doubling.
fn watch(limit: &Limit) {
    let mut tolerated = limit.bytes as u64 / 4 * 5;
    while let Some(resident) = from_status("VmRSS:") {
        if resident > tolerated {
            warn(format_args!(
                "this process holds {}, more than its --memory of {}; windows that can be emitted, a tick's output, \
                 aliases and insights are never spilled, so raise it, or narrow the scopes with `where` or `min`",
                HumanBytes(resident),
                HumanBytes(limit.bytes as u64)
            ));
            tolerated = 2 * resident;
        }
        std::thread::sleep(WATCH_EVERY);
    }
}

/// The most memory that the process has held.
pub(crate) fn peak_bytes() -> Option<u64> {
    from_status("VmHWM:")
}

/// Known only on Linux.
fn from_status(field: &str) -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(field))?;
    Some(line.trim().strip_suffix("kB")?.trim().parse::<u64>().ok()? << 10)
}
