//! Copies out all that happens to one entity in one scope, for `corrflow explain`.
//!
//! A tap only observes: the replay decides exactly as it would without one. It needs a replay on one worker.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::sync::mpsc::SyncSender;

use corrflow_dataflows::runtime::{
    PackedEvent, PartitionId, ProgressMark, ScopeOptions, Sign, Timeline, each_value, split_text,
};
use corrflow_dataflows::{Key, Position, Tick};

use super::admit::Admission;
use super::context::Context;
use super::dedup::DedupedSlice;
use super::exchange::{self, Events};
use super::forward::ForwardedRecord;
use super::input::{Remark, Slice, Target, each_subject};
use super::objections::{self, Objection};
use super::similar::SimilarNames;
use crate::base::threads::lock;
use crate::plan::{Content, Input, ScopeIndex, Source, Subject};
use crate::record::{Lines, Original, Output, QuarantineReason};

/// What the tap saw in one step of the engine.
#[derive(Default)]
pub(crate) struct Tapped {
    /// The records that name the entity.
    pub records: Vec<(Original<'static>, Screening)>,
    /// The entity's events, and those that all entities share, packed.
    pub events: Vec<(Tick, Vec<u8>)>,
    /// The events that an alias gave to the entity or took from it, each with the other entity.
    pub moves: Vec<(Tick, Position, Key)>,
    pub marks: Vec<ProgressMark>,
    pub lines: Lines,
}

/// What became of a record before it reached the scope's admission.
pub(crate) enum Screening {
    Quarantined(QuarantineReason, Option<String>),
    Duplicate,
    /// It plays no role. This lists the fields whose nulls were the only reason, and what a Sigma rule objects to.
    NoRole(Vec<String>, Vec<Objection>),
    Offered,
}

pub(crate) struct Tap {
    pub(super) scope: ScopeIndex,
    entity: String,
    /// Gets what was seen in each step, and `None` at the end of the replay.
    steps: SyncSender<Option<(Tapped, ScopeOptions, Timeline)>>,
    state: Mutex<State>,
}

/// Its index in its block, and why it would play no role.
type OwnRecord = (usize, Vec<Objection>);

#[derive(Default)]
struct State {
    tapped: Tapped,
    /// For the block that each partition is in: where its first record ends, and which records name the entity.
    blocks: HashMap<PartitionId, (u64, Vec<OwnRecord>)>,
    similar: SimilarNames,
}

impl Tap {
    pub fn new(scope: ScopeIndex, entity: &str, steps: SyncSender<Option<(Tapped, ScopeOptions, Timeline)>>) -> Self {
        Self { scope, entity: entity.to_owned(), steps, state: Mutex::default() }
    }

    /// Other entities with names like this one's.
    pub fn similar(&self) -> Vec<String> {
        lock(&self.state).similar.names()
    }

    pub fn end(&self) {
        let _ = self.steps.send(None);
    }

    fn is_own(&self, admission: &Admission<'_>, input: &Input, subject: &[u8], similar: &mut SimilarNames) -> bool {
        let resolved = match &input.subject {
            Subject::Identifiers(wanted) => Some(admission.amendables.aliases[wanted.class].resolve(subject).key),
            _ => None,
        };
        similar.is_same(&self.entity, resolved.as_deref().or(str::from_utf8(subject).ok()).unwrap_or_default())
    }

    fn null_fields(&self, source: &Source, slice: &Slice, index: usize) -> Vec<String> {
        let mut slots = BTreeSet::new();
        for (_, remark) in slice.block.decoded.remarks.on(index..index + 1).iter() {
            if let Remark::Excluded { lane, cause, .. } = remark
                && *lane as usize == self.scope
            {
                slots.extend(cause.slots().iter().copied());
            }
        }
        slots.into_iter().map(|slot| source.layout.fields[slot].clone()).collect()
    }

