//! The keys of `[sigma]`.

use corrflow_dataflows::Duration;
use corrflow_dataflows::runtime::Emit;

use super::declare::keys;
use crate::plan::Severity;

keys! {
    /// Settings for all the Sigma rules that the pipeline includes.
    SIGMA: Sigma {
        /// For how long late events can still revise the alerts of correlation rules. No event is too late for a
        /// detection rule.
        allowed_lateness: Defaulted<Duration> = "1h" { change: Reset },
        /// When the alerts of correlation rules are first emitted, as with a scope's `emit`.
        emit: Defaulted<Emit> = "on_close" { change: Reset },
        /// Rules with a lower `level` do not alert. They can still be part of a correlation rule.
        min_severity: Optional<Severity> { change: Free, example: "medium" },
        /// Rules that do not alert, each as an id or as a glob for the names of their scopes. They can still be part of
        /// a correlation rule.
        exclude: Defaulted<Vec<String>> = [] { change: Free, example: ["proc_creation_win_whoami_*"] },
    }
}
