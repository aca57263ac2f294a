//! `corrflow init`: a first pipeline, guessed from sample data.
//!
//! Each file is read into a `sample`, in the first of the `formats` that fits. Its `event_time` and its `keys` are
//! guessed from that. Then `starter` chooses scopes that give results for the data, and `render` writes the TOML.

mod event_time;
mod formats;
mod guess;
mod keys;
mod message;
mod render;
mod sample;
mod starter;
mod year;

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use corrflow_connectors::{Encoding, Layout, TimeParser};

use crate::base::error::{Error, Result};
use crate::base::log::{say, warn};
use crate::base::paths::folder_of;
use crate::base::suggest::choose;
use crate::base::text::{counted, printable};
use crate::commands::common::print;
use crate::config::{self, Operators, made_safe};
use crate::plan::Purpose;
use event_time::{EventTime, TimeProblem, ambiguous};
pub(super) use guess::{Guess, guess};
use keys::Keys;
use sample::Sample;
pub(super) use year::first_year;

const MAX_NAME_CHARS: usize = 60;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Files of JSON or CSV records or logs, compressed or not; those with the same fields become one source
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The pipeline file to write
    #[arg(long, value_name = "FILE", default_value = "pipeline.toml")]
    out: PathBuf,
    /// Replace the pipeline file if it exists
    #[arg(long)]
    overwrite: bool,
    /// The field with the event's time, or several to join, in each file that has them [default: guessed]
    #[arg(long, value_name = "FIELD,...", value_delimiter = ',')]
    time: Vec<String>,
    /// How times are written, such as %d/%m/%Y or unix_ms [default: guessed]
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<String>,
    /// The field that names the entity, in each file that has it; may be repeated [default: guessed]
    #[arg(long, value_name = "FIELD")]
    entity: Vec<String>,
    /// The encoding of files without a byte-order mark, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME", value_parser = config::encoding_named)]
    encoding: Option<&'static Encoding>,
}

/// Some files with the same fields.
struct Source {
    name: String,
    files: Vec<PathBuf>,
    sample: Sample,
    event_time: EventTime,
    keys: Keys,
}

/// A name that a pipeline accepts, and that differs from those `taken` by more than case.
pub(super) fn unique(wanted: &str, taken: &mut Vec<String>) -> String {
    let safe: String = made_safe(wanted).replace('-', "_").trim_matches('_').chars().take(MAX_NAME_CHARS).collect();
    let safe = if safe.is_empty() { "events".to_owned() } else { safe };
    let mut names = (1..).map(|number| if number == 1 { safe.clone() } else { format!("{safe}_{number}") });
    let name = names.find(|name| !taken.iter().any(|other| other.eq_ignore_ascii_case(name))).unwrap_or_default();
    taken.push(name.clone());
    name
}

fn stem(file: &Path) -> String {
    file.file_name().unwrap_or_default().to_string_lossy().split('.').next().unwrap_or_default().to_owned()
}

impl Arguments {
    pub fn run(&self, operators: &Operators) -> Result<()> {
        let out = &self.out;
        let is_out = |file: &PathBuf| file.canonicalize().is_ok_and(|it| out.canonicalize().is_ok_and(|out| out == it));
        if self.files.iter().any(is_out) {
            return Err(Error::Usage(format!("--out {out:?} is one of the files of data; name another")));
        } else if !self.overwrite && out.symlink_metadata().is_ok() {
            return Err(self.exists());
        }
        let folder = folder_of(out).canonicalize().map_err(|cause| Error::writing(format_args!("{out:?}"), &cause))?;
        let sources = self.sources()?;
        let paths = sources.iter().map(|source| source.files.iter().map(|file| written(file, &folder)).collect());
        let starters = starter::choose(&sources, !self.entity.is_empty());
        let name = Some(stem(out)).filter(|name| name != "pipeline").unwrap_or_else(|| sources[0].name.clone());
        let text =
            render::pipeline(&unique(&name, &mut Vec::new()), &sources, &paths.collect::<Result<Vec<_>>>()?, &starters);
        self.write(&text, &folder, operators)?;
        let (shown, sources) = (printable(&out.to_string_lossy(), usize::MAX), counted(sources.len() as u64, "source"));
        let argument = if shown.contains([' ', '\'']) { format!("{out:?}") } else { shown.clone() };
        print(format!(
            "{text}\nWrote {shown}, with {sources}. Check its guesses, then try:\n\n    corrflow replay {argument}"
        ))
    }

    fn exists(&self) -> Error {
        Error::Usage(format!("{:?} exists; name another with --out, or replace it with --overwrite", self.out))
    }

