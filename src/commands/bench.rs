//! `corrflow bench`: what a pipeline costs on a user's own trace.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::{Args, value_parser};
use indicatif::HumanBytes;
use rustix::time::{ClockId, clock_gettime};
use serde_json::json;

use crate::base::error::{Error, Result};
use crate::base::log::warn;
use crate::base::memory;
use crate::base::text::grouped;
use crate::commands::common::{load, print};
use crate::commands::flags::Workers;
use crate::config::Operators;
use crate::plan::Purpose;
use crate::run::{Pacer, replay};

/// Rounds are no longer than the default tick. With a coarser tick, the latency would measure little but that tick.
const LONGEST_ROUND: Duration = Duration::from_millis(100);
const QUANTILES: [(&str, f64); 3] = [("p50", 0.5), ("p99", 0.99), ("p99.9", 0.999)];

#[derive(Args)]
pub(crate) struct Arguments {
    /// The pipeline file
    pipeline: PathBuf,
    /// Offer this many records a second [default: as many as the pipeline can take]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    rate: Option<u64>,
    /// Write the output to this new or empty folder, and count the cost of that [default: render it and drop it]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    workers: Workers,
    #[command(flatten)]
    memory: memory::MemoryFlags,
}

impl Arguments {
    pub fn run(&self, operators: &Operators) -> Result<()> {
        let (topology, plan) = (self.workers.topology()?, load(&self.pipeline, Purpose::Replay, operators)?);
        if !topology.peers.is_empty() {
            return Err(Error::Usage("`bench` measures one process; leave out --peers".to_owned()));
        }
        let pacer = Arc::new(Pacer::new(self.rate, LONGEST_ROUND.min(plan.tick.into())));
        let options = replay::Options {
            out: self.out.as_deref(),
            pacer: Some(Arc::clone(&pacer)),
            ..replay::Options::on(&topology)
        };
        self.memory.apply()?;
        let (started, cpu_before) = (Instant::now(), cpu_seconds());
        let account = replay::replay(&plan, &options)?.ok_or(Error::Abandoned)?;
        let counts = &account.counts;
        let (seconds, cpu, peak) = (started.elapsed().as_secs_f64(), cpu_seconds() - cpu_before, memory::peak_bytes());
        let (read, emitted) = (counts.read(), counts.emitted());
        if emitted == 0 {
            warn("nothing was emitted, so the figures leave out the cost of output; `corrflow replay` says why");
        }
        let rate = (read as f64 / seconds) as u64;
        let latencies = QUANTILES.map(|(name, quantile)| (name, pacer.latency_at(quantile).as_secs_f64() * 1e3));
        if self.json {
            let latencies =
                serde_json::Map::from_iter(latencies.map(|(name, millis)| (name.to_owned(), json!(millis))));
            let figures = json!({
                "workers": topology.workers(), "records": read, "versions": emitted, "seconds": seconds, "offered_rate": self.rate,
                "events_per_second": rate, "cpu_seconds": cpu, "peak_bytes": peak, "latency_ms": latencies,
            });
            return print(figures.to_string()).and(account.check_complete(&plan));
        }
        let offered = self.rate.map(|offered| format!(", of {} offered", grouped(offered))).unwrap_or_default();
        let rows = [
            ("Workers", topology.workers().to_string()),
            ("Records", grouped(read)),
            ("Versions", grouped(emitted)),
            ("Seconds", format!("{seconds:.2}")),
            ("Events a second", grouped(rate) + &offered),
            ("CPU seconds", format!("{cpu:.2}")),
            ("Peak memory", peak.map_or("not known here".to_owned(), |bytes| HumanBytes(bytes).to_string())),
            ("Latency", latencies.map(|(name, millis)| format!("{name} {millis:.1} ms")).join(", ")),
        ];
        print(rows.map(|(name, figure)| format!("{name:<17}{figure}")).join("\n"))?;
        account.check_complete(&plan)
    }
}

fn cpu_seconds() -> f64 {
    let used = clock_gettime(ClockId::ProcessCPUTime);
    used.tv_sec as f64 + used.tv_nsec as f64 / 1e9
}
