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
mod event_tree;
mod global;
mod history;
mod overlapping;
mod parts;
mod publisher;
mod sessions;
mod slices;
mod tumbling;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use timely::dataflow::InputHandleVec;

use super::options::ScopeOptions;
use super::revise::Changes;
use super::state::{PREFETCH_BATCH, StateError, Store, Usage};
use super::watermark::{Deadline, WatermarkPair};
use crate::event::{Event, INFINITY, Key, MINUS_INFINITY, PackedEvent, Tick, Time};
use crate::module::{Declaration, Identity, Module, Pane, Step, Tally};
use crate::window::{Window, Windows};
use attempts::Attempts;
use global::Global;
use overlapping::{Overlapping, Shape};
use publisher::Publisher;
use sessions::Sessions;
use slices::Slices;
use tumbling::{Grid, Tumbling};

pub use attempts::{AttemptEnd, AttemptTrace};

/// What the gates need of a module's summary in order to spill it.
trait Storable: Serialize + DeserializeOwned {}

impl<S: Serialize + DeserializeOwned> Storable for S {}

type PaneInput<S> = InputHandleVec<Step, ((Pane, Arc<S>), Step, isize)>;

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
trait WindowBuffer<M: Module> {
    /// Hears whose events are offered next.
    fn prefetch<'a>(&self, _names: impl Iterator<Item = &'a str>) {}
    /// Buffers an admitted event, or takes it out again.
    fn offer(&mut self, event: PackedEvent<'_>, publisher: &Publisher<M>);
    /// Spills buffers if memory is short. Tables and timers see to that themselves.
    fn spill_if_needed(&mut self) {}
    /// Publishes what the tick's events and watermark call for, and drops what is no longer needed.
    fn end_tick(&mut self, publisher: &mut Publisher<M>);
    /// The earliest end of a pane that it holds back.
    fn next_ready(&self) -> Option<Time>;
    /// The earliest time that must be settled for it to drop or fold something.
    fn next_sweep(&self) -> Option<Time>;
    /// Does the work that it has put off. [`WindowBuffer::each_group`] needs that.
    fn catch_up(&mut self, _outlet: &Publisher<M>) {}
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
    fn save(&mut self, _outlet: &Publisher<M>, _store: &mut dyn Store) -> Result<(), StateError> {
        Ok(())
    }
    /// Takes up an entity's folded events.
    fn restore(&mut self, _entity: Key, _row: &[u8], _outlet: &Publisher<M>) -> Result<(), StateError> {
        Ok(())
    }
    /// A version of `identity` may stand, so the next tick must publish its pane even if it is not ready.
    fn expect_version(&mut self, _identity: &Identity) {}
    /// Has results that are due after `settled` follow the options of format 1, or today's. False if those are the same.
    fn follow_format_1(&mut self, _follows: bool, _settled: Time) -> bool {
        false
    }
}

