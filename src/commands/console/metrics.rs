//! A report in Prometheus's text format.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::series::Series;
use super::unready;
use crate::base::clock::Stamp;
use crate::run::health::{PartitionReport, PartitionState, ScopeReport, Severity, StatusReport};

pub(super) const MEDIA_TYPE: &str = "text/plain; version=0.0.4";

type Figure<T> = fn(&T) -> Option<f64>;

const OF_PARTITIONS: [(&str, &str, Figure<PartitionReport>); 5] = [
    ("partition_records_total", "Records taken from the partition.", |it| Some(it.records as f64)),
    ("partition_watermark_timestamp_seconds", "Its watermark, if it has one.", |it| it.watermark.map(seconds)),
    ("partition_lag_seconds", "For how long its oldest unread record has waited.", |it| it.lag_seconds),
    ("partition_backlog", "Unread offsets of a topic, or bytes of a file.", |it| Some(it.backlog? as f64)),
    ("partition_idle", "Whether it has been silent for idle_timeout.", |it| {
        Some(flag(it.state == PartitionState::Idle))
    }),
];

/// These have no sum, so only scopes with series of their own have them.
const OF_SCOPES: [(&str, &str, Figure<ScopeReport>); 3] = [
    ("scope_watermark_timestamp_seconds", "The scope's watermark; infinite before and after its input.", |it| {
        Some(it.watermark.map_or(if it.ended { f64::INFINITY } else { f64::NEG_INFINITY }, seconds))
    }),
    ("scope_settled_timestamp_seconds", "The same of the watermark that makes results final.", |it| {
        Some(it.settled.map_or(if it.ended { f64::INFINITY } else { f64::NEG_INFINITY }, seconds))
    }),
    ("scope_state_budget_bytes", "Its state_budget, if it has one.", |it| Some(it.budget_bytes? as f64)),
];

pub(super) fn render(report: &StatusReport, scopes: &[Series<'_>]) -> String {
    let mut page = Page { text: String::new(), pipeline: &report.pipeline, family: "" };
    page.family("build_info", "The release.").sample(&[("version", env!("CARGO_PKG_VERSION"))], 1.0);
    page.family("ready", "Whether /readyz says so.").sample(&[], flag(unready(report).is_none()));
    page.family("overload_step", "From 0 for none to 5 for shed_input.")
        .sample(&[], f64::from(report.overload_step as u8));
    page.family("clock_timestamp_seconds", "The end of the last committed tick.");
    report.clock.iter().for_each(|clock| page.sample(&[], seconds(*clock)));
    page.family("diagnosis", "Each warning that stands.");
    let warnings = report.diagnoses.iter().filter(|it| it.severity == Severity::Warning);
    let labels = warnings.map(|it| (&it.code, it.source.as_deref().unwrap_or(""), it.scope.as_deref().unwrap_or("")));
    for (code, source, scope) in labels.collect::<BTreeSet<_>>() {
        page.sample(&[("code", code), ("source", source), ("scope", scope)], 1.0);
    }
    page.sources(report);
    page.scopes(scopes);
    page.latency(report);
    page.text
}

struct Page<'a> {
    text: String,
    pipeline: &'a str,
    family: &'static str,
}

