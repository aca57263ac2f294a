//! The progress of one source's partitions, which of them are idle, and the watermarks that follow.

use serde::{Deserialize, Serialize};

use crate::event::{Duration, INFINITY, MINUS_INFINITY, Tick, Time};

/// The progress of one partition. It is stored in checkpoints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartitionClock {
    /// Its watermark plus its source's `max_skew`.
    pub newest: Time,
    /// When its silence began.
    pub alive_at: Time,
    /// The tick in which its last record arrived, once it has.
    pub ended_in: Option<Tick>,
}

impl PartitionClock {
    /// A partition that has shown nothing since `start`.
    pub fn new(start: Time) -> Self {
        Self { newest: MINUS_INFINITY, alive_at: start, ended_in: None }
    }
}

/// After how much silence a source's partitions are no longer waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Idleness {
    /// For the watermark that confirms results.
    pub idle_timeout: Duration,
    /// For the settled watermark. It is no less than `idle_timeout`.
    pub max_silence: Duration,
    /// Whether the source as a whole can be idle, so that time goes on without it. If not, it stays where its furthest
    /// partition is.
    pub of_whole_source: bool,
}

impl Idleness {
    /// For a source that is never waited for.
    pub const AT_ONCE: Self = Self { idle_timeout: Duration::ZERO, max_silence: Duration::ZERO, of_whole_source: true };
}

/// One of the two watermarks.
#[derive(Clone, Copy)]
pub(super) enum WatermarkKind {
    Watermark,
    Settled,
}

/// One of a source's watermarks, as one deployment passes it to another in a canonical topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RelayedWatermark {
    /// How far it has come.
    pub watermark: Time,
    /// Whether the whole source counts as idle for this watermark.
    pub idle: bool,
}

/// The timing keys of a source, and the progress of its partitions.
#[derive(Clone, Debug)]
pub struct SourceClock {
    /// `None` is unbounded.
    pub max_skew: Option<Duration>,
    /// `None` is never idle.
    pub idleness: Option<Idleness>,
    /// For a source whose watermarks are relayed: whether it is idle as a whole, and so holds back no other.
    pub declared_idle: bool,
    /// For such a source: its settled watermark, if that was relayed separately.
    pub declared_settled: Option<RelayedWatermark>,
    /// By partition number.
    pub partitions: Vec<PartitionClock>,
}

/// What a watermark needs to know of some partitions, at one clock reading.
#[derive(Clone, Copy)]
pub(super) struct PartitionsState {
    pub slowest_active: Option<Time>,
    pub slowest_idle: Option<Time>,
    pub furthest: Time,
    /// The furthest idle partition counts as having reached the clock plus this.
    pub lead: Option<Time>,
    pub all_ended: bool,
    /// The clock at which the next active partition goes idle.
    pub changes_at: Time,
}

impl PartitionsState {
    pub const NO_PARTITIONS: Self = Self {
        slowest_active: None,
        slowest_idle: None,
        furthest: MINUS_INFINITY,
        lead: None,
        all_ended: true,
        changes_at: INFINITY,
    };

    /// A value that must be computed again at any clock reading.
    pub const OUTDATED: Self = Self { changes_at: MINUS_INFINITY, ..Self::NO_PARTITIONS };

    #[inline(always)]
    pub fn and(self, other: Self) -> Self {
        let least = |a: Option<Time>, b: Option<Time>| a.map_or(b, |a| Some(a.min(b.unwrap_or(a))));
        Self {
            slowest_active: least(self.slowest_active, other.slowest_active),
            slowest_idle: least(self.slowest_idle, other.slowest_idle),
            furthest: self.furthest.max(other.furthest),
            lead: self.lead.max(other.lead),
            all_ended: self.all_ended && other.all_ended,
            changes_at: self.changes_at.min(other.changes_at),
        }
    }
}

impl SourceClock {
    /// Whether it can neither hold back a watermark nor advance one, like a table.
    pub(super) fn is_passive(&self) -> bool {
        self.max_skew.is_none() && self.idleness == Some(Idleness::AT_ONCE)
    }

    /// The watermark of one of its partitions.
    pub fn watermark(&self, partition: &PartitionClock) -> Time {
        self.max_skew.map_or(MINUS_INFINITY, |skew| partition.newest.saturating_sub(skew.micros()))
    }

