//! What other scopes and insights read of a scope with a rolling window.
//!
//! A burst can last for days, and nothing that reads it can wait for its end, or take an event that late. So readers
//! get its onset as an ordinary correlation, which is final once its first hit is settled. A reader can also ask for a
//! copy of the onset at each later hit, which is due just after that hit.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use foldhash::HashMap;

use super::Revise;
use super::correlation::{Change, Changes};
use super::version::Version;
use crate::event::{Key, Position, Tick, Time};
use crate::module::{Content, Declaration, Identity};
use crate::runtime::options::{Onsets, ScopeOptions};
use crate::runtime::state::{RowKind, StateError, trim};
use crate::runtime::watermark::Timeline;
use crate::window::Window;

/// One entity's bursts that are not over.
#[derive(Default)]
struct Bursts {
    /// By their first hits.
    onsets: BTreeMap<Time, Arc<Content>>,
    /// The hits that are not settled, each with the onset of which it has a copy.
    hits: BTreeMap<Time, Option<Arc<Content>>>,
}

/// Turns the changes to a scope's bursts into the versions that its readers get.
pub(super) struct OnsetStream {
    width: Time,
    read: Onsets,
    /// Empty unless they are read at every hit.
    entities: HashMap<Key, Bursts>,
    changes: Changes,
    pub revise: Revise,
    versions: Vec<Version>,
}

impl OnsetStream {
    pub fn new(width: Time, options: &ScopeOptions, declaration: &Declaration) -> Box<Self> {
        let prompt = Arc::new(ScopeOptions { emit: options.earliest_emit(), ..options.clone() });
        let revise = Revise { rows: RowKind::Onset, ..Revise::plain(prompt, declaration, 0) };
        let (entities, changes, versions) = Default::default();
        Box::new(Self { width, read: options.onsets, entities, changes, revise, versions })
    }

    /// `changes` are sorted by tick.
    pub fn run(&mut self, changes: &Changes, timeline: &Timeline, is_resuming: bool) {
        if self.read != Onsets::Unread {
            self.changes.extend(changes.iter().filter(|(.., change)| onset(change).is_some()).cloned());
        }
        if self.read == Onsets::AtEveryHit {
            for changes in changes.chunk_by(|a, b| a.0 == b.0) {
                self.copy_onsets(changes, self.revise.options.settled(timeline.settled.at(changes[0].0)));
            }
            trim(&mut self.entities);
        }
        self.revise.is_resuming = is_resuming;
        self.revise.run(std::mem::take(&mut self.changes), timeline, &mut self.versions);
        // The scope's own versions account for these.
        self.revise.withheld.clear();
    }

    /// Takes one tick's changes, which come in no order.
    fn copy_onsets(&mut self, changes: &[(Tick, Identity, Change)], settled: Time) {
        let width = self.width;
        let timed = || changes.iter().map(|(tick, it, change)| (*tick, &it.subject, it.start + width - 1, change));
        for (tick, subject, time, change) in timed() {
            let Bursts { onsets, hits } = self.entities.entry(subject.clone()).or_default();
            match (change, onset(change)) {
                (Change::Hit(true), _) => _ = hits.entry(time).or_default(),
                (Change::Hit(false), _) => self
                    .changes
                    .extend(hits.remove(&time).flatten().map(|old| copy(tick, subject, time, old, width, -1))),
                (_, Some((content, 1..))) => _ = onsets.insert(time, Arc::clone(content)),
                (_, Some((content, _))) if onsets.get(&time) == Some(content) => _ = onsets.remove(&time),
                _ => {}
            }
        }
        for (tick, subject, time, change) in timed() {
            let Some(Bursts { onsets, hits }) = self.entities.get_mut(subject) else { continue };
            let next_burst = || onsets.range(time + 1..).next().map_or(Unbounded, |(first, _)| Excluded(*first));
            let until = if onset(change).is_some() { next_burst() } else { Included(time) };
            for (&hit, copied) in hits.range_mut((Included(time), until)) {
                let wanted = onsets.range(..=hit).next_back().filter(|(first, _)| **first < hit).map(|(_, it)| it);
                if copied.as_ref() != wanted {
                    let old = std::mem::replace(copied, wanted.cloned()).map(|old| (old, -1));
                    let both = old.into_iter().chain(wanted.map(|new| (Arc::clone(new), 1)));
                    self.changes.extend(both.map(|(content, diff)| copy(tick, subject, hit, content, width, diff)));
                }
            }
        }
        for (_, subject, time, change) in timed() {
            let Some(Bursts { onsets, hits }) = self.entities.get_mut(subject) else { continue };
            if matches!(change, Change::Over) {
                onsets.remove(&time);
            }
            while let Some(hit) = hits.first_entry().filter(|hit| *hit.key() < settled) {
                hit.remove();
            }
            if onsets.is_empty() && hits.is_empty() {
                self.entities.remove(subject);
            }
        }
    }
}

/// The content and multiplicity of a change to the onset of a burst.
fn onset(change: &Change) -> Option<(&Arc<Content>, isize)> {
    match change {
        Change::Finding { due, content, diff } if content.end == *due => Some((content, *diff)),
        _ => None,
    }
}

/// A change to the copy of an onset at a later hit. It has the identity of its burst, and the hit as its first event.
fn copy(
    tick: Tick,
    subject: &Key,
    hit: Time,
    content: Arc<Content>,
    width: Time,
    diff: isize,
) -> (Tick, Identity, Change) {
    let (start, first_event) =
        (Window::trailing(content.end - 1, width).start, Position { time: hit, ..Position::LEAST });
    let identity = Identity { start, subject: subject.clone(), first_event: Some(first_event) };
    (tick, identity, Change::Finding { due: hit + 1, content, diff })
}

impl Revise {
    pub fn take_onsets(&mut self) -> Vec<Version> {
        self.onsets.as_mut().map(|onsets| std::mem::take(&mut onsets.versions)).unwrap_or_default()
    }

    pub fn restore_onset(&mut self, identity: Identity, row: &[u8]) -> Result<(), StateError> {
        self.onsets.as_mut().map_or(Ok(()), |onsets| onsets.revise.restore(identity, row))
    }
}

impl Version {
    /// If this is a copy of an onset: gives it the identity of its burst, and returns the time of its hit.
    pub fn take_later_hit(&mut self) -> Option<Time> {
        self.identity.first_event.take().map(|hit| hit.time)
    }
}
