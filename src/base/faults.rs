//! Switches for the project's own tests, named in `CORRFLOW_FAULT`. A release build has none.

/// Whether the switch is on.
pub(crate) fn is_set(name: &str) -> bool {
    cfg!(debug_assertions) && std::env::var("CORRFLOW_FAULT").is_ok_and(|set| set.split(',').any(|it| it == name))
}

/// Ends the process as `kill -9` would, if the switch `STEP:N` is on and this is the Nth time that `step` is reached.
pub(crate) fn crash_at(step: &'static str) {
    static REACHED: std::sync::Mutex<Vec<&str>> = std::sync::Mutex::new(Vec::new());
    if cfg!(debug_assertions)
        && std::env::var("CORRFLOW_FAULT").is_ok_and(|set| set.contains(step))
        && let Ok(mut reached) = REACHED.lock()
    {
        reached.push(step);
        if is_set(&format!("{step}:{}", reached.iter().filter(|other| **other == step).count())) {
            let _ = signal_hook::low_level::raise(signal_hook::consts::SIGKILL);
        }
    }
}
