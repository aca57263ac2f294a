//! Searches a scope's committed versions, the newest first. They come from its file if there is one, and otherwise from
//! the few that the run keeps in memory.

use std::cell::OnceCell;
use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use super::DataSource;
use super::stored::{Stored, Wanted};
use crate::base::error::{Error, Result};
use crate::base::threads::lock;
use crate::plan::ScopeId;
use crate::record::CorrelationLine;
use crate::run::health::StatusReport;

/// How far back a file is searched.
const MOST_SEARCHED_BYTES: u64 = 1 << 30;
const FIRST_BLOCK_BYTES: u64 = 64 << 10;
/// A longer line ends the search.
const LARGEST_BLOCK_BYTES: u64 = 16 << 20;
/// A search counts as long once it has read this much of a scope's output.
const QUICK_BYTES: usize = 4 << 20;

/// Long searches take turns, so that together they need one core and one large buffer at most.
static SEARCHING: Mutex<()> = Mutex::new(());

pub(super) struct Archive<'a> {
    pub report: &'a StatusReport,
    data: &'a DataSource,
    turn: OnceCell<MutexGuard<'static, ()>>,
}

impl<'a> Archive<'a> {
    pub fn new(report: &'a StatusReport, data: &'a DataSource) -> Self {
        Self { report, data, turn: OnceCell::new() }
    }

    /// Calls `each` with the scope's versions that are `wanted`, until it breaks. Returns whether the search covered
    /// every version that was ever emitted.
    pub fn search(
        &self,
        scope: usize,
        wanted: &Wanted<'_>,
        mut each: impl FnMut(Stored<'_>) -> ControlFlow<()>,
    ) -> Result<bool> {
        let about = &self.report.scopes[scope];
        match (&self.data.saved, self.data.cache) {
            // Such a scope may have no file.
            (Some(_), _) if about.output_bytes == Some(0) => Ok(true),
            // The name may come from a file, and must not lead out of the folder.
            (Some(saved), _) if !about.name.contains('/') => {
                let path = saved.folder.join(format!("correlation.{}.jsonl", about.name));
                let searched = self.search_file(&path, about.output_bytes.unwrap_or(0), wanted, each);
                searched.map_err(|cause| Error::Failed(format!("cannot read {path:?}: {cause}")))
            }
            (None, Some(cache)) => {
                let recent = cache.recent(&ScopeId::new(&about.name));
                let mut found = recent.iter().rev().filter(|it| wanted.is_cached(it));
                let is_whole = recent.len() as u64 >= about.written();
                Ok(found.try_for_each(|it| each(Stored::Cached(it))).is_continue() && is_whole)
            }
            _ => Ok(false),
        }
    }

    fn search_file(
        &self,
        path: &Path,
        length: u64,
        wanted: &Wanted<'_>,
        mut each: impl FnMut(Stored<'_>) -> ControlFlow<()>,
    ) -> io::Result<bool> {
        let (finder, mut read) = (memchr::memmem::Finder::new(wanted.pattern()), 0);
        backwards(&File::open(path)?, length, |lines| {
            read += lines.len();
            if read > QUICK_BYTES {
                self.turn.get_or_init(|| lock(&SEARCHING));
            }
            let found: Vec<_> = finder.find_iter(lines).collect();
            let mut visited = usize::MAX;
            found.into_iter().rev().try_for_each(|at| {
                let start = memchr::memrchr(b'\n', &lines[..at]).map_or(0, |newline| newline + 1);
                let end = memchr::memchr(b'\n', &lines[at..]).map_or(lines.len(), |newline| at + newline);
                let line = CorrelationLine(&lines[start..end]);
                let is_new = std::mem::replace(&mut visited, start) != start;
                if is_new && wanted.is_line(line) { each(Stored::Line(line)) } else { ControlFlow::Continue(()) }
            })
        })
    }
}

/// Passes the first `length` bytes to `visit` in blocks of whole lines, the last block first. Returns whether it
/// reached the start of the file.
fn backwards(file: &File, length: u64, mut visit: impl FnMut(&[u8]) -> ControlFlow<()>) -> io::Result<bool> {
    let (mut end, mut size, mut block) = (length, FIRST_BLOCK_BYTES, Vec::new());
    while end > 0 && length - end < MOST_SEARCHED_BYTES && size <= LARGEST_BLOCK_BYTES {
        let start = end.saturating_sub(size);
        block.resize((end - start) as usize, 0);
        file.read_exact_at(&mut block, start)?;
        let cut = if start == 0 { 0 } else { memchr::memchr(b'\n', &block).map_or(block.len(), |it| it + 1) };
        if cut == block.len() {
            size *= 2;
        } else if visit(&block[cut..]).is_break() {
            return Ok(false);
        }
        end = start + cut as u64;
    }
    Ok(end == 0)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn every_committed_line_is_given_once_and_whole_whatever_its_length() {
        let mut random = fastrand::Rng::with_seed(7);
        let line = |number| format!("{number}{}\n", "x".repeat(1 << random.usize(..19)));
        let committed: String = (0..200).map(line).collect();
        let mut file = tempfile::tempfile().unwrap();
        writeln!(file, "{committed}not committed").unwrap();
        let mut blocks = Vec::new();
        let visit = |block: &[u8]| {
            blocks.insert(0, String::from_utf8(block.to_vec()).unwrap());
            ControlFlow::Continue(())
        };
        assert!(backwards(&file, committed.len() as u64, visit).unwrap());
        assert!(blocks.len() > 10 && blocks.iter().all(|block| block.ends_with('\n')));
        assert!(blocks.concat() == committed);
    }
}
