//! A record of a `dlq` output, read back.

use base64::Engine;
use corrflow_dataflows::Offset;
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct DlqEntry {
    pub pipeline: Option<String>,
    pub generation: Option<u32>,
    pub scope: Option<String>,
    pub source: String,
    pub partition: u32,
    pub offset: u64,
    item: Option<u16>,
    reason: Option<String>,
    pub message: Option<String>,
    pub raw: String,
    raw_base64: Option<String>,
    pub truncated: bool,
}

impl DlqEntry {
    pub fn place(&self) -> Offset {
        Offset { offset: self.offset, item: self.item }
    }

    /// Only a late record has none of its own.
    pub fn reason(&self) -> &str {
        self.reason.as_deref().unwrap_or("late")
    }

    /// The record's exact bytes.
    pub fn bytes(&self) -> Vec<u8> {
        let exact = self.raw_base64.as_ref().and_then(|text| base64::prelude::BASE64_STANDARD.decode(text).ok());
        exact.unwrap_or_else(|| self.raw.clone().into_bytes())
    }
}
