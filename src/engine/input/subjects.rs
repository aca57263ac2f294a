//! Reads what each record of a block is about, whether or not it plays a role.

use std::collections::BTreeSet;

use corrflow_connectors::{MessageDecoder, Row};
use corrflow_dataflows::runtime::{each_value, is_list, push_list};

use super::block::{Block, Raw};
use super::{alternatives, keys};
use crate::plan::{Input, Plan, Subject};

/// Calls `each` with the index of every record that has a key for `input`, that key or its identifiers, and its row.
pub(crate) fn each_subject(plan: &Plan, input: &Input, block: &Block, mut each: impl FnMut(usize, &[u8], &Row<'_>)) {
    let (mut joined, mut identifiers, mut next) = (String::new(), Vec::new(), 0);
    let mut read = |row: Option<&Row<'_>>| {
        let index = next;
        next += 1;
        let Some(whole) = row else { return };
        let row = &whole.for_entities();
        let subject = match &input.subject {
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
        };
        match subject.or(input.takes_unnamed.then_some(&[])) {
            Some(list) if is_list(list) && !matches!(input.subject, Subject::Identifiers(_)) => {
                each_value(list).for_each(|entity| each(index, entity.as_bytes(), whole));
            }
            subject => subject.into_iter().for_each(|subject| each(index, subject, whole)),
        }
    };
    match &block.raw {
        Raw::File(chunk, _) => chunk.decode(|_, row| read(row.ok())),
        Raw::Topic(messages) => {
            let mut decoder = MessageDecoder::new(&plan.sources[input.source].layout);
            (0..messages.len()).for_each(|index| decoder.decode(block.text(index), |row| read(row.ok())));
        }
    }
}
