//! What it costs W1 to have the console open and the metrics scraped.
//!
//! A replay that listens stays up when it has finished, so it is timed until it says so.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::Bench;
use crate::background::Background;
use crate::corrflow::total;
use crate::measure::Cost;
use crate::report::Target;
use crate::rounds::Rounds;
use crate::trace::Trace;
use crate::workload::Workload;

/// What an open page asks for, and Prometheus.
const ROUTES: [&str; 3] = ["/api/v1/status", "/api/v1/correlations?scope=&entity=&limit=25", "/metrics"];
/// The page's pace, and far more often than is usual for a scrape.
const EVERY: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(600);

/// Times replays without and with `--listen` in turns. The noise is the spread of those without.
pub fn run(bench: &mut Bench) -> Result<()> {
    let (trace, mut answers) = (bench.usual_trace(Workload::W1)?, Vec::new());
    let watched = || {
        let (cost, answered) = time_watched(&trace, bench)?;
        answers.push(answered);
        Ok(cost)
    };
    let rounds = Rounds::time(bench.rounds, || bench.time(&trace), watched)?;
    ensure!(
        answers.iter().all(|&answered| answered > 0),
        "a replay ended before its console answered; use more events"
    );
    bench.both_figures(["corrflow, w1", "corrflow, w1, console open"], &trace, &rounds);
    let plain = rounds.first.seconds();
    let noise = (plain.most - plain.least) / plain.median;
    bench.report.ratio("Time with the console open over without", rounds.slowdown(), Target::AtMost(1.0 + noise));
    bench.report.note(format!(
        "The runs without the console spread over {:.1}% of their median, which is the noise. The others answered \
         {answers:?} requests.",
        noise * 100.0,
    ));
    Ok(())
}

/// The cost of a replay that is watched, and how many requests it answered.
fn time_watched(trace: &Trace, bench: &Bench) -> Result<(Cost, u32)> {
    let scratch = bench.cache.scratch()?;
    let (out, mut command) = (scratch.path().join("out"), bench.corrflow.command("replay", &trace.pipeline()));
    command.arg("--out").arg(&out).args(["--listen", "127.0.0.1:0"]);
    let started = Instant::now();
    let mut engine = Background::start("corrflow", &mut command, &scratch.path().join("log"))?;
    let line = await_text("console is at", &mut engine)?;
    let address = line.split('/').nth(2).with_context(|| format!("there is no address in {line:?}"))?;

    let (running, stop) = mpsc::channel();
    thread::scope(|scope| {
        let watching = scope.spawn(move || watch(address, &stop));
        // An early return must hang up too.
        let running = running;
        await_text("console stays at", &mut engine)?;
        let seconds = started.elapsed().as_secs_f64();
        let cost = Cost { seconds, cpu_seconds: engine.cpu_seconds()?, peak_mib: engine.peak_mib()? };
        drop(running);
        let read = total(&out, "sources", "read")?;
        ensure!(read == trace.events, "corrflow read {read} records of {}", trace.events);
        Ok((cost, watching.join().expect("the watcher does not panic")?))
    })
}

fn await_text(text: &str, engine: &mut Background) -> Result<String> {
    engine.await_line(|line| line.contains(text), PATIENCE)?.with_context(|| format!("corrflow never said {text:?}"))
}

/// Asks for every route again and again until `stop` hangs up, and counts the full answers.
fn watch(address: &str, stop: &Receiver<()>) -> Result<u32> {
    let mut answered = 0;
    loop {
        for route in ROUTES {
            match status_of(address, route).with_context(|| format!("cannot get {route}"))?.as_str() {
                "200" => answered += 1,
                // It has nothing to show yet.
                "503" => {}
                status => bail!("the console answered {route} with status {status}"),
            }
        }
        if stop.recv_timeout(EVERY) != Err(RecvTimeoutError::Timeout) {
            return Ok(answered);
        }
    }
}

/// Reads a whole response.
fn status_of(address: &str, route: &str) -> Result<String> {
    let (mut stream, mut response) = (TcpStream::connect(address)?, String::new());
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(format!("GET {route} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n").as_bytes())?;
    stream.read_to_string(&mut response)?;
    Ok(response.split(' ').nth(1).context("the response has no status")?.to_owned())
}
