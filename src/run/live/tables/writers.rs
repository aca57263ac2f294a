//! Uses inotify to learn how files are being changed. On other systems and on network file systems it learns nothing,
//! and the caller goes by how long a file has been quiet.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum WriteState {
    /// It was written to by a program that still has it open.
    Open,
    /// It was put in place whole.
    Renamed,
}

#[derive(Default)]
pub(super) struct WriteMonitor {
    #[cfg(target_os = "linux")]
    inotify: Option<std::os::fd::OwnedFd>,
    #[cfg(target_os = "linux")]
    folders: HashMap<i32, PathBuf>,
    files: HashMap<PathBuf, Option<WriteState>>,
}

impl WriteMonitor {
    pub fn of(&self, file: &Path) -> Option<WriteState> {
        *self.files.get(&file.canonicalize().ok()?)?
    }

    #[cfg(not(target_os = "linux"))]
    pub fn watch(&mut self, _: &[PathBuf]) {}

    #[cfg(not(target_os = "linux"))]
    pub fn update(&mut self) {}

    /// Their folders are watched, since a name can get another file.
    #[cfg(target_os = "linux")]
    pub fn watch(&mut self, files: &[PathBuf]) {
        use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
        self.inotify = self.inotify.take().or_else(|| inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok());
        let Some(inotify) = &self.inotify else { return };
        let flags = WatchFlags::MODIFY | WatchFlags::CREATE | WatchFlags::CLOSE_WRITE | WatchFlags::MOVED_TO;
        // A file that is missing stays watched, as it may be about to be written anew.
        for file in files.iter().flat_map(|file| file.canonicalize()) {
            let folder = crate::base::paths::folder_of(&file).to_owned();
            self.folders.extend(inotify::add_watch(inotify, &folder, flags).map(|watch| (watch, folder)));
            self.files.entry(file).or_default();
        }
    }

    #[cfg(target_os = "linux")]
    pub fn update(&mut self) {
        use std::os::unix::ffi::OsStrExt;

        use rustix::fs::inotify::{ReadFlags, Reader};
        let (Some(inotify), mut buffer) = (&self.inotify, [std::mem::MaybeUninit::uninit(); 4096]) else { return };
        let mut reader = Reader::new(inotify, &mut buffer);
        while let Ok(event) = reader.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                self.files.values_mut().for_each(|writing| *writing = None);
            }
            let name = event.file_name().map(|name| std::ffi::OsStr::from_bytes(name.to_bytes()));
            let file = self.folders.get(&event.wd()).zip(name).map(|(folder, name)| folder.join(name));
            if let Some(writing) = file.and_then(|file| self.files.get_mut(&file)) {
                *writing = match event.events() {
                    flags if flags.contains(ReadFlags::MODIFY) => Some(WriteState::Open),
                    flags if flags.contains(ReadFlags::MOVED_TO) => Some(WriteState::Renamed),
                    _ => None,
                };
            }
        }
    }
}
