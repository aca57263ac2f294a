//! The windower: it assigns events to panes, and decides when the dataflow gets to see them.
//!
//! Most events never join a correlation, and a dataflow that arranges them all is several times slower than one that
//! sees only candidates. So a pane is *published* only once it passes the module's candidate test and is *ready*, which
//! means that its result could be emitted. From then on each of its events is an ordinary addition. When the pane is
//! final it is retracted, in a step of its own after the tick's output.
//!
//! Events are kept one by one, so that they can be withdrawn, until they are too late. After that a *sweep* drops them
//! or, if their window is still open, *folds* them into a summary.

mod attempts;
mod broadcast;
mod bursts;
mod event_tree;
mod global;
mod history;
mod instants;
mod overlapping;
mod parts;
mod publisher;
mod retention;
mod sessions;
mod sightings;
mod tumbling;

use std::collections::BTreeSet;
use std::sync::Arc;

use super::options::ScopeOptions;
use super::revise::Changes;
use super::state::{PREFETCH_BATCH, StateError, Store, Usage};
use super::watermark::{Deadline, WatermarkPair};
use crate::event::{Event, Key, PackedEvent, Tick, Time};
use crate::module::{Declaration, Identity, Module, Pane};
use crate::window::WindowLayout;
use attempts::Attempts;
use broadcast::Broadcasts;
use bursts::{Bursts, HitRule};
use global::Global;
use history::History;
use instants::{FinalInstants, RevisableInstants};
use overlapping::Overlapping;
use publisher::Publisher;
use retention::Slices;
use sessions::Sessions;
use sightings::Sightings;
use tumbling::Tumbling;

pub use attempts::{AttemptEnd, AttemptTrace};
pub use bursts::{Nearness, WindowTrace};
pub(crate) use publisher::{PaneInput, Phase, SharedInput};
pub(crate) use retention::Retention;
pub(crate) use sightings::ValueName;

/// Holds the events of one [`WindowLayout`] of windows, or of a pattern.
trait WindowBuffer<M: Module> {
    /// Loads the state of the entities whose events come next into the cache.
    fn prefetch<'a>(&self, _names: impl Iterator<Item = &'a str>) {}
    /// Adds or withdraws an event.
    fn offer(&mut self, event: PackedEvent<'_>, publisher: &Publisher<M>);
    /// Spills arenas if memory is short. Maps and timers do that by themselves.
    fn spill_if_needed(&mut self) {}
    /// Publishes what the tick's events and watermark call for, and drops what is no longer needed.
    fn end_tick(&mut self, publisher: &mut Publisher<M>);
    /// The earliest end of a pane that is waiting to be ready.
    fn next_ready(&self) -> Option<Time>;
    /// The earliest time that must be settled for it to drop or fold something.
    fn next_sweep(&self) -> Option<Time>;

    /// Visits each entity's unfolded events. Where windows are tumbling, it does so window by window.
    fn each_group(&mut self, publisher: &Publisher<M>, visit: &mut dyn FnMut(&str, &[Event]));
    /// The logical size of the folded events.
    fn folded_bytes(&self) -> u64 {
        0
    }
    /// The logical size of what it remembers of entities beyond their windows.
    fn remembered_bytes(&self) -> u64 {
        0
    }
    /// Writes the folded events that changed since the last call.
    fn save(&mut self, _publisher: &Publisher<M>, _store: &mut dyn Store) -> Result<(), StateError> {
        Ok(())
    }
    /// Restores an entity's folded events.
    fn restore(&mut self, _entity: Key, _row: &[u8], _publisher: &Publisher<M>) -> Result<(), StateError> {
        Ok(())
    }
    /// Restores the time at which an entity last had a value.
    fn restore_value(&mut self, _name: ValueName, _row: &[u8]) -> Result<(), StateError> {
        Ok(())
    }
    /// A version of `identity` was emitted before a restart, so the next tick must publish its pane, ready or not.
    fn expect_version(&mut self, _identity: &Identity) {}
    /// The state has been restored from a checkpoint at which this time was settled.
    fn resume(&mut self, _settled: Time) {}
    /// Makes results due after `settled` follow the rules of format 1, or today's. Returns whether those differ.
    fn follow_format_1(&mut self, _follows: bool, _settled: Time) -> bool {
        false
    }
}

/// Adds summaries from elsewhere to the published panes, and retracts them with those panes.
trait PaneJoin<M: Module> {
    /// Sees each event before the buffer does, and returns whether to keep it from the buffer.
    fn offer(&mut self, _event: PackedEvent<'_>, _publisher: &Publisher<M>) -> bool {
        false
    }
    /// Runs after the buffer, which has changed the panes `touched`.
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

/// A buffer, its publisher and any join, with their types erased. It takes events in batches, so that no event costs a
/// dynamic call. Its methods are described in those three.
pub(crate) trait Windower {
    fn offer(&mut self, packed: &[u8]);
    fn end_tick(&mut self, tick: Tick, reached: WatermarkPair, notes: &mut Changes);
    fn publish_only_finals(&mut self);
    fn sweep(&mut self, horizon: Time);
    /// The size of everything but the unfolded events.
    fn usage(&self) -> Usage;

