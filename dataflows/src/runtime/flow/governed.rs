//! What the governor asks of a running scope at the start of a tick: its size, and to limit its output.

use super::ScopeFlow;
use crate::runtime::revise::{OutputLimits, Withheld};
use crate::runtime::state::{RECORD_OVERHEAD, Usage};

impl ScopeFlow {
    /// This worker's share of the state: the bytes of its events, and everything else but event ids. The first can be
    /// negative on one worker.
    pub fn usage(&self) -> (i64, Usage) {
        (self.meter.bytes(), self.usage_beside_events())
    }

    pub(super) fn usage_beside_events(&self) -> Usage {
        let (usage, [context, tables]) = (self.windower.usage(), self.lookups.as_ref().map_or([0; 2], |it| it.bytes));
        Usage { context, broadcast: usage.broadcast + tables, ..usage }
    }

    /// A bound on how much its state can grow with `records` more records, not counting their text.
    pub fn most_growth(&self, records: u64) -> u64 {
        let retained = self.meter.bytes().unsigned_abs() / RECORD_OVERHEAD;
        records * RECORD_OVERHEAD + (records + retained) * self.folded_bytes
    }

    /// Holds back its output from the next tick on.
    pub fn limit_output(&mut self, limits: OutputLimits) {
        self.revise.limit_output(limits);
    }

    /// The correlations that the limits have kept from being emitted, since the last call.
    pub fn take_withheld(&mut self) -> Vec<Withheld> {
        std::mem::take(&mut self.revise.withheld)
    }
}
