//! `corrflow schema`: JSON Schemas, generated from types.

// These types only describe. Tests hold them against the keys that are read and the records that are written.
#![allow(dead_code, clippy::large_enum_variant)]

mod dlq;
pub(crate) mod records;
mod summary;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};

use crate::base::error::Result;
use crate::commands::common::print;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// What to describe
    name: Name,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Name {
    Pipeline,
    Tests,
    Correlation,
    Insight,
    Notice,
    #[value(name = "dlq.ingest")]
    Ingest,
    #[value(name = "dlq.resolution")]
    Resolution,
    #[value(name = "dlq.late")]
    Late,
    #[value(name = "dlq.shed")]
    Shed,
    #[value(name = "dlq.output")]
    Output,
    Audit,
    Canonical,
    Summary,
    Explanation,
}

impl Arguments {
    pub fn run(&self) -> Result<()> {
        let schema = match self.name {
            Name::Pipeline => crate::config::json_schema(),
            Name::Tests => of_file::<crate::commands::rules::Suite>(),
            Name::Correlation => of_output::<records::Correlation>(),
            Name::Insight => of_output::<records::Insight>(),
            Name::Notice => of_output::<records::Notice>(),
            Name::Ingest => of_output::<dlq::Ingest>(),
            Name::Resolution => of_output::<dlq::Resolution>(),
            Name::Late => of_output::<dlq::Late>(),
            Name::Shed => of_output::<dlq::Shed>(),
            Name::Output => of_output::<dlq::Oversize>(),
            Name::Audit => of_output::<dlq::Audit>(),
            Name::Canonical => of_output::<records::Canonical>(),
            Name::Summary => of_output::<summary::Summary>(),
            Name::Explanation => of_output::<crate::commands::explain::Explanation>(),
        };
        print(format!("{:#}", schema.as_value()))
    }
}

/// In draft 7, which is what editors of TOML read.
pub(crate) fn of_file<T: JsonSchema>() -> Schema {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<T>()
}

fn of_output<T: JsonSchema>() -> Schema {
    SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<T>()
}
