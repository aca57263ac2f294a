//! Standard input as a source's file. A replay reads the start of a file more than once, so it is first copied to disk.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::Path;

use corrflow_connectors::{FileError, FileReader};
use tempfile::NamedTempFile;

use crate::base::error::{Error, Result};
use crate::base::paths::is_standard_input;
use crate::cluster::Topology;
use crate::plan::{Plan, Source};

/// For a sample of values, for the first arrival, and for the replay itself.
const READINGS: usize = 3;

/// Opens the files of a replay.
#[derive(Default)]
pub(crate) struct FileOpener {
    /// The copy of standard input, once for each reading, as each needs a position of its own.
    copies: Vec<File>,
}

impl FileOpener {
    /// Reads standard input to its end, if a source wants it.
    pub fn new(plan: &Plan, keeps_state: bool, topology: &Topology) -> Result<Self> {
        let wants_it = |source: &&Source| source.files.iter().any(|file| is_standard_input(file));
        let Some(source) = plan.sources.iter().find(wants_it) else { return Ok(Self::default()) };
        let refusal = if keeps_state {
            "which cannot be read again to resume; save it to a file, or leave out --state"
        } else if topology.peers.len() > 1 {
            "which other processes cannot read; save it to a file, or leave out --peers"
        } else if io::stdin().is_terminal() {
            "which is a terminal; pipe the records in, or give the source a file as its path"
        } else {
            return copy().map(|copies| Self { copies }).map_err(|cause| {
                let folder = std::env::temp_dir();
                let advice = "check what is piped in, or set TMPDIR to a folder with room for it";
                Error::Failed(format!("cannot copy standard input to {folder:?}: {cause}; {advice}"))
            });
        };
        Err(Error::Usage(format!("source `{}` reads standard input, {refusal}", source.name)))
    }

    pub fn open(&mut self, file: &Path, source: &Source) -> Result<FileReader> {
        let opened = match self.copies.pop_if(|_| is_standard_input(file)) {
            Some(copy) => FileReader::of_unnamed(copy, file, &source.layout),
            None => FileReader::open(file, &source.layout, false),
        };
        let fields = source.layout.telling_fields(&source.time);
        let is_unchecked = is_standard_input(file) && source.layout.records.is_none() && !fields.is_empty();
        if let Some(field) = opened.as_ref().ok().filter(|_| is_unchecked).and_then(|it| it.wrapping_field(&fields)) {
            return Err(Error::Usage(format!(
                "standard input holds its records in an array; set records = {field:?} for source `{}`",
                source.name
            )));
        }
        opened.map_err(|error| match error {
            FileError::MissingColumns { .. } if is_standard_input(file) => {
                Error::Usage(format!("{error}, or set `format` if it is not CSV"))
            }
            _ => error.into(),
        })
    }
}

/// The file loses its name before it gets any content, so nothing stays behind however the process ends.
fn copy() -> io::Result<Vec<File>> {
    let named = NamedTempFile::new()?;
    let copies = (0..READINGS).map(|_| named.reopen()).collect();
    io::copy(&mut io::stdin().lock(), &mut named.into_file())?;
    copies
}
