//! Runs one rule test: a real replay of its records, in a scratch folder.

use std::path::Path;
use std::sync::Arc;

use super::compare::{Versions, in_toml, pair};
use super::suite::{Dlq, Expected, Test};
use crate::base::error::{Error, Result};
use crate::commands::common::{refused, replay_alone};
use crate::commands::dlq::scan_entries;
use crate::commands::explain::Question;
use crate::config::{InputFiles, Loader};
use crate::io::read_back::OutputLocation;
use crate::record::Correlation;

const MOST_REASONS: u32 = 5;
const MOST_EXAMPLES: usize = 3;

/// Writes a test's records as files in `folder`, and an empty file for the sources that it does not name.
pub(super) fn write_inputs(test: Option<&Test>, folder: &Path) -> Result<InputFiles> {
    let write = |name: String, content: String| {
        let path = folder.join(name);
        std::fs::write(&path, content).map_err(|cause| Error::writing(format_args!("{path:?}"), &cause)).map(|()| path)
    };
    let mut files = Vec::new();
    for (section, _, given) in test.into_iter().flat_map(Test::inputs) {
        for (name, records) in given {
            files.push((section, name.clone(), write(format!("{section}.{name}.jsonl"), records.lines())?));
        }
    }
    let arrival = test.and_then(|test| test.arrival.clone());
    Ok(InputFiles { files, empty: write("empty.jsonl".to_owned(), String::new())?, arrival })
}

pub(super) fn scratch() -> Result<tempfile::TempDir> {
    let folder = tempfile::Builder::new().permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700)).tempdir();
    folder.map_err(|cause| Error::writing(format_args!("to {:?}", std::env::temp_dir()), &cause))
}

/// Returns lines that say what is not as expected. There are none if the test passes.
pub(super) fn run(test: &Test, loader: Loader<'_>) -> Result<Vec<String>> {
    let folder = scratch()?;
    let (inputs, out) = (write_inputs(Some(test), folder.path())?, folder.path().join("out"));
    let loader = Loader { inputs: Some(&inputs), ..loader };
    let plan = Arc::new(loader.load().map_err(|faults| refused(loader.path, &faults))?.plan);
    let (counts, scopes) = (replay_alone(&plan, Some(&out), None)?, test.scopes(&plan));
    let (out, mut emitted) = (OutputLocation::Folder(out), Vec::new());
    for scope in plan.scopes.iter().filter(|scope| scopes.contains(&scope.name)) {
        emitted.extend(Versions::group(correlations(&out, &format!("correlation.{}", scope.name))?));
    }
    let mut lines = compare(test, &scopes, &emitted, loader)?;
    for dlq in Dlq::ALL.into_iter().filter(|_| !test.is_narrowed) {
        let found = set_aside(&out, dlq, &scopes)?;
        let wanted = test.dlq.get(&dlq).copied().unwrap_or(0);
        if found.len() != wanted {
            lines.push(format!("- dlq.{} = {wanted}", dlq.name()));
            lines.push(format!("+ dlq.{} = {}", dlq.name(), found.len()));
            lines.extend(found.into_iter().take(MOST_EXAMPLES));
        }
    }
    // Without their arrival all records fall in one tick, so a test of lateness would test nothing.
    for (source, counts) in plan.sources.iter().zip(&counts.sources).filter(|(_, counts)| counts.read > 0) {
        let is_missing = |slots: &[usize]| counts.unseen.iter().flatten().any(|slot| slots.contains(slot));
        if let Some(arrival) = source.arrival.as_ref().filter(|slots| **slots != source.time && is_missing(slots)) {
            let (name, field) = (&source.name, source.describe(arrival));
            lines.push(format!(
                "  no record of `{name}` has {field}, which says when it arrives; add that, or set `arrival`"
            ));
        }
    }
    Ok(lines)
}

fn correlations(out: &OutputLocation, name: &str) -> Result<Vec<Correlation>> {
    let (mut records, failed) = (Vec::new(), |cause| Error::Failed(format!("cannot read {name}: {cause}")));
    out.scan(name, |stored| {
        records.push(serde_json::from_slice(stored.value).map_err(failed)?);
        Ok(())
    })?;
    Ok(records)
}

/// A line about each record of a `dlq` output, but for those that other scopes than `scopes` set aside.
fn set_aside(out: &OutputLocation, dlq: Dlq, scopes: &[String]) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    scan_entries(out, &format!("dlq.{}", dlq.name()), None, |entry, _| {
        let watermark = entry.watermark.map(|time| time.to_string()).unwrap_or_default();
        let why = match dlq {
            Dlq::Late => format!("too late at watermark {watermark}"),
            _ => entry.message.unwrap_or(entry.reason),
        };
        if entry.scope.is_none_or(|scope| scopes.contains(&scope)) {
            let (source, number) = (entry.origin.source, entry.origin.offset.saturating_add(1));
            lines.push(format!("    record {number} of `{source}`: {why}"));
        }
        Ok(())
    })?;
    Ok(lines)
}

fn compare(test: &Test, scopes: &[String], emitted: &[Versions], loader: Loader<'_>) -> Result<Vec<String>> {
    let scope_of = |expected: &Expected| expected.scope(scopes).cloned().unwrap_or_default();
    let differences = |expected: &Expected, at: usize| expected.differences(&scope_of(expected), &emitted[at]);
    let fitting =
        |expected| (0..emitted.len()).filter(|at| differences(expected, *at).is_some_and(|it| it.is_empty())).collect();
    let mut taken_by = pair(&test.expect.iter().map(fitting).collect::<Vec<_>>(), emitted.len());
    let mut lines = Vec::new();
    for (index, expected) in test.expect.iter().enumerate() {
        if taken_by.contains(&Some(index)) {
            continue;
        }
        let (scope, entity) = (scope_of(expected), expected.entity.clone());
        let free = (0..emitted.len()).filter(|at| taken_by[*at].is_none());
        let candidates = free.filter_map(|at| Some((at, differences(expected, at)?)));
        match candidates.min_by_key(|(_, differences)| differences.len()) {
            Some((nearest, differences)) => {
                taken_by[nearest] = Some(index);
                lines.push(format!("  expect[{index}], {entity:?} in `{scope}`, differs:"));
                for (key, wanted, found) in differences {
                    lines.push(format!("-   {key} = {}", in_toml(&wanted)));
                    lines.push(format!("+   {key} = {}", in_toml(&found)));
                }
            }
            None => {
                lines.push(format!("- expect[{index}], {entity:?} in `{scope}`, was not emitted"));
                let question = Question { scope: Some(scope), entity, at: None, as_of: None, limit: MOST_REASONS };
                lines.extend(question.ask(loader)?.objections().iter().map(|line| format!("    {line}")));
            }
        }
    }
    let unexpected = emitted.iter().zip(taken_by).filter(|(_, taken_by)| taken_by.is_none());
    lines.extend(unexpected.map(|(emitted, _)| format!("+ {}", emitted.as_expected())));
    Ok(lines)
}
