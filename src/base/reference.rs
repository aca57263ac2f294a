//! What the tests that generate the pages under `docs/reference` have in common.

use serde_json::Value;

/// Fails unless the file at `path` holds `page`. Under `make docs` it writes the file first.
pub(crate) fn assert_current(path: &str, page: &str) {
    if std::env::var_os("CORRFLOW_UPDATE_DOCS").is_some() {
        std::fs::write(path, page).unwrap();
    }
    assert!(std::fs::read_to_string(path).is_ok_and(|saved| saved == page), "{path} is stale; run `make docs`");
}

/// The items of a list in a schema. There are none if the list is absent.
pub(crate) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
