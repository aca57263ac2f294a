//! `corrflow scan`: runs Sigma rules over files, with no pipeline.
//!
//! It lists the `files`, works out the `reading` of each, writes a `pipeline` in memory and replays that. Matches go to
//! the `output` as they are found, and a `summary` follows, which also tells if the rules do not `fit` the records.

mod advice;
mod files;
mod fit;
mod output;
mod pipeline;
mod reading;
mod summary;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use corrflow_connectors::{Encoding, TimeParser, zone_named};
use jiff::tz::TimeZone;

use super::common::refused;
use super::flags::Threads;
use crate::base::error::{Error, Result};
use crate::base::log::say;
use crate::base::memory::MemoryFlags;
use crate::base::paths::folder_of;
use crate::config::{self, Loaded, Loader, LogKind, Operators};
use crate::io::sinks::Sink;
use crate::plan::{Purpose, Severity};
use crate::run::replay;
use files::Inputs;
use output::{Output, Places};
use pipeline::{Group, Use};
use summary::Summary;

/// What messages call the pipeline in memory. Its paths are relative to the working folder.
const PIPELINE: &str = "scan";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Files of logs, compressed or not, and folders of them; - is standard input [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A file of Sigma rules, or a folder of them; may be repeated
    #[arg(long, value_name = "PATH", required = true)]
    rules: Vec<String>,
    /// Alert only on rules with this level or a higher one
    #[arg(long, value_name = "LEVEL", value_parser = severity)]
    min_severity: Option<Severity>,
    /// List every rule and file that is left out, with the reason
    #[arg(long)]
    skipped: bool,
    /// A TOML file of your own mappings, or a folder of them; may be repeated
    #[arg(long, value_name = "PATH")]
    mappings: Vec<String>,
    /// Also write the pipeline to this new file, for `corrflow run`
    #[arg(long, value_name = "FILE")]
    save_pipeline: Option<PathBuf>,
    #[command(flatten)]
    given: Given,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    memory: MemoryFlags,
}

// What the user says about the files, in place of what would be worked out.
#[derive(clap::Args)]
struct Given {
    /// The mapping of all the files, such as windows, cloudtrail, syslog or generic [default: recognised in each]
    #[arg(long, value_name = "NAME")]
    logsource: Option<String>,
    /// The field with the event's time, or several to join, in each file that has them [default: worked out]
    #[arg(long, value_name = "FIELD,...", value_delimiter = ',')]
    time: Vec<String>,
    /// How times are written, such as %d/%m/%Y or unix_ms [default: worked out]
    #[arg(long, value_name = "FORMAT", value_parser = time_format)]
    time_format: Option<String>,
    /// The zone of times that are written without one, such as Europe/Paris [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = time_zone)]
    time_zone: Option<String>,
    /// The year in which files start whose times have none [default: from when each was last written]
    #[arg(long, value_name = "YEAR", value_parser = clap::value_parser!(i16).range(1000..=9000))]
    year: Option<i16>,
    /// The encoding of files without a byte-order mark, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME", value_parser = config::encoding_named)]
    encoding: Option<&'static Encoding>,
}

fn severity(name: &str) -> Result<Severity, &'static str> {
    let name = name.to_lowercase().replace("informational", "info");
    serde_json::from_value(name.into()).map_err(|_| "write informational, low, medium, high or critical")
}

fn time_format(format: &str) -> Result<String, String> {
    TimeParser::new(format, TimeZone::UTC).map(|_| format.to_owned())
}

fn time_zone(name: &str) -> Result<String, String> {
    zone_named(name).map(|_| name.to_owned()).map_err(|near| match near {
        Some(zone) => format!("did you mean {zone}?"),
        None => "write an IANA name, such as Europe/Paris".to_owned(),
    })
}

impl Arguments {
    pub fn run(&self, operators: &Operators) -> Result<()> {
        self.memory.apply()?;
        let started = Instant::now();
        files::check_exist("--rules", &self.rules)?;
        files::check_exist("--mappings", &self.mappings)?;
        let loader = Loader::new(Path::new(PIPELINE), Purpose::Scan, operators);
        let mut inputs = Inputs::find(&self.files)?;
        let groups = reading::group(&mut inputs, &self.log_kinds(loader)?, &self.given)?;
        if groups.is_empty() {
            return summary::of_nothing(&inputs, self.skipped);
        }
        let text = pipeline::write(&self.includes(), self.min_severity, &groups, Use::Scan)?;
        let loaded = Loader { text: Some(&text), ..loader }.load_rules();
        let Loaded { plan, sigma, .. } = match loaded.map_err(|faults| refused(loader.path, &faults))? {
            Ok(loaded) => loaded,
            Err(report) => return summary::of_no_rule(&report, &groups, self.skipped),
        };
        self.save_pipeline.iter().try_for_each(|path| self.save(path, &groups))?;

        let plan = Arc::new(plan);
        let output = Output::new(Places::new(&plan, &inputs));
        let (topology, sink) = (self.threads.topology(), || Box::new(output.clone()) as Box<dyn Sink>);
        let options = replay::Options { sink: Some(&sink), ..replay::Options::on(&topology) };
        let account = replay::replay(&plan, &options)?.ok_or(Error::Abandoned)?;
        let summary =
            Summary { plan: &plan, account: &account, inputs: &inputs, groups: &groups, lists_all: self.skipped };
        summary.print(&output, &sigma, started.elapsed())
    }

    fn includes(&self) -> Vec<&str> {
        self.mappings.iter().chain(&self.rules).map(String::as_str).collect()
    }

    fn log_kinds(&self, loader: Loader<'_>) -> Result<Vec<LogKind>> {
        let text = pipeline::includes(self.mappings.iter().cloned());
        let kinds = Loader { text: Some(&text), ..loader }.log_kinds(&self.given.time);
        kinds.map_err(|faults| {
            say(faults.render());
            Error::Usage("the --mappings cannot be used".to_owned())
        })
    }

    fn save(&self, path: &Path, groups: &[Group]) -> Result<()> {
        let unwritable = |cause: std::io::Error| match cause.kind() {
            std::io::ErrorKind::AlreadyExists => Error::Usage(format!("{path:?} exists; name a new --save-pipeline")),
            _ => Error::writing_to(path, &cause),
        };
        let folder = folder_of(path).canonicalize().map_err(unwritable)?;
        let text = pipeline::write(&self.includes(), self.min_severity, groups, Use::File(&folder))?;
        std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())).map_err(unwritable)
    }
}
