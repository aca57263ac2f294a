//! The gate: it assigns events to panes and decides when differential gets to see them.
//!
//! Most events never join a correlation, and a dataflow that arranges them all is several times slower than one that
//! sees only candidates and changes. So a pane is *published* only once it passes the module's candidate test and
//! its result could be emitted. From then on each of its events is an ordinary addition. When the pane is final it is
//! retracted, in a step of its own after the tick's output.
//!
//! Events are kept one by one, and can be withdrawn, until they are too late. Only older ones are folded.

mod attempts;
mod broadcast;
mod global;
mod history;
mod outlet;
mod overlapping;
mod parts;
mod revisable;
mod session;
mod slices;
mod track;
mod tumbling;

pub use attempts::{Ending, Trace};

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use timely::dataflow::InputHandleVec;

use super::revise::Changes;
use super::store::{StateError, Store};
use super::timeline::{Deadline, WatermarkPair};
use super::usage::Usage;
use super::{Rules, WARMED};
use crate::event::{Event, Key};
use crate::finding::Identity;
use crate::module::{Declaration, Module, Pane, Step, Tally};
use crate::packed::Packed;
use crate::time::{INFINITY, MINUS_INFINITY, Tick, Time};
use crate::windows::{Window, Windows};
use attempts::Attempts;
use global::Global;
use outlet::Outlet;
use overlapping::{Overlapping, Shape};
use session::Sessions;
use slices::Slices;
use tumbling::{Grid, Tumbling};

/// What the gates need of a module's summary in order to spill it.
trait Storable: Serialize + DeserializeOwned {}

impl<S: Serialize + DeserializeOwned> Storable for S {}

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
    /// Hears whose events are offered next.
    fn warm<'a>(&self, _names: impl Iterator<Item = &'a str>) {}
    /// Buffers an admitted event, or takes it out again.
    fn offer(&mut self, event: Packed<'_>, outlet: &Outlet<M>);
    /// Spills buffers if memory is short. Tables and timers see to that themselves.
    fn relieve(&mut self) {}
    /// Publishes what the tick's events and watermark call for, and drops what is no longer needed.
    fn end_tick(&mut self, outlet: &mut Outlet<M>);
    /// The earliest end of a pane that it holds back.
    fn next_ripening(&self) -> Option<Time>;
    /// The earliest time that must be settled for it to drop or fold something.
    fn next_sweep(&self) -> Option<Time>;
    /// Does the work that it has put off. [`Gate::each_group`] needs that.
    fn catch_up(&mut self, _outlet: &Outlet<M>) {}
    /// Visits the events that are kept one by one: each entity's together, and window by window if those tile time.
    fn each_group(&self, visit: &mut dyn FnMut(&str, &[Event]));
    /// The logical size of what is kept in place of events.
    fn folded_bytes(&self) -> u64 {
        0
    }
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
    /// Has results that are due after `settled` follow the rules of format 1, or today's. False if those are the same.
    fn follow_format_1(&mut self, _follows: bool, _settled: Time) -> bool {
        false
    }
}

/// Adds summaries from elsewhere to the panes that a gate publishes, and retracts them when those go.
trait Companion<M: Module> {
    /// Sees each event before the gate does, and says whether to keep it from the gate.
    fn offer(&mut self, _event: Packed<'_>, _outlet: &Outlet<M>) -> bool {
        false
    }
    /// Follows the gate, which has changed the panes `touched`.
    fn end_tick(&mut self, touched: BTreeSet<Pane>, outlet: &mut Outlet<M>);
    /// Drops what only windows before `horizon` needed. No output depends on when this is called.
    fn sweep(&mut self, horizon: Time);
    fn usage(&self) -> Usage;
    fn save(&mut self, _store: &mut dyn Store) -> Result<(), StateError> {
        Ok(())
    }
    fn restore(&mut self, _entity: Key, _row: &[u8]) -> Result<(), StateError> {
        Ok(())
    }
}

/// A gate and its outlet, whatever the module.
pub(crate) trait Intake {
    fn offer(&mut self, packed: &[u8]);
    fn end_tick(&mut self, tick: Tick, reached: WatermarkPair, notes: &mut Changes);
    /// Hands the dataflow all that comes before `step`.
    fn flush(&mut self, step: Step);
    fn publish_only_finals(&mut self);
    fn sweep(&mut self, horizon: Time);
    /// All but the events that are kept one by one.
    fn usage(&self) -> Usage;
    fn declared_least(&self) -> Tally;
    fn catch_up(&mut self);
    fn each_group(&self, visit: &mut dyn FnMut(&str, &[Event]));
    fn deadline(&self) -> Deadline;
    fn slice_of(&self, time: Time) -> Option<Window>;
    fn horizon(&self, watermark: Time) -> Time;
    fn grace(&self) -> Time;
    fn save(&mut self, store: &mut dyn Store) -> Result<(), StateError>;
    fn restore(&mut self, entity: Key, row: &[u8]) -> Result<(), StateError>;
    fn expect_version(&mut self, identity: &Identity);
    fn follow_format_1(&mut self, follows: bool, settled: Time) -> bool;
}

