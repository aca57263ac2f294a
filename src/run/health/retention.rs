//! Warns when a topic's retention may delete input before it has been read.
//!
//! Each report notes what is unread. Another thread of the run asks the broker how close that is to being deleted.

use std::sync::{Arc, Mutex};

use corrflow_dataflows::Duration;
use indicatif::HumanBytes;

use super::{Diagnosis, StatusReport, lock};
use crate::base::text::{counted, printable};

/// A partition's unread offsets.
#[derive(Clone, Copy)]
pub(crate) struct Unread {
    pub source: usize,
    pub partition: u32,
    pub offsets: u64,
}

/// A topic's retention setting, of which the unread input has used more than half.
#[derive(Clone, Copy)]
pub(crate) enum RetentionLimit {
    Time(Duration),
    Bytes(u64),
}

#[derive(Clone, Default)]
pub(crate) struct RetentionWatch {
    unread: Arc<Mutex<Vec<Unread>>>,
    risks: Arc<Mutex<Vec<(Unread, RetentionLimit)>>>,
}

impl RetentionWatch {
    /// The backlogs as of the last report, the largest first.
    pub fn unread(&self) -> Vec<Unread> {
        let mut unread = lock(&self.unread).clone();
        unread.sort_by_key(|it| std::cmp::Reverse(it.offsets));
        unread
    }

    /// Takes at most one partition of each source.
    pub fn set_risks(&self, risks: Vec<(Unread, RetentionLimit)>) {
        *lock(&self.risks) = risks;
    }

    /// Notes what is unread, and puts the risks that still stand at the head of the diagnoses.
    pub(super) fn review(&self, report: &mut StatusReport) {
        let unread = report.sources.iter().enumerate().flat_map(|(source, report)| {
            let behind =
                report.partitions.iter().filter_map(|it| Some((it.partition, it.backlog.filter(|it| *it > 0)?)));
            behind.map(move |(partition, offsets)| Unread { source, partition, offsets })
        });
        *lock(&self.unread) = unread.collect();
        let found: Vec<_> = lock(&self.risks).iter().filter_map(|(at, limit)| diagnose(report, at, *limit)).collect();
        report.diagnoses.splice(..0, found);
    }
}

fn diagnose(report: &StatusReport, at: &Unread, limit: RetentionLimit) -> Option<Diagnosis> {
    let source = &report.sources[at.source];
    let partition = source.partitions.iter().find(|it| it.partition == at.partition)?;
    let offsets = counted(partition.backlog.filter(|backlog| *backlog > 0)?, "unread offset");
    let (setting, how) = match limit {
        RetentionLimit::Time(time) => ("retention.ms", format!("the oldest has used over half of the {time}")),
        RetentionLimit::Bytes(bytes) => {
            ("retention.bytes", format!("uncompressed, they fill over half of the {}", HumanBytes(bytes)))
        }
    };
    let what = format!(
        "retention may delete input before it is read: partition {} of source `{}` (\"{}\") has {offsets}, and {how} that \
         the topic keeps",
        at.partition,
        source.name,
        printable(&partition.log, 200)
    );
    let advice =
        format!("raise the topic's {setting} now, and add workers or processes if the backlog is not shrinking");
    Some(Diagnosis::warning("retention", what, advice).about_source(&source.name))
}
