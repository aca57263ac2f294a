//! The list of outputs, each with the JSON Schema of its record.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};

use super::audit::Audit;
use super::canonical::Canonical;
use super::correlation::Correlation;
use super::dlq::{Quarantined, TooLate, Unresolved};
use super::insight::{InsightVersion, Notice};
use super::oversize::Oversize;
use super::shed::Shed;
use super::summary::Summary;

/// A name that `corrflow schema` takes, and the function that makes the schema.
pub(crate) type NamedSchema = (&'static str, fn() -> Schema);

/// A line here adds an output to `corrflow schema` and to `docs/reference/outputs.md`.
pub(crate) const OUTPUT_SCHEMAS: [NamedSchema; 11] = [
    ("correlation", output_schema::<Correlation>),
    ("insight", output_schema::<InsightVersion>),
    ("notice", output_schema::<Notice>),
    ("dlq.ingest", output_schema::<Quarantined>),
    ("dlq.resolution", output_schema::<Unresolved>),
    ("dlq.late", output_schema::<TooLate>),
    ("dlq.shed", output_schema::<Shed>),
    ("dlq.output", output_schema::<Oversize>),
    ("audit", output_schema::<Audit>),
    ("canonical", output_schema::<Canonical<String>>),
    ("summary", output_schema::<Summary>),
];

/// The schema of what `T` is written as. Reading is more lenient, for the sake of earlier releases' records.
pub(crate) fn output_schema<T: JsonSchema>() -> Schema {
    SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<T>()
}
