//! Writes a gap in the input to the `audit` output, so that nothing is lost silently.

use corrflow_dataflows::Time;
use corrflow_dataflows::runtime::PartitionId;

use crate::engine::UseState;
use crate::engine::governor::AuditWriter;
use crate::io::sources::{LossReason, log_names};
use crate::plan::Plan;
use crate::record::{Audit, AuditAction, AuditFigures, Instant, Lines, LostOffsets, Stream, name_of};
use crate::state::commit_log::Gap;

/// One record for each scope that reads the source, or one with no scope.
pub(super) fn write_gap(plan: &Plan, uses: &[UseState], gap: &Gap, clock: Time, lines: &mut Lines) {
    let Gap { id, reason, from, to, .. } = gap;
    let partition = log_names::own_number(id.partition, &gap.log);
    for (scope, _) in plan.readers(id.source as usize).filter(|_| *reason == LossReason::Overload) {
        let mut writer = AuditWriter::of(plan, scope, clock - 1, clock, lines);
        writer.turned_away_range(reason.cause(), PartitionId { partition, ..*id }, [*from, gap.position], None);
    }
    let inputs =
        plan.scopes.iter().flat_map(|scope| scope.inputs.iter().map(|input| (Some(&scope.name), input.source)));
    let mut scopes: Vec<_> = inputs.filter(|(_, source)| uses[*source].reader == id.source as usize).collect();
    scopes.extend(scopes.is_empty().then_some((None, id.source as usize)));
    for (scope, source) in scopes {
        let source = plan.sources[source].name.clone();
        let lost = Some(LostOffsets { source, partition, from: *from, to: *to });
        let record = Audit {
            pipeline: plan.name.clone(),
            scope: scope.cloned(),
            action: AuditAction::Gap,
            clock: Instant(clock),
            reason: Some(name_of(reason)),
            figures: AuditFigures { lost, ..AuditFigures::default() },
        };
        let order = [&id.source.to_be_bytes()[..], &id.partition.to_be_bytes()];
        let key = scope.map(String::as_bytes);
        lines.push(clock - 1, Stream::Audit, &order, key, &record);
    }
}