    fn sources(&self) -> Result<Vec<Source>> {
        if let Some(format) = &self.time_format {
            TimeParser::new(format, jiff::tz::TimeZone::UTC)
                .map_err(|why| Error::Usage(format!("--time-format: {why}")))?;
        }
        let files = self.files.iter().enumerate().filter(|(index, file)| !self.files[..*index].contains(file));
        let samples: Vec<_> = files.map(|(_, file)| formats::sample(file, self.encoding)).collect::<Result<_>>()?;
        let fields: Vec<_> = samples.iter().flat_map(|it| &it.columns).map(|column| column.name.clone()).collect();
        if let Some(name) = self.time.iter().chain(&self.entity).find(|name| !fields.contains(name)) {
            return Err(Error::Usage(format!(
                "no file has a field {name:?}; {}",
                printable(&choose(name, "fields", &fields), 1000)
            )));
        }
        let (mut sources, mut names, mut timeless) = (Vec::<Source>::new(), Vec::new(), Vec::new());
        for sample in samples {
            let column = |name: &String| sample.columns.iter().position(|column| column.name == *name);
            let given = sample.columns_named(&self.time);
            let entity = self.entity.iter().find_map(column);
            let event_time = match EventTime::find(&sample, given, self.time_format.as_deref()) {
                Ok(event_time) => event_time,
                Err(TimeProblem::NoTime) => {
                    timeless.push(sample);
                    continue;
                }
                Err(TimeProblem::Ambiguous(example, formats)) => {
                    return Err(ambiguous(&sample.file, &example, &formats));
                }
            };
            match sources.iter_mut().find(|source| source.is_like(&sample, &event_time)) {
                Some(source) => source.join(sample, event_time, entity),
                None => {
                    let name = unique(&stem(&sample.file), &mut names);
                    let keys = Keys::find(&sample, &event_time, entity);
                    sources.push(Source { name, files: vec![sample.file.clone()], sample, event_time, keys });
                }
            }
        }
        for Sample { file, columns, .. } in timeless {
            if sources.is_empty() {
                let fields =
                    printable(&choose("", "fields", &columns.iter().map(|it| &it.name).collect::<Vec<_>>()), 1000);
                return Err(Error::Usage(format!(
                    "found no times that can be read in {file:?}; name their field with --time and their form with \
                     --time-format; {fields}"
                )));
            }
            warn(format_args!(
                "{file:?} has no times, and is left out; if it is a reference table, add it under [tables]"
            ));
        }
        Ok(sources)
    }

    /// The file gets its name only once it is known to load.
    fn write(&self, text: &str, folder: &Path, operators: &Operators) -> Result<()> {
        let unwritable = |cause| Error::writing(format_args!("{:?}", self.out), &cause);
        let draft = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder);
        let mut draft = draft.map_err(unwritable)?;
        draft.write_all(text.as_bytes()).map_err(unwritable)?;
        if let Err(faults) = config::load(draft.path(), Purpose::Validate, operators) {
            say(faults.render());
            return Err(Error::failed(
                "the guessed pipeline does not load, so nothing was written; try --time and --entity",
            ));
        }
        match if self.overwrite { draft.persist(&self.out) } else { draft.persist_noclobber(&self.out) } {
            Err(failure) if failure.error.kind() == std::io::ErrorKind::AlreadyExists => Err(self.exists()),
            written => written.map(drop).map_err(|failure| unwritable(failure.error)),
        }
    }
}

impl Source {
    /// Whether another file is read in just the same way, and so belongs to this source.
    fn is_like(&self, sample: &Sample, event_time: &EventTime) -> bool {
        let names = |sample: &Sample| sample.columns.iter().map(|column| column.name.clone()).collect::<Vec<_>>();
        let reading = |event_time: &EventTime| {
            (event_time.time.clone(), event_time.format.clone(), event_time.arrival, event_time.year)
        };
        let (own, other) = (&self.sample.layout, &sample.layout);
        let pattern = |layout: &Layout| layout.pattern.as_ref().map(|pattern| pattern.as_str().to_owned());
        (names(&self.sample), own.format, &own.records, pattern(own), reading(&self.event_time))
            == (names(sample), other.format, &other.records, pattern(other), reading(event_time))
    }

    fn join(&mut self, sample: Sample, event_time: EventTime, entity: Option<usize>) {
        self.files.push(sample.file);
        let own = &mut self.sample;
        own.columns.iter_mut().zip(sample.columns).for_each(|(own, other)| own.cells.extend(other.cells));
        own.nulls.extend(sample.nulls);
        own.nulls.sort();
        own.nulls.dedup();
        (own.records, own.malformed) = (own.records + sample.records, own.malformed + sample.malformed);
        own.is_whole &= sample.is_whole;
        self.event_time.join(event_time);
        self.keys = Keys::find(&self.sample, &self.event_time, entity);
    }
}

/// The path by which a pipeline in `folder` names a file: relative if the file is below that, and else absolute.
pub(super) fn written(file: &Path, folder: &Path) -> Result<String> {
    let full = match file.file_name().map(|name| (folder_of(file).canonicalize(), name)) {
        Some((Ok(parent), name)) => parent.join(name),
        // It ends in `..`, or has a wildcard in a folder's name.
        _ => std::path::absolute(file).map_err(Error::failed)?,
    };
    match full.strip_prefix(folder).unwrap_or(&full).to_str() {
        Some("") => Ok(".".to_owned()),
        Some("-") => Ok("./-".to_owned()),
        Some(path) => Ok(path.to_owned()),
        None => Err(Error::Usage(format!("the path {file:?} is not UTF-8, so a pipeline cannot name it; rename it"))),
    }
}
