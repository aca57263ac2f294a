//! The keys that a scope, its roles and its contexts have under every operator.

use std::collections::BTreeMap;

use corrflow_dataflows::runtime::Emit;
use corrflow_dataflows::{Duration, FieldNames, Roles};
use schemars::JsonSchema;
use serde::Deserialize;

use super::declare::{TableKeys, keys};
use crate::base::size::Size;
use crate::config::operators::{DEFAULT_OPERATOR, Operators};
use crate::config::toml::KeyNames;
use crate::plan::{Severity, Step};

keys! {
    /// A rule that correlates the events of each entity.
    SCOPE: Scope {
        /// The operator that decides what a correlation is: a built-in one, or a module of your own. It adds keys to
        /// the scope and to its roles.
        operator: Defaulted<String> = DEFAULT_OPERATOR { change: Reset, example: DEFAULT_OPERATOR },
        /// The entity class by which events are grouped. Every source that the scope reads must declare it, unless
        /// its roles have an `entity_key`. `"*"` puts all events in one group. A `single_event` needs none.
        entity: Required<String> { change: Reset, example: "customer" },
        /// For how long after it is due a correlation can still be revised by late events.
        allowed_lateness: Defaulted<Duration> = "0s" { change: Reset },
        /// When a correlation is first emitted: as soon as it holds, when its window closes, or when nothing can
        /// change it. For a global window the default is `"early"`.
        emit: Defaulted<Emit> = "on_close" { change: Reset },
        /// With `false`, the scope's correlations are written nowhere, and only other scopes and insights read them.
        /// Such scopes confirm their own results without waiting for this one's `allowed_lateness`.
        output: Defaulted<bool> = true { change: Reset },
        /// The Kafka topic of the scope's correlations. By default it is `correlation.<scope>`, but see
        /// `correlation_topic` under `[kafka]`. Several scopes may name the same topic.
        topic: Optional<String> { change: Free },
        /// With an `[overload]` table, the scopes of the lowest priority are suspended first.
        priority: Defaulted<u32> = 0 { change: Free, example: 10 },
        /// The size of state at which the scope starts to give up events. Without it, state that outgrows memory goes
        /// to disk.
        state_budget: Optional<Size> { change: Free, example: "256MiB" },
        /// The steps of overload that the scope is spared: `"suspend"`, `"raise_threshold"`, `"narrow"` or
        /// `"shed_input"`.
        never: Defaulted<Vec<Step>> = [] { change: Free, example: ["suspend", "shed_input"] },
        /// The limit on the scope's broadcast events and tables, which every worker holds. Beyond it the run stops and
        /// says so.
        max_broadcast_size: Defaulted<Size> = "64MiB" { change: Free },
        /// Each `[scopes.NAME.context.NAME]` table names rows that the scope's events can look up. `$NAME.FIELD` is
        /// then a field of the row, and `$NAME` is whether there is one.
        context: Optional<BTreeMap<String, Context>> { change: Reset },
        /// Each `[[scopes.NAME.events]]` table is a role. An event plays every role whose `source` and `where` it
        /// matches.
        events: Required<Vec<Role>> { change: Reset, "minItems": 1, "maxItems": (Roles::MAX) },
    }
}

keys! {
    /// What a scope says about itself. Its correlations carry all but `enabled` as their `rule`.
    RULE: Rule {
        /// An identifier that lasts when the scope is renamed, such as a UUID or a ticket's number.
        id: Optional<String> { change: Free, example: "DET-0042" },
        /// What the scope finds, in a line.
        title: Optional<String> { change: Free, example: "Many failed logins" },
        /// A longer account of it.
        description: Optional<String> { change: Free },
        /// How serious its correlations are.
        severity: Optional<Severity> { change: Free },
        /// Labels to sort and filter by.
        tags: Defaulted<Vec<String>> = [] { change: Free, example: ["attack.t1110"] },
        /// Who wrote the scope.
        author: Optional<String> { change: Free },
        /// Where to read more, such as the address of a runbook.
        references: Defaulted<Vec<String>> = [] { change: Free },
        /// With `false` the scope takes no events and starts no correlations. It keeps its state.
        enabled: Defaulted<bool> = true { change: Free },
    }
}

