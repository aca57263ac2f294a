//! Where output goes.

mod claim;
mod earlier;
mod folder;
mod stdout;
mod table;

pub(crate) use claim::Claim;
pub(crate) use earlier::{REPORT, UNFINISHED};
pub(crate) use folder::{Folder, Lengths};
pub(crate) use stdout::Stdout;