pub(crate) fn build<M: Module>(module: Arc<M>, rules: Arc<Rules>, input: Input<M::Summary>) -> Box<dyn Intake> {
    let Declaration { windows, pattern, history, .. } = module.declare();
    let slices = Slices::new(&windows, rules.allowed_lateness);
    let companion: Option<Box<dyn Companion<M>>> = match history.zip(windows.width().filter(|_| windows.tiles())) {
        Some((horizon, width)) => Some(Box::new(history::History::new(horizon, width, &rules))),
        None if rules.sides.broadcasts.is_empty() => None,
        None => Some(Box::new(broadcast::Broadcasts::default())),
    };
    let mut outlet = Outlet::new(module, Arc::clone(&rules), input);
    outlet.touched = companion.as_ref().map(|_| BTreeSet::new());
    let (rest, rules) = ((outlet, companion), &*rules);
    if let Some((pattern, within)) = pattern.zip(windows.width()) {
        return gated(Attempts::new(pattern, within, slices, rules), rest);
    }
    match windows {
        Windows::Tumbling(width) => gated(Tumbling::new(Grid::Even(width), rules), rest),
        Windows::Calendar(calendar) => gated(Tumbling::new(Grid::Calendar(calendar), rules), rest),
        Windows::Sliding { width, every } => {
            gated(Overlapping::new(Shape::Sliding { width, every }, slices, rules), rest)
        }
        Windows::Around { before, after } => {
            gated(Overlapping::new(Shape::Around { before, after }, slices, rules), rest)
        }
        Windows::Session(gap) => gated(Sessions::new(gap, slices, rules), rest),
        Windows::Global => gated(Global::new(rules), rest),
    }
}

fn gated<M: Module>(
    gate: impl Gate<M> + 'static,
    (outlet, companion): (Outlet<M>, Option<Box<dyn Companion<M>>>),
) -> Box<dyn Intake> {
    Box::new(Gated { gate, outlet, companion })
}

struct Gated<M: Module, G> {
    gate: G,
    outlet: Outlet<M>,
    companion: Option<Box<dyn Companion<M>>>,
}

impl<M: Module, G: Gate<M>> Intake for Gated<M, G> {
    fn offer(&mut self, packed: &[u8]) {
        let mut ahead = Packed::all(packed).map(|event| event.entity_text());
        for (index, event) in Packed::all(packed).enumerate() {
            if index % WARMED == 0 {
                self.gate.warm(ahead.by_ref().take(WARMED));
            }
            if !self.companion.as_mut().is_some_and(|companion| companion.offer(event, &self.outlet)) {
                self.gate.offer(event, &self.outlet);
            }
        }
        self.gate.relieve();
    }

    fn end_tick(&mut self, tick: Tick, reached: WatermarkPair, notes: &mut Changes) {
        self.outlet.begin(tick, reached);
        self.gate.end_tick(&mut self.outlet);
        if let Some(companion) = &mut self.companion {
            companion.end_tick(self.outlet.touched.replace(BTreeSet::new()).unwrap_or_default(), &mut self.outlet);
        }
        self.outlet.finish(notes);
    }

    fn flush(&mut self, step: Step) {
        self.outlet.flush(step);
    }

    fn publish_only_finals(&mut self) {
        self.outlet.publish_only_finals();
    }

    fn sweep(&mut self, horizon: Time) {
        self.companion.iter_mut().for_each(|companion| companion.sweep(horizon));
    }

    fn usage(&self) -> Usage {
        Usage { windows: self.gate.folded_bytes(), ..self.companion.as_ref().map(|it| it.usage()).unwrap_or_default() }
    }

    fn declared_least(&self) -> Tally {
        self.outlet.declared_least
    }

    fn catch_up(&mut self) {
        self.gate.catch_up(&self.outlet);
    }

    fn each_group(&self, visit: &mut dyn FnMut(&str, &[Event])) {
        self.gate.each_group(visit);
    }

    fn deadline(&self) -> Deadline {
        self.outlet.deadline(self.gate.next_ripening(), self.gate.next_sweep())
    }

    fn slice_of(&self, time: Time) -> Option<Window> {
        self.gate.slice_of(time)
    }

    fn horizon(&self, watermark: Time) -> Time {
        match self.outlet.rules.settled(watermark) {
            infinite @ (MINUS_INFINITY | INFINITY) => infinite,
            settled => self.gate.horizon(settled),
        }
    }

    fn grace(&self) -> Time {
        self.gate.grace()
    }

    fn save(&mut self, store: &mut dyn Store) -> Result<(), StateError> {
        self.companion.iter_mut().try_for_each(|companion| companion.save(store))?;
        self.gate.save(&self.outlet, store)
    }

    fn restore(&mut self, entity: Key, row: &[u8]) -> Result<(), StateError> {
        self.companion.iter_mut().try_for_each(|companion| companion.restore(entity.clone(), row))?;
        self.gate.restore(entity, row, &self.outlet)
    }

    fn expect_version(&mut self, identity: &Identity) {
        self.gate.expect_version(identity);
    }

    fn follow_format_1(&mut self, follows: bool, settled: Time) -> bool {
        self.gate.follow_format_1(follows, settled)
    }
}
