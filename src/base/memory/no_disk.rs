//! A build without RocksDB keeps all state in memory.

use std::path::Path;

use corrflow_dataflows::runtime::Disk;

use crate::base::error::{Error, Result};

pub(super) fn open(_: &Path, _: usize) -> Result<Box<dyn Disk>> {
    Err(Error::not_built("state"))
}

pub(super) fn sweep(_: &Path) {}

pub(crate) fn remove_spilled() {}
