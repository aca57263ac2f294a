//! Runs one rule test: a real replay of its records, in a scratch folder.

use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::compare::{Versions, in_toml, pair};
use super::suite::{Dlq, Expected, Test};
use crate::base::error::{Error, Result};
use crate::commands::common::{refused, replay_alone};
use crate::commands::explain::Question;
use crate::config::{InputFiles, Loader};
use crate::io::read_back::OutputLocation;
use crate::record::{Quarantined, Shed, ShedItem, TooLate, Unresolved, name_of};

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
    let mut emitted = Vec::new();
    for scope in plan.scopes.iter().filter(|scope| scopes.contains(&scope.name)) {
        emitted.extend(Versions::group(records(&out, &format!("correlation.{}", scope.name))?));
    }
    let mut lines = compare(test, &scopes, &emitted, loader)?;
    for dlq in Dlq::ALL {
        let mut found = set_aside(&out, dlq)?;
        found.retain(|(scope, _)| scope.as_ref().is_none_or(|scope| scopes.contains(scope)));
        let wanted = test.dlq.get(&dlq).copied().unwrap_or(0);
        if found.len() != wanted {
            lines.extend([
                format!("- dlq.{} = {wanted}", dlq.name()),
                format!("+ dlq.{} = {}", dlq.name(), found.len()),
            ]);
            lines.extend(found.into_iter().take(MOST_EXAMPLES).map(|(_, line)| line));
        }
    }
    // Without their arrival all records fall in one tick, so a test of lateness would test nothing.
    for (source, counts) in plan.sources.iter().zip(&counts.sources).filter(|(_, counts)| counts.read > 0) {
        let unseen = || counts.unseen.iter().flatten().copied();
        if let Some(arrival) = source
            .arrival
            .as_ref()
            .filter(|it| **it != source.time)
            .filter(|slots| unseen().any(|slot| slots.contains(&slot)))
        {
            let (name, field) = (&source.name, source.describe(arrival));
            lines.push(format!(
                "  no record of `{name}` has {field}, which says when it arrives; add that, or set `arrival`"
            ));
        }
    }
    Ok(lines)
}

fn records<R: DeserializeOwned>(out: &Path, name: &str) -> Result<Vec<R>> {
    let (mut records, failed) = (Vec::new(), |cause| Error::Failed(format!("cannot read {name}: {cause}")));
    OutputLocation::Folder(out.to_owned()).scan(name, |stored| {
        records.push(serde_json::from_slice(stored.value).map_err(failed)?);
        Ok(())
    })?;
    Ok(records)
}

/// For each record of a `dlq` output: the scope that set it aside, if one did, and a line about it.
fn set_aside(out: &Path, dlq: Dlq) -> Result<Vec<(Option<String>, String)>> {
    let name = format!("dlq.{}", dlq.name());
    let line =
        |source: &str, offset: u64, why: &str| format!("    record {} of `{source}`: {why}", offset.saturating_add(1));
    let quarantined = |it: Quarantined| (None, line(&it.origin.source, it.origin.offset, &it.message));
    let unresolved =
        |it: Unresolved| (it.scope, line(&it.origin.source, it.origin.offset, &it.message.unwrap_or(it.reason)));
    let late = |it: TooLate| {
        let why = format!("too late at watermark {}", it.watermark.map(|time| time.to_string()).unwrap_or_default());
        (Some(it.scope), line(&it.origin.source, it.origin.offset, &why))
    };
    let shed = |it: Shed| match it.item {
        ShedItem::Event { source, offset, .. } => (Some(it.scope), line(&source, offset, &name_of(it.reason))),
        _ => (Some(it.scope), line("", 0, &name_of(it.reason))),
    };
    Ok(match dlq {
        Dlq::Ingest => records(out, &name)?.into_iter().map(quarantined).collect(),
        Dlq::Resolution => records(out, &name)?.into_iter().map(unresolved).collect(),
        Dlq::Late => records(out, &name)?.into_iter().map(late).collect(),
        Dlq::Shed => records(out, &name)?.into_iter().map(shed).collect(),
    })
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
        match free
            .filter_map(|at| Some((at, differences(expected, at)?)))
            .min_by_key(|(_, differences)| differences.len())
        {
            Some((nearest, differences)) => {
                taken_by[nearest] = Some(index);
                lines.push(format!("  expect[{index}], {entity:?} in `{scope}`, differs:"));
                for (key, wanted, found) in differences {
                    lines.extend([
                        format!("-   {key} = {}", in_toml(&wanted)),
                        format!("+   {key} = {}", in_toml(&found)),
                    ]);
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