    fn idle_at(&self, partition: &PartitionClock, kind: WatermarkKind) -> Time {
        let limit = |it: Idleness| if let WatermarkKind::Watermark = kind { it.idle_timeout } else { it.max_silence };
        self.idleness.map_or(INFINITY, |it| partition.alive_at.saturating_add(limit(it).micros()))
    }

    fn open(&self) -> impl DoubleEndedIterator<Item = (usize, &PartitionClock)> {
        self.partitions.iter().enumerate().filter(|(_, partition)| partition.ended_in.is_none())
    }

    /// The numbers of the partitions that confirmed results wait for at this clock reading.
    pub fn active(&self, clock: Time) -> Vec<usize> {
        let open = || self.open().filter(|_| !self.declared_idle);
        let is_active = |(_, it): &(usize, &PartitionClock)| clock < self.idle_at(it, WatermarkKind::Watermark);
        let mut active: Vec<_> = open().filter(is_active).map(|(number, _)| number).collect();
        if active.is_empty() && self.never_idles_whole() {
            active.extend(open().rev().max_by_key(|(_, it)| it.newest).map(|(number, _)| number));
        }
        active
    }

    fn never_idles_whole(&self) -> bool {
        self.idleness.is_some_and(|it| !it.of_whole_source)
    }

    /// Notes that a partition is alive at `time`. Call it before updating that partition.
    ///
    /// When a whole source comes back, one partition is the first by chance. The others get `idle_timeout` to follow
    /// before the settled watermark goes on without them.
    pub(super) fn note_return(&mut self, time: Time) {
        let Some(Idleness { idle_timeout, max_silence, .. }) = self.idleness.filter(|it| !it.of_whole_source) else {
            return;
        };
        if self.open().all(|(_, it)| time >= self.idle_at(it, WatermarkKind::Watermark)) {
            let since = time.saturating_sub(max_silence.micros() - idle_timeout.micros());
            self.partitions.iter_mut().for_each(|it| it.alive_at = it.alive_at.max(since));
        }
    }

    pub(super) fn state(&self, clock: Time, kind: WatermarkKind) -> PartitionsState {
        let state = |partition: &PartitionClock| {
            let (watermark, idle_at) = (self.watermark(partition), self.idle_at(partition, kind));
            let ended = PartitionsState { furthest: watermark, ..PartitionsState::NO_PARTITIONS };
            if partition.ended_in.is_some() {
                ended
            } else if clock < idle_at {
                PartitionsState { slowest_active: Some(watermark), changes_at: idle_at, all_ended: false, ..ended }
            } else {
                let (lead, slowest_idle) = ((watermark > MINUS_INFINITY).then(|| watermark - idle_at), Some(watermark));
                PartitionsState { lead, slowest_idle, all_ended: false, ..ended }
            }
        };
        let mut all = self.partitions.iter().map(state).fold(PartitionsState::NO_PARTITIONS, PartitionsState::and);
        if self.never_idles_whole() && all.slowest_active.is_none() {
            (all.slowest_active, all.lead) = (self.open().map(|(_, it)| self.watermark(it)).max(), None);
        }
        let declared = match (kind, self.declared_settled) {
            (WatermarkKind::Settled, Some(declared)) => declared,
            _ => RelayedWatermark { watermark: INFINITY, idle: self.declared_idle },
        };
        match all.slowest_active.map(|slowest| slowest.min(declared.watermark)) {
            Some(slowest) if declared.idle => {
                PartitionsState { slowest_active: None, slowest_idle: Some(slowest), furthest: slowest, ..all }
            }
            slowest_active => PartitionsState { slowest_active, ..all },
        }
    }

    /// What to tell another deployment at this clock reading: the watermark, then the settled one.
    pub fn relay(&self, clock: Time) -> [RelayedWatermark; 2] {
        [WatermarkKind::Watermark, WatermarkKind::Settled].map(|kind| {
            let PartitionsState { slowest_active, furthest, lead, .. } = self.state(clock, kind);
            let drifting = lead.map_or(furthest, |lead| furthest.max(clock + lead));
            RelayedWatermark { watermark: slowest_active.unwrap_or(drifting), idle: slowest_active.is_none() }
        })
    }
}
