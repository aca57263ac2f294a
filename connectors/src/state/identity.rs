//! The file that says whose state a folder or a remote holds.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::error::WithContext;
use super::{FORMAT, StateError, disk, id};

pub const FILE: &str = "corrflow-state.json";
pub const DRAFT_PREFIX: &str = ".corrflow-state-";

#[derive(Debug, Serialize, Deserialize)]
pub struct Identity {
    format: u32,
    pipeline: String,
    pub kind: String,
}

impl Identity {
    pub fn new(pipeline: &str, kind: &str) -> Self {
        Self { format: FORMAT, pipeline: pipeline.to_owned(), kind: kind.to_owned() }
    }

    pub fn encode(&self) -> Vec<u8> {
        format!("{:#}\n", serde_json::json!(self)).into_bytes()
    }

    pub fn decode(bytes: &[u8], place: &str) -> Result<Self, StateError> {
        /// The one field that every later format keeps.
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let unreadable = |cause: serde_json::Error| StateError::Foreign {
            place: place.to_owned(),
            reason: format!("its {FILE} cannot be read ({cause})"),
        };
        let Version { format } = serde_json::from_slice(bytes).map_err(unreadable)?;
        if format > FORMAT {
            return Err(StateError::NewerFormat { place: place.to_owned(), found: format });
        }
        serde_json::from_slice(bytes).map_err(unreadable)
    }

    /// Refuses the state at `place`, which has the identity `found`, unless that is this one.
    pub fn require_same(&self, found: &Self, place: &str) -> Result<(), StateError> {
        let place = place.to_owned();
        if found.pipeline != self.pipeline {
            Err(StateError::OtherPipeline { place, found: found.pipeline.clone(), wanted: self.pipeline.clone() })
        } else if found.kind != self.kind {
            Err(StateError::OtherKind { place, found: found.kind.clone(), wanted: self.kind.clone() })
        } else {
            Ok(())
        }
    }

    /// The identity of a folder, or `None` if it is missing or empty.
    pub fn read(folder: &Path) -> Result<Option<Self>, StateError> {
        let place = place(folder);
        if folder.is_file() {
            return Err(StateError::Foreign { place, reason: "it is a file".to_owned() });
        }
        // A run that starts now writes the identity before anything else. By listing first, we never see its other
        // files without it.
        let names = disk::names(folder)?;
        let file = folder.join(FILE);
        if let Some(bytes) = disk::if_present(fs::read(&file)).context("read", &file)? {
            return Self::decode(&bytes, &place).map(Some);
        }
        // A freshly formatted volume has a lost+found, and a crash during `write` leaves a draft.
        match names.iter().find(|name| *name != "lost+found" && !name.starts_with(DRAFT_PREFIX)) {
            Some(name) => Err(foreign(place, name)),
            None => Ok(None),
        }
    }

    /// Marks an empty folder as ours, unless another process gets there first with another identity.
    pub fn write(&self, folder: &Path) -> Result<(), StateError> {
        // An existing folder keeps its mode, as it may be a volume's root. Records are only in private folders below
        // it.
        if !folder.exists() {
            disk::create_folder(folder)?;
        }
        let (draft, file) = (folder.join(format!("{DRAFT_PREFIX}{:016x}", id::nonce())), folder.join(FILE));
        let placed = disk::write_new(&draft, &self.encode()).and_then(|()| match fs::hard_link(&draft, &file) {
            // A link never replaces a file, as a rename would, but not every file system has links.
            Err(_) if !file.exists() => fs::rename(&draft, &file).context("create", &file),
            _ => Ok(()),
        });
        let _ = fs::remove_file(&draft);
        placed?;
        disk::sync(folder)?;
        let found = Self::decode(&fs::read(&file).context("read", &file)?, &place(folder))?;
        self.require_same(&found, &place(folder))
    }
}

/// How messages name a folder.
pub fn place(folder: &Path) -> String {
    format!("{folder:?}")
}

/// The error for a folder or a remote that has other content and no identity.
pub fn foreign(place: String, name: &str) -> StateError {
    StateError::Foreign { place, reason: format!("it holds {name:?} and no {FILE}") }
}
