//! JSON records: validated in full, with only the wanted fields picked out.

mod document;
mod framing;
mod keys;
mod line;
mod message;
mod names;
mod path;
mod scanner;
mod text;
mod wrapper;

pub(crate) use document::{is_document, is_json};
pub(crate) use framing::{Framing, Search};
pub use message::MessageDecoder;
pub(crate) use names::Names;
pub(crate) use path::value_len;
pub(crate) use scanner::{Decoder, LineBreaks};
pub(crate) use text::write_compact;
pub use text::{mended_json, whole_number, write_json_string};
pub(crate) use wrapper::wrapping_field;
