//! The figures of all scopes at one moment, in a form that is cheap to make and to save.
//!
//! Most of a scope's report never changes, and most scopes of a rule library have the same figures. So a run describes
//! its scopes once, and the two parts are put together only when someone reads the report.

use corrflow_dataflows::runtime::Usage;
use corrflow_dataflows::{INFINITY, Time};
use serde::{Deserialize, Serialize};

use super::report::{LateBucket, RecordBreakdown, SlowestPartition, seconds};
use super::{ScopeReport, StatusReport};
use crate::base::clock::Stamp;
use crate::base::dictionary;
use crate::base::text::STATUS_NAMES;
use crate::record::ExclusionReport;

/// The fields of a [`ScopeReport`] that change.
#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct ScopeFigures {
    pub watermark: Time,
    pub settled: Time,
    pub held_by: Option<Holder>,
    pub suspended: bool,
    pub warnings: Vec<String>,
    pub funnel: RecordBreakdown,
    /// The events that each role has matched and admitted. It is empty while no role has any.
    pub roles: Vec<[u64; 2]>,
    pub roles_since_upgrade: bool,
    pub excluded_by_null: Vec<ExclusionReport>,
    pub versions: [u64; 4],
    pub state: Option<Usage>,
    /// The upper bound and the events of each bucket.
    pub too_late: Vec<(Time, u64)>,
    pub output_bytes: Option<u64>,
}

/// The partition that holds back a scope's watermark.
#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Holder {
    /// The positions of its source in the report, and of itself among that source's partitions.
    pub place: (usize, usize),
    pub behind: Option<Time>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Figures {
    distinct: Vec<ScopeFigures>,
    /// For each scope, its place in `distinct`.
    codes: Vec<u32>,
}

impl Figures {
    pub fn new(scopes: impl Iterator<Item = ScopeFigures>) -> Self {
        let (distinct, codes) = dictionary::encode(scopes);
        Self { distinct, codes }
    }

    /// Completes a report that has no scopes yet. `descriptions` are theirs, with no figures.
    pub fn complete(&self, mut report: StatusReport, descriptions: &[ScopeReport]) -> StatusReport {
        let figures = self.codes.iter().map_while(|code| self.distinct.get(*code as usize));
        let scopes = figures.zip(descriptions).map(|(figures, description)| figures.fill(description, &mut report));
        report.scopes = scopes.collect();
        report
    }
}

impl ScopeFigures {
    /// Also lists the scope with the partition of `report` that holds it back.
    fn fill(&self, description: &ScopeReport, report: &mut StatusReport) -> ScopeReport {
        let mut scope = description.clone();
        for (role, [matched, admitted]) in scope.roles.iter_mut().zip(&self.roles) {
            (role.matched, role.admitted) = (*matched, *admitted);
        }
        let held_by = self.held_by.as_ref().and_then(|Holder { place, behind }| {
            let source = report.sources.get_mut(place.0)?;
            let partition = source.partitions.get_mut(place.1)?;
            partition.holds_back.push(scope.name.clone());
            let (source, partition) = (source.name.clone(), partition.partition);
            Some(SlowestPartition { source, partition, behind_seconds: behind.map(seconds) })
        });
        let bucket = |&(bound, events): &(Time, u64)| LateBucket { up_to_seconds: seconds(bound), events };
        ScopeReport {
            excluded_by_null: self.excluded_by_null.clone(),
            watermark: Stamp::of(self.watermark),
            settled: Stamp::of(self.settled),
            ended: self.watermark == INFINITY,
            held_by,
            suspended: self.suspended,
            warnings: self.warnings.clone(),
            funnel: self.funnel,
            roles_since_upgrade: self.roles_since_upgrade,
            emitted_by_status: STATUS_NAMES.map(str::to_owned).into_iter().zip(self.versions).collect(),
            state_bytes: self.state.map(|it| it.categories().map(|(name, bytes)| (name.to_owned(), bytes)).into()),
            too_late: self.too_late.iter().map(bucket).collect(),
            output_bytes: self.output_bytes,
            ..scope
        }
    }
}
