//! The clocks of the scopes. Scopes that read the same sources have the same watermarks, which are computed once.

use std::ops::Index;
use std::sync::Arc;

use foldhash::HashMap;

use super::function::WatermarkFn;
use super::source_clock::PartitionsState;
use super::timeline::WatermarkPair;
use crate::event::{Duration, INFINITY, Time};

/// The sources that a scope reads, and its watermarks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ScopeClock {
    /// Their positions in the pipeline.
    pub sources: Vec<usize>,
    /// The earlier scopes whose correlations it reads, each with how far to stay behind its watermark and its settled
    /// watermark. Inside [`ScopeClocks`] the positions are those of distinct clocks.
    pub upstream: Vec<(usize, [Duration; 2])>,
    /// At the end of the last complete tick.
    pub reached: WatermarkPair,
}

impl ScopeClock {
    /// One of its watermarks from `clock` on, and the clock until which that holds for its upstream scopes. `states`
    /// are by source, and `functions` by distinct clock. `part` is 1 for the settled watermark, and else 0.
    #[inline]
    pub(super) fn function(
        &self,
        part: usize,
        states: &[PartitionsState],
        functions: &[WatermarkFn],
        clock: Time,
    ) -> (WatermarkFn, Time) {
        let of_sources = self.sources.iter().map(|it| states[*it]);
        let own = match of_sources.fold(PartitionsState::NO_PARTITIONS, PartitionsState::and) {
            PartitionsState { all_ended: true, .. } => WatermarkFn::flat(INFINITY),
            PartitionsState { slowest_active: Some(slowest), .. } => WatermarkFn::flat(slowest),
            PartitionsState { furthest, lead, .. } => WatermarkFn { floor: furthest, lead },
        };
        self.upstream.iter().fold((own, INFINITY), |(function, bends_at), (upstream, lags)| {
            let (lower, bends) = function.lower(functions[*upstream].behind(lags[part]), clock);
            (lower, bends.min(bends_at))
        })
    }
}

/// The clock of each scope, by its position in the pipeline.
#[derive(Clone, Debug)]
pub struct ScopeClocks {
    /// Each comes after those of its upstream scopes.
    pub(super) distinct: Vec<ScopeClock>,
    /// For each scope, the position of its clock in `distinct`.
    pub(super) of_scope: Arc<[usize]>,
}

impl ScopeClocks {
    /// Each scope's clock.
    pub fn iter(&self) -> impl Iterator<Item = &ScopeClock> {
        self.of_scope.iter().map(|clock| &self.distinct[*clock])
    }

    /// A number that is the same for scopes whose watermarks always are.
    pub fn number(&self, scope: usize) -> usize {
        self.of_scope[scope]
    }
}

impl Index<usize> for ScopeClocks {
    type Output = ScopeClock;

    fn index(&self, scope: usize) -> &ScopeClock {
        &self.distinct[self.of_scope[scope]]
    }
}

impl FromIterator<ScopeClock> for ScopeClocks {
    fn from_iter<I: IntoIterator<Item = ScopeClock>>(scopes: I) -> Self {
        let (mut distinct, mut of_scope, mut known) = (Vec::new(), Vec::<usize>::new(), HashMap::default());
        for mut clock in scopes {
            clock.upstream.iter_mut().for_each(|(upstream, _)| *upstream = of_scope[*upstream]);
            of_scope.push(*known.entry(clock).or_insert_with_key(|clock| {
                distinct.push(clock.clone());
                distinct.len() - 1
            }));
        }
        Self { distinct, of_scope: of_scope.into() }
    }
}
