//! The seeded stream of synthetic customer events.
//!
//! Events arrive at 10,000 a second of event time and alternate between two partitions. Each is
//! a JSON line of about 180 bytes with nine fields, of which the workloads use `event_id`,
//! `occurred_at`, `customer` and `type`.
//!
//! | Property | Distribution |
//! |---|---|
//! | Customer | 500,000, mildly skewed: the busiest 1% have 4.6% of the events |
//! | Type | 20% `declined`, 10% `call`, 40% `login`, 30% `purchase`, which no role wants |
//! | Delay | 99% under 1.5 s, 0.9% up to 50 s, 0.1% too late (see [`Lateness`]) |
//!
//! A [`Shape`] departs from that in one respect.

use fastrand::Rng;

/// How many files a trace is spread over.
pub const PARTITIONS: usize = 2;

/// How many customers the usual trace has.
pub const CUSTOMERS: u32 = 500_000;
/// The merchants, all of which are equally busy.
pub const MERCHANTS: u32 = 10_000;
/// A duplicate repeats a record that arrived no longer ago than this.
const RESEND_MS: u64 = 3_000;
/// In event time, unless the trace is thinned.
pub const EVENTS_PER_MS: u64 = 10;
/// 2026-03-02T00:00:00Z.
const START_MS: u64 = 1_772_409_600_000;

const CHANNELS: [&str; 4] = ["web", "app", "pos", "ivr"];
const MARKETS: [(&str, &str); 4] = [("US", "USD"), ("FR", "EUR"), ("GB", "GBP"), ("JP", "JPY")];

/// What becomes of the slowest 0.1% of events.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lateness {
    /// They are 130 to 190 s behind: more than window, allowed lateness and skew together.
    SomeTooLate,
    /// They are at most 50 s behind. Results are still revised, but no event is dropped, so final
    /// results do not depend on when an engine advances its watermark.
    NoneTooLate,
}

/// How a trace differs from the usual one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Usual,
    /// 2% of the records repeat a recent one in its partition, as a producer's retries do.
    Duplicates,
    /// One customer has 20% of the events.
    HotCustomer,
    /// There are this many customers.
    Customers(u32),
    /// There is a customer for every four events, of which 2% are declines, 1% calls and the rest logins. So a long
    /// window must keep every event, and few customers match.
    RareMatches,
}

/// Everything that determines a trace.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    pub events: u64,
    pub seed: u64,
    pub lateness: Lateness,
    pub shape: Shape,
    /// There are this many times fewer customers and events a second, so that a short trace spans many windows.
    pub thinning: u32,
}

impl Spec {
    /// The usual trace.
    pub const fn new(events: u64, seed: u64) -> Self {
        Self { events, seed, lateness: Lateness::SomeTooLate, shape: Shape::Usual, thinning: 1 }
    }

    /// The events in order of arrival.
    pub fn generate(self) -> impl Iterator<Item = Event> {
        let (mut rng, mut recent) = (Rng::with_seed(self.seed), Vec::<Event>::new());
        let stride = PARTITIONS as u64;
        let span = (RESEND_MS * EVENTS_PER_MS / u64::from(self.thinning) / stride).max(1) * stride;
        (0..self.events).map(move |number| {
            let event = Event::draw(number, &self, &mut rng);
            if self.shape != Shape::Duplicates {
                return event;
            }
            let place = (number % span) as usize;
            if place == recent.len() {
                recent.push(event);
            } else if rng.u32(..50) == 0 {
                recent[place] = recent[((number + rng.u64(..span / stride) * stride) % span) as usize];
            } else {
                recent[place] = event;
            }
            recent[place]
        })
    }

    /// No event is later than this.
    #[cfg(feature = "kafka")]
    pub fn end_ms(&self) -> u64 {
        START_MS + self.events * u64::from(self.thinning) / EVENTS_PER_MS
    }

