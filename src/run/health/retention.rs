//! Warns when a topic's retention may delete input before it has been read.
//!
//! Each report notes what is unread. Another thread of the run asks the broker how close that is to being deleted.

use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::Duration;

use super::{Diagnosis, StatusReport};
use crate::base::error::Result;
use crate::base::text::{counted, printable};
use crate::base::threads::{lock, spawn};
use crate::io::broker::{Broker, RetentionRisk, Unread};
use crate::plan::Plan;

const LEAST_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub(crate) struct RetentionWatch {
    /// As of the last report.
    unread: Arc<Mutex<Vec<Unread>>>,
    risks: Arc<Mutex<Vec<RetentionRisk>>>,
}

impl RetentionWatch {
    /// Asks every `patience`, or ten times in the `shortest` retention, for as long as the process lives.
    pub fn start(&self, broker: Arc<dyn Broker>, plan: &Arc<Plan>, shortest: Option<Duration>) -> Result<()> {
        let (watch, plan) = (self.clone(), Arc::clone(plan));
        let period = shortest.map_or(Duration::MAX, |it| it / 10).min(plan.overload.patience.into());
        let work = move || {
            loop {
                sleep(LEAST_WAIT);
                let mut unread = lock(&watch.unread).clone();
                unread.sort_by_key(|it| std::cmp::Reverse(it.offsets));
                // In an outage, which has its own diagnosis, the last findings stand.
                if let Ok(risks) = broker.retention_risks(&plan, &unread) {
                    *lock(&watch.risks) = risks;
                }
                if !unread.is_empty() {
                    sleep(period.saturating_sub(LEAST_WAIT));
                }
            }
        };
        spawn("retention", work).map(drop)
    }

    /// Notes what is unread, and puts the risks that still stand at the head of the diagnoses.
    pub(super) fn review(&self, report: &mut StatusReport) {
        let unread = report.sources.iter().flat_map(|report| {
            let behind =
                report.partitions.iter().filter_map(|it| Some((it.partition, it.backlog.filter(|it| *it > 0)?)));
            behind.map(move |(partition, offsets)| Unread { source: report.position, partition, offsets })
        });
        *lock(&self.unread) = unread.collect();
        let found: Vec<_> = lock(&self.risks).iter().filter_map(|risk| diagnose(report, risk)).collect();
        report.diagnoses.splice(..0, found);
    }
}

fn diagnose(report: &StatusReport, RetentionRisk { unread: at, setting, usage }: &RetentionRisk) -> Option<Diagnosis> {
    let source = report.sources.iter().find(|it| it.position == at.source)?;
    let partition = source.partitions.iter().find(|it| it.partition == at.partition)?;
    let offsets = counted(partition.backlog.filter(|backlog| *backlog > 0)?, "unread offset");
    let what = format!(
        "retention may delete input before it is read: partition {} of source `{}` (\"{}\") has {offsets}, and {usage} that \
         the topic keeps",
        at.partition,
        source.name,
        printable(&partition.log, 200)
    );
    let advice =
        format!("raise the topic's {setting} now, and add workers or processes if the backlog is not shrinking");
    Some(Diagnosis::warning("retention", what, advice).about_source(&source.name))
}