impl Page<'_> {
    fn sources(&mut self, StatusReport { sources, .. }: &StatusReport) {
        self.family("source_records_total", "Records read.");
        sources.iter().for_each(|it| self.sample(&[("source", &it.name)], it.read as f64));
        self.family("source_duplicates_total", "Records dropped as duplicates.");
        sources.iter().for_each(|it| self.sample(&[("source", &it.name)], it.duplicates as f64));
        self.family("source_quarantined_total", "Records in dlq.ingest.");
        for source in sources {
            for (reason, count) in &source.quarantined {
                self.sample(&[("source", &source.name), ("reason", reason)], *count as f64);
            }
        }
        for (name, help, figure) in OF_PARTITIONS {
            self.family(name, help);
            for source in sources {
                for (number, value) in source.partitions.iter().filter_map(|it| Some((it.partition, figure(it)?))) {
                    self.sample(&[("source", &source.name), ("partition", &number.to_string())], value);
                }
            }
        }
    }

    fn scopes(&mut self, all: &[Series<'_>]) {
        let singles = || all.iter().filter_map(Series::single);
        for (name, help, figure) in OF_SCOPES {
            self.family(name, help);
            for (scope, value) in singles().filter_map(|scope| Some((scope, figure(scope)?))) {
                self.sample(&[("scope", &scope.name)], value);
            }
        }
        self.family("scope_held_by", "The partition that the scope's watermark waits for.");
        for (scope, holder) in singles().filter_map(|scope| Some((&scope.name, scope.held_by.as_ref()?))) {
            let partition = holder.partition.to_string();
            self.sample(&[("scope", scope), ("source", &holder.source), ("partition", &partition)], 1.0);
        }
        self.family("scope_suspended", "Whether its budget or overload has suspended it, or any scope of a sum.");
        all.iter().for_each(|it| self.sample(&it.labels_with(&[]), flag(it.scopes.iter().any(|it| it.suspended))));
        self.family("scope_events_total", "The events of the scope's sources, by what became of them.");
        self.sums(all, "outcome", |ScopeReport { funnel, .. }| {
            let counts = [funnel.unmatched, funnel.unresolved, funnel.late, funnel.shed, funnel.admitted];
            ["unmatched", "unresolved", "late", "shed", "admitted"].into_iter().zip(counts)
        });
        self.family("scope_versions_total", "Versions of correlations in the output.");
        self.sums(all, "status", |it| {
            it.emitted_by_status.iter().map(|(status, count)| (status.as_str(), if it.output { *count } else { 0 }))
        });
        self.family("scope_state_bytes", "Its state, in logical bytes.");
        self.sums(all, "category", |it| it.state_bytes.iter().flatten().map(|(name, bytes)| (name.as_str(), *bytes)));
    }

    /// `figures` gives a scope's figure for each value of `label`.
    fn sums<'a, I: IntoIterator<Item = (&'a str, u64)>>(
        &mut self,
        all: &[Series<'a>],
        label: &str,
        figures: impl Fn(&'a ScopeReport) -> I,
    ) {
        for series in all {
            for (value, sum) in series.sums(&figures) {
                self.sample(&series.labels_with(&[(label, value)]), sum as f64);
            }
        }
    }

    fn latency(&mut self, report: &StatusReport) {
        let Some(latency) = &report.latency else { return };
        self.declare("tick_latency_seconds", "histogram", "From the cut of a tick to its commit.");
        for (bound, count) in latency.buckets.iter().copied().chain([(f64::INFINITY, latency.count)]) {
            self.line("_bucket", &[("le", &number(bound))], count as f64);
        }
        self.line("_sum", &[], latency.sum_seconds);
        self.line("_count", &[], latency.count as f64);
    }

    fn family(&mut self, name: &'static str, help: &str) -> &mut Self {
        self.declare(name, if name.ends_with("_total") { "counter" } else { "gauge" }, help);
        self
    }

    fn declare(&mut self, name: &'static str, kind: &str, help: &str) {
        self.family = name;
        // Writing to a string cannot fail.
        let _ = writeln!(self.text, "# HELP corrflow_{name} {help}\n# TYPE corrflow_{name} {kind}");
    }

    fn sample(&mut self, labels: &[(&str, &str)], value: f64) {
        self.line("", labels, value);
    }

    fn line(&mut self, suffix: &str, labels: &[(&str, &str)], value: f64) {
        let label = |(name, value): &(&str, &str)| {
            format!("{name}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
        };
        let labels: Vec<_> = [("pipeline", self.pipeline)].iter().chain(labels).map(label).collect();
        let _ = writeln!(self.text, "corrflow_{}{suffix}{{{}}} {}", self.family, labels.join(","), number(value));
    }
}

fn number(value: f64) -> String {
    match value {
        f64::INFINITY => "+Inf".to_owned(),
        f64::NEG_INFINITY => "-Inf".to_owned(),
        _ => value.to_string(),
    }
}

fn seconds(stamp: Stamp) -> f64 {
    stamp.micros() as f64 / 1e6
}

fn flag(is_so: bool) -> f64 {
    f64::from(u8::from(is_so))
}
