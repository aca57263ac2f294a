//! The window buffer for events that are judged one by one. Each is published in the tick in which it comes.
//!
//! Where results are final on arrival, nothing is kept beyond that tick. Nor is the pane retracted, since a module with
//! such windows arranges nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::WindowBuffer;
use super::publisher::{Phase, Publisher};
use crate::event::{Event, Key, PackedEvent, Position, Sign, Time};
use crate::module::{Module, Pane};
use crate::runtime::options::ScopeOptions;
use crate::runtime::state::Timers;
use crate::window::Window;

fn send<M: Module>((entity, event): (Key, Event), phase: Phase, diff: isize, publisher: &mut Publisher<M>) {
    let pane = Pane { window: Window::instant(event.time()), entity };
    publisher.send(pane, Arc::new(publisher.module.summarize(&[event])), phase, diff);
}

/// For events that nothing can change.
pub(super) struct FinalInstants {
    /// The tick's events. They are timers only so that those of a whole batch can spill.
    arrived: Timers<(Key, Event)>,
}

impl FinalInstants {
    pub fn new(options: &ScopeOptions) -> Self {
        Self { arrived: options.new_timers() }
    }
}

impl<M: Module> WindowBuffer<M> for FinalInstants {
    fn offer(&mut self, event: PackedEvent<'_>, _: &Publisher<M>) {
        debug_assert_eq!(event.sign(), Sign::Add, "no input of this scope withdraws events");
        self.arrived.set(0, (event.entity_text().into(), event.unpack()));
    }

    fn end_tick(&mut self, publisher: &mut Publisher<M>) {
        while let Some(events) = self.arrived.pop(0) {
            events.into_iter().for_each(|event| send(event, Phase::Output, 1, publisher));
        }
    }

    fn next_ready(&self) -> Option<Time> {
        None
    }

    fn next_sweep(&self) -> Option<Time> {
        None
    }

    fn each_group(&mut self, _: &Publisher<M>, _: &mut dyn FnMut(&str, &[Event])) {}
}

/// For events that can be withdrawn until they are too late.
#[derive(Default)]
pub(super) struct RevisableInstants {
    held: BTreeMap<(Position, Key), Event>,
    /// The tick's additions and withdrawals.
    changes: Vec<((Key, Event), isize)>,
}

impl<M: Module> WindowBuffer<M> for RevisableInstants {
    fn offer(&mut self, event: PackedEvent<'_>, _: &Publisher<M>) {
        let (position, entity) = (event.position(), Key::from(event.entity_text()));
        let withdrawn = match event.sign() {
            Sign::Add => {
                self.changes.push(((entity.clone(), event.unpack()), 1));
                self.held.insert((position, entity.clone()), event.unpack())
            }
            Sign::Withdraw => self.held.remove(&(position, entity.clone())),
        };
        self.changes.extend(withdrawn.map(|event| ((entity, event), -1)));
    }

    fn end_tick(&mut self, publisher: &mut Publisher<M>) {
        for (event, diff) in std::mem::take(&mut self.changes) {
            send(event, Phase::Output, diff, publisher);
        }
        while let Some(first) = self.held.first_entry().filter(|first| first.key().0.time < publisher.settled()) {
            let ((_, entity), event) = first.remove_entry();
            send((entity, event), Phase::Expiry, -1, publisher);
        }
    }

    fn next_ready(&self) -> Option<Time> {
        None
    }

    fn next_sweep(&self) -> Option<Time> {
        self.held.first_key_value().map(|((position, _), _)| position.time + 1)
    }

    fn each_group(&mut self, _: &Publisher<M>, visit: &mut dyn FnMut(&str, &[Event])) {
        self.held.iter().for_each(|((_, entity), event)| visit(entity, std::slice::from_ref(event)));
    }
}