/// Adds summaries from elsewhere to the panes that a gate publishes, and retracts them when those go.
trait PaneJoin<M: Module> {
    /// Sees each event before the gate does, and says whether to keep it from the gate.
    fn offer(&mut self, _event: PackedEvent<'_>, _outlet: &Publisher<M>) -> bool {
        false
    }
    /// Follows the gate, which has changed the panes `touched`.
    fn end_tick(&mut self, touched: BTreeSet<Pane>, publisher: &mut Publisher<M>);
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

/// A gate and its publisher, whatever the module.
pub(crate) trait Windower {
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

pub(crate) fn new_windower<M: Module>(
    module: Arc<M>,
    options: Arc<ScopeOptions>,
    input: PaneInput<M::Summary>,
) -> Box<dyn Windower> {
    let Declaration { windows, pattern, history, .. } = module.declare();
    let slices = Slices::new(&windows, options.allowed_lateness);
    let join: Option<Box<dyn PaneJoin<M>>> = match history.zip(windows.width().filter(|_| windows.tiles())) {
        Some((horizon, width)) => Some(Box::new(history::History::new(horizon, width, &options))),
        None if options.side_inputs.broadcasts.is_empty() => None,
        None => Some(Box::new(broadcast::Broadcasts::default())),
    };
    let mut publisher = Publisher::new(module, Arc::clone(&options), input);
    publisher.touched = join.as_ref().map(|_| BTreeSet::new());
    let (rest, options) = ((publisher, join), &*options);
    if let Some((pattern, within)) = pattern.zip(windows.width()) {
        return gated(Attempts::new(pattern, within, slices, options), rest);
    }
    match windows {
        Windows::Tumbling(width) => gated(Tumbling::new(Grid::Even(width), options), rest),
        Windows::Calendar(calendar) => gated(Tumbling::new(Grid::Calendar(calendar), options), rest),
        Windows::Sliding { width, every } => {
            gated(Overlapping::new(Shape::Sliding { width, every }, slices, options), rest)
        }
        Windows::Around { before, after } => {
            gated(Overlapping::new(Shape::Around { before, after }, slices, options), rest)
        }
        Windows::Session(gap) => gated(Sessions::new(gap, slices, options), rest),
        Windows::Global => gated(Global::new(options), rest),
    }
}

fn gated<M: Module>(
    gate: impl WindowBuffer<M> + 'static,
    (publisher, join): (Publisher<M>, Option<Box<dyn PaneJoin<M>>>),
) -> Box<dyn Windower> {
    Box::new(TypedWindower { gate, publisher, join })
}

struct TypedWindower<M: Module, G> {
    gate: G,
    publisher: Publisher<M>,
    join: Option<Box<dyn PaneJoin<M>>>,
}

impl<M: Module, G: WindowBuffer<M>> Windower for TypedWindower<M, G> {
    fn offer(&mut self, packed: &[u8]) {
        let mut ahead = PackedEvent::all(packed).map(|event| event.entity_text());
        for (index, event) in PackedEvent::all(packed).enumerate() {
            if index % PREFETCH_BATCH == 0 {
                self.gate.prefetch(ahead.by_ref().take(PREFETCH_BATCH));
            }
            if !self.join.as_mut().is_some_and(|join| join.offer(event, &self.publisher)) {
                self.gate.offer(event, &self.publisher);
            }
        }
        self.gate.spill_if_needed();
    }

    fn end_tick(&mut self, tick: Tick, reached: WatermarkPair, notes: &mut Changes) {
        self.publisher.begin(tick, reached);
        self.gate.end_tick(&mut self.publisher);
        if let Some(join) = &mut self.join {
            join.end_tick(self.publisher.touched.replace(BTreeSet::new()).unwrap_or_default(), &mut self.publisher);
        }
        self.publisher.finish(notes);
    }

    fn flush(&mut self, step: Step) {
        self.publisher.flush(step);
    }

    fn publish_only_finals(&mut self) {
        self.publisher.publish_only_finals();
    }

    fn sweep(&mut self, horizon: Time) {
        self.join.iter_mut().for_each(|join| join.sweep(horizon));
    }

    fn usage(&self) -> Usage {
        Usage { windows: self.gate.folded_bytes(), ..self.join.as_ref().map(|it| it.usage()).unwrap_or_default() }
    }

    fn declared_least(&self) -> Tally {
        self.publisher.declared_least
    }

    fn catch_up(&mut self) {
        self.gate.catch_up(&self.publisher);
    }

    fn each_group(&self, visit: &mut dyn FnMut(&str, &[Event])) {
        self.gate.each_group(visit);
    }

    fn deadline(&self) -> Deadline {
        self.publisher.deadline(self.gate.next_ready(), self.gate.next_sweep())
    }

    fn slice_of(&self, time: Time) -> Option<Window> {
        self.gate.slice_of(time)
    }

    fn horizon(&self, watermark: Time) -> Time {
        match self.publisher.options.settled(watermark) {
            infinite @ (MINUS_INFINITY | INFINITY) => infinite,
            settled => self.gate.horizon(settled),
        }
    }

    fn grace(&self) -> Time {
        self.gate.grace()
    }

    fn save(&mut self, store: &mut dyn Store) -> Result<(), StateError> {
        self.join.iter_mut().try_for_each(|join| join.save(store))?;
        self.gate.save(&self.publisher, store)
    }

    fn restore(&mut self, entity: Key, row: &[u8]) -> Result<(), StateError> {
        self.join.iter_mut().try_for_each(|join| join.restore(entity.clone(), row))?;
        self.gate.restore(entity, row, &self.publisher)
    }

    fn expect_version(&mut self, identity: &Identity) {
        self.gate.expect_version(identity);
    }

    fn follow_format_1(&mut self, follows: bool, settled: Time) -> bool {
        self.gate.follow_format_1(follows, settled)
    }
}
