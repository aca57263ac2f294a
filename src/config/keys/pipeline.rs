//! The keys at the top of a pipeline file, and those of `[kafka]` and `[overload]`.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};

use corrflow_dataflows::{Duration, FieldNames};
use schemars::JsonSchema;

use super::declare::{Name, keys};
use super::insight::{Feedback, Insight};
use super::list::List;
use super::mapping::Mapping;
use super::scope::Scope;
use super::sigma::Sigma;
use super::source::{Aliases, Class, Source, Table};
use crate::plan::{Setting, Step};

pub(crate) const MAX_DEPTH: u32 = 16;

/// The tables `[KEY.NAME]`, by their names.
type Named<T> = BTreeMap<String, T>;

keys! {
    /// A corrflow pipeline. `corrflow validate` checks what a schema cannot, such as names, conditions and files.
    PIPELINE: Pipeline {
        /// The pipeline's name, which every output record carries. By default it is the file's name without its
        /// extension.
        name: Optional<Name> { change: Free, example: "payments" },
        /// Files, folders and globs whose scopes belong to the pipeline too. A `.toml` file holds tables such as
        /// `[scopes.NAME]`, and a `.yml` or `.yaml` file holds Sigma rules. Paths are relative to the file that names them.
        include: Optional<FieldNames> { change: Free, example: ["scopes", "more.toml"], "title": "Text or list" },
        /// The step of the clock. Results are emitted at the end of a tick. A replay cannot resume with another one.
        tick: Defaulted<Duration> = "100ms" { change: Free },
        /// The wall time between checkpoints. By default it is the length of the shortest window, or a minute if
        /// that is less. With more than 100 scopes the default is at least 10 seconds.
        checkpoint_interval: Optional<Duration> { change: Free },
        /// How many scopes may lie between a scope and the raw events, where scopes read one another's correlations.
        max_depth: Defaulted<u32> = 3 { change: Free, example: 3, "maximum": MAX_DEPTH },
        /// The Kafka cluster. A pipeline needs this table to read or write topics.
        kafka: Optional<Kafka> { change: Free },
        /// Each `[entities.CLASS]` table declares a class whose entities are known by several identifiers, such as a
        /// customer number and an email address. A class with only one key needs no table.
        entities: Optional<Named<Class>> { change: Free },
        /// Each `[aliases.NAME]` table reads records that link the identifiers of one entity.
        aliases: Optional<Named<Aliases>> { change: Free },
        /// Each `[tables.NAME]` table reads a reference table, such as a watch list, in which events can look up rows.
        tables: Optional<Named<Table>> { change: Free },
        /// Each `[logsources.NAME]` table is a mapping of your own, which a source can name with `logsource`.
        logsources: Optional<Named<Mapping>> { change: Free },
        /// Lists that conditions can name, as in `user IN @admins`. Each is text and numbers in brackets, or a table that
        /// names a file.
        lists: Optional<Named<List>> { change: ResetIfUsed, example: { "admins": ["root", "ann"] } },
        /// Conditions and other expressions that conditions can name, as in `@is_failed AND port = 22`.
        macros: Optional<Named<String>> { change: ResetIfUsed, example: { "is_failed": "status >= 400" } },
        /// Each `[sources.NAME]` table reads events from files, from a topic or from a scope.
        sources: Required<Named<Source>> { change: Free, "minProperties": 1 },
        /// Each `[scopes.NAME]` table is one rule, which correlates the events of each entity. A pipeline needs at
        /// least one, here or in what it includes.
        scopes: Optional<Named<Scope>> { change: Free },
        /// Settings for the Sigma rules that `include` names.
        sigma: Optional<Sigma> { change: Free },
        /// Each `[insights.NAME]` table sums up the correlations about one entity in a statement for people.
        insights: Optional<Named<Insight>> { change: Free },
        /// With this table, consumers can report that they acted on an insight, and whether it was right.
        feedback: Optional<Feedback> { change: Free },
        /// With this table, even an empty one, a live run that falls behind may give up work step by step. Without it
        /// the run only reads more slowly, and loses nothing.
        overload: Optional<Overload> { change: Free },
    }
}

keys! {
    /// The Kafka cluster that a pipeline reads and writes.
    KAFKA: Kafka {
        /// The brokers to connect to, as `"HOST:PORT,..."`, or `{ env = "VARIABLE" }` to read them from the
        /// environment.
        brokers: Required<Setting> { change: Free },
        /// The part of topic names that stands for this pipeline, as in `canonical.<domain>.<type>`,
        /// `insight.<domain>` and `audit.<domain>`. By default it is the pipeline's name.
        domain: Optional<Name> { change: Free },
        /// The number of partitions of the topics that `corrflow topics apply` creates. It must divide 960.
        partitions: Defaulted<u32> = 12 { change: Free },
        /// The replication factor of those topics. By default the broker decides.
        replication: Optional<NonZeroU16> { change: Free },
        /// The generation of the canonical topics. Raise it to rebuild them under new names.
        generation: Defaulted<NonZeroU32> = 1 { change: Free },
        /// One topic for the correlations of all scopes that have no `topic`. Without it, a scope of the pipeline file
        /// writes to `correlation.<scope>`, and the included scopes share `correlation.<domain>.rules`.
        correlation_topic: Optional<String> { change: Free, example: "correlation.payments.all" },
        /// Topics that this pipeline may write although another pipeline writes them too.
        shared_topics: Defaulted<Vec<String>> = [] { change: Free },
        /// Settings for librdkafka, such as `security.protocol`. Each is a value or `{ env = "VARIABLE" }`.
        settings: Optional<Named<Setting>> { change: Free },
    }
}

keys! {
    /// What a live run may give up when it cannot keep up with its input.
    OVERLOAD: Overload {
        /// The lag up to which the run gives up nothing. By default it is half the shortest retention of the topics
        /// that are read, and there is no limit for files.
        max_lag: Optional<Duration> { change: Free },
        /// How long each step is given to work before the next is taken. It is at least a second.
        patience: Defaulted<Duration> = "30s" { change: Free },
        /// The last step that may be taken. `"backpressure"` is the same as having no `[overload]` table.
        last_step: Defaulted<Step> = "shed_input" { change: Free },
        /// The step `suspend` stops the scopes whose `priority` is lower than this. By default it is the highest
        /// priority in the pipeline.
        suspend_below: Optional<u32> { change: Free, example: 10 },
        /// The step `raise_threshold` emits no new correlation with less confidence than this.
        min_confidence: Defaulted<f64> = 0.8 { change: Free, "minimum": 0, "maximum": 1 },
        /// The step `narrow` keeps this share of each tumbling window, from 0.01 to 0.99.
        narrow_to: Defaulted<f64> = 0.5 { change: Free, example: 0.5, "minimum": 0, "maximum": 1 },
        /// The step `shed_input` gives up this share of the backlog or of the ticks, at least 0.01.
        max_shed: Defaulted<f64> = 0.5 { change: Free, example: 0.5, "minimum": 0, "maximum": 1 },
    }
}

impl JsonSchema for Setting {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Setting".into()
    }

    /// A table is `{ env = ... }`, or what TOML makes of a dotted name such as `sasl.password`.
    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "type": ["string", "number", "boolean", "object"],
            "title": "Text or table",
            "additionalProperties": generator.subschema_for::<Self>(),
        })
    }
}
