//! W1 against the least that any engine must do: decoding its four fields with `serde_json`, and nothing else.

use std::fs::File;
use std::hint::black_box;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::Bench;
use crate::launcher;
use crate::report::Target;
use crate::rounds::Rounds;
use crate::workload::Workload;

const TIME_OVER_DECODING: Target = Target::AtMost(1.3);
/// It fits a core's own cache.
const READ_BYTES: usize = 1 << 18;

#[derive(Deserialize)]
struct Fields<'a> {
    event_id: &'a str,
    occurred_at: u64,
    customer: &'a str,
    #[serde(rename = "type")]
    kind: &'a str,
}

/// Times both in turns, each as a process of its own.
pub fn run(bench: &mut Bench) -> Result<()> {
    let trace = bench.usual_trace(Workload::W1)?;
    let decode = || {
        let run = launcher::run(launcher::own_subcommand("decode")?.args(trace.partitions()), None)?.success()?;
        ensure!(run.output.trim() == trace.events.to_string(), "serde_json decoded {} events", run.output.trim());
        Ok(run.cost)
    };
    let rounds = Rounds::time(bench.rounds, decode, || bench.time(&trace))?;
    bench.both_figures(["serde_json, four fields", "corrflow, w1"], &trace, &rounds);
    if cfg!(debug_assertions) {
        bench.report.note("The harness is a debug build, so its decoding is no yardstick; use --release.".to_owned());
    } else {
        bench.report.ratio("Time for w1 over decoding alone", rounds.slowdown(), TIME_OVER_DECODING);
    }
    Ok(())
}

/// Decodes each file on a thread of its own, and counts the events.
pub fn count(files: &[PathBuf]) -> Result<u64> {
    let decode = |file: &PathBuf| decode(file).with_context(|| format!("cannot decode {}", file.display()));
    thread::scope(|scope| {
        let threads: Vec<_> = files.iter().map(|file| scope.spawn(move || decode(file))).collect();
        threads.into_iter().map(|thread| thread.join().expect("decoding does not panic")).sum()
    })
}

/// Whole lines are decoded where they were read, and checked for UTF-8 all at once.
fn decode(file: &Path) -> Result<u64> {
    let (mut file, mut events) = (BufReader::with_capacity(READ_BYTES, File::open(file)?), 0);
    let mut straddling = Vec::new();
    loop {
        let bytes = file.fill_buf()?;
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        events += decode_lines(&bytes[..whole])?;
        file.consume(whole);
        straddling.clear();
        if file.read_until(b'\n', &mut straddling)? == 0 {
            return Ok(events);
        }
        events += decode_lines(&straddling)?;
    }
}

fn decode_lines(lines: &[u8]) -> Result<u64> {
    let mut events = 0;
    for fields in serde_json::Deserializer::from_str(str::from_utf8(lines)?).into_iter() {
        let Fields { event_id, occurred_at, customer, kind } = fields?;
        black_box((event_id, occurred_at, customer, kind));
        events += 1;
    }
    Ok(events)
}
