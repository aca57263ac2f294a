//! Finds all the atoms of one field that are true of a record, in one pass over the field.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use ipnet::IpNet;

use super::Id;
use super::atoms::Atom;
use super::substrings::{PADDING, Substrings};
use crate::condition::detection::Subject;
use crate::condition::like::folded;
use crate::condition::{Fields, Placement, address};
use crate::number::Number;

/// These stand around each text of a field, and before a prefix or after a suffix. UTF-8 has neither.
const START: u8 = 0xfe;
const END: u8 = 0xff;

#[derive(Debug)]
pub(super) struct FieldIndex {
    subject: Subject,
    equal: HashMap<Box<str>, Id>,
    equal_when_folded: HashMap<Box<[u8]>, Id>,
    substrings: Substrings,
    numbers: Option<NumberAtoms>,
    addresses: Option<AddressAtoms>,
    null: Option<Id>,
    null_among_lists: Option<Id>,
}

#[derive(Debug, Default)]
struct NumberAtoms {
    equal: BTreeMap<Number, Id>,
    at_least: BTreeMap<Number, Id>,
    at_most: BTreeMap<Number, Id>,
    not_number: Option<Id>,
}

#[derive(Debug, Default)]
struct AddressAtoms {
    networks: HashMap<IpNet, Id>,
    prefix_lengths: BTreeSet<u8>,
    not_address: Option<Id>,
}

impl FieldIndex {
    pub fn new(subject: Subject, atoms: BTreeMap<Atom, Id>) -> Self {
        let (equal, equal_when_folded, substrings, numbers, addresses, null, null_among_lists) = Default::default();
        let mut index =
            Self { subject, equal, equal_when_folded, substrings, numbers, addresses, null, null_among_lists };
        let mut patterns = Vec::new();
        for (atom, id) in atoms {
            match atom {
                Atom::Equal(text) => _ = index.equal.insert(text, id),
                Atom::Folded(Placement::Whole, text) => _ = index.equal_when_folded.insert(text.into(), id),
                Atom::Folded(placement, text) => {
                    let start = (placement == Placement::Start).then_some(START);
                    let end = (placement == Placement::End).then_some(END);
                    patterns.push((start.into_iter().chain(text.bytes()).chain(end).collect(), id));
                }
                Atom::Number(number) => _ = index.numbers.get_or_insert_default().equal.insert(number, id),
                Atom::AtLeast(number) => _ = index.numbers.get_or_insert_default().at_least.insert(number, id),
                Atom::AtMost(number) => _ = index.numbers.get_or_insert_default().at_most.insert(number, id),
                Atom::NotNumber => index.numbers.get_or_insert_default().not_number = Some(id),
                Atom::InNetwork(network) => {
                    let addresses = index.addresses.get_or_insert_default();
                    addresses.networks.insert(network, id);
                    addresses.prefix_lengths.insert(network.prefix_len());
                }
                Atom::NotAddress => index.addresses.get_or_insert_default().not_address = Some(id),
                Atom::Null => index.null = Some(id),
                Atom::NullAmongLists => index.null_among_lists = Some(id),
            }
        }
        Self { substrings: Substrings::new(patterns), ..index }
    }

    /// Calls `fire` with each atom that is true, perhaps several times. `space` is for the folded text.
    #[inline]
    pub fn scan(&self, fields: &impl Fields, space: &mut Vec<u8>, mut fire: impl FnMut(Id)) {
        space.clear();
        if let Some(text) = self.subject.slot().and_then(|slot| fields.text(slot)) {
            self.look_up(text, space, &mut fire);
        } else {
            self.null.into_iter().chain(self.null_among_lists.filter(|_| fields.has_lists())).for_each(&mut fire);
            self.subject.each_text(fields, &mut |text| self.look_up(text, space, &mut fire));
        }
        if !space.is_empty() {
            space.extend_from_slice(&PADDING);
            self.substrings.find(space, &mut fire);
        }
    }

    /// Fires the atoms that are about a whole text, and appends it to `space` if it may have to be searched.
    fn look_up(&self, text: &str, space: &mut Vec<u8>, fire: &mut impl FnMut(Id)) {
        if let Some(atom) = self.equal.get(text) {
            fire(*atom);
        }
        if let Some(numbers) = self.numbers.as_ref().filter(|_| !text.is_empty()) {
            numbers.scan(text, fire);
        }
        if let Some(addresses) = self.addresses.as_ref().filter(|_| !text.is_empty()) {
            addresses.scan(text, fire);
        }
        if self.substrings.is_empty() && self.equal_when_folded.is_empty() {
            return;
        }
        space.push(START);
        let start = space.len();
        match text.is_ascii() {
            true => space.extend(text.as_bytes().iter().map(u8::to_ascii_lowercase)),
            false => space.extend_from_slice(folded(text).as_bytes()),
        }
        if let Some(atom) = self.equal_when_folded.get(&space[start..]) {
            fire(*atom);
        }
        space.push(END);
    }
}

impl NumberAtoms {
    fn scan(&self, text: &str, fire: &mut impl FnMut(Id)) {
        let Some(number) = &Number::read(text) else { return self.not_number.into_iter().for_each(fire) };
        let bounds = self.at_least.range::<Number, _>(..=number).chain(self.at_most.range::<Number, _>(number..));
        bounds.map(|(_, atom)| atom).chain(self.equal.get(number)).copied().for_each(fire);
    }
}

impl AddressAtoms {
    fn scan(&self, text: &str, fire: &mut impl FnMut(Id)) {
        let Some(address) = address::address(text) else { return self.not_address.into_iter().for_each(fire) };
        let around = self.prefix_lengths.iter().filter_map(|length| IpNet::new(address, *length).ok());
        around.filter_map(|network| self.networks.get(&network.trunc())).copied().for_each(fire);
    }
}