keys! {
    /// A part that events play in a scope.
    ROLE: Role {
        /// The role's name, of letters, digits, `_` and `-`. It must be unique in the scope.
        role: Required<String> { change: Reset, example: "decline" },
        /// The source whose events can play the role.
        source: Required<String> { change: Reset, example: "cards" },
        /// A condition in SQL on the event's fields. Without it, every event of the source plays the role.
        r#where: Optional<String> { change: Reset, example: "amount >= 100" },
        /// The fields to copy into the evidence. JSON values stay as they are, CSV cells become text, and a missing
        /// field is null.
        fields: Defaulted<Vec<String>> = [] { change: Reset, example: ["amount"] },
        /// Lets events that have no entity play the role. Such an event joins each window that holds its time and has
        /// an event of the first role whose `matches` equals its `key`.
        broadcast: Optional<Broadcast> { change: Reset, example: { "key": "airport", "matches": "origin" } },
        /// The key that names the entity for this role, in place of the source's `entities`.
        entity_key: Optional<FieldNames> { change: Reset, example: "payee" },
        /// With `true`, the null parts of an `entity_key` of several fields are left empty, unless all are null. It
        /// holds for the role's alternatives too.
        partial_key: Defaulted<bool> = false { change: Reset },
        /// The record's field for each name that the role is read by, such as in `fields`, `distinct` and `values`.
        /// `where` and `entity_key` always name the record's own fields.
        rename: Optional<BTreeMap<String, String>> { change: Reset, example: { "user": "TargetUserName" } },
        /// Each `[[scopes.NAME.events.or]]` table is another way to play the role. An event that fits several counts
        /// once.
        or: Optional<Vec<Alternative>> { change: Reset },
    }
}

keys! {
    /// Other events that play the same role, of the same source or of another.
    ALTERNATIVE: Alternative {
        /// The source of these events.
        source: Required<String> { change: Reset, example: "cards" },
        /// A condition in SQL on the event's fields. Without it, every event of the source plays the role.
        r#where: Optional<String> { change: Reset, example: "amount >= 100" },
        /// The key that names the entity of these events, in place of the source's `entities`.
        entity_key: Optional<FieldNames> { change: Reset, example: "payee" },
        /// The field of these events for each name that the role is read by.
        rename: Optional<BTreeMap<String, String>> { change: Reset, example: { "user": "TargetUserName" } },
    }
}

keys! {
    /// Rows that a scope's events look up: the latest record of their entity in a source, or a row of a table.
    CONTEXT: Context {
        /// The source whose records are the entity's rows. It must have the scope's entity class, and the scope's
        /// watermark waits for it. It is required unless there is a `table`.
        source: Optional<String> { change: Reset },
        /// A condition for the records of `source` that update the row. Without it, every record does.
        r#where: Optional<String> { change: Reset },
        /// A condition for the updates that remove the row.
        removed: Optional<String> { change: Reset },
        /// The name of a `[tables.NAME]` table, in place of the three keys above.
        table: Optional<String> { change: Reset },
        /// The key of the event that must equal the table's `key`. It is required with `table`.
        matches: Optional<FieldNames> { change: Reset, example: "payee" },
        /// For how long after its time a row holds, in event time. It is required with `source`. By default a table's
        /// rows hold for ever.
        ttl: Optional<Duration> { change: Reset, example: "30d" },
    }
}

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Broadcast {
    /// The key of the broadcast event.
    pub key: FieldNames,
    /// The key of the first role's event that must equal it.
    pub matches: FieldNames,
}

/// An operator's name, and a key of its settings that it would never get because every scope or role has that key.
pub(crate) fn shadowed_key(operators: &Operators) -> Option<(&str, &str)> {
    let shared = |keys: Option<KeyNames>, common: Vec<_>| keys?.iter().copied().find(|key| common.contains(key));
    operators.iter().find_map(|it| {
        Some((it.name.as_str(), shared(it.scope_keys, SCOPE.names()).or(shared(it.role_keys, ROLE.names()))?))
    })
}