    fn each_group(&mut self, visit: &mut dyn FnMut(&str, &[Event]));
    fn deadline(&self) -> Deadline;
    fn save(&mut self, store: &mut dyn Store) -> Result<(), StateError>;
    fn restore(&mut self, entity: Key, row: &[u8]) -> Result<(), StateError>;
    fn restore_value(&mut self, name: ValueName, row: &[u8]) -> Result<(), StateError>;
    fn expect_version(&mut self, identity: &Identity);
    fn resume(&mut self, settled: Time);
    fn follow_format_1(&mut self, follows: bool, settled: Time) -> bool;
}

pub(crate) fn new_windower<M: Module>(
    module: Arc<M>,
    options: &Arc<ScopeOptions>,
    input: PaneInput<M::Summary>,
) -> Box<dyn Windower> {
    let declaration = module.declare();
    let (rule, Declaration { windows, pattern, history, sightings, .. }) = (HitRule::of(&declaration), declaration);
    let (slices, width) = (Slices::new(&windows, options.allowed_lateness), windows.width().unwrap_or_default());
    let join: Option<Box<dyn PaneJoin<M>>> = match history.filter(|_| windows.is_tumbling()) {
        Some(horizon) => Some(Box::new(History::new(horizon, width, options))),
        None if options.side_inputs.broadcasts.is_empty() => None,
        None => Some(Box::new(Broadcasts::default())),
    };
    let mut publisher = Publisher::new(module, Arc::clone(options), input);
    publisher.touched = join.as_ref().map(|_| BTreeSet::new());
    if let Some(plan) = sightings {
        return Box::new(Typed { buffer: Sightings::new(plan, slices, options), publisher, join });
    }
    if let Some(rule) = rule {
        return Box::new(Typed { buffer: Bursts::new(rule, slices, options), publisher, join });
    }
    match (windows.layout(), pattern) {
        (WindowLayout::Global, _) => Box::new(Typed { buffer: Global::new(options), publisher, join }),
        (WindowLayout::Instants(instants), _) if instants.are_final => {
            Box::new(Typed { buffer: FinalInstants::new(options), publisher, join })
        }
        (WindowLayout::Instants(_), _) => Box::new(Typed { buffer: RevisableInstants::default(), publisher, join }),
        (_, Some(plan)) => Box::new(Typed { buffer: Attempts::new(plan, width, slices, options), publisher, join }),
        (WindowLayout::Tumbling { .. }, _) => {
            Box::new(Typed { buffer: Tumbling::new(windows, options), publisher, join })
        }
        (WindowLayout::Sessions { gap }, _) => {
            Box::new(Typed { buffer: Sessions::new(gap, slices, options), publisher, join })
        }
        (WindowLayout::Overlapping { .. } | WindowLayout::Bursts { .. }, _) => {
            Box::new(Typed { buffer: Overlapping::new(windows, slices, options), publisher, join })
        }
    }
}

struct Typed<M: Module, B> {
    buffer: B,
    publisher: Publisher<M>,
    join: Option<Box<dyn PaneJoin<M>>>,
}

impl<M: Module, B: WindowBuffer<M>> Windower for Typed<M, B> {
    fn offer(&mut self, packed: &[u8]) {
        let mut ahead = PackedEvent::all(packed).map(|event| event.entity_text());
        for (index, event) in PackedEvent::all(packed).enumerate() {
            if index % PREFETCH_BATCH == 0 {
                self.buffer.prefetch(ahead.by_ref().take(PREFETCH_BATCH));
            }
            if !self.join.as_mut().is_some_and(|join| join.offer(event, &self.publisher)) {
                self.buffer.offer(event, &self.publisher);
            }
        }
        self.buffer.spill_if_needed();
    }

    fn end_tick(&mut self, tick: Tick, reached: WatermarkPair, notes: &mut Changes) {
        self.publisher.begin(tick, reached);
        self.buffer.end_tick(&mut self.publisher);
        if let Some(join) = &mut self.join {
            join.end_tick(self.publisher.touched.replace(BTreeSet::new()).unwrap_or_default(), &mut self.publisher);
        }
        self.publisher.finish(notes);
    }

    fn publish_only_finals(&mut self) {
        self.publisher.publish_only_finals();
    }

    fn sweep(&mut self, horizon: Time) {
        self.join.iter_mut().for_each(|join| join.sweep(horizon));
    }

    fn usage(&self) -> Usage {
        let joined = self.join.as_ref().map(|it| it.usage()).unwrap_or_default();
        let baselines = joined.baselines + self.buffer.remembered_bytes();
        Usage { windows: self.buffer.folded_bytes(), baselines, ..joined }
    }

    fn each_group(&mut self, visit: &mut dyn FnMut(&str, &[Event])) {
        self.buffer.each_group(&self.publisher, visit);
    }

    fn deadline(&self) -> Deadline {
        self.publisher.deadline(self.buffer.next_ready(), self.buffer.next_sweep())
    }

    fn save(&mut self, store: &mut dyn Store) -> Result<(), StateError> {
        self.join.iter_mut().try_for_each(|join| join.save(store))?;
        self.buffer.save(&self.publisher, store)
    }

    fn restore(&mut self, entity: Key, row: &[u8]) -> Result<(), StateError> {
        self.join.iter_mut().try_for_each(|join| join.restore(entity.clone(), row))?;
        self.buffer.restore(entity, row, &self.publisher)
    }

    fn restore_value(&mut self, name: ValueName, row: &[u8]) -> Result<(), StateError> {
        self.buffer.restore_value(name, row)
    }

    fn expect_version(&mut self, identity: &Identity) {
        self.buffer.expect_version(identity);
    }

    fn resume(&mut self, settled: Time) {
        self.buffer.resume(settled);
    }

    fn follow_format_1(&mut self, follows: bool, settled: Time) -> bool {
        self.buffer.follow_format_1(follows, settled)
    }
}
