//! Events as they are stored in checkpoints. Half of a packed event is its fixed header, so a segment compresses that.
//!
//! Each event is five LEB128 numbers, then its rank if it has one, then its entity and its cells as in a
//! [`PackedEvent`]. The numbers are: twice the source, plus 1 for a withdrawal and 512 for a rank; the partition; the
//! roles; and the zigzag differences of time and offset from the event before, or from 0.

use crate::event::{PackedEvent, Position, Roles, Sign, Tie, Time, push_event, push_number, split_number, split_text};

const HAS_TIE: u64 = 512;

#[derive(Default)]
pub(crate) struct Segment {
    pub bytes: Vec<u8>,
    time: Time,
    offset: u64,
}

impl Segment {
    #[inline]
    pub fn push(&mut self, event: PackedEvent<'_>) {
        let Position { time, source, tie, partition, offset } = event.position();
        let zigzag = |difference: i64| (difference << 1 ^ difference >> 63) as u64;
        let steps = [zigzag(time.wrapping_sub(self.time)), zigzag(offset.wrapping_sub(self.offset) as i64)];
        (self.time, self.offset) = (time, offset);
        let origin = u64::from(source) << 1 | event.sign() as u64 | if tie.is_none() { 0 } else { HAS_TIE };
        for number in [origin, partition.into(), event.roles().0.into(), steps[0], steps[1]] {
            push_number(&mut self.bytes, number);
        }
        if !tie.is_none() {
            self.bytes.extend_from_slice(&tie.to_bytes());
        }
        self.bytes.extend_from_slice(event.body());
    }
}

/// Packs the events of a segment for whose source and entity `wanted` is true.
pub(crate) fn unpack_segment(mut segment: &[u8], wanted: impl Fn(u8, &[u8]) -> bool) -> Vec<u8> {
    let (mut packed, mut time, mut offset) = (Vec::new(), 0i64, 0u64);
    while let Some(([origin, partition, roles, time_step, offset_step], body)) = split_numbers(segment)
        && let Some((tie, body)) = body.split_at_checked(if origin & HAS_TIE == 0 { 0 } else { Tie::BYTES })
        && let Some((entity, rest)) = split_text(body)
        && let Some((_, rest)) = split_text(rest)
    {
        let difference = |zigzag: u64| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64);
        (time, offset) =
            (time.wrapping_add(difference(time_step)), offset.wrapping_add_signed(difference(offset_step)));
        if wanted((origin >> 1) as u8, entity) {
            let sign = if origin & 1 == 0 { Sign::Add } else { Sign::Withdraw };
            let tie = tie.try_into().map_or(Tie::NONE, Tie::from_bytes);
            let position = Position { time, source: (origin >> 1) as u8, tie, partition: partition as u32, offset };
            push_event(&mut packed, sign, position, Roles(roles as u32), &body[..body.len() - rest.len()]);
        }
        segment = rest;
    }
    packed
}

fn split_numbers(mut bytes: &[u8]) -> Option<([u64; 5], &[u8])> {
    let mut numbers = [0; 5];
    for number in &mut numbers {
        (*number, bytes) = split_number(bytes)?;
    }
    Some((numbers, bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extreme_positions_come_back() {
        let (mut packed, mut segment) = (Vec::new(), Segment::default());
        for (time, offset) in [(Time::MAX, 0), (Time::MIN, u64::MAX), (-1, 7), (-1, 7)] {
            let tie = Tie::from_bytes([offset as u8; 11]);
            let position = Position { time, source: u8::MAX, tie, partition: u32::MAX, offset };
            push_event(&mut packed, Sign::Withdraw, position, Roles(u32::MAX), b"\x01k\x02\x01i");
        }
        PackedEvent::all(&packed).for_each(|event| segment.push(event));
        assert_eq!(unpack_segment(&segment.bytes, |_, entity| entity == b"k"), packed);
        assert!(unpack_segment(&segment.bytes, |_, _| false).is_empty());
    }
}
