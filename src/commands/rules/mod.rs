//! `corrflow test`: rule tests, in files named `NAME.test.toml` beside the pipeline `NAME.toml`.

mod compare;
mod runner;
mod suite;

use std::path::{Path, PathBuf};

use glob::Pattern;
pub(crate) use suite::Suite;

use crate::base::error::{Error, Result};
use crate::base::log::say;
use crate::base::text::{counted, printable};
use crate::commands::common::{print, refused};
use crate::commands::flags::PickFlags;
use crate::config::{Loader, Operators, check_picks, is_picked};
use crate::plan::{Plan, Purpose, Scope};

const SUFFIX: &str = ".test.toml";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Test files named NAME.test.toml, pipeline files that have one beside them, or folders of such files
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,
    /// Run only the tests whose names contain this text
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    #[command(flatten)]
    scopes: PickFlags,
}

impl Arguments {
    pub fn run(&self, operators: &Operators) -> Result<()> {
        let files: Vec<_> = self.paths.iter().map(|path| files(path)).collect::<Result<Vec<_>>>()?.concat();
        let suites: Vec<_> = files.iter().map(|file| read(file, operators)).collect::<Result<_>>()?;
        let all: Vec<_> = suites.iter().flat_map(|(.., plan)| &plan.scopes).map(names).collect();
        if !suites.is_empty() {
            check_picks(&self.scopes.picks, &all)
                .map_err(|(message, help)| Error::Usage(format!("{message}; {help}")))?;
        }
        let (mut ran, mut failed) = (0, 0);
        for (file, (mut suite, pipeline, plan)) in files.iter().zip(suites) {
            let picks = self.narrow(&mut suite, &plan);
            let loader = Loader { picks: &picks, ..Loader::new(&pipeline, Purpose::Replay, operators) };
            for test in suite.tests.iter().filter(|test| self.only.iter().all(|text| test.name.contains(text))) {
                let lines = runner::run(test, loader)?;
                let head =
                    format!("{} {}: {}", if lines.is_empty() { "ok  " } else { "FAIL" }, file.display(), test.name);
                (ran, failed) = (ran + 1, failed + u64::from(!lines.is_empty()));
                let lines = std::iter::once(head).chain(lines.iter().map(|line| format!("     {line}")));
                print(lines.map(|line| printable(&line, usize::MAX)).collect::<Vec<_>>().join("\n"))?;
            }
        }
        match (ran, failed, &self.only) {
            (0, _, Some(text)) if !files.is_empty() => Err(Error::Usage(format!("no test has {text:?} in its name"))),
            (0, ..) if !files.is_empty() => {
                Err(Error::Usage("no test looks at the scopes that --scope picks".to_owned()))
            }
            (0, ..) => Err(Error::Usage(format!("found no rule tests; write some in NAME{SUFFIX}, beside NAME.toml"))),
            (_, 0, _) => print(format!("{} passed", counted(ran, "test"))),
            _ => Err(Error::Failed(format!("{failed} of {} failed; - is expected, + was found", counted(ran, "test")))),
        }
    }

    /// Cuts a suite down to what `--scope` picks. Returns the patterns that pick something in its pipeline.
    fn narrow(&self, suite: &mut Suite, plan: &Plan) -> Vec<Pattern> {
        let picked_by = |picks: &[Pattern]| -> Vec<_> {
            plan.scopes.iter().filter(|scope| is_picked(picks, names(scope))).map(|it| it.name.clone()).collect()
        };
        let picks = &self.scopes.picks;
        if !picks.is_empty() {
            suite.narrow(plan, &picked_by(picks));
        }
        picks.iter().filter(|pick| !picked_by(std::slice::from_ref(*pick)).is_empty()).cloned().collect()
    }
}

fn names(scope: &Scope) -> (&str, Option<&str>) {
    (&scope.name, scope.rule.as_ref().and_then(|rule| rule.id.as_deref()))
}

fn is_suite(path: &Path) -> bool {
    path.to_string_lossy().ends_with(SUFFIX)
}

fn files(path: &Path) -> Result<Vec<PathBuf>> {
    let unreadable = |cause| Error::Usage(format!("cannot read {path:?}: {cause}; check the path"));
    if std::fs::metadata(path).map_err(unreadable)?.is_dir() {
        let entries = std::fs::read_dir(path).and_then(|it| it.map(|entry| Ok(entry?.path())).collect());
        let mut files: Vec<PathBuf> = entries.map_err(unreadable)?;
        files.retain(|file| is_suite(file) && file.file_name().is_some_and(|name| name.as_encoded_bytes()[0] != b'.'));
        files.sort();
        return Ok(files.iter().map(|file| file.strip_prefix(".").unwrap_or(file).to_owned()).collect());
    }
    match path.with_extension(&SUFFIX[1..]) {
        _ if is_suite(path) => Ok(vec![path.to_owned()]),
        beside if beside.exists() => Ok(vec![beside]),
        beside => Err(Error::Usage(format!("{path:?} has no rule tests; write some in {beside:?}"))),
    }
}

/// The tests, checked against their pipeline, with its path and its plan.
fn read(file: &Path, operators: &Operators) -> Result<(Suite, PathBuf, Plan)> {
    let refuse = |faults: crate::config::Problems| {
        say(faults.render());
        Error::Usage(format!("the rule tests {file:?} cannot be used"))
    };
    let (suite, mut document) =
        crate::config::read_document::<Suite>(file, "rule tests", suite::FORMAT).map_err(refuse)?;
    let named = suite.pipeline.as_ref().map(|named| file.parent().unwrap_or(Path::new("")).join(named));
    let pipeline = named.unwrap_or_else(|| file.with_extension("").with_extension("toml"));
    let folder = runner::scratch()?;
    let mut inputs = runner::write_inputs(None, folder.path())?;
    // A table's own file need not be there if every test gives its rows.
    for (index, (section, _, given)) in
        suite.tests.iter().take(1).flat_map(|test| test.inputs().into_iter().enumerate())
    {
        let in_all = given.keys().filter(|name| suite.tests.iter().all(|it| it.inputs()[index].2.contains_key(*name)));
        inputs.files.extend(in_all.map(|name| (section, name.clone(), inputs.empty.clone())));
    }
    let loader = Loader { inputs: Some(&inputs), ..Loader::new(&pipeline, Purpose::Replay, operators) };
    let plan = loader.load().map_err(|faults| refused(&pipeline, &faults))?.plan;
    suite.check(loader, &plan, &mut document);
    document.finish().map_err(refuse)?;
    Ok((suite, pipeline, plan))
}