    fn customers(&self) -> u32 {
        match self.shape {
            Shape::Customers(customers) => customers,
            Shape::RareMatches => u32::try_from(self.events / 4).unwrap_or(u32::MAX),
            _ => CUSTOMERS / self.thinning,
        }
    }
}

/// One event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    number: u64,
    arrival_ms: u64,
    delay_ms: u64,
    customer: u32,
    kind: &'static str,
    amount_cents: u32,
    market: (&'static str, &'static str),
    channel: &'static str,
    merchant: u32,
}

impl Event {
    fn draw(number: u64, spec: &Spec, rng: &mut Rng) -> Self {
        let delay_ms = match rng.u32(..1000) {
            0 if spec.lateness == Lateness::SomeTooLate => rng.u64(130_000..190_000),
            0..10 => rng.u64(1_500..=50_000),
            _ => rng.u64(..1_500),
        };
        let kind = match spec.shape {
            Shape::RareMatches => match rng.u32(..100) {
                0..2 => "declined",
                2 => "call",
                _ => "login",
            },
            _ => match rng.u32(..10) {
                0..2 => "declined",
                2 => "call",
                3..7 => "login",
                _ => "purchase",
            },
        };
        // The power 1.5, through `sqrt` because `powf` may round differently between platforms.
        let uniform = rng.f64();
        let is_hot = spec.shape == Shape::HotCustomer && rng.u32(..5) == 0;
        let customer = if is_hot { 0 } else { (uniform * uniform.sqrt() * f64::from(spec.customers())) as u32 };
        Self {
            number,
            arrival_ms: START_MS + number * u64::from(spec.thinning) / EVENTS_PER_MS,
            delay_ms,
            customer,
            kind,
            amount_cents: rng.u32(100..100_000),
            market: MARKETS[rng.u32(..MARKETS.len() as u32) as usize],
            channel: CHANNELS[rng.u32(..CHANNELS.len() as u32) as usize],
            merchant: rng.u32(..MERCHANTS),
        }
    }

    /// The partition that carries this event.
    pub fn partition(&self) -> usize {
        (self.number % PARTITIONS as u64) as usize
    }

    /// The same event, as far behind another time of arrival.
    #[cfg(feature = "kafka")]
    pub fn arriving_at(self, arrival_ms: u64) -> Self {
        Self { arrival_ms, ..self }
    }

    /// The place in the stream of the event with this `event_id`.
    #[cfg(feature = "kafka")]
    pub fn number_of(id: &str) -> Option<u64> {
        id.strip_prefix("e-")?.parse().ok()
    }

    /// When it occurred, in Unix milliseconds.
    pub fn time_ms(&self) -> u64 {
        self.arrival_ms - self.delay_ms
    }

