//! Stored JSON documents, each of which says in `format` how it is to be read.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::base::error::{Error, Result};

/// Reads a document of format `newest` or earlier. `what` names it in messages.
pub(crate) fn read<T: DeserializeOwned>(what: &str, newest: u32, bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let unreadable = |cause| Error::Failed(format!("{what} cannot be read: {cause}; only corrflow may write to it"));
    let Version { format } = serde_json::from_slice(bytes).map_err(unreadable)?;
    if format > newest {
        return Err(Error::Usage(format!(
            "{what} has format {format} and this corrflow reads up to {newest}; it was left untouched, so run the newer \
             corrflow that wrote it"
        )));
    }
    serde_json::from_slice(bytes).map_err(unreadable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_format_is_refused_before_its_content_is_looked_at() {
        let error = read::<Vec<u8>>("the ledger", 1, br#"{"format":2,"unheard_of":true}"#).unwrap_err();
        assert!(matches!(&error, Error::Usage(text) if text.contains("the ledger has format 2")), "{error}");
    }
}
