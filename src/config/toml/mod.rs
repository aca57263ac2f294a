//! Reads TOML so that every problem in a file is reported at once, each with its key and its line.
//!
//! Nothing here knows what a pipeline is.

mod decode;
mod deserializer;
mod document;
mod node;
mod parse;
mod problems;

pub(crate) use decode::{decode, rename_unknown};
pub(crate) use deserializer::{KeyNames, keys_of};
pub(crate) use document::Document;
pub(crate) use node::{Node, Value};
pub(crate) use parse::{parse, parse_file, parse_text, read_text};
pub(crate) use problems::{Location, Problems};
