//! Reading input: formats, times, values, and files that grow or are rotated.

#[cfg(feature = "state")]
mod clocks;
mod debezium;
mod debezium_rows;
mod derive;
mod json;
#[cfg(feature = "state")]
mod logs;
mod mappings;
#[cfg(feature = "state")]
mod rotation;
#[cfg(feature = "state")]
mod rotation_unseen;
mod stdin;
mod times;
mod untidy;
mod values;
mod windows;
