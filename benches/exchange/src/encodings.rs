//! The encodings. Each keeps its buffers from one batch to the next.

use columnar::bytes::indexed;
use columnar::{Borrow, BorrowedOf, Clear, ContainerOf, FromBytes, Index, Len, Push};
use serde_bytes::{ByteBuf, Bytes};

use crate::{Event, Heading};

/// Both ends of a channel, and the bytes between them.
pub trait Encoding: Default {
    /// Encodes a batch, and returns its size.
    fn send(&mut self, events: &[Event]) -> usize;

    /// Decodes that batch.
    fn receive(&mut self, each: impl FnMut(Event));
}

/// What timely does by default with records that own their texts.
#[derive(Default)]
pub struct Bincoded(Vec<u8>);

impl Encoding for Bincoded {
    fn send(&mut self, events: &[Event]) -> usize {
        let records =
            Vec::from_iter(events.iter().map(|it| (it.heading, ByteBuf::from(it.entity), ByteBuf::from(it.cells))));
        self.0.clear();
        bincode::serialize_into(&mut self.0, &records).expect("a vector takes any write");
        self.0.len()
    }

    fn receive(&mut self, mut each: impl FnMut(Event)) {
        let records: Vec<(Heading, ByteBuf, ByteBuf)> = bincode::deserialize(&self.0).expect("it was sent so");
        records.iter().for_each(|(heading, entity, cells)| each(Event { heading: *heading, entity, cells }));
    }
}

/// The same records, copied as they lie in memory and read in place.
#[derive(Default)]
pub struct Abomonated(Vec<u8>);

type Records = Vec<(Heading, Vec<u8>, Vec<u8>)>;

impl Encoding for Abomonated {
    fn send(&mut self, events: &[Event]) -> usize {
        let records: Records = events.iter().map(|it| (it.heading, it.entity.to_vec(), it.cells.to_vec())).collect();
        self.0.clear();
        // SAFETY: none can be had, as this reads the records' padding. The bytes stay in this process.
        unsafe { abomonation::encode(&records, &mut self.0) }.expect("a vector takes any write");
        self.0.len()
    }

    fn receive(&mut self, mut each: impl FnMut(Event)) {
        assert!(self.0.as_ptr().cast::<u64>().is_aligned(), "abomonation needs an allocator that aligns bytes");
        // SAFETY: the bytes are aligned, and `send` wrote them from this very type.
        let (records, _) = unsafe { abomonation::decode::<Records>(&mut self.0) }.expect("it was sent so");
        records.iter().for_each(|(heading, entity, cells)| each(Event { heading: *heading, entity, cells }));
    }
}

/// A column for each field, read in place.
#[derive(Default)]
pub struct Columns {
    columns: ContainerOf<Row>,
    words: Vec<u64>,
}

type Row = (Heading, String, String);

impl Encoding for Columns {
    fn send(&mut self, events: &[Event]) -> usize {
        self.columns.clear();
        events.iter().for_each(|it| self.columns.push((it.heading, it.entity, it.cells)));
        self.words.clear();
        indexed::encode(&mut self.words, &self.columns.borrow());
        size_of_val(&self.words[..])
    }

    fn receive(&mut self, mut each: impl FnMut(Event)) {
        let columns = BorrowedOf::<Row>::from_bytes(&mut indexed::decode(&self.words));
        for index in 0..columns.len() {
            let ((&sign, &source, &partition, &roles, &time, &offset), entity, cells) = columns.get(index);
            each(Event { heading: (sign, source, partition, roles, time, offset), entity, cells });
        }
    }
}

/// The layout of `dataflows/src/event/packed.rs` for texts under 128 bytes. bincode copies it whole, in and out.
#[derive(Default)]
pub struct Flat {
    packed: Vec<u8>,
    wire: Vec<u8>,
}

const HEADER: usize = 26;

impl Encoding for Flat {
    fn send(&mut self, events: &[Event]) -> usize {
        self.packed.clear();
        for &Event { heading: (sign, source, partition, roles, time, offset), entity, cells } in events {
            let mut header = [0; HEADER];
            header[..2].copy_from_slice(&[sign, source]);
            header[2..6].copy_from_slice(&partition.to_le_bytes());
            header[6..10].copy_from_slice(&roles.to_le_bytes());
            header[10..18].copy_from_slice(&time.to_le_bytes());
            header[18..].copy_from_slice(&offset.to_le_bytes());
            self.packed.extend_from_slice(&header);
            for text in [entity, cells] {
                self.packed.push(text.len() as u8);
                self.packed.extend_from_slice(text);
            }
        }
        self.wire.clear();
        bincode::serialize_into(&mut self.wire, Bytes::new(&self.packed)).expect("a vector takes any write");
        self.wire.len()
    }

    fn receive(&mut self, mut each: impl FnMut(Event)) {
        let packed: ByteBuf = bincode::deserialize(&self.wire).expect("it was sent so");
        let mut bytes = &packed[..];
        while let Some((header, rest)) = bytes.split_first_chunk::<HEADER>() {
            let (entity, rest) = rest[1..].split_at(rest[0].into());
            let (cells, rest) = rest[1..].split_at(rest[0].into());
            let (partition, roles) = (u32::from_le_bytes(field(header, 2)), u32::from_le_bytes(field(header, 6)));
            let (time, offset) = (i64::from_le_bytes(field(header, 10)), u64::from_le_bytes(field(header, 18)));
            each(Event { heading: (header[0], header[1], partition, roles, time, offset), entity, cells });
            bytes = rest;
        }
    }
}

fn field<const N: usize>(header: &[u8; HEADER], at: usize) -> [u8; N] {
    std::array::from_fn(|index| header[at + index])
}
