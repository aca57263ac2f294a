//! The guesses about one file, for `corrflow scan`, which looks at few records of many files.

use std::path::Path;

use corrflow_connectors::Layout;

use super::event_time::{EventTime, TimeProblem, ambiguous};
use super::formats;
use super::sample::Sample;

const RECORDS: usize = 2_000;

pub(in crate::commands) struct Guess {
    pub layout: Layout,
    pub fields: Vec<String>,
    /// Whether every record of the sample could be read.
    pub is_clean: bool,
    pub time: Option<GuessedTime>,
    /// If it has no `time` because that can be read in two ways: a message that says so, and what to try.
    pub ambiguity: Option<String>,
}

pub(in crate::commands) struct GuessedTime {
    pub fields: Vec<String>,
    /// Those of them that are derived, each with its expression.
    pub derived: Vec<(String, String)>,
    pub format: String,
    pub year: Option<i16>,
}

/// Guesses a file's time and, if `layout` has none, its format. `time` is taken if the file has those fields.
///
/// It gives `None` for a file in which it finds no records.
pub(in crate::commands) fn guess(
    file: &Path,
    layout: Layout,
    time: &[String],
    time_format: Option<&str>,
) -> Option<Guess> {
    let sample = match layout.format {
        Some(_) => Sample::read_as(file, layout, RECORDS, &mut None).ok().flatten(),
        None => formats::first_that_fits(file, &layout, RECORDS).ok(),
    }?;
    let mut ambiguity = None;
    let time = match EventTime::find(&sample, sample.columns_named(time), time_format) {
        Err(TimeProblem::NoTime) => None,
        Err(TimeProblem::Ambiguous(example, formats)) => {
            ambiguity = Some(ambiguous(file, &example, &formats).to_string());
            None
        }
        Ok(EventTime { time, format, year, .. }) => {
            let columns = || time.iter().map(|at| &sample.columns[*at]);
            let derived = columns().filter_map(|it| Some((it.name.clone(), it.formula.clone()?))).collect();
            Some(GuessedTime { fields: columns().map(|it| it.name.clone()).collect(), derived, format, year })
        }
    };
    let fields = sample.columns.into_iter().map(|column| column.name).collect();
    Some(Guess { layout: sample.layout, fields, is_clean: sample.malformed == 0, time, ambiguity })
}
