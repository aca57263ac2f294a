//! `corrflow feedback`: sends one report on an insight to where the pipeline reads them.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use corrflow_connectors::{Format, has_compressed_name};
use corrflow_dataflows::Time;

use crate::base::clock;
use crate::base::error::{Error, Result};
use crate::base::log::say;
use crate::base::paths::folder_of;
use crate::base::text::parse_time;
use crate::commands::common::load;
use crate::config::Operators;
use crate::io::read_back::broker_of;
use crate::plan::{Purpose, Source, Stage};
use crate::record::{Feedback, FeedbackKind, Instant};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The pipeline file
    pipeline: PathBuf,
    /// What is reported
    report: FeedbackKind,
    /// The insight's `id`
    #[arg(long, value_name = "ID")]
    insight: String,
    /// The insight's `version`
    #[arg(long, value_name = "N")]
    version: u64,
    /// The name of the consumer that reports, and is to be told of changes
    #[arg(long, value_name = "NAME")]
    consumer: String,
    /// When the report arrives in a replay [default: now]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    at: Option<Time>,
}

impl Arguments {
    pub fn run(self, operators: &Operators) -> Result<()> {
        let Self { pipeline, report, insight, version, consumer, at } = self;
        let report = Feedback { insight, version, consumer, kind: report }.checked().map_err(Error::Usage)?;
        let plan = load(&pipeline, Purpose::Run(Stage::All), operators)?;
        let none = || Error::Usage(format!("the pipeline {pipeline:?} takes no feedback; add a [feedback] table"));
        let source = &plan.sources[plan.feedback().ok_or_else(none)?.0];

        let mut record = serde_json::to_value(&report).map_err(Error::failed)?;
        record["at"] = Instant(at.unwrap_or_else(clock::now)).to_string().into();
        if let Some(topic) = &source.topic {
            broker_of(&plan)?.send(topic, report.insight.as_bytes(), record.to_string().as_bytes())?;
            say(format_args!("The report is in topic {topic:?}."));
        } else {
            let path = file_of(source)?;
            append(&path, &record.to_string()).map_err(|cause| Error::writing(format_args!("{path:?}"), &cause))?;
            say(format_args!("The report is in {path:?}."));
        }
        Ok(())
    }
}

fn file_of(source: &Source) -> Result<PathBuf> {
    let is_plain_json = |path: &PathBuf| Format::of_path(path) == Format::JSON && !has_compressed_name(path);
    source.patterns.last().filter(is_plain_json).ok_or_else(|| {
        let message = "the `path` under [feedback] leads to no plain file of JSON lines; create one that it matches";
        Error::Usage(message.to_owned())
    })
}

/// One write, so that reports which are sent at the same time do not mix.
fn append(path: &Path, record: &str) -> io::Result<()> {
    let mut file = File::options().read(true).append(true).create(true).open(path)?;
    file.lock()?;
    let start = if ends_a_line(&file)? { "" } else { "\n" };
    file.write_all(format!("{start}{record}\n").as_bytes())?;
    file.sync_all()?;
    File::open(folder_of(path))?.sync_all()
}

/// Whether what is appended to the file starts a line.
pub(crate) fn ends_a_line(file: &File) -> io::Result<bool> {
    let mut last = [b'\n'];
    file.metadata()?.len().checked_sub(1).map_or(Ok(()), |at| file.read_exact_at(&mut last, at))?;
    Ok(last == [b'\n'])
}
