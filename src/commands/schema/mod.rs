//! `corrflow schema`: JSON Schemas, generated from types.

#[cfg(test)]
mod tests;

use clap::builder::PossibleValuesParser;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};

use crate::base::error::{Error, Result};
use crate::commands::common::print;
use crate::commands::explain::Explanation;
use crate::commands::rules::Suite;
use crate::config;
use crate::record::{NamedSchema, OUTPUT_SCHEMAS, output_schema};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// What to describe
    #[arg(value_parser = PossibleValuesParser::new(schemas().map(|(name, _)| name)))]
    name: String,
}

fn schemas() -> impl Iterator<Item = NamedSchema> {
    let files: [NamedSchema; 2] = [("pipeline", config::json_schema), ("tests", of_file::<Suite>)];
    let explanation: NamedSchema = ("explanation", output_schema::<Explanation>);
    files.into_iter().chain(OUTPUT_SCHEMAS).chain([explanation])
}

impl Arguments {
    pub fn run(&self) -> Result<()> {
        let unknown = || Error::Usage(format!("there is no schema {:?}", self.name));
        let (_, schema) = schemas().find(|(name, _)| *name == self.name).ok_or_else(unknown)?;
        print(format!("{:#}", schema().as_value()))
    }
}

/// In draft 7, which is what editors of TOML read.
fn of_file<T: JsonSchema>() -> Schema {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<T>()
}