    /// Notes the records that name the entity. Decoding keeps no entity for a record that is invalid or plays no role,
    /// so each block is decoded once more.
    #[cold]
    pub(super) fn note_records<'a>(
        &self,
        admission: &Admission<'_>,
        slices: impl Iterator<Item = DedupedSlice<'a>>,
        forwarded: &[ForwardedRecord],
    ) {
        let (plan, State { tapped, blocks, similar }) = (admission.context.plan, &mut *lock(&self.state));
        let inputs = &plan.scopes[self.scope].inputs;
        for deduped @ DedupedSlice { slice, source, .. } in slices {
            let is_keyed = |input: &&Input| input.source == slice.id.source as usize && !input.usage.is_everywhere();
            let Some(input) = inputs.iter().find(is_keyed).filter(|_| !slice.range.is_empty()) else { continue };
            let (block, own) = blocks.entry(slice.id).or_default();
            if std::mem::replace(block, slice.block.position_after(0)) != *block {
                own.clear();
                each_subject(plan, input, &slice.block, |index, subject, row| {
                    if self.is_own(admission, input, subject, similar) {
                        own.push((index, objections::of(&plan.scopes[self.scope], input, row)));
                    }
                });
            }
            let own = &own[own.partition_point(|(index, _)| *index < slice.range.start)..];
            for &(index, ref objections) in own.iter().take_while(|(index, _)| *index < slice.range.end) {
                let record = &slice.block.records()[index];
                let mut matches = slice.block.matches(record).iter().filter(|it| it.scope as usize == self.scope);
                let screening = match deduped.quarantine(record) {
                    Some(reason) => Screening::Quarantined(reason, slice.block.error(index).map(str::to_owned)),
                    None if deduped.is_dropped(index) => Screening::Duplicate,
                    None if matches.any(|found| found.target != Target::Nowhere) => Screening::Offered,
                    None => Screening::NoRole(self.null_fields(source, slice, index), objections.clone()),
                };
                tapped.records.push((slice.original(index).into_owned(), screening));
            }
        }
        for ForwardedRecord { original, matches, .. } in forwarded {
            if matches!(plan.sources[original.log.source as usize].content, Content::Correlations(_)) {
                let mut offered = matches.iter().filter(|(it, _)| it.scope as usize == self.scope);
                let is_own = offered.any(|(found, body)| {
                    let subject = split_text(body).filter(|_| matches!(found.target, Target::Shard(_) | Target::Each));
                    let mut entities = subject.into_iter().flat_map(|(subject, _)| each_value(subject));
                    entities.any(|entity| self.is_own(admission, admission.input(found), entity.as_bytes(), similar))
                });
                tapped.records.extend(is_own.then(|| (original.clone(), Screening::Offered)));
            }
        }
    }

    /// Notes the entity's admitted events. A withdrawal followed by the same event under another entity is a move.
    #[cold]
    pub(super) fn note_events(&self, context: &Context<'_>, depth: u32, events: &[Vec<Events>]) {
        let (scope, tapped) = (&context.plan.scopes[self.scope], &mut lock(&self.state).tapped);
        for (tick, packed) in exchange::by_tick(events, self.scope).into_iter().filter(|_| scope.depth == depth) {
            let (mut kept, mut before) = (Vec::new(), None::<PackedEvent<'_>>);
            for event in PackedEvent::all(packed) {
                let own = self.entity.as_bytes();
                if event.entity == own || scope.sides.is_everywhere(event.position().source) {
                    kept.extend_from_slice(event.bytes);
                }
                if let Some(old) = before.replace(event)
                    && (old.sign(), old.position()) == (Sign::Withdraw, event.position())
                    && (old.entity == own) != (event.entity == own)
                {
                    let other = if old.entity == own { event.entity } else { old.entity };
                    tapped.moves.push((tick, event.position(), Key::from_utf8_lossy(other)));
                }
            }
            tapped.events.extend((!kept.is_empty()).then_some((tick, kept)));
        }
    }

    /// Sends what was seen in the step. It takes the step's output too, so that the replay writes none.
    #[cold]
    pub(super) fn end_step(&self, context: &Context<'_>, marks: Vec<ProgressMark>, output: &mut Output) {
        let tapped =
            Tapped { marks, lines: std::mem::take(&mut output.lines), ..std::mem::take(&mut lock(&self.state).tapped) };
        let (options, timeline) =
            (context.lateness[self.scope].options.clone(), Timeline::clone(&context.timelines[self.scope]));
        let _ = self.steps.send(Some((tapped, options, timeline)));
    }
}
