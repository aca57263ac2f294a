//! What a worker remembers about admitted events so that a later record can move, replace or withdraw them.

use corrflow_dataflows::runtime::{Aliases, MovableEvents, UpsertState};
use corrflow_dataflows::{Duration, Tick};

use super::context::Context;
use crate::base::error::{Error, Result};
use crate::plan::{Input, Plan, ScopeIndex, Subject};

pub(super) struct Amendables {
    /// For each entity class. Every worker has all aliases, so only the leader saves them and reports on them.
    pub aliases: Vec<Aliases>,
    pub scopes: Vec<Amendable>,
    /// The scopes that have an input whose events can be amended. The others keep nothing here.
    amended: Vec<ScopeIndex>,
    pub is_leader: bool,
}

pub(super) struct Amendable {
    /// The events that an alias could still give to another entity.
    pub movable: MovableEvents,
    /// The current event of each row of change data, and of each correlation that the scope reads.
    pub rows: UpsertState,
}

impl Amendables {
    pub fn new(plan: &Plan, is_leader: bool, durable: bool) -> Self {
        let aliases = plan.classes.iter().map(|class| {
            let kinds = class.kinds.iter().map(|(name, _)| name.clone()).collect();
            Aliases::new(kinds, class.max_cluster, is_leader && durable)
        });
        let scopes = plan.scopes.iter().map(|scope| {
            // The life only sets how much is stored together, and that of a single event would make it too little.
            let width = scope.operator.declaration().windows.width().unwrap_or(Duration::from_secs(4));
            let life = Duration::from_micros(width.micros() + scope.allowed_lateness.micros());
            Amendable { movable: MovableEvents::new(life, durable), rows: UpsertState::new(durable) }
        });
        let can_amend = |input: &Input| input.revises || matches!(input.subject, Subject::Identifiers(_));
        let amended = (0..plan.scopes.len()).filter(|scope| plan.scopes[*scope].inputs.iter().any(can_amend));
        Self { aliases: aliases.collect(), scopes: scopes.collect(), amended: amended.collect(), is_leader }
    }

    /// Drops what no record of the tick `next` or later can amend.
    pub fn expire(&mut self, context: &Context<'_>, next: Tick) -> Result<()> {
        for &index in &self.amended {
            let (kept, scope) = (&mut self.scopes[index], &context.plan.scopes[index]);
            kept.movable.expire(context.late_before(index, next));
            if scope.inputs.iter().any(|input| input.revises) {
                let horizons: Vec<_> = scope.inputs.iter().map(|input| context.forgotten(input.source, next)).collect();
                kept.rows.sweep(|input| horizons[usize::from(input)]);
            }
        }
        let mut classes = self.aliases.iter().zip(&context.plan.classes);
        match classes.find(|(aliases, class)| aliases.bytes() > class.max_bytes) {
            Some((_, class)) => Err(Error::Failed(format!(
                "the aliases of `{0}` take more than entities.{0}.max_size, which is {1} bytes; every worker holds \
                 them all, so raise it if there is the memory",
                class.name, class.max_bytes
            ))),
            None => Ok(()),
        }
    }
}