    /// Appends its JSON, without a line break. `write!` would take most of the time of making a trace.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        write_number(out, r#"{"event_id":"e-"#, self.number, 9);
        write_number(out, r#"","occurred_at":"#, self.time_ms(), 1);
        write_number(out, r#","customer":"c-"#, self.customer.into(), 6);
        write_text(out, r#"","type":""#, self.kind);
        write_number(out, r#"","amount":"#, (self.amount_cents / 100).into(), 1);
        write_number(out, ".", (self.amount_cents % 100).into(), 2);
        write_text(out, r#","currency":""#, self.market.1);
        write_text(out, r#"","country":""#, self.market.0);
        write_text(out, r#"","channel":""#, self.channel);
        write_number(out, r#"","merchant":"m-"#, self.merchant.into(), 4);
        out.extend_from_slice(br#""}"#);
    }

    /// Its JSON on its own.
    pub fn json(&self) -> String {
        let mut json = Vec::new();
        self.write_json(&mut json);
        String::from_utf8(json).expect("events are ASCII")
    }
}

#[inline]
fn write_text(out: &mut Vec<u8>, before: &str, text: &str) {
    out.extend_from_slice(before.as_bytes());
    out.extend_from_slice(text.as_bytes());
}

/// Pads with zeros to `width` digits.
#[inline]
fn write_number(out: &mut Vec<u8>, before: &str, mut number: u64, width: usize) {
    let mut digits = [b'0'; 20];
    let mut first = digits.len();
    while number > 0 {
        first -= 1;
        digits[first] += (number % 10) as u8;
        number /= 10;
    }
    out.extend_from_slice(before.as_bytes());
    out.extend_from_slice(&digits[first.min(digits.len() - width)..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPEC: Spec = Spec::new(200_000, 1);

    /// Allows four standard deviations of the binomial distribution.
    #[track_caller]
    fn assert_share(spec: Spec, expected: f64, wanted: impl Fn(&Event) -> bool) {
        let events = spec.events as f64;
        let share = spec.generate().filter(wanted).count() as f64 / events;
        let tolerance = 4.0 * (expected * (1.0 - expected) / events).sqrt();
        assert!((share - expected).abs() <= tolerance, "{share} is not {expected}");
    }

    #[test]
    fn types_have_their_shares() {
        for (kind, share) in [("declined", 0.2), ("call", 0.1), ("login", 0.4), ("purchase", 0.3)] {
            assert_share(SPEC, share, |event| event.kind == kind);
        }
    }

    #[test]
    fn delays_have_their_shares() {
        assert_share(SPEC, 0.99, |event| event.delay_ms < 1_500);
        assert_share(SPEC, 0.009, |event| (1_500..=50_000).contains(&event.delay_ms));
        assert_share(SPEC, 0.001, |event| event.delay_ms >= 130_000);
    }

    #[test]
    fn the_agreement_trace_has_stragglers_but_nothing_too_late() {
        let spec = Spec { lateness: Lateness::NoneTooLate, ..SPEC };
        assert_share(spec, 0.01, |event| event.delay_ms >= 1_500);
        assert_share(spec, 0.0, |event| event.delay_ms > 50_000);
    }

    #[test]
    fn customers_are_mildly_skewed() {
        assert_share(SPEC, 0.046, |event| event.customer < CUSTOMERS / 100);
        assert_share(SPEC, 1.0, |event| event.customer < CUSTOMERS);
    }

    #[test]
    fn each_shape_has_its_share() {
        let shaped = |shape| Spec { shape, ..SPEC };
        assert_share(shaped(Shape::HotCustomer), 0.2, |event| event.customer == 0);
        assert_share(shaped(Shape::Customers(10 * CUSTOMERS)), 0.215, |event| event.customer < CUSTOMERS);
        assert_share(shaped(Shape::RareMatches), 0.97, |event| event.kind == "login");
    }

    #[test]
    fn a_duplicate_repeats_an_earlier_record_of_its_partition() {
        let events: Vec<_> = Spec { shape: Shape::Duplicates, ..SPEC }.generate().collect();
        let repeats: Vec<_> = events.iter().enumerate().filter(|(at, event)| event.number != *at as u64).collect();
        assert!((3_200..3_600).contains(&repeats.len()), "{}", repeats.len());
        for (at, event) in repeats {
            assert_eq!((event, event.partition()), (&events[event.number as usize], at % PARTITIONS));
        }
    }

    #[test]
    fn partitions_share_ten_thousand_events_a_second() {
        assert_share(SPEC, 0.5, |event| event.partition() == 0);
        let first_second = |event: &Event| event.time_ms() + event.delay_ms < START_MS + 1000;
        assert_eq!(SPEC.generate().filter(first_second).count(), 10_000);
    }

    #[test]
    fn a_line_has_nine_fields_in_about_180_bytes() {
        for event in SPEC.generate().take(1000) {
            let line = event.json();
            let fields: serde_json::Map<_, _> = serde_json::from_str(&line).unwrap();
            assert_eq!(fields.len(), 9, "{line}");
            assert!((170..=190).contains(&line.len()), "{line}");
        }
    }

    #[test]
    fn the_seed_decides_the_trace() {
        assert!(SPEC.generate().eq(SPEC.generate()));
        assert!(SPEC.generate().ne(Spec { seed: 2, ..SPEC }.generate()));
    }
}
