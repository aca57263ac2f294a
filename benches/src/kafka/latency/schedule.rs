//! When each record is due. It follows from the record's number alone, so sender and receiver share nothing else.

use std::time::{Duration, Instant, SystemTime};

use crate::generator::{Event, Spec};

const NANOS_PER_SECOND: u128 = 1_000_000_000;

/// An endless stream of events at a steady rate, whose times keep up with the wall clock.
pub struct Schedule {
    start: Instant,
    start_unix_ms: u64,
    rate: u32,
    seed: u64,
}

impl Schedule {
    /// Record 0 is due now, and `rate` more each second.
    pub fn starting_now(rate: u32, seed: u64) -> Self {
        let start_unix_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        Self { start: Instant::now(), start_unix_ms, rate, seed }
    }

    /// The events, from number 0.
    pub fn events(&self) -> impl Iterator<Item = Event> {
        let events = Spec::new(u64::MAX, self.seed).generate();
        events.zip(0..).map(move |(event, number)| event.arriving_at(self.due_unix_ms(number)))
    }

    /// When record `number` is to be sent.
    pub fn due(&self, number: u64) -> Instant {
        self.start + self.offset(number)
    }

    /// The same by the wall clock.
    pub fn due_unix_ms(&self, number: u64) -> u64 {
        self.start_unix_ms + self.offset(number).as_millis() as u64
    }

    /// How many records have fallen due by `now`.
    pub fn due_by(&self, now: Instant) -> u64 {
        self.due_within(now - self.start)
    }

    /// How many records fall due in the first `elapsed` of the run.
    pub fn due_within(&self, elapsed: Duration) -> u64 {
        (elapsed.as_nanos() * u128::from(self.rate)).div_ceil(NANOS_PER_SECOND) as u64
    }

    fn offset(&self, number: u64) -> Duration {
        Duration::from_secs(number) / self.rate
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_fall_due_at_the_rate() {
        let schedule = Schedule::starting_now(20_000, 1);
        assert_eq!(schedule.due(30_000) - schedule.due(0), Duration::from_millis(1500));
        assert_eq!(schedule.due_by(schedule.due(30_000)), 30_000);
        let newest = schedule.events().take(20_000).map(|event| event.time_ms()).max().unwrap();
        assert!((950..1000).contains(&(newest - schedule.start_unix_ms)));
    }
}
