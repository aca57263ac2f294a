//! Times encodings of the events that corrflow's processes exchange, and prints a Markdown table.
//!
//! Each starts from fields that are borrowed from the input, as the decoder leaves them, and ends when the receiver has
//! read every field. The socket between is left out; the bytes that it would carry are counted.

mod encodings;

use std::hint::black_box;
use std::time::Instant;

use encodings::{Abomonated, Bincoded, Columns, Encoding, Flat};

const BATCH_EVENTS: u64 = 4096;
const BATCHES: u32 = 200;
const ROUNDS: usize = 9;

/// An event of W1 on its way to the worker that owns its customer.
pub struct Event<'a> {
    heading: Heading,
    entity: &'a [u8],
    cells: &'a [u8],
}

/// Sign, source, partition, roles, time and offset.
type Heading = (u8, u8, u32, u32, i64, u64);

impl Event<'_> {
    /// Depends on every field.
    fn digest(&self) -> u64 {
        let (sign, source, partition, roles, time, offset) = self.heading;
        let text = |text: &[u8]| text.len() as u64 + text.last().copied().map_or(0, u64::from);
        let small = u64::from(sign) + u64::from(source) + u64::from(partition) + u64::from(roles);
        (small + text(self.entity) + text(self.cells) + offset) ^ time as u64
    }
}

/// The nanoseconds and the bytes for each event.
fn time<E: Encoding>(events: &[Event]) -> (f64, f64) {
    let expected = events.iter().map(Event::digest).fold(0, u64::wrapping_add);
    let (mut encoding, mut bytes, started) = (E::default(), 0, Instant::now());
    for _ in 0..BATCHES {
        bytes = encoding.send(black_box(events));
        let mut digest = 0;
        black_box(&mut encoding).receive(|event| digest = event.digest().wrapping_add(digest));
        assert_eq!(digest, expected, "the events did not survive their encoding");
    }
    let events = events.len() as f64;
    (started.elapsed().as_nanos() as f64 / f64::from(BATCHES) / events, bytes as f64 / events)
}

fn main() {
    // The cells are one text with its length before it: the event's id.
    let texts =
        Vec::from_iter((0..BATCH_EVENTS).map(|n| (format!("c-{:06}", n * 7919 % 500_000), format!("\x0be-{n:09}"))));
    let events = Vec::from_iter(texts.iter().zip(0u32..).map(|((entity, cells), n)| Event {
        heading: (0, 0, n % 2, 1 << (n % 3), 1_772_409_600_000_000 + i64::from(n) * 100, n.into()),
        entity: entity.as_bytes(),
        cells: cells.as_bytes(),
    }));

    let names =
        ["bincode, owned records", "abomonation, owned records", "columnar", "Flat bytes in bincode, as shipped"];
    let timers = [time::<Bincoded>, time::<Abomonated>, time::<Columns>, time::<Flat>];
    let rounds = [(); ROUNDS].map(|()| timers.map(|time| time(&events)));
    println!("| Encoding | ns an event | Range | Bytes an event |\n|---|---:|---:|---:|");
    for (index, name) in names.iter().enumerate() {
        let mut ns = rounds.map(|round| round[index].0);
        ns.sort_by(f64::total_cmp);
        let (least, median, most, bytes) = (ns[0], ns[ROUNDS / 2], ns[ROUNDS - 1], rounds[0][index].1);
        println!("| {name} | {median:.1} | {least:.1} to {most:.1} | {bytes:.1} |");
    }
}
