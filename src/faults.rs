//! Switches for the project's own tests, named in `CORRFLOW_FAULT`. A release build has none.

/// Whether the switch is on.
pub(crate) fn is_set(name: &str) -> bool {
    cfg!(debug_assertions) && std::env::var("CORRFLOW_FAULT").is_ok_and(|set| set.split(',').any(|it| it == name))
}
