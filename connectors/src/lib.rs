//! The edges of corrflow: files, formats and storage. Nothing here correlates.
