//! The gate: it assigns events to panes and decides when differential gets to see them.
//!
//! Most events never join a correlation, and a dataflow that arranges them all is several times slower than one that
//! sees only candidates and changes. So a pane is *published* only once it passes the module's candidate test and
//! its result could be emitted. From then on each of its events is an ordinary addition. When the pane is final it is
//! retracted, in a step of its own after the tick's output.
//!
//! Events are kept one by one, and can be withdrawn, until they are too late. Only older ones are folded.

mod attempts;
mod global;
mod outlet;
mod overlapping;
mod parts;
mod session;
mod slices;
mod track;
mod tumbling;

use std::sync::Arc;

use timely::dataflow::InputHandleVec;

use super::Rules;
use super::revise::Changes;
use super::store::{StateError, Store};
use super::timers::earliest;
use crate::event::Key;
use crate::finding::Identity;
use crate::module::{Declaration, Module, Pane, Step};
use crate::packed::Packed;
use crate::time::{INFINITY, MINUS_INFINITY, Tick, Time};
use crate::windows::{Window, Windows};
use outlet::Outlet;
use slices::Slices;

type Input<S> = InputHandleVec<Step, ((Pane, Arc<S>), Step, isize)>;

/// The steps of a tick. A pane published and retracted at one timestamp would cancel out unseen.
#[derive(Clone, Copy)]
pub(crate) enum Phase {
    Output = 0,
    Expiry = 1,
}

impl Phase {
    /// Ticks are signed and timestamps are not. No tick is as far as this from zero.
    const ZERO: Tick = 1 << 61;

    pub fn of(self, tick: Tick) -> Step {
        ((tick + Self::ZERO) as Step) << 1 | self as Step
    }

    pub fn tick_of_output(step: Step) -> Option<Tick> {
        (step & 1 == Self::Output as Step).then(|| (step >> 1) as Tick - Self::ZERO)
    }
}

/// The buffers of one kind of window.
trait Gate<M: Module> {
    /// Buffers an admitted event, or takes it out again.
    fn offer(&mut self, event: Packed<'_>, outlet: &Outlet<M>);
    /// Publishes what the tick's events and watermark call for, and drops what is no longer needed.
    fn end_tick(&mut self, outlet: &mut Outlet<M>);
    /// The least watermark at which there is work without any new event.
    fn deadline(&self, outlet: &Outlet<M>) -> Option<Time>;
    /// The slice that holds `time`, if events are kept at all. A slice's events expire or are folded together.
    fn slice_of(&self, time: Time) -> Option<Window>;
    /// Events before this are no longer kept one by one, once results due by `settled` are final.
    fn horizon(&self, settled: Time) -> Time;
    /// If windows can grow: how long after a finding's due time is settled it may take to note that its window has.
    fn grace(&self) -> Time {
        0
    }
    /// Writes the folded events that changed since the last call.
    fn save(&mut self, _outlet: &Outlet<M>, _store: &mut dyn Store) -> Result<(), StateError> {
        Ok(())
    }
    /// Takes up an entity's folded events.
    fn restore(&mut self, _entity: Key, _row: &[u8], _outlet: &Outlet<M>) -> Result<(), StateError> {
        Ok(())
    }
    /// A version of `identity` may stand, so the next tick must publish its pane even if it is not ripe.
    fn expect_version(&mut self, _identity: &Identity) {}
}

/// A gate and its outlet, whatever the module.
pub(crate) trait Intake {
    fn offer(&mut self, packed: &[u8]);
    fn end_tick(&mut self, tick: Tick, watermark: Time, notes: &mut Changes);
    /// Hands the dataflow all that comes before `step`.
    fn flush(&mut self, step: Step);
    fn deadline(&self) -> Option<Time>;
    fn slice_of(&self, time: Time) -> Option<Window>;
    fn horizon(&self, watermark: Time) -> Time;
    fn grace(&self) -> Time;
    fn save(&mut self, store: &mut dyn Store) -> Result<(), StateError>;
    fn restore(&mut self, entity: Key, row: &[u8]) -> Result<(), StateError>;
    fn expect_version(&mut self, identity: &Identity);
}

pub(crate) fn build<M: Module>(module: Arc<M>, rules: Arc<Rules>, input: Input<M::Summary>) -> Box<dyn Intake> {
    let Declaration { windows, pattern, .. } = module.declare();
    let slices = Slices::new(&windows, rules.allowed_lateness);
    let outlet = Outlet::new(module, rules, input);
    if let Some((pattern, within)) = pattern.zip(windows.width()) {
        return Box::new((attempts::Attempts::new(pattern, within, slices), outlet));
    }
    match windows {
        Windows::Tumbling(width) => Box::new((tumbling::Tumbling::new(tumbling::Grid::Even(width)), outlet)),
        Windows::Days(zone) => Box::new((tumbling::Tumbling::new(tumbling::Grid::Days(zone)), outlet)),
        Windows::Sliding { width, every } => {
            Box::new((overlapping::Overlapping::new(overlapping::Shape::Sliding { width, every }, slices), outlet))
        }
        Windows::Around { before, after } => {
            Box::new((overlapping::Overlapping::new(overlapping::Shape::Around { before, after }, slices), outlet))
        }
        Windows::Session(gap) => Box::new((session::Sessions::new(gap, slices), outlet)),
        Windows::Global => Box::new((global::Global::default(), outlet)),
    }
}

impl<M: Module, G: Gate<M>> Intake for (G, Outlet<M>) {
    fn offer(&mut self, packed: &[u8]) {
        Packed::all(packed).for_each(|event| self.0.offer(event, &self.1));
    }

    fn end_tick(&mut self, tick: Tick, watermark: Time, notes: &mut Changes) {
        self.1.begin(tick, watermark);
        self.0.end_tick(&mut self.1);
        self.1.finish(notes);
    }

    fn flush(&mut self, step: Step) {
        self.1.flush(step);
    }

    fn deadline(&self) -> Option<Time> {
        earliest([self.0.deadline(&self.1), self.1.deadline()])
    }

    fn slice_of(&self, time: Time) -> Option<Window> {
        self.0.slice_of(time)
    }

    fn horizon(&self, watermark: Time) -> Time {
        match self.1.rules.settled(watermark) {
            infinite @ (MINUS_INFINITY | INFINITY) => infinite,
            settled => self.0.horizon(settled),
        }
    }

    fn grace(&self) -> Time {
        self.0.grace()
    }

    fn save(&mut self, store: &mut dyn Store) -> Result<(), StateError> {
        self.0.save(&self.1, store)
    }

    fn restore(&mut self, entity: Key, row: &[u8]) -> Result<(), StateError> {
        self.0.restore(entity, row, &self.1)
    }

    fn expect_version(&mut self, identity: &Identity) {
        self.0.expect_version(identity);
    }
}
