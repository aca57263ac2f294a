//! Follows a run from the thread that writes its output, and reports on what is committed.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use corrflow_dataflows::Time;
use corrflow_dataflows::runtime::PartitionId;

use super::alerts::AlertLogger;
use super::cache::StatusCache;
use super::latency::Latencies;
use super::observation::Observation;
use super::periods::Periods;
use super::{Diagnosis, InputHealth, Mode, Phase, RetentionWatch, RoundStats, StatusReport, examples, saved};
use crate::base::clock::now;
use crate::base::error::Result;
use crate::engine::input::Spellings;
use crate::io::sinks::Positions;
use crate::plan::Plan;
use crate::record::{Counts, KeptVersion, Line, Output};

const PUBLISH_EVERY: Duration = Duration::from_millis(250);
const SAVE_EVERY: Duration = Duration::from_secs(1);
const RATES_OVER: Duration = Duration::from_secs(5);

pub(crate) struct Observer {
    plan: Arc<Plan>,
    mode: Mode,
    folder: Option<PathBuf>,
    cache: Option<&'static StatusCache>,
    pub input_health: InputHealth,
    pub retention: RetentionWatch,
    stats: RoundStats,
    /// For the rounds that are not committed yet: when each began, and the versions that the cache is to keep.
    began: Vec<Time>,
    versions: Vec<KeptVersion>,
    latencies: Latencies,
    periods: Periods,
    /// How many records each partition had given at recent moments, from which rates are computed.
    samples: VecDeque<(Instant, BTreeMap<PartitionId, u64>)>,
    published: Option<Instant>,
    saved: Option<Instant>,
    started: Time,
    spellings: Spellings,
    /// The lookalike keys that were found before the workers began. Later finds depend on which worker decodes what, so
    /// the report of a finished replay leaves them out.
    first_lookalikes: Vec<String>,
    /// How many records have been read, and when that number last changed.
    read: (u64, Instant),
    alerts: AlertLogger,
}

impl Observer {
    /// `folder` is the run's `--out`. `earlier` is what live runs of the same pipeline have counted before.
    pub fn new(
        plan: &Arc<Plan>,
        mode: Mode,
        folder: Option<&Path>,
        stats: RoundStats,
        earlier: Counts,
        spellings: &Spellings,
    ) -> Self {
        Self {
            plan: Arc::clone(plan),
            mode,
            folder: folder.map(Path::to_owned),
            cache: StatusCache::if_enabled(),
            input_health: InputHealth::default(),
            retention: RetentionWatch::default(),
            samples: VecDeque::new(),
            stats,
            began: Vec::new(),
            versions: Vec::new(),
            latencies: Latencies::default(),
            periods: Periods::new(plan, earlier),
            published: None,
            // A live run replaces the report of the one before at once.
            saved: (mode == Mode::Replay).then(Instant::now),
            started: now(),
            spellings: spellings.clone(),
            first_lookalikes: spellings.found().into_iter().map(|it| it.what).collect(),
            read: (0, Instant::now()),
            alerts: AlertLogger::new(plan.overload.patience.into()),
        }
    }

