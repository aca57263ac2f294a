//! The keys of `[insights.NAME]` and `[feedback]`.

use corrflow_dataflows::Duration;

use super::declare::keys;
use crate::plan::Severity;

keys! {
    /// A statement about one entity, made from a burst of its correlations.
    INSIGHT: Insight {
        /// The scopes whose correlations the insight gathers. They must have the same entity class.
        scopes: Required<Vec<String>> { change: Reset, example: ["takeover"] },
        /// How many of those scopes must have a correlation in the burst.
        min_scopes: Defaulted<usize> = 1 { change: Reset, example: 2 },
        /// What the insight says. It is a template with the places `{subject}`, `{count}`, `{confidence}` and fields of
        /// a scope's most confident correlation, such as `{SCOPE.values.total}`.
        statement: Required<String> { change: Output, example: "{subject} may have been taken over" },
        /// How serious the insight is.
        severity: Defaulted<Severity> = "medium" { change: Output },
        /// A template for the action that the insight recommends.
        action: Optional<String> { change: Output },
        /// If true, the action is recommended only once final correlations alone satisfy `min_scopes`, and its places
        /// are filled from those.
        irreversible: Defaulted<bool> = false { change: Output },
        /// A correlation that is due within this time of a burst of its entity joins that burst. Any other starts a
        /// new burst, and each burst is one insight.
        suppress: Defaulted<Duration> = "0s" { change: Reset },
        /// The insight's `expires_at` is this long after its last correlation was due.
        expires: Defaulted<Duration> = "1d" { change: Output },
    }
}

keys! {
    /// Where reports on insights are read from.
    FEEDBACK: Feedback {
        /// The file or glob from which reports are read if there is no topic. It need not exist yet.
        path: Defaulted<String> = "feedback.jsonl" { change: Free },
        /// The topic from which a live run reads reports. With a `[kafka]` table and no `path`, the default is
        /// `feedback.<domain>`.
        topic: Optional<String> { change: Output },
        /// For how long after its final version or its retraction an insight still takes reports.
        retain: Defaulted<Duration> = "30d" { change: Output },
    }
}
