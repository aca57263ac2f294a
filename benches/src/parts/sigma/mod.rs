//! W9: SigmaHQ's Windows rules on recorded Windows events, against a handful of those rules and against rsigma.
//!
//! Each side runs on one thread. Its start-up is timed on a single event, and taken off.

mod matches;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Bench;
use crate::launcher;
use crate::measure::{Cost, Finished, Runs};
use crate::report::{Target, grouped};
use crate::rounds::Rounds;

const RSIGMA_PIPELINE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/peers/rsigma/windows.yml");
const HANDFUL: usize = 5;
const TIME_OVER_HANDFUL: Target = Target::AtMost(4.0);
const SPEED_OVER_RSIGMA: Target = Target::AtLeast(3.0);
const LOADING_SECONDS: Target = Target::AtMost(3.0);

/// Where the rules, the events and the peer are.
#[derive(clap::Args)]
#[command(next_help_heading = "W9")]
#[group(id = "w9")]
pub struct Settings {
    /// A clone of github.com/SigmaHQ/sigma. Without one, the part is left out.
    #[arg(long, value_name = "FOLDER", requires = "windows_events")]
    sigma: Option<PathBuf>,

    /// Recorded Windows events, one flat JSON object on each line.
    #[arg(long, value_name = "FILE")]
    windows_events: Option<PathBuf>,

    /// How often the events are repeated for timing.
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..))]
    windows_repeats: u64,

    /// rsigma 0.21.0.
    #[arg(long, value_name = "PATH", default_value = "rsigma")]
    rsigma: PathBuf,
}

/// The events as both engines get them: each with a field `Line`, which counts from 1.
struct Events {
    lines: Vec<String>,
    first: PathBuf,
    once: PathBuf,
    repeated: PathBuf,
}

/// Compares the matches, and then times.
pub fn run(settings: &Settings, bench: &mut Bench) -> Result<()> {
    let Some((sigma, recorded)) = settings.sigma.as_ref().zip(settings.windows_events.as_ref()) else {
        bench.report.note("W9 was left out: it needs --sigma and --windows-events.".to_owned());
        return Ok(());
    };
    let (folder, corrflow) = (bench.cache.scratch()?, bench.corrflow.with_workers(1));
    let events = Events::write(recorded, settings.windows_repeats, folder.path())?;
    let count = events.lines.len() as u64 * settings.windows_repeats;
    let (all, files) = ([sigma.join("rules/windows")], rule_files(&sigma.join("rules/windows"))?);
    ensure!(files.len() >= HANDFUL, "{} has too few rules", all[0].display());
    let handful = Vec::from_iter(files.iter().step_by(files.len() / HANDFUL).take(HANDFUL).cloned());

    let scan = |rules: &[PathBuf], logsource: &str, events: &Path| {
        let mut command = corrflow.command("scan", events);
        command.args(["--logsource", logsource]);
        rules.iter().for_each(|path| _ = command.arg("--rules").arg(path));
        launcher::run(&command, None)?.success()
    };
    let rsigma = |events: &Path, flags: &[&str]| {
        let mut command = Command::new(&settings.rsigma);
        command.args(["engine", "eval", "--quiet", "--input-format", "json", "--pipeline", RSIGMA_PIPELINE]);
        command.arg("--rules").arg(&all[0]).arg("--event").arg(format!("@{}", events.display())).args(flags);
        launcher::run(&command, None)?.success()
    };

    let (ours, theirs) = (scan(&all, "windows", &events.once)?, rsigma(&events.once, &["--include-event"])?);
    bench.report.note(matches::compare(&ours.output, &theirs.output, &events.lines)?);

    let time_all = || events.net_cost(|events| scan(&all, "windows", events));
    let rounds = Rounds::time(bench.rounds, || events.net_cost(|events| scan(&handful, "windows", events)), time_all)?;
    bench.report.figures(&format!("corrflow, w9, {HANDFUL} rules"), count, &rounds.first);
    bench.report.figures(&format!("corrflow, w9, {} rules", grouped(files.len() as u64)), count, &rounds.second);
    bench.report.ratio("Time for all Windows rules over a handful", rounds.slowdown(), TIME_OVER_HANDFUL);

    let rounds = Rounds::time(bench.rounds, time_all, || events.net_cost(|events| rsigma(events, &[])))?;
    bench.report.figures("rsigma, w9", count, &rounds.second);
    let speed = rounds.ratio(|ours, theirs| theirs.cpu_seconds / ours.cpu_seconds);
    bench.report.ratio("Events a CPU second on w9, over rsigma's", speed, SPEED_OVER_RSIGMA);

    // The mapping `generic` takes the rules of every log source.
    let is_rules = |path: &PathBuf| path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"rules"));
    let library = Vec::from_iter(entries(sigma)?.into_iter().filter(is_rules));
    let load = |_| Ok(scan(&library, "generic", &events.first)?.cost);
    let loads = Runs::new((0..bench.rounds).map(load).collect::<Result<_>>()?)?;
    bench.report.figures("corrflow, loading all of SigmaHQ's rules", 1, &loads);
    bench.report.ratio("Seconds to load all of SigmaHQ's rules", loads.seconds(), LOADING_SECONDS);
    Ok(())
}

impl Events {
    fn write(recorded: &Path, repeats: u64, folder: &Path) -> Result<Self> {
        let text = fs::read_to_string(recorded).with_context(|| format!("cannot read {}", recorded.display()))?;
        let objects = text.lines().filter_map(|line| line.trim().strip_prefix('{'));
        let lines = Vec::from_iter((1..).zip(objects).map(|(number, rest)| format!("{{\"Line\":{number},{rest}\n")));
        let [first, once, repeated] = ["first", "once", "repeated"].map(|name| folder.join(format!("{name}.json")));
        fs::write(&first, lines.first().with_context(|| format!("{} has no JSON object", recorded.display()))?)?;
        let (whole, mut file) = (lines.concat(), fs::File::create(&repeated)?);
        fs::write(&once, &whole)?;
        (0..repeats).try_for_each(|_| file.write_all(whole.as_bytes()))?;
        Ok(Self { lines, first, once, repeated })
    }

    /// The cost of a run over the repeated events, less the time of one over the first.
    fn net_cost(&self, run: impl Fn(&Path) -> Result<Finished>) -> Result<Cost> {
        let (start, whole) = (run(&self.first)?.cost, run(&self.repeated)?.cost);
        let (seconds, cpu_seconds) = (whole.seconds - start.seconds, whole.cpu_seconds - start.cpu_seconds);
        ensure!(seconds > 0.0 && cpu_seconds > 0.0, "the events are too few to time; raise --windows-repeats");
        Ok(Cost { seconds, cpu_seconds, ..whole })
    }
}

/// What a folder holds, by name.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let mut paths = listing.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn rule_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in entries(folder)? {
        if path.is_dir() {
            files.extend(rule_files(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "yml") {
            files.push(path);
        }
    }
    Ok(files)
}