    /// Takes in a round, whose counts are in `totals` already.
    pub fn observe(&mut self, stats: Option<RoundStats>, outputs: &[Output], lines: &[Line<'_>], totals: &mut Counts) {
        if let Some(stats) = stats {
            self.began.extend(stats.began);
            self.stats = stats;
        }
        examples::note(&self.plan, outputs, lines, totals);
        if self.mode == Mode::Run {
            self.periods.add(outputs);
        }
    }

    /// Whether there is a console, and no folder in which it can look for correlations.
    pub fn keeps_versions(&self) -> bool {
        self.cache.is_some() && self.folder.is_none()
    }

    /// Takes the versions of a round, which the console gets once they are committed.
    pub fn keep(&mut self, mut versions: Vec<KeptVersion>) {
        KeptVersion::sort(&mut versions);
        self.versions.append(&mut versions);
    }

    /// Says that all observed rounds are committed, and reports on them if a report is due. `lengths` gives the lengths
    /// of the output folder's files.
    pub fn committed(&mut self, totals: &Counts, lengths: impl FnOnce() -> Positions) {
        self.note_commit();
        if self.published.is_some_and(|at| at.elapsed() < PUBLISH_EVERY) {
            return;
        }
        self.published = Some(Instant::now());
        self.sample();
        self.periods.turn();
        if self.read.0 != totals.read() {
            self.read = (totals.read(), Instant::now());
        }
        let is_recovering = self.mode == Mode::Run && self.input_health.last().is_none();
        let report = self.report(if is_recovering { Phase::Starting } else { Phase::Running }, totals, &lengths());
        if self.mode == Mode::Run && !is_recovering {
            self.alerts.announce(&report.diagnoses);
        }
        if let Some(folder) = self.folder.as_ref().filter(|_| self.saved.is_none_or(|at| at.elapsed() > SAVE_EVERY)) {
            // If the disk has failed, writing the output will fail too, and that error is reported.
            let _ = saved::save(folder, &report);
            self.saved = Some(Instant::now());
        }
        self.publish(report);
    }

    /// Makes the last report, about the whole of the run, and returns its diagnoses.
    pub fn conclude(&mut self, phase: Phase, totals: &Counts, lengths: &Positions) -> Result<Vec<Diagnosis>> {
        self.note_commit();
        self.samples.clear();
        let report = self.report(phase, totals, lengths);
        if let Some(folder) = &self.folder {
            // A finished replay must leave the same bytes each time, so its report has no wall-clock figures.
            let mut reproducible = StatusReport { run_id: None, reported_at: None, latency: None, ..report.clone() };
            reproducible.diagnoses.retain(|it| it.code != Spellings::CODE || self.first_lookalikes.contains(&it.what));
            saved::save(folder, if phase == Phase::Finished { &reproducible } else { &report })?;
        }
        let mut diagnoses = report.diagnoses.clone();
        // A replay has already warned of lookalike keys on standard error.
        diagnoses.retain(|it| it.code != Spellings::CODE || self.mode == Mode::Run);
        self.publish(report);
        Ok(diagnoses)
    }

    fn note_commit(&mut self) {
        self.began.drain(..).for_each(|began| self.latencies.record(now() - began));
        if let Some(cache) = self.cache {
            cache.add(&self.plan, self.versions.drain(..));
        }
    }

    fn publish(&self, report: StatusReport) {
        if let Some(cache) = self.cache {
            cache.publish(report);
        }
    }

    fn sample(&mut self) {
        self.samples.push_back((Instant::now(), self.stats.records.clone()));
        while self.samples.get(1).is_some_and(|(at, _)| at.elapsed() > RATES_OVER) {
            self.samples.pop_front();
        }
    }

    fn rates(&self) -> Option<BTreeMap<PartitionId, f64>> {
        let ((from, before), (to, after)) = self.samples.front().zip(self.samples.back())?;
        let seconds = Some((*to - *from).as_secs_f64()).filter(|seconds| *seconds > 0.0)?;
        let rate = |id, records: &u64| records.saturating_sub(*before.get(id).unwrap_or(&0)) as f64 / seconds;
        Some(after.iter().map(|(id, records)| (*id, rate(id, records))).collect())
    }

    fn report(&self, phase: Phase, totals: &Counts, lengths: &Positions) -> StatusReport {
        let recent = (self.mode == Mode::Run).then(|| self.periods.counts(phase.is_over()));
        let observed = Observation {
            plan: &self.plan,
            spellings: &self.spellings,
            mode: self.mode,
            phase,
            started: self.started,
            quiet: self.read.1.elapsed().as_micros() as Time,
            totals,
            recent: recent.as_ref().unwrap_or(totals),
            stats: &self.stats,
            input: self.input_health.last(),
            rates: self.rates(),
            lengths: self.folder.as_ref().map(|_| lengths),
        };
        let mut report = observed.describe(self.latencies.describe());
        self.retention.review(&mut report);
        report
    }
}
