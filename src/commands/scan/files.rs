//! The files that a scan is given: by name, in folders, or through a pipe.

use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use crate::base::error::{Error, Result};
use crate::base::paths::{DASH, PathError, each_once, files_and_folders};

#[derive(Clone)]
pub(super) struct Input {
    /// Where it is read.
    pub path: PathBuf,
    /// What the user calls it. That differs for a pipe, which is read from a copy.
    pub name: PathBuf,
    /// False for a file that was found in a folder, and so need not be a log.
    pub is_named: bool,
}

/// A file that is not scanned.
pub(super) struct LeftOut {
    /// Which file it is, and why.
    pub message: String,
    /// Whether the user surely wanted it scanned.
    pub is_failure: bool,
}

#[derive(Default)]
pub(super) struct Inputs {
    pub files: Vec<Input>,
    pub left_out: Vec<LeftOut>,
    /// A message for each file whose times can be read in two ways, and so are not read.
    pub ambiguous: Vec<String>,
    /// How many files have no record.
    pub empty: u64,
    /// The copies of pipes, which last as long as this.
    copies: Vec<(File, Option<TempPath>)>,
}

/// `flag` is where the user has written the paths.
pub(super) fn check_exist(flag: &str, paths: &[String]) -> Result<()> {
    paths.iter().try_for_each(|path| expand(path).map(drop).map_err(|why| Error::Usage(format!("{flag}: {why}"))))
}

/// A glob may reach the program unexpanded, as when it is quoted because it fits thousands of files.
fn expand(written: &str) -> Result<Vec<PathBuf>, String> {
    files_and_folders(written, Path::new("")).map_err(|PathError { message, help, .. }| {
        if help.starts_with("did you mean") {
            format!("{message}; {help}")
        } else {
            format!("{message}; check the path")
        }
    })
}

impl Inputs {
    pub fn find(arguments: &[PathBuf]) -> Result<Self> {
        let mut inputs = Self::default();
        if arguments.is_empty() || arguments.iter().any(|it| it == Path::new(DASH)) {
            if io::stdin().is_terminal() {
                return Err(Error::Usage("standard input is a terminal; name files, or pipe records in".to_owned()));
            }
            inputs.copy(Path::new(DASH), Ok(io::stdin().lock()))?;
        }
        for argument in arguments.iter().filter(|it| *it != Path::new(DASH)) {
            let paths = match argument.to_str() {
                Some(written) if !argument.exists() => expand(written).map_err(Error::Usage)?,
                _ => vec![argument.clone()],
            };
            for path in paths {
                match fs::metadata(&path) {
                    Ok(it) if it.is_dir() => inputs.add_folder(&path),
                    Ok(it) if !it.is_file() => inputs.copy(&path, File::open(&path))?,
                    _ => inputs.add(path, true),
                }
            }
        }
        let mut kept = each_once(inputs.files.iter().map(|it| it.path.clone()).collect()).into_iter().peekable();
        inputs.files.retain(|input| kept.next_if_eq(&input.path).is_some());
        Ok(inputs)
    }

    fn add(&mut self, path: PathBuf, is_named: bool) {
        match path.to_str() {
            Some(_) => self.files.push(Input { name: path.clone(), path, is_named }),
            None => self.fail(format!("the path {path:?} is not UTF-8; rename it")),
        }
    }

    fn fail(&mut self, message: String) {
        self.left_out.push(LeftOut { message, is_failure: true });
    }

    /// Leaves out what is hidden, and links to folders, which could lead in a circle.
    fn add_folder(&mut self, folder: &Path) {
        let mut entries = match fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
            Ok(entries) => entries,
            Err(cause) => return self.fail(format!("cannot list {folder:?}: {cause}; check its permissions")),
        };
        entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_key(fs::DirEntry::file_name);
        for (path, kind) in entries.iter().map(|entry| (entry.path(), entry.file_type())) {
            if kind.is_ok_and(|kind| kind.is_dir()) {
                self.add_folder(&path);
            } else if path.is_file() {
                self.add(path, false);
            } else {
                let message = format!("{path:?} is no regular file; name it if it is meant");
                self.left_out.push(LeftOut { message, is_failure: false });
            }
        }
    }

    /// A file is read more than once, and a pipe cannot be.
    fn copy(&mut self, name: &Path, pipe: io::Result<impl io::Read>) -> Result<()> {
        let copied = pipe.and_then(|mut pipe| {
            let (mut file, own_path) = NamedTempFile::new()?.into_parts();
            // Where an open file can be opened again without its name, nothing stays behind however the process ends.
            let unnamed = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
            let own_path = Some(own_path).filter(|_| !unnamed.exists());
            io::copy(&mut pipe, &mut file)?;
            let path = own_path.as_deref().map_or(unnamed, Path::to_owned);
            self.copies.push((file, own_path));
            Ok(path)
        });
        let advice = "check what is piped in, or set TMPDIR to a folder with room for it";
        let path = copied.map_err(|cause| Error::Failed(format!("cannot copy {name:?}: {cause}; {advice}")))?;
        self.files.push(Input { path, name: name.to_owned(), is_named: true });
        Ok(())
    }

    /// A message in which the copies of pipes have the user's names.
    pub fn renamed(&self, message: &str) -> String {
        let pipes = self.files.iter().filter(|input| input.path != input.name);
        pipes.fold(message.to_owned(), |text, it| text.replace(&format!("{:?}", it.path), &format!("{:?}", it.name)))
    }
}
