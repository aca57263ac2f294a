//! The hot-key cases. To add one, put a line in [`CASES`].

/// The `kind` of the event at a place in time order, given how many there are.
pub type Kinds = fn(u64, u64) -> char;

/// A scope, and the events that one key sends it.
pub struct Case {
    pub name: &'static str,
    /// The keys of `[scopes.hot]` besides `entity` and `emit`; further tables may follow. Its window should be a
    /// day. The source `events` has the fields `kind`, `card` (one of 16) and `serial` (never the same twice).
    pub scope: &'static str,
    pub kinds: Kinds,
    pub orders: &'static [Order],
}

/// The order in which events arrive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Sorted,
    /// Each run of five ticks comes newest first.
    Jumbled,
    /// The first 40% in order, then the rest newest first, as from an export with `max_skew = "unbounded"`.
    Reversed,
}

const FORWARDS: &[Order] = &[Order::Sorted, Order::Jumbled];
const ANY: &[Order] = &[Order::Sorted, Order::Jumbled, Order::Reversed];

pub const CASES: &[Case] = &[
    Case { name: "co_occurrence", scope: TOGETHER, kinds: mixed, orders: FORWARDS },
    Case { name: "co_occurrence with distinct", scope: DISTINCT, kinds: mixed, orders: FORWARDS },
    Case { name: "sequence", scope: STEPS, kinds: mixed, orders: ANY },
    Case { name: "sequence with all attempts open", scope: STEPS, kinds: blocks, orders: ANY },
    Case { name: "sequence with times", scope: TIMES, kinds: mixed, orders: ANY },
    Case { name: "sequence with provided", scope: PROVIDED, kinds: mixed, orders: FORWARDS },
    Case { name: "sequence with an absent step", scope: ABSENT, kinds: mixed, orders: FORWARDS },
    Case { name: "broadcast role", scope: BROADCAST, kinds: mixed, orders: FORWARDS },
    Case { name: "context", scope: CONTEXT, kinds: mixed, orders: FORWARDS },
    Case { name: "deviation", scope: DEVIATION, kinds: mixed, orders: FORWARDS },
];

/// `a`, `b` and `c` at random.
fn mixed(place: u64, _: u64) -> char {
    fastrand::Rng::with_seed(place).char('a'..='c')
}

/// 40% `a`, then 40% `b`, then `c`.
fn blocks(place: u64, events: u64) -> char {
    ['a', 'b', 'c'][(place * 5 / events / 2) as usize]
}

const TOGETHER: &str = r#"
window = { tumbling = "1d" }
max_evidence = 2
values = { total = "sum($a.serial)" }
events = [
  { role = "a", source = "events", where = "kind = 'a'" },
  { role = "b", source = "events", where = "kind <> 'a'" },
]"#;

const DISTINCT: &str = r#"
window = { tumbling = "1d" }
max_evidence = 2
events = [
  { role = "a", source = "events", where = "kind = 'a'", distinct = "card" },
  { role = "b", source = "events", where = "kind <> 'a'", distinct = "serial" },
]"#;

const STEPS: &str = r#"
operator = "sequence"
within = "1d"
events = [
  { role = "a", source = "events", where = "kind = 'a'" },
  { role = "b", source = "events", where = "kind = 'b'" },
  { role = "c", source = "events", where = "kind = 'c'" },
]"#;

const TIMES: &str = r#"
operator = "sequence"
within = "1d"
events = [
  { role = "a", source = "events", where = "kind = 'a'", times = 5 },
  { role = "b", source = "events", where = "kind <> 'a'" },
]"#;

const PROVIDED: &str = r#"
operator = "sequence"
within = "1d"
events = [
  { role = "a", source = "events", where = "kind = 'a'" },
  { role = "b", source = "events", where = "kind <> 'a'", provided = "card = $a.card" },
]"#;

const ABSENT: &str = r#"
operator = "sequence"
within = "1d"
events = [
  { role = "a", source = "events", where = "kind = 'a'" },
  { role = "c", source = "events", where = "kind = 'c'", absent = true },
  { role = "b", source = "events", where = "kind = 'b'" },
]"#;

const BROADCAST: &str = r#"
window = { tumbling = "1d" }
max_evidence = 2
events = [
  { role = "a", source = "events" },
  { role = "c", source = "notices", where = "kind = 'c'", broadcast = { key = "card", matches = "card" } },
]

[sources.notices]
path = "events.jsonl"
time = "time"
arrival = "arrival"
max_skew = "1s""#;

const CONTEXT: &str = r#"
window = { tumbling = "1d" }
max_evidence = 2
context.last = { source = "events", where = "kind = 'c'", ttl = "1d" }
events = [{ role = "a", source = "events", where = "card <> coalesce($last.card, 0)" }]"#;

const DEVIATION: &str = r#"
operator = "deviation"
window = { tumbling = "1d" }
horizon = "7d"
warm_up = 1
max_evidence = 2
events = [{ role = "a", source = "events", measure = "sum(serial)" }]"#;
