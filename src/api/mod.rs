//! What a program with operators of its own uses.

pub mod module;
mod program;
pub mod testing;

pub use program::Program;
