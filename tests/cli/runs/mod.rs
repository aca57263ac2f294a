//! `replay` and `run`, in one process or in several.

#[cfg(feature = "state")]
mod cluster;
mod failures;
#[cfg(feature = "state")]
mod live;
#[cfg(feature = "state")]
mod many_files;
mod ownership;
mod replay;
