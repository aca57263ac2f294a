//! Seeded input that flows until it is told to end: mostly in order, with late, too-late, fast, repeated and bad
//! records.
//!
//! Each record says in `made` how it was meant, so the check needs only the raw topics to know what must come out.

use std::collections::{HashSet, VecDeque};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use corrflow_test_broker::{Follower, Writer};
use fastrand::Rng;
use serde_json::{Value, json};

pub const SOURCES: [&str; 2] = ["cards", "calls"];
pub const PARTITIONS: u32 = 3;
/// Of the records that end the input, one in each partition.
pub const END: &str = "end";
pub const ON_TIME: &str = "on_time";
/// Of a producer whose clock is minutes ahead.
pub const FAST: &str = "fast";

const PAUSE: Duration = Duration::from_millis(12);
/// With this many records yet to come out the input slows to a trickle, so that any machine can catch up.
const MOST_AHEAD: u64 = 200;
const LONG_PAUSE: Duration = Duration::from_millis(250);
const SECOND: i64 = 1_000_000;
/// In 2024, so that no event is ahead of its arrival.
const START: i64 = 1_704_067_200 * SECOND;
/// Event time runs about four times as fast as the clock, so windows open, close and expire between faults.
const STEP: i64 = 50_000;
const CUSTOMERS: u32 = 12;
/// A repeat is of one of this many records before it. That is long enough for some ids to have been forgotten.
const REMEMBERED: usize = 600;

pub fn raw_topic(source: &str) -> String {
    format!("raw.{source}.customer")
}

/// How far the input has come, in `serial` numbers, and how far the canonical topics.
pub struct Progress {
    follower: Follower,
    pub sent: u64,
    pub published: u64,
    pub is_paused: bool,
    ends: HashSet<u64>,
    /// The sources whose settled watermark has come to the end of the input.
    settled: HashSet<String>,
}

impl Progress {
    pub fn is_all_published(&self) -> bool {
        self.ends.len() == SOURCES.len() * PARTITIONS as usize && self.settled.len() == SOURCES.len()
    }

    fn update(&mut self) {
        for value in self.follower.poll() {
            let record: Value = serde_json::from_slice(&value).unwrap();
            // The jump to the last records is believed only once nothing has followed them for a while.
            let settled = record["settled"].as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok());
            let is_at_end =
                settled.is_some_and(|it| it.as_microsecond() > START + self.sent.cast_signed() * STEP + 3000 * SECOND);
            self.settled.extend(is_at_end.then(|| record["source"].to_string()));
            let event = &record["data"];
            let serial = event["serial"].as_u64().unwrap_or(0);
            self.published = self.published.max(serial);
            self.ends.extend((event["made"] == END).then_some(serial));
        }
    }
}

pub struct Input {
    progress: Arc<Mutex<Progress>>,
    /// Dropping the sender ends the thread.
    flow: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Input {
    /// `follower` reads the canonical topics.
    pub fn start(writer: Writer, follower: Follower, random: Rng) -> Self {
        let progress = Arc::new(Mutex::new(Progress {
            follower,
            sent: 0,
            published: 0,
            is_paused: false,
            ends: HashSet::new(),
            settled: HashSet::new(),
        }));
        let (flowing, ended) = channel();
        let mut generator = Generator { writer, random, progress: Arc::clone(&progress), recent: VecDeque::new() };
        let flow = thread::spawn(move || {
            while ended.recv_timeout(generator.pause()) == Err(RecvTimeoutError::Timeout) {
                if !generator.progress.lock().unwrap().is_paused {
                    generator.send_one();
                }
            }
            generator.send_ends();
        });
        Self { progress, flow: Some((flowing, flow)) }
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        let mut progress = self.progress.lock().unwrap();
        progress.update();
        progress
    }

    /// Ends the input with records that make every window final, and waits until the broker has it all.
    pub fn end(&mut self) {
        let (flowing, flow) = self.flow.take().expect("input that flows");
        drop(flowing);
        flow.join().unwrap();
    }
}

struct Generator {
    writer: Writer,
    random: Rng,
    progress: Arc<Mutex<Progress>>,
    recent: VecDeque<(&'static str, Value)>,
}

impl Generator {
    fn pause(&self) -> Duration {
        let mut progress = self.progress.lock().unwrap();
        progress.update();
        if progress.sent - progress.published < MOST_AHEAD { PAUSE } else { LONG_PAUSE }
    }

    fn send_one(&mut self) {
        let source = SOURCES[usize::from(self.random.u32(..4) == 0)];
        let partition = self.random.u32(..PARTITIONS);
        let (made, behind) = match self.random.u32(..100) {
            0..6 if !self.recent.is_empty() => return self.repeat(partition),
            6..14 => ("late", self.random.i64(2 * SECOND..20 * SECOND)),
            14..16 => ("too_late", 3600 * SECOND),
            16 => ("malformed", 0),
            17 => ("bad_time", 0),
            18 => ("future_time", 0),
            19 => ("missing_id", 0),
            20 => ("no_entity", 0),
            21 => {
                self.send_fast(source, partition);
                (ON_TIME, 0)
            }
            _ => (ON_TIME, self.random.i64(0..SECOND / 2)),
        };
        let mut event = self.event(made, behind);
        match made {
            "malformed" => event = json!([made]),
            "bad_time" => event["time"] = "soon".into(),
            "future_time" => event["time"] = (100 * START).into(),
            "missing_id" => event["id"] = Value::Null,
            "no_entity" => event["customer"] = Value::Null,
            _ => self.recent.push_front((source, event.clone())),
        }
        self.recent.truncate(REMEMBERED);
        self.send(source, partition, &event);
    }

    /// A record on time must follow, as a jump that nothing contradicts is a quiet stretch.
    fn send_fast(&mut self, source: &str, partition: u32) {
        let lead = self.random.i64(120 * SECOND..1800 * SECOND);
        let event = self.event(FAST, -lead);
        self.send(source, partition, &event);
    }

    /// It may go to another partition than the first copy, and be read before it.
    fn repeat(&mut self, partition: u32) {
        let reach = if self.random.bool() { self.recent.len().min(10) } else { self.recent.len() };
        let (source, mut event) = self.recent[self.random.usize(..reach)].clone();
        event["made"] = "repeat".into();
        self.send(source, partition, &event);
    }

    fn send_ends(&mut self) {
        for (source, partition) in SOURCES.into_iter().flat_map(|it| (0..PARTITIONS).map(move |part| (it, part))) {
            let mut event = self.event(END, -3600 * SECOND);
            event["status"] = END.into();
            self.send(source, partition, &event);
        }
        self.writer.flush();
    }

    fn event(&mut self, made: &str, behind: i64) -> Value {
        let mut progress = self.progress.lock().unwrap();
        progress.sent += 1;
        let serial = progress.sent.cast_signed();
        // The last digits keep times apart. Ties go by partition and offset, which the batch run does not share.
        let time = (START + serial * STEP - behind) / STEP * STEP + serial % STEP;
        json!({
            "id": format!("e{serial}"),
            "serial": serial,
            "made": made,
            "time": time,
            "customer": format!("c{}", self.random.u32(..CUSTOMERS)),
            "status": if self.random.bool() { "ok" } else { "bad" },
            "amount": self.random.u32(1..1000),
        })
    }

    fn send(&self, source: &str, partition: u32, record: &Value) {
        self.writer.send(&raw_topic(source), partition, record.to_string().as_bytes());
    }
}
