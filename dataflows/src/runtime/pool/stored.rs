//! Saving a pool's events to a checkpoint, and restoring them.
//!
//! Which scope had been handed what is not stored, as a restart tests every entity again. A scope stores only the
//! events that it got from elsewhere, and the withdrawals of those that it has shed.
//!
//! Restore the pool's segments first, then the scopes' own state, and then call [`Pool::finish_restoring`].

use std::collections::BTreeSet;

use super::entity::Entity;
use super::event::PooledEvent;
use super::{Pool, hand_at_once};
use crate::event::{Key, PackedEvent, Time};
use crate::runtime::flow::ScopeSet;
use crate::runtime::state::{RowKind, StateError, Store, unpack_segment};

impl Pool {
    /// About the most that a save would write, or 0 if there are no checkpoints.
    pub fn unsaved_bytes(&self) -> usize {
        self.unsaved_bytes
    }

    /// Writes the events since the last call. A segment expires when the settled watermark has passed its time.
    pub fn save(&mut self, settled: impl Fn(usize) -> Time, store: &mut dyn Store) {
        let settled = self.settled(settled);
        self.unsaved_bytes = 0;
        self.changelog.iter_mut().for_each(|changelog| changelog.save(settled, store));
    }

    /// Restores this worker's share of a segment in one of its layouts. That of its plan has the number 0.
    pub fn restore_segment(
        &mut self,
        layout: usize,
        segment: &[u8],
        settled: impl Fn(usize) -> Time,
        flows: &ScopeSet,
    ) {
        let Some(any) = self.layouts[layout].members().first().map(|member| &flows[member.scope]) else { return };
        for packed in PackedEvent::all(&unpack_segment(segment, |_, entity| any.owns(entity))) {
            let (event, name) = (PooledEvent::new(packed), packed.entity_text());
            self.count(layout, event, &settled, flows);
            let Some(expiry) = self.layouts[layout].shared_until(event) else { continue };
            let entity = self.entities.get_or_insert(name.into(), || {
                self.restored.set(0, name.into());
                Entity::new()
            });
            entity.push(layout, packed, &self.layouts[layout].counted_roles(event), &self.tests);
            self.sweeps.arm(&mut entity.sweep, expiry, || name.into());
        }
    }

    /// Pins a scope to the entities of a segment of its own, which it is about to restore.
    pub fn pin_to_segment(&mut self, scope: usize, segment: &[u8], settled: Time, flows: &mut ScopeSet) {
        let packed = unpack_segment(segment, |_, entity| flows[scope].owns(entity));
        self.pin(scope, &packed, settled, flows);
    }

    /// Follows the restoring of a scope's row. What is left of an entity's earlier events needs the later ones with it.
    pub fn follow_row(
        &mut self,
        scope: usize,
        key: &[u8],
        settled: Time,
        flows: &mut ScopeSet,
    ) -> Result<(), StateError> {
        if let Some(entity) = RowKind::Folded.read::<Key>(key)?.and_then(|name| self.entities.get_mut(&name)) {
            hand_at_once(entity, scope, settled, &self.layouts, flows);
        }
        Ok(())
    }

    /// Hands the restored events to the scopes for which they may be candidates, and detaches those scopes that it has
    /// only from a stored layout.
    pub fn finish_restoring(&mut self, settled: impl Fn(usize) -> Time, flows: &mut ScopeSet) {
        let (mut due, mut all) = (Vec::new(), BTreeSet::new());
        while let Some(names) = self.restored.pop(0) {
            for name in names {
                let Some(entity) = self.entities.get_mut(&name) else { continue };
                let counted = entity.events().map(|(at, it)| (it.packed.time(), self.layouts[at].counted_roles(it)));
                for (time, roles) in counted.collect::<Vec<_>>() {
                    entity.find_due((time, &roles), (&self.layouts, &self.tests), &mut due);
                    all.extend(due.drain(..));
                }
                for scope in std::mem::take(&mut all) {
                    hand_at_once(entity, scope, settled(scope), &self.layouts, flows);
                }
            }
        }
        let current = &self.layouts[super::CURRENT];
        let former: Vec<_> = self.scopes.iter().copied().filter(|scope| current.view(*scope).is_none()).collect();
        former.into_iter().for_each(|scope| self.detach(scope, settled(scope), flows));
        self.expire(self.settled(settled));
    }
}
