//! The keys of the tables that read records, `[sources.NAME]`, `[tables.NAME]` and `[aliases.NAME]`, and those of
//! `[entities.CLASS]`.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use corrflow_connectors::{Encoding, Format};
use corrflow_dataflows::{Duration, FieldNames};
use schemars::JsonSchema;
use serde::de::{DeserializeSeed, EnumAccess, Error, VariantAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::declare::{Change, KeySpec, Name, keys};
use crate::base::size::Size;
use crate::plan::Normalization;

pub(crate) const YEARS: RangeInclusive<i16> = 1000..=9000;
const SKEW_PATTERN: &str = "^([0-9]+(us|ms|s|m|h|d)|unbounded)$";

keys! {
    /// A source of events.
    SOURCE: Source {
        /// A file, a glob or a list of them. Each file is one partition. It is required unless the source has a
        /// `topic` or a `scope`. In a replay, `"-"` is standard input.
        path: Optional<FieldNames> { change: Free, example: "cards.jsonl", "title": "Text or list" },
        /// A Kafka topic, which `run` and `replay --topics` read in place of `path`. Its records cannot be CSV.
        topic: Optional<String> { change: ResetIfUsed },
        /// A scope whose correlations are this source's events. Such a source takes no other keys than `entities`,
        /// `derive` and `every_hit`.
        scope: Optional<String> { change: Reset },
        /// For a `scope` with a rolling window. A burst is one event, at its first hit. With this, each later hit
        /// repeats that event, so that a reader can follow the burst for as long as it lasts.
        every_hit: Defaulted<bool> = false { change: Reset },
        /// Where a new run starts to read a topic: `"earliest"`, `"latest"` or a time.
        start: Defaulted<String> = "earliest" { change: Free },
        /// With this, `run` writes the source's events to the topic `canonical.<domain>.NAME`, and
        /// `run --stage correlate` reads them from there.
        canonical: Optional<Name> { change: Output },
        /// The kind of log, as the name of a [mapping](../guides/sigma.md#map-log-sources-and-fields). It decides which
        /// Sigma rules run on the source, and gives defaults for keys such as `format` and `time`.
        logsource: Optional<String> { change: Free, example: "windows" },
        /// How the records are written. By default each file that ends in `.csv` or `.tsv` is CSV, one that ends in
        /// `.evtx` is EVTX, and all else is JSON.
        format: Optional<FormatName> { change: Reset },
        /// For the format `"text"`, a regular expression whose named groups are the fields of a line. Without it, the
        /// whole line is the field `message`.
        pattern: Optional<String> { change: Reset },
        /// The field in which a JSON document holds its array of records.
        records: Optional<String> { change: Reset, example: "Records" },
        /// CSV cells and JSON strings that mean null. The empty one always does.
        nulls: Defaulted<Vec<String>> = [] { change: Reset, example: ["NA"] },
        /// The encoding of text that has no byte-order mark, such as `"windows-1252"`.
        encoding: Defaulted<String> = "utf-8" { change: Output },
        /// A record that is longer than this is quarantined as `malformed`.
        max_record_size: Defaulted<Size> = "1MiB" { change: Output, example: "4MiB" },
        /// Names for fields, each with the field or the list of fields that it stands for. The first that a record has
        /// counts, and a record need not have any.
        fields: Optional<BTreeMap<String, FieldNames>> { change: Reset, example: { "user": ["user.name", "login"] } },
        /// Objects in which every field is also looked for, if a record does not have it at its top.
        prefixes: Optional<FieldNames> { change: Reset, example: ["data.win"], "title": "Text or list" },
        /// Fields to compute as each record is read, each with its expression.
        derive: Optional<BTreeMap<String, String>> { change: Reset, example: { "total": "price * quantity" } },
        /// The field that holds the event's time, or a list of fields that are joined with a space.
        time: Required<FieldNames> { change: Reset, example: "occurred_at" },
        /// For a replay, the field or fields that hold the time at which the record was received. By default a record
        /// arrives at the largest `time` so far in its file.
        arrival: Optional<FieldNames> { change: Output, example: "received_at" },
        /// How `time` and `arrival` are written: `"auto"`, `"unix_s"`, `"unix_ms"`, `"unix_us"`, `"unix_ns"`,
        /// `"excel"` or a strftime pattern.
        time_format: Defaulted<String> = "auto" { change: Reset, example: "unix_ms" },
        /// The IANA time zone of times that are written without one.
        time_zone: Defaulted<String> = "UTC" { change: Reset, example: "Europe/Paris" },
        /// For a replay of times that have no year, the year of each file's first record.
        year: Optional<i64> { change: Output, example: 2026, "minimum": (YEARS.start()), "maximum": (YEARS.end()) },
        /// A field that orders events which have the same time.
        tie_break: Optional<String> { change: Reset },
        /// The key that names one event. A record whose id is remembered is dropped as a duplicate. By default an
        /// event's id is `PARTITION:OFFSET`.
        event_id: Optional<FieldNames> { change: Reset, example: "payment_id" },
        /// For the format `"debezium"`. With `"events"`, each change is an event of its own. With `"revise"`, a change
        /// replaces the event of its row.
        changes: Defaulted<Changes> = "events" { change: Reset },
        /// The key that names a row, which is also the id of its event. It is required with `changes = "revise"`.
        primary_key: Optional<FieldNames> { change: Reset, example: "id" },
        /// For each entity class, the key that names an event's entity of that class.
        entities: Optional<BTreeMap<String, FieldNames>> { change: ResetIfUsed, example: { "customer": "holder.id" } },
        /// For each kind of identifier that an `[entities.CLASS]` table declares, the key that holds it.
        identifiers: Optional<BTreeMap<String, FieldNames>> { change: ResetIfUsed, example: { "card": "card_number" } },
        /// What becomes of an event whose identifiers no alias resolves. It is kept under its own key, or quarantined.
        unresolved: Defaulted<Unresolved> = "keep" { change: ResetIfUsed },
        /// How far out of order the records of one partition may be. Write `"unbounded"` for an export in no order.
        max_skew: Required<Duration> { change: Output, "pattern": SKEW_PATTERN },
        /// After this much silence, results are confirmed without a partition, or without the whole source. By default
        /// a live run waits 30 seconds for a partition and for ever for a whole source, and a replay always waits.
        idle_timeout: Optional<Duration> { change: Output },
        /// After this much silence, results can also become final without it. A value below `idle_timeout` counts as
        /// `idle_timeout`.
        max_silence: Defaulted<Duration> = "1h" { change: Output },
        /// A record whose time is more than this after its arrival is quarantined.
        max_future: Defaulted<Duration> = "1h" { change: Output },
        /// An event's id is remembered for at least this long. `"0s"` turns deduplication off.
        dedup_window: Defaulted<Duration> = "1h" { change: Output },
        /// How soon the source delivers its events. It is only used to warn of a scope that waits for a slow source.
        latency: Defaulted<Latency> = "seconds" { change: Free },
    }
}

keys! {
    /// A reference table. With `time`, each update takes effect at that time. Without it, a row holds for all that is
    /// not final when it is read, and in a replay from the start.
    TABLE: Table with table_keys {
        /// The key that names a row. It is required for files. For a topic the default is each record's Kafka key.
        key: Optional<FieldNames> { change: Reset, example: "card_number" },
        /// For the format `"debezium"`, the row's key in the database, where that is not `key`. For a topic the
        /// default is each record's Kafka key.
        primary_key: Optional<FieldNames> { change: Reset },
        /// A condition for the records that remove their row. A Kafka tombstone and a Debezium delete always do.
        removed: Optional<String> { change: Reset },
    }
}

keys! {
    /// Records that link identifiers. A link is never taken back.
    ALIASES: Aliases with reading_keys {
        /// The class whose identifiers the records link.
        entity: Required<String> { change: Reset },
        /// For two or more kinds of identifier, the key that holds it. A record links the first with each other one.
        identifiers: Required<BTreeMap<String, FieldNames>> { change: Reset },
    }
}

keys! {
    /// An entity class whose keys are resolved from identifiers.
    CLASS: Class {
        /// The kinds of identifier, the best first, each with how its values are made comparable: `"exact"`, `"trim"`,
        /// `"lower"` (which also trims), `"digits"` or `"alphanumeric"` (which also lowers the case).
        identifiers: Required<BTreeMap<String, Normalization>> { change: Reset },
        /// For each kind of identifier, the values that name no one, such as a placeholder address.
        ignore: Optional<BTreeMap<String, Vec<String>>> { change: Reset },
        /// The most identifiers that one entity can have, from 2 to 10,000.
        max_cluster: Defaulted<usize> = 32 { change: Reset, example: 32 },
        /// The limit on the size of all the class's links, which every worker holds. Beyond it the run stops and says so.
        max_size: Defaulted<Size> = "1GiB" { change: Free },
    }
}

/// Adds those keys of a source that say how records are read. Rows and links are stored as they were read, so any such
/// key that affects the output also makes them invalid.
fn reading_keys(own: Vec<KeySpec>) -> Vec<KeySpec> {
    macro_rules! of_source {
        ($($key:ident),+) => {
            vec![$(SOURCE.$key.spec),+].into_iter().map(|key| {
                let change = if key.change == Change::Free { Change::Free } else { Change::Reset };
                KeySpec { is_required: false, change, ..key }
            })
        };
    }
    let records = of_source!(format, pattern, encoding, records, nulls, max_record_size, derive);
    let times = of_source!(time, arrival, time_format, time_zone, year, tie_break, max_future);
    of_source!(path, topic).chain(own).chain(records).chain(times).collect()
}

/// The stored fingerprints of tables do not hold `encoding`, and must stay as they are.
fn table_keys(own: Vec<KeySpec>) -> Vec<KeySpec> {
    let encoding = SOURCE.encoding.spec;
    reading_keys(own).into_iter().map(|key| if key.name == encoding.name { encoding } else { key }).collect()
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Changes {
    Events,
    Revise,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Unresolved {
    Keep,
    Quarantine,
}

/// From the fastest to the slowest.
#[derive(Clone, Copy, PartialEq, PartialOrd, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Latency {
    Seconds,
    Minutes,
    Hourly,
    Daily,
}

/// The name of one of the registered formats.
pub(crate) struct FormatName(pub Format);

impl JsonSchema for FormatName {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Format".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let choice =
            |format: &Format| serde_json::json!({ "const": format.name(), "description": format.description() });
        schemars::json_schema!({ "oneOf": Format::ALL.iter().map(choice).collect::<Vec<_>>() })
    }
}

/// It is read as an enum is, so that a wrong name gets the same messages.
impl<'de> Deserialize<'de> for FormatName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| Format::ALL.iter().map(|it| it.name()).collect());
        struct Variant;
        impl<'de> Visitor<'de> for Variant {
            type Value = FormatName;
            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("the name of a format")
            }
            fn visit_enum<A: EnumAccess<'de>>(self, data: A) -> Result<FormatName, A::Error> {
                data.variant_seed(self).and_then(|(format, variant)| variant.unit_variant().map(|()| format))
            }
        }
        impl<'de> DeserializeSeed<'de> for Variant {
            type Value = FormatName;
            fn deserialize<D: Deserializer<'de>>(self, name: D) -> Result<FormatName, D::Error> {
                let name = String::deserialize(name)?;
                Format::named(&name).map(FormatName).ok_or_else(|| Error::unknown_variant(&name, &NAMES))
            }
        }
        deserializer.deserialize_enum("Format", &NAMES, Variant)
    }
}

pub(crate) fn encoding_named(name: &str) -> Result<&'static Encoding, String> {
    Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
        format!("{name:?} is not an encoding; write a name such as \"windows-1252\", \"utf-16le\" or \"shift_jis\"")
    })
}
