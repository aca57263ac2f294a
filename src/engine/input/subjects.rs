//! Reads what each record of a block is about, whether or not it plays a role.

use std::collections::BTreeSet;

use corrflow_connectors::{MessageDecoder, Row};
use corrflow_dataflows::runtime::{each_value, is_list, push_list};

use super::block::{Block, Raw};
use super::{alternatives, keys};
use crate::plan::{Input, Plan, Subject};

/// Calls `each` with the index of every record that has a key for `input`, and that key or its identifiers.
pub(crate) fn each_subject(plan: &Plan, input: &Input, block: &Block, mut each: impl FnMut(usize, &[u8])) {
    let (mut joined, mut identifiers, mut next) = (String::new(), Vec::new(), 0);
    let mut read = |row: Option<&Row<'_>>| {
        let row = row.map(Row::for_entities);
        let subject = row.as_ref().and_then(|row| match &input.subject {
            Subject::Key(slots) => keys::entity(row, slots, &mut joined, &mut identifiers),
            Subject::Identifiers(wanted) => {
                identifiers.clear();
                keys::identifiers(row, wanted, &plan.classes[wanted.class], &mut identifiers);
                Some(&identifiers[..]).filter(|identifiers| !identifiers.is_empty())
            }
            Subject::Message => None,
            Subject::Fixed(entity) => Some(entity.as_bytes()),
            Subject::ByRole(keys) => {
                let all: BTreeSet<_> =
                    keys.iter().filter_map(|key| alternatives::entities(row, key)).flatten().collect();
                identifiers.clear();
                push_list(&mut identifiers, &all);
                Some(&identifiers[..]).filter(|_| !all.is_empty())
            }
        });
        match subject.or((input.takes_unnamed && row.is_some()).then_some(&[])) {
            Some(list) if is_list(list) && !matches!(input.subject, Subject::Identifiers(_)) => {
                each_value(list).for_each(|entity| each(next, entity.as_bytes()));
            }
            subject => subject.into_iter().for_each(|subject| each(next, subject)),
        }
        next += 1;
    };
    match &block.raw {
        Raw::File(chunk, _) => chunk.decode(|_, row| read(row.ok())),
        Raw::Topic(messages) => {
            let mut decoder = MessageDecoder::new(&plan.sources[input.source].layout);
            (0..messages.len()).for_each(|index| decoder.decode(block.text(index), |row| read(row.ok())));
        }
    }
}
