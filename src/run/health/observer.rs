//! Follows a run from the thread that writes its output, and reports on what is committed.

use std::cell::OnceCell;
use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use corrflow_dataflows::Time;
use corrflow_dataflows::runtime::PartitionId;

use super::alerts::AlertLogger;
use super::cache::StatusCache;
use super::figures::Figures;
use super::latency::Latencies;
use super::observation::Observation;
use super::periods::Periods;
use super::{
    Diagnosis, InputHealth, Mode, Phase, RetentionWatch, RoundStats, ScopeReport, StatusReport, examples, rules, saved,
};
use crate::base::clock::now;
use crate::base::error::Result;
use crate::engine::input::Spellings;
use crate::io::sinks::Positions;
use crate::plan::{MANY_SCOPES, Plan};
use crate::record::{Counts, KeptVersion, Line, Output};

/// A report takes some time for each scope, so reports of many scopes are further apart, within these bounds.
const PUBLISH_EVERY: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(2)];
const PAUSE_FOR_EACH_SCOPE: Duration = Duration::from_micros(333);
const SAVE_EVERY: Duration = Duration::from_secs(1);
const RATES_OVER: Duration = Duration::from_secs(5);

pub(crate) struct Observer {
    plan: Arc<Plan>,
    mode: Mode,
    folder: Option<PathBuf>,
    cache: Option<&'static StatusCache>,
    pub input_health: InputHealth,
    pub retention: RetentionWatch,
    descriptions: OnceCell<Arc<[ScopeReport]>>,
    has_saved_descriptions: bool,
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
            descriptions: OnceCell::new(),
            has_saved_descriptions: false,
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

    /// Says that all observed rounds are committed. Returns whether it is time to [publish](Self::publish) a report.
    pub fn committed(&mut self) -> bool {
        self.note_commit();
        let pause = (PAUSE_FOR_EACH_SCOPE * self.plan.scopes.len() as u32).clamp(PUBLISH_EVERY[0], PUBLISH_EVERY[1]);
        let has_reader = self.mode == Mode::Run || self.cache.is_some() || self.is_save_due();
        has_reader && self.published.is_none_or(|at| at.elapsed() >= pause)
    }

    /// `lengths` are those of the output folder's files.
    pub fn publish(&mut self, totals: &Counts, lengths: &Positions) {
        self.published = Some(Instant::now());
        self.sample();
        self.periods.turn();
        if self.read.0 != totals.read() {
            self.read = (totals.read(), Instant::now());
        }
        let is_recovering = self.mode == Mode::Run && self.input_health.last().is_none();
        let (report, figures) =
            self.report(if is_recovering { Phase::Starting } else { Phase::Running }, totals, lengths);
        if self.mode == Mode::Run && !is_recovering {
            self.alerts.announce(&report.diagnoses);
        }
        if self.is_save_due() {
            // If the disk has failed, writing the output will fail too, and that error is reported.
            let _ = self.save(&report, &figures);
            self.saved = self.published;
        }
        self.show(report, figures);
    }

    /// Makes the last report, about the whole of the run, and returns its diagnoses.
    pub fn conclude(&mut self, phase: Phase, totals: &Counts, lengths: &Positions) -> Result<Vec<Diagnosis>> {
        self.note_commit();
        self.samples.clear();
        let (report, figures) = self.report(phase, totals, lengths);
        if let Some(folder) = &self.folder {
            let mut whole = figures.complete(report.clone(), self.descriptions());
            if phase == Phase::Finished {
                // A finished replay must leave the same bytes each time, so its report has no wall-clock figures.
                (whole.run_id, whole.reported_at, whole.latency) = (None, None, None);
                whole.diagnoses.retain(|it| it.code != Spellings::CODE || self.first_lookalikes.contains(&it.what));
            }
            saved::save_whole(folder, &whole)?;
        }
        let mut diagnoses = report.diagnoses.clone();
        // A replay has already warned of lookalike keys on standard error.
        diagnoses.retain(|it| it.code != Spellings::CODE || self.mode == Mode::Run);
        self.show(report, figures);
        Ok(diagnoses)
    }

    fn descriptions(&self) -> &Arc<[ScopeReport]> {
        self.descriptions.get_or_init(|| self.plan.scopes.iter().map(|it| rules::description(&self.plan, it)).collect())
    }

    fn is_save_due(&self) -> bool {
        self.folder.is_some() && self.saved.is_none_or(|at| at.elapsed() >= SAVE_EVERY)
    }

    fn save(&mut self, report: &StatusReport, figures: &Figures) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        if self.plan.scopes.len() <= MANY_SCOPES {
            return saved::save_whole(folder, &figures.complete(report.clone(), self.descriptions()));
        }
        if !self.has_saved_descriptions {
            saved::save_descriptions(folder, report, Arc::clone(self.descriptions()))?;
            self.has_saved_descriptions = true;
        }
        saved::save(folder, report, Some(figures))
    }

    fn note_commit(&mut self) {
        self.began.drain(..).for_each(|began| self.latencies.record(now() - began));
        if let Some(cache) = self.cache {
            cache.add(&self.plan, self.versions.drain(..));
        }
    }

    fn show(&self, report: StatusReport, figures: Figures) {
        if let Some(cache) = self.cache {
            let descriptions = Arc::clone(self.descriptions());
            cache.publish(move || figures.complete(report, &descriptions));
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

    fn report(&self, phase: Phase, totals: &Counts, lengths: &Positions) -> (StatusReport, Figures) {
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
            holders: self.stats.holders(),
            input: self.input_health.last(),
            rates: self.rates(),
            lengths: self.folder.as_ref().map(|_| lengths),
        };
        let (mut report, figures) = observed.describe(self.latencies.describe());
        self.retention.review(&mut report);
        (report, figures)
    }
}
